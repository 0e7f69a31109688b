# SPDX-License-Identifier: LGPL-3.0-or-later
"""A process's memory, as the kernel counts it."""

from __future__ import annotations

import statistics
from pathlib import Path

MEGABYTE = 1e6


def megabytes(field: str, pid: int | str = "self") -> float:
    """Reads a field of /proc/PID/status, such as VmRSS. It is 0 once the process has exited."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        name, _, value = line.partition(":")
        if name == field:
            return int(value.split()[0]) * 1024 / MEGABYTE
    return 0.0


def growth(series: list[float]) -> tuple[float, float]:
    """Returns the percentage grown after warming up, and the size at the end."""
    quarter = len(series) // 4
    warm, end = (
        statistics.median(series[quarter : 2 * quarter]),
        statistics.median(series[-quarter:]),
    )
    return (end / warm - 1) * 100, end
