# SPDX-License-Identifier: LGPL-3.0-or-later
"""The checks against stock find no fault with right answers, and change none."""

import time

import ldb
import pytest
import samba
from samba.dcerpc import security
from samba.dsdb import UF_LOCKOUT
from samba.ndr import ndr_pack

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from support import awkward, plain, seeds
from support.answers import BASE, SUB, Search
from support.awkward import NEST_OU, RESTRICTED, nested
from support.dc_searches import Searches, paged
from support.filters import in_chain
from support.pair import dc_pair, plain_pair

CHECKED = ["ldb_fast:check sample=1"]
SECOND = 10_000_000


@pytest.mark.parametrize("user", [None, RESTRICTED])
def test_random_searches(user, own_dc, rng):
    dc = own_dc()
    pair = dc_pair(dc, user, CHECKED)
    searches = Searches(rng, dc.open())
    for _ in seeds.rounds(50):
        search = paged(searches.search(), rng.choice((None, None, 40)))
        with pair.counting() as grown:
            pair.check(search)
        assert not grown["mismatches"], str(search)
    assert pair.grown["checks"] > pair.grown["partial_checks"] > 0


def test_where_stock_is_at_fault(own_dc):
    pair = dc_pair(own_dc(), RESTRICTED, CHECKED)
    term = in_chain("member", nested("eve"))
    with pair.counting() as grown:
        assert nested("both ways") in pair.fast.ask(Search(NEST_OU, SUB, term, ("cn",))).dns
        for text in (term, f"(&(cn=ann)(!{term}))", in_chain("memberOf", nested("both ways"))):
            assert pair.fast.ask(Search(NEST_OU, SUB, text, ("cn",), page_size=4)).entries
        hidden = Search(nested("beyond"), BASE, attrs=("cn",), controls=("asq:1:member",))
        assert pair.fast.ask(hidden).code == ldb.ERR_NO_SUCH_OBJECT
        by_oid = Search(BASE_DN, SUB, "(2.5.4.3=user1*)", ("2.5.4.3",), page_size=20)
        assert len(pair.fast.ask(by_oid).entries) > awkward.PEOPLE.users // 10
    assert grown["checks"] >= 5 and not grown["mismatches"]


@pytest.mark.skipif(samba.version < "4.21", reason="older releases give a gMSA no password")
def test_a_managed_password_differs_between_any_two_reads(own_dc):
    dc = own_dc()
    db = dc_pair(dc).fast.db
    descriptor = security.descriptor.from_sddl("O:SYD:(A;;RP;;;WD)", security.dom_sid("S-1-5-21"))
    dn = f"CN=service,CN=Users,{BASE_DN}"
    db.add(
        {
            "dn": dn,
            "objectClass": "msDS-GroupManagedServiceAccount",
            "sAMAccountName": "service$",
            "msDS-ManagedPasswordInterval": "30",
            "msDS-GroupMSAMembership": ndr_pack(descriptor),
        }
    )
    pair = dc_pair(dc, RESTRICTED, CHECKED)
    one = Search(dn, BASE, attrs=("cn", "msDS-ManagedPassword"))
    assert pair.stock.ask(one).entries != pair.stock.ask(one).entries
    with pair.counting() as grown:
        for search in (one, one.but(base=BASE_DN, scope=SUB, filter="(cn=service)", page_size=5)):
            assert pair.fast.ask(search).entries[0].values("msDS-ManagedPassword")
    assert grown["checks"] == 2 and not grown["mismatches"]
    assert ldb_fast.accept(dc.sam_path, user=RESTRICTED)["code"]


def test_lockouts_that_end_during_a_check(own_dc):
    """Most of the time lies between a check's two answers, so some of these end there."""
    dc = own_dc()
    pair = dc_pair(dc, options=CHECKED)
    db = pair.fast.db
    flags = "msDS-User-Account-Control-Computed"
    search = Search(BASE_DN, SUB, "(&(objectClass=user)(cn=user*))", (flags,))
    dns = pair.stock.ask(search).dns
    awkward.change(db, BASE_DN, "lockoutDuration", [str(-SECOND)])
    db.transaction_start()
    now = samba.unix2nttime(int(time.time()))
    for number, dn in enumerate(dns):
        awkward.change(db, dn, "lockoutTime", [str(now + (1 + number % 3) * SECOND)])
    db.transaction_commit()
    with pair.counting() as grown:
        for _ in range(10_000):
            if not any(int(e.text(flags)) & UF_LOCKOUT for e in pair.fast.ask(search).entries):
                break
    assert grown["checks"] and not grown["mismatches"]


def test_two_spellings_of_one_value(tmp_path, rng):
    """Stock's index repeats some entries and loses others, and its scan agrees with ldb-fast."""
    layout = plain.Layout("tdb", "guid", indexes=True, attributes=True)
    url = plain.create(tmp_path / "plain.ldb", layout, rng.random())
    ldb_fast.enable(url)
    pair = plain_pair(url, CHECKED)
    twins = Search(plain.ROOT, SUB, "(mail=twin)", ("mail",))
    dns = plain.all_dns(pair.stock.db)[:8]
    stock_was_wrong = False
    for flag, values, count in (
        (ldb.FLAG_MOD_REPLACE, [b"twin", b"TWIN"], 8),
        (ldb.FLAG_MOD_REPLACE, [b"TWIN", b"other"], 8),
        (ldb.FLAG_MOD_ADD, [b" twin "], 8),
        (ldb.FLAG_MOD_DELETE, [b" twin "], 8),
        (ldb.FLAG_MOD_DELETE, [], 0),
    ):
        writes = [("modify", dn, [("mail", flag, values)]) for dn in dns]
        assert not any(plain.transact(pair.fast.db, writes, "commit"))
        with pair.counting() as grown:
            assert len(pair.fast.ask(twins).entries) == count
        assert grown["checks"] and grown["scoped_searches"] and not grown["mismatches"]
        stock_was_wrong |= len(pair.stock.ask(twins).entries) != count
    assert stock_was_wrong or not samba.version.startswith("4.17.")
