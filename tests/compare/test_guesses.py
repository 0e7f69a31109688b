# SPDX-License-Identifier: LGPL-3.0-or-later
"""A right guess at a hidden value must get the same plan as a wrong one, or time would tell."""

import json

import pytest

from ldb_fast import _native
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward, seeds
from support.answers import SUB, Search
from support.awkward import HIDDEN_OU, RESTRICTED, nested
from support.dc_searches import PHANTOM_ROOT
from support.filters import all_of, any_of, equals
from support.health import assert_sound
from support.pair import dc_pair, enabled

GUESSED = ("mail", "accountExpires", "memberOf")
RESTRICTED_DN = awkward.user_dn(RESTRICTED)
EXPIRY = 7_000_000


@pytest.fixture(scope="module", params=["denied", "in a hidden unit"])
def guarded_dc(request, copy_dc_for_module, tdb_template, directory):
    """One entry's GUESSED values are hidden, and most entries' displayName."""
    dc = copy_dc_for_module(tdb_template)
    db = dc.open()
    sid = awkward.sid_of(db, awkward.add_login(db, RESTRICTED_DN, RESTRICTED))
    # By default, ordinary users cannot read these entries' memberOf.
    for foreign in db.search(BASE_DN, SUB, "(objectClass=foreignSecurityPrincipal)", []):
        awkward.add_aces(db, foreign.dn, f"(A;;RP;;;{sid})")
    awkward.add_ou(db, awkward.NEST_OU)
    awkward.add_aces(db, awkward.add_ou(db, HIDDEN_OU), f"(D;;LC;;;{sid})")
    dn = nested("target") if request.param == "denied" else f"CN=target,{HIDDEN_OU}"
    awkward.add_user(db, dn, "target", mail="zqtarget@example.com", accountExpires=str(EXPIRY))
    awkward.add_group(db, nested("club of target"), dn)
    awkward.add_group(db, nested("club of nobody"))
    if request.param == "denied":
        for name in GUESSED:
            awkward.add_aces(db, dn, f"(OD;;RP;{awkward.schema_guid(db, name)};;{sid})")

    denial = f"(OD;;RP;{awkward.schema_guid(db, 'displayName')};;{sid})"
    db.transaction_start()
    for person in directory.people[50:]:
        awkward.add_aces(db, person.dn, denial)
    db.transaction_commit()
    return enabled(dc)


def guesses(name, number):
    """Equality on mail is left out: stock indexes it, and its own plan tells as much."""
    yield from (f"(mail=zq{name}*)", f"(mail=*q{name}*)", f"(accountExpires={number})")
    yield f"(&(accountExpires>=1)(accountExpires<={number}))"
    yield equals("memberOf", nested(f"club of {name}"))


def counts(node):
    own = (node["method"], node["estimated"], node["cut_off"], node["actual"])
    return (*own, [counts(child) for child in node["children"]])


def work(pair, search):
    """Returns the plan and its counts in each partition, without the filter's text."""
    pair.check(search)
    _native.call(pair.fast.db, "explain-begin")
    pair.fast.ask(search)
    traced = json.loads(_native.call(pair.fast.db, "explain-end"))["searches"]
    scoped = [row for row in traced if row["scope"] == "sub"]
    assert scoped
    return [(row["candidates"], row["entries_read"], counts(row["plan"])) for row in scoped]


def test_one_value_of_each_is_hidden(guarded_dc):
    pairs = [dc_pair(guarded_dc, user) for user in (None, RESTRICTED)]
    for name in GUESSED:
        held, shown = (
            set(pair.check(Search(BASE_DN, SUB, f"({name}=*)", ())).dns) for pair in pairs
        )
        assert len(held - shown) == 1, (name, held - shown)


@pytest.mark.parametrize("way", seeds.cases("usual", "phantom root", "without acl_memo"))
def test_right_and_wrong_guesses_get_one_plan(way, guarded_dc):
    options = ["ldb_fast:skip modules=acl_memo"] * (way == "without acl_memo")
    controls = (PHANTOM_ROOT,) * (way == "phantom root")
    reader, restricted = (dc_pair(guarded_dc, user, options) for user in (READER, RESTRICTED))
    for both in zip(guesses("target", EXPIRY), guesses("nobody", 5), strict=True):
        for shape in ("{}", "(&(objectClass=user)(|{}(cn=user1)(cn=user2)))"):
            right, wrong = (Search(BASE_DN, SUB, shape.format(g), (), controls) for g in both)
            assert work(reader, right) != work(reader, wrong), str(right)
            plan = work(restricted, right)
            assert plan == work(restricted, wrong), str(right)
            assert sum(candidates for candidates, _, _ in plan) < 10, f"no index: {right}"


@pytest.mark.parametrize("odd_term", seeds.cases("(member=*qq*)", "(gidNumber>=9)"))
def test_a_hidden_entry_that_is_tested_apart(odd_term, own_dc):
    """One with a removed link or a malformed value is a candidate whatever the guess."""
    dc = own_dc()
    pair = dc_pair(dc, RESTRICTED)
    db, dn = dc_pair(dc).fast.db, f"CN=zqclub,{HIDDEN_OU}"
    awkward.add_group(db, dn, nested("ann"))
    awkward.change(db, dn, "member", nested("bob"))
    awkward.store_as_it_is(dc, dn, "gidNumber", "010")
    right, wrong = (
        Search(BASE_DN, SUB, all_of(f"(cn={guess}*)", odd_term), ()) for guess in ("zqc", "zqd")
    )
    plan = work(pair, right)
    assert plan[0][0] > 0
    assert plan == work(pair, wrong)


def test_an_attribute_that_is_hidden_on_many_entries(guarded_dc):
    """Its index still serves the caller, for the entries on which they can read it."""
    reader, restricted = dc_pair(guarded_dc, READER), dc_pair(guarded_dc, RESTRICTED)
    right, wrong = (Search(BASE_DN, SUB, f"(displayName=*{part}*)", ()) for part in ("S77", "Q77"))
    assert reader.check(right).entries and work(reader, right)[0][0] < 10
    plan = work(restricted, right)
    assert plan == work(restricted, wrong)
    assert plan[0][0] == 0
    assert len(restricted.check(right.but(filter="(displayName=*S1*)")).entries) == 11


def test_what_can_be_read_follows_each_write(own_dc):
    pair = dc_pair(dc := own_dc(), RESTRICTED)
    db, unit = dc_pair(dc).fast.db, nested("crowd").replace("CN=", "OU=", 1)
    denial = f"(OD;;RP;{awkward.schema_guid(db, 'mail')};;{awkward.sid_of(db, RESTRICTED_DN)})"
    awkward.add_ou(db, unit)
    one, two = (f"CN={name},{unit}" for name in ("one", "two"))

    def found():
        """Each search brings the caller's verdicts nearer to the whole set."""
        searches = [Search(BASE_DN, SUB, term, ()) for term in ("(mail=zq*)", "(mail=*zq@*)")]
        for search in searches:
            candidates = [work(pair, search)[0][0] for _ in range(2)][-1]
            dns = pair.check(search).dns
            assert candidates == len(dns)
        return set(dns)

    assert found() == set()
    for dn in (one, two):
        db.add({"dn": dn, "objectClass": "contact", "mail": "zq@x"})
    assert found() == {one, two}
    awkward.add_aces(db, one, denial)
    assert found() == {two}
    awkward.change(db, two, "mail", "other@x")
    assert found() == set()
    awkward.change(db, two, "mail", "zq@y")
    assert found() == {two}
    db.rename(two, f"CN=two,{HIDDEN_OU}")
    assert found() == set()
    assert_sound(dc.sam_path, dc.configfile)


def test_many_patterns_on_one_attribute(guarded_dc):
    pair = dc_pair(guarded_dc, RESTRICTED)
    patterns = [f"(mail=*.{number}@*)" for number in range(12)] + ["(mail=zq*)"] * 2
    assert len(pair.check(Search(BASE_DN, SUB, any_of(*patterns))).entries) == 12
    parts = [f"(mail=*{'@example.com'[:length]}*)" for length in range(1, 13)]
    assert pair.check(Search(BASE_DN, SUB, all_of(*parts, "(mail=*.7@*)"))).entries
    assert not pair.check(Search(BASE_DN, SUB, all_of(*parts, "(mail=zq*)"))).entries
