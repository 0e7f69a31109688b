# SPDX-License-Identifier: LGPL-3.0-or-later
"""How searches, building and the store grow with the directory."""

from __future__ import annotations

import contextlib
import functools
import itertools
import subprocess
import sys
import time
from collections.abc import Callable

from ldb_fast.answers import difference

from ..clients import Client, ask
from ..measure import Counted, Pair, clock, in_turn
from ..memory import MEGABYTE, megabytes
from ..plan import Plan
from ..results import BenchError, Comparison, Figure, Table
from ..rows import BY_NAME, LOCAL, Row
from ..testbed import Testbed
from .writes import build_seconds, store_bytes

_SELECTIVE = ("scope", "prefix", "base", "login", "memberOf", "member", "infix", "anr", "token")
ROWS = (*_SELECTIVE, "build", "size")

_BATCH = 50
# Parts of a large store that the kernel has dropped from memory must be read back first.
_USERS_A_WARM_UP_SEARCH = 10


def run(small: Testbed, large: Testbed, plan: Plan) -> Table:
    title = f"Growth from {small.title} to {large.title}"
    table = Table("scale", title, small.title, large.title)
    table.notes.append("Both sides are ldb-fast. One answer a row is checked against stock's.")
    if plan.wants("build"):
        plan.notify("building the indexes of both")
        before = build_seconds(small)
        seconds, heap, resident = _watch_build(large)
        table.figures += [
            Figure("build time", seconds, "s", before),
            Figure("peak heap of the build", heap, "MB"),
            Figure(
                "peak resident", resident, "MB", note="with the mapped database, indexes and cache"
            ),
        ]
    if plan.wants("size"):
        before, after = (store_bytes(bed) / MEGABYTE for bed in (small, large))
        table.figures.append(Figure("size of the indexes", after, "MB", before))
    for way in plan.ways or (LOCAL,):
        with (
            small.client(way, fast=True, settings=plan.settings) as client,
            large.pair(way, plan.settings) as pair,
        ):
            for name in filter(plan.wants, _SELECTIVE):
                plan.notify(f"{name}, {way}")
                baseline = _batches(small, client, BY_NAME[name], plan)
                table.comparisons.append(_growth(BY_NAME[name], baseline, large, pair, plan))
    return table


def _batches(bed: Testbed, client: Client, row: Row, plan: Plan) -> Callable[[], float]:
    calls = map(client.prepare, row.queries(bed.subjects, plan.seed))
    return lambda: clock(list(itertools.islice(calls, _BATCH)))[0]


def _growth(
    row: Row, baseline: Callable[[], float], large: Testbed, pair: Pair, plan: Plan
) -> Comparison:
    result = functools.partial(Comparison, row.name, pair.way, kind="cost")
    query = next(row.queries(large.subjects, plan.seed))
    answer = ask(pair.ours, query)
    if wrong := difference(ask(pair.baseline, query), answer):
        return result(None, failure=f"wrong answer: {query.filter}: {wrong}")
    ours = _batches(large, pair.ours, row, plan)
    first = in_turn(baseline, ours, plan.effort(5))
    for _ in range(large.directory.users // _USERS_A_WARM_UP_SEARCH // _BATCH):
        baseline(), ours()
    before = pair.counters()
    timing = in_turn(baseline, ours, plan.effort(5))
    if failure := Counted.between(before, pair.counters()).failure("fast"):
        return result(None, failure=failure)
    note = f"{first.gain.inverse().value:.2f}x before the warm-up"
    return result(timing, hits=len(answer.entries), note=note)


def _watch_build(bed: Testbed) -> tuple[float, float, float]:
    """Builds in a new process. Returns its seconds, and its peak heap and resident megabytes."""
    script = (
        "import sys, time, ldb_fast; start = time.perf_counter();"
        "ldb_fast.reindex(*sys.argv[1:]); print(time.perf_counter() - start)"
    )
    command = [sys.executable, "-c", script, bed.dc.sam_path, bed.dc.configfile]
    heap = resident = 0.0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as builder:
        while builder.poll() is None:
            with contextlib.suppress(OSError):
                heap = max(heap, megabytes("RssAnon", builder.pid))
                resident = max(resident, megabytes("VmHWM", builder.pid))
            time.sleep(0.01)
        output, _ = builder.communicate()
    if builder.returncode != 0:
        raise BenchError(f"{bed.url}: the build failed; run ldb-fast reindex to see why")
    return float(output), heap, resident
