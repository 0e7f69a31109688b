#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Runs ./run VERB (default: test) on Debian 13, with the Samba of trixie-backports, in a chroot.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

# shellcheck source=scripts/lib/chroot.sh
source "$TOP/scripts/lib/chroot.sh"

become_root "$@"
run_on trixie-backports "$@"
