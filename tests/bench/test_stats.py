# SPDX-License-Identifier: LGPL-3.0-or-later
"""The statistics, against published values and against their own promise."""

import random

import pytest

from ldb_fast.bench.results import Comparison, Timing
from ldb_fast.bench.stats import Ratio, interval_rank, percentile, ratio


@pytest.mark.parametrize(
    ("samples", "published"), [(2, 0), (5, 0), (6, 1), (9, 2), (20, 6), (100, 40), (1000, 469)]
)
def test_ranks_match_the_sign_tests_tables(samples, published):
    assert interval_rank(samples) == published


def test_a_worked_example():
    found = ratio([2 * n for n in (5, 1, 9, 3, 7, 2, 8, 4, 6000)], [2] * 9)
    assert found == Ratio(5, 2, 9)
    assert ratio([1] * 4, [1, 2, 8, 9]) == ratio([1, 2, 8, 9], [1] * 4).inverse()


def test_a_few_samples_give_their_range():
    assert ratio([748, 748, 748], [1, 1, 68]) == Ratio(748, 11, 748, is_interval=False)


@pytest.mark.parametrize("samples", [6, 20, 61])
def test_interval_holds_the_true_ratio_19_times_in_20_despite_stalls(samples):
    rng = random.Random(1)

    def time(usual):
        return usual * rng.lognormvariate(0, 0.2) * rng.choice([1] * 9 + [50])

    def covered():
        drift = [rng.uniform(1, 2) for _ in range(samples)]
        found = ratio(*([time(k * d) for d in drift] for k in (3, 1)))
        assert found.low < found.value < found.high
        return found.low <= 3 <= found.high

    assert 0.94 <= sum(covered() for _ in range(1000)) / 1000 <= 0.985


def test_percentile_is_a_value_that_occurred():
    values = list(range(200, 0, -1))
    assert [percentile(values, p) for p in (0, 50, 99, 100)] == [1, 100, 198, 200]


@pytest.mark.parametrize("kind", ["gain", "cost"])
@pytest.mark.parametrize(
    ("gain", "within"),
    [
        ((3.1, 2.5, 3.5), True),
        ((0.95, 0.92, 0.96), True),
        ((0.85, 0.8, 0.9), False),
        ((1.0, 0.8, 1.2), None),
        ((1.5, 0.5, 2.4), None),
        ((0.8, 0.6, 1.1), None),
    ],
)
def test_only_a_whole_interval_keeps_or_breaks_the_bound(kind, gain, within):
    timing = Timing(gain[0], 1, Ratio(*gain), 20)
    assert Comparison("row", "local", timing, kind).within_bound is within
