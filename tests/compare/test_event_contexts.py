# SPDX-License-Identifier: LGPL-3.0-or-later
"""A request's event context has no epoll descriptor, and every other context keeps its own."""

import subprocess
import sys
from pathlib import Path

import pytest

from ldb_fast.lab.services import private_network
from support.twins import SETTINGS, WORKERS
from support.workers import Workers

# An iterator keeps its request, and so that request's event context.
COUNT_DESCRIPTORS = """
import os, sys, ldb, ldb_fast

def grown_by(make):
    before = len(os.listdir("/proc/self/fd"))
    kept = make()
    return len(os.listdir("/proc/self/fd")) - before

db = ldb_fast.connect(sys.argv[1], options=sys.argv[2:])
db.search()
print(grown_by(db.search_iterator), grown_by(ldb.Ldb))
"""


@pytest.mark.parametrize(
    ("options", "for_a_request"),
    [([], 0), (["ldb_fast:skip modules=cheap_events"], 1), (["ldb_fast:mode=off"], 1)],
)
def test_only_a_request_goes_without_epoll(options, for_a_request, plain_file):
    subprocess.run(["ldb-fast", "enable", "-H", plain_file], check=True, capture_output=True)
    command = [sys.executable, "-c", COUNT_DESCRIPTORS, plain_file, *options]
    assert subprocess.check_output(command, text=True).split() == [str(for_a_request), "1"]


def test_every_process_of_a_dc_waits_in_epoll(own_dc):
    dc = own_dc(settings=SETTINGS)
    with private_network(), dc.serve(model="prefork", services=("ldap", "kdc")) as server:
        Workers(server.pid, WORKERS)
        loops = {}
        for pid in server.pids():
            name = Path(f"/proc/{pid}/comm").read_text().strip()
            if not name.startswith("tfork"):
                loops[name] = any(map(_watches, Path(f"/proc/{pid}/fdinfo").iterdir()))
    assert {"ldap(0)", "ldap(1)", "kdc(1)"} < loops.keys()
    assert all(loops.values()), loops


def _watches(fdinfo):
    """Whether it is an epoll descriptor that has others in it."""
    try:
        return "tfd:" in fdinfo.read_text()
    except FileNotFoundError:
        return False
