# SPDX-License-Identifier: LGPL-3.0-or-later
"""Full and read-only file systems, and a store at its limit. No write fails on our account."""

import contextlib

import pytest

from faults.rig import workload
from faults.rig.fixtures import PLAIN
from faults.rig.site import assert_fast, assert_stock_answers, wait_until_fast
from ldb_fast.lab.dc import BASE_DN

KINDS = ["plain-tdb", "dc-tdb"]


def derived_mount(site):
    """Returns a folder that will hold the stores, and nothing of the database."""
    folder = site.folder / "cache" if site.dc else site.marker.with_suffix(".fast.d")
    folder.mkdir(exist_ok=True)
    return folder


def fill(site, folder):
    """Takes all the room, and returns the file whose removal gives it back."""
    ballast = site.namespace.outside(folder) / "ballast"
    with ballast.open("wb", buffering=0) as file, contextlib.suppress(OSError):
        while file.write(bytes(1 << 16)):
            pass
    return ballast


def grow(client, size):
    """Adds indexed values of about that many bytes in all."""
    values = [f"smtp:{number:040}@example.com" for number in range(size // 50)]
    client.replace(workload.ANCHOR, "proxyAddresses", values)


@pytest.mark.parametrize("kind", KINDS)
def test_a_full_disk_under_the_stores(new_site, kind):
    site = new_site(kind, enable=False)
    site.namespace.mount_memory(derived_mount(site), "64m")
    site.admin("enable")
    client = site.client()
    assert_fast(client)

    ballast = fill(site, derived_mount(site))
    grow(client, 200_000)
    assert client.write() == 1
    assert_stock_answers(client)
    with pytest.raises(RuntimeError, match=r"(?i)space"):
        site.admin("reindex")
    with site.client() as late:
        assert late.write() == 2
        assert_stock_answers(late)

    ballast.unlink()
    site.admin("reindex", if_needed=True)
    wait_until_fast(client)
    site.assert_sound()


@pytest.mark.parametrize("kind", PLAIN)
def test_a_commit_that_stock_has_no_room_for_is_not_in_the_store(new_site, kind):
    site = new_site(kind, enable=False)
    private = site.data_file.parent
    content = site.data_file.read_bytes()
    site.namespace.mount_memory(private, "8m")
    site.namespace.outside(site.data_file).write_bytes(content)
    derived = site.marker.with_suffix(".fast.d")
    site.namespace.outside(derived).mkdir()
    site.namespace.mount_memory(derived)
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


@pytest.mark.parametrize("when", ["before the cache is made", "while it fills"])
@pytest.mark.parametrize("kind", KINDS)
def test_full_shared_memory_costs_only_the_cache(new_site, kind, when):
    site = new_site(kind, enable=False, entries=1000)
    site.namespace.mount_memory(site.memory, "16m")
    if when == "before the cache is made":
        fill(site, site.memory)
    site.admin("enable")
    client = site.client()
    assert_fast(client, workload.PROBES[:2])
    if when == "while it fills":
        fill(site, site.memory)
    for generation in (1, 2):
        assert client.write() == generation
        assert_fast(client)
    site.assert_sound()


@pytest.mark.parametrize("kind", KINDS)
def test_a_read_only_cache_directory(new_site, kind):
    site = new_site(kind, {"ldb_fast:auto repair": "yes"})
    folder = derived_mount(site)
    site.namespace.bind(folder, folder, "--read-only")
    with site.client() as client:
        assert client.write() == 1
        assert not client.compare()["scoped_searches"]
    report = site.admin("status")
    assert (report["accelerating"], report["health"]) == (False, "warning")

    client = site.client()
    client.compare()
    site.namespace.run("umount", folder)
    wait_until_fast(client)
    assert client.generation() == 1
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
