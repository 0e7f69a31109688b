#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Samba takes a security update, or goes to its backport, under an enabled and running DC.
# shellcheck source=tests/packaging/steps.sh
source "$(dirname "$0")/steps.sh"

version() {
	dpkg-query -W -f '${Version}' samba
}

old=$(version)
apt_get install /srv/*.deb >/dev/null
apt_get update >/dev/null
if [[ $(apt-cache policy samba) == *"Candidate: $old"$'\n'* ]]; then
	step "skipped: Debian has nothing newer than Samba $old there"
	exit
fi

provision
ldb-fast enable
ldb-fast accept
start_samba
expect_fast ann
expect_all_modules
ldbadd -H /srv/plain.ldb <<<'dn: cn=plain' >/dev/null

step "upgrade Samba $old under the running server"
output=$(apt_get install samba samba-ad-dc samba-ad-provision samba-dsdb-modules ldb-tools)
[[ $(version) != "$old" && $output == *"triggers for ldb-fast"* ]]
advice=$(our_lines <<<"$output")
echo "dpkg: ${advice:-nothing to do}"

step "other programs say nothing of us on Samba $(version)"
[[ $(ldbsearch -H /srv/plain.ldb 2>/srv/errors) == *"dn: cn=plain"* ]]
[[ $(samba-tool user list 2>>/srv/errors) == *ann* ]]
[[ $(</srv/errors) != *ldb[-_]fast* ]]

step "the old server still answers"
write_and_search bob
[[ $(from_status 'status["level"]') == full ]]

step "a restart is enough, with accept if the plug-in does not know this build"
restart_samba
wait_for_repair
if [[ -n $advice ]]; then
	accept_new_code "$advice"
else
	[[ $(from_status 'status["reviewed"]') == "$(version) $(dpkg --print-architecture)" ]]
fi
expect_all_modules
expect_fast cat
ldb-fast verify
samba-tool dbcheck

step "the narrow level works on this build, reviewed or not"
echo 'ldb_fast:accepted code = none' >>/etc/samba/smb.conf
restart_samba
expect_narrowing lee
