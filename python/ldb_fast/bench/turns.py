# SPDX-License-Identifier: LGPL-3.0-or-later
"""Gives two servers the same jobs in turn, from one client or from many at once."""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import ldap

from ldb_fast.lab.dc import Server

from .cpu import ServerClock
from .jobs import Call, Clients, JobError, Outcome
from .labels import label
from .measure import Counted, Effort, WrongAnswerError, both, clock, summarise, within
from .results import Comparison, Figure, Table
from .stats import percentile

# Enough to reach each prefork worker a few times.
_WARM_UP_JOBS = 12
_CROWD_ROUNDS = 2


@dataclass(frozen=True)
class Work:
    name: str
    way: str
    client: Callable[[Clients, Any], Call]
    jobs: Iterator[Any]
    """Is endless."""
    status: str
    """How every job must end."""
    repeats: bool = False
    """Every job is the same, so the first is reported too: nothing has been remembered for it."""


@dataclass
class Side:
    name: str
    server: Server
    clients: Clients
    counters: Callable[[], Mapping[str, int]] = dict


@dataclass
class _Turn:
    """What one side made of some jobs."""

    outcomes: list[Outcome] = field(default_factory=list)
    cpu: float = 0.0
    wall: float = 0.0
    done: float = 0.0
    """How many jobs were done within `wall`."""
    latencies: list[float] = field(default_factory=list)
    counted: Counter[str] = field(default_factory=Counter)


def compare_jobs(work: Work, baseline: Side, ours: Side, effort: Effort, batch: int) -> Comparison:
    """Judges by the servers' CPU time. A sample is the mean of `batch` jobs."""

    def sample(number: int, size: int = batch) -> tuple[_Turn, _Turn]:
        jobs = list(itertools.islice(work.jobs, size))
        turns = both(
            lambda: run_alone(work, baseline, jobs), lambda: run_alone(work, ours, jobs), number
        )
        _check(work, jobs, *turns)
        return turns

    notes = []
    try:
        if work.repeats:
            times = " / ".join(f"{turn.cpu * 1000:,.1f}" for turn in sample(0, 1))
            notes.append(f"the first time: {times} ms")
        for _ in range(max(1, min(_WARM_UP_JOBS // batch, effort.samples // 2))):
            sample(0)
        samples = list(within(effort, map(sample, itertools.count())))
        counted = _path([mine for _, mine in samples])
    except (WrongAnswerError, JobError) as error:
        return Comparison(work.name, work.way, None, failure=str(error))
    if counted.fallbacks:
        notes.append(f"{counted.fast_share:.0%} fast; {counted.note}")
    return Comparison(
        work.name,
        work.way,
        summarise((theirs.cpu / batch, mine.cpu / batch) for theirs, mine in samples),
        note="; ".join(notes),
        wall=summarise((theirs.wall / batch, mine.wall / batch) for theirs, mine in samples),
        fast_path=not counted.fallbacks,
    )


def crowd(
    table: Table, work: Work, baseline: Side, ours: Side, clients: int, seconds: float
) -> None:
    """Adds the rate and the latency of many clients to a table. `seconds` is for both sides."""
    name = f"{label(work.name)}, {clients} clients"
    theirs, mine = [], []
    try:
        for number, length in enumerate([0, *[seconds / 2 / _CROWD_ROUNDS] * _CROWD_ROUNDS]):
            jobs, *supplies = itertools.tee(work.jobs, 3)
            first, second = (
                functools.partial(_together, work, side, supply, clients, length)
                for side, supply in zip((baseline, ours), supplies, strict=True)
            )
            turns = both(first, second, number)
            done = max(len(turn.outcomes) for turn in turns)
            _check(work, list(itertools.islice(jobs, done)), *turns)
            if number > 0:  # The first warms up.
                theirs.append(turns[0])
                mine.append(turns[1])
        _path(mine)
    except (WrongAnswerError, JobError) as error:
        table.comparisons.append(Comparison(name, work.way, None, failure=str(error)))
        return

    def rate(turns: list[_Turn]) -> float:
        return sum(each.done for each in turns) / sum(each.wall for each in turns)

    def latency(turns: list[_Turn], percent: int) -> float:
        return percentile([t for each in turns for t in each.latencies], percent) * 1000

    counts = " / ".join(f"{sum(len(t.latencies) for t in side):,}" for side in (theirs, mine))
    table.figures.append(Figure(name, rate(mine), "a second", rate(theirs), note=f"{counts} done"))
    for p in (50, 99):
        table.figures.append(Figure(f"{name}, p{p}", latency(mine, p), "ms", latency(theirs, p)))


def run_alone(work: Work, side: Side, jobs: Sequence[Any]) -> _Turn:
    with _blaming(side):
        calls = [work.client(side.clients, job) for job in jobs]
        with _measured(side) as turn:
            mean, endings = clock(calls)
        turn.wall = mean * len(calls)
        turn.outcomes = [ending() for ending in endings]
    return turn


def _together(work: Work, side: Side, jobs: Iterator[Any], clients: int, seconds: float) -> _Turn:
    """Each client takes the next job as soon as it has done one.

    The rate is taken when the first client stops, since the server is not busy after that.
    A job that is under way then counts in part.
    """
    numbered, lock = enumerate(jobs), threading.Lock()
    endings: dict[int, Callable[[], Outcome]] = {}
    spans: list[tuple[float, float]] = []

    def client() -> float:
        while True:
            with lock:
                number, job = next(numbered)
            call = work.client(side.clients, job)
            sent = time.monotonic()
            endings[number] = call()
            ended = time.monotonic()
            spans.append((sent, ended))
            if ended > began + seconds:
                return ended

    with _blaming(side):
        with _measured(side) as turn, ThreadPoolExecutor(clients) as pool:
            began = time.monotonic()
            futures = [pool.submit(client) for _ in range(clients)]
            stop = min(future.result() for future in futures)
        turn.wall = stop - began
        turn.done = sum(min(1, max(0, stop - sent) / (ended - sent)) for sent, ended in spans)
        turn.latencies = [ended - sent for sent, ended in spans]
        turn.outcomes = [endings[number]() for number in sorted(endings)]
    return turn


@contextlib.contextmanager
def _measured(side: Side) -> Iterator[_Turn]:
    turn, cpu = _Turn(), ServerClock(side.server)
    started, before = cpu.read(), side.counters()
    yield turn
    turn.cpu = cpu.read() - started
    turn.counted.update(side.counters())
    turn.counted.subtract(before)


@contextlib.contextmanager
def _blaming(side: Side) -> Iterator[None]:
    try:
        yield
    except (JobError, ldap.LDAPError, OSError) as error:
        raise JobError(f"a client of {side.name} failed: {error}") from error


def _check(work: Work, jobs: Sequence[Any], theirs: _Turn, mine: _Turn) -> None:
    for job, expected, outcome in zip(jobs, theirs.outcomes, mine.outcomes, strict=False):
        if outcome != expected:
            raise WrongAnswerError(f"wrong answer: {job}: {outcome}, not {expected}"[:600])
    for job, outcome in itertools.chain(
        *(zip(jobs, turn.outcomes, strict=False) for turn in (theirs, mine))
    ):
        if outcome.status != work.status:
            raise JobError(f"{job} ended in {outcome.status}, not {work.status}")


def _path(turns: Sequence[_Turn]) -> Counted:
    """Stock answers a write's own searches, so a fallback alone is no failure."""
    counted = Counted.between(Counter(), sum((turn.counted for turn in turns), Counter()))
    only_writes = counted.fallbacks.keys() == {"transaction"}
    if not (counted.fast or only_writes) or counted.fallbacks.keys() & {"off", "store"}:
        raise JobError(f"fell back: {counted.note or 'ldb-fast counted no search'}")
    return counted
