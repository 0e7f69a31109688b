# SPDX-License-Identifier: LGPL-3.0-or-later
"""A DC whose derived data is missing or stale, and the Samba tools that bring it back."""

import shutil
import subprocess
from pathlib import Path

import ldb
import pytest

import ldb_fast
from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import BASE_DN
from support import awkward, schemas, seeds
from support.answers import SUB, Search
from support.dc_searches import Searches
from support.health import assert_sound, indexed, memory_of, states, status
from support.pair import dc_pair

UNSEEN = Search(BASE_DN, SUB, "(mail=unseen)", ("mail",))


def stores(dc):
    return set(memory_of(dc.sam_path).glob("*.store"))


def search_a_while(dc, rng):
    pair = dc_pair(dc, awkward.RESTRICTED)
    searches = Searches(rng, dc.open())
    pair.check_all(searches.search() for _ in seeds.rounds(10))
    assert_sound(dc.sam_path, dc.configfile)


@pytest.mark.parametrize(("backend", "state"), seeds.cases(("tdb", "missing"), ("mdb", "stale")))
def test_dbcheck_reindex_builds_the_derived_data(backend, state, own_dc, rng):
    dc = own_dc(backend)
    awkward.change(dc.open(), awkward.nested("ann"), "mail", "unseen")
    if backend == "mdb":
        # Stock cannot reindex DNs that share a truncated key.
        dc.open().delete(awkward.DEEP_OU, ["tree_delete:1"])
    if state == "missing":
        shutil.rmtree(status(dc)["memory"]["directory"])
    assert state in states(dc.sam_path, dc.configfile)

    command = [
        "samba-tool",
        "dbcheck",
        "--reindex",
        "-H",
        dc.sam_path,
        f"--configfile={dc.configfile}",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "re-index OK" in done.stdout, done.stdout + done.stderr
    assert states(dc.sam_path, dc.configfile) == {"current"}
    assert dc_pair(dc).check(UNSEEN).entries
    search_a_while(dc, rng)


def test_new_search_flags_withdraw_the_stores_until_the_repair(own_dc, rng):
    dc = own_dc(settings=schemas.ALLOWED)
    pair = dc_pair(dc)
    db = pair.fast.db
    search = Search(BASE_DN, SUB, "(carLicense=ab  123)")
    awkward.change(db, awkward.nested("ann"), "carLicense", "AB 123")
    awkward.change(db, str(awkward.schema_entry(db, "carLicense").dn), "searchFlags", "1")
    assert not stores(dc)
    schemas.reload(db)
    assert pair.check_falls_back(search, "store").entries
    assert not stores(dc)

    repairing = ldb_fast.connect(dc.sam_path, dc.configfile, options=["ldb_fast:auto repair=yes"])
    repairing.search(BASE_DN, SUB, "(cn=ann)")
    wait_until(lambda: states(dc.sam_path, dc.configfile) == {"current"}, "the repair", pause=0.3)
    assert "carlicense" in indexed(dc)
    assert pair.check(search).entries
    search_a_while(dc, rng)


def test_other_schema_changes_keep_the_stores(own_dc, rng):
    """A new text attribute makes stock reindex."""
    dc = own_dc(settings=schemas.ALLOWED)
    pair, before = dc_pair(dc), stores(dc)
    db = pair.fast.db
    db.transaction_start()
    awkward.change(db, str(awkward.schema_entry(db, "carLicense").dn), "searchFlags", "128")
    db.transaction_cancel()
    schemas.add_attribute(db, "doorPin", schemas.UNICODE, flags=0)
    awkward.change(db, awkward.nested("ann"), "doorPin", "Four  Seven")
    assert pair.check(Search(BASE_DN, SUB, "(doorPin=four seven)")).entries
    assert stores(dc) == before
    search_a_while(dc, rng)


def test_the_folder_is_removed_during_a_schema_change(own_dc):
    dc = own_dc(settings={"dsdb:schema update allowed": "yes"})
    pair = dc_pair(dc)
    db = pair.fast.db
    pair.check(UNSEEN)
    folder = status(dc)["memory"]["directory"]
    attribute = str(awkward.schema_entry(db, "description").dn)
    db.transaction_start()
    awkward.change(db, attribute, "searchFlags", "128")
    shutil.rmtree(folder)
    db.transaction_commit()

    ldb_fast.enable(dc.sam_path, dc.configfile)
    guess = Search(BASE_DN, SUB, "(description=x*)", ("description",))
    assert dc_pair(dc).check_falls_back(guess, "secret").entries
    assert not dc_pair(dc, awkward.RESTRICTED).check_falls_back(guess, "secret").entries
    assert_sound(dc.sam_path, dc.configfile)


@pytest.mark.parametrize("writer", ["stock samba", "a tool on the partition file"])
def test_a_write_from_outside_is_noticed(writer, own_dc):
    dc = own_dc()
    pairs = [dc_pair(dc), dc_pair(dc, awkward.RESTRICTED)]
    for pair in pairs * 2:
        assert not pair.check(UNSEEN).entries

    if writer == "stock samba":
        db = dc.open()
    else:
        # This context has the plug-in, but not Samba's handlers.
        partition = Path(dc.sam_path + ".d") / f"{BASE_DN.upper()}.ldb"
        db = ldb.Ldb(str(partition), options=["modules:"])
    awkward.change(db, awkward.nested("ann"), "mail", "unseen")

    for pair in pairs:
        assert pair.check_falls_back(UNSEEN, "store").entries
    ldb_fast.reindex(dc.sam_path, dc.configfile)
    for pair in pairs:
        assert pair.check(UNSEEN).entries
