# SPDX-License-Identifier: LGPL-3.0-or-later
"""A database's two folders: one on disk for logs, and one on tmpfs for every derived file.

The plug-in makes the second, and shm/tmpfs.h says how it is named.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
from pathlib import Path

from . import _native, marker
from .database import Database
from .marker import Marker

DEFAULT_TMPFS = "/dev/shm"

# The Debian package makes this, and on purge removes what the links in it lead to.
_RECORDS = Path("/var/lib/ldb-fast")


def choose(found: Database) -> Path:
    """Names the folder on disk. A DC's goes in Samba's cache directory."""
    if found.is_dc and found.config:
        return Path(found.config.cache_directory, "ldb-fast", _key(found.path))
    return _beside(found.path)


def choose_tmpfs(found: Database) -> str:
    """The plug-in uses the default too if this is no tmpfs, and `status` then says so."""
    named = found.settings.get("shm directory", "")
    return named if named.startswith("/") else DEFAULT_TMPFS


def make(wanted: Marker, found: Database) -> None:
    """Makes the folder on disk."""
    folder = Path(wanted.directory)
    owner = found.path.stat()
    folder.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        os.fchown(descriptor, owner.st_uid, owner.st_gid)
        os.fchmod(descriptor, 0o700)
    finally:
        os.close(descriptor)

    record = _RECORDS / _key(found.path)
    shutil.rmtree(record, ignore_errors=True)
    with contextlib.suppress(OSError):  # there is no package, or we are not root
        record.mkdir()
        (record / "marker").symlink_to(marker.path_of(found.path))
        (record / "folder").symlink_to(folder)
        (record / "memory").symlink_to(Path(wanted.tmpfs or DEFAULT_TMPFS, stem(folder)))


def stem(folder: Path) -> str:
    """How the name of the folder on tmpfs starts, given the one on disk."""
    return f"ldb-fast-{_native.hash(os.fsencode(folder)):016x}-"


def in_memory(enabled: Marker) -> list[Path]:
    """Lists the folders on tmpfs: one, and any that earlier databases at this path have left."""
    owner = os.stat(enabled.database).st_uid
    found = []
    for parent in {enabled.tmpfs or DEFAULT_TMPFS, DEFAULT_TMPFS}:
        for path in Path(parent).glob(f"{stem(Path(enabled.directory))}*"):
            with contextlib.suppress(FileNotFoundError):
                status = path.lstat()
                if stat.S_ISDIR(status.st_mode) and status.st_uid == owner:
                    found.append(path)
    return found


def remove(enabled: Marker) -> None:
    """Removes both folders, if `choose` could have named the one on disk: markers get edited."""
    folder, database = Path(enabled.directory), Path(enabled.database)
    in_cache_directory = folder.parts[-2:] == ("ldb-fast", _key(database))
    if not in_cache_directory and folder != _beside(database):
        return
    for memory in in_memory(enabled):
        shutil.rmtree(memory)
    if folder.is_dir() and not folder.is_symlink():
        shutil.rmtree(folder)
    if in_cache_directory:
        with contextlib.suppress(OSError):  # another database still uses it
            folder.parent.rmdir()
    shutil.rmtree(_RECORDS / _key(database), ignore_errors=True)


def is_being_built(memory: Path) -> bool:
    """The plug-in holds this lock for the length of a build."""
    try:
        with (memory / "build.lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def repair_failure(memory: Path) -> str | None:
    """The last line of the last automatic repair. A build that succeeds removes the file."""
    try:
        lines = (memory / "repair.log").read_text(errors="replace").strip().splitlines()
    except OSError:
        return None
    return lines[-1].removeprefix("ldb-fast: ") if lines else None


def _key(database: Path) -> str:
    return hashlib.sha256(os.fsencode(database)).hexdigest()[:16]


def _beside(database: Path) -> Path:
    return Path(f"{database}.fast.d")
