# SPDX-License-Identifier: LGPL-3.0-or-later
"""Looks for the searches that cost ldb-fast the most, beside what they cost stock."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import ldb

from ldb_fast.answers import Answer
from ldb_fast.lab import kept
from ldb_fast.lab.reshaping import Reshaping
from ldb_fast.reports import Level

from .. import sides
from ..cases import Case
from ..measure import Pair, compare, run_batch
from ..plan import Plan
from ..results import Comparison, Table
from ..rows import CHAIN
from ..testbed import Testbed

CASES_A_DIRECTORY = 150
SHOWN = 10

_BUDGET = 1.0
# A first try on which stock takes this long, and we take less, needs no second.
_CLEAR_SECONDS = 0.05

Found = tuple[Case, Comparison]


def run(bed: Testbed, plan: Plan) -> Table:
    numbers = sorted(set(plan.cases)) or range(plan.tries)
    found: list[Found] = []
    shapes = {}
    for index, chosen in itertools.groupby(numbers, lambda number: number // CASES_A_DIRECTORY):
        plan.notify(f"making directory {index}")
        shapes[index] = shape = Reshaping(bed.directory, f"{plan.seed} {index}")
        cases = [Case.draw(shape, plan.seed, number) for number in chosen]
        with _reshaped(bed, shape, f"slow-{plan.seed}-{index}", keep=bool(plan.cases)) as copy:
            at_level = dataclasses.replace(plan, level=_level(plan, index))
            found += _worst(copy, shape, cases, at_level)
    found.sort(key=lambda each: -_cost(each[1]))
    worst = found if plan.cases else found[:SHOWN]

    title = f"The slowest of {len(numbers):,} random searches, from {bed.title}"
    table = Table("slow", title, comparisons=[row for _, row in worst])
    for case, row in worst:
        table.notes.append(f"{row.name}, directory {case.number // CASES_A_DIRECTORY}, {case}")
    for index in sorted({case.number // CASES_A_DIRECTORY for case, _ in worst}):
        changes = "; ".join(shapes[index].descriptions)
        table.notes.append(f"directory {index}, at the {_level(plan, index)} level: {changes}.")
    table.notes.append(
        f"To run one again, give the same directory and --seed {plan.seed} --case NUMBER. "
        f"With --keep, its DC then stays in that folder, as slow-{plan.seed}-DIRECTORY."
    )
    return table


def _level(plan: Plan, directory: int) -> Level:
    return plan.level or ("narrow" if directory % 2 else "full")


@contextlib.contextmanager
def _reshaped(bed: Testbed, shape: Reshaping, name: str, *, keep: bool) -> Iterator[Testbed]:
    with contextlib.ExitStack() as stack:
        if keep:
            copy = Testbed(kept.variant(bed.dc, bed.directory, name, shape.apply), bed.directory)
        else:
            copy = stack.enter_context(bed.copy())
            shape.apply(copy.dc)
        copy.enable()
        yield copy


def _worst(bed: Testbed, shape: Reshaping, cases: Sequence[Case], plan: Plan) -> Iterator[Found]:
    """Tries each case quickly, and then measures the worst of them properly."""
    with sides.servers(bed, plan, list(shape.callers)) as servers:
        pair = functools.cache(servers.cpu_pair)
        costs = {}
        for case in cases:
            plan.notify(f"trying case {case.number}")
            costs[case] = _try(pair(case.caller), case)
        ranked = sorted(cases, key=costs.__getitem__, reverse=True)
        for case in ranked if plan.cases else [case for case in ranked[:SHOWN] if costs[case]]:
            plan.notify(f"measuring case {case.number}")
            row = compare(
                f"case {case.number}",
                pair(case.caller),
                itertools.repeat(case.query),
                plan.effort(_BUDGET),
                kind="cost",
                path="any",
            )
            if costs[case] == math.inf and row.failure is None:
                row = dataclasses.replace(row, timing=None, failure="wrong answer, at first")
            yield case, row


def _try(pair: Pair, case: Case) -> float:
    """Returns our CPU time over stock's: infinite for a wrong answer, and 0 to leave it out."""
    ratios = []
    for _ in range(2):
        stock, ours = (run_batch(side, [case.query]) for side in (pair.baseline, pair.ours))
        if ours.answers != stock.answers:
            return 0 if _stock_gave_up(case, stock.answers[0], ours.answers[0]) else math.inf
        ratios.append(ours.seconds / stock.seconds)
        if stock.seconds > max(_CLEAR_SECONDS, ours.seconds):
            break
    return min(ratios)


def _stock_gave_up(case: Case, stock: Answer, ours: Answer) -> bool:
    """Stock ends a nested-group search at the first hop that the caller cannot see."""
    return (
        CHAIN in case.query.filter
        and stock.code in (ldb.SUCCESS, ldb.ERR_OPERATIONS_ERROR)
        and ours.code == ldb.SUCCESS
        and set(stock.entries) <= set(ours.entries)
    )


def _cost(row: Comparison) -> float:
    return math.inf if row.ratio is None else row.ratio.value
