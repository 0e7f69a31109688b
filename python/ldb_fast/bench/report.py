# SPDX-License-Identifier: LGPL-3.0-or-later
"""One self-contained HTML page for any number of runs, and the headline chart."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from html import escape

from .results import STOCK, BenchError, Comparison, Run, Table
from .text import Grid, grids

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin: 3rem 0 0; }
svg { max-width: 100%; height: auto; }
.scroll { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: 13px; }
th, td { padding: .15rem .5rem; border-bottom: 1px solid #e5e5e5; text-align: left; }
td:first-child { overflow-wrap: anywhere; min-width: 9rem; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.way { white-space: nowrap; }
.aside { color: #666; margin: .2rem 0; }
"""

_METHOD = (
    "Both sides were timed in turn on the same data, and their answers were checked equal. "
    "Each ratio is the median of the turns' ratios, with its 95% confidence interval. "
    "With fewer than six turns there is no interval, and their range is given."
)

HEADLINE = (
    *("dns-known", "tls-login", "kinit", "ticket", "tls-login-busy", "kinit-busy"),
    *("group-members", "sorted-by-mail", "vlv-window", "foreign-memberOf", "hidden-prefix"),
)
"""The jobs that an administrator feels most. All are timed by the DC's CPU."""


def require_charts() -> None:
    """Lets a command fail before a long run, and not after it."""
    if importlib.util.find_spec("matplotlib") is None:
        raise BenchError("matplotlib: not found, and charts need it; install python3-matplotlib")


def page(runs: Sequence[Run]) -> str:
    """Returns the page. Where runs hold tables with the same title, the last one is shown."""
    latest = {table.title: (table, run) for run in runs for table in run.tables}
    contents = "".join(
        f'<li><a href="#table{i}">{escape(title)}</a></li>' for i, title in enumerate(latest)
    )
    sections = "".join(_section(i, *each) for i, each in enumerate(latest.values()))
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>ldb-fast benchmarks</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>ldb-fast benchmarks</h1><p>{_METHOD}</p><ul>{contents}</ul>\n"
        f"{sections}</body></html>\n"
    )


def headline_rows(runs: Sequence[Run]) -> list[Comparison]:
    tables = (table for run in runs for table in run.tables if table.baseline == STOCK)
    latest = {row.name: row for table in tables for row in table.comparisons}
    return [latest[name] for name in HEADLINE if name in latest]


def headline(runs: Sequence[Run]) -> str:
    """Returns an SVG file: the chart of the HEADLINE rows, or else the first chart there is."""
    tables = [table for run in reversed(runs) for table in run.tables]
    best = Table("headline", "What a DC gains", comparisons=headline_rows(runs))
    for table in (best, *sorted(tables, key=lambda table: table.suite != "targets")):
        if svg := _draw(table, titled=True):
            return svg
    raise BenchError("these results have nothing to chart; run the day suite")


def _draw(table: Table, *, titled: bool = False) -> str | None:
    require_charts()
    from . import charts

    return charts.draw(table, titled=titled)


def _section(index: int, table: Table, run: Run) -> str:
    parts = [
        f'<h2 id="table{index}">{escape(table.title)}</h2>',
        f'<p class="aside">{escape(run.machine)}, {escape(run.date)}</p>',
        _draw(table) or "",
        *map(_table, grids(table)),
        *(f'<p class="aside">{escape(note)}</p>' for note in table.notes),
    ]
    return "\n".join(parts) + "\n"


def _table(grid: Grid) -> str:
    def row(cells: list[str], tag: str) -> str:
        written = []
        for column, cell in enumerate(cells):
            style = "number" if grid.is_numeric(column) else grid.header[column]
            written.append(f'<{tag} class="{escape(style)}">{escape(cell)}</{tag}>')
        return f"<tr>{''.join(written)}</tr>\n"

    body = "".join(row(cells, "td") for cells in grid.rows)
    return f'<div class="scroll"><table>\n{row(grid.header, "th")}{body}</table></div>'
