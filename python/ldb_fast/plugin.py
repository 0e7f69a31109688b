# SPDX-License-Identifier: LGPL-3.0-or-later
"""Speaking to the plug-in that libldb loaded into this process."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable
from typing import Any

import ldb

from . import _native
from ._native import Error
from .reports import About

Progress = Callable[[str, int, float], object]
"""Is told the file, the entries done so far and the fraction done. It may raise to stop."""


def about() -> About | None:
    """Describes the plug-in, or returns None if libldb has not loaded it."""
    reply = _native.call(None, "about")
    return None if reply is None else json.loads(reply)


def why_unusable() -> str | None:
    """Says why the plug-in cannot work in this process, if it cannot."""
    plugin = about()
    if plugin is None:
        return _why_not_loaded()
    if not plugin["fits"]:
        return (
            f"ldb_fast.so: does not fit this libldb ({plugin['reason']}); "
            "upgrade Samba if it is too old, or else rebuild and reinstall the latest ldb-fast; "
            "then restart samba"
        )
    return None


def _why_not_loaded() -> str:
    for folder in os.environ.get("LDB_MODULES_PATH", _native.STOCK_MODULES).split(":"):
        path = os.path.join(folder, "ldb_fast.so")
        if os.path.lexists(path):
            try:
                ctypes.CDLL(path, os.RTLD_NOW)
            except OSError as error:
                return (
                    f"{path}: is installed, but does not load "
                    f"({str(error).removeprefix(f'{path}: ')}); "
                    "rebuild and reinstall ldb-fast, then restart samba"
                )
    return (
        "ldb_fast.so: libldb has not loaded it; install it, "
        'or in a source tree run: eval "$(./run env)"'
    )


def require() -> None:
    if reason := why_unusable():
        raise Error(reason)


def newer_series() -> str | None:
    """Returns the running series, if it is newer than those that the plug-in knows."""
    plugin = about()
    return plugin["samba_series"] if plugin and plugin.get("series_is_newer") else None


def is_attached(db: ldb.Ldb) -> bool:
    return _native.call(db, "counters") is not None


def ask(
    db: ldb.Ldb, verb: str, argument: str | None = None, progress: Progress | None = None
) -> Any:
    """Sends a verb to the plug-in behind `db`, and returns its reply."""
    reply = _native.call(db, verb, argument, progress)
    if reply is None:
        require()
        raise Error("this connection is on bare stock; run `ldb-fast enable`, then connect again")
    return json.loads(reply)


def counters(db: ldb.Ldb) -> dict[str, int]:
    """Returns the counts of all the database's processes, fallbacks as "fallback:<reason>"."""
    reply = ask(db, "counters")
    fallbacks = {f"fallback:{reason}": count for reason, count in reply["fallbacks"].items()}
    return {**reply["counters"], **fallbacks}
