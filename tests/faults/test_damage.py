# SPDX-License-Identifier: LGPL-3.0-or-later
"""Derived files that are cut short, altered, or left half written by a reboot."""

import os
import uuid

import pytest

from faults.rig import damage
from faults.rig.fixtures import REPAIR
from faults.rig.site import assert_fast, assert_stock_answers, wait_until_fast
from support import seeds

# In each of LMDB's two header pages, on a 64-bit little-endian machine.
LAST_PAGE_FIELD = 136


@pytest.mark.parametrize("spoil", [damage.truncate, damage.flip_bits])
@pytest.mark.parametrize("file", damage.FILES)
def test_a_spoiled_file(new_site, rng, file, spoil):
    site = new_site("plain-tdb")
    for _ in seeds.rounds(1):
        deaths = damage.trial(site, file, spoil, rng)
        assert deaths == 0 or file == "store" or spoil is damage.flip_bits


@pytest.mark.parametrize("size", [0, damage.PAGE, 3 * damage.PAGE])
def test_a_store_cut_short_under_a_writer(new_site, size):
    site = new_site("plain-tdb")
    writer = site.client()
    assert writer.write() == 1
    assert_fast(writer)
    os.truncate(*damage.files(site, "store"), size)
    damage.let_processes_look()
    assert [writer.write(), writer.write()] == [2, 3]
    assert_stock_answers(writer)
    site.admin("reindex", if_needed=True)
    assert_fast(writer)


@pytest.mark.parametrize("bit", [28, 40, 50])
def test_a_header_that_claims_an_enormous_store(new_site, bit):
    site = new_site("plain-tdb")
    (store,) = damage.files(site, "store")
    content = bytearray(store.read_bytes())
    for header in (0, damage.PAGE):
        content[header + LAST_PAGE_FIELD + bit // 8] ^= 1 << bit % 8
    store.write_bytes(content)
    assert_stock_answers(site.client())
    assert site.partition()["state"] == "damaged"


def reboot(site):
    """Later clients read another boot id, and find shared memory empty."""
    boot_id = site.folder / "boot_id"
    boot_id.write_text(f"{uuid.uuid4()}\n")
    site.namespace.bind(boot_id, "/proc/sys/kernel/random/boot_id")
    for path in site.memory.iterdir():
        path.unlink()


@pytest.mark.parametrize("kind", ["plain-tdb", "dc-mdb"])
def test_a_reboot_that_lost_some_of_a_stores_pages(new_site, rng, kind):
    site = new_site(kind, REPAIR)
    with site.client() as client:
        for _ in range(4):
            client.write()
        synced = {path: path.read_bytes() for path in damage.files(site, "store")}
        for _ in range(4):
            client.write()
        assert_fast(client)
    # LMDB's two header pages reached the disk, so the stamp is right and each checksum holds.
    for path, old in synced.items():
        with path.open("r+b") as file:
            for at in range(2 * damage.PAGE, len(old), damage.PAGE):
                if rng.random() < 0.5:
                    file.seek(at)
                    file.write(old[at : at + damage.PAGE])
    reboot(site)

    assert site.partition()["state"] == "stale"
    client = site.client()
    wait_until_fast(client)
    assert client.generation() == 8
    site.wait_for_repair()
    site.assert_sound()
    assert not set(synced) & set(damage.files(site, "store"))


def test_a_reboot_that_lost_the_databases_last_commit_and_not_the_stores(new_site):
    site = new_site("plain-tdb")
    with site.client() as client:
        client.write()
        synced = site.data_file.read_bytes()
        client.write()
    site.data_file.write_bytes(synced)
    reboot(site)
    client = site.client()
    assert_stock_answers(client)
    assert client.write() == 2
    assert_stock_answers(client)
    site.admin("reindex", if_needed=True)
    assert_fast(client)
