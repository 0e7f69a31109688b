#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Runs every quick test. Arguments go to pytest; a path among them leaves out the C tests.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages "${BUILD_PACKAGES[@]}" "${DC_PACKAGES[@]}" "${C_TEST_PACKAGES[@]}" \
	"${BENCH_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
build plugin python testing
cd "$TOP" || exit

failed=0
if ! names_tests "$@"; then
	scripts/unit.sh || failed=1
	scripts/fuzz.sh || failed=1
	set -- tests --ignore=tests/torture --ignore=tests/packaging "$@"
fi
with_build "$PYTHON" -m pytest "$@" || failed=1
((failed == 0)) || die "some tests failed; see above"
