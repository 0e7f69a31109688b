#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Prints the exports that use the build in place.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages pkgconf libldb-dev
flavour=${1:-}
[[ $flavour =~ ^(|testing|asan)$ ]] ||
	die "$flavour: no such flavour; choose testing or asan"
# libldb will not start when a folder in its path is missing.
if [[ ! -d $BUILD/modules-${flavour:-release} ]]; then
	mkdir -p "$BUILD/modules-${flavour:-release}"
	say "nothing is built yet; run: ./run build ${flavour:-plugin} python"
fi
refuse_installed_copy

{
	build_environment "$flavour"
	if [[ $flavour == asan ]]; then
		# Neither samba nor Python is built with ASan, and both leak at exit.
		echo "LD_PRELOAD=$(gcc -print-file-name=libasan.so)"
		echo "ASAN_OPTIONS=detect_leaks=0"
		echo "LDB_MODULES_DISABLE_DEEPBIND=1"
	fi
} | while IFS= read -r line; do
	printf 'export %s=%q\n' "${line%%=*}" "${line#*=}"
done
