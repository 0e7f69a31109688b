# SPDX-License-Identifier: LGPL-3.0-or-later
"""The level that a DC's running processes have, for a command that must show the same."""

from __future__ import annotations

from . import database, marker, plugin, processes
from .config import PREFIX
from .database import Database
from .reports import Level


def running(found: Database) -> Level | None:
    """Returns the lowest, or None if ldb-fast is in no other process. It opens no database."""
    with database.explained(found.path):
        enabled = marker.read(found.path)
        if enabled is None:
            return None
        return processes.level(processes.using(found.path, processes.Places(enabled.directory)))


def option(level: Level) -> str:
    """Returns the setting that gives a connection this level, on any build and series."""
    series = plugin.newer_series()
    narrow = f"none series:{series}" if series else "none"
    return f"{PREFIX}accepted code={'any' if level == 'full' else narrow}"
