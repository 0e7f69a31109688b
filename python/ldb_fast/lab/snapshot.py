# SPDX-License-Identifier: LGPL-3.0-or-later
"""A consistent private copy of somebody's database, which may be in use."""

from __future__ import annotations

import subprocess
from pathlib import Path

import ldb

from ldb_fast import levels, marker, plugin
from ldb_fast.database import STOCK, Database

from .process import LabError, last_line


def take(original: Database, folder: Path) -> tuple[str, str | None]:
    """Copies a DC's sam.ldb or a plain file into a folder. Returns its path and its smb.conf.

    The original is not changed, but its writers wait while it is copied. The copy has the
    original's settings and level, and shares no derived data with it.
    """
    path = original.path
    sources = [path]
    if original.is_dc:
        beside = (path.with_name(f"{path.name}.d"), path.with_name("encrypted_secrets.key"))
        sources += filter(Path.exists, beside)
    private = folder / "private"
    private.mkdir(mode=0o700)

    # Every writer to a DC locks sam.ldb itself, so that one lock holds all partitions still.
    try:
        db = ldb.Ldb(original.url, ldb.FLG_DONT_CREATE_DB, ["modules:", STOCK])
        db.transaction_start()
    except ldb.LdbError as error:
        raise LabError(f"{path}: cannot lock it ({error.args[1]}); run as its owner") from error
    try:
        # In another process, since closing a file here would drop our lock on it.
        copied = subprocess.run(
            ["cp", "-RL", "--reflink=auto", *sources, private], capture_output=True, text=True
        )
    finally:
        db.transaction_cancel()
    if copied.returncode != 0:
        cause = last_line(copied.stderr)
        raise LabError(f"{path}: cannot copy it ({cause}); set TMPDIR to a folder with room")

    config = original.configfile and _write_config(original, folder)
    return str(private / path.name), config


def _write_config(original: Database, folder: Path) -> str:
    lines = ["[global]", f"include = {original.configfile}"]
    lines += ["[global]", f"private dir = {folder}/private"]
    for setting in ("cache directory", "lock directory"):
        lines.append(f"{setting} = {folder}")
    # The question is how fast ldb-fast would answer, even on a DC that only shadows today.
    lines += ["ldb_fast:shadow = no", "ldb_fast:check sample = 0", "ldb_fast:slow search = 0"]
    # A newer series has nothing to show until it is accepted, and that gives the full level.
    if level := levels.running(original) or ("full" if plugin.newer_series() else None):
        lines.append(levels.option(level))
    elif (enabled := marker.read(original.path)) and enabled.accepted:
        configured = original.settings.get("accepted code", "")
        lines.append(f"ldb_fast:accepted code = {configured} {enabled.accepted}")
    config = folder / "smb.conf"
    config.write_text("\n".join(lines) + "\n")
    return str(config)
