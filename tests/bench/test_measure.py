# SPDX-License-Identifier: LGPL-3.0-or-later
"""A benchmark must not report a time for a wrong answer, or for the wrong path."""

import dataclasses
import itertools
import shutil

import ldb
import pytest

import ldb_fast
from ldb_fast.answers import difference
from ldb_fast.bench.clients import LocalClient
from ldb_fast.bench.measure import FEWEST_SAMPLES, Effort, compare
from ldb_fast.bench.query import BASE, Query, answer_of
from ldb_fast.bench.testbed import Database
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER_DN

QUICK = Effort(samples=5, batch_seconds=0.001)
USERS = Query(BASE_DN, "(objectClass=user)")


@pytest.fixture
def pair(plain_file):
    ldb_fast.enable(plain_file)
    return Database(plain_file).local_pair({"ldb_fast:auto repair": "no"})


def measure(pair, query=USERS, effort=QUICK, **options):
    return compare("row", pair, itertools.repeat(query), effort, **options)


def test_equal_answers_from_the_fast_path_are_timed(pair):
    row = measure(pair)
    assert (row.failure, row.hits, row.timing.samples) == (None, 177, 5)


def test_a_spent_budget_leaves_the_fewest_samples(pair):
    assert measure(pair, effort=Effort(budget=0)).timing.samples == FEWEST_SAMPLES


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda db: db.delete(READER_DN), f"only ldb-fast returns {READER_DN}"),
        (
            lambda db: db.modify(ldb.Message.from_dict(db, {"dn": READER_DN, "sn": "Other"})),
            f"an attribute of {READER_DN} differs",
        ),
    ],
)
def test_a_wrong_answer_is_caught(pair, plain_file, tmp_path, change, complaint):
    other = ldb.Ldb(str(shutil.copy(plain_file, tmp_path / "other.ldb")))
    change(other)
    row = measure(dataclasses.replace(pair, baseline=LocalClient(other)))
    assert row.failure.startswith("wrong answer") and complaint in row.failure
    assert row.timing is None and not row.within_bound


def test_a_fallback_is_caught(pair):
    assert measure(pair, path="fallback").failure == "no search fell back to stock"
    pair.baseline.db.delete(READER_DN)  # Stock's write leaves the store stale.
    assert measure(pair).failure == "fell back: stock answered (store)"
    assert measure(pair, path="fallback").failure is None


def test_stock_against_stock_is_caught(pair):
    row = measure(dataclasses.replace(pair, ours=pair.baseline))
    assert row.failure == "fell back: ldb-fast counted no search"


def test_a_search_that_both_sides_refuse_is_caught(pair):
    assert "result code 34" in measure(pair, Query("no DN", scope=BASE)).failure


def test_order_counts_only_in_values_and_sorted_searches():
    a, b = ("CN=a", {"x": [b"1", b"2"]}), ("CN=b", {})
    ordered = dataclasses.replace(USERS, sort_by="cn")

    def found(query, ours, referrals=()):
        return difference(answer_of(query, [a, b], ()), answer_of(query, ours, referrals))

    assert found(USERS, [b, a]) is None
    assert found(ordered, [b, a]) == "the entries come in another order: CN=b in place of CN=a"
    assert found(USERS, [("CN=a", {"x": [b"2", b"1"]}), b]) == "an attribute of CN=a differs"
    assert found(USERS, [("cn=a", a[1]), b]) == "only stock returns CN=a"
    assert found(USERS, [a, b, b]) == "CN=b is repeated"
    assert found(USERS, [a, b], ["ldap://example.com/"]) == "the referrals differ"
