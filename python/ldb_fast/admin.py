# SPDX-License-Identifier: LGPL-3.0-or-later
"""Switching ldb-fast on and off for a database, and building and checking its stores."""

from __future__ import annotations

import contextlib
import dataclasses
from pathlib import Path

from . import connection, database, folder, marker, plugin
from ._native import Error
from .database import Database, Location
from .marker import Marker
from .plugin import Progress
from .reports import Enabled, Reindexed, Verified


def enable(
    url: Location = None,
    configfile: Location = None,
    progress: Progress | None = None,
    *,
    shadow: bool = False,
) -> Enabled:
    """Enables a database and builds what is missing. A first try that fails leaves nothing.

    It also clears a switch-off. A server that is already running needs one restart.
    After that, each call moves its processes into shadow mode or out of it.
    """
    found = database.find(url, configfile)
    plugin.require()
    with database.explained(found.path):
        wanted = _marker_for(found, config_was_given=configfile is not None)
        wanted = dataclasses.replace(wanted, shadow=shadow)
        earlier = marker.read(found.path)
        if earlier is not None:
            wanted = dataclasses.replace(wanted, accepted=earlier.accepted)
        if earlier is not None and _has_moved(earlier, wanted):
            _take_down(found.path, found)
            earlier = None
        try:
            folder.make(wanted, found)
            if wanted != earlier:
                marker.write(wanted)
            db = connection.open_to_switch(found)
            changed = wanted != earlier or bool(plugin.ask(db, "status")["switched_off"])
            plugin.ask(db, "switch-on", "shadow" if shadow else None)
            built: Reindexed = plugin.ask(db, "reindex", "if-needed", progress)
        except BaseException:
            if earlier is None:
                with contextlib.suppress(OSError, Error):
                    _take_down(found.path, found)
            raise
    return {"partitions": built["partitions"], "changed": changed}


def disable(url: Location = None, configfile: Location = None) -> bool:
    """Sends every process back to stock, and removes the derived data.

    It needs neither the plug-in nor a sound store. Returns whether the database was enabled.
    """
    path = database.real_path(url, configfile)
    with database.explained(path):
        was_enabled = marker.read(path) is not None
        try:
            found = database.find(path, configfile)
        except Error:
            if not was_enabled:
                raise
            found = None
        _take_down(path, found)
    return was_enabled


def reindex(
    url: Location = None,
    configfile: Location = None,
    progress: Progress | None = None,
    *,
    if_needed: bool = False,
    wait: bool = True,
) -> Reindexed:
    """Rebuilds the stores, or with `if_needed` only those that are not current.

    One build runs at a time. Without `wait`, this does nothing while another is running.
    """
    found = database.find(url, configfile)
    db = connection.open_enabled(found)
    with database.explained(found.path):
        enabled = marker.read(found.path)
        if not wait and enabled and any(map(folder.is_being_built, folder.in_memory(enabled))):
            return {"partitions": []}
    built: Reindexed = plugin.ask(db, "reindex", "if-needed" if if_needed else None, progress)
    return built


def verify(
    url: Location = None, configfile: Location = None, progress: Progress | None = None
) -> Verified:
    """Checks all the derived data against the database, and changes nothing."""
    db = connection.open_enabled(database.find(url, configfile))
    verified: Verified = plugin.ask(db, "verify", None, progress)
    return verified


def drop_cache(url: Location = None, configfile: Location = None) -> None:
    """Empties the shared entry caches, so that the next searches run cold."""
    plugin.ask(connection.open_enabled(database.find(url, configfile)), "drop-cache")


def reset_counters(url: Location = None, configfile: Location = None) -> None:
    """Starts the counts that `status` reports from zero."""
    plugin.ask(connection.open_enabled(database.find(url, configfile)), "counters-reset")


def _marker_for(found: Database, config_was_given: bool) -> Marker:
    if found.is_dc and found.config and not config_was_given:
        described = Path(found.config.sam_path).resolve()
        if described != found.path:
            raise Error(
                f"{found.configfile}: is for {described}, not {found.path}; "
                "name this DC's smb.conf with --configfile"
            )
    wanted = _usual_marker(found)
    for path in (wanted.database, wanted.directory, wanted.configfile or ""):
        if "\n" in path or "\r" in path:
            raise Error(f"{path!r}: has a line break in its name; rename it")
    return wanted


def _usual_marker(found: Database) -> Marker:
    directory, tmpfs = folder.choose(found), folder.choose_tmpfs(found)
    return Marker(str(found.path), str(directory), found.configfile, tmpfs)


def _has_moved(earlier: Marker, wanted: Marker) -> bool:
    return earlier.directory != wanted.directory or earlier.tmpfs not in (None, wanted.tmpfs)


def _take_down(path: Path, found: Database | None) -> None:
    """Removing the marker is what disables, so it comes first. The rest is to tidy up."""
    enabled = marker.read(path)
    marker.remove(path)
    if enabled is not None and found is not None:
        # Running processes go to stock at once, and idle ones give their memory back.
        with contextlib.suppress(Error):
            plugin.ask(connection.open_disabled(found, enabled), "switch-off")
    if enabled is not None:
        folder.remove(enabled)
    if found is not None:
        folder.remove(_usual_marker(found))
