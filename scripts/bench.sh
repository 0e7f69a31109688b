#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Runs ldb-fast bench from this build, or with "micro" the C benchmarks.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

if [[ ${1:-} != micro ]]; then
	need_packages "${BUILD_PACKAGES[@]}" "${DC_PACKAGES[@]}" "${BENCH_PACKAGES[@]}" samba-testsuite
	build plugin python
	exec_with_build "$BUILD/bin/ldb-fast" bench "$@"
	exit
fi

build micro
pattern=${2:-*}
mapfile -t sources < <(compgen -G "$TOP/bench/bench_${pattern#bench_}.c")
((${#sources[@]} > 0)) || die "$pattern: no such benchmark in bench/"
for source in "${sources[@]}"; do
	"$BUILD/micro/$(basename "$source" .c)" "${@:3}"
done
