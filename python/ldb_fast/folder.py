# SPDX-License-Identifier: LGPL-3.0-or-later
"""The folder that holds a database's derived data: its name, making it, and removing it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

from .database import Database

SHARED_MEMORY = Path("/dev/shm")

# Where an installed package looks for enabled databases when it is upgraded or purged.
REGISTRY = Path("/var/lib/ldb-fast")


def key(database: Path) -> str:
    return hashlib.sha256(os.fsencode(database)).hexdigest()[:16]


def choose(found: Database) -> Path:
    """A DC's goes in Samba's cache directory, which backups leave out."""
    if not found.is_dc:
        return Path(f"{found.path}.fast.d")
    return Path(os.path.abspath(found.config.get("cache directory")), "ldb-fast", key(found.path))


def make(folder: Path, database: Path) -> None:
    owner = database.stat()
    folder.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        os.fchown(descriptor, owner.st_uid, owner.st_gid)
        os.fchmod(descriptor, 0o700)
    finally:
        os.close(descriptor)
    with contextlib.suppress(OSError):  # there is no package, or we are not root
        (REGISTRY / key(database)).symlink_to(database)


def remove(folder: Path, database: Path) -> None:
    """Removes a folder that `choose` could have named. A marker may have been edited."""
    beside = folder == Path(f"{database}.fast.d")
    if not beside and folder.parts[-2:] != ("ldb-fast", key(database)):
        return
    if folder.is_dir() and not folder.is_symlink():
        shutil.rmtree(folder)
    if not beside:
        with contextlib.suppress(OSError):  # another database still uses it
            folder.parent.rmdir()


def forget(database: Path) -> None:
    with contextlib.suppress(OSError):
        (REGISTRY / key(database)).unlink()
