# SPDX-License-Identifier: LGPL-3.0-or-later
"""Work for a client process that few tests need. Each function takes its Session first."""

import ctypes
import os
import resource
import time
from pathlib import Path

import ldb

from ldb_fast import plugin
from support import awkward

from . import workload
from .waiting import wait_until


def reindex_in_turns(session, verb, pause):
    """Builds. After each slice but the last, it makes a file and waits until that is gone."""

    def progress(_path, _entries, fraction):
        if fraction < 1:
            pause.touch()
            wait_until(lambda: not pause.exists(), "its turn", pause=0.005)

    session.admin(verb, progress=progress)


def change_mail(session, dns, mail):
    session.db.transaction_start()
    for dn in dns:
        session.replace(dn, "mail", mail)
    session.db.transaction_commit()


def drop_cache(session):
    plugin.ask(session.db, "drop-cache")


def replace_in_file(_session, url, dn, attribute, value):
    """Opens one file by itself, as `ldbmodify -H` does a partition."""
    workload.replace(ldb.Ldb(url, ldb.FLG_DONT_CREATE_DB), dn, attribute, value)


def become(_session, uid):
    ldb.Ldb()  # Loads the plug-in while this process may still read the build folder.
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)


def set_limits(_session, more_bytes, more_seconds):
    """Caps private memory and processor time."""
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[5]) * resource.getpagesize()
    seconds = int(sum(os.times()[:2])) + more_seconds
    resource.setrlimit(resource.RLIMIT_DATA, (used + more_bytes,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds,) * 2)


def fault_outside(_session):
    ctypes.string_at(0)


def fork_idle_child(_session):
    """Returns the pid of a child that ends by itself within a minute."""
    pid = os.fork()
    if pid == 0:
        # Only the pipes to pytest: any other descriptor stays open, as in a server's child.
        for name in os.listdir("/proc/self/fd"):
            if os.path.realpath(f"/proc/self/fd/{name}").endswith("]"):
                os.close(int(name))
        time.sleep(60)
        os._exit(0)
    return pid


def act_as(_session, uid):
    """As smbd does for each request, with the database open. It can go back to root."""
    os.setresuid(0, 0, 0)
    os.setresuid(uid, uid, 0)


def children(_session):
    """Counts zombies too."""
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()


def deny_reading_mail(session, dn):
    mail = awkward.schema_guid(session.db, "mail")
    awkward.add_aces(session.db, dn, f"(OD;;RP;{mail};;AU)")
