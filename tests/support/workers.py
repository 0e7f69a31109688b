# SPDX-License-Identifier: LGPL-3.0-or-later
"""Chooses which of a prefork samba's workers takes the next connections."""

import contextlib
import os
import signal
from pathlib import Path

from faults.rig.waiting import wait_until
from ldb_fast.lab.process import process_group

_PREFORKED = ("ldap", "kdc")


class Workers:
    """The LDAP and KDC workers of the samba that `leader` leads. It has `count` of each."""

    def __init__(self, leader, count):
        def all_started():
            found = {_read(pid, "comm").strip(): pid for pid in process_group(leader)}
            pids = [[found.get(f"{name}({n})") for name in _PREFORKED] for n in range(count)]
            return all(map(all, pids)) and pids

        self._pids = wait_until(all_started, "samba's workers")

    @contextlib.contextmanager
    def only(self, number):
        """Stops all others for as long as the block. A worker that has died is an error."""
        others = [pid for n, pids in enumerate(self._pids) if n != number for pid in pids]
        try:
            for pid in others:
                wait_until(lambda pid=pid: _stop_if_idle(pid), "an idle worker", pause=0.001)
            yield
        finally:
            for pid in others:
                os.kill(pid, signal.SIGCONT)


def _stop_if_idle(pid):
    """Anywhere but in its wait for events, a worker may hold a lock that the others need."""
    os.kill(pid, 0)
    call = _read(pid, "syscall")
    if "poll" not in _read(pid, "wchan") or _read(pid, "syscall") != call:
        return False
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: "T (stopped)" in _read(pid, "status"), "a worker to stop", pause=0.0005)
    if _read(pid, "syscall") == call:
        return True
    os.kill(pid, signal.SIGCONT)
    return False


def _read(pid, name):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""
