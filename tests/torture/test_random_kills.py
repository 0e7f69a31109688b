# SPDX-License-Identifier: LGPL-3.0-or-later
"""SIGKILL at random moments, for writers, readers and the repair, while the others work on."""

import time

import pytest

from faults.rig.session import Session
from faults.rig.site import assert_fast
from faults.rig.waiting import wait_until
from torture.actions import keep_repairing

# One reader has each answer compared with stock's, under the same lock.
ROLES = (
    (Session.keep_writing, (), 0.01),
    (Session.keep_writing, (), 0.01),
    (Session.keep_reading, (), 0.002),
    (Session.keep_reading, ("ldb_fast:check sample=1",), 0.002),
    (keep_repairing, (), 0.05),
)


def start(site, board, role):
    work, options, pause = role
    client = site.client(options=options)
    client.connect()
    client.start(work, board, pause)
    return client


@pytest.mark.parametrize(
    ("kind", "kills"), [("plain-tdb", 1000), ("plain-mdb", 300), ("dc-tdb", 150), ("dc-mdb", 150)]
)
def test_kills_under_load(new_site, rng, report, kind, kills):
    site = new_site(kind)
    board = site.board()
    clients = [start(site, board, role) for role in ROLES]
    for _ in range(kills):
        time.sleep(rng.random() * 0.04)
        at = rng.randrange(len(ROLES))
        if not clients[at].is_busy():
            pytest.fail(f"a client stopped by itself: {clients[at].result()}")
        clients[at].kill()
        clients[at] = start(site, board, ROLES[at])
    reached = board.latest()
    wait_until(lambda: board.latest() > reached + 2, "the writers to go on")
    board.close()
    for client in clients:
        client.result()

    survivor = clients[2]
    counts = survivor.counters()
    assert counts["mismatches"] == 0, site.output()
    assert min(counts["scoped_searches"], counts["checks"]) > kills, dict(counts)
    assert survivor.generation() == board.latest()
    survivor.compare()
    site.admin("reindex", if_needed=True)
    assert_fast(survivor)
    site.assert_sound()
    report(
        f"{kills} kills, {board.latest()} commits, {counts['scoped_searches']} fast searches, "
        f"{counts['checks']} checked against stock, {counts['fallback:store']} left to stock"
    )
