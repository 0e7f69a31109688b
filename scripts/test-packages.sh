#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Installs ldb-fast on a DC in a clean chroot: from the .deb, and from a git URL of HEAD.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

# shellcheck source=scripts/lib/chroot.sh
source "$TOP/scripts/lib/chroot.sh"

become_root "$@"
if (($# == 0)); then
	set -- deb git
fi
# shellcheck source=/dev/null
suite=$(source /etc/os-release && echo "$VERSION_CODENAME")
make_chroot "$suite"
# An administrator's machine: Samba, and nothing to build with.
# shellcheck disable=SC2016
in_chroot "$CHROOTS/$suite" DEBIAN_FRONTEND=noninteractive sh -c \
	'apt-get -qq update && apt-get -qq install -y --no-install-recommends "$@" >/dev/null' sh \
	samba samba-ad-dc samba-ad-provision samba-dsdb-modules samba-vfs-modules ldap-utils git

work=$(mktemp -d "$CHROOTS/packages.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
for source in "$@"; do
	root=$work/$source
	cp -a "$CHROOTS/$suite" "$root"
	cp "$TOP"/tests/packaging/*.sh "$root/srv"
	case $source in
	deb)
		"$TOP/run" deb
		cp "$BUILD"/deb/*.deb "$root/srv"
		;;
	git)
		need_packages git
		git -c safe.directory="$TOP/.git" clone -q --bare "file://$TOP" "$root/srv/ldb-fast.git"
		lend_waf "$root/srv"
		;;
	*) die "$source: no such source; choose deb or git" ;;
	esac
	in_chroot "$root" bash "/srv/from-$source.sh"
done
say "passed: $*"
