#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Runs the cmocka tests, or those named: plain, under ASan and UBSan, and under TSan.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

build unit unit-sanitized
cd "$TOP" || exit
sources=()
for name in "${@:-*}"; do
	mapfile -t found < <(compgen -G "tests/unit/test_${name#test_}.c")
	((${#found[@]} > 0)) || die "$name: no such test in tests/unit"
	sources+=("${found[@]}")
done

failed=0
for source in "${sources[@]}"; do
	name=$(basename "$source" .c)
	folders=(unit unit-asan)
	if [[ $name == *_threads ]]; then
		folders+=(unit-tsan)
	fi
	for folder in "${folders[@]}"; do
		if output=$(with_fixed_addresses "$BUILD/$folder/$name" 2>&1); then
			echo "ok      $folder/$name ($(grep -c '^\[ *OK \]' <<<"$output") tests)"
		else
			printf '%s\nFAILED  %s\n' "$output" "$folder/$name"
			failed=1
		fi
	done
done
exit $failed
