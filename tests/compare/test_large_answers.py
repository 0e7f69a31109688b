# SPDX-License-Identifier: LGPL-3.0-or-later
"""Sorts, windows and ranges over enough entries to take the index, with some values hidden."""

import ldb
import pytest

from ldb_fast.lab.acls import guid_of, prepend_aces, sid_of
from ldb_fast.lab.dc import BASE_DN
from support import awkward, seeds
from support.answers import BASE, ONE, SUB, Search
from support.awkward import RESTRICTED
from support.pair import dc_pair, enabled

MANY, FEW = f"OU=Many,{BASE_DN}", f"OU=Few,{BASE_DN}"
GROUP = f"CN=crowd,{BASE_DN}"
COUNT = 150
STARTS = ("a", "B", "ab", "a b", "a  c", " d", "é", "Z", "_", "ΣΊ", "~", "x" * 210)
# Indexed with one value, indexed with several, not indexed, and a number.
KEYS = ("mail", "proxyAddresses", "street", "msDS-HABSeniorityIndex")


def contact(rng, number):
    """No two have equal keys, so there is one right order among those that have one."""
    unit = MANY if number < COUNT else FEW
    values = {
        "mail": f"{rng.choice(STARTS)}{number}",
        "proxyAddresses": [f"{start}{number}" for start in rng.sample(STARTS, rng.randint(1, 3))],
        "street": f"{rng.choice(STARTS)} {number}",
        "msDS-HABSeniorityIndex": str((number - 70) * 1009),
    }
    return {"dn": f"CN=c{number},{unit}", "objectClass": "contact"} | {
        name: value for name, value in values.items() if rng.random() < 0.9
    }


@pytest.fixture(scope="module")
def crowd(copy_dc_for_module, awkward_template):
    dc = copy_dc_for_module(awkward_template())
    rng = seeds.stream("crowd")
    db = dc.open()
    reader = sid_of(db, db.search(BASE_DN, expression=f"(sAMAccountName={RESTRICTED})")[0].dn)
    entries = [contact(rng, number) for number in range(COUNT + 12)]
    # The index keeps no trailing space, which Samba 4.17 compares with these.
    for entry, mail in zip(entries[1:5], ("Ren ", "René", "nn ", "nn\tb"), strict=True):
        entry["mail"] = mail
    dns = [entry["dn"] for entry in entries]
    db.transaction_start()
    for unit in (MANY, FEW):
        db.create_ou(unit)
    for entry in entries:
        db.add(entry)
    for dn in dns[::5]:
        hidden = rng.sample([*KEYS, "objectGUID"], 2)
        prepend_aces(db, dn, "".join(f"(OD;;RP;{guid_of(db, a)};;{reader})" for a in hidden))
    db.add({"dn": GROUP, "objectClass": "group", "member": dns})
    db.transaction_commit()
    leaving = ldb.Message(ldb.Dn(db, GROUP))
    leaving["member"] = ldb.MessageElement(dns[::4], ldb.FLAG_MOD_DELETE, "member")
    db.modify(leaving)
    return enabled(dc)


@pytest.fixture(scope="module", params=[None, RESTRICTED], ids=["system", RESTRICTED])
def pair(request, crowd):
    return dc_pair(crowd, request.param)


def sort_by(key, reverse=0):
    return f"server_sort:1:{reverse}:{key}"


@pytest.mark.parametrize("unit", [MANY, FEW])
def test_order(pair, unit):
    for key in KEYS:
        for reverse in (0, 1):
            search = Search(unit, ONE, attrs=(key,), controls=(sort_by(key, reverse),))
            found = pair.check(search, "sorted_searches")
            assert found.entries[0].values(key)
            assert unit == FEW or not found.entries[-1].values(key)


def test_the_index_spares_the_entries(pair):
    with pair.counting() as grown:
        pair.fast.ask(Search(MANY, ONE, attrs=(), controls=(sort_by("mail"),)))
    assert grown["entries_returned"] >= COUNT > 2 * grown["entries_read"]


def test_a_key_that_is_not_asked_for_is_removed(pair):
    for attrs in (("cn",), ("MAIL", "cn"), ("*",), None):
        search = Search(FEW, ONE, "(mail=*)", attrs, (sort_by("mail"),))
        assert pair.check(search, "sorted_searches").dns == pair.fast.ask(search).dns


def test_other_keys_are_left_to_samba(pair):
    for key in ("canonicalName", "objectCategory", "unicodePwd", awkward.CONFIDENTIAL):
        pair.check(Search(FEW, ONE, attrs=(key,), controls=(sort_by(key),)))
        with pair.counting() as grown:
            pair.fast.ask(Search(FEW, ONE, attrs=(key,), controls=(sort_by(key),)))
        assert not grown["sorted_searches"], key


def test_windows_count_what_stock_counts(pair):
    """They stay among the entries that have a key, since the rest are in no order."""
    search = Search(BASE_DN, SUB, "(&(objectClass=contact)(cn=c*))", ("mail", "cn"))
    for reverse in (0, 1):
        for window in ("0:9:1:0", "5:5:40:0", "3:3:1:2", "0:30:60:0"):
            controls = (sort_by("mail", reverse), f"vlv:1:{window}")
            assert pair.check(search.but(controls=controls), "sorted_searches").entries


def test_pages_of_a_sort(pair):
    search = Search(MANY, ONE, attrs=("mail",), controls=(sort_by("mail"),), page_size=40)
    assert len(pair.check(search, "sorted_searches", "paged_batches").entries) == COUNT


def test_ranges_pass_over_removed_links(pair, rng):
    live = len(pair.check(Search(GROUP, BASE, attrs=("member",))).entries[0].values("member"))
    assert 100 < live < COUNT
    edges = [0, 1, 63, 64, live - 2, live - 1, live, live + 1]
    spans = [f"{first}-{last}" for first in edges for last in (*edges, "*")]
    for span in (*rng.sample(spans, 40), "0-4294967295", "007-9", "3-9x", "3-", "-3"):
        others = rng.choice(((), ("*",), ("Member",), ("member;range=0-1",), ("cn;range=0-*",)))
        controls = rng.choice(((), ("extended_dn:1:0",), ("extended_dn:1:1",)))
        search = Search(GROUP, BASE, attrs=(f"member;range={span}", *others), controls=controls)
        found = pair.check(search)
        assert found.code != 0 or pair.grown["routed_searches"]


def test_skipping_sorted_changes_no_order(crowd):
    pair = dc_pair(crowd, RESTRICTED, ["ldb_fast:skip modules=sorted"])
    assert pair.check(Search(MANY, ONE, attrs=("mail",), controls=(sort_by("mail"),))).entries
    assert not pair.grown["sorted_searches"]
