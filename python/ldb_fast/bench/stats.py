# SPDX-License-Identifier: LGPL-3.0-or-later
"""The median of paired ratios, with its confidence interval."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """A ratio of times, and how far it can be trusted."""

    value: float
    low: float
    high: float
    is_interval: bool = True
    """Whether `low` and `high` are a 95% confidence interval. Fewer than six samples give
    none, so those are then the least and the greatest ratio seen."""

    @property
    def differs(self) -> bool:
        """Whether the samples show any difference between the two sides."""
        return not self.low <= 1 <= self.high

    def inverse(self) -> Ratio:
        return Ratio(1 / self.value, 1 / self.high, 1 / self.low, self.is_interval)


def ratio(above: Sequence[float], below: Sequence[float]) -> Ratio:
    """Returns the median ratio of pairs of times, each pair taken in turn.

    Drift in the machine's speed cancels within a pair. The interval is the sign test's,
    which assumes nothing about the distribution, so one stalled sample can't widen it.
    """
    ratios = sorted(a / b for a, b in zip(above, below, strict=True))
    # With an even count, the geometric mean keeps the inverse's median the median's inverse.
    median = math.sqrt(statistics.median_low(ratios) * statistics.median_high(ratios))
    rank = interval_rank(len(ratios))
    return Ratio(median, ratios[max(rank, 1) - 1], ratios[-max(rank, 1)], rank > 0)


def interval_rank(samples: int) -> int:
    """Returns the k for which the kth least and kth greatest sample are a 95% interval.

    That is the greatest k for which fewer than k heads, in as many tosses of a coin as there
    are samples, have a chance of at most 1 in 40. It is 0 if even the extremes won't do.
    """
    rank, ways, total, outcomes = 0, 1, 1, 1 << samples
    while total * 40 <= outcomes:
        rank += 1
        ways = ways * (samples - rank + 1) // rank
        total += ways
    return rank


def percentile(values: Sequence[float], percent: float) -> float:
    """Returns the smallest value that at least `percent` of the values do not exceed."""
    return sorted(values)[max(0, math.ceil(len(values) * percent / 100) - 1)]
