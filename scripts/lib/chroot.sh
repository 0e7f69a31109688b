# SPDX-License-Identifier: LGPL-3.0-or-later
# shellcheck shell=bash
# Debian chroots, kept outside the checkout. These functions need root.

CHROOTS=${LDB_FAST_CHROOTS:-/var/tmp/ldb-fast-chroots}

# Starts the calling script again as root, if it is not.
become_root() {
	if ((EUID != 0)); then
		as_root env LDB_FAST_CHROOTS="$CHROOTS" LDB_FAST_BUILD="$BUILD" \
			DEBIAN_MIRROR="${DEBIAN_MIRROR:-}" "$0" "$@"
		exit
	fi
}

# Makes a minimal system in $CHROOTS/SUITE, unless one is there.
make_chroot() {
	local root=$CHROOTS/$1
	[[ -e $CHROOTS ]] || install -d -m 700 "$CHROOTS"
	[[ -O $CHROOTS ]] || die "$CHROOTS: is not root's; remove it, or set LDB_FAST_CHROOTS"
	if [[ ! -d $root ]]; then
		need_packages debootstrap debian-archive-keyring
		say "making a Debian $1 system in $root"
		rm -rf --one-file-system "$root.new"
		unshare --mount debootstrap --variant=minbase "$1" "$root.new" \
			${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >"$root.log" 2>&1 ||
			die "debootstrap failed; see $root.log"
		mv "$root.new" "$root"
	fi
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
	chmod 755 "$root/usr/sbin/policy-rc.d"
	cp /etc/resolv.conf /etc/hosts "$root/etc"
}

# in_chroot ROOT COMMAND...: its mounts and processes are its own, and end with it.
in_chroot() {
	# shellcheck disable=SC2016
	unshare --mount --pid --fork --kill-child bash -ec '
		mount --bind "$0" "$0"
		mount -t proc proc "$0/proc"
		mount --rbind /dev "$0/dev"
		mount -t tmpfs tmpfs "$0/dev/shm"
		chroot "$0" env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin "$@"
		exit $? # not exec: as process 1, this shell reaps the orphans
	' "$@"
}
