# SPDX-License-Identifier: LGPL-3.0-or-later
"""Ratios of medians, with Student's t intervals."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Ratio:
    """One median over another, and its 95% confidence interval."""

    value: float
    low: float
    high: float

    @property
    def differs(self) -> bool:
        """Whether the samples show any difference between the two sides."""
        return not self.low <= 1 <= self.high

    def inverse(self) -> Ratio:
        return Ratio(1 / self.value, 1 / self.high, 1 / self.low)


def ratio(above: Sequence[float], below: Sequence[float]) -> Ratio:
    """Compares two or more pairs of times, each pair taken in turn.

    The interval is Student's t over the logarithms of the pairs' ratios, so drift in the
    machine's speed cancels. It is centred on their geometric mean, and is stretched to
    hold the ratio of medians when outliers pull the two apart.
    """
    logs = [math.log(a / b) for a, b in zip(above, below, strict=True)]
    centre = statistics.fmean(logs)
    margin = t_critical(len(logs) - 1) * statistics.stdev(logs) / math.sqrt(len(logs))
    value = statistics.median(above) / statistics.median(below)
    return Ratio(
        value, min(value, math.exp(centre - margin)), max(value, math.exp(centre + margin))
    )


def t_critical(degrees: int) -> float:
    """Returns the t for which P(|T| < t) is CONFIDENCE, by bisection on t's angle."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        if _central_probability(angle, degrees) < CONFIDENCE:
            low = angle
        else:
            high = angle
    return math.sqrt(degrees) * math.tan(low)


def _central_probability(angle: float, degrees: int) -> float:
    """P(|T| < sqrt(degrees) * tan(angle)), which is a finite series for whole degrees."""
    odd = degrees % 2
    cosine = math.cos(angle)
    term, total = cosine**odd, 0.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total


def percentile(values: Sequence[float], percent: float) -> float:
    """Returns the smallest value that at least `percent` of the values do not exceed."""
    return sorted(values)[max(0, math.ceil(len(values) * percent / 100) - 1)]
