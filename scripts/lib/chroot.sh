# SPDX-License-Identifier: LGPL-3.0-or-later
# shellcheck shell=bash
# Debian chroots, kept outside the checkout. These functions need root.

CHROOTS=${LDB_FAST_CHROOTS:-/var/tmp/ldb-fast-chroots}

# Prints, as NAME=VALUE lines, the variables that follow a verb through sudo and into a chroot.
passed_variables() {
	local name
	for name in DEBIAN_MIRROR "${!LDB_FAST_TEST_@}"; do
		echo "$name=${!name:-}"
	done
}

# Starts the calling script again as root, if it is not.
become_root() {
	local variables
	if ((EUID != 0)); then
		mapfile -t variables < <(passed_variables)
		as_root env LDB_FAST_CHROOTS="$CHROOTS" LDB_FAST_BUILD="$BUILD" \
			"${variables[@]}" "$0" "$@"
		exit
	fi
}

# use_backports ROOT RELEASE: from now on, apt there prefers RELEASE-backports.
use_backports() {
	sed "s/ $2 / $2-backports /" "$1/etc/apt/sources.list" \
		>"$1/etc/apt/sources.list.d/backports.list"
	printf '%s\n' "Package: *" "Pin: release n=$2-backports" "Pin-Priority: 500" \
		>"$1/etc/apt/preferences.d/backports"
}

# use_security ROOT RELEASE: from now on, apt there sees RELEASE's security updates.
# Debian and its mirrors keep them beside the main archive.
use_security() {
	sed -E "s|/? $2 |-security $2-security |" "$1/etc/apt/sources.list" \
		>"$1/etc/apt/sources.list.d/security.list"
}

# make_chroot NAME SUITE: makes a minimal system in $CHROOTS/NAME, unless one is there.
# SUITE is a Debian release, or RELEASE-backports for that release with a newer Samba.
make_chroot() {
	local root=$CHROOTS/$1 suite=$2 release=${2%-backports}
	[[ -e $CHROOTS ]] || install -d -m 700 "$CHROOTS"
	[[ -O $CHROOTS ]] || die "$CHROOTS: is not root's; remove it, or set LDB_FAST_CHROOTS"
	if [[ ! -d $root ]]; then
		need_packages debootstrap debian-archive-keyring
		say "making a Debian $suite system in $root"
		rm -rf --one-file-system "$root.new"
		unshare --mount debootstrap --variant=minbase "$release" "$root.new" \
			${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >"$root.log" 2>&1 ||
			die "debootstrap failed; see $root.log"
		if [[ $suite != "$release" ]]; then
			use_backports "$root.new" "$release"
		fi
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

# run_on SUITE [VERB...]: runs ./run VERB (default: test) on a copy of the tree, in a chroot
# that has every update.
run_on() {
	local suite=$1 root=$CHROOTS/$1 variables
	shift
	make_chroot "$suite" "$suite"
	exec 9<"$root"
	flock --nonblock 9 || die "$root: another ./run is using it; wait for that one"

	use_security "$root" "${suite%-backports}"
	in_chroot "$root" DEBIAN_FRONTEND=noninteractive sh -c \
		'apt-get -qq update && apt-get -qq -y --no-install-recommends dist-upgrade >/dev/null' ||
		say "$root: could not be updated; going on with the packages that it has"

	copy_source "$root/srv/ldb-fast"
	lend_waf "$root/srv/ldb-fast"
	git clone --quiet --bare "$TOP" "$root/srv/ldb-fast/.git" ||
		say "$TOP: has no git history, so the tests of an upgrade will be skipped"
	mapfile -t variables < <(passed_variables)
	in_chroot "$root" "${variables[@]}" LDB_FAST_SUITE="$suite" LDB_FAST_BUILD=/srv/build \
		/srv/ldb-fast/run "${@:-test}"

	if [[ ${1:-} == deb ]]; then
		rm -rf "$BUILD/deb-$suite"
		install -D -m 644 -t "$BUILD/deb-$suite" "$root"/srv/build/deb/*.deb
		say "the packages are in $BUILD/deb-$suite"
	fi
}
