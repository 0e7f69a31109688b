# SPDX-License-Identifier: LGPL-3.0-or-later
"""Many LDAP clients and a writer against a prefork server: throughput and latency."""

from __future__ import annotations

import itertools
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from threading import Barrier

import ldap

import ldb_fast
from ldb_fast.answers import Answer, difference
from ldb_fast.lab.dc import ADMIN_PASSWORD, Server
from ldb_fast.lab.directory import principal

from ..clients import LdapClient
from ..measure import Counted, clock
from ..plan import Plan
from ..query import Query
from ..results import Comparison, Figure, Table
from ..rows import BY_NAME, LDAP
from ..stats import percentile
from ..testbed import Testbed, bind

CLIENTS = 16
SECONDS = 15.0
MIX = ("login", "base", "token", "login", "base", "member", "login", "prefix", "memberOf", "anr")

_WRITES_A_SECOND = 10
_QUERIES_A_CLIENT = 2_000
_START_SECONDS = 120


@dataclass(frozen=True)
class _Outcome:
    latencies: list[float]
    seconds: float
    answers: dict[Query, Answer]


def run(bed: Testbed, plan: Plan, clients: int = CLIENTS) -> Table:
    title = f"{clients} LDAP clients and a writer against prefork, on {bed.title}"
    table = Table("load", title)
    table.notes.append(
        f"Each client sends, without pause: {', '.join(MIX)}. "
        f"The writer tries {_WRITES_A_SECOND} modifications a second."
    )
    seconds = plan.effort(SECONDS).budget
    work = [_mix(bed, plan.seed + number, number) for number in range(clients)]
    with bed.copy() as copy:
        plan.notify("enabling a copy")
        copy.enable()
        db = copy.connect(fast=True)
        # Ours first: stock's writes leave the store stale.
        plan.notify("ldb-fast under load")
        before = ldb_fast.counters(db)
        with copy.dc.serve(model="prefork", settings=plan.settings) as server:
            ours, our_writes = _drive(copy, server, work, seconds)
        counted = Counted.between(before, ldb_fast.counters(db))
        plan.notify("stock under load")
        with copy.dc.serve(fast=False, model="prefork") as server:
            stock, stock_writes = _drive(copy, server, work, seconds)

    checked = 0
    for mine, theirs in zip(ours, stock, strict=True):
        for query in mine.answers.keys() & theirs.answers.keys():
            checked += 1
            if wrong := difference(theirs.answers[query], mine.answers[query]):
                failure = f"wrong answer: {query.filter}: {wrong}"
                table.comparisons.append(Comparison("load", LDAP, None, failure=failure))
                return table
    table.notes.append(f"The {checked:,} searches that both sides ran had the same answers.")
    table.notes.append(
        f"The fast path took {counted.fast_share:.1%} of ldb-fast's backend searches."
    )
    table.figures += _figures("searches", ours, stock) + _figures(
        "writes", [our_writes], [stock_writes]
    )
    return table


def _mix(bed: Testbed, seed: int, skip: int) -> list[Query]:
    supplies = {name: BY_NAME[name].queries(bed.subjects, seed) for name in MIX}
    names = itertools.islice(itertools.cycle(MIX), skip, skip + _QUERIES_A_CLIENT)
    return [next(supplies[name]) for name in names]


def _figures(what: str, ours: list[_Outcome], stock: list[_Outcome]) -> list[Figure]:
    def rate(outcomes: list[_Outcome]) -> float:
        done = sum(len(each.latencies) for each in outcomes)
        return done / max(each.seconds for each in outcomes)

    def latency(outcomes: list[_Outcome], percent: int) -> float:
        return percentile([t for each in outcomes for t in each.latencies], percent) * 1000

    return [
        Figure(what, rate(ours), "a second", rate(stock)),
        *(Figure(f"{what}, p{p}", latency(ours, p), "ms", latency(stock, p)) for p in (50, 99)),
    ]


def _drive(
    bed: Testbed, server: Server, work: list[list[Query]], seconds: float
) -> tuple[list[_Outcome], _Outcome]:
    """Returns each client's outcome, and the writer's."""
    bind(server).close()  # The first bind writes.
    writer = LdapClient(server.uri, principal("Administrator"), ADMIN_PASSWORD)
    # Forked clients hash as this process does, so their answers can be compared here.
    context = multiprocessing.get_context("fork")
    with context.Manager() as manager, ProcessPoolExecutor(len(work), context) as pool:
        start = manager.Barrier(len(work) + 1, timeout=_START_SECONDS)
        futures = [pool.submit(_search, server, queries, seconds, start) for queries in work]
        start.wait()
        writes = _write(writer, [person.dn for person in bed.directory.people], seconds)
        return [future.result() for future in futures], writes


def _search(server: Server, queries: list[Query], seconds: float, start: Barrier) -> _Outcome:
    client = bind(server)
    calls = [(query, client.prepare(query)) for query in queries]
    latencies, replies = [], {}
    start.wait()
    began = time.monotonic()
    for query, call in itertools.cycle(calls):
        latency, (replies[query],) = clock([call])
        latencies.append(latency)
        if time.monotonic() > began + seconds:
            break
    elapsed = time.monotonic() - began
    return _Outcome(
        latencies, elapsed, {q: client.answer(q, reply) for q, reply in replies.items()}
    )


def _write(writer: LdapClient, dns: list[str], seconds: float) -> _Outcome:
    """Changes an attribute that no client asks for, so that their answers stay comparable."""
    latencies = []
    began = time.monotonic()
    for dn in itertools.cycle(dns):
        change = [(ldap.MOD_REPLACE, "telephoneNumber", b"%d" % time.time_ns())]
        sent = time.monotonic()
        writer.connection.modify_s(dn, change)
        latencies.append(time.monotonic() - sent)
        time.sleep(max(0, 1 / _WRITES_A_SECOND - latencies[-1]))
        if time.monotonic() > began + seconds:
            break
    return _Outcome(latencies, time.monotonic() - began, {})
