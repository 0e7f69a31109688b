# SPDX-License-Identifier: LGPL-3.0-or-later
# shellcheck shell=bash
# What every verb needs: paths, messages, root, and the in-place environment.
set -euo pipefail

TOP=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
BUILD=$(readlink -m "${LDB_FAST_BUILD:-$TOP/build}")
# Debian's samba and ldb bindings are for this Python, whichever is on PATH.
# shellcheck disable=SC2034
PYTHON=/usr/bin/python3

say() {
	echo "run: $*" >&2
}

die() {
	say "$@"
	exit 1
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo -- "$@"
	else
		die "$1 needs root, and sudo is not installed; run this as root"
	fi
}

# The sanitizers of gcc 12 and clang 14 crash at random under newer kernels' ASLR.
with_fixed_addresses() {
	if setarch --addr-no-randomize true 2>/dev/null; then
		set -- setarch --addr-no-randomize "$@"
	fi
	"$@"
}

# Is one of these pytest arguments a path in tests/?
names_tests() {
	local argument
	for argument in "$@"; do
		if [[ $argument != -* && $(readlink -m "${argument%%::*}")/ == "$TOP"/tests/* ]]; then
			return 0
		fi
	done
	return 1
}

# Copies the source tree as it is now, without what was built or fetched.
copy_source() {
	rm -rf --one-file-system "$1"
	mkdir -p "$1"
	tar -C "$TOP" -c --exclude=./.git --exclude=./build --exclude=./.tools \
		--exclude=__pycache__ --exclude='./.*_cache' . | tar -C "$1" -x --no-same-owner
}

# Prints NAME=VALUE lines that make programs use the build in place.
build_environment() {
	local modules=$BUILD/modules-${1:-release} stock
	stock=$(pkg-config --variable=modulesdir ldb)
	echo "LDB_FAST_BUILD=$BUILD"
	echo "LDB_FAST_COMMAND=$BUILD/bin/ldb-fast"
	echo "LDB_MODULES_PATH=$stock:$modules"
	echo "PATH=$BUILD/bin:$PATH:/usr/sbin"
	echo "PYTHONPATH=$TOP/python:$BUILD/python${PYTHONPATH:+:$PYTHONPATH}"
}

refuse_installed_copy() {
	local installed
	installed=$(pkg-config --variable=modulesdir ldb)/ldb_fast.so
	if [[ -e $installed ]]; then
		die "$installed: libldb would load it beside this build; remove it, or use ./run trixie"
	fi
}

# Runs a command on the build in place, as root: a DC sets owners and binds port 389.
with_build() {
	local variables name
	refuse_installed_copy
	mapfile -t variables < <(build_environment "")
	if ((EUID != 0)); then
		# sudo drops these, and root should leave no files in the checkout.
		for name in $(compgen -e -X '!LDB_FAST*'); do
			variables=("$name=${!name}" "${variables[@]}")
		done
		variables+=(PYTHONDONTWRITEBYTECODE=1)
	fi
	as_root env "${variables[@]}" "$@"
}

# Replaces this shell with with_build, so that signals reach the command itself.
exec_with_build() {
	if ((EUID == 0)); then
		# shellcheck disable=SC2317
		as_root() { exec "$@"; }
	fi
	with_build "$@"
}

# shellcheck source=scripts/lib/packages.sh
source "$TOP/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/waf.sh
source "$TOP/scripts/lib/waf.sh"
