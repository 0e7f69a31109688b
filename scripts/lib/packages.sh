# SPDX-License-Identifier: LGPL-3.0-or-later
# shellcheck shell=bash disable=SC2034
# Debian packages by purpose, and installing them without starting a service.

BUILD_PACKAGES=(gcc make libc6-dev pkgconf libldb-dev libtalloc-dev libtdb-dev libtevent-dev
	liblmdb-dev libxxhash-dev nettle-dev python3-dev python3-ldb python3-samba python3-rich
	python3-prometheus-client)
DC_PACKAGES=(samba samba-ad-dc samba-ad-provision samba-dsdb-modules samba-vfs-modules
	ldb-tools python3-ldap python3-webencodings)
C_TEST_PACKAGES=(libcmocka-dev clang libclang-rt-dev)
BENCH_PACKAGES=(python3-matplotlib slapd ldap-utils libtcmalloc-minimal4 krb5-user
	libsasl2-modules-gssapi-mit smbclient winbind)
TEST_PACKAGES=(python3-pytest tdb-tools lmdb-utils prometheus python3-dnspython jq
	btrfs-progs e2fsprogs valgrind faketime)
TORTURE_PACKAGES=(samba-testsuite iproute2 bind9 bind9-dnsutils git)
LINT_PACKAGES=(clang-format clang-tidy shellcheck python3-venv)

# The services that a package would otherwise start at the next boot.
declare -A SERVICES=(
	[samba]="smbd nmbd" [samba-ad-dc]=samba-ad-dc [slapd]=slapd [prometheus]=prometheus
	[bind9]=named
)

need_packages() {
	local package missing=()
	if ! command -v dpkg-query >/dev/null; then
		say "this is not Debian, so install the likes of these yourself: $*"
		return
	fi
	for package in "$@"; do
		if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
			missing+=("$package")
		fi
	done
	if ((${#missing[@]} > 0)); then
		say "installing ${missing[*]}"
		install_packages "${missing[@]}" >&2
	fi
}

install_packages() (
	local policy=/usr/sbin/policy-rc.d package service
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
	if [[ ! -e $policy ]]; then
		trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
		as_root chmod 755 $policy
	fi
	as_root "${apt[@]}" update || say "apt-get update failed; trying with the lists at hand"
	as_root "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null ||
		die "apt-get could not install $*; see its message above"
	if [[ -d /run/systemd/system ]]; then
		for package in "$@"; do
			for service in ${SERVICES[$package]:-}; do
				as_root systemctl --quiet disable "$service"
			done
		done
	fi
)
