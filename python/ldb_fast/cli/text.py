# SPDX-License-Identifier: LGPL-3.0-or-later
"""Numbers and tables for a terminal, with nothing in them that a terminal would obey."""

from __future__ import annotations

import json
from collections.abc import Iterable

from ldb_fast.terminal import printable
from ldb_fast.terminal import table as table


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line).rstrip())


def show_json(report: object) -> None:
    print(json.dumps(report, indent=2))


def count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def size(byte_count: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if byte_count >> shift:
            return f"{byte_count / (1 << shift):.1f} {unit}"
    return f"{byte_count} B"


def duration(microseconds: float) -> str:
    if microseconds < 1000:
        return f"{microseconds:.0f} us"
    if microseconds < 1e6:
        return f"{microseconds / 1000:.1f} ms"
    return f"{microseconds / 1e6:,.1f} s"


def reasons(counts: dict[str, int]) -> str:
    """Lists the counts that are not zero, largest first."""
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {number:,}" for name, number in ranked if number)
