# SPDX-License-Identifier: LGPL-3.0-or-later
"""Full and read-only file systems, and a store at its limit. No write fails on our account."""

import os
import re

import pytest

from faults.rig import damage, disks, workload
from faults.rig.fixtures import PLAIN, REPAIR
from faults.rig.site import assert_fast, assert_stock_answers, wait_until_fast
from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import BASE_DN

KINDS = ["plain-tdb", "dc-tdb"]
SHM = "/dev/shm"


def fill(site, folder):
    return disks.fill(site.namespace.outside(folder))


def free_share(site):
    room = os.statvfs(site.namespace.outside(SHM))
    return room.f_bavail / room.f_blocks


def follow(site, advice):
    """Runs the mount command in a piece of advice."""
    command = re.search(r"run: (mount -o remount,size=(\d+)M \S+), .*--shm-size=\2m", advice)
    site.namespace.run(*command[1].split())


def grow(client, size):
    """Adds indexed values of about that many bytes in all."""
    values = [f"smtp:{number:040}@example.com" for number in range(size // 50)]
    client.replace(workload.ANCHOR, "proxyAddresses", values)


@pytest.mark.parametrize("kind", KINDS)
def test_a_tmpfs_that_another_program_fills(new_site, kind):
    site = new_site(kind, enable=False)
    site.reboot("64m")
    site.admin("enable")
    client = site.client()
    assert_fast(client)

    ballast = fill(site, SHM)
    grow(client, 200_000)
    assert client.write() == 1
    assert_stock_answers(client)
    with pytest.raises(RuntimeError, match="no room for the indexes"):
        site.admin("reindex")
    with site.client() as late:
        assert late.write() == 2
        assert_stock_answers(late)

    ballast.unlink()
    site.admin("reindex", if_needed=True)
    wait_until_fast(client)
    site.assert_sound()


def test_enable_says_how_much_room_it_needs(new_site):
    site = new_site("dc-tdb", enable=False)
    site.reboot("7m")
    with pytest.raises(RuntimeError, match=r"indexes, which need about \d+ MB") as refusal:
        site.admin("enable")
    assert not site.marker.exists()
    assert free_share(site) == 1

    follow(site, str(refusal.value))
    site.admin("enable")
    report = site.admin("status")
    assert report["problems"] == report["notes"] == []
    assert_fast(site.client())


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_a_containers_memory_limit(new_site, name):
    """A file stands in for the cgroup's, of either version."""
    site = new_site("dc-tdb", enable=False)
    site.reboot("256m")
    site.namespace.mount_memory("/sys")
    limit = site.namespace.outside(f"/sys/fs/cgroup/{name}")
    limit.parent.mkdir(parents=True)
    limit.write_text(f"{14 << 20}\n")
    with pytest.raises(RuntimeError, match="no room for the indexes") as refusal:
        site.admin("enable")

    megabytes = int(re.search(r"--memory=(\d+)m", str(refusal.value))[1])
    limit.write_text(f"{megabytes << 20}\n")
    site.admin("enable")
    assert_fast(site.client())
    assert site.admin("status")["memory"]["tmpfs_size"] == megabytes << 19
    limit.write_text("max\n")
    assert site.admin("status")["memory"]["tmpfs_size"] == 256 << 20


def test_a_reboot_into_too_little_room(new_site):
    site = new_site("dc-tdb", REPAIR)
    site.reboot("3m")
    client = site.client()
    assert_stock_answers(client)
    problem = wait_until(lambda: site.admin("status")["memory"]["problem"], "a failed repair")
    assert site.admin("status")["problems"] == [problem]
    assert client.write() == 1
    assert_stock_answers(client)
    assert free_share(site) >= 1 / 8

    follow(site, problem)
    wait_until_fast(client)
    site.wait_for_repair()
    assert site.admin("status")["problems"] == []


def test_the_indexes_come_before_the_cache(new_site):
    """These settings make them far larger than is expected of a database of this size."""
    infixes = {"ldb_fast:infix index": "adminDescription adminDisplayName lDAPDisplayName"}
    site = new_site("dc-tdb", infixes | {"ldb_fast:cache size": "0"})
    needed = site.admin("status")["memory"]["used"]
    site.admin("disable")
    site.configure({"ldb_fast:cache size": ""})
    site.reboot(int(needed * 1.25))
    site.admin("enable")
    assert_fast(site.client())
    assert free_share(site) >= 1 / 8
    report = site.admin("status")
    assert report["problems"] == []
    (note,) = report["notes"]
    assert "too little room to cache every entry" in note

    follow(site, note)
    assert "smaller than it could be" in site.admin("status")["notes"][0]
    site.admin("reindex")
    report = site.admin("status")
    assert report["notes"] == []
    assert all(partition["cache"]["used"] for partition in report["partitions"])


@pytest.mark.parametrize("kind", PLAIN)
def test_a_commit_that_stock_has_no_room_for_is_not_in_the_store(new_site, kind):
    site = new_site(kind, enable=False)
    private = site.data_file.parent
    content = site.data_file.read_bytes()
    site.namespace.mount_memory(private, "8m")
    site.namespace.outside(site.data_file).write_bytes(content)
    site.admin("enable")
    client = site.client()
    assert client.write() == 1

    ballast = fill(site, private)
    with pytest.raises(RuntimeError, match="LdbError"):
        grow(client, 200_000)
    client.compare()

    ballast.unlink()
    assert client.write() == 2
    client.compare()
    site.admin("reindex", if_needed=True)
    assert_fast(client)
    site.assert_sound()


@pytest.mark.parametrize("kind", KINDS)
def test_a_full_tmpfs_costs_a_reader_only_the_cache(new_site, kind):
    site = new_site(kind, enable=False, entries=1000)
    site.reboot("64m")
    site.admin("enable")
    for cache in damage.files(site, "cache"):
        cache.unlink()
    early = site.client()
    assert_fast(early, workload.PROBES[:2])
    fill(site, SHM)
    assert_fast(early)
    assert_fast(site.client())


@pytest.mark.parametrize("kind", KINDS)
def test_a_read_only_cache_directory_costs_only_the_logs(new_site, kind):
    site = new_site(kind, {"ldb_fast:auto repair": "yes"})
    site.namespace.bind(site.on_disk, site.on_disk, "--read-only")
    site.reboot()
    client = site.client()
    assert client.write() == 1
    wait_until_fast(client)
    site.wait_for_repair()
    site.assert_sound()


def test_a_full_lmdb_map(new_site):
    site = new_site("plain-tdb", {"ldb_fast:store limit": "1M"})
    with site.client() as client:
        assert_fast(client)
        for number in range(1, 41):
            values = [f"smtp:{number * 7919 * at:x}.{number}@example.com" for at in range(1, 2000)]
            client.replace(f"CN=user{number},OU=Dept{number % 20},{BASE_DN}", "mail", values)
        assert_stock_answers(client)
    with pytest.raises(RuntimeError, match="store limit"):
        site.admin("reindex")

    site.configure({"ldb_fast:store limit": "1G"})
    site.admin("reindex", if_needed=True)
    assert_fast(site.client())
    site.assert_sound()
