# SPDX-License-Identifier: LGPL-3.0-or-later
"""Accepting code of Samba's that ldb-fast has not met, once it is seen to answer alike."""

from __future__ import annotations

import dataclasses
import json
import signal
import subprocess
import sys

from . import connection, database, marker, plugin
from ._native import Error
from .database import Database, Location
from .reports import Accepted

# Earlier names stay, for a server that still runs the code from before an update.
_NAMES_KEPT = 32


def accept(
    url: Location = None, configfile: Location = None, *, user: str | None = None
) -> Accepted:
    """Compares with stock on this directory, and if nothing differs, accepts Samba's code.

    `user` is whose access to compare with; the default is an ordinary user of the domain.
    The database is only read. Connections that are made afterwards use what was accepted, and
    `status` names the processes that need a restart for it.
    """
    found = database.find(url, configfile)
    plugin.require()
    report = _run_trial(found, user)
    if found.is_dc and not report["code"]:
        raise Error(f"{found.path}: this build of Samba cannot be identified; upgrade ldb-fast")
    with database.explained(found.path):
        enabled = marker.read(found.path)
        if enabled is None:
            raise Error(connection.not_enabled(found.path))
        report["changed"] = not set(report["code"]) <= set((enabled.accepted or "").split())
        earlier = [name for name in (enabled.accepted or "").split() if name not in report["code"]]
        names = [*earlier, *report["code"]][-_NAMES_KEPT:]
        marker.write(dataclasses.replace(enabled, accepted=" ".join(names)))
    return report


def _run_trial(found: Database, user: str | None) -> Accepted:
    """In a new process, since this one may hold older code, and unproved code may crash."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "ldb_fast.trial"],
        input=json.dumps([str(found.path), found.configfile, user]),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode == -signal.SIGALRM:
        raise Error(f"{found.path}: the comparison took too long; try again when the DC is idle")
    if done.returncode != 0:
        cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise Error(
            f"{found.path}: the comparison failed ({cause}), so nothing is accepted; "
            "upgrade ldb-fast"
        )
    reply = json.loads(done.stdout.splitlines()[-1])
    if "error" in reply:
        raise Error(reply["error"])
    report: Accepted = reply
    return report
