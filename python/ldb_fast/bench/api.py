# SPDX-License-Identifier: LGPL-3.0-or-later
"""Benchmarks from a script.

from ldb_fast.bench import api

queries = [api.Query("DC=example,DC=com", "(mail=jo*)", ("cn",))]
print(api.render(api.searches("/var/lib/samba/private/sam.ldb", queries)))

with api.generated(api.Directory(users=2000)) as bed:
    for table in api.suites(bed, ["targets"], api.Plan(rows=("login",))):
        print(api.render(table))
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import ldb_fast
from ldb_fast.database import Location
from ldb_fast.lab import kept
from ldb_fast.lab.company import Company
from ldb_fast.lab.directory import Directory, Progress

from . import querylog, sides
from .plan import Plan
from .query import BASE, ONE_LEVEL, SUBTREE, Query
from .report import headline, page
from .results import BenchError, Run, Table
from .rows import BY_NAME, CLIENTS, PLAIN_ROWS, TARGETS
from .suites import (
    access,
    big,
    company,
    costly_writes,
    costs,
    day,
    hard,
    load,
    logins,
    openldap,
    own,
    replay,
    scale,
    shapes,
    slow,
    soak,
    writes,
)
from .testbed import Database, Testbed, disabling, scratch_folder
from .text import render

__all__ = [
    "BASE",
    "ONE_LEVEL",
    "SUBTREE",
    "BenchError",
    "Company",
    "Directory",
    "Plan",
    "Query",
    "Run",
    "Table",
    "generated",
    "headline",
    "own_rows",
    "page",
    "render",
    "replayed",
    "searches",
    "suites",
]

FEWEST_USERS = 100
MOST_USERS = 400_000

ON_A_DC: dict[str, Callable[[Testbed, Plan], Table]] = {
    "targets": shapes.targets,
    "clients": shapes.clients,
    "company": company.run,
    "day": day.run,
    "big": big.run,
    "hard": hard.run,
    "costs": costs.run,
    "writes": writes.run,
    "costly": costly_writes.run,
    "slapd": openldap.run,
    "modules": shapes.modules,
    "slow": slow.run,
    "timing": access.timing,
    "descriptors": access.descriptors,
    "load": load.run,
    "logins": logins.run,
}
ON_PLAIN_FILES: dict[str, Callable[[Plan], Table]] = {"plain": shapes.plain, "soak": soak.run}
SCALE = "scale"
ON_A_COMPANY = ("company", "day", "big", "hard", "logins")
"""The suites that need a `Company`."""
AGAINST_A_BUILD = ("targets", "clients", "company", "day", "plain", "descriptors")
"""The suites that take `Plan.against`."""

SUITE_ROWS: dict[str, Sequence[str]] = {
    "targets": [row.name for row in TARGETS],
    "clients": [row.name for row in CLIENTS],
    "company": company.NAMES,
    "day": day.NAMES,
    "big": big.NAMES,
    "hard": hard.NAMES,
    "costs": costs.ROWS,
    "writes": writes.ROWS,
    "costly": costly_writes.NAMES,
    "plain": list(PLAIN_ROWS),
    "slapd": openldap.ROWS,
    "modules": list(BY_NAME),
    "slow": (),
    "timing": (),
    "descriptors": access.DESCRIPTOR_ROWS,
    "soak": (),
    "load": (),
    "logins": (),
    SCALE: scale.ROWS,
}
"""Every suite, with the names that `Plan.rows` can pick from it."""


@contextlib.contextmanager
def generated(
    directory: Directory,
    keep: str | os.PathLike[str] | None = None,
    backend: str = "tdb",
    progress: Progress | None = None,
) -> Iterator[Testbed]:
    """Yields an enabled DC that holds the directory, and removes it afterwards.

    With `keep`, the DC is made in that folder and stays. If the folder holds one already,
    that one is used, whatever `directory` and `backend` say.
    """
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch_folder()) if keep is None else keep
        found = kept.find(folder)
        if found is None and not FEWEST_USERS <= directory.users <= MOST_USERS:
            raise BenchError(
                f"{directory.users:,} users: choose from {FEWEST_USERS} to {MOST_USERS:,}"
            )
        bed = Testbed(*found or (kept.generate(folder, directory, backend, progress), directory))
        stack.enter_context(disabling(folder))
        bed.enable()
        yield bed


def suites(
    bed: Testbed | None, names: Iterable[str], plan: Plan, larger: Testbed | None = None
) -> Iterator[Table]:
    """Runs suites one by one. Those ON_PLAIN_FILES need no `bed`; "scale" needs `larger`."""
    for name in names:
        began = time.monotonic()
        if name not in SUITE_ROWS:
            raise BenchError(f"{name}: no such suite; choose from {', '.join(SUITE_ROWS)}")
        check_baseline(name, plan)
        if name in ON_PLAIN_FILES:
            table = ON_PLAIN_FILES[name](plan)
        elif bed is None:
            raise BenchError(f"{name}: needs a generated DC; pass one")
        elif name != SCALE:
            table = ON_A_DC[name](bed, plan)
        elif larger is None:
            raise BenchError(f"{name}: needs a second, larger DC; pass one")
        else:
            table = scale.run(bed, larger, plan)
        if plan.level == "narrow" and name not in ON_PLAIN_FILES:
            table.title += ", at the narrow level"
        table.seconds = time.monotonic() - began
        yield table if plan.against is None else sides.against_other_build(table, plan.against)


def check_baseline(suite: str, plan: Plan) -> None:
    if plan.against is None:
        return
    sides.other_plugin(plan.against)
    if suite not in AGAINST_A_BUILD:
        choices = ", ".join(AGAINST_A_BUILD)
        raise BenchError(f"{suite}: does not run against another build; choose from {choices}")


def own_rows(
    url: Location,
    configfile: Location = None,
    user: str | None = None,
    plan: Plan | None = None,
    *,
    pick_user: bool = False,
) -> Table:
    """Runs the standard rows on a copy of a database, as system or with a user's access.

    With `pick_user` and no `user`, a DC is searched as one of its ordinary users.
    """
    with Database.copy_of(url, configfile) as copy:
        if pick_user and user is None:
            user = copy.ordinary_user()
        table = own.run(copy, plan or Plan(), user)
        table.notes += copy.notes_on_level(plan.level if plan else None)
        return table


def searches(
    url: Location,
    queries: Sequence[Query],
    configfile: Location = None,
    user: str | None = None,
    plan: Plan | None = None,
) -> Table:
    """Runs any searches on a copy of a database, which need not be enabled and is only read."""
    with Database.copy_of(url, configfile) as copy:
        table = replay.run(copy, queries, plan or Plan(), user)
        table.notes += copy.notes_on_level(plan.level if plan else None)
        return table


def replayed(
    url: Location,
    paths: Sequence[str | os.PathLike[str]],
    configfile: Location = None,
    user: str | None = None,
    plan: Plan | None = None,
) -> Table:
    """As `searches`, for those in Samba's logs or in lists of filters."""
    base = ldb_fast.connect(url, configfile, fast=False).get_default_basedn()
    log = querylog.read(paths, str(base or ""))
    table = searches(url, log.queries, configfile, user, plan)
    table.notes.append("Logs name no attributes or controls, so each search asked for '*'.")
    table.notes += log.notes()
    return table
