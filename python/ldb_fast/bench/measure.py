# SPDX-License-Identifier: LGPL-3.0-or-later
"""Times two sides in turn, and refuses to report a time for a wrong answer."""

from __future__ import annotations

import gc
import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar, runtime_checkable

from ldb_fast.answers import Answer, Entry, difference

from .clients import Client
from .query import Query
from .results import Comparison, Kind, Timing
from .stats import ratio

T = TypeVar("T")

Path = Literal["fast", "fallback", "any"]
"""Which path must answer ldb-fast's side."""

FEWEST_SAMPLES = 3

# A search this slow gains nothing from a warm-up, so its first run counts as a sample.
_SLOW_SECONDS = 0.5
# Two sides within this factor of each other run the very same batches.
_ALIKE = 4


@dataclass(frozen=True)
class Effort:
    samples: int = 20
    budget: float = 20.0
    """Seconds after which a row takes no more samples, once it has FEWEST_SAMPLES."""
    batch_seconds: float = 0.01
    """A sample of something quicker than this is the mean of a batch."""
    smallest_batch: int = 1


@dataclass(frozen=True)
class Batch:
    """The mean time of some queries, and their answers."""

    seconds: float
    answers: list[Answer]
    wall: float | None = None
    """Set when `seconds` is CPU time."""


@runtime_checkable
class SelfTimed(Protocol):
    """A client that is not judged by this process's clock."""

    def run_batch(self, queries: Sequence[Query]) -> Batch: ...


@dataclass(frozen=True)
class Pair:
    """The two sides of a comparison."""

    way: str
    baseline: Client
    ours: Client
    counters: Callable[[], Mapping[str, int]] = dict
    """Reads the counters of ldb-fast's side. By default there are none to check."""
    baseline_is_stock: bool = True
    """False when the baseline is another product, whose entries only have the same DNs."""


@dataclass(frozen=True)
class Counted:
    """Which path answered the backend searches between two readings of the counters."""

    fast: int
    fallbacks: dict[str, int]

    @classmethod
    def between(cls, before: Mapping[str, int], after: Mapping[str, int]) -> Counted:
        added = {key: after[key] - before[key] for key in after if after[key] != before[key]}
        return cls(
            sum(added.get(key, 0) for key in ("base_searches", "scoped_searches", "token_walks")),
            {
                key.removeprefix("fallback:"): count
                for key, count in added.items()
                if key.startswith("fallback:")
            },
        )

    @property
    def fast_share(self) -> float:
        return self.fast / max(1, self.fast + sum(self.fallbacks.values()))

    @property
    def note(self) -> str:
        return f"stock answered ({', '.join(self.fallbacks)})" if self.fallbacks else ""

    def failure(self, path: Path) -> str | None:
        if path == "fallback" and not self.fallbacks:
            return "no search fell back to stock"
        if path == "fast" and (self.fallbacks or not self.fast):
            return f"fell back: {self.note or 'ldb-fast counted no search'}"
        return None


class WrongAnswerError(Exception):
    """The two sides answered a query differently."""


def clock(calls: Sequence[Callable[[], T]]) -> tuple[float, list[T]]:
    """Returns the mean seconds of the calls, with the collector held off, and their results."""
    gc.disable()
    try:
        start = time.perf_counter()
        results = [call() for call in calls]
        return (time.perf_counter() - start) / len(calls), results
    finally:
        gc.enable()


def in_turn(baseline: Callable[[], float], ours: Callable[[], float], effort: Effort) -> Timing:
    """Samples two functions that each return seconds, swapping which of them goes first."""
    pairs = (both(baseline, ours, turn) for turn in itertools.count())
    return summarise(within(effort, pairs))


def summarise(pairs: Iterable[tuple[float, float]]) -> Timing:
    """Reduces pairs of the baseline's seconds and ours."""
    baseline, ours = zip(*pairs, strict=True)
    return Timing(
        statistics.median(baseline), statistics.median(ours), ratio(baseline, ours), len(ours)
    )


def compare(
    name: str,
    pair: Pair,
    queries: Iterator[Query],
    effort: Effort,
    *,
    kind: Kind = "gain",
    path: Path = "fast",
    before_ours: Callable[[], object] | None = None,
    code: int | None = None,
) -> Comparison:
    """Times an endless supply of queries on both sides, and checks every answer.

    `before_ours` runs off the clock before each of our samples. With it, no query is
    repeated to fill a batch. Every answer must have the result `code`. By default that is
    success, or with the path "any" whatever the baseline gives.
    """
    contest = _Contest(pair, queries, effort, before_ours)
    before = pair.counters()
    try:
        samples = list(within(effort, contest.samples()))
    except WrongAnswerError as error:
        return Comparison(name, pair.way, None, kind, failure=f"wrong answer: {error}")
    counted = Counted.between(before, pair.counters())
    answers = contest.expected.values()
    unexpected = {answer.code for answer in answers} - {code or 0}
    if unexpected and (path != "any" or code is not None):
        verb = "answered" if code else "refused"
        failure = f"both sides {verb} the search, with result code {max(unexpected)}"
        return Comparison(name, pair.way, None, kind, failure=failure)
    if before and (wrong_path := counted.failure(path)):
        return Comparison(name, pair.way, None, kind, failure=wrong_path)
    hits = statistics.median_low(len(answer.entries) for answer in answers)
    timing = summarise((baseline.seconds, ours.seconds) for baseline, ours in samples)
    walls = [
        (baseline.wall, ours.wall) for baseline, ours in samples if baseline.wall and ours.wall
    ]
    return Comparison(
        *(name, pair.way, timing, kind, hits, counted.note),
        wall=summarise(walls) if walls else None,
        fast_path=counted.failure("fast") is None if before and path == "any" else None,
    )


def run_batch(
    client: Client, queries: Sequence[Query], before: Callable[[], object] | None = None
) -> Batch:
    """Times queries. `before` runs off the clock."""
    if before is not None:
        before()
    if isinstance(client, SelfTimed):
        return client.run_batch(queries)
    seconds, replies = clock([client.prepare(query) for query in queries])
    return Batch(seconds, [client.answer(*each) for each in zip(queries, replies, strict=True)])


def both(baseline: Callable[[], T], ours: Callable[[], T], turn: int) -> tuple[T, T]:
    """Returns the results in this order. On odd turns, ours runs first."""
    if turn % 2 == 0:
        return baseline(), ours()
    second = ours()
    return baseline(), second


def within(effort: Effort, samples: Iterator[T]) -> Iterator[T]:
    """Yields as many samples as the effort allows."""
    deadline = time.monotonic() + effort.budget
    for taken, sample in enumerate(samples, 1):
        yield sample
        if taken >= effort.samples or (taken >= FEWEST_SAMPLES and time.monotonic() > deadline):
            return


class _Contest:
    """Each sample draws new queries for the baseline.

    Where we are far quicker, our batch is those and the queries drawn before them, so
    that it holds varied values and yet only ones that the baseline has answered.
    """

    def __init__(
        self,
        pair: Pair,
        queries: Iterator[Query],
        effort: Effort,
        before_ours: Callable[[], object] | None,
    ) -> None:
        self.expected: dict[Query, Answer] = {}
        self._pair = pair
        self._queries = queries
        self._effort = effort
        self._before_ours = before_ours
        self._drawn: list[Query] = []
        self._turns = itertools.count()

    def samples(self) -> Iterator[tuple[Batch, Batch]]:
        baseline, ours = self._sample(1, 1)
        if baseline.seconds > _SLOW_SECONDS and self._effort.smallest_batch == 1:
            yield baseline, ours
        else:
            baseline, ours = self._sample(1, 1)
        while True:
            baseline, ours = self._sample(*self._batch_sizes(baseline.seconds, ours.seconds))
            yield baseline, ours

    def _batch_sizes(self, *seconds: float) -> tuple[int, int]:
        effort = self._effort
        baseline, ours = (
            max(effort.smallest_batch, math.ceil(effort.batch_seconds / each)) for each in seconds
        )
        if self._before_ours or ours < baseline * _ALIKE:
            return (min(baseline, ours),) * 2
        return baseline, ours

    def _sample(self, baseline_size: int, our_size: int) -> tuple[Batch, Batch]:
        theirs = list(itertools.islice(self._queries, baseline_size))
        self._drawn += theirs
        mine = list(itertools.islice(itertools.cycle(self._drawn[-our_size:]), our_size))
        baseline, ours = both(
            lambda: run_batch(self._pair.baseline, theirs),
            lambda: run_batch(self._pair.ours, mine, self._before_ours),
            next(self._turns),
        )
        self.expected.update(zip(theirs, baseline.answers, strict=True))
        for query, answer in zip(mine, ours.answers, strict=True):
            self._check(query, answer)
        return baseline, ours

    def _check(self, query: Query, answer: Answer) -> None:
        expected = self.expected[query]
        if not self._pair.baseline_is_stock:
            answer, expected = _names_only(answer), _names_only(expected)
        if wrong := difference(expected, answer):
            raise WrongAnswerError(f"{query.filter[:200]} under {query.base}: {wrong}")


def _names_only(answer: Answer) -> Answer:
    return Answer(answer.code, sorted(Entry(dn.lower()) for dn in answer.dns))
