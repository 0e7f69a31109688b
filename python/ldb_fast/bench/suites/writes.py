# SPDX-License-Identifier: LGPL-3.0-or-later
"""What keeping the derived data costs: each kind of write, building it, and its size."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import ldb

import ldb_fast
from ldb_fast.lab.directory import BIG_GROUP, Person, department_dn

from ..measure import FEWEST_SAMPLES, Effort, clock, in_turn
from ..memory import MEGABYTE
from ..plan import Plan
from ..results import Comparison, Figure, Table
from ..rows import LOCAL
from ..testbed import Testbed

ROWS = ("size", "write", "build")

_BATCH = 3

Write = Callable[[ldb.Ldb, Person], Callable[[], object]]
"""Prepares one write about a person, which is its own transaction."""


def run(bed: Testbed, plan: Plan) -> Table:
    table = Table("writes", f"Writes, and building the indexes, on {bed.title}")
    with bed.copy() as theirs, bed.copy() as ours:
        plan.notify("enabling a copy")
        ours.enable()
        stock = theirs.connect(fast=False)
        if plan.wants("size"):
            table.figures.append(_size(ours))
        if plan.wants("write"):
            table.comparisons += _writes(stock, ours, plan)
        if plan.wants("build"):
            plan.notify("building, against stock's reindex")
            timing = in_turn(
                lambda: clock([lambda: _stock_reindex(stock)])[0],
                lambda: build_seconds(ours),
                Effort(FEWEST_SAMPLES),
            )
            note = "against stock's own reindex"
            table.comparisons.append(Comparison("build", LOCAL, timing, "cost", note=note))
    return table


def build_seconds(bed: Testbed) -> float:
    return clock([lambda: ldb_fast.reindex(bed.url, bed.configfile)])[0]


def store_bytes(bed: Testbed) -> int:
    return sum(
        part["store_bytes"] for part in ldb_fast.status(bed.url, bed.configfile)["partitions"]
    )


def _size(bed: Testbed) -> Figure:
    files = [Path(bed.url), *Path(bed.url + ".d").glob("*.ldb")]
    database = sum(file.stat().st_size for file in files) / MEGABYTE
    note = "stock's figure is the database"
    return Figure("size of the indexes", store_bytes(bed) / MEGABYTE, "MB", database, note)


def _stock_reindex(db: ldb.Ldb) -> None:
    """Does what `samba-tool dbcheck --reindex` does."""
    db.modify_ldif(
        "dn: @ATTRIBUTES\nchangetype: modify\n"
        "add: force_reindex\nforce_reindex: NONE\n-\n"
        "delete: force_reindex\nforce_reindex: NONE\n"
    )


def change(db: ldb.Ldb, dn: str, flag: int, attribute: str, value: str) -> Callable[[], object]:
    msg = ldb.Message(ldb.Dn(db, dn))
    msg[attribute] = ldb.MessageElement(value, flag, attribute)
    return functools.partial(db.modify, msg)


def _moved(person: Person) -> str:
    return f"CN=moved {person.name},{department_dn(0)}"


# In this order, each acts on the people that the one before left.
WRITES: dict[str, Write] = {
    "add": lambda db, person: functools.partial(db.add, person.entry()),
    "modify": lambda db, person: change(
        db, person.dn, ldb.FLAG_MOD_REPLACE, "displayName", f"Changed {person.surname}"
    ),
    "rename": lambda db, person: functools.partial(db.rename, person.dn, _moved(person)),
    "add to the big group": lambda db, person: change(
        db, BIG_GROUP, ldb.FLAG_MOD_ADD, "member", _moved(person)
    ),
    "delete": lambda db, person: functools.partial(db.delete, person.dn),
}


def _writes(stock: ldb.Ldb, bed: Testbed, plan: Plan) -> list[Comparison]:
    db = bed.connect(fast=True, settings={**plan.settings, "ldb_fast:auto repair": "no"})
    count = (plan.samples + 1) * _BATCH
    numbers = range(bed.directory.users, bed.directory.users + count)
    newcomers = [Person(number, "Newcomer", "new") for number in numbers]
    rows = []
    for name, write in WRITES.items():
        plan.notify(name)
        # Deleting a newcomer would also time their removal from the big group.
        people = bed.directory.people[::-1] if name == "delete" else newcomers
        sides = [functools.partial(next, _batches(each, write, people)) for each in (stock, db)]
        for warm_up in sides:
            warm_up()
        effort = Effort(min(plan.samples, len(people) // _BATCH - 1), float("inf"))
        rows.append(Comparison(name, LOCAL, in_turn(sides[0], sides[1], effort), "cost"))
    if ldb_fast.verify(bed.url, bed.configfile)["ok"]:
        return rows
    failure = "the indexes did not keep in step with these writes"
    return [dataclasses.replace(row, timing=None, failure=failure) for row in rows]


def _batches(db: ldb.Ldb, write: Write, people: list[Person]) -> Iterator[float]:
    calls = (write(db, person) for person in people)
    while batch := list(itertools.islice(calls, _BATCH)):
        yield clock(batch)[0]
