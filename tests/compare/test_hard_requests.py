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
ODD = f"CN=Doe\\, Zoë,CN=Users,{BASE_DN}"
IS_CROWD = f"(groupType={DISTRIBUTION})"


def crowd(name):
    return f"CN=crowd {name},CN=Users,{BASE_DN}"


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


def asking_once(dc, options=()):
    pair = dc_pair(dc, READER, options)
    pair.repeats = 0
    return pair


@pytest.mark.parametrize(("name", "controls"), [("info", ()), ("pager", (PHANTOM_ROOT,))])
def test_a_new_caller_learns_many_descriptors_a_few_at_a_time(delegated_dc, name, controls):
    pair = asking_once(delegated_dc)
    search = Search(UNIT, ONE, f"(!({name}=zz))", ("cn",), controls, for_stock=True)
    assert len(pair.check(search, "fallback:new_caller").entries) == CONTACTS
    assert pair.grown["acl_probes"] < CONTACTS // 4
    for _ in range(CONTACTS // 2):
        pair.check(search)
    pair.check(search.but(for_stock=False))


def test_stock_asks_about_an_attribute_that_is_there_and_so_do_we(delegated_dc):
    search = Search(UNIT, ONE, "(title=t7)", ("cn",))
    assert asking_once(delegated_dc).check(search).dns == [f"CN=c7,{UNIT}"]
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


@pytest.fixture(scope="module")
def crowded_dc(copy_dc_for_module, tdb_template, directory):
    """Many groups of a dozen, and a descriptor for each person. ODD has an escaped DN."""
    dc = copy_dc_for_module(tdb_template)
    db = dc.open(["ldb:nosync=yes"])
    db.transaction_start()
    people = [person.dn for person in directory.people]
    # With these, no sample of the entries can take the descriptors to be few.
    contacts = [f"CN=c{number},CN=Users,{BASE_DN}" for number in range(250)]
    for dn in contacts:
        db.add({"dn": dn, "objectClass": "contact"})
    for number, dn in enumerate(people + contacts):
        awkward.add_aces(db, dn, f"(A;;RP;;;S-1-5-21-4-5-6-{number})")
    db.add({"dn": ODD, "objectClass": "contact"})
    for number in range(130):
        awkward.add_group(db, crowd(number), *people[:12], kind=DISTRIBUTION)
    for name in ("open", "denied", "left"):
        awkward.add_group(db, crowd(name), *people[:12], people[-1], ODD, kind=DISTRIBUTION)
    awkward.change(db, crowd("left"), "member", people[:12])
    awkward.add_aces(db, crowd("denied"), f"(OD;;RP;{awkward.schema_guid(db, 'member')};;AU)")
    db.transaction_commit()
    return enabled(dc)


@pytest.mark.parametrize("options", [[], [NARROW]], ids=["full", "narrow"])
@pytest.mark.parametrize("is_odd", [False, True])
def test_a_new_caller_finds_a_members_groups_at_once(crowded_dc, directory, options, is_odd):
    """By their number alone the groups are not worth a mask, among this many descriptors."""
    pair = asking_once(crowded_dc, options)
    member = ODD if is_odd else directory.people[-1].dn
    search = Search(BASE_DN, SUB, all_of(IS_CROWD, equals("member", member.upper())), ("cn",))
    path = "narrowed_searches" if options else "scoped_searches"
    assert pair.check(search, path).dns == [crowd("open")]
    assert pair.grown["acl_probes"] < len(directory.people) // 4
    # The members keep their order, and the answer is the same once there is a mask.
    for attrs in (("MEMBER",), ("*",), None, ()) * 3:
        assert pair.check(search.but(attrs=attrs), path).dns == [crowd("open")]
    assert pair.grown["acl_probes"] > len(directory.people)


def test_links_that_stock_never_compares_are_worth_nothing(crowded_dc, directory):
    term = equals("member", directory.people[-1].dn)
    search = Search(BASE_DN, SUB, all_of(IS_CROWD, "(info=x)", term))
    dc_pair(crowded_dc, READER, [NARROW]).check_falls_back(search, "level")


@pytest.mark.parametrize(("options", "reason"), [([], "new_caller"), ([NARROW], "level")])
def test_a_rare_indexed_attribute_is_not_worth_every_descriptor(
    crowded_dc, directory, options, reason
):
    pair = dc_pair(crowded_dc, READER, options)
    pair.check_falls_back(Search(BASE_DN, SUB, "(memberUid=zz*)", ()), reason)
    assert pair.grown["acl_probes"] < len(directory.people) // 2
