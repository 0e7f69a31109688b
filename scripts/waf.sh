#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Runs waf itself on the build folder.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages "${BUILD_PACKAGES[@]}"
if [[ " $* " == *" configure "* ]]; then
	rm -f "$BUILD/configured"
fi
run_waf "$@"
