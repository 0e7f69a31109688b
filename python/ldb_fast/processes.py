# SPDX-License-Identifier: LGPL-3.0-or-later
"""Which processes have a database open, and which of them ldb-fast is attached to."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from .reports import Process


def using(database: Path, directory: str | None) -> list[Process]:
    """Lists the other processes that we may inspect: all of them, for root."""
    wanted = database.stat()
    found: list[Process] = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has ended, or is not ours
            if int(process.name) != os.getpid() and _has_open(process, database, wanted):
                name = os.fsdecode((process / "comm").read_bytes()).removesuffix("\n")
                attached = directory is not None and _maps(process, Path(directory, "control"))
                found.append({"pid": int(process.name), "name": name, "attached": attached})
    return sorted(found, key=lambda process: process["pid"])


def _has_open(process: Path, database: Path, wanted: os.stat_result) -> bool:
    for link in (process / "fd").iterdir():
        with contextlib.suppress(OSError):
            # By name first: a stat of somebody's file on a dead network mount would hang.
            if link.readlink().name == database.name and os.path.samestat(link.stat(), wanted):
                return True
    return False


def _maps(process: Path, file: Path) -> bool:
    """A mapping of an earlier, deleted file counts: its process moves over when it next works."""
    return b" " + os.fsencode(os.path.realpath(file)) in (process / "maps").read_bytes()
