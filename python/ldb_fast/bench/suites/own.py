# SPDX-License-Identifier: LGPL-3.0-or-later
"""The standard rows on a copy of somebody's database, in about a minute."""

from __future__ import annotations

import re

from ldb_fast.answers import difference

from ..clients import LocalClient
from ..labels import label
from ..measure import compare, run_batch
from ..plan import Plan
from ..results import Comparison, Figure, Table
from ..rows import BY_NAME, CHAIN, PLAIN_ROWS, TARGETS, Row
from ..subjects import NoSubjectError, Subjects
from ..testbed import Database
from ..text import number
from . import own_logons
from .shapes import left_out

# Seconds: for a row's samples, for a search that is still worth repeating, and for any search.
_BUDGET = 2.0
_REPEATABLE = 2.0
_TIME_LIMIT = 5

_STOCK_STOPPED_SHORT = re.compile(r": (result code 0 in place of \d+$|only ldb-fast returns )")


def run(database: Database, plan: Plan, user: str | None = None) -> Table:
    """Stock may answer some of the rows, which is no failure here."""
    subjects = Subjects.read(database.connect(fast=True, user=user), untrusted=user is not None)
    is_dc = bool(subjects.base)
    title = "Searches on a copy of your database" + (f", as {user or 'system'}" if is_dc else "")
    table = Table("own", title, notes=left_out(plan))
    caller = _Caller(database, subjects, plan, user)
    names = plan.rows or ([row.name for row in TARGETS] if is_dc else list(PLAIN_ROWS))
    if is_dc and (logons := list(own_logons.run(database, plan))):
        table.comparisons += logons
        table.notes.append(own_logons.LEFT_OUT)
    elif skipped := [name for name in names if name in own_logons.ROWS]:
        table.notes.append(f"{', '.join(skipped)} was skipped: the database has no accounts.")
    names = [name for name in names if name not in own_logons.ROWS]
    for place, name in enumerate(names, 1):
        row = BY_NAME[name]
        plan.notify(f"{place} of {len(names)}: {label(row.name)}")
        try:
            found = caller.measure(row)
        except NoSubjectError as error:
            table.notes.append(f"{name} was skipped: {error}.")
            continue
        if user is not None and _met_hidden_entry(subjects, row, found):
            table.notes.append(f"{name} ran as system: stock stops at an entry that is hidden.")
            found = _Caller(database, subjects, plan, None).measure(row)
        if isinstance(found, Figure):
            table.figures.append(found)
        else:
            table.comparisons.append(found)
    if is_dc and names:
        table.notes.append("Searches leave out LDAP's own work, so quick ones gain less over it.")
    return table


def _met_hidden_entry(subjects: Subjects, row: Row, found: Comparison | Figure) -> bool:
    """Stock gives up on nested groups where the caller can't see one, and ldb-fast goes on."""
    return (
        isinstance(found, Comparison)
        and _STOCK_STOPPED_SHORT.search(found.failure or "") is not None
        and CHAIN in next(row.queries(subjects)).filter
    )


class _Caller:
    """Both sides, with one caller's access."""

    def __init__(
        self, database: Database, subjects: Subjects, plan: Plan, user: str | None
    ) -> None:
        self._subjects = subjects
        self._plan = plan
        self._pair = database.local_pair(plan.settings, user)
        stock = database.connect(fast=False, user=user)
        self._limited = LocalClient(stock, untrusted=user is not None, time_limit=_TIME_LIMIT)

    def measure(self, row: Row) -> Comparison | Figure:
        plan = self._plan
        if plan.budget is None and (once := self._once_if_slow(row)):
            return once
        queries = row.queries(self._subjects, plan.seed)
        return compare(row.name, self._pair, queries, plan.effort(_BUDGET), path="any")

    def _once_if_slow(self, row: Row) -> Comparison | Figure | None:
        query = next(row.queries(self._subjects, self._plan.seed))
        run_batch(self._pair.ours, [query])  # fills the cache, as a running DC has
        stock = run_batch(self._limited, [query])
        if stock.seconds < _REPEATABLE:
            return None
        ours = run_batch(self._pair.ours, [query])
        gain = f"{number(stock.seconds / ours.seconds, 2)}x"
        # ldb counts whole seconds, and a nested search that runs out of them gives another error.
        if stock.answers[0].code != 0 and stock.seconds > _TIME_LIMIT - 1:
            note = f"over {gain}: stock was stopped, so the answers were not compared"
        elif wrong := difference(stock.answers[0], ours.answers[0]):
            return Comparison(row.name, self._pair.way, None, failure=f"wrong answer: {wrong}")
        else:
            note = f"about {gain}, from one try"
        return Figure(label(row.name), ours.seconds * 1000, "ms", stock.seconds * 1000, note=note)
