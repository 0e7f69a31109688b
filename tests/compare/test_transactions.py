# SPDX-License-Identifier: LGPL-3.0-or-later
"""Searches inside a DC's transactions, against a stock copy that is given the same writes."""

import pytest

from support import awkward, schemas, seeds
from support.answers import SUB, Search
from support.health import assert_sound
from support.transactions import ENDINGS, Run, assert_same_steps, change_schema

SETTINGS = {"ldb:nosync": "yes", **schemas.ALLOWED}


@pytest.fixture
def copies(request, own_dc, copy_dc, awkward_template):
    """A stock DC and an enabled one, which must be sound afterwards."""
    dc = own_dc(request.param, SETTINGS)
    yield copy_dc(awkward_template(request.param), SETTINGS), dc
    assert_sound(dc.sam_path, dc.configfile)


def start(copies, rng, options=()):
    seed = rng.random()
    return [Run(dc, seed, fast, options) for dc, fast in zip(copies, (False, True), strict=True)]


def transact(runs, *arguments, **keywords):
    for run in runs:
        run.transaction(*arguments, **keywords)
    assert_same_steps(*runs)


def assert_from_stock(grown):
    ours = (
        "base_searches",
        "scoped_searches",
        "entries_read",
        "token_walks",
        "remembered_searches",
    )
    assert grown["fallback:transaction"] and not any(grown[name] for name in ours), grown


def add_twice(_rng, db):
    for _ in range(2):
        awkward.add_ou(db, f"OU=twice,{awkward.NEST_OU}")


@pytest.mark.parametrize("copies", ["tdb", "mdb"], indirect=True)
def test_random_transactions(copies, rng):
    usual, batch = start(copies, rng), start(copies, rng, ["batch_mode:1"])
    for _ in seeds.rounds(1):
        for ending in rng.sample(ENDINGS, len(ENDINGS)):
            transact(usual, ending, last=add_twice if ending == "commit" else None)
        transact(batch, "commit", writes=2)
        transact(batch, "commit", writes=1, last=add_twice)
    for _, fast in (usual, batch):
        assert fast.inside["direct_searches"] and fast.inside["routed_searches"], fast.inside
        assert_from_stock(fast.inside)


@pytest.mark.parametrize("copies", seeds.cases("tdb", "mdb"), indirect=True)
def test_a_schema_change(copies, rng):
    runs = start(copies, rng)
    for ending in ("cancel", "commit"):
        transact(runs, ending, writes=1, last=change_schema)
    transact(runs, "commit", writes=1)
    assert runs[1].inside["direct_searches"]

    # A schema entry's write changes no answer until the context loads it.
    for run in runs:
        run.db.transaction_start()
        awkward.change(run.db, f"CN=doorPin,{run.db.get_schema_basedn()}", "searchFlags", "129")
        grown = run.ask(Search(str(run.db.get_schema_basedn()), SUB, "(searchFlags=129)", ("cn",)))
        run.db.transaction_cancel()
    assert_same_steps(*runs)
    assert_from_stock(grown)
