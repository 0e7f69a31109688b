# SPDX-License-Identifier: LGPL-3.0-or-later
"""The file DB.fast, which enables the database DB and says where its derived data is."""

from __future__ import annotations

import contextlib
import os
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from . import _native


@dataclass(frozen=True)
class Marker:
    database: str
    directory: str
    configfile: str | None = None
    tmpfs: str | None = None
    """Where the folder of derived files is made."""
    accepted: str | None = None
    """The code of Samba's that `accept` has compared, as names with spaces between."""
    shadow: bool = False


def path_of(database: Path) -> Path:
    return Path(f"{database}.fast")


def read(database: Path) -> Marker | None:
    """Returns the marker that enables `database`, as the plug-in reads it.

    One that was copied along with the database names another path, and enables nothing.
    """
    try:
        fields = _native.marker(os.fsencode(database))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path_of(database))) from None
    if fields is None:
        return None
    configfile, tmpfs, accepted = (os.fsdecode(text) if text else None for text in fields[1:4])
    return Marker(str(database), os.fsdecode(fields[0]), configfile, tmpfs, accepted, fields[4])


def write(marker: Marker) -> None:
    """Puts the marker in place in one step, for the database's owner alone to write."""
    database = Path(marker.database)
    model = database.stat()
    fields = asdict(marker) | {"shadow": marker.shadow and "yes"}
    text = "".join(f"{name} = {value}\n" for name, value in fields.items() if value)
    descriptor, draft = tempfile.mkstemp(prefix=f"{database.name}.fast.", dir=database.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(os.fsencode(text))
            file.flush()
            os.fchown(descriptor, model.st_uid, model.st_gid)
            os.fchmod(descriptor, model.st_mode & 0o644)
            os.fsync(descriptor)
        os.replace(draft, path_of(database))
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def remove(database: Path) -> None:
    path_of(database).unlink(missing_ok=True)
