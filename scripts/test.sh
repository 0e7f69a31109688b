#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Runs every quick test. Arguments go to pytest; a path among them leaves out the C tests.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages "${BUILD_PACKAGES[@]}" "${DC_PACKAGES[@]}" "${C_TEST_PACKAGES[@]}" \
	"${BENCH_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
build plugin python testing
cd "$TOP" || exit

comparisons() {
	with_build "$PYTHON" -m pytest tests/compare -p no:cacheprovider >"$BUILD/compare.log" 2>&1
}

# The C tests, and pytest with these arguments.
others() {
	local status=0
	scripts/unit.sh || status=1
	scripts/fuzz.sh || status=1
	with_build "$PYTHON" -m pytest tests --ignore=tests/torture --ignore=tests/packaging "$@" ||
		status=1
	return $status
}

failed=0
if names_tests "$@"; then
	with_build "$PYTHON" -m pytest "$@" || failed=1
elif (($# > 0)); then
	others "$@" || failed=1
else
	# The two share their template DCs.
	if [[ -z ${LDB_FAST_TEST_TEMPLATES:-} ]]; then
		LDB_FAST_TEST_TEMPLATES=$(mktemp -d)
		export LDB_FAST_TEST_TEMPLATES
		trap 'as_root rm -rf "$LDB_FAST_TEST_TEMPLATES"' EXIT
	fi
	# Side by side. Unlike a background job, a pipeline stops on Ctrl-C.
	comparisons | others --ignore=tests/compare || failed=1
	cat "$BUILD/compare.log"
fi
((failed == 0)) || die "some tests failed; see above"
