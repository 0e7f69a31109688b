# SPDX-License-Identifier: LGPL-3.0-or-later
"""Terms and bases that programs really send, and that an administrator can't change.

Each must get stock's answer from the fast path, so that one of them does not cost a whole scan.
"""

import time

import ldb
import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward, filters
from support.answers import BASE, ONE, SUB, Search
from support.awkward import HIDDEN_OU, NEST_OU, RESTRICTED, nested
from support.callers import samba_client
from support.filters import all_of, any_of, equals, in_chain, negation
from support.health import assert_sound
from support.pair import dc_pair, ldap_pair

ANN, GUARDED = nested("ann"), f"CN=guarded0,{HIDDEN_OU}"
EXPUNGE = "1.3.6.1.4.1.7165.4.5.2"

TERMS = [
    *(equals("distinguishedName", dn) for dn in (ANN, ANN.upper(), ANN.replace(",", ", "))),
    *(equals("distinguishedName", dn) for dn in (GUARDED, nested("nobody"), "ann")),
    f"(groupType:dn:{filters.BIT_AND}:=-2147483648)",
    f"(userAccountControl:dn:{filters.BIT_OR}:=2)",
    *("(member=bob)", "(memberOf=bob)", "(manager=bob)", "(objectGUID=bob)", "(objectSid=bob)"),
    # Stock reads a number as far as it goes, so the first of these matches 0.
    *("(uidNumber=bob)", "(uidNumber=7th)", "(uidNumber>=bob)", "(uidNumber<=-5x)"),
    *("(accountExpires=never)", "(isDeleted=maybe)", "(uidNumber=*bob*)"),
    *("(memberOf=*x*)", "(memberOf=*CN=left*)", "(memberOf=CN=LEFT*)", "(objectCategory=*x*)"),
    *(str(in_chain(name, "bob")) for name in ("member", "memberOf")),
    *(f"(whenChanged{test}20000101000000Z)" for test in (">=", "<=", "=")),
    *("(name=ann\\00)", "(cn=ann\\00x)", "(sn=stra\\c3\\9fe\\00)", "(cn=an\\00*)", "(cn>=b\\00)"),
    *("(mail=\\ff*)", "(mail=\\ff)"),
]


def searches(term):
    for shape in (term, any_of("(cn=cy)", term), all_of("(objectClass=user)", negation(term))):
        yield Search(BASE_DN, SUB, shape, ("cn",))
    yield Search(NEST_OU, ONE, all_of("(objectClass=*)", term), ("cn",))
    yield Search(ANN, BASE, term, ("cn",))


@pytest.mark.parametrize("user", [None, RESTRICTED])
def test_terms(user, shared_dc):
    pair = dc_pair(shared_dc, user)
    for term in TERMS:
        pair.check_all(searches(term))
    pair.assert_meaningful()


def test_distinguished_names_with_guids(shared_dc):
    pair = dc_pair(shared_dc)
    entries = pair.check(Search(NEST_OU, ONE, attrs=(), controls=("extended_dn:1:1",))).entries
    terms = [equals("distinguishedName", entry.dn) for entry in entries]
    assert len(pair.check(Search(BASE_DN, SUB, any_of(*terms), ())).entries) == len(entries) > 20


def test_a_substring_can_match_a_removed_link(shared_dc):
    pair = dc_pair(shared_dc)
    assert nested("emptied") in pair.check(Search(NEST_OU, SUB, "(member=*CN=bob*)", ())).dns
    pair.check_all(searches("(member=*x*)"))


@pytest.mark.parametrize("user", [READER, RESTRICTED])
def test_a_base_that_is_missing_or_hidden(user, shared_dc, shared_servers):
    pair = ldap_pair(shared_dc, shared_servers, samba_client, user)
    inner = f"OU=Inner,{HIDDEN_OU}"
    for scope in (BASE, ONE, SUB):
        counter = "base_searches" if scope == BASE else "scoped_searches"
        for base in (nested("nobody"), f"CN=a,CN=b,{ANN}"):
            assert pair.check(Search(base, scope), counter).code == ldb.ERR_NO_SUCH_OBJECT
        for base in (GUARDED, inner):
            for term in ("(objectClass=*)", "(cn=guarded1)", "(cn=nobody)"):
                pair.check(Search(base, scope, term, ("cn",)), counter)
                pair.check(Search(base, scope, term, ("cn",), page_size=2, for_stock=True))
    hidden = pair.check(Search(GUARDED, BASE)).code == ldb.ERR_NO_SUCH_OBJECT
    assert hidden == (user == RESTRICTED)


def test_the_search_for_expired_links(shared_dc):
    pair = dc_pair(shared_dc)
    forward = "(&(linkID=*)(!(linkID:1.2.840.113556.1.4.803:=1)))"
    links = pair.stock.db.search(awkward.SCHEMA_DN, ONE, forward, ["lDAPDisplayName"])
    controls = ("show_recycled:1", "reveal_internals:0")
    for age, expired in ((-3600, True), (3600 * 24 * 365, False)):
        before = int((time.time() - age + 11644473600) * 10**7)
        terms = [f"({link['lDAPDisplayName']}:{EXPUNGE}:={before})" for link in links]
        found = pair.check(Search(BASE_DN, SUB, any_of(*terms), ("member",), controls))
        assert (nested("former") in found.dns) == expired
    wrong = Search(NEST_OU, SUB, f"(member:{EXPUNGE}:=soon)")
    assert pair.check_falls_back(wrong, "filter").code != 0


def odd_values(dc):
    checked = ldb_fast.verify(dc.sam_path, dc.configfile)["partitions"]
    return [odd for partition in checked for odd in partition["odd_values"]]


def test_a_nul_in_one_value_leaves_the_attribute_indexed(own_dc):
    dc = own_dc()
    pairs = [dc_pair(dc, user) for user in (None, READER)]
    awkward.change(pairs[0].fast.db, ANN, "physicalDeliveryOfficeName", b"Room 12\0")
    for pair in pairs:
        assert pair.check(Search(BASE_DN, SUB, "(anr=room)", ())).dns == [ANN]
        for value in ("room 12", "room 12\\00", "room*", "*12", "room 1"):
            pair.check_all(searches(f"(physicalDeliveryOfficeName={value})"))
    assert_sound(dc.sam_path, dc.configfile)
    assert odd_values(dc) == [f"{ANN}: physicalDeliveryOfficeName"]


def test_entries_with_malformed_values_are_tested_apart(own_dc):
    dc = own_dc()
    pairs = [dc_pair(dc, user) for user in (None, READER, RESTRICTED)]
    awkward.store_as_it_is(dc, ANN, "uidNumber", "07")
    awkward.store_as_it_is(dc, nested("bob"), "logonCount", "010")
    awkward.store_as_it_is(dc, GUARDED, "logonCount", "010")
    assert len(odd_values(dc)) == 3
    for pair in pairs:
        assert pair.check(Search(BASE_DN, SUB, "(logonCount>=8)", ())).dns
        for term in (
            *("(uidNumber=*)", "(uidNumber<=6)", "(uidNumber=8)", "(uidNumber=7*)"),
            *(f"(uidNumber:{filters.BIT_AND}:=3)", "(logonCount=8)", "(logonCount=10)"),
        ):
            pair.check_all(searches(term))
        # Only stock knows whether its own index lists a value that its matcher accepts.
        pair.check_falls_back(Search(BASE_DN, SUB, "(uidNumber<=7)"), "odd_values")
    assert_sound(dc.sam_path, dc.configfile)
