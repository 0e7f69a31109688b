# SPDX-License-Identifier: LGPL-3.0-or-later
"""Disks that fill, freeze or lose writes, and other users of /dev/shm."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

import ldb
import pytest

from faults.rig import disks, workload
from faults.rig.fixtures import REPAIR
from faults.rig.site import assert_fast, wait_until_fast
from faults.rig.waiting import wait_until
from ldb_fast import folder
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import BIG_GROUP, READER
from support.answers import SUB, Search
from support.callers import OpenLdapCaller

NOBODY = 65534


@pytest.fixture
def site_on(new_site):
    """`site_on(kind)` gives an enabled DC whose cache directory is such a disk, and its image."""
    with contextlib.ExitStack() as stack:

        def make(kind):
            site = new_site("dc-tdb", REPAIR, enable=False)
            image = stack.enter_context(disks.mounted(site.folder / "cache", kind))
            site.admin("enable")
            return site, image

        yield make


def mapped_files(_session):
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {Path(line.split(None, 5)[-1]) for line in lines}


def remove_member(session, group, member):
    change = {"dn": group, "member": member}
    session.db.modify(ldb.Message.from_dict(session.db, change, ldb.FLAG_MOD_DELETE))


def test_a_full_btrfs(site_on):
    site, _ = site_on("btrfs")
    client = site.client()
    assert_fast(client)
    disks.fill(site.folder / "cache")
    with pytest.raises(OSError, match="No space"):
        (site.on_disk / "more").write_bytes(bytes(1 << 16))

    assert client.write() == 1
    assert_fast(client)
    site.write_without_plugin()
    wait_until_fast(client)
    site.wait_for_repair()
    with site.dc.serve(model="prefork") as server:
        before = client.counters()["scoped_searches"]
        assert len(OpenLdapCaller(site.dc, server, READER).ask(workload.WITNESSES).entries) == 3
        assert client.counters()["scoped_searches"] > before
        assert site.admin("status")["problems"] == []
        assert site.admin("disable")
    assert client.write() == 3


def test_a_frozen_file_system(site_on):
    site, _ = site_on("ext4")
    early = site.client()
    assert_fast(early)
    with disks.frozen(site.folder / "cache"):
        assert early.write() == 1
        assert_fast(early)
        assert_fast(site.client())
        site.admin("reindex")
        assert_fast(early)
        site.write_without_plugin()
        wait_until_fast(early)
        site.wait_for_repair()
        assert site.admin("status")["problems"] == []


def test_a_commit_leaves_no_page_for_a_disk_to_lose(site_on):
    site, image = site_on("ext4")
    client = site.client()
    members = Search(BASE_DN, SUB, f"(&(cn=user0)(memberOf={BIG_GROUP}))", ("cn",))
    assert client.ask(members).entries
    disks.write_back(site.folder / "cache")
    before = image.read_bytes()

    client.call(remove_member, BIG_GROUP, workload.ANCHOR)
    assert_fast(client, [members, *workload.PROBES])
    assert not client.ask(members).entries
    disks.write_back(site.folder / "cache")
    assert image.read_bytes() == before

    mapped = client.call(mapped_files)
    assert site.derived / "control" in mapped
    on_disk = {path for path in mapped if site.folder in path.parents}
    assert {path.suffix for path in on_disk} == {".ldb", ".tdb"}


def squat(path, shape, lure):
    """Makes what another user could, in a folder that all may write to."""
    if shape == "file":
        path.touch()
    elif shape == "folder":
        path.mkdir()
        path.chmod(0o777)
    else:
        path.symlink_to(lure)
    os.lchown(path, NOBODY, NOBODY)


@pytest.mark.parametrize("shape", ["file", "folder", "link"])
def test_another_user_takes_our_names(new_site, shape):
    site = new_site("plain-tdb", REPAIR)
    survivor = site.client()
    assert_fast(survivor)
    last, lure = site.derived, site.folder / "lure"
    lure.mkdir(mode=0o700)
    (lure / "kept").touch()
    shutil.rmtree(last)
    taken = [
        last,
        last.with_name(last.name[:-16] + "0" * 16),
        last.with_name(f"{folder.stem(site.on_disk)}x"),
    ]
    for path in taken:
        squat(path, shape, lure)

    def has_moved():
        """For a moment it goes on with the files that were removed, and their counters."""
        survivor.compare()
        return survivor.counters()["repairs_started"] > 0

    wait_until_fast(site.client())
    wait_until(has_moved, "the new folder")
    site.wait_for_repair()
    assert site.admin("status")["problems"] == []
    assert_fast(survivor)
    assert site.partition()["cache"]["hits"] > 0
    ours = site.derived
    assert ours not in taken

    assert site.admin("disable")
    assert not ours.exists()
    assert {path.lstat().st_uid for path in taken} == {NOBODY}
    assert os.listdir(lure) == ["kept"]
    assert shape != "folder" or not any(map(os.listdir, taken))


def disable_and_watch(session):
    """Returns what was mapped as the marker went."""
    seen = []

    def watch(event, arguments):
        if event == "os.remove" and str(arguments[0]).endswith(".fast"):
            seen.append(mapped_files(session))

    sys.addaudithook(watch)
    session.admin("disable")
    return seen[0]


def test_disable_removes_the_marker_before_it_maps_anything(new_site):
    site = new_site("dc-tdb")
    derived = site.derived
    assert not [path for path in site.client().call(disable_and_watch) if derived in path.parents]
    assert not derived.exists()
