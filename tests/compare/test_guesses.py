# SPDX-License-Identifier: LGPL-3.0-or-later
"""A right guess at a hidden value must get the same plan as a wrong one, or time would tell."""

import json

import pytest

from ldb_fast import _native
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward
from support.answers import SUB, Search
from support.awkward import HIDDEN_OU, RESTRICTED, nested
from support.dc_searches import PHANTOM_ROOT
from support.filters import all_of, any_of, equals
from support.pair import dc_pair, enabled

# One entry's attributes are denied, and the other entry is in a hidden unit.
TARGETS = {"denied": nested("denied"), "unlisted": f"CN=unlisted,{HIDDEN_OU}"}
EXPIRY = {"denied": 7_000_000, "unlisted": 8_000_000}


@pytest.fixture(scope="module")
def guarded_dc(copy_dc_for_module, tdb_template):
    """Few values are hidden here. Where many are, the index is not read at all."""
    dc = copy_dc_for_module(tdb_template)
    db = dc.open()
    sid = awkward.sid_of(db, awkward.add_login(db, awkward.user_dn(RESTRICTED), RESTRICTED))
    awkward.add_ou(db, awkward.NEST_OU)
    awkward.add_aces(db, awkward.add_ou(db, HIDDEN_OU), f"(D;;LC;;;{sid})")
    awkward.add_group(db, nested("club of nobody"))
    for name, dn in TARGETS.items():
        values = {"mail": f"zq{name}@example.com", "accountExpires": str(EXPIRY[name])}
        awkward.add_group(db, nested(f"club of {name}"), awkward.add_user(db, dn, name, **values))
    for name in ("mail", "accountExpires", "memberOf"):
        denial = f"(OD;;RP;{awkward.schema_guid(db, name)};;{sid})"
        awkward.add_aces(db, TARGETS["denied"], denial)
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


@pytest.mark.parametrize("way", ["usual", "phantom root", "without acl_memo"])
@pytest.mark.parametrize("target", TARGETS)
def test_right_and_wrong_guesses_get_one_plan(target, way, guarded_dc):
    options = ["ldb_fast:skip modules=acl_memo"] * (way == "without acl_memo")
    controls = (PHANTOM_ROOT,) * (way == "phantom root")
    reader, restricted = (dc_pair(guarded_dc, user, options) for user in (READER, RESTRICTED))
    for both in zip(guesses(target, EXPIRY[target]), guesses("nobody", 5), strict=True):
        for shape in ("{}", "(&(objectClass=user)(|{}(cn=user1)(cn=user2)))"):
            right, wrong = (Search(BASE_DN, SUB, shape.format(g), (), controls) for g in both)
            assert work(reader, right) != work(reader, wrong), str(right)
            plan = work(restricted, right)
            assert plan == work(restricted, wrong), str(right)
            assert sum(candidates for candidates, _, _ in plan) < 10, "no index was read"


def test_many_patterns_on_one_attribute(guarded_dc):
    """Only the first few are given an index."""
    pair = dc_pair(guarded_dc, RESTRICTED)
    patterns = [f"(mail=*.{number}@*)" for number in range(12)] + ["(mail=zq*)"] * 2
    assert len(pair.check(Search(BASE_DN, SUB, any_of(*patterns))).entries) == 12
    parts = [f"(mail=*{'@example.com'[:length]}*)" for length in range(1, 13)]
    assert pair.check(Search(BASE_DN, SUB, all_of(*parts, "(mail=*.7@*)"))).entries
    assert not pair.check(Search(BASE_DN, SUB, all_of(*parts, "(mail=zq*)"))).entries
