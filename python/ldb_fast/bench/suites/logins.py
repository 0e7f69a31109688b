# SPDX-License-Identifier: LGPL-3.0-or-later
"""A DC's memory over many web logins, which pooled contexts and remembered lookups outlast.

Only ldb-fast is run: stock frees each connection's context, and would take far longer.
"""

from __future__ import annotations

import dataclasses
import itertools

from ..memory import growth, megabytes
from ..plan import Plan
from ..results import BenchError, Figure, Series, Table
from ..testbed import Testbed
from ..turns import run_alone
from . import day
from .company import company_of

LOGINS = 100_000
ROUNDS = 100


def run(bed: Testbed, plan: Plan, logins: int = LOGINS) -> Table:
    table = Table("logins", f"A DC's memory over {logins:,} web logins: {bed.title}")
    work = day.WEB_LOGIN.work(company_of(bed, "logins"), plan.seed)
    sizes = []
    with day.served(bed, dataclasses.replace(plan, rows=(work.name,))) as (_, ours):
        plan.notify(work.name)
        for _ in range(ROUNDS):
            turn = run_alone(work, ours, list(itertools.islice(work.jobs, logins // ROUNDS)))
            if any(outcome.status != work.status for outcome in turn.outcomes):
                raise BenchError(f"logins: a login failed; see {ours.server.log}")
            sizes.append(sum(megabytes("RssAnon", pid) for pid in ours.server.pids()))
    grown, end = growth(sizes)
    table.series.append(Series(table.ours, "glibc", sizes))
    table.figures += [
        Figure("growth, from the second quarter to the last", grown, "%"),
        Figure("anonymous memory of all processes, at the end", end, "MB"),
    ]
    return table
