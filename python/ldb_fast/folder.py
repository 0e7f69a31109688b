# SPDX-License-Identifier: LGPL-3.0-or-later
"""Where a database's derived data is kept: naming, making and removing the places."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
from pathlib import Path

from . import _native, marker
from .database import Database

# The Debian package makes this, and on purge removes what the links in it lead to.
_RECORDS = Path("/var/lib/ldb-fast")


def choose(found: Database) -> Path:
    """A DC's folder goes in Samba's cache directory, which backups leave out."""
    if found.is_dc and found.config:
        return Path(found.config.cache_directory, "ldb-fast", _key(found.path))
    return _beside(found.path)


def make(folder: Path, found: Database) -> None:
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
        (record / "memory").symlink_to(_cache_stem(folder, found))


def remove(folder: Path, database: Path, found: Database | None) -> None:
    """Removes a folder and its caches, if `choose` could have named it: markers get edited."""
    in_cache_directory = folder.parts[-2:] == ("ldb-fast", _key(database))
    if not in_cache_directory and folder != _beside(database):
        return
    stem = _cache_stem(folder, found)
    for cache in stem.parent.glob(f"{stem.name}*"):
        cache.unlink(missing_ok=True)
    if folder.is_dir() and not folder.is_symlink():
        shutil.rmtree(folder)
    if in_cache_directory:
        with contextlib.suppress(OSError):  # another database still uses it
            folder.parent.rmdir()
    shutil.rmtree(_RECORDS / _key(database), ignore_errors=True)


def is_being_built(folder: Path) -> bool:
    """The plug-in holds this lock for the length of a build."""
    try:
        with (folder / "build.lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def repair_failure(folder: Path) -> str | None:
    """The last line of the last automatic repair. A build that succeeds removes the file."""
    try:
        lines = (folder / "repair.log").read_text(errors="replace").strip().splitlines()
    except OSError:
        return None
    return lines[-1].removeprefix("ldb-fast: ") if lines else None


def _key(database: Path) -> str:
    return hashlib.sha256(os.fsencode(database)).hexdigest()[:16]


def _beside(database: Path) -> Path:
    return Path(f"{database}.fast.d")


def _cache_stem(folder: Path, found: Database | None) -> Path:
    """How the paths of the folder's shared-memory files start, if they are not inside it."""
    memory = found.settings.get("shm directory") if found else None
    return Path(memory or "/dev/shm", f"ldb-fast-{_native.hash(os.fsencode(folder)):016x}-")
