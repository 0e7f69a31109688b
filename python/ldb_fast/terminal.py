# SPDX-License-Identifier: LGPL-3.0-or-later
"""What the command and the benchmarks both need of a terminal."""

from __future__ import annotations

import shutil
import sys

_BAR = 24


def printable(text: str) -> str:
    """Escapes line breaks, terminal controls and bytes that are not UTF-8."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show_doing(doing: str) -> None:
    """Rewrites one line of standard error, if that is a terminal. An empty text clears it."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"\r\x1b[K{printable(doing)[:width]}", end="", file=sys.stderr, flush=True)


def bar(fraction: float) -> str:
    return f"[{'#' * round(fraction * _BAR):{_BAR}}]"


def show_loading(done: int, total: int) -> None:
    if done % 20 == 0 or done == total:
        show_doing(f"loading {bar(done / total)} {done / total:.0%}")
