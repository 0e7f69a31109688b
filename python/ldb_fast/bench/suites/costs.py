# SPDX-License-Identifier: LGPL-3.0-or-later
"""What ldb-fast costs where it cannot help: cold caches, fallbacks, opening and binding."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping

import ldb_fast
from ldb_fast import plugin
from ldb_fast.lab.dc import Server
from ldb_fast.lab.directory import DEEP_USER, READER, add_deep_user

from ..clients import LocalClient
from ..measure import Pair, clock, compare, in_turn
from ..plan import Plan
from ..query import Query
from ..results import Comparison, Table
from ..rows import BY_NAME, LDAP, LOCAL
from ..sides import link_stock_modules
from ..testbed import Testbed, bind, scratch_folder

ROWS = ("not-enabled", "top", "fallback", "open", "cold", "bind", "stale")

_BUDGET = 5.0
_BINDS_IN_A_BATCH = 3

# A filter that tests a secret attribute is left to stock.
_SECRET_TERM = "(&{}(!(unicodePwd=x)))"

_TIME_FIRST_OPEN = """
import sys, time
from samba.auth import system_session
from samba.param import LoadParm
from samba.samdb import SamDB
lp = LoadParm(filename_for_non_global_lp=sys.argv[2])
start = time.perf_counter()
db = SamDB(sys.argv[1], lp=lp, session_info=system_session())
print(time.perf_counter() - start)
"""


def run(bed: Testbed, plan: Plan) -> Table:
    table = Table("costs", f"Costs where ldb-fast cannot help, on {bed.title}")
    with bed.copy() as copy:
        table.comparisons += _not_enabled(copy, plan)
        plan.notify("enabling a copy")
        copy.enable()
        for part in (_top, _fallbacks, _opening, _cold, _binding, _stale):
            table.comparisons += part(copy, plan)
    return table


def _search(
    label: str, plan: Plan, pair: Pair, queries: Iterator[Query]
) -> functools.partial[Comparison]:
    plan.notify(label)
    effort = plan.effort(_BUDGET)
    return functools.partial(compare, label, pair, queries, effort, kind="cost")


def _queries(bed: Testbed, plan: Plan, row: str) -> Iterator[Query]:
    return BY_NAME[row].queries(bed.subjects, plan.seed)


def _action(
    label: str,
    way: str,
    plan: Plan,
    sides: tuple[Callable[[], float], Callable[[], float]],
) -> Comparison:
    plan.notify(label)
    for warm_up in sides:
        warm_up()
    return Comparison(label, way, in_turn(*sides, plan.effort(_BUDGET)), "cost")


def _cold(bed: Testbed, plan: Plan) -> Iterator[Comparison]:
    if not plan.wants("cold"):
        return
    pair = bed.local_pair(plan.settings)
    drop = functools.partial(plugin.ask, bed.connect(fast=True), "drop-cache")
    for row in ("base", "login", "memberOf", "list", "paged"):
        measure = _search(f"cold cache: {row}", plan, pair, _queries(bed, plan, row))
        yield measure(path="any", before_ours=drop)


def _fallbacks(bed: Testbed, plan: Plan) -> Iterator[Comparison]:
    if not plan.wants("fallback"):
        return
    pair = bed.local_pair(plan.settings)
    for row in ("login", "prefix"):
        queries = (
            dataclasses.replace(query, filter=_SECRET_TERM.format(query.filter))
            for query in _queries(bed, plan, row)
        )
        yield _search(f"filter left to stock: {row}", plan, pair, queries)(path="fallback")


def _stale(bed: Testbed, plan: Plan) -> Iterator[Comparison]:
    if not plan.wants("stale"):
        return
    bed.connect(fast=False).add({"dn": f"CN=unseen,{bed.dc.base_dn}", "objectClass": "container"})
    pair = bed.local_pair({**plan.settings, "ldb_fast:auto repair": "no"})
    for row in ("base", "login", "prefix"):
        measure = _search(f"stale indexes: {row}", plan, pair, _queries(bed, plan, row))
        yield measure(path="fallback")


def _top(bed: Testbed, plan: Plan) -> Iterator[Comparison]:
    """Its baseline is ldb-fast recording no shapes, on the searches where that shows most."""
    if not plan.wants("top"):
        return
    recording = bed.connect(fast=True)
    silent = bed.connect(fast=True, settings={"ldb_fast:top": "no"})
    pair = Pair(LOCAL, LocalClient(silent), LocalClient(recording))
    effort = plan.effort(_BUDGET)
    # So small a cost needs a narrower interval than the others.
    effort = dataclasses.replace(effort, samples=effort.samples * 5)
    for row in ("base", "login"):
        label = f"recording for top: {row}"
        plan.notify(label)
        queries = _queries(bed, plan, row)
        found = compare(label, pair, queries, effort, kind="cost")
        yield dataclasses.replace(found, note="against ldb-fast with top off")


def _opening(bed: Testbed, plan: Plan) -> Iterator[Comparison]:
    if not plan.wants("open"):
        return
    first = functools.partial(_time_first_open, bed)
    yield _action(
        "open: first", LOCAL, plan, (lambda: first({"LDB_FAST": "off"}), lambda: first({}))
    )

    def again(mode: list[str]) -> float:
        return clock([lambda: bed.dc.open(mode)])[0]

    already_open = bed.connect(fast=True)
    sides = (lambda: again(["ldb_fast:mode=off"]), lambda: again([]))
    yield _action("open: again", LOCAL, plan, sides)
    del already_open


def _time_first_open(bed: Testbed, env: Mapping[str, str]) -> float:
    """Opens the database in a new process, so that loading the plug-in is counted."""
    command = [sys.executable, "-c", _TIME_FIRST_OPEN, bed.dc.sam_path, bed.dc.configfile]
    return float(subprocess.check_output(command, env={**os.environ, **env}))


def _binding(bed: Testbed, plan: Plan) -> Iterator[Comparison]:
    if not plan.wants("bind"):
        return
    add_deep_user(bed.dc)
    bed.enable()
    with bed.dc.serve(settings=plan.settings) as ours, bed.dc.serve(fast=False) as stock:
        for label, user in (("bind", READER), ("bind: in 200 nested groups", DEEP_USER)):
            bind(ours, user).close()  # The first one writes.
            sides = (_binds(stock, user), _binds(ours, user))
            before = ldb_fast.counters(bed.connect(fast=True))["base_searches"]
            found = _action(label, LDAP, plan, sides)
            if ldb_fast.counters(bed.connect(fast=True))["base_searches"] == before:
                found = dataclasses.replace(found, timing=None, failure="ldb-fast took no part")
            yield found


def _binds(server: Server, user: str) -> Callable[[], float]:
    """Times connecting, binding and hanging up."""
    calls = list(itertools.repeat(lambda: bind(server, user).close(), _BINDS_IN_A_BATCH))
    return lambda: clock(calls)[0]


def _not_enabled(bed: Testbed, plan: Plan) -> Iterator[Comparison]:
    """Its baseline has no plug-in at all: LDB_FAST=off would still load it."""
    if not plan.wants("not-enabled"):
        return
    with scratch_folder() as folder:
        bare = {"LDB_MODULES_PATH": str(link_stock_modules(folder))}
        first = functools.partial(_time_first_open, bed)
        yield _action("not enabled: open", LOCAL, plan, (lambda: first(bare), lambda: first({})))
        with bed.dc.serve(env=bare) as stock, bed.dc.serve() as ours:
            sides = (_binds(stock, READER), _binds(ours, READER))
            yield _action("not enabled: bind", LDAP, plan, sides)
            pair = Pair(LDAP, bind(stock), bind(ours))
            for row in ("base", "prefix"):
                queries = _queries(bed, plan, row)
                yield _search(f"not enabled: {row}", plan, pair, queries)()
