# SPDX-License-Identifier: LGPL-3.0-or-later
"""The database work of a logon, by Samba's own code, on a copy of somebody's DC."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import ldb
from samba import NTSTATUSError

import ldb_fast
from ldb_fast.answers import Answer, Entry
from ldb_fast.connection import session_of

from ..clients import Reply
from ..labels import label
from ..measure import Pair, compare
from ..plan import Plan
from ..query import Query
from ..results import Comparison
from ..rows import BIT_AND, ENABLED, LOCAL
from ..testbed import Database

TYPICAL, BUSY = ROWS = ("logon", "logon-busy")
LEFT_OUT = (
    "A logon's rows time Samba finding the account and all its groups, as system; their hits are "
    "the SIDs.\nThey leave out the password check, Kerberos's cryptography, opening the database "
    "and the write of lastLogon, so a whole logon gains less."
)

_BUDGET = 2.0
_TYPICAL_USERS = 25
_USERS = f"(&(sAMAccountType=805306368){ENABLED}(!(sAMAccountName=*@*)))"
_SECURITY_GROUPS = f"(groupType:{BIT_AND}:=-2147483648)"


class _Logons:
    """A client whose query's `base` is a principal, and whose answer is that user's token."""

    def __init__(self, db: Any) -> None:
        self._db = db

    def prepare(self, query: Query) -> Callable[[], Reply]:
        def log_on() -> Reply:
            try:
                return [session_of(self._db, principal=query.base)]
            except NTSTATUSError as error:
                return int(error.args[0])

        return log_on

    def answer(self, query: Query, reply: Reply) -> Answer:
        if isinstance(reply, int):
            return Answer(reply)
        return Answer(0, [Entry(str(sid)) for sid in reply[0].security_token.sids])


def run(database: Database, plan: Plan) -> Iterator[Comparison]:
    if not (rows := list(filter(plan.wants, ROWS))):
        return
    ours = database.connect(fast=True, settings=plan.settings)
    if not (names := _by_number_of_groups(ours)):
        return
    middle = len(names) // 2
    around = min(_TYPICAL_USERS // 2, len(names) // 10)
    users = {TYPICAL: names[middle - around : middle + around + 1], BUSY: names[-1:]}
    counters = functools.partial(ldb_fast.counters, ours)
    pair = Pair(LOCAL, _Logons(database.connect(fast=False)), _Logons(ours), counters)
    for row in rows:
        plan.notify(label(row))
        queries = [Query(f"{name}@{ours.domain_dns_name()}", "a logon") for name in users[row]]
        effort = plan.effort(_BUDGET)
        found = compare(row, pair, itertools.cycle(queries), effort, path="any", code=0)
        who = names[-1] if row == BUSY else ""
        yield dataclasses.replace(found, note="; ".join(filter(None, [who, found.note])))


def _by_number_of_groups(db: ldb.Ldb) -> list[str]:
    """Returns the enabled users' names, those in the fewest groups first. Nesting counts."""
    parents = {
        str(group.dn).encode(): list(group.get("memberOf", ()))
        for group in db.search(expression=_SECURITY_GROUPS, attrs=["memberOf"])
    }

    def groups(user: ldb.Message) -> int:
        found: set[bytes] = set()
        unvisited = list(user.get("memberOf", ()))
        while unvisited:
            if (dn := unvisited.pop()) in parents and dn not in found:
                found.add(dn)
                unvisited += parents[dn]
        return len(found)

    users = db.search(expression=_USERS, attrs=["sAMAccountName", "memberOf"])
    return [name for _, name in sorted((groups(u), str(u["sAMAccountName"])) for u in users)]
