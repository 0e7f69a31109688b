# SPDX-License-Identifier: LGPL-3.0-or-later
"""Results in words: the cells of each table, and their layout for a terminal."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ldb_fast.terminal import printable

from .results import Comparison, Figure, Table

_WIDEST_NAME = 60
_VERDICTS = {True: "met", False: "missed", None: ""}
_YES_OR_NO = {True: "yes", False: "no", None: ""}
_WORDY_COLUMNS = ("", "way", "verdict", "fast path", "note")


@dataclass(frozen=True)
class Grid:
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, header: list[str], rows: list[list[str]]) -> Grid:
        """Leaves out the columns that are empty."""
        kept = [i for i in range(len(header)) if any(row[i] for row in rows)]
        return cls([header[i] for i in kept], [[printable(row[i]) for i in kept] for row in rows])

    def is_numeric(self, column: int) -> bool:
        return self.header[column] not in _WORDY_COLUMNS


def number(value: float, digits: int = 3) -> str:
    """Returns at least that many significant digits, and never an exponent."""
    if value == 0:
        return "0"
    decimals = min(max(0, digits - 1 - math.floor(math.log10(abs(value)))), digits + 1)
    return f"{value:,.{decimals}f}"


def short_name(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _WIDEST_NAME else name[: _WIDEST_NAME - 3] + "..."


def grids(table: Table) -> list[Grid]:
    """Returns the table's comparisons, then its figures."""
    found = []
    if table.comparisons:
        gains = any(row.kind == "gain" for row in table.comparisons)
        unit = "CPU ms" if any(row.wall for row in table.comparisons) else "ms"
        header = [
            *("", "way", "hits", f"{table.baseline}, {unit}", f"{table.ours}, {unit}"),
            *("speed-up" if gains else "time ratio", "95% interval", "samples"),
            *("target" if gains else "bound", "verdict", "wall ms", "fast path", "note"),
        ]
        found.append(Grid.of(header, [_comparison(row) for row in table.comparisons]))
    if table.figures:
        header = ["", table.baseline, table.ours, "bound", "verdict", "note"]
        found.append(Grid.of(header, [_figure(figure) for figure in table.figures]))
    return found


def render(table: Table) -> str:
    lines = [table.title]
    for grid in grids(table):
        rows = [grid.header, *([short_name(row[0]), *row[1:]] for row in grid.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines.append("")
        for row in rows:
            cells = (
                cell.rjust(widths[i]) if grid.is_numeric(i) else cell.ljust(widths[i])
                for i, cell in enumerate(row)
            )
            lines.append("  ".join(cells).rstrip())
    if table.notes:
        lines += ["", *table.notes]
    return "\n".join(lines) + "\n"


def _comparison(row: Comparison) -> list[str]:
    timing, wall, ratio = row.timing, row.wall, row.ratio
    name = row.label or row.name
    goal = "the same" if row.kind == "same" else "" if row.goal is None else f"{row.goal:g}x"
    if timing is None or ratio is None:
        return [name, row.way, *[""] * 6, goal, "FAILED", "", "", row.failure or ""]
    digits = 4 if ratio.high / ratio.low < 1.02 else 3
    return [
        name,
        row.way,
        "" if row.hits is None else f"{row.hits:,}",
        number(timing.baseline * 1000),
        number(timing.ours * 1000),
        f"{number(ratio.value, digits)}x" if ratio.differs else "no difference shown",
        f"{number(ratio.low, digits)} to {number(ratio.high, digits)}",
        f"{timing.samples:,}",
        goal,
        _VERDICTS[row.met],
        "" if wall is None else f"{number(wall.baseline * 1000)} / {number(wall.ours * 1000)}",
        _YES_OR_NO[row.fast_path],
        row.note,
    ]


def _figure(figure: Figure) -> list[str]:
    amounts = (figure.baseline, figure.value, figure.limit)
    cells = ["" if amount is None else number(amount) for amount in amounts]
    return [f"{figure.name} ({figure.unit})", *cells, _VERDICTS[figure.met], figure.note]
