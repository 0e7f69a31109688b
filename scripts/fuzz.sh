#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Runs each fuzzer: briefly from a fixed seed, or for SECONDS from a random one.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

[[ ${1:-1} =~ ^[1-9][0-9]*$ ]] || die "$1: not a number of seconds; see ./run help"
build fuzz
cd "$TOP" || exit
pattern=${2:-*}
mapfile -t sources < <(compgen -G "tests/fuzz/fuzz_${pattern#fuzz_}.c")
((${#sources[@]} > 0)) || die "$pattern: no such fuzzer in tests/fuzz"

failed=0
for source in "${sources[@]}"; do
	name=$(basename "$source" .c)
	corpus=$BUILD/corpus/$name
	if (($# > 0)); then
		limits=(-max_total_time="$1")
	else
		runs=20000
		# Each run of these makes several searches, on stock and on ldb-fast.
		if [[ $name == fuzz_search_* ]]; then
			runs=1000
		fi
		limits=(-seed=1 -runs="$runs" -max_total_time=20)
		corpus+=-seeded
		rm -rf "$corpus"
	fi
	mkdir -p "$corpus"
	# libFuzzer writes only to the first folder.
	mapfile -t seeds < <(compgen -G "tests/fuzz/corpus/$name")
	if output=$(with_fixed_addresses "$BUILD/fuzz/$name" "${limits[@]}" -timeout=20 \
		-artifact_prefix="$corpus-" "$corpus" "${seeds[@]}" 2>&1); then
		echo "ok      fuzz/$name ($(tail -n 1 <<<"$output"))"
	else
		tail -n 80 <<<"$output"
		echo "FAILED  fuzz/$name"
		failed=1
	fi
done
exit $failed
