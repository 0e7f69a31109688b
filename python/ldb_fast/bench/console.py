# SPDX-License-Identifier: LGPL-3.0-or-later
"""Progress on standard error, and a clean exit when the command is told to stop."""

from __future__ import annotations

import shutil
import signal
import sys

from .text import printable

_BAR = 30


def show(doing: str) -> None:
    """Rewrites one line on a terminal, and is silent elsewhere. An empty text clears it."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"\r\x1b[K{printable(doing)[:width]}", end="", file=sys.stderr, flush=True)


def show_loading(done: int, total: int) -> None:
    if done % 20 == 0 or done == total:
        show(f"loading [{'#' * (done * _BAR // total):<{_BAR}}] {done / total:.0%}")


def unwind_on_signals() -> None:
    """Makes SIGTERM and SIGHUP stop servers and remove scratch folders, as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
