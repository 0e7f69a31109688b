# SPDX-License-Identifier: LGPL-3.0-or-later
"""The file DB.fast, which enables the database DB and says where its derived data is."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

_LONGEST = 20480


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
    """Returns the marker that enables `database`, by the same rules as the plug-in.

    One that was copied along with the database names another path, and enables nothing.
    """
    path = path_of(database)
    try:
        found = path.lstat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(found.st_mode) or found.st_uid not in (0, database.stat().st_uid):
        return None
    if found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return None
    with path.open("rb") as file:
        text = os.fsdecode(file.read(_LONGEST))
    fields = dict(re.findall(r"^(\w+)[ =]+(/[^\r\n]*)", text, re.MULTILINE))
    if fields.get("database") != str(database) or "directory" not in fields:
        return None
    words = dict(re.findall(r"^(accepted|shadow)[ =]+([^\r\n]*)", text, re.MULTILINE))
    return Marker(
        fields["database"],
        fields["directory"],
        fields.get("configfile"),
        fields.get("tmpfs"),
        words.get("accepted"),
        words.get("shadow") == "yes",
    )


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
