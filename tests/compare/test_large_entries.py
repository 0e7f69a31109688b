# SPDX-License-Identifier: LGPL-3.0-or-later
"""Attributes that are too large for an entry's record, and are cached in parts."""

import mmap

import ldb
import pytest

from ldb_fast.lab.dc import BASE_DN
from support.answers import BASE, Search
from support.awkward import RESTRICTED
from support.health import assert_sound, cache_total, derived_folders, files_holding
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


def misses_in(dc, pair, search):
    before = cache_total(dc, "misses")
    pair.check(search)
    return cache_total(dc, "misses") - before


def check_until_cached(dc, pair, search):
    """After a write, two reads come first, and then each keeps one attribute."""
    for _ in range(4):
        pair.check(search)
    assert misses_in(dc, pair, search) == 0


def is_cached(dc, other_process, value):
    return bool(other_process(files_holding, derived_folders(dc), [value]))


def spoil(folders, value):
    """Changes a byte wherever the value lies in a file."""
    for path in files_holding(folders, [value]):
        with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            content[content.find(value)] ^= 1


def test_a_build_keeps_a_photo(dc, system):
    assert misses_in(dc, system, PHOTO.but(base=PEOPLE[1])) == 0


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
            check_until_cached(dc, system, members)
            restricted.check(members.but(attrs=("*",)), "routed_searches")
            for span in ("0-0", "10-69", "60-*", "70-75", "70-76", "76-*", "77-80", "500-*"):
                restricted.check(members.but(attrs=(f"member;range={span}",)), "routed_searches")
        # These need the links as they are stored.
        for _ in range(2):
            system.check(members.but(controls=("reveal_internals:0", "extended_dn:1:1")))
            system.check(Search(GROUP, BASE, f"(|(member={renamed})(member=*))", ("member",)))
    assert_sound(dc.sam_path, dc.configfile)


def test_two_large_attributes_that_change(dc, system, rng, other_process):
    both = PHOTO.but(attrs=("cn", "userCertificate", "thumbnailPhoto", "name"))
    for size in (40_000, 40_000, 17_000, 100, 60_000):
        photo = rng.randbytes(size)
        replace(system.meter, PEOPLE[0], "thumbnailPhoto", [photo])
        replace(
            system.meter, PEOPLE[0], "userCertificate", [rng.randbytes(20_000) for _ in range(2)]
        )
        check_until_cached(dc, system, both)
    assert is_cached(dc, other_process, photo[-50:])
    assert_sound(dc.sam_path, dc.configfile)


def test_a_lost_part_is_read_again(dc, system, rng, other_process):
    middle = rng.randbytes(25).hex().encode()
    replace(system.meter, PEOPLE[0], "thumbnailPhoto", [bytes(20_000) + middle + bytes(20_000)])
    check_until_cached(dc, system, PHOTO)
    other_process(spoil, derived_folders(dc), middle)
    assert [misses_in(dc, system, PHOTO) for _ in range(2)] == [1, 0]


def test_two_reads_or_a_transaction_keeps_no_parts(dc, system, rng, other_process):
    db, end = system.meter, rng.randbytes(50)
    replace(db, PEOPLE[0], "thumbnailPhoto", [bytes(20_000) + end])
    system.check_all([PHOTO] * 2)
    with system.counting() as grown:
        db.transaction_start()
        found = [system.fast.ask(PHOTO) for _ in range(3)]
        db.transaction_cancel()
    assert grown["entries_read"] >= 3
    assert found[-1].entries == system.stock.ask(PHOTO).entries
    assert not is_cached(dc, other_process, end)
    system.check(PHOTO)
    assert is_cached(dc, other_process, end)
