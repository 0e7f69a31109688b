# SPDX-License-Identifier: LGPL-3.0-or-later
"""Totals per shape and caller over all of a database's processes, and the index they ask for."""

from __future__ import annotations

import re
from typing import Any

import ldb

from . import connection, database, plugin
from .config import PREFIX
from .database import Database, Location
from .reports import Caller, Saving, Shape, Suggestion, Top, Write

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
    """The plug-in gives no tables if it had no room for them."""
    reply = plugin.ask(db, "top")
    tables = ("shapes", "writes", "clients", "accounts", "services")
    rows = {table: _costliest_first(reply.get(table, [])) for table in tables}
    shapes = [_shape(row) for row in rows["shapes"]]
    texts = {row["hash"]: shape["shape"] for row, shape in zip(rows["shapes"], shapes, strict=True)}
    texts |= {row["hash"]: row["name"] for row in rows["writes"]}
    dropped = reply.get("dropped_from", dict.fromkeys(tables, 0))

    def callers(table: str) -> list[Caller]:
        return [_fields(Caller, row, slowest=texts.get(row["slowest"])) for row in rows[table]]

    return {
        "shapes": shapes,
        "writes": [_fields(Write, row, shape=row["name"]) for row in rows["writes"]],
        "clients": callers("clients"),
        "accounts": callers("accounts"),
        "services": callers("services"),
        "dropped": dropped["shapes"],
        "dropped_from": dropped,
        "suggestion": _suggest(shapes, found),
        "saving": _total_saving(shapes),
    }


def _costliest_first(table: list[Any]) -> list[Any]:
    """Flattens each row that has counted anything, and gives its times in microseconds."""
    rows = [row | row["totals"] for row in table if row["calls"] or row["totals"]["transactions"]]
    for row in rows:
        row |= {f"{key[:-3]}_us": row[key] // 1000 for key in row if key.endswith("_ns")}
    return sorted(rows, key=lambda row: -row["total_us"] - row["held_us"])


def _fields(kind: type, row: Any, **others: object) -> Any:
    """Picks out what a type of report has."""
    row = row | others
    return {key: row[key] for key in kind.__annotations__}


def _shape(row: Any) -> Any:
    scope, bracket, rest = row["name"].partition("(")
    return _fields(
        Shape,
        row,
        shape=bracket + rest,
        scope=scope,
        unindexed=row["unindexed"] or None,
        fallbacks={reason: count for reason, count in row["fallbacks"].items() if count},
        saving=_fields(Saving, row) if row["samples"] else None,
    )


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
