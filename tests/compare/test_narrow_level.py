# SPDX-License-Identifier: LGPL-3.0-or-later
"""The level for any build of Samba: the indexes propose candidates, and stock judges them."""

import pytest

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward, seeds
from support.answers import BASE, ONE, SUB, Search
from support.awkward import NEST_OU, RESTRICTED, nested
from support.callers import samba_client
from support.chains import Chain, Oracle
from support.dc_searches import Searches
from support.dc_writes import write_at_random
from support.filters import all_of, any_of, equals, negation
from support.pair import NARROW, both_servers, dc_pair, ldap_pair


@pytest.mark.parametrize("user", [None, *awkward.USERS])
def test_random_searches(user, shared_dc, rng):
    pair = dc_pair(shared_dc, user, [NARROW])
    pair.only_narrows = user is not None
    searches = Searches(rng, shared_dc.open())
    pair.check_all(searches.search() for _ in seeds.rounds(100 if user == RESTRICTED else 30))
    pair.assert_meaningful()
    for name in ("acl_memo_searches", "paged_batches", "direct_searches", "routed_searches"):
        assert not pair.grown[name], name


@pytest.mark.parametrize("backend", ["tdb", "mdb"])
def test_over_ldap_between_writes(backend, own_dc, rng):
    dc = own_dc(backend, {"ldb_fast:accepted code": "none"})
    writer = dc_pair(dc).fast.db
    with both_servers(dc) as servers:
        pairs = [
            ldap_pair(dc, servers, client, user)
            for client, user in ((samba_client, RESTRICTED), (samba_client, READER))
        ]
        for _ in seeds.rounds(3):
            write_at_random(rng, writer)
            searches = Searches(rng, writer)
            for pair in pairs:
                pair.only_narrows = True
                pair.check_all(searches.search() for _ in range(8))
    for pair in pairs:
        pair.assert_meaningful()


def test_selective_searches_are_narrowed(shared_dc, directory):
    pair = dc_pair(shared_dc, READER, [NARROW])
    person = directory.people[17]
    for expression in (
        f"(mail={person.mail[:-3]}*)",
        f"(&(objectClass=user)(mail={person.mail[:-3]}*))",
        f"(anr={person.name})",
        equals("memberOf", nested("left")),
        equals("member", nested("ann")),
    ):
        for page_size in (None, 2):
            search = Search(BASE_DN, SUB, expression, page_size=page_size)
            assert pair.check(search, "narrowed_searches").entries, expression


@pytest.mark.parametrize(
    "search",
    [
        Search(nested("ann"), BASE),
        Search(BASE_DN, SUB, f"(sAMAccountName={READER})"),
        Search(BASE_DN, SUB, f"(&(sAMAccountName={READER})(cn=*))"),
        Search(BASE_DN, SUB, "(objectClass=user)", ()),
        Search(BASE_DN, SUB, "(!(mail=u1*))", ()),
        Search(NEST_OU, ONE, "(objectClass=*)", ()),
        Search(NEST_OU, ONE, "(&(objectClass=user)(objectCategory=person)(cn=*))", ()),
        Search(f"CN=Users,{BASE_DN}", ONE, "(primaryGroupID=513)", ()),
    ],
    ids=str,
)
def test_stock_gets_what_narrowing_cannot_win(search, shared_dc):
    pair = dc_pair(shared_dc, READER, [NARROW])
    assert pair.check_falls_back(search, "level").entries
    assert not pair.grown["narrowed_searches"]


@pytest.mark.parametrize("user", [None, READER, RESTRICTED])
def test_nested_groups(user, shared_dc):
    """Stock judges them for system too, since its rule checks access at each hop."""
    pair = dc_pair(shared_dc, user, [NARROW])
    oracle = Oracle(pair, dc_pair(shared_dc))
    chains = [Chain("member", nested(name)) for name in ("ann", "eve", "ring0")]
    chains += [Chain("memberOf", nested(name)) for name in ("local", "beyond", "both ways")]
    found = 0
    for chain in chains:
        shapes = (chain, all_of("(cn=*o*)", negation(chain)), any_of("(cn=bob)", chain))
        with pair.counting() as grown:
            found += sum(len(oracle.check(Search(NEST_OU, SUB, s, ("cn",)))) for s in shapes)
        assert grown["narrowed_searches"] >= len(shapes) - (user is not None)
    assert found


def test_a_match_that_rests_on_an_unreadable_attribute_is_left_to_stock(shared_dc):
    """Stock admits such an entry, unless a hidden hop of another has ended its search."""
    pair = dc_pair(shared_dc, RESTRICTED, [NARROW])
    mute = all_of("(cn=mute)", negation(Chain("member", nested("eve"))))
    for_stock = Search(NEST_OU, SUB, any_of(mute, "(cn=nobod*)"), ())
    assert pair.check_falls_back(for_stock, "hidden_hop").dns == [nested("mute")]
