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


@dataclass
class Side:
    server: Server
    clients: Clients
    counters: Callable[[], Mapping[str, int]] = dict


@dataclass
class _Shift:
    """What one side made of some jobs."""

    outcomes: list[Outcome] = field(default_factory=list)
    cpu: float = 0.0
    wall: float = 0.0
    latencies: list[float] = field(default_factory=list)
    counted: Counter[str] = field(default_factory=Counter)


def compare_jobs(
    work: Work, baseline: Side, ours: Side, effort: Effort, batch: int, goal: float | None
) -> Comparison:
    """Judges by the servers' CPU time. A sample is the mean of `batch` jobs."""

    def sample(turn: int, size: int = batch) -> tuple[_Shift, _Shift]:
        jobs = list(itertools.islice(work.jobs, size))
        shifts = both(lambda: _alone(work, baseline, jobs), lambda: _alone(work, ours, jobs), turn)
        _check(work, jobs, *shifts)
        return shifts

    try:
        sample(0, min(max(batch, _WARM_UP_JOBS), batch * effort.samples // 2))
        samples = list(within(effort, map(sample, itertools.count())))
        counted = _path([mine for _, mine in samples])
    except (WrongAnswerError, JobError) as error:
        return Comparison(work.name, work.way, None, goal=goal, failure=str(error))
    return Comparison(
        work.name,
        work.way,
        summarise((theirs.cpu / batch, mine.cpu / batch) for theirs, mine in samples),
        goal=goal,
        note=f"{counted.fast_share:.0%} fast; {counted.note}" if counted.fallbacks else "",
        wall=summarise((theirs.wall / batch, mine.wall / batch) for theirs, mine in samples),
        fast_path=not counted.fallbacks,
    )


def crowd(
    table: Table, work: Work, baseline: Side, ours: Side, clients: int, seconds: float
) -> None:
    """Adds the rate and the latency of many clients to a table. `seconds` is for both sides."""
    name = f"{work.name}, {clients} clients"
    theirs, mine = [], []
    try:
        for turn, length in enumerate([0, *[seconds / 2 / _CROWD_ROUNDS] * _CROWD_ROUNDS]):
            jobs, *supplies = itertools.tee(work.jobs, 3)
            first, second = (
                functools.partial(_together, work, side, supply, clients, length)
                for side, supply in zip((baseline, ours), supplies, strict=True)
            )
            shifts = both(first, second, turn)
            done = max(len(shift.outcomes) for shift in shifts)
            _check(work, list(itertools.islice(jobs, done)), *shifts)
            if turn > 0:  # The first warms up.
                theirs.append(shifts[0])
                mine.append(shifts[1])
        _path(mine)
    except (WrongAnswerError, JobError) as error:
        table.comparisons.append(Comparison(name, work.way, None, failure=str(error)))
        return

    def rate(shifts: list[_Shift]) -> float:
        return sum(len(each.latencies) for each in shifts) / sum(each.wall for each in shifts)

    def latency(shifts: list[_Shift], percent: int) -> float:
        return percentile([t for each in shifts for t in each.latencies], percent) * 1000

    table.figures.append(Figure(name, rate(mine), "a second", rate(theirs)))
    for p in (50, 99):
        table.figures.append(Figure(f"{name}, p{p}", latency(mine, p), "ms", latency(theirs, p)))


def _alone(work: Work, side: Side, jobs: Sequence[Any]) -> _Shift:
    with _blaming(side):
        calls = [work.client(side.clients, job) for job in jobs]
        with _measured(side) as shift:
            mean, endings = clock(calls)
        shift.wall = mean * len(calls)
        shift.outcomes = [ending() for ending in endings]
    return shift


def _together(work: Work, side: Side, jobs: Iterator[Any], clients: int, seconds: float) -> _Shift:
    """Each client takes the next job as soon as it has done one."""
    numbered, lock = enumerate(jobs), threading.Lock()
    endings: dict[int, Callable[[], Outcome]] = {}

    def client() -> None:
        while True:
            with lock:
                number, job = next(numbered)
            call = work.client(side.clients, job)
            sent = time.monotonic()
            endings[number] = call()
            shift.latencies.append(time.monotonic() - sent)
            if time.monotonic() > began + seconds:
                return

    with _blaming(side):
        with _measured(side) as shift, ThreadPoolExecutor(clients) as pool:
            began = time.monotonic()
            for future in [pool.submit(client) for _ in range(clients)]:
                future.result()
            shift.wall = time.monotonic() - began
        shift.outcomes = [endings[number]() for number in sorted(endings)]
    return shift


@contextlib.contextmanager
def _measured(side: Side) -> Iterator[_Shift]:
    shift, cpu = _Shift(), ServerClock(side.server)
    started, before = cpu.read(), side.counters()
    yield shift
    shift.cpu = cpu.read() - started
    shift.counted.update(side.counters())
    shift.counted.subtract(before)


@contextlib.contextmanager
def _blaming(side: Side) -> Iterator[None]:
    try:
        yield
    except (JobError, ldap.LDAPError, OSError) as error:
        who = "the baseline" if side.counters is dict else "ldb-fast"
        raise JobError(f"{who} failed a client: {error}") from error


def _check(work: Work, jobs: Sequence[Any], theirs: _Shift, mine: _Shift) -> None:
    for job, expected, outcome in zip(jobs, theirs.outcomes, mine.outcomes, strict=False):
        if outcome != expected:
            raise WrongAnswerError(f"wrong answer: {job}: {outcome}, not {expected}"[:600])
    for job, outcome in itertools.chain(
        *(zip(jobs, shift.outcomes, strict=False) for shift in (theirs, mine))
    ):
        if outcome.status != work.status:
            raise JobError(f"{job} ended in {outcome.status}, not {work.status}")


def _path(shifts: Sequence[_Shift]) -> Counted:
    """A logon's own write searches inside its transaction, so a fallback alone is no failure."""
    counted = Counted.between(Counter(), sum((shift.counted for shift in shifts), Counter()))
    if not counted.fast or counted.fallbacks.keys() & {"off", "store"}:
        raise JobError(f"fell back: {counted.note or 'ldb-fast counted no search'}")
    return counted
