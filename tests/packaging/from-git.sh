#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# The life of an installation from source on a running DC.
# shellcheck source=tests/packaging/steps.sh
source "$(dirname "$0")/steps.sh"

provision
start_samba

step "clone and build"
git -C /srv/origin init -q
git -C /srv/origin add --all
git -C /srv/origin -c user.name=test -c user.email=test@example.com commit -q -m "The tree under test"
git clone -q file:///srv/origin /root/ldb-fast
cd /root/ldb-fast || exit
mv /srv/.tools .
./run waf configure build >/dev/null

step "DESTDIR takes the whole installation"
DESTDIR=/srv/staged ./run waf install >/dev/null
[[ $(find /srv/staged -name ldb_fast.so -o -name 'ldb-fast.1' -o -name '_native.*.so' | wc -l) == 3 ]]
[[ -z $(find /usr -name 'ldb[-_]fast*') ]]

step "install"
./run waf install >/dev/null
cd /
enable_and_use

step "upgrade under the running server"
sed -i 's/^VERSION = "\(.*\)"/VERSION = "\1+1"/' /root/ldb-fast/wscript
/root/ldb-fast/run waf configure install >/dev/null
[[ $(ldb-fast --version) == *+1 ]]
use_after_upgrade

step "disable and uninstall under the running server"
ldb-fast disable
/root/ldb-fast/run waf uninstall >/dev/null
expect_gone
