# SPDX-License-Identifier: LGPL-3.0-or-later
"""Somebody's own searches, grouped by shape, on a copy of their database."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

from ..measure import Pair, compare
from ..plan import Plan
from ..query import Query
from ..querylog import shape
from ..results import Comparison, Figure, Table
from ..testbed import Database

_BUDGET = 10.0
_LARGEST_BATCH = 25


def run(database: Database, queries: Sequence[Query], plan: Plan, user: str | None) -> Table:
    searches = "1 search" if len(queries) == 1 else f"{len(queries):,} searches"
    table = Table("replay", f"{searches} replayed as {user or 'system'}")
    pair = database.local_pair(plan.settings, user)
    shapes = collections.defaultdict(list)
    for query in queries:
        shapes[shape(query)].append(query)

    totals: list[tuple[float, Comparison]] = []
    stock = ours = 0.0
    for name, alike in shapes.items():
        plan.notify(name)
        row = _replay(name, alike, pair, plan)
        if row.timing is None:
            totals.append((math.inf, row))
            continue
        totals.append((row.timing.baseline * len(alike), row))
        stock += row.timing.baseline * len(alike)
        ours += row.timing.ours * len(alike)
    table.comparisons = [row for _, row in sorted(totals, key=lambda total: -total[0])]
    note = "each shape's median, times its count"
    table.figures.append(Figure("all the searches", ours * 1000, "ms", stock * 1000, note=note))
    return table


def _replay(name: str, queries: list[Query], pair: Pair, plan: Plan) -> Comparison:
    distinct = list(dict.fromkeys(queries))
    drawn: set[Query] = set()

    def supply() -> Iterator[Query]:
        for query in itertools.cycle(distinct):
            drawn.add(query)
            yield query

    # Batches large enough to reach every search, where that is within reason.
    batch = min(math.ceil(len(distinct) / plan.samples), _LARGEST_BATCH)
    effort = dataclasses.replace(plan.effort(_BUDGET), smallest_batch=batch)
    row = compare(name, pair, supply(), effort, path="any")
    notes = [
        f"sent {len(queries):,}, checked {len(drawn):,} of {len(distinct):,} distinct",
        row.note,
    ]
    return dataclasses.replace(row, note="; ".join(filter(None, notes)))
