# SPDX-License-Identifier: LGPL-3.0-or-later
"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ldb_fast.plugin import Progress
from ldb_fast.terminal import bar, printable, show_doing


@contextlib.contextmanager
def showing_progress() -> Iterator[Progress]:
    terminal = sys.stderr.isatty()
    pause = 0.1 if terminal else 5
    due = time.monotonic() + (0 if terminal else pause)

    def report(path: str, entries: int, fraction: float) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        due = time.monotonic() + pause
        line = f"{fraction:4.0%} {entries:,} entries of {printable(Path(path).name)}"
        if terminal:
            show_doing(f"{bar(fraction)} {line}")
        else:
            print(line, file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        show_doing("")
