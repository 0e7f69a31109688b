# SPDX-License-Identifier: LGPL-3.0-or-later
"""Requests on which our usual work would cost more than stock's whole search."""

import pytest

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward
from support.answers import ONE, SUB, Search
from support.awkward import DISTRIBUTION, RESTRICTED, nested
from support.dc_searches import PHANTOM_ROOT
from support.filters import all_of, any_of, equals, in_chain, negation
from support.pair import NARROW, dc_pair, enabled

UNIT = f"OU=Delegated,{BASE_DN}"
CONTACTS = 60
LONG = "Ab c" * 300


@pytest.fixture(scope="module")
def delegated_dc(copy_dc_for_module, awkward_template):
    """Each contact has its own descriptor. RESTRICTED can't read their titles."""
    dc = copy_dc_for_module(awkward_template())
    db = dc.open(["ldb:nosync=yes"])
    denial = f"(OD;;RP;{awkward.schema_guid(db, 'title')};;"
    denial += f"{awkward.sid_of(db, awkward.user_dn(RESTRICTED))})"
    db.transaction_start()
    awkward.add_ou(db, UNIT)
    for number in range(CONTACTS):
        dn = f"CN=c{number},{UNIT}"
        db.add({"dn": dn, "objectClass": "contact", "title": f"t{number}", "sn": "S"})
        awkward.add_aces(db, dn, f"{denial}(A;;RP;;;S-1-5-21-4-5-6-{number})")
    awkward.change(db, nested("ann"), "otherMailbox", [LONG, f"é{LONG}"])
    db.transaction_commit()
    return enabled(dc)


@pytest.mark.parametrize(("name", "controls"), [("info", ()), ("pager", (PHANTOM_ROOT,))])
def test_a_new_caller_learns_many_descriptors_a_few_at_a_time(delegated_dc, name, controls):
    pair = dc_pair(delegated_dc, READER)
    search = Search(UNIT, ONE, f"(!({name}=zz))", ("cn",), controls, for_stock=True)
    assert len(pair.check(search, "fallback:new_caller").entries) == CONTACTS
    assert pair.grown["acl_probes"] < CONTACTS // 4
    for _ in range(CONTACTS // 2):
        pair.check(search)
    pair.check(search.but(for_stock=False))


def test_stock_asks_about_an_attribute_that_is_there_and_so_do_we(delegated_dc):
    search = Search(UNIT, ONE, "(title=t7)", ("cn",))
    assert dc_pair(delegated_dc, READER).check(search).dns == [f"CN=c7,{UNIT}"]
    # Whether a hidden attribute is there must not decide who answers.
    assert not dc_pair(delegated_dc, RESTRICTED).check_falls_back(search, "new_caller").entries


@pytest.mark.parametrize("user", [None, RESTRICTED])
def test_large_terms_beside_one_that_leaves_little(delegated_dc, user):
    pair = dc_pair(delegated_dc, user)
    values = (LONG, LONG.upper().replace(" ", "  "), f"É{LONG}", f"{LONG}x", f"{LONG}\\ff")
    terms = [f"(otherMailbox={shape.format(v)})" for v in values for shape in ("{}", "{}*", "*{}")]
    terms += [f"(mail={LONG})", f"(otherMailbox={LONG}\\00x)", negation(f"(sn={LONG})")]
    terms.append(any_of(*(f"(cn={letter}*)" for letter in "zyxwvutsrqponmlkjia")))
    links = [
        in_chain(name, nested(end)) for name in ("member", "memberOf") for end in ("bob", "local")
    ]
    terms.append(any_of(*links * 5))
    for term in terms:
        for name in ("ann", "cy", "nobody"):
            for parts in ((f"(sAMAccountName={name})", term), (term, f"(sAMAccountName={name})")):
                pair.check(Search(BASE_DN, SUB, all_of(*parts), ("cn",)))
    assert pair.with_entries > len(terms)


def test_groups_with_many_members_are_worth_a_mask(copy_dc, tdb_template, directory):
    """By their number alone they are not, among this many descriptors."""
    dc = copy_dc(tdb_template)
    db = dc.open(["ldb:nosync=yes"])
    db.transaction_start()
    people = [person.dn for person in directory.people]
    for number, dn in enumerate(people[:20]):
        awkward.add_aces(db, dn, f"(A;;RP;;;S-1-5-21-4-5-6-{number})")
    for number in range(130):
        awkward.add_group(db, f"CN=g{number},CN=Users,{BASE_DN}", *people[:12], kind=DISTRIBUTION)
    last = awkward.add_group(db, f"CN=last,CN=Users,{BASE_DN}", people[-1], kind=DISTRIBUTION)
    db.transaction_commit()
    pair = dc_pair(enabled(dc), READER, [NARROW])
    term = equals("member", people[-1])
    # Stock compares no link here, so the mask would be a loss.
    pair.check_falls_back(
        Search(BASE_DN, SUB, f"(&(groupType={DISTRIBUTION})(info=x){term})"), "level"
    )
    search = Search(BASE_DN, SUB, f"(&(groupType={DISTRIBUTION}){term})", ())
    assert last in pair.check(search, "narrowed_searches").dns
