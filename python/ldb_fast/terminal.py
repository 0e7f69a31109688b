# SPDX-License-Identifier: LGPL-3.0-or-later
"""What the command and the benchmarks both need of a terminal.

rich is imported on first use: that is slow, and --json or a repair never needs it.
"""

from __future__ import annotations

import io
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# Seconds between updates of a bar, and between lines in a log.
_BAR_PAUSE = 0.1
_LOG_PAUSE = 2.0


def printable(text: str) -> str:
    """Escapes line breaks, terminal controls and bytes that are not UTF-8."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Lays rows out under their headings. A heading that starts with ">" aligns right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for name in columns:
        grid.add_column(Text(name.lstrip(">")), justify="right" if name[:1] == ">" else "left")
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    # Never wrapped or cut, so that a row stays one line for grep.
    output = io.StringIO()
    Console(file=output, width=sys.maxsize, height=1, color_system=None).print(grid)
    return [line.rstrip() for line in output.getvalue().splitlines()]


class ProgressLine:
    """Progress on standard error: one line on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (0 if self._terminal else _LOG_PAUSE)
        self._display: Progress | None = None

    def __enter__(self) -> ProgressLine:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def show(self, doing: str, fraction: float | None = None) -> None:
        if time.monotonic() < self._due and not (self._terminal and fraction is None):
            return
        self._due = time.monotonic() + (_BAR_PAUSE if self._terminal else _LOG_PAUSE)
        if self._terminal:
            self._draw(printable(doing), fraction)
        else:
            share = "" if fraction is None else f"{fraction:4.0%} "
            print(share + printable(doing), file=sys.stderr, flush=True)

    def loading(self, done: int, total: int) -> None:
        self.show("loading", done / total)

    def clear(self) -> None:
        """Takes the line away, so that something else can be printed."""
        if self._display is not None:
            self._display.stop()
            self._display = None

    def _draw(self, doing: str, fraction: float | None) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
        from rich.table import Column

        if self._display and (self._display.tasks[0].total is None) != (fraction is None):
            self.clear()
        if self._display is None:
            # Without auto_refresh there is no thread, which would disturb a benchmark.
            self._display = Progress(
                *(() if fraction is None else (BarColumn(24), TaskProgressColumn())),
                TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._display.add_task(doing, total=None if fraction is None else 1)
            self._display.start()
        (task,) = self._display.task_ids
        self._display.update(task, description=doing, completed=fraction, refresh=True)
