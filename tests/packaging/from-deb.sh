#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# The life of the Debian packages on a running DC.
# shellcheck source=tests/packaging/steps.sh
source "$(dirname "$0")/steps.sh"

provision
start_samba

step "install"
apt_get install /srv/*.deb >/dev/null
depends=$(dpkg-query -W -f '${Depends}, ' ldb-fast python3-ldb-fast)
[[ $depends == *libldb2* && ! $depends =~ (ldb2|-ldb|samba[a-z-]*)\ \([\<=] ]]
enable_and_use

step "the other commands and the example work as installed"
[[ $(ldb-fast top) == *"(mail=?*)"* ]]
[[ $(ldb-fast explain '(mail=bo*)' cn --as-user ann) == *"1 entry returned to ann"* ]]
[[ $(ldb-fast bench 2>&1 || true) == *"install python3-ldap"* ]]
apt_get install python3-ldap python3-webencodings >/dev/null
ldb-fast bench -H /var/lib/samba/private/sam.ldb --samples 3 >/dev/null
python3 /usr/share/doc/python3-ldb-fast/examples/bench_my_searches.py \
	/var/lib/samba/private/sam.ldb >/dev/null

step "upgrade under the running server"
mkdir /srv/newer
for package in /srv/*.deb; do
	dpkg-deb --raw-extract "$package" "$package.d"
	sed -i -E 's/^(Version: .*)/\1+1/; s/(ldb-fast \(= [^)]*)/\1+1/' "$package.d/DEBIAN/control"
	dpkg-deb --build "$package.d" /srv/newer >/dev/null
done
[[ $(apt_get install /srv/newer/*.deb) == *"restart samba to load the new version"* ]]
use_after_upgrade

step "installing the same build of Samba again passes in silence"
output=$(apt_get install --reinstall libldb2 samba-dsdb-modules)
[[ $output == *"triggers for ldb-fast"* && $output != *"ldb-fast: "* ]]
restart_samba
expect_fast hal
expect_all_modules

step "after an update to an unknown build, dpkg says what there is to gain"
mkdir /srv/samba
(cd /srv/samba && apt_get download samba-dsdb-modules >/dev/null)
dpkg-deb --raw-extract /srv/samba/*.deb /srv/samba/tree
sed -i 's/acl_read\.c:/acl_READ.c:/g; s/paged_results\.c:/paged_RESULTS.c:/g' \
	/srv/samba/tree/usr/lib/*/samba/ldb/{aclread,paged_results}.so
dpkg-deb --build /srv/samba/tree /srv/samba/changed.deb >/dev/null
advice=$(dpkg --install /srv/samba/changed.deb 2>&1 | our_lines)
restart_samba
accept_new_code "$advice"
expect_all_modules

step "after one that the plug-in does not fit, dpkg and status say what to do, and stock answers"
plugin=$(echo /usr/lib/*/ldb-fast/ldb_fast.so)
sed -i s/ldb_kv_key_msg/ldb_kv_key_xxx/ "$plugin"
[[ $(apt_get install --reinstall libldb2) == *"does not fit"*"rebuild"* ]]
restart_samba
write_and_search ida
expect_status 1 "rebuild and reinstall"

step "reinstalled, it repairs its indexes by itself"
apt_get install --reinstall /srv/newer/ldb-fast_*.deb >/dev/null
restart_samba
wait_for_repair
expect_fast jon

step "purge under the running server"
apt_get purge ldb-fast python3-ldb-fast >/dev/null
[[ ! -e /var/lib/ldb-fast ]]
expect_gone
