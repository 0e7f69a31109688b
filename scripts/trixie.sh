#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Runs ./run VERB (default: test) on Debian 13, with its Samba 4.22, in a chroot.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

# shellcheck source=scripts/lib/chroot.sh
source "$TOP/scripts/lib/chroot.sh"

become_root "$@"
make_chroot trixie
root=$CHROOTS/trixie
exec 9<"$root"
flock --nonblock 9 || die "$root: another ./run trixie is using it; wait for that one"

copy_source "$root/srv/ldb-fast"
lend_waf "$root/srv/ldb-fast"
in_chroot "$root" LDB_FAST_BUILD=/srv/build /srv/ldb-fast/run "${@:-test}"
