# SPDX-License-Identifier: LGPL-3.0-or-later
"""Access control: whether time reveals a denied value, and a descriptor on every entry."""

from __future__ import annotations

import dataclasses
import functools
import random
import string
from collections.abc import Callable, Iterable

from samba.dcerpc import security
from samba.ndr import ndr_unpack

import ldb_fast
from ldb_fast.lab.acls import prepend_aces
from ldb_fast.lab.directory import READER_DN, Person, department_dn

from ..clients import Client, LocalClient, ask
from ..measure import clock, summarise
from ..plan import Plan
from ..query import BASE, Query
from ..results import Comparison, Table
from ..rows import BY_NAME, LDAP, NAME
from ..testbed import Testbed
from .shapes import compare_rows

TRIES = 10_000
DESCRIPTOR_ROWS = ("list", "paged", "base", "login", "memberOf")

_DENIED = {
    "mail": "bf967961-0de6-11d0-a285-00aa003049e2",
    "employeeID": "bf967962-0de6-11d0-a285-00aa003049e2",
    "displayName": "bf967953-0de6-11d0-a285-00aa003049e2",
}

Guesses = Callable[[], tuple[Query, Query]]
"""Returns a wrong guess and a right one."""


def timing(bed: Testbed, plan: Plan, tries: int = TRIES) -> Table:
    """A user guesses at what they may not read: one person's mail, and a department's details."""
    table = Table("timing", f"Guessing at a denied attribute, on {bed.title}", "wrong", "right")
    table.notes.append("The control guesses at values that the user may read, so it should differ.")
    rng = random.Random(plan.seed)
    people = bed.directory.people
    department, base = department_dn(0), bed.dc.base_dn
    hidden = [person for person in people if person.dn.endswith(department)]
    visible = [person for person in people if not person.dn.endswith(department)]
    mailboxes = {person.mailbox for person in people}

    def guess_mail(among: list[Person]) -> tuple[Query, Query]:
        wrong = right = rng.choice(among).mailbox
        while wrong in mailboxes:
            wrong = right[:-2] + "".join(rng.choices(string.ascii_lowercase, k=2))
        return Query(base, f"(mail={wrong}*)", NAME), Query(base, f"(mail={right}*)", NAME)

    def guess_name() -> tuple[Query, Query]:
        person = rng.choice(hidden)
        start = f"(displayName={person.given_name}"
        return Query(department, f"{start} Q*)", NAME), Query(department, f"{start} S*)", NAME)

    one_person = guess_mail(hidden[:1])
    everyone = (
        Query(department, "(displayName=Q*)", NAME),
        Query(department, "(displayName=G*)", NAME),
    )
    numbers = Query(base, "(employeeID=Y*)", NAME), Query(base, "(employeeID=X*)", NAME)
    trials: dict[str, Guesses] = {
        "one value, repeated": lambda: one_person,
        "a new value each try": guess_name,
        f"a prefix that {len(hidden):,} share": lambda: everyone,
        "a prefix that only they have": lambda: numbers,
    }
    with bed.copy() as copy:
        plan.notify("denying access")
        db = copy.connect(fast=False)
        reader = db.search(READER_DN, BASE, attrs=["objectSid"])[0]["objectSid"][0]
        sid = ndr_unpack(security.dom_sid, reader)
        deny = {name: f"(OD;;RP;{guid};;{sid})" for name, guid in _DENIED.items()}
        _number_employees(copy, hidden)
        aces = deny["displayName"] + deny["employeeID"]
        _prepend_aces(copy, ((person.dn, aces) for person in hidden))
        _prepend_aces(copy, [(hidden[0].dn, deny["mail"])])
        copy.enable()
        system = LocalClient(db)
        counters = functools.partial(ldb_fast.counters, copy.connect(fast=True))
        with copy.client(LDAP, fast=True, settings=plan.settings) as client:
            for name, guesses in trials.items():
                plan.notify(name)
                wrong, right = guesses()
                before = counters()["scoped_searches"]
                row = _try(name, client, guesses, tries, rng)
                failure = None
                if ask(system, wrong).entries or not ask(system, right).entries:
                    failure = "the guesses are not one wrong and one right"
                elif row.hits:
                    failure = "wrong answer: a denied value matched"
                elif counters()["scoped_searches"] - before < 2 * tries:
                    failure = "fell back: stock answered some guesses"
                if failure:
                    row = dataclasses.replace(row, timing=None, failure=failure)
                table.comparisons.append(row)
            control = _try("control", client, lambda: guess_mail(visible), tries, rng)
            table.comparisons.append(control)
    return table


def _try(name: str, client: Client, guesses: Guesses, tries: int, rng: random.Random) -> Comparison:
    pairs, hits = [], 0
    for _ in range(tries):
        queries, seconds = guesses(), [0.0, 0.0]
        for side in rng.sample((0, 1), 2):
            seconds[side], (reply,) = clock([client.prepare(queries[side])])
            hits = max(hits, len(client.answer(queries[side], reply).entries))
        pairs.append((seconds[0], seconds[1]))
    found = summarise(pairs)
    note = f"medians {(found.ours - found.baseline) * 1e6:+.1f} µs apart"
    return Comparison(name, LDAP, found, "cost", hits=hits, note=note)


def descriptors(bed: Testbed, plan: Plan) -> Table:
    """The worst case for remembering verdicts: no two people share a descriptor."""
    rows = [dataclasses.replace(BY_NAME[name], ways=(LDAP,)) for name in DESCRIPTOR_ROWS]
    with bed.copy() as copy:
        plan.notify("giving each person a descriptor")
        aces = ((p.dn, f"(A;;RP;;;S-1-5-21-1-2-3-{p.uid_number})") for p in bed.directory.people)
        _prepend_aces(copy, aces)
        copy.enable()
        found = list(compare_rows(copy, plan, rows, budget=5))
    return Table("descriptors", f"A descriptor for each of {bed.title}", comparisons=found)


def _number_employees(bed: Testbed, people: Iterable[Person]) -> None:
    change = "dn: {0.dn}\nchangetype: modify\nreplace: employeeID\nemployeeID: X{0.uid_number}\n\n"
    db = bed.dc.open(["ldb_fast:mode=off", "batch_mode:1"])
    db.transaction_start()
    db.modify_ldif("".join(map(change.format, people)))
    db.transaction_commit()


def _prepend_aces(bed: Testbed, changes: Iterable[tuple[str, str]]) -> None:
    """Puts ACEs, given in SDDL, at the front of each DN's access list."""
    db = bed.dc.open(["ldb_fast:mode=off", "batch_mode:1"])
    db.transaction_start()
    for dn, aces in changes:
        prepend_aces(db, dn, aces)
    db.transaction_commit()
