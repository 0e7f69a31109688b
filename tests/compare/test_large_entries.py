# SPDX-License-Identifier: LGPL-3.0-or-later
"""Attributes that are too large for an entry's record, and are read from the database file."""

import ldb
import pytest

from ldb_fast.lab.dc import BASE_DN
from support.answers import BASE, Search
from support.awkward import RESTRICTED
from support.health import assert_sound, cache_total
from support.pair import dc_pair, enabled

GROUP = f"CN=throng,{BASE_DN}"
UNITS = [",".join([f"OU={'u' * 60}"] * depth + [BASE_DN]) for depth in (1, 2, 3)]
# Some of these can be given their form only by parsing them.
NAMES = [f"{name}{n}" for n in range(25) for name in ("plain", "a\\,b", "é", "\\<c\\>")]
PEOPLE = [f"CN={name},{UNITS[-1]}" for name in NAMES]
FORMS = ((), ("extended_dn:1:0",), ("extended_dn:1:1",))
PHOTO = Search(PEOPLE[0], BASE, attrs=("thumbnailPhoto",))


@pytest.fixture(scope="module")
def dc(copy_dc_for_module, awkward_template):
    dc = copy_dc_for_module(awkward_template())
    db = dc.open()
    db.transaction_start()
    for unit in UNITS:
        db.create_ou(unit)
    # Only the groups have SIDs.
    for number, dn in enumerate(PEOPLE):
        db.add({"dn": dn, "objectClass": "group" if number % 5 == 4 else "contact"})
    replace(db, PEOPLE[1], "thumbnailPhoto", [bytes(range(256)) * 100])
    db.add({"dn": GROUP, "objectClass": "group", "member": PEOPLE})
    db.transaction_commit()
    return enabled(dc)


@pytest.fixture(scope="module")
def system(dc):
    return dc_pair(dc)


def replace(db, dn, name, values):
    change = ldb.Message(ldb.Dn(db, dn))
    change[name] = ldb.MessageElement(values, ldb.FLAG_MOD_REPLACE, name)
    db.modify(change)


def test_members_follow_the_group(dc, system, rng):
    restricted = dc_pair(dc, RESTRICTED)
    db = system.meter
    renamed = f"CN=renamed,{UNITS[0]}"
    changes = (
        lambda: replace(db, GROUP, "member", rng.sample(PEOPLE[:-2], 75) + PEOPLE[-2:]),
        lambda: db.rename(PEOPLE[-1], renamed),
        lambda: db.delete(PEOPLE[-2]),
        lambda: replace(db, GROUP, "member", []),
    )
    for change in changes:
        change()
        for controls in FORMS:
            members = Search(GROUP, BASE, attrs=("member",), controls=controls)
            system.check_all([members] * 2)
            restricted.check(members.but(attrs=("*",)), "routed_searches")
            for span in ("0-0", "10-69", "60-*", "70-75", "70-76", "76-*", "77-80", "500-*"):
                restricted.check(members.but(attrs=(f"member;range={span}",)), "routed_searches")
        # These need the links as they are stored.
        for _ in range(2):
            system.check(members.but(controls=("reveal_internals:0", "extended_dn:1:1")))
            system.check(Search(GROUP, BASE, f"(|(member={renamed})(member=*))", ("member",)))
    assert_sound(dc.sam_path, dc.configfile)


def test_two_large_attributes_that_change(dc, system, rng):
    both = PHOTO.but(attrs=("cn", "userCertificate", "thumbnailPhoto", "name"))
    for size in (40_000, 40_000, 17_000, 100, 60_000):
        replace(system.meter, PEOPLE[0], "thumbnailPhoto", [rng.randbytes(size)])
        replace(
            system.meter, PEOPLE[0], "userCertificate", [rng.randbytes(20_000) for _ in range(2)]
        )
        system.check_all([both] * 2)
    assert_sound(dc.sam_path, dc.configfile)


def test_an_entry_is_cached_without_its_photo(dc, system):
    system.check(PHOTO.but(base=PEOPLE[1]))
    before = cache_total(dc, "hits"), cache_total(dc, "misses")
    system.check(Search(PEOPLE[1], BASE, attrs=("cn", "whenCreated")))
    assert cache_total(dc, "hits") > before[0] and cache_total(dc, "misses") == before[1]
