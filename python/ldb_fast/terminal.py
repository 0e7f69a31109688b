# SPDX-License-Identifier: LGPL-3.0-or-later
"""What the command and the benchmarks both need of a terminal."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Callable

_BAR = 24
_LOG_PAUSE = 2.0


def printable(text: str) -> str:
    """Escapes line breaks, terminal controls and bytes that are not UTF-8."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show_doing(doing: str) -> None:
    """Rewrites one line of standard error, if that is a terminal. An empty text clears it."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"\r\x1b[K{printable(doing)[:width]}", end="", file=sys.stderr, flush=True)


def doing_or_logging() -> Callable[[str], None]:
    """Returns `show_doing` for a terminal. A pipe or a file gets a line every few seconds."""
    if sys.stderr.isatty():
        return show_doing
    due = time.monotonic() + _LOG_PAUSE

    def log(doing: str) -> None:
        nonlocal due
        if doing and time.monotonic() >= due:
            due = time.monotonic() + _LOG_PAUSE
            print(printable(doing), file=sys.stderr, flush=True)

    return log


def bar(fraction: float) -> str:
    return f"[{'#' * round(fraction * _BAR):{_BAR}}]"


def show_loading(done: int, total: int) -> None:
    if done % 20 == 0 or done == total:
        show_doing(f"loading {bar(done / total)} {done / total:.0%}")
