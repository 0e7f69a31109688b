# SPDX-License-Identifier: LGPL-3.0-or-later
"""A stale, missing or damaged store is rebuilt without anyone asking, while stock answers."""

import shutil
import time

import pytest

from faults.rig import damage, workload
from faults.rig.actions import change_mail, children, reindex_in_turns
from faults.rig.fixtures import DCS, REPAIR
from faults.rig.session import Session
from faults.rig.site import assert_fast, assert_stock_answers, was_fast
from faults.rig.waiting import wait_until
from ldb_fast.lab.directory import Directory
from support.answers import difference
from support.callers import OpenLdapCaller


def stale(site):
    site.write_without_plugin()


def missing(site):
    for path in damage.files(site, "store"):
        path.unlink()


def damaged(site):
    for path in damage.files(site, "store"):
        damage.overwrite(path)


def folder_removed(site):
    shutil.rmtree(site.derived)


def control_removed(site):
    (site.derived / "control").unlink()


CAUSES = (stale, missing, damaged, folder_removed, control_removed)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [*(("plain-tdb", cause) for cause in CAUSES), ("plain-mdb", stale), ("dc-tdb", damaged)],
)
def test_a_running_client_gets_its_store_back(new_site, kind, cause):
    site = new_site(kind, REPAIR)
    client = site.client()
    assert_fast(client)
    old = site.partition()["store_path"]
    cause(site)

    def rebuilt():
        return was_fast(client.compare()) and site.partition()["store_path"] not in (old, "")

    wait_until(rebuilt, "a new store")
    site.wait_for_repair()
    site.assert_sound()
    assert client.counters()["repairs_started"] >= 1
    assert len(damage.files(site, "store")) == len(site.admin("status")["partitions"])


@pytest.mark.parametrize("cause", [stale, missing, damaged])
def test_status_names_the_state_and_without_repair_it_stays(new_site, cause):
    site = new_site("plain-tdb")
    cause(site)
    client = site.client()
    assert_stock_answers(client)
    assert site.partition()["state"] == cause.__name__
    assert client.counters()["repairs_started"] == 0


@pytest.mark.parametrize("kind", ["plain-tdb", *DCS])
def test_it_finishes_under_steady_writes(new_site, kind):
    site = new_site(kind, REPAIR, entries=3000)
    stale(site)
    board = site.board()
    writer, reader = site.client(), site.client()
    writer.start(Session.keep_writing, board, pause=0.01)
    reader.start(Session.keep_reading, board, pause=0.01)
    site.wait_for_repair()
    repaired_at = board.latest()
    wait_until(lambda: board.latest() > repaired_at + 3 or not writer.is_busy(), "more writes")
    board.close()
    writer.result()
    reader.result()
    assert_fast(reader)
    site.assert_sound()


@pytest.mark.parametrize("verb", ["enable", "reindex"])
@pytest.mark.parametrize("kind", ["plain-tdb", "dc-mdb"])
def test_a_build_lets_writers_in_between_its_slices(new_site, kind, verb):
    site = new_site(kind, enable=verb == "reindex", entries=6000)
    builder = site.client()
    for turn in between_slices(site, builder, verb):
        if turn < 4:
            with site.client() as writer:
                writer.write()
                writer.compare(workload.PROBES[:2])
    assert_fast(builder, workload.PROBES[:4])
    site.assert_sound()


def test_a_build_that_outgrows_its_memory(new_site, rng):
    """The testing build holds few postings back, so it hands them over many times."""
    site = new_site("plain-tdb", entries=3000)
    builder, writer = site.client("testing"), site.client()
    people = Directory(users=2900).people[1:]
    for turn in between_slices(site, builder, "reindex"):
        writer.write()
        writer.call(change_mail, [person.dn for person in rng.sample(people, 20)], f"m{turn}@x")
    assert_fast(writer)
    site.assert_sound()


def between_slices(site, builder, verb):
    """Builds, and yields a count while the build waits after each slice."""
    pause = site.folder / "pause"
    builder.start(reindex_in_turns, verb, pause)
    turns = 0
    while wait_until(lambda: pause.exists() or not builder.is_busy(), "a slice", pause=0.005):
        if not pause.exists():
            break
        yield turns
        turns += 1
        pause.unlink()
    builder.result()
    assert turns > 1


def test_a_repair_that_keeps_failing_is_not_started_for_every_search(new_site):
    site = new_site("plain-tdb", REPAIR)
    stale(site)
    clients = [site.client(env={"LDB_FAST_COMMAND": "/bin/false"}) for _ in range(3)]
    start = time.monotonic()
    for client in clients * 10:
        assert_stock_answers(client)
    assert 1 <= clients[0].counters()["repairs_started"] <= 1 + (time.monotonic() - start + 1) // 4


def test_a_repair_inherits_nothing_and_leaves_no_child(new_site):
    site = new_site("plain-tdb", REPAIR)
    command, seen = site.folder / "a $command", site.folder / "seen"
    command.write_text(f"#!/bin/sh\ncp /proc/$$/environ {seen}.new && mv {seen}.new {seen}\n")
    command.chmod(0o700)
    stale(site)
    client = site.client(env={"LDB_FAST_COMMAND": str(command), "PYTHONSTARTUP": "/x"})
    assert_stock_answers(client)
    assert client.call(children) == []
    wait_until(seen.exists, "the command")
    names = {pair.split("=")[0] for pair in seen.read_text().split("\0") if pair}
    assert names == {"PATH", "LDB_MODULES_PATH", "PYTHONPATH"}


def test_a_repair_that_cannot_start_says_why(new_site):
    site = new_site("plain-tdb", REPAIR)
    stale(site)
    client = site.client(env={"LDB_FAST_COMMAND": "/no/such/command"})
    assert_stock_answers(client)
    cause = "/no/such/command: No such file or directory"
    assert f"could not start a repair ({cause})" in client.output()
    assert f"the last repair failed: {cause}" in site.admin("status")["problems"]
    assert client.counters()["repairs_started"] == 0


def test_a_repair_that_fails_says_why(new_site):
    site = new_site("plain-tdb", REPAIR)
    stale(site)
    site.configure({"ldb_fast:store limit": "64K"})
    client = site.client()

    def is_logged():
        assert_stock_answers(client)
        return "the last repair failed" in client.output()

    def shown():
        return [text for text in site.admin("status")["problems"] if "last repair" in text]

    wait_until(is_logged, "the next repair", pause=0.3)
    assert "raise ldb_fast:store limit" in client.output()
    assert "raise ldb_fast:store limit" in wait_until(shown, "its error", pause=0.2)[0]
    site.configure({"ldb_fast:store limit": "1G"})
    site.admin("reindex")
    stale(site)
    assert not shown()


@pytest.mark.parametrize("kind", ["plain-tdb", "dc-tdb"])
def test_each_change_of_state_is_logged_once(new_site, kind):
    site = new_site(kind)
    clients = [site.client() for _ in range(2)]
    for times in (1, 2):
        stale(site)
        for client in clients * 2:
            assert_stock_answers(client)
        site.admin("reindex", if_needed=True)
        for client in clients * 2:
            assert_fast(client)
        log = site.output()
        assert log.count(f"{site.data_file}: index is stale") == times, log
        assert log.count(f"{site.data_file}: index is current") == times, log


def test_a_real_server_repairs_itself_and_says_so_at_the_default_log_level(new_site):
    site = new_site("dc-tdb", REPAIR)
    meter = site.client(options=["ldb_fast:observer=yes"])
    with site.dc.serve() as server:
        caller = OpenLdapCaller(site.dc, server, "Administrator")
        stale(site)
        expected = meter.ask(workload.WITNESSES, fast=False)

        def served_fast():
            before = meter.counters()
            assert difference(expected, caller.ask(workload.WITNESSES)) is None
            return was_fast(meter.counters() - before)

        wait_until(served_fast, "the server's repair")
        site.wait_for_repair()
    log = server.log.read_text()
    assert log.count("index is stale") == 1, log
    assert log.count("index is current") == 1, log
