# SPDX-License-Identifier: LGPL-3.0-or-later
"""Memory and address space stay bounded, whatever other processes do."""

import os
import re
import resource
from pathlib import Path

import pytest

from faults.rig.actions import drop_cache
from faults.rig.session import Session
from faults.rig.site import assert_fast, assert_stock_answers
from faults.rig.workload import ANCHOR, PROBES, WITNESSES
from support.answers import SUB, Search, difference

MIB = 1 << 20
USERS = PROBES[-1]


def removed_bytes(_session):
    """The space that removed stores and caches take, of those that this process has open."""
    links = [link for link in list(Path("/proc/self/fd").iterdir()) if link.exists()]
    removed = re.compile(r"\.(store|cache) \(deleted\)$")
    files = [link.stat() for link in links if removed.search(str(link.readlink()))]
    return sum({file.st_ino: file.st_blocks * 512 for file in files}.values())


def write_often(session, count):
    for _ in range(count):
        session.write()


def limit_address_space(_session, more_bytes):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGESIZE")
    resource.setrlimit(resource.RLIMIT_AS, (used + more_bytes,) * 2)


def stalled_in_a_snapshot(reader):
    """On tdb, a search that misses the cache stalls before it takes the database's lock."""
    reader.ask(USERS)
    reader.call(drop_cache)
    return reader.stalled(Session.ask, USERS)


def test_a_stopped_reader_does_not_grow_the_store(new_site):
    site = new_site("plain-tdb", entries=2000)
    reader, writer = site.client("testing"), site.client()
    built = site.partition()["store_bytes"]
    with stalled_in_a_snapshot(reader):
        writer.call(write_often, 300)
        assert Path(site.partition()["store_path"]).stat().st_size < built + 5 * MIB
        assert "outgrew half the database" in site.admin("status")["problems"][0]
        assert "outgrew half the database" in writer.output()
        assert_stock_answers(writer)

        site.admin("reindex", if_needed=True)
        writer.call(write_often, 300)
        assert_fast(writer, [WITNESSES])
        assert site.partition()["store_bytes"] < built + MIB
        held = writer.call(removed_bytes)
    answer = reader.result()
    assert difference(reader.ask(USERS, fast=False), answer) is None
    assert held + reader.call(removed_bytes) < MIB / 8
    assert "without ldb-fast" not in site.output()


@pytest.mark.parametrize("verb", ["reindex", "disable"])
def test_an_idle_process_keeps_no_old_files_allocated(new_site, verb):
    site = new_site("plain-tdb", entries=2000)
    idle = site.client()
    assert_fast(idle, [USERS])
    assert site.partition()["cache"]["used"] > MIB / 2
    assert site.partition()["store_bytes"] > MIB / 2
    site.admin(verb)
    assert 0 < idle.call(removed_bytes) < MIB / 8
    idle.write()
    idle.compare()


def test_a_writer_frees_the_store_that_was_removed_under_it(new_site):
    site = new_site("plain-tdb", entries=2000)
    writer = site.client("testing")
    writer.write()
    with writer.stalled(Session.write), next(site.derived.glob("*.store")).open("rb") as store:
        site.admin("disable")
        assert os.fstat(store.fileno()).st_blocks * 512 > MIB / 2
    assert writer.result() == 2
    assert writer.call(removed_bytes) < MIB / 8


def test_a_dc_is_served_in_little_address_space(new_site):
    client = new_site("dc-tdb").client()
    client.call(limit_address_space, 1500 * MIB)
    client.write()
    assert_fast(client)


def test_too_little_address_space_is_named(new_site):
    site = new_site("plain-tdb")
    client = site.client()
    client.call(limit_address_space, 100 * MIB)
    assert_stock_answers(client)
    assert "ulimit -v" in site.admin("status")["problems"][0]
    assert client.write() == 1
    assert_stock_answers(site.client())
    assert "is stale (a process had no address space" in site.admin("status")["problems"][0]
    assert "ulimit -v" in client.output()
    assert "without ldb-fast" not in site.output()


def test_scattered_changes_to_many_values(new_site, rng):
    site = new_site("plain-tdb")
    client = site.client()
    pool = [f"{number}@example.com" for number in range(300)]
    values = pool[:200]
    for _ in range(40):
        for _ in range(rng.choice([1, 2, 5, 100])):
            at, size = rng.randrange(len(values)), rng.choice([1, 1, 20])
            moved, values[at : at + size] = values[at : at + size], []
            to = rng.randrange(len(values) + 1)
            values[to:to] = rng.choice([moved, rng.sample(pool, size + 1)])
            values = list(dict.fromkeys(values))
        client.replace(ANCHOR, "mail", values)
    assert_fast(client, [Search(ANCHOR, SUB, f"(mail={value})", ("cn",)) for value in pool])
    site.assert_sound()
