# SPDX-License-Identifier: LGPL-3.0-or-later
"""Totals per shape and caller over all of a database's processes, and the index they ask for."""

from __future__ import annotations

import re

import ldb

from . import connection, database, plugin
from .config import PREFIX
from .database import Database, Location
from .reports import Saving, Shape, Suggestion, Top

# An index costs every write something. So it takes this many searches that read this many
# entries in vain, and took this share of all searches' time.
_LEAST_CALLS = 10
_LEAST_WASTED = 10_000
_LEAST_SHARE = 0.05


def top(url: Location = None, configfile: Location = None) -> Top:
    """Returns the totals since `enable` or `reset_top`, costliest first."""
    found = database.find(url, configfile)
    return read_top(connection.open_enabled(found), found)


def reset_top(url: Location = None, configfile: Location = None) -> None:
    plugin.ask(connection.open_enabled(database.find(url, configfile)), "top-reset")


def read_top(db: ldb.Ldb, found: Database) -> Top:
    totals: Top = plugin.ask(db, "top")
    totals["shapes"].sort(key=lambda shape: -shape["total_us"])
    totals["writes"].sort(key=lambda write: -write["held_us"])
    for callers in (totals["clients"], totals["accounts"], totals["services"]):
        callers.sort(key=lambda caller: -caller["total_us"] - caller["held_us"])
    totals["suggestion"] = _suggest(totals["shapes"], found)
    totals["saving"] = _total_saving(totals["shapes"])
    return totals


def _total_saving(shapes: list[Shape]) -> Saving | None:
    savings = [shape["saving"] for shape in shapes if shape["saving"]]
    if not savings:
        return None
    return {
        "samples": sum(saving["samples"] for saving in savings),
        "stock_us": sum(saving["stock_us"] for saving in savings),
        "our_us": sum(saving["our_us"] for saving in savings),
    }


def _time(shapes: list[Shape]) -> int:
    return sum(shape["total_us"] for shape in shapes)


def _matters(group: list[Shape], shapes: list[Shape]) -> bool:
    wasted = sum(shape["entries_read"] - shape["entries_returned"] for shape in group)
    return (
        sum(shape["calls"] for shape in group) >= _LEAST_CALLS
        and wasted >= _LEAST_WASTED
        and _time(group) >= _LEAST_SHARE * _time(shapes)
    )


def _suggest(shapes: list[Shape], found: Database) -> Suggestion | None:
    """Picks the attribute whose missing index has cost the most time, if that matters."""
    groups: dict[str, list[Shape]] = {}
    for shape in shapes:
        # Clients choose these names, and the suggestion is to be pasted into smb.conf.
        if re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", shape["unindexed"] or ""):
            groups.setdefault(str(shape["unindexed"]).lower(), []).append(shape)
    mattering = [group for group in groups.values() if _matters(group, shapes)]
    if not mattering:
        return None
    costliest = max(mattering, key=_time)
    attribute = str(costliest[0]["unindexed"])
    return {
        "attribute": attribute,
        "setting": _setting(attribute, costliest, found),
        "calls": sum(shape["calls"] for shape in costliest),
        "total_us": _time(costliest),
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
