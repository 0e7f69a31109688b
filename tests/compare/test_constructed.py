# SPDX-License-Identifier: LGPL-3.0-or-later
"""Constructed attributes, and the stored ones that Samba shows only when asked."""

import pytest

from ldb_fast.lab.dc import BASE_DN
from support import awkward, seeds
from support.answers import BASE, ONE, SUB, Search
from support.awkward import RESTRICTED, nested
from support.dc_searches import LEFT_TO_SAMBA, PLANNED, SECRETS, SOURCES, TOKENS
from support.dc_writes import write_at_random
from support.filters import recase
from support.pair import dc_pair

USERS = [nested(name) for name in ("ann", "bob", "cy", "dee", "eve")]
SUBJECTS = (
    *USERS,
    *(nested("middle"), nested("ring1"), awkward.user_dn("Administrator"), BASE_DN),
    *(f"CN=Aggregate,{awkward.SCHEMA_DN}", awkward.CONFIG_DN, awkward.SITE_DN),
    *(f"CN=DC,OU=Domain Controllers,{BASE_DN}", f"CN=日本 太郎,{awkward.ODD_OU}"),
    *(f"CN=guarded2,{awkward.DENIED_OU}", f"CN=Print Operators,CN=Builtin,{BASE_DN}"),
)


@pytest.fixture(scope="module", params=[None, RESTRICTED, "Administrator"])
def pair(request, shared_dc):
    return dc_pair(shared_dc, request.param)


@pytest.mark.parametrize("name", [*PLANNED, *TOKENS])
def test_each_alone_and_with_its_sources(name, pair):
    counters = (
        ("operational_searches", "token_walks") if name in TOKENS else ("operational_searches",)
    )
    found = pair.check(
        Search(nested("middle" if name == "primaryGroupToken" else "ann"), BASE, attrs=(name,)),
        *counters,
    )
    assert pair.fast.untrusted or found.entries[0].values(name)
    for dn in SUBJECTS:
        for attrs in (
            (name,),
            (name, name.upper()),
            ("*", name),
            (*SOURCES, name),
            (name, *SOURCES),
        ):
            pair.check(Search(dn, BASE, attrs=attrs))
    # Outside a base search, stock refuses the token forms.
    for scope in (ONE, SUB):
        found = pair.check(Search(awkward.NEST_OU, scope, attrs=("cn", name)))
        assert (found.code != 0) == (name in TOKENS)
    pair.check(Search(awkward.NEST_OU, SUB, "(cn=nobody)", (name,)))


def test_a_refused_token_among_other_attributes(pair):
    """The error comes after the backend has begun to send, so the search must not run again."""
    for attrs in ((), ("parentGUID",), ("manager", "memberOf")):
        for controls in ((), ("server_sort:0:0:cn",)):
            for expression in ("(cn=user1)", "(cn=user1*)"):
                search = Search(BASE_DN, SUB, expression, (*attrs, "tokenGroups"), controls)
                assert pair.check(search).code != 0


def test_random_mixtures(pair, rng):
    kinds = (
        PLANNED,
        PLANNED,
        TOKENS,
        SOURCES,
        SOURCES,
        LEFT_TO_SAMBA,
        SECRETS,
        ("*", "+", "1.1", "cn"),
    )
    controls = ((), (), (), ("sd_flags:1:4",), ("extended_dn:1:1",), ("bypassoperational:0",))
    with pair.counting() as grown:
        for _ in seeds.rounds(400):
            attrs = [recase(rng, rng.choice(rng.choice(kinds))) for _ in range(rng.randint(1, 6))]
            pair.check(
                Search(rng.choice(SUBJECTS), BASE, attrs=attrs, controls=rng.choice(controls))
            )
    assert grown["operational_searches"] > 100 and grown["token_walks"] > 5


def test_the_whole_domain(pair):
    for controls in ((), ("show_deleted:1",), ("extended_dn:1:1",)):
        found = pair.check(
            Search(BASE_DN, attrs=PLANNED, controls=controls), "operational_searches"
        )
        assert len(found.entries) > 300
    effective = ("allowedAttributesEffective", "allowedChildClassesEffective", *LEFT_TO_SAMBA)
    pair.check(Search(awkward.DENIED_OU, attrs=(*PLANNED, *effective)))


def test_token_order_as_groups_change(own_dc, rng):
    """The values come in the order of stock's depth-first walk."""
    pair = dc_pair(own_dc())
    db = pair.fast.db
    kinds = (awkward.GLOBAL, awkward.GLOBAL, awkward.UNIVERSAL, awkward.LOCAL, awkward.DISTRIBUTION)
    groups = [awkward.add_group(db, nested(f"g{n}"), kind=rng.choice(kinds)) for n in range(12)]
    groups += [nested("primary"), f"CN=Domain Users,CN=Users,{BASE_DN}"]
    links = set()
    longest = 0
    for _ in seeds.rounds(12):
        db.transaction_start()
        for _ in range(8):
            edge = rng.choice(groups[:-2]), rng.choice(groups + USERS)
            (awkward.unlink if edge in links else awkward.link)(db, *edge)
            links ^= {edge}
        db.transaction_commit()
        for user in USERS:
            found = pair.check(Search(user, BASE, attrs=TOKENS), "token_walks")
            longest = max(longest, len(found.entries[0].values("tokenGroups")))
    assert longest > 8

    for _ in seeds.rounds(6):
        write_at_random(rng, db)
        for dn in sorted(pair.check(Search(BASE_DN, SUB, "(objectClass=user)", ())).dns)[::6]:
            pair.check(Search(dn, BASE, attrs=TOKENS, for_stock="\\" in dn))
