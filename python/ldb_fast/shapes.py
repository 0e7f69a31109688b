# SPDX-License-Identifier: LGPL-3.0-or-later
"""Totals per search shape over all of a database's processes, and the index they ask for."""

from __future__ import annotations

import re

import ldb

from . import connection, database, plugin
from .config import PREFIX
from .database import Database, Location
from .reports import Shape, Suggestion, Top


def top(url: Location = None, configfile: Location = None) -> Top:
    """Returns the totals since `enable` or `reset_top`, costliest shape first."""
    found = database.find(url, configfile)
    return read_top(connection.open_enabled(found), found)


def reset_top(url: Location = None, configfile: Location = None) -> None:
    plugin.ask(connection.open_enabled(database.find(url, configfile)), "top-reset")


def read_top(db: ldb.Ldb, found: Database) -> Top:
    reply = plugin.ask(db, "top")
    shapes = sorted(reply["shapes"], key=lambda shape: -shape["total_us"])
    return {"shapes": shapes, "dropped": reply["dropped"], "suggestion": _suggest(shapes, found)}


def _suggest(shapes: list[Shape], found: Database) -> Suggestion | None:
    """Picks the attribute whose missing index has cost the most time."""
    groups: dict[str, list[Shape]] = {}
    for shape in shapes:
        # Clients choose these names, and the suggestion is to be pasted into smb.conf.
        if re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", shape["unindexed"] or ""):
            groups.setdefault(str(shape["unindexed"]).lower(), []).append(shape)
    if not groups:
        return None
    costliest = max(groups.values(), key=lambda group: sum(s["total_us"] for s in group))
    attribute = str(costliest[0]["unindexed"])
    return {
        "attribute": attribute,
        "setting": _setting(attribute, costliest, found),
        "calls": sum(shape["calls"] for shape in costliest),
        "total_us": sum(shape["total_us"] for shape in costliest),
    }


def _setting(attribute: str, shapes: list[Shape], found: Database) -> str:
    """A later line in smb.conf replaces an earlier one, so keep what is already listed."""

    def listed(name: str) -> list[str]:
        return re.findall(r'[^\s,;"]+', found.settings.get(name, ""))

    def line(name: str, *added: str) -> str:
        others = [word for word in listed(name) if word.lower() != attribute.lower()]
        return " ".join([PREFIX + name, "=", *others, *added])

    if attribute.lower() in (word.lower() for word in listed("no index")):
        return line("no index")
    leading_wildcard = re.compile(rf"\({attribute}=\*[^)]", re.IGNORECASE)
    if any(leading_wildcard.search(shape["shape"]) for shape in shapes):
        return line("infix index", attribute)
    return line("index", attribute)
