#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Installs ldb-fast on a DC in a clean chroot: from the .deb, from a git URL, and
# under a security update and an upgrade of Samba. Each test is a script in tests/packaging.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

# shellcheck source=scripts/lib/chroot.sh
source "$TOP/scripts/lib/chroot.sh"

become_root "$@"
# shellcheck source=/dev/null
release=$(source /etc/os-release && echo "$VERSION_CODENAME")
suite=${LDB_FAST_SUITE:-$release}
tests=(deb git)
if [[ $suite == "$release" ]]; then
	tests+=(security upgrade)
fi
if (($# == 0)); then
	set -- "${tests[@]}"
fi
for test in "$@"; do
	[[ " ${tests[*]} " == *" $test "* ]] || die "$test: no such test on $suite; choose from: ${tests[*]}"
done

# An administrator's machine: the last point release's Samba, and nothing to build with.
make_chroot "$suite-dc" "$suite"
# shellcheck disable=SC2016
in_chroot "$CHROOTS/$suite-dc" DEBIAN_FRONTEND=noninteractive sh -c \
	'apt-get -qq update && apt-get -qq install -y --no-install-recommends "$@" >/dev/null' sh \
	samba samba-ad-dc samba-ad-provision samba-dsdb-modules samba-vfs-modules ldb-tools \
	ldap-utils git

# The packages are built on that release too. A security update can add symbols to a library,
# and a package that was built after it can't be installed before it.
builder=$CHROOTS/$suite-builder
if [[ $* =~ deb|security|upgrade ]]; then
	if [[ ! -d $builder ]]; then
		rm -rf --one-file-system "$builder.new"
		cp -a "$CHROOTS/$suite-dc" "$builder.new"
		mv "$builder.new" "$builder"
	fi
	copy_source "$builder/srv/ldb-fast"
	lend_waf "$builder/srv/ldb-fast"
	in_chroot "$builder" LDB_FAST_BUILD=/srv/build /srv/ldb-fast/run deb
fi

work=$(mktemp -d "$CHROOTS/packages.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
for test in "$@"; do
	root=$work/$test
	cp -a "$CHROOTS/$suite-dc" "$root"
	cp "$TOP"/tests/packaging/*.sh "$root/srv"
	case $test in
	deb)
		cp "$builder"/srv/build/deb/*.deb "$root/srv"
		in_chroot "$root" bash /srv/from-deb.sh
		;;
	git)
		copy_source "$root/srv/origin"
		lend_waf "$root/srv"
		in_chroot "$root" bash /srv/from-git.sh
		;;
	security | upgrade)
		cp "$builder"/srv/build/deb/*.deb "$root/srv"
		if [[ $test == security ]]; then
			use_security "$root" "$release"
		else
			use_backports "$root" "$release"
		fi
		in_chroot "$root" bash /srv/samba-upgrade.sh
		;;
	esac
done
say "passed: $*"
