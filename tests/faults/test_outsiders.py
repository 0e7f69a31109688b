# SPDX-License-Identifier: LGPL-3.0-or-later
"""Files that are swapped, copied or written behind ldb-fast's back."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from faults.rig import damage, workload
from faults.rig.actions import act_as, become, replace_in_file
from faults.rig.client import modules
from faults.rig.fixtures import DCS, REPAIR
from faults.rig.site import Site, assert_fast, assert_stock_answers, wait_until_fast
from ldb_fast.lab.dc import BASE_DN
from support.answers import SUB, Search

NOBODY = 65534
MARKED = Search(BASE_DN, SUB, "(mail=marked*)", ("mail",))


def marks(client):
    return [entry.text("mail") for entry in client.ask(MARKED).entries]


def database_files(site):
    """Returns the files that a copy of the database consists of, without LMDB's locks."""
    return [Path(site.path), *Path(f"{site.path}.d").glob("*.[lt]db")]


@pytest.mark.parametrize("writer", ["release", None], ids=["with the plug-in", "without it"])
@pytest.mark.parametrize("kind", ["plain-tdb", "plain-mdb", "dc-tdb"])
def test_old_files_copied_back_and_written_to(new_site, kind, writer):
    """Both histories end with one sequence number, inode and size, often in the same second."""
    site = new_site(kind)
    old = {path: path.read_bytes() for path in database_files(site)}
    with site.client() as client:
        client.replace(workload.ANCHOR, "mail", "marked-first")
        assert_fast(client, [MARKED])
    for path, content in old.items():
        path.write_bytes(content)
    with site.client(build=writer) as client:
        client.replace(workload.ANCHOR, "mail", "marked-again")

    client = site.client()
    assert marks(client) == ["marked-again"]
    assert_stock_answers(client)
    site.admin("reindex", if_needed=True)
    assert_fast(client, [MARKED])


def test_a_stamp_that_is_the_same_but_for_the_files_time(new_site):
    site = new_site("plain-tdb")
    with site.client() as client:
        client.replace(workload.ANCHOR, "mail", "marked-first")
        assert_fast(client, [MARKED])
    site.data_file.write_bytes(site.data_file.read_bytes().replace(b"d-first", b"d-again"))
    # The kernel's file times move in ticks of some milliseconds.
    modified = site.data_file.stat().st_mtime_ns + 10**7
    os.utime(site.data_file, ns=(modified, modified))
    assert marks(site.client()) == ["marked-again"]


@pytest.mark.parametrize("config", ["its own", "the original's"])
def test_a_copied_dc_beside_its_original(new_site, config):
    original = new_site("dc-tdb")
    first = original.client()
    assert_fast(first)
    copy = new_site("dc-tdb", enable=False, template=original.dc)
    shutil.copy(original.marker, copy.marker)
    if config == "the original's":
        copy.configure({"cache directory": original.folder / "cache"})
    with copy.client() as second:
        assert not second.connect()

    copy.admin("enable")
    assert copy.derived != original.derived
    second = copy.client()
    for client, mark in ((first, "marked-first"), (second, "marked-again")):
        client.replace(workload.ANCHOR, "mail", mark)
    for client, mark in ((first, "marked-first"), (second, "marked-again")):
        assert_fast(client, [MARKED, *workload.PROBES])
        assert marks(client) == [mark]
    copy.admin("disable")
    assert_fast(first)
    original.assert_sound()


@pytest.mark.parametrize("kind", DCS)
def test_writes_straight_to_a_partition_file(new_site, kind):
    site = new_site(kind)
    client = site.client()
    url = f"{site.dc.backend}://{site.data_file}"
    writers = {
        "none": (None, {}),
        "loaded": ("release", {}),
        "forced": ("release", {"LDB_FAST": "on"}),
    }
    for name, (build, env) in writers.items():
        assert_fast(client, [MARKED, *workload.PROBES])
        with site.client(build, env) as writer:
            writer.call(replace_in_file, url, workload.ANCHOR, "mail", f"marked-{name}")
        assert marks(client) == [f"marked-{name}"]
        assert_stock_answers(client)
        site.admin("reindex", if_needed=True)
    assert_fast(client, [MARKED])
    assert not list(site.data_file.parent.glob("*.fast*"))


@pytest.fixture
def open_folder(scratch):
    """A folder that another user can reach, on the DCs' file system."""
    with tempfile.TemporaryDirectory(dir=scratch.parent) as folder:
        yield Path(folder)


def link_for_bind(site, folder):
    """Lays a DC out as provision does for BIND: a copy of sam.ldb, and links to partitions."""
    partitions = folder / "sam.ldb.d"
    partitions.mkdir()
    shutil.copy(site.path, folder)
    for path in site.data_file.parent.glob("*.[lt]db"):
        os.link(path, partitions / path.name)
    for path in (folder, *folder.rglob("*")):
        os.chown(path, 0, NOBODY)
        path.chmod(0o770 if path.is_dir() else 0o660)
    (folder / "smb.conf").write_text(f"[global]\nprivate dir = {folder}\n")
    return Site(folder, folder / "sam.ldb", folder / "smb.conf")


def test_a_second_user_writing_through_hard_links(new_site, open_folder):
    site = new_site("dc-tdb", REPAIR)
    client = site.client()
    assert_fast(client, [MARKED, *workload.PROBES])
    bind = link_for_bind(site, open_folder)
    with bind.client() as other:
        other.call(become, NOBODY)
        other.replace(workload.ANCHOR, "mail", "marked-by-bind")
        assert marks(client) == ["marked-by-bind"]
        client.replace(workload.ANCHOR, "mail", "marked-by-samba")
        assert marks(other) == ["marked-by-samba"]
    wait_until_fast(client)
    site.wait_for_repair()
    site.assert_sound()
    assert {path.stat().st_uid for path in site.derived.iterdir()} == {0}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ldb_kv_key_msg", "lacks a backend function"),
        ("ldb_register_redact_callback", "lacks the redaction callback"),
        ("lpcfg_parm_string", "cannot read smb.conf"),
        ("LDB_1.1.30", "is installed, but does not load"),
    ],
)
def test_a_samba_that_lacks_a_symbol(new_site, name, cause):
    """The build is altered to ask for another, since the machine has only the one Samba."""
    site = new_site("dc-tdb")
    stock, real = modules("release")["LDB_MODULES_PATH"].split(":")
    build = Path(real, "ldb_fast.so").read_bytes()
    assert name.encode() in build
    misfit = site.folder / "misfit"
    misfit.mkdir()
    (misfit / "ldb_fast.so").write_bytes(build.replace(name.encode(), name[:-1].encode() + b"9"))
    env = {"LDB_MODULES_PATH": f"{stock}:{misfit}"}

    with site.client(env=env) as client:
        assert not client.connect()
        assert client.write() == 1
        client.compare()
        report = client.admin("status")
    assert report["health"] == "warning"
    assert cause in report["problems"][0]
    forced = os.environ | env | {"LDB_FAST": "on"}
    search = ["ldbsearch", "-H", site.path, workload.WITNESSES.filter, "displayName"]
    assert "generation 1" in subprocess.check_output(search, env=forced, text=True)

    client = site.client()
    assert_stock_answers(client)
    site.admin("reindex", if_needed=True)
    assert_fast(client)


@pytest.mark.parametrize("kind", ["plain-tdb", "plain-mdb", "dc-tdb"])
def test_a_process_that_changes_its_user_takes_nothing_for_removed(new_site, kind):
    site = new_site(kind, REPAIR)
    site.folder.chmod(0o700)
    changer, other = site.client(), site.client()
    changer.write()
    assert_fast(changer)
    before = sorted(site.derived.iterdir())

    changer.call(act_as, NOBODY)
    damage.let_processes_look()
    assert_fast(changer)
    assert changer.write() == 2
    assert_fast(changer)
    if kind == "plain-mdb":
        # It could not read the file's time for the store, as a later write does.
        changer.call(act_as, 0)
        changer.write()

    assert_fast(other)
    assert other.counters()["repairs_started"] == 0
    assert sorted(site.derived.iterdir()) == before
    site.assert_sound()


@pytest.mark.parametrize("kind", ["plain-tdb", "plain-mdb"])
def test_a_process_whose_first_search_is_as_another_user(new_site, kind):
    site = new_site(kind, REPAIR)
    site.folder.chmod(0o700)
    changer = site.client()
    changer.connect()
    changer.ask(MARKED, fast=False)
    changer.call(act_as, NOBODY)
    damage.let_processes_look()
    changer.compare()
    changer.call(act_as, 0)
    assert_fast(changer)
    assert changer.counters()["repairs_started"] == 0
    assert "index is" not in site.output()
