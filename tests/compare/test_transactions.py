# SPDX-License-Identifier: LGPL-3.0-or-later
"""Searches inside a DC's transactions, against a stock copy that is given the same writes."""

import ldb
import pytest

from ldb_fast.lab.dc import BASE_DN
from support import awkward, schemas, seeds
from support.answers import BASE, ONE, SUB, Search
from support.health import assert_sound
from support.identities import identity
from support.pair import fallbacks
from support.transactions import ENDINGS, STORED, Run, assert_same_steps, change_schema

SETTINGS = {"ldb:nosync": "yes", **schemas.ALLOWED}
UNIT = f"OU=overlaid,{BASE_DN}"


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
        for name in ("overlaid_searches", "scoped_searches", "direct_searches", "routed_searches"):
            assert fast.inside[name], (name, fast.inside)


def contact(number, parent=UNIT, **attributes):
    return {"dn": f"CN=c{number},{parent}", "objectClass": "contact", **attributes}


@pytest.mark.parametrize("copies", seeds.cases("tdb", "mdb"), indirect=True)
def test_what_the_overlay_leaves_to_stock(copies, rng):
    stock, fast = start(copies, rng)

    def write(work):
        for run in (stock, fast):
            work(run.db)

    def overlaid(base, scope, expression="(objectClass=*)", as_user=False):
        search = Search(base, scope, expression, STORED)
        grown = [run.ask(search, as_user) for run in (stock, fast)][1]
        assert_same_steps(stock, fast)
        return grown["overlaid_searches"] > 0 and not fallbacks(grown)

    write(lambda db: db.transaction_start())
    write(lambda db: db.add({"dn": UNIT, "objectClass": "organizationalUnit"}))
    write(lambda db: [db.add(contact(number, sn="one")) for number in range(3)])
    assert overlaid(UNIT, ONE) and overlaid(BASE_DN, SUB, "(sn=ONE)")

    # Samba 4.17's matcher stops at a NUL, and only stock can say what its index makes of that.
    write(lambda db: db.add(contact(3, sn=b"two\0x")))
    matches = stock.db.search(f"CN=c3,{UNIT}", BASE, "(sn=two)")
    assert overlaid(BASE_DN, SUB, "(sn=two)") != bool(matches)

    # Stock goes by the GUID in this term, and no entry has that one.
    assert not overlaid(BASE_DN, SUB, f"(distinguishedName=<GUID={'7' * 32}>;CN=c1,{UNIT})")

    # aclread does its own work, so only a filter that needs its verdicts is left to stock.
    for expression, is_ours in (("(objectClass=*)", True), ("(sn=one)", False)):
        assert overlaid(UNIT, ONE, expression, as_user=True) == is_ours

    # Each child is renamed while the search that found it goes on.
    moved = f"OU=moved,{BASE_DN}"
    write(lambda db: db.rename(UNIT, moved))
    assert overlaid(moved, SUB) and overlaid(UNIT, SUB) and overlaid(f"CN=c1,{UNIT}", BASE)

    write(lambda db: [db.add(contact(number, moved)) for number in range(10, 40)])
    assert overlaid(BASE_DN, SUB, "(cn=c1*)") and overlaid(awkward.NEST_OU, ONE)
    assert not overlaid(BASE_DN, SUB, "(cn=c11)")

    write(lambda db: [db.add(contact(number, moved)) for number in range(40, 300)])
    assert overlaid(f"CN=c299,{moved}", BASE) and not overlaid(BASE_DN, SUB, "(cn=c1*)")
    for number in (1, 299):
        assert overlaid(identity(stock.db, f"CN=c{number},{moved}").by_guid, BASE)

    for run in (stock, fast):
        with pytest.raises(ldb.LdbError, match="already"):
            run.db.add(contact(299, moved))
    assert not overlaid(f"CN=c299,{moved}", BASE)
    write(lambda db: db.transaction_commit())
    assert fast.ask(Search(moved, SUB, attrs=STORED))["scoped_searches"]
    stock.ask(Search(moved, SUB, attrs=STORED))
    assert_same_steps(stock, fast)


@pytest.mark.parametrize("copies", seeds.cases("tdb", "mdb"), indirect=True)
def test_a_schema_change(copies, rng):
    runs = start(copies, rng)
    for ending in ("cancel", "commit"):
        transact(runs, ending, writes=1, last=change_schema)
    transact(runs, "commit", writes=1)
    assert runs[1].inside["base_searches"]

    # A schema entry's write changes no answer until the context loads it.
    for run in runs:
        run.db.transaction_start()
        awkward.change(run.db, f"CN=doorPin,{run.db.get_schema_basedn()}", "searchFlags", "129")
        grown = run.ask(Search(str(run.db.get_schema_basedn()), SUB, "(searchFlags=129)", ("cn",)))
        run.db.transaction_cancel()
    assert_same_steps(*runs)
    assert grown["overlaid_searches"]
