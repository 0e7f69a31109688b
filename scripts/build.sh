#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Builds the parts named. The wscript lists them.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

if (($# == 0)); then
	set -- plugin python testing
fi
build "$@"
