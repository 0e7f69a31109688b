#!/usr/bin/env bash
# SPDX-License-Identifier: LGPL-3.0-or-later
# Writes what ./run bench --save found into the README, docs/benchmarks.md and its chart.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages "${BUILD_PACKAGES[@]}" python3-matplotlib
build python
PYTHONPATH=$TOP/python:$BUILD/python exec "$PYTHON" "$TOP/scripts/lib/figures.py" "$TOP" "$@"
