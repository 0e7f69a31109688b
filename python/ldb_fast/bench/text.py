# SPDX-License-Identifier: LGPL-3.0-or-later
"""Results in words: the cells of each table, and their layout for a terminal."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ldb_fast import terminal
from ldb_fast.terminal import printable

from .labels import label
from .results import BOUND, Comparison, Figure, Table
from .stats import Ratio

_WIDEST_NAME = 64
_WITHIN = f"within {BOUND}x"
_WORDY_COLUMNS = ("", "way", _WITHIN, "note")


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


def times(ratio: Ratio) -> str:
    return f"{number(ratio.value, _digits(ratio))}x"


def spread(ratio: Ratio) -> str:
    """Returns the interval, or the range where there were too few samples for one."""
    ends = " to ".join(number(end, _digits(ratio)) for end in (ratio.low, ratio.high))
    return ends if ratio.is_interval else f"range {ends}"


def grids(table: Table) -> list[Grid]:
    """Returns the table's comparisons, then its figures."""
    found = []
    if rows := table.comparisons:
        gains = any(row.kind == "gain" for row in rows)
        unit = "CPU ms" if any(row.wall for row in rows) else "ms"
        # Beside gains that all keep the bound, a column that says so would be noise.
        bound = table.bounded and not (gains and all(row.within_bound for row in rows))
        header = [
            *("", "way", "hits", f"{table.baseline}, {unit}", f"{table.ours}, {unit}"),
            *("speed-up" if gains else "time ratio", "95% interval", "samples"),
            *(_WITHIN, "wall ms", "note"),
        ]
        found.append(Grid.of(header, [_comparison(row, bound) for row in rows]))
    if table.figures:
        header = ["", table.baseline, table.ours, "note"]
        found.append(Grid.of(header, [_figure(figure) for figure in table.figures]))
    return found


def render(table: Table) -> str:
    lines = [table.title]
    for grid in grids(table):
        columns = [">" * grid.is_numeric(i) + name for i, name in enumerate(grid.header)]
        rows = ([short_name(row[0]), *row[1:]] for row in grid.rows)
        lines += ["", *terminal.table(columns, rows)]
    if table.notes:
        lines += ["", *table.notes]
    return "\n".join(lines) + "\n"


def _digits(ratio: Ratio) -> int:
    return 4 if ratio.is_interval and ratio.high / ratio.low < 1.02 else 3


def _comparison(row: Comparison, bound: bool) -> list[str]:
    timing, wall, ratio = row.timing, row.wall, row.ratio
    if timing is None or ratio is None:
        return [label(row.name), row.way, *[""] * 8, f"FAILED: {row.failure}"]
    return [
        label(row.name),
        row.way,
        "" if row.hits is None else f"{row.hits:,}",
        number(timing.baseline * 1000),
        number(timing.ours * 1000),
        times(ratio),
        spread(ratio),
        f"{timing.samples:,}",
        {True: "yes", False: "no", None: "unclear"}[row.within_bound] if bound else "",
        "" if wall is None else f"{number(wall.baseline * 1000)} / {number(wall.ours * 1000)}",
        "; ".join(filter(None, ["" if ratio.differs else "no difference shown", row.note])),
    ]


def _figure(figure: Figure) -> list[str]:
    cells = ["" if amount is None else number(amount) for amount in (figure.baseline, figure.value)]
    return [f"{figure.name} ({figure.unit})", *cells, figure.note]
