#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Shows stock and ldb-fast side by side on a throwaway DC.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages "${BUILD_PACKAGES[@]}" "${DC_PACKAGES[@]}"
build plugin python
exec_with_build "$PYTHON" -m ldb_fast.bench.demo "$@"
