# SPDX-License-Identifier: LGPL-3.0-or-later
"""The writes that give ldb-fast the most to do, as system, on two copies.

Each is one transaction, and is judged by CPU time. Each side writes in a process of its own:
cheap event contexts apply to a whole process, so in ours stock would get them too.
A write can cost 3% more on one copy than on the other, so halfway the copies change sides.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import ldb
from samba.dcerpc import security

import ldb_fast
from ldb_fast.lab import acls
from ldb_fast.lab.dc import BASE_DN, Dc
from ldb_fast.lab.directory import BIG_GROUP, Directory, Group

from .. import child
from ..measure import Effort, both, summarise, within
from ..memory import megabytes
from ..plan import Plan
from ..results import BenchError, Comparison, Figure, Table
from ..rows import LOCAL
from ..testbed import Testbed
from .writes import change

_SETTINGS = {"dsdb:schema update allowed": "yes", "ldb_fast:auto repair": "no"}
_SCHEMA = f"CN=Schema,CN=Configuration,{BASE_DN}"
_CONFIDENTIAL, _LAPS = 128, 904
_NEXT_LINK_ID = "1.2.840.113556.1.2.50"
_SMALL_BATCH = 50

Write = Callable[[ldb.Ldb, Directory, int], Callable[[], object]]
"""Prepares the write with this number."""
Sample = Callable[[str, int], tuple[float, float]]
"""Makes a row's writes for one turn, and returns their mean CPU time and wall time."""
Turn = tuple[tuple[float, float], tuple[float, float]]
"""Stock's sample and ours."""


def _modify_one(db: ldb.Ldb, directory: Directory, number: int) -> Callable[[], object]:
    person = directory.people[number % directory.users]
    return change(db, person.dn, ldb.FLAG_MOD_REPLACE, "telephoneNumber", f"+44 20 {number}")


def _change_mails(db: ldb.Ldb, directory: Directory, number: int) -> Callable[[], object]:
    changes = [
        change(db, person.dn, ldb.FLAG_MOD_REPLACE, "mail", f"{person.name}@branch{number}.example")
        for person in directory.people[::5]
    ]

    def write() -> None:
        db.transaction_start()
        for each in changes:
            each()
        db.transaction_commit()

    return write


def _describe_group(db: ldb.Ldb, directory: Directory, number: int) -> Callable[[], object]:
    return change(db, BIG_GROUP, ldb.FLAG_MOD_REPLACE, "description", f"Version {number}")


def _add_group(db: ldb.Ldb, directory: Directory, number: int) -> Callable[[], object]:
    members = tuple(person.dn for person in directory.people[-directory.users * 3 // 10 :])
    return functools.partial(db.add, Group(f"crowd{number}", members).entry())


def _rename_group(db: ldb.Ldb, directory: Directory, number: int) -> Callable[[], object]:
    names = [BIG_GROUP, BIG_GROUP.replace("CN=", "CN=all ", 1)]
    return functools.partial(db.rename, names[number % 2], names[1 - number % 2])


def _make_confidential(db: ldb.Ldb, directory: Directory, number: int) -> Callable[[], object]:
    flags = str(0 if number % 2 else _CONFIDENTIAL)
    return change(db, f"CN=roomNumber,{_SCHEMA}", ldb.FLAG_MOD_REPLACE, "searchFlags", flags)


def _new_attribute(name: str, arc: int, fields: dict[str, str]) -> Write:
    def prepare(db: ldb.Ldb, directory: Directory, number: int) -> Callable[[], object]:
        entry = {
            "dn": f"CN={name}{number},{_SCHEMA}",
            "objectClass": "attributeSchema",
            "attributeID": f"1.3.6.1.4.1.7165.4.6.1.{arc}.{number}",
            "lDAPDisplayName": f"{name}{number}",
        }
        return functools.partial(db.add, entry | fields)

    return prepare


_LAPS_FIELDS = {"attributeSyntax": "2.5.5.5", "oMSyntax": "19", "searchFlags": str(_LAPS)}
_LINK_FIELDS = {"attributeSyntax": "2.5.5.1", "oMSyntax": "127", "linkID": _NEXT_LINK_ID}


@dataclass(frozen=True)
class Row:
    write: Write
    batch: int = 1
    slow: bool = True
    """It takes a third of the samples."""
    withdraws: bool = False
    """It costs the indexes, which are built again off the clock."""


ROWS = {
    "small-modify": Row(_modify_one, _SMALL_BATCH, slow=False),
    "many-mails": Row(_change_mails),
    "describe-group": Row(_describe_group, slow=False),
    "add-group": Row(_add_group),
    "rename-group": Row(_rename_group),
    "schema-confidential": Row(_make_confidential, withdraws=True),
    "schema-laps": Row(_new_attribute("localPassword", 97, _LAPS_FIELDS), withdraws=True),
    "schema-link": Row(_new_attribute("sponsor", 98, _LINK_FIELDS), withdraws=True),
}
_INHERITED = ("roomNumber", "pager", "initials")
ACL = "acl-propagation"
NAMES = [*ROWS, ACL]


def run(bed: Testbed, plan: Plan) -> Table:
    table = Table("costly", f"Writes that give ldb-fast the most to do, on {bed.title}")
    table.notes.append("System writes, in a process for each side. Judged by its CPU time.")
    numbers = {name: itertools.count() for name in filter(plan.wants, ROWS)}
    turns: dict[str, list[Turn]] = {name: [] for name in numbers}
    out_of_step = set()
    with bed.copy() as one, bed.copy() as other:
        for theirs, ours in ((one, other), (other, one)):
            plan.notify("enabling a copy")
            ours.dc.configure({**plan.settings, **_SETTINGS})
            theirs.dc.configure(_SETTINGS)
            ours.enable()
            if plan.wants(ACL) and not table.figures:
                plan.notify(ACL)
                table.figures += _propagation(theirs, ours)
            with _writer(theirs, fast=False) as stock, _writer(ours, fast=True) as fast:
                for name in numbers:
                    plan.notify(name)
                    turns[name] += _take_half(name, (stock, fast), numbers[name], plan)
                    if not _is_in_step(ours):
                        out_of_step.add(name)
            ldb_fast.disable(ours.url, ours.configfile)
    table.comparisons += [_compare(name, turns[name], name in out_of_step) for name in turns]
    return table


def _is_in_step(bed: Testbed) -> bool:
    report = ldb_fast.verify(bed.url, bed.configfile)
    return report["ok"] and all(part["state"] == "current" for part in report["partitions"])


@contextlib.contextmanager
def _writer(bed: Testbed, fast: bool) -> Iterator[Sample]:
    with child.start(_open_writer, bed.url, bed.configfile, bed.directory, fast) as call:
        yield functools.partial(call, "sample")


def _open_writer(url: str, configfile: str, directory: Directory, fast: bool) -> child.Verbs:
    db = ldb_fast.connect(url, configfile, fast=fast)

    def sample(name: str, turn: int) -> tuple[float, float]:
        row = ROWS[name]
        numbers = range(turn * row.batch, (turn + 1) * row.batch)
        seconds = _timed([row.write(db, directory, number) for number in numbers])
        if row.withdraws and fast:
            ldb_fast.reindex(url, configfile, if_needed=True)
        if row.withdraws:
            # Samba loads the new schema, and ldb-fast opens the new indexes.
            db.search("", ldb.SCOPE_SUBTREE, "(cn=nobody)", controls=["search_options:1:2"])
        return seconds

    return {"sample": sample}


def _take_half(
    name: str, sides: tuple[Sample, Sample], numbers: Iterator[int], plan: Plan
) -> list[Turn]:
    def turn(number: int) -> Turn:
        stock, ours = (functools.partial(sample, name, number) for sample in sides)
        return both(stock, ours, number)

    samples = plan.samples // (6 if ROWS[name].slow else 2)
    turn(next(numbers))
    return list(within(Effort(max(samples, 1), plan.effort().budget / 2), map(turn, numbers)))


def _compare(name: str, turns: list[Turn], out_of_step: bool) -> Comparison:
    if out_of_step:
        failure = "the indexes did not keep in step with these writes"
        return Comparison(name, LOCAL, None, "cost", failure=failure)
    cpu, wall = (summarise((stock[i], ours[i]) for stock, ours in turns) for i in range(2))
    return Comparison(name, LOCAL, cpu, "cost", wall=wall)


def _timed(calls: list[Callable[[], object]]) -> tuple[float, float]:
    """Returns the mean CPU time and wall time."""
    gc.disable()
    try:
        cpu, wall = time.process_time(), time.perf_counter()
        for call in calls:
            call()
        return (time.process_time() - cpu) / len(calls), (time.perf_counter() - wall) / len(calls)
    finally:
        gc.enable()


def _propagation(theirs: Testbed, ours: Testbed) -> list[Figure]:
    """Each write runs in a new process, whose peak is then that of the write. Gives medians."""
    turns = [[_run_propagate(bed, name) for bed in (theirs, ours)] for name in _INHERITED]
    stock, fast = (
        [statistics.median(values) for values in zip(*side, strict=True)]
        for side in zip(*turns, strict=True)
    )
    if not _is_in_step(ours):
        raise BenchError(f"{ACL}: the indexes did not keep in step with the write")
    name = "an ACE that every entry inherits"
    return [
        Figure(f"{name}: CPU time", fast[0], "s", stock[0]),
        Figure(f"{name}: peak memory", fast[1], "MB", stock[1]),
    ]


def _run_propagate(bed: Testbed, attribute: str) -> list[float]:
    with child.start(_prepare_ace, str(bed.dc.directory), attribute) as call:
        seconds, _ = call("write")
        return [seconds, call("peak")]


def _prepare_ace(folder: str, attribute: str) -> child.Verbs:
    db = Dc(folder).open(())
    ace = f"(OA;CI;RP;{acls.guid_of(db, attribute)};;{security.SID_NT_AUTHENTICATED_USERS})"
    write = functools.partial(acls.prepend_aces, db, BASE_DN, ace)
    return {"write": lambda: _timed([write]), "peak": lambda: megabytes("VmHWM")}
