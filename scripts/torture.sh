#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Runs the long suites in tests/torture. Arguments go to pytest.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages "${BUILD_PACKAGES[@]}" "${DC_PACKAGES[@]}" "${BENCH_PACKAGES[@]}" \
	"${TEST_PACKAGES[@]}" "${TORTURE_PACKAGES[@]}"
build plugin python testing
cd "$TOP" || exit
if ! names_tests "$@"; then
	set -- tests/torture "$@"
fi
exec_with_build "$PYTHON" -m pytest "$@"
