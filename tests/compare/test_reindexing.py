# SPDX-License-Identifier: LGPL-3.0-or-later
"""A DC whose derived data is missing or stale, and the Samba tools that bring it back."""

import shutil
import subprocess
from pathlib import Path

import ldb
import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from support import awkward, seeds
from support.answers import SUB, Search
from support.dc_searches import Searches
from support.health import assert_sound, states, status
from support.pair import dc_pair

UNSEEN = Search(BASE_DN, SUB, "(mail=unseen)", ("mail",))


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


def test_a_new_stock_index_leaves_the_store_current(own_dc, rng):
    dc = own_dc(settings={"dsdb:schema update allowed": "yes"})
    pair = dc_pair(dc)
    db = pair.fast.db
    awkward.change(db, awkward.nested("ann"), "carLicense", "AB 123")
    awkward.change(db, str(awkward.schema_entry(db, "carLicense").dn), "searchFlags", "1")
    db.set_schema_update_now()
    assert pair.check(Search(BASE_DN, SUB, "(carLicense=ab  123)")).entries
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
