# SPDX-License-Identifier: LGPL-3.0-or-later
"""Stock against ldb-fast on the rows, and ldb-fast against itself with a module left out."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from ldb_fast.lab.directory import PLAIN_ENTRIES, write_plain

from .. import sides
from ..measure import Pair, compare
from ..plan import SKIP_MODULES, Plan
from ..results import Comparison, Table
from ..rows import BY_NAME, CLIENTS, LOCAL, LOCAL_USER, PLAIN_ROWS, TARGETS, Row
from ..testbed import Database, Testbed, scratch_folder

# Seconds for a row. Stock needs more than this for 20 samples of the listings and walks.
_TARGET_BUDGET = 7.0
_CLIENT_BUDGET = 1.5

MODULE_ROWS = {
    "scope_filter": (LOCAL, ("scope", "prefix", "memberOf")),
    "attr_prune": (LOCAL, ("list", "memberOf")),
    "entry_cache": (LOCAL, ("list", "base")),
    "lazy_lock": (LOCAL, ("base", "login")),
    "operational": (LOCAL, ("token",)),
    "acl_memo": (LOCAL_USER, ("list", "paged")),
    "paged": (LOCAL, ("paged", "paged-50")),
    "direct": (LOCAL, ("base", "login", "keycloak-guid")),
    "sorted": (LOCAL, ("book-sort", "book-vlv")),
}
"""Each module that can be left out, with the way and the rows that it is meant to help."""


def targets(bed: Testbed, plan: Plan) -> Table:
    rows = list(compare_rows(bed, plan, TARGETS, _TARGET_BUDGET))
    return Table("targets", f"Searches on {bed.title}", comparisons=rows, notes=left_out(plan))


def clients(bed: Testbed, plan: Plan) -> Table:
    rows = list(compare_rows(bed, plan, CLIENTS, _CLIENT_BUDGET))
    title = f"What real clients send, on {bed.title}"
    return Table("clients", title, comparisons=rows, notes=left_out(plan))


def compare_rows(
    bed: Testbed, plan: Plan, rows: Sequence[Row], budget: float
) -> Iterator[Comparison]:
    """Runs each row that the plan wants, in each of its ways."""
    with contextlib.ExitStack() as stack:
        pairs: dict[str, Pair] = {}
        for row in rows:
            for way in row.ways:
                if not plan.wants(row.name, way):
                    continue
                plan.notify(f"{row.name}, {way}")
                if way not in pairs:
                    pairs[way] = stack.enter_context(sides.pair(bed, plan, way))
                queries = row.queries(bed.subjects, plan.seed)
                yield compare(
                    row.name,
                    pairs[way],
                    queries,
                    plan.effort(budget),
                    path="any" if plan.allows_fallbacks else "fast",
                )


def plain(plan: Plan) -> Table:
    """The classic ldb shapes, on plain files keyed by DN and by GUID."""
    title = f"A plain ldb file of {PLAIN_ENTRIES:,} entries"
    table = Table("plain", title, notes=left_out(plan))
    for keyed_by in ("dn", "guid"):
        with scratch_folder() as folder, contextlib.ExitStack() as stack:
            path = str(folder / "plain.ldb")
            database = Database(path, None, write_plain(path, keyed_by, seed=plan.seed))
            database.enable()
            local = stack.enter_context(sides.plain_pair(database, plan))
            pair = Pair(f"keyed by {keyed_by.upper()}", local.baseline, local.ours, local.counters)
            for name in PLAIN_ROWS:
                if plan.wants(name):
                    plan.notify(f"{name}, {pair.way}")
                    # Only stock knows the order of its index in a file that is keyed by DN.
                    stocks_order = (name, keyed_by) == ("list", "dn")
                    queries = BY_NAME[name].queries(database.subjects, plan.seed)
                    table.comparisons.append(
                        compare(
                            name,
                            pair,
                            queries,
                            plan.effort(),
                            path="any" if plan.allows_fallbacks or stocks_order else "fast",
                        )
                    )
    return table


def modules(bed: Testbed, plan: Plan) -> Table:
    """What each module gains: ldb-fast without it, against ldb-fast with all of them."""
    table = Table("modules", f"What each module gains, on {bed.title}", "without it", "with it")
    for module, (usual_way, usual_rows) in MODULE_ROWS.items():
        if plan.without and module not in plan.without:
            continue
        for way in plan.ways or (usual_way,):
            with (
                bed.client(way, fast=True) as whole,
                bed.client(way, fast=True, settings={SKIP_MODULES: module}) as lacking,
            ):
                for name in filter(plan.wants, BY_NAME) if plan.rows else usual_rows:
                    label = f"{module}: {name}"
                    plan.notify(label)
                    queries = BY_NAME[name].queries(bed.subjects, plan.seed)
                    pair = Pair(way, lacking, whole)
                    table.comparisons.append(compare(label, pair, queries, plan.effort(3)))
    return table


def left_out(plan: Plan) -> list[str]:
    return [f"Left out: {', '.join(plan.without)}."] if plan.without else []
