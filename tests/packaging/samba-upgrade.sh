#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Samba goes from the release's series to its backport, under an enabled and running DC.
# shellcheck source=tests/packaging/steps.sh
source "$(dirname "$0")/steps.sh"

series() {
	samba --version | grep -o '4\.[0-9]*' | head -n 1
}

provision
apt_get install /srv/*.deb >/dev/null
ldb-fast enable
start_samba
expect_fast ann
ldb-fast accept
expect_all_modules
ldbadd -H /srv/plain.ldb <<<'dn: cn=plain' >/dev/null

old=$(series)
step "upgrade Samba $old under the running server"
apt_get update >/dev/null
output=$(apt_get install samba samba-ad-dc samba-ad-provision samba-dsdb-modules ldb-tools)
[[ $(series) != "$old" && $output == *"triggers for ldb-fast"* ]]
advice=$(our_lines <<<"$output")
echo "dpkg: ${advice:-nothing to do}"

step "other programs say nothing of us on Samba $(series)"
[[ $(ldbsearch -H /srv/plain.ldb 2>/srv/errors) == *"dn: cn=plain"* ]]
[[ $(samba-tool user list 2>>/srv/errors) == *ann* ]]
[[ $(</srv/errors) != *ldb[-_]fast* ]]

step "the old server still answers"
write_and_search bob

step "a restart is enough, with accept if the plug-in does not know this build"
restart_samba
wait_for_repair
if [[ -n $advice ]]; then
	accept_new_code "$advice"
fi
expect_all_modules
expect_fast cat
ldb-fast verify
samba-tool dbcheck
