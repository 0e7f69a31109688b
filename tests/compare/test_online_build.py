# SPDX-License-Identifier: LGPL-3.0-or-later
"""A build holds its postings back. Entries that it has read can change meanwhile."""

import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import write_plain
from support import awkward, seeds
from support.answers import SUB, Search
from support.health import assert_sound
from support.pair import NO_REPAIR, plain_pair

FILTERS = ("(mail=changed*)", "(cn=moved*)", "(displayName=*S12*)", "(sAMAccountName=user1*)")


def change_many(db, people):
    db.transaction_start()
    for person in people[0::3]:
        awkward.change(db, person.dn, "mail", f"changed{person.number}")
    for person in people[1::3]:
        db.rename(person.dn, f"CN=moved{person.number},{BASE_DN}")
    for person in people[2::3]:
        db.delete(person.dn)
    db.transaction_commit()
    for person in people[0:30:3]:
        awkward.change(db, person.dn, "mail", "changed twice")


@pytest.mark.parametrize("keyed_by", seeds.cases("guid", "dn"))
def test_entries_that_change_while_their_postings_are_held(keyed_by, tmp_path):
    url = str(tmp_path / "plain.ldb")
    people = write_plain(url, keyed_by, entries=5_000).people[:3_000]
    ldb_fast.enable(url)
    db = ldb_fast.connect(url, options=[NO_REPAIR])
    written_at = []

    def between_slices(_path, _entries, fraction):
        if not written_at and fraction > 0.5:
            written_at.append(fraction)
            change_many(db, people)

    built = ldb_fast.reindex(url, progress=between_slices)
    assert written_at[0] < 1
    assert built["partitions"][0]["entries"] == 5_000 - 1_000
    assert_sound(url)
    pair = plain_pair(url)
    pair.check_all(Search(BASE_DN, SUB, text, ("mail",)) for text in FILTERS)
