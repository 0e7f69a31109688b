# SPDX-License-Identifier: LGPL-3.0-or-later
"""The statistics, against published values and against their own promise."""

import math
import random

import pytest

from ldb_fast.bench.results import Comparison, Timing
from ldb_fast.bench.stats import Ratio, percentile, ratio, t_critical


@pytest.mark.parametrize(
    ("degrees", "published"),
    [(1, 12.706), (2, 4.303), (3, 3.182), (4, 2.776), (19, 2.093), (100, 1.984), (9999, 1.960)],
)
def test_t_matches_the_tables(degrees, published):
    assert t_critical(degrees) == pytest.approx(published, abs=0.001)


def test_interval_of_a_worked_example():
    # The pairs' ratios are 1, 2 and 4: their logarithms have mean ln 2 and deviation ln 2.
    found = ratio([10, 20, 40], [10, 10, 10])
    factor = 2 ** (4.3027 / math.sqrt(3))
    assert (found.value, found.low, found.high) == pytest.approx((2, 2 / factor, 2 * factor), 1e-4)
    assert not found.differs


def test_interval_holds_the_true_ratio_19_times_in_20():
    rng = random.Random(1)

    def covered():
        drift = [rng.uniform(1, 2) for _ in range(20)]
        above, below = ([k * d * rng.lognormvariate(0, 0.2) for d in drift] for k in (3, 1))
        found = ratio(above, below)
        return found.low <= 3 <= found.high

    assert 0.93 <= sum(covered() for _ in range(1000)) / 1000 <= 0.98


def test_percentile_is_a_value_that_occurred():
    values = list(range(200, 0, -1))
    assert [percentile(values, p) for p in (0, 50, 99, 100)] == [1, 100, 198, 200]


@pytest.mark.parametrize(
    ("kind", "goal", "gain", "met"),
    [
        ("gain", 3, (3.1, 2.5, 3.5), True),
        ("gain", 3, (2.9, 2.5, 3.5), False),
        ("gain", 1, (0.98, 0.9, 1.1), True),
        ("gain", 1, (0.9, 0.85, 0.95), False),
        ("gain", None, (5, 4, 6), None),
        ("cost", 1.1, (0.95, 0.94, 0.96), True),
        ("cost", 1.1, (0.8, 0.6, 1.1), False),
        ("same", None, (1.0, 0.9, 1.1), True),
        ("same", None, (1.2, 1.1, 1.3), False),
    ],
)
def test_verdicts(kind, goal, gain, met):
    timing = Timing(gain[0], 1, Ratio(*gain), 20)
    assert Comparison("row", "local", timing, kind, goal).met is met
