#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Builds the Debian packages from a copy of the tree, and checks them with lintian.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages "${BUILD_PACKAGES[@]}" build-essential debhelper dh-python lintian
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
copy_source "$work/ldb-fast"
lend_waf "$work/ldb-fast"
cd "$work/ldb-fast" || exit

version=$(dpkg-parsechangelog --show-field Version)
grep -qxF "VERSION = \"$version\"" wscript ||
	die "debian/changelog: is at $version, and wscript is not; make them agree"

say "building the packages"
if ! dpkg-buildpackage --build=binary --no-sign >"$work/log" 2>&1; then
	tail -n 40 "$work/log" | cut -c -200 >&2
	die "dpkg-buildpackage failed"
fi
say "lintian"
lintian --allow-root --fail-on error,warning "$work"/*.changes

rm -rf "$BUILD/deb"
mkdir -p "$BUILD/deb"
cp "$work"/*.deb "$BUILD/deb"
ls "$BUILD"/deb/*
