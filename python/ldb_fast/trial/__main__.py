# SPDX-License-Identifier: LGPL-3.0-or-later
"""Reads a database's path, its smb.conf and a user as JSON, and prints a report or an error."""

from __future__ import annotations

import json
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

import ldb

from ldb_fast import connection, database, plugin
from ldb_fast._native import Error
from ldb_fast.answers import difference, without_moving_values
from ldb_fast.config import PREFIX
from ldb_fast.connection import command_for
from ldb_fast.database import STOCK, Database
from ldb_fast.reports import Accepted

from . import sample, searches
from .callers import Caller, Search

_SECONDS = 300
_TRIES = 20

_OPTIONS = [
    PREFIX + option
    for option in (
        *("accepted code=any", "skip modules=", "shadow=no"),
        *("check sample=0", "top=no", "slow search=0"),
    )
]

_BYPASS_COUNTERS = {
    "acl_memo": "acl_memo_searches",
    "direct": "direct_searches",
    "operational": "operational_searches",
    "paged": "paged_batches",
    "route": "routed_searches",
    "sorted": "sorted_searches",
}


def run(found: Database, user: str | None) -> Accepted:
    db = connection.open_enabled(found, None, _OPTIONS)
    status = plugin.ask(db, "status")
    series = plugin.newer_series()
    if status["left_out"] and not series:
        raise Error(
            f"{found.path}: Samba's stack of modules is not one that ldb-fast knows, "
            "so there is nothing to accept; upgrade ldb-fast"
        )
    plugin.ask(db, "reindex", "if-needed")
    signal.alarm(_SECONDS)
    _require_serving(db, found.path)
    stock = connection.open_database(found, [STOCK])
    before = plugin.counters(db)
    if found.is_dc:
        user = sample.restricted_user(db, found, user)
        count = _compare_dc(found, stock, db, user)
    elif user is None:
        count = _compare(
            found.path, Caller(stock), Caller(db), searches.of_plain_file(db, found.backend)
        )
    else:
        raise Error(f"{found.path}: a plain ldb file has no users; leave the user out")

    _require_serving(db, found.path)
    after = plugin.counters(db)
    wanted = [name for module, name in _BYPASS_COUNTERS.items() if module in status["modules"]]
    for name in ["base_searches", "scoped_searches", *wanted]:
        if after[name] == before[name]:
            raise Error(
                f"{found.path}: ldb-fast left the searches to stock (no {name}), which proves "
                f"nothing; see why with: {command_for('status', found.path)}"
            )
    code = [] if status["left_out"] else status["samba_code"]
    code += [f"series:{series}"] if series else []
    return {
        "path": str(found.path),
        "user": user,
        "searches": count,
        "code": code,
        "changed": False,
    }


def _require_serving(db: ldb.Ldb, path: Path) -> None:
    status = plugin.ask(db, "status")
    if status["switched_off"]:
        raise Error(f"{path}: ldb-fast is switched off; run: {command_for('enable', path)}")
    if any(partition["state"] != "current" for partition in status["partitions"]):
        raise Error(
            f"{path}: a process without ldb-fast keeps writing to it; "
            "stop samba, run this again, and start samba"
        )


def _compare_dc(found: Database, stock: ldb.Ldb, db: ldb.Ldb, user: str) -> int:
    theirs = Caller(connection.open_database(found, [STOCK], user), user)
    ours = Caller(connection.open_enabled(found, user, _OPTIONS), user)
    entries = sample.entries(db, user)
    count = _compare(found.path, theirs, ours, searches.of_dc(db, entries, theirs))
    system = Caller(stock)
    return count + _compare(found.path, system, Caller(db), searches.of_dc(db, entries, system))


def _compare(path: Path, stock: Caller, ours: Caller, wanted: Iterable[Search]) -> int:
    """Each search takes its own short read lock, so a write may come between the two."""
    count = 0
    for search in wanted:
        for _ in range(_TRIES):
            sequence = stock.sequence_number()
            found = _difference(stock, ours, search)
            if found is None or stock.sequence_number() == sequence:
                break
        if found is not None:
            raise Error(
                f"{path}: as {ours.user or 'system'}, {search} is unlike stock's answer ({found}), "
                "so nothing is accepted; upgrade ldb-fast"
            )
        count += 1
    return count


def _difference(stock: Caller, ours: Caller, search: Search) -> str | None:
    expected, got = stock.ask(search), ours.ask(search)
    if difference(expected, got, search.sort) is None:
        return None
    return difference(*without_moving_values(expected, got, stock.ask(search)), search.sort)


def main() -> None:
    path, configfile, user = json.load(sys.stdin)
    try:
        with database.explained(path):
            print(json.dumps(run(database.find(path, configfile), user)))
    except Error as error:
        print(json.dumps({"error": str(error)}))


if __name__ == "__main__":
    main()
