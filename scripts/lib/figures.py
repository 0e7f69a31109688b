# SPDX-License-Identifier: LGPL-3.0-or-later
"""Writes saved benchmark results into the manual.

usage: figures.py TOP RESULTS.json...

A page marks each table with <!-- figures: SUITE[:WAY] [ROW...] --> and <!-- end -->.
The README's is <!-- figures: headline -->. A table that the results lack is left as it is.
"""

from __future__ import annotations

import dataclasses
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ldb_fast.bench import report, text
from ldb_fast.bench.labels import label
from ldb_fast.bench.results import OTHER_BUILD, STOCK, BenchError, Run

PAGES = ("README.md", "docs/benchmarks.md")
BLOCK = re.compile(r"(<!-- figures: (.*?) -->\n)(.*?)(<!-- end -->)", re.DOTALL)


def markdown(grid: text.Grid, without: Sequence[str] = ()) -> str:
    kept = [i for i, name in enumerate(grid.header) if name not in without]
    rule = "|".join("--:" if grid.is_numeric(i) else "---" for i in kept)
    header, *rows = (
        "| " + " | ".join(row[i].replace("|", r"\|") for i in kept) + " |\n"
        for row in (grid.header, *grid.rows)
    )
    return f"{header}|{rule}|\n{''.join(rows)}"


def duration(seconds: float) -> str:
    return f"{text.number(seconds)} s" if seconds >= 1 else f"{text.number(seconds * 1000)} ms"


def headline(runs: Sequence[Run]) -> str | None:
    rows = [
        [label(row.name), duration(timing.baseline), duration(timing.ours), text.times(timing.gain)]
        for row in report.headline_rows(runs)
        if (timing := row.timing)
    ]
    if len(rows) < len(report.HEADLINE):
        return None
    grid = text.Grid(["", STOCK, "ldb-fast", "speed-up"], rows)
    return f"{markdown(grid)}\n<sub>{runs[-1].machine}.</sub>\n"


def suite_table(runs: Sequence[Run], wanted: str) -> str | None:
    """Takes the latest run that has any of the rows."""
    choice, *names = wanted.split()
    suite, _, way = choice.partition(":")
    for run in reversed(runs):
        for table in run.tables:
            if table.suite != suite or table.baseline == OTHER_BUILD:
                continue
            rows = [row for row in table.comparisons if not names or row.name in names]
            rows = [row for row in rows if way in ("", row.way)]
            without = [
                "wall ms",
                *(["way"] if len({row.name for row in rows}) == len(rows) else []),
            ]
            if grids := text.grids(dataclasses.replace(table, comparisons=rows)):
                tables = "\n".join(markdown(grid, without) for grid in grids)
                return f"{tables}\n<sub>{table.title}. {run.machine}. {run.date}.</sub>\n"
    return None


def main(top: Path, paths: Sequence[str]) -> None:
    runs = [Run.load(path) for path in paths]
    for path, run in zip(paths, runs, strict=True):
        if run.failed:
            raise BenchError(f"{path}: some rows FAILED their checks; mend that and run again")

    def replace(block: re.Match[str]) -> str:
        new = headline(runs) if block[2] == "headline" else suite_table(runs, block[2])
        print("replaced:" if new else "left as it was:", block[2])
        return block[1] + (new or block[3]) + block[4]

    for name in PAGES:
        page = top / name
        page.write_text(BLOCK.sub(replace, page.read_text()))
    if headline(runs):
        (top / "docs/headline.svg").write_text(report.headline(runs))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: ./run figures RESULTS.json...")
    try:
        main(Path(sys.argv[1]), sys.argv[2:])
    except BenchError as error:
        sys.exit(f"run: {error}")
