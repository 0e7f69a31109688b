# SPDX-License-Identifier: LGPL-3.0-or-later
"""Searches inside a DC's transactions, against a stock copy that is given the same writes."""

import itertools
import uuid

import pytest
from samba.samdb import SamDB

from ldb_fast.lab.dc import BASE_DN
from support import awkward, schemas, seeds
from support.answers import BASE, SUB, Search
from support.filters import equals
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
def test_a_guid_in_every_partition(copies, rng):
    """As Samba looks for the other end of a link."""
    runs = start(copies, rng)
    config = str(runs[0].db.get_config_basedn())
    found = [runs[0].db.search(dn, BASE)[0] for dn in (awkward.nested("ann"), config)]
    guids = [bytes(entry["objectGUID"][0]) for entry in found] + [rng.randbytes(16)]
    values = [*guids, *(str(uuid.UUID(bytes_le=guid)) for guid in guids), b"short"]
    everywhere = Search("", SUB, attrs=("cn",), controls=("search_options:1:2", "show_recycled:1"))
    bases = ("", f"OU=missing,{config}", config, BASE_DN)
    searches = [
        everywhere.but(base=b, filter=equals("objectGUID", v)) for b in bases for v in values
    ]
    for run in runs:
        run.db.transaction_start()
        for written in (False, True):
            if written:
                entry = {"dn": f"CN=new,{config}", "objectClass": "container"}
                SamDB.add(run.db, entry | {"objectGUID": guids[-1]}, ["relax:0"])
            for search, as_user in itertools.product(searches, (False, True)):
                run.inside += run.ask(search, as_user)
        run.db.transaction_commit()
    assert_same_steps(*runs)
    assert runs[1].inside["guids_elsewhere"] > len(values)
    assert_from_stock(runs[1].inside)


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
