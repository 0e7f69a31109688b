# SPDX-License-Identifier: LGPL-3.0-or-later
"""The text of CN=Aggregate is remembered, but only for its schema and beneath access control."""

import pytest

from support import awkward, schemas
from support.answers import BASE, ONE, Search
from support.pair import dc_pair

AGGREGATE = f"CN=Aggregate,{awkward.SCHEMA_DN}"
GENERATED = (
    *("objectClasses", "attributeTypes", "dITContentRules"),
    *("extendedAttributeInfo", "extendedClassInfo"),
)
LDAP3 = Search(
    AGGREGATE,
    BASE,
    "(objectClass=subschema)",
    (*GENERATED[:2], "ldapSyntaxes", "matchingRules", GENERATED[2], "modifyTimestamp", "*"),
)


def check_twice(pair, search):
    pair.check(search)
    return pair.check(search, "schema_texts").entries[0]


@pytest.mark.parametrize(
    ("user", "options"),
    [(None, ()), (awkward.RESTRICTED, ()), (awkward.RESTRICTED, ["ldb_fast:accepted code=none"])],
)
def test_what_clients_ask_for(user, options, shared_dc, rng):
    pair = dc_pair(shared_dc, user, options)
    assert len(check_twice(pair, LDAP3).values("attributeTypes")) > 1000
    check_twice(pair, LDAP3.but(base=AGGREGATE.lower(), controls=("extended_dn:1:1",)))
    check_twice(pair, LDAP3.but(attrs=("DITCONTENTRULES", "objectclasses", "attributeTypes") * 2))
    assert not pair.check(LDAP3.but(filter="(cn=other)")).entries
    pair.check(LDAP3.but(base=f"CN=User,{awkward.SCHEMA_DN}", filter="(cn=*)"))
    pair.check(LDAP3.but(base=awkward.SCHEMA_DN, scope=ONE))
    pair.check(LDAP3.but(attrs=("objectClasses;range=5-9", "cn")))
    # More choices than are kept.
    for _ in range(6):
        attrs = rng.sample((*GENERATED, "cn", "possibleInferiors"), 3)
        pair.check_all([LDAP3.but(attrs=tuple(attrs))] * 2)


def test_changes_to_the_schema_and_to_access(own_dc):
    dc = own_dc(settings=schemas.ALLOWED)
    system, user = dc_pair(dc), dc_pair(dc, awkward.RESTRICTED)
    search = LDAP3.but(for_stock=True)
    db = system.fast.db
    before = check_twice(system, search).values("attributeTypes")
    assert check_twice(user, search).values("objectClasses")

    guid = awkward.schema_guid(db, "objectClasses")
    sid = awkward.sid_of(db, awkward.user_dn(awkward.RESTRICTED))
    awkward.add_aces(db, AGGREGATE, f"(OD;;RP;{guid};;{sid})")
    assert not check_twice(user, search).values("objectClasses")

    schemas.add_attribute(db, "doorPin", schemas.UNICODE, flags=0)
    assert len(check_twice(system, search).values("attributeTypes")) == len(before) + 1


def test_the_switch(shared_dc):
    pair = dc_pair(shared_dc, options=["ldb_fast:skip modules=schema_text"])
    pair.check_all([LDAP3] * 2)
    assert not pair.grown["schema_texts"]
