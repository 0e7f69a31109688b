# SPDX-License-Identifier: LGPL-3.0-or-later
"""Paged searches: the protocol's corners, and what happens between two pages."""

import collections

import ldb
import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward, seeds
from support.answers import BASE, ONE, SUB, Search, entries_difference
from support.awkward import RESTRICTED
from support.callers import OpenLdapCaller
from support.cursors import Cursors
from support.dc_searches import CN_OID, PHANTOM_ROOT, Searches, paged
from support.dc_writes import connect_and_change, write_at_random
from support.pair import NO_REPAIR, both_servers, dc_pair, ldap_pair

BY_NAME = "server_sort:1:0:sAMAccountName"
PEOPLE = Search(BASE_DN, SUB, "(&(objectClass=user)(sn=S*)(cn=user*))", ("sAMAccountName", "mail"))
SORTED = PEOPLE.but(controls=(BY_NAME,))
COUNT = awkward.PEOPLE.users

sorted_or_not = pytest.mark.parametrize("search", [PEOPLE, SORTED], ids=["unsorted", "sorted"])


@pytest.fixture(params=["system", "LDAP"])
def connect(request, shared_dc):
    """Makes a pair with no cursor open."""
    if request.param == "system":
        return lambda: dc_pair(shared_dc)
    servers = request.getfixturevalue("shared_servers")
    return lambda: ldap_pair(shared_dc, servers, OpenLdapCaller, RESTRICTED)


@sorted_or_not
def test_page_sizes(search, connect):
    """A last page that is exactly full is followed by an empty one."""
    pair = connect()
    # ldb's notation has no way to ask for a negative size.
    largest = (2**31 - 1, -1) if isinstance(pair.fast, OpenLdapCaller) else (2**31 - 1,)
    for size in (1, 7, COUNT // 2, COUNT - 1, COUNT, COUNT + 1, *largest):
        found = Cursors(pair, search, size).finish()
        assert len(found.entries) == COUNT and found.referrals
    assert not Cursors(pair, search.but(filter="(cn=nobody)"), 5).finish().entries
    assert Cursors(pair, search, 0).turn().code == ldb.ERR_OPERATIONS_ERROR

    cursors = Cursors(pair, search, 20)
    assert [len(cursors.turn(size=size).entries) for size in (3, 1, 11)] == [3, 1, 11]
    cursors.finish()


@sorted_or_not
def test_abandoned_and_finished_cursors(search, connect):
    cursors = Cursors(connect(), search, 25)
    cursors.turn()
    assert not cursors.turn(size=0).entries
    # Stock keeps a cursor after both, and goes on from where it was.
    assert len(cursors.turn().entries) == 25
    cursors.finish()
    again = cursors.turn()
    assert again.code == 0 and not again.entries


def test_bad_and_foreign_cookies(connect):
    theirs = Cursors(connect(), SORTED, 5)
    theirs.turn()
    pair = connect()
    for cookies in (theirs.cookies, *([bad, bad] for bad in (b"999\0", b"\0", b"junk\0", b"-1\0"))):
        for size in (5, 0):
            cursors = Cursors(pair, SORTED, size)
            cursors.cookies = list(cookies)
            assert cursors.turn().code == ldb.ERR_UNWILLING_TO_PERFORM
    assert len(theirs.finish().entries) == COUNT


def test_a_request_that_changes_between_pages(connect):
    cursors = Cursors(connect(), SORTED, 4)
    cursors.turn()
    refused = (
        SORTED.but(filter="(objectClass=user)"),
        SORTED.but(filter=SORTED.filter.upper()),
        SORTED.but(attrs=(*SORTED.attrs, "cn")),
        SORTED.but(attrs=None),
        SORTED.but(controls=()),
        SORTED.but(controls=(BY_NAME, "show_deleted:1")),
    )
    for search in refused:
        assert cursors.turn(search).code == ldb.ERR_UNSUPPORTED_CRITICAL_EXTENSION
    accepted = (
        SORTED.but(attrs=("MAIL",)),
        SORTED.but(attrs=SORTED.attrs[::-1]),
        SORTED.but(base=awkward.NEST_OU, scope=ONE),
        SORTED.but(controls=("server_sort:1:1:mail",)),
    )
    for search in accepted:
        assert len(cursors.turn(search).entries) == 4
    assert len(cursors.finish().entries) == COUNT


def test_only_ten_cursors_stay_open(connect):
    """Those that ldb-fast may leave to stock count against the same limit."""
    pair = connect()
    staff = Search(awkward.PEOPLE.big_group.dn, BASE, attrs=("cn",), controls=("asq:1:member",))
    searches = [SORTED, PEOPLE, staff, SORTED.but(filter="(|(cn=user1*)(dn=CN=x))")] * 3
    opened = [Cursors(pair, search, 2) for search in searches]
    for cursors in opened[:10]:
        cursors.turn(fast_path=False)
    opened[0].turn()
    for cursors in opened[10:]:
        cursors.turn(fast_path=False)
    codes = [cursors.turn(fast_path=False).code for cursors in opened]
    assert [at for at, code in enumerate(codes) if code] == [1, 2]


def test_with_other_controls(connect):
    pair = connect()
    links = Search(BASE_DN, SUB, "(sAMAccountName=*)", ("sAMAccountName", "member", "parentGUID"))
    for controls in (("extended_dn:1:0",), ("extended_dn:1:1", BY_NAME), ("show_deleted:1",)):
        assert len(Cursors(pair, links.but(controls=controls), 50).finish().entries) > 100
    for attrs in (None, ("1.1",), ("*", "+"), ("member;range=0-1",), ("distinguishedName",)):
        assert Cursors(pair, Search(awkward.NEST_OU, attrs=attrs), 9).finish().entries
    # Stock builds each entry in a base search of its own, where tokenGroups is allowed.
    tokens = Search(awkward.NEST_OU, SUB, "(objectClass=user)", ("tokenGroups",), page_size=2)
    assert pair.check(tokens).entries

    for group in (awkward.PEOPLE.big_group.dn, awkward.nested("former"), awkward.nested("left")):
        for controls in (("asq:1:member",), ("asq:1:member", BY_NAME)):
            pair.check(Search(group, BASE, attrs=SORTED.attrs, controls=controls, page_size=4))
    both = SORTED.but(controls=(BY_NAME, "vlv:1:0:4:1:0"), page_size=4)
    assert pair.check(both).code == ldb.ERR_UNSUPPORTED_CRITICAL_EXTENSION


def test_a_caller_may_free_the_response_controls(shared_dc):
    """Stock crashes on this, so it gives its answer to a caller that keeps them."""
    pair = dc_pair(shared_dc)
    pair.fast.kept = collections.deque(maxlen=0)
    staff = Search(awkward.PEOPLE.big_group.dn, BASE, attrs=("cn",), controls=("asq:1:member",))
    assert len(pair.check(staff.but(page_size=2), "paged_batches").controls) > 10


def test_attributes_named_by_oid(connect):
    """Stock can give these in one page only: see `paged`."""
    pair = connect()
    search = PEOPLE.but(filter=f"({CN_OID}=*ser1*)", attrs=(CN_OID,))
    expected = pair.check(search.but(page_size=1000), "direct_searches")
    with pair.counting() as grown:
        got = pair.fast.ask(search.but(page_size=2))
    assert grown["paged_batches"]
    assert len(got.pages) > 5 and entries_difference(expected.entries, got.entries) is None


def test_across_partitions(shared_dc):
    search = Search(BASE_DN, SUB, "(cn=*site*)", ("cn",), (PHANTOM_ROOT,))
    found = Cursors(dc_pair(shared_dc, READER), search, 6).finish()
    assert awkward.SITE_DN in found.dns and any(dn.endswith(awkward.SCHEMA_DN) for dn in found.dns)


@pytest.mark.parametrize("user", [None, RESTRICTED])
def test_random_paged_searches(user, shared_dc, rng):
    pair = dc_pair(shared_dc, user)
    searches = Searches(rng, shared_dc.open())
    for _ in seeds.rounds(40):
        pair.check(paged(searches.search(), rng.choice((2, 9, 50))))
    pair.assert_meaningful()
    assert pair.grown["paged_batches"] >= pair.with_entries // 2


@sorted_or_not
@pytest.mark.parametrize("user", [None, RESTRICTED])
def test_entries_that_change_between_pages(search, user, own_dc):
    dc = own_dc()
    db = ldb_fast.connect(dc.sam_path, dc.configfile, options=[NO_REPAIR])
    cursors = Cursors(dc_pair(dc, user), search, 10)
    cursors.turn()
    seen = {*cursors.stock.dns, *cursors.fast.dns}
    waiting = [person.dn for person in awkward.PEOPLE.people if person.dn not in seen]
    deleted, replaced, unmatched, edited, moved, hidden, denied = waiting[:7]

    db.delete(deleted)
    db.delete(replaced)
    awkward.add_user(db, replaced, "replacement", sn="S")
    awkward.change(db, unmatched, "sn", "Other")
    awkward.change(db, edited, "mail", "edited@example.com")
    db.rename(moved, awkward.nested("user moved"))
    db.rename(hidden, f"CN=user hidden,{awkward.HIDDEN_OU}")
    sid = awkward.sid_of(db, awkward.user_dn(RESTRICTED))
    awkward.add_aces(db, denied, f"(OD;;RP;{awkward.schema_guid(db, 'mail')};;{sid})")
    awkward.add_user(db, awkward.nested("user new"), "usernew", sn="S")

    found = cursors.finish()
    assert len(found.entries) == COUNT - (3 if user is None else 4)
    assert awkward.nested("user moved") in found.dns


def test_a_base_that_moves_away_between_pages(own_dc):
    """Stock ignores the scope after the first page."""
    pair = dc_pair(own_dc())
    cursors = Cursors(pair, SORTED.but(base=awkward.NEST_OU, filter="(sAMAccountName=*)"), 5)
    cursors.turn()
    pair.fast.db.rename(awkward.NEST_OU, f"OU=Elsewhere,{BASE_DN}")
    assert "Elsewhere" in cursors.finish().dns[-1]


def test_random_writes_between_pages_over_ldap(own_dc, rng):
    dc = own_dc()
    accounts = Search(BASE_DN, SUB, "(sAMAccountName=*)", ("sAMAccountName", "mail", "member"))
    with both_servers(dc) as servers:
        pair = ldap_pair(dc, servers, OpenLdapCaller, READER)
        for _ in seeds.rounds(1):
            for controls in ((BY_NAME,), (BY_NAME, "show_deleted:1", "extended_dn:1:1")):
                cursors = Cursors(pair, accounts.but(controls=controls), 25)
                while cursors.more:
                    cursors.turn()
                    write_at_random(rng, pair.meter)
                assert len(cursors.finish().entries) > 50


@pytest.mark.parametrize("order", seeds.cases("sorted", "unsorted"))
def test_a_cursor_outlives_its_store(order, own_dc, other_process):
    search = SORTED if order == "sorted" else PEOPLE
    dc = own_dc()
    cursors = Cursors(dc_pair(dc, READER), search, 6)
    cursors.turn()

    # Another process could not commit if a lock were held between pages.
    other_process(
        connect_and_change, dc.sam_path, dc.configfile, awkward.nested("ann"), "mail", "a"
    )
    cursors.turn()
    ldb_fast.reindex(dc.sam_path, dc.configfile)
    cursors.turn()
    # A write by stock, which would also shift the ids of a store that is built again.
    dc.open().delete(awkward.nested("bob"))
    cursors.turn(fast_path=False)
    assert cursors.pair.grown["fallback:store"]
    ldb_fast.reindex(dc.sam_path, dc.configfile)
    cursors.turn()
    ldb_fast.disable(dc.sam_path, dc.configfile)
    cursors.turn(fast_path=False)
    ldb_fast.enable(dc.sam_path, dc.configfile)
    assert len(cursors.finish(fast_path=False).entries) == COUNT
