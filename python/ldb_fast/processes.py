# SPDX-License-Identifier: LGPL-3.0-or-later
"""Which processes have a database open, and which of them ldb-fast is attached to."""

from __future__ import annotations

import collections
import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from . import _native, folder
from .reports import Level, Mode, Process


class Places(NamedTuple):
    """An enabled database's folders, on disk and on tmpfs. Without the second, any will do."""

    directory: str
    memory: str | None = None


def using(
    database: Path, places: Places | None, in_shadow: bool = False, settings_hash: int = 0
) -> list[Process]:
    """Lists the other processes that we may inspect: all of them, for root.

    `in_shadow` is what `enable` asked for, and `settings_hash` is smb.conf's, if it applies.
    """
    wanted = database.stat()
    found: list[Process] = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has ended, or is not ours
            if int(process.name) != os.getpid() and _has_open(process, database, wanted):
                found.append(_describe(process, places, in_shadow, settings_hash))
    return sorted(found, key=lambda process: process["pid"])


def level(processes: Iterable[Process]) -> Level | None:
    """The lowest that any of them has, or None if none is attached."""
    levels = {process["level"] for process in processes}
    return "narrow" if "narrow" in levels else "full" if "full" in levels else None


def summary(processes: Iterable[Process]) -> str:
    """Counts them by name, such as "ldap x5, smbd (812)". Only one that is alone has its PID."""
    pids = collections.defaultdict(list)
    for process in processes:
        # Samba's prefork processes are ldap[master], ldap(0) and so on, cut at 15 bytes.
        name = re.sub(r"^(?:task|tfork)?\[(\w+).*|(?<=\w)[(\[].*", r"\1", process["name"])
        pids[name].append(process["pid"])
    return ", ".join(
        f"{name} x{len(group)}" if group[1:] else f"{name} ({group[0]})"
        for name, group in pids.items()
    )


def _describe(process: Path, places: Places | None, in_shadow: bool, settings_hash: int) -> Process:
    name = os.fsdecode((process / "comm").read_bytes()).removesuffix("\n")
    maps = (process / "maps").read_bytes()
    labels = _labels(maps, places) if places else []
    mode: Mode | None = None
    its_level: Level | None = None
    if labels and places:
        its_level = "narrow" if _label_start(places) + b"narrow" in maps else "full"
        shadows = {"yes": True, "no": False, "enable": in_shadow}
        mode = "shadow" if any(shadows[shadow] for shadow, _ in labels) else "serve"
    hashes = {settings for _, settings in labels}
    return {
        "pid": int(process.name),
        "name": name,
        "attached": bool(labels),
        "mode": mode,
        "level": its_level,
        "settings_differ": bool(settings_hash and hashes - {0, settings_hash}),
    }


def _has_open(process: Path, database: Path, wanted: os.stat_result) -> bool:
    for link in (process / "fd").iterdir():
        with contextlib.suppress(OSError):
            # By name first: a stat of somebody's file on a dead network mount would hang.
            if link.readlink().name == database.name and os.path.samestat(link.stat(), wanted):
                return True
    return False


def _label_start(places: Places) -> bytes:
    return b"/memfd:ldb-fast:%016x:" % _native.hash(os.fsencode(places.directory))


def _labels(maps: bytes, places: Places) -> list[tuple[str, int]]:
    """Reads what folder/label.h describes. A process that is not attached has none."""
    # A mapping of an earlier, deleted file counts: its process moves over when it next works.
    any_name = f"{folder.stem(Path(places.directory))}[-0-9a-f]+"
    name = Path(places.memory).name if places.memory else any_name
    if not re.search(rf"/{name}/control|/{any_name}/control \(deleted\)".encode(), maps):
        return []
    found = re.findall(_label_start(places) + rb"(yes|no|enable):([0-9a-f]{16})", maps)
    return [(shadow.decode(), int(settings, 16)) for shadow, settings in found]
