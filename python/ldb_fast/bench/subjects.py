# SPDX-License-Identifier: LGPL-3.0-or-later
"""The users, groups and values that searches are about, read from the database itself."""

from __future__ import annotations

import collections
import dataclasses
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import ldb

import ldb_fast
from ldb_fast.lab.company import Company
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import GROUPS_OU, LONE_OU, Directory

T = TypeVar("T")

Record = dict[str, bytes]
"""An entry's "dn", and the first value of each attribute in _ATTRS that it has."""

_ATTRS = [
    *("cn", "sAMAccountName", "mail", "sn", "givenName", "uidNumber"),
    *("objectGUID", "objectSid", "uSNChanged", "whenChanged"),
]
_LARGEST_TEAM = 200


class NoSubjectError(Exception):
    """The database holds nothing that a row could search for."""


@dataclass(frozen=True)
class Subjects:
    base: str
    users: list[Record]
    """Oldest change first. Only those with mail, if any has it."""
    teams: list[Record]
    """Groups with a modest number of members."""
    nesting_teams: list[Record]
    """Those of them that hold another group."""
    largest_group: list[Record]
    small_container: str
    surnames: list[bytes]
    given_names: list[bytes]
    groups_base: str = ""
    """Where to walk nested groups from, if not `base`. Stock fails at a hidden entry."""

    @classmethod
    def read(
        cls, db: ldb.Ldb, generated: Directory | None = None, *, untrusted: bool = False
    ) -> Subjects:
        """Reads a DC or a plain file. A generated one gets values with known numbers of hits.

        With `untrusted`, it reads only what the connection's user may see.
        """
        base = str(db.get_default_basedn() or "")

        def find(expression: str, attrs: list[str]) -> list[ldb.Message]:
            scope = ldb.SCOPE_SUBTREE
            return list(ldb_fast.search(db, base, scope, expression, attrs, untrusted=untrusted))

        users = [_record(msg) for msg in find("objectClass=user", _ATTRS)]
        users = [user for user in users if "mail" in user] or users
        if generated is not None:  # A company also has people that ordinary users cannot see.
            people = {person.dn.encode() for person in generated.people}
            users = [user for user in users if user["dn"] in people]
        users.sort(key=lambda user: (int(user.get("uSNChanged", 0)), user["dn"]))

        found = find("objectClass=group", [*_ATTRS, "member"])
        groups = sorted(
            ((_record(msg), set(msg["member"])) for msg in found if "member" in msg),
            key=lambda group: (len(group[1]), group[0]["dn"]),
        )
        group_dns = {str(msg.dn).encode() for msg in found}
        teams = [group for group in groups if len(group[1]) <= _LARGEST_TEAM]
        if generated is not None:
            teams = [group for group in teams if group[0]["cn"].startswith(b"team")]

        parents = collections.Counter(str(ldb.Dn(db, u["dn"].decode()).parent()) for u in users)
        subjects = cls(
            base=base,
            users=users,
            teams=[record for record, _ in teams],
            nesting_teams=[record for record, members in teams if members & group_dns],
            largest_group=[record for record, _ in groups[-1:]],
            small_container=min(parents, key=parents.__getitem__, default=base),
            surnames=[user["sn"] for user in users if "sn" in user],
            given_names=[user["givenName"] for user in users if "givenName" in user],
        )
        if isinstance(generated, Company):
            subjects = dataclasses.replace(subjects, groups_base=GROUPS_OU)
        return subjects if generated is None else subjects._with_known_hits(generated.users)

    def _with_known_hits(self, users: int) -> Subjects:
        """Numbered names one digit short of the longest start 11 names, whatever the size."""
        return dataclasses.replace(
            self,
            base=BASE_DN,
            small_container=LONE_OU,
            surnames=[b"S%d" % n for n in range(users // 100 + 1, users // 10)],
            given_names=[b"G%d" % n for n in range(users // 100 + 1, users * 3 // 100)],
        )


class Draw:
    """Seeded choices among the subjects. Raises NoSubjectError when there is none to choose."""

    def __init__(self, subjects: Subjects, seed: str) -> None:
        self.subjects = subjects
        self.base = subjects.base
        self.rng = random.Random(seed)

    def one(self, choices: Sequence[T], what: str) -> T:
        if not choices:
            raise NoSubjectError(f"the database has no {what}")
        return self.rng.choice(choices)

    def user(self, attribute: str = "dn") -> bytes:
        return self._value(self.subjects.users, attribute, "user")

    def recent_user(self, attribute: str) -> bytes:
        """Draws from the hundredth of the users that changed last."""
        users = self.subjects.users
        return self._value(users[-max(2, len(users) // 100) :], attribute, "user")

    def team(self, attribute: str = "dn") -> bytes:
        return self._value(self.subjects.teams, attribute, "small group")

    def nesting_team(self) -> bytes:
        return self._value(self.subjects.nesting_teams, "dn", "nested group")

    def surname(self) -> bytes:
        return self.one(self.subjects.surnames, "surnames")

    def given_name(self) -> bytes:
        return self.one(self.subjects.given_names, "given names")

    def _value(self, records: Sequence[Record], attribute: str, what: str) -> bytes:
        record = self.one(records, what)
        if attribute not in record:
            record = self.one([r for r in records if attribute in r], f"{what} with {attribute}")
        return record[attribute]


def _record(msg: ldb.Message) -> Record:
    return {"dn": str(msg.dn).encode()} | {name: msg[name][0] for name in _ATTRS if name in msg}
