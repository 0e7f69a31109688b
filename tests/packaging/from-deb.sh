#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# The life of the Debian packages on a running DC.
# shellcheck source=tests/packaging/steps.sh
source "$(dirname "$0")/steps.sh"

apt_get() {
	apt-get -qq -y --no-install-recommends "$@" 2>&1
}

provision
start_samba

step "install"
apt_get install /srv/*.deb >/dev/null
depends=$(dpkg-query -W -f '${Depends}, ' ldb-fast python3-ldb-fast)
[[ $depends == *libldb2* && ! $depends =~ (ldb2|-ldb|samba[a-z-]*)\ \([\<=] ]]
enable_and_use

step "upgrade under the running server"
mkdir /srv/newer
for package in /srv/*.deb; do
	dpkg-deb --raw-extract "$package" "$package.d"
	sed -i -E 's/^(Version: .*)/\1+1/; s/(python3-ldb-fast \(= [^)]*)/\1+1/' "$package.d/DEBIAN/control"
	dpkg-deb --build "$package.d" /srv/newer >/dev/null
done
[[ $(apt_get install /srv/newer/*.deb) == *"restart samba to load the new version"* ]]
use_after_upgrade

step "a libldb update that still fits passes in silence"
output=$(apt_get install --reinstall libldb2)
[[ $output == *"triggers for ldb-fast"* && $output != *"ldb-fast: "* ]]
restart_samba
expect_fast hal

step "after one that does not fit, dpkg and status say what to do, and stock answers"
plugin=$(echo /usr/lib/*/ldb-fast/ldb_fast.so)
version=$(python3 -c 'import ldb; print(ldb.__version__)')
sed -i "s/\x00$version\x00/\x000${version:1}\x00/" "$plugin"
[[ $(apt_get install --reinstall libldb2) == *"does not fit"*"rebuild"* ]]
restart_samba
write_and_search ida
expect_status 1 "rebuild and reinstall"

step "reinstalled, it repairs its indexes by itself"
apt_get install --reinstall /srv/newer/ldb-fast_*.deb >/dev/null
restart_samba
for _ in {1..120}; do
	ask '(mail=ida*)' mail >/dev/null
	if ldb-fast status >/dev/null; then
		break
	fi
	sleep 0.5
done
expect_fast jon

step "purge under the running server"
apt_get purge ldb-fast python3-ldb-fast >/dev/null
[[ ! -e /var/lib/ldb-fast ]]
expect_gone
