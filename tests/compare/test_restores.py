# SPDX-License-Identifier: LGPL-3.0-or-later
"""Files that are put back from a copy, and then written to in another way than before."""

import contextlib
import multiprocessing
import random
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN, Dc
from support import awkward, seeds
from support.answers import BASE, Search
from support.awkward import RESTRICTED, nested
from support.dc_writes import write_at_random
from support.health import assert_sound, derived_folders
from support.pair import dc_pair

PAYROLL = nested("Payroll")
EVERYTHING = Search(BASE_DN, controls=("show_deleted:1", "extended_dn:1:1"))


def database(dc):
    return [Path(dc.sam_path), *Path(f"{dc.sam_path}.d").iterdir()]


def derived(dc, pattern="*"):
    return [p for folder in derived_folders(dc) for p in folder.rglob(pattern) if p.is_file()]


RESTORED = {
    "all but the cache": lambda dc: database(dc) + derived(dc, "*.store*"),
    "the database": database,
    "the derived files": derived,
    "everything": lambda dc: database(dc) + derived(dc),
}


@contextlib.contextmanager
def rolled_back(paths, folder):
    """Writes over each file afterwards, so that it keeps its inode and gets its old time."""
    copies = {path: folder / str(number) for number, path in enumerate(paths)}
    for path, copy in copies.items():
        subprocess.run(["cp", "-a", path, copy], check=True)
    yield
    for path, copy in copies.items():
        subprocess.run(["cp", "-a", copy, path], check=True)


def run_the_dc(directory, member, seed):
    """Writes and compares, in the life of one process."""
    dc = Dc(directory)
    pair = dc_pair(dc)
    pair.check(EVERYTHING.but(for_stock=True))
    ldb_fast.reindex(dc.sam_path, dc.configfile, if_needed=True)
    pair, user = dc_pair(dc), dc_pair(dc, RESTRICTED)
    db = pair.fast.db
    if not pair.stock.ask(Search(PAYROLL, BASE)).entries:
        db.add({"dn": PAYROLL, "objectClass": "group", "member": nested(member)})
        flags = str(544 + 2 * (member == "ann"))
        awkward.add_user(db, nested(f"new {member}"), f"new{member}", userAccountControl=flags)
        pair.check(Search(PAYROLL, BASE))
        awkward.link(db, PAYROLL, nested("cy"))
        members = pair.check(Search(PAYROLL, BASE)).entries[0].values("member")
        assert {value.decode() for value in members} == {nested(member), nested("cy")}
    rng = random.Random(seed)
    for _ in seeds.rounds(1):
        write_at_random(rng, db)
        pair.check(EVERYTHING)
        user.check(Search(BASE_DN, filter="(mail=*)"))
    assert_sound(dc.sam_path, dc.configfile)


@pytest.mark.parametrize("backend", seeds.cases("tdb", "mdb"))
@pytest.mark.parametrize("restored", RESTORED)
def test_other_writes_after_a_restore(restored, backend, own_dc, rng, tmp_path):
    def in_a_new_process(function, *arguments):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(function, *arguments).result(timeout=300)

    dc = own_dc(backend)
    with rolled_back(RESTORED[restored](dc), tmp_path):
        in_a_new_process(run_the_dc, dc.directory, "ann", rng.random())
    in_a_new_process(run_the_dc, dc.directory, "bob", rng.random())
