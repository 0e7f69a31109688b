# SPDX-License-Identifier: LGPL-3.0-or-later
"""A DC of 10,000 users, served by samba and in steady use, gets its store back within a minute."""

import time

import pytest

from faults.rig import damage, workload
from faults.rig.fixtures import REPAIR
from faults.rig.session import Session
from faults.rig.site import assert_fast, was_fast
from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER, Directory
from support.answers import SUB, Search
from support.callers import OpenLdapCaller
from torture.actions import change_everyone, reindex_with_a_pause

LARGE = Directory(users=10_000)
LOGIN = Search(BASE_DN, SUB, "(&(objectClass=user)(sAMAccountName=user9999))", ("sn",))


@pytest.fixture
def large_site(new_site, templates):
    template = templates.filled("large", "tdb", LARGE.load)
    return new_site("dc-tdb", REPAIR | {"ldb_fast:cache size": "256M"}, template=template)


def test_back_at_full_speed_within_a_minute(large_site, report):
    site = large_site
    meter = site.client(options=["ldb_fast:observer=yes"])
    causes = {
        "stale": site.write_without_plugin,
        "missing": lambda: [path.unlink() for path in damage.files(site, "store")],
        "damaged": lambda: [damage.overwrite(path) for path in damage.files(site, "store")],
    }
    with site.dc.serve(model="prefork") as server:
        caller = OpenLdapCaller(site.dc, server, READER)
        board, writer = site.board(), site.client()
        writer.start(Session.keep_writing, board, pause=0.05)
        wait_until(lambda: board.latest() >= 40, "commits")
        board.close()
        report(f"with no repair running: longest commit {writer.result()[1] * 1000:.0f} ms")
        for name, cause in causes.items():
            board, writer = site.board(), site.client()
            writer.write()
            old = site.partition()["store_path"]
            cause()
            start, waits = time.monotonic(), []
            writer.start(Session.keep_writing, board, pause=0.05)
            wait_until(
                lambda waits=waits, old=old: (
                    search_once(caller, meter, waits) and site.partition()["store_path"] != old
                ),
                f"the repair of a {name} store",
                seconds=60,
                pause=0.005,
            )
            took = time.monotonic() - start
            board.close()
            commits, longest_write = writer.result()
            assert commits > 0
            site.wait_for_repair()
            report(
                f"{name}: fast again after {took:.1f} s and {commits} commits; longest search "
                f"{max(waits) * 1000:.0f} ms, longest commit {longest_write * 1000:.0f} ms"
            )
    assert_fast(meter, workload.PROBES[:4])
    site.assert_sound()


def test_a_bulk_change_during_a_build(large_site, report):
    """Every posting that the build had in hand must be removed again, a slice at a time."""
    site = large_site
    builder, writer, board = site.client(), site.client(), site.board()
    pause = site.folder / "pause"
    builder.start(reindex_with_a_pause, site.data_file, pause)
    wait_until(pause.exists, "most entries to be read")
    writer.call(change_everyone, LARGE)
    writer.start(Session.keep_writing, board, pause=0.02)
    wait_until(lambda: board.latest() > 0, "a commit")
    pause.unlink()
    builder.result()
    board.close()
    commits, longest = writer.result()
    report(f"{commits} commits, the longest {longest * 1000:.0f} ms")
    assert_fast(writer, workload.PROBES[:4])
    site.assert_sound()


def search_once(caller, meter, waits):
    """Returns whether the fast path answered."""
    before, start = meter.counters(), time.monotonic()
    (entry,) = caller.ask(LOGIN).entries
    waits.append(time.monotonic() - start)
    assert entry.text("sn") == "S9999"
    return was_fast(meter.counters() - before)
