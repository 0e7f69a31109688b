# SPDX-License-Identifier: LGPL-3.0-or-later
"""The seeded generator of the uniform directory, for a DC and for plain ldb files.

At 10,000 users it is: people spread over 20 OUs, one ordinary user alone in OU=IT,
200 teams of 50 of which every other one holds the team before it, and one group of
5,000. Everything scales with the number of users.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import string
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import ldb
from samba.samdb import SamDB

from .dc import BASE_DN, REALM, Dc

Entry = dict[str, str | bytes | list[str]]
Progress = Callable[[int, int], None]
"""Called with the work done and the work in all."""

DEPARTMENTS = 20
TEAM_SIZE = 50
PLAIN_ENTRIES = 1300

LONE_OU = f"OU=IT,{BASE_DN}"
GROUPS_OU = f"OU=Groups,{BASE_DN}"
BIG_GROUP = f"CN=staff,{GROUPS_OU}"

READER = "reader"
"""The ordinary user in OU=IT. Only this one and DEEP_USER have a password."""
READER_DN = f"CN={READER},{LONE_OU}"
DEEP_USER = "deep"
USER_PASSWORD = "Reader-Passw0rd"

# userAccountControl: a normal account that needs no password, and the same disabled.
_ENABLED, _DISABLED = "544", "546"
_MAILBOX_LETTERS = 4


def principal(name: str) -> str:
    """Returns the name that a user gives in a simple bind."""
    return f"{name}@{REALM.lower()}"


@dataclass(frozen=True)
class Person:
    number: int
    given_name: str
    mailbox: str
    """Starts this person's mail address, and no other."""
    container: str = ""
    """By default, one of the uniform directory's departments."""

    @property
    def name(self) -> str:
        return f"user{self.number}"

    @property
    def surname(self) -> str:
        return f"S{self.number}"

    @property
    def mail(self) -> str:
        return f"{self.mailbox}.{self.number}@example.com"

    @property
    def uid_number(self) -> int:
        return 100_000 + self.number

    @property
    def dn(self) -> str:
        return f"CN={self.name},{self.container or department_dn(self.number % DEPARTMENTS)}"

    def entry(self) -> Entry:
        entry: Entry = {
            "dn": self.dn,
            "objectClass": "user",
            "sAMAccountName": self.name,
            "givenName": self.given_name,
            "sn": self.surname,
            "displayName": f"{self.given_name} {self.surname}",
            "mail": self.mail,
            "proxyAddresses": [f"SMTP:{self.mail}", f"smtp:{self.name}@example.org"],
            "telephoneNumber": f"+1 555 {self.number:07}",
            "uidNumber": str(self.uid_number),
            "userAccountControl": _DISABLED if self.number % 19 == 18 else _ENABLED,
        }
        if self.number % 10 == 0:
            entry["otherMailbox"] = f"{self.name}@example.net"
        if self.number % 50 == 0:
            entry["userCertificate"] = random.Random(self.number).randbytes(900)
        return entry


@dataclass(frozen=True)
class Group:
    name: str
    members: tuple[str, ...]

    @property
    def dn(self) -> str:
        return f"CN={self.name},{GROUPS_OU}"

    def entry(self) -> Entry:
        entry: Entry = {"dn": self.dn, "objectClass": "group", "sAMAccountName": self.name}
        if self.members:
            entry["member"] = list(self.members)
        return entry


def department_dn(number: int) -> str:
    return f"OU=Dept{number},{BASE_DN}"


@dataclass(frozen=True)
class Directory:
    """What a directory holds. Equal arguments give equal people and groups."""

    kind: ClassVar[str] = "uniform"
    dns_backend: ClassVar[str] = "NONE"

    users: int = 10_000
    groups: int | None = None
    """The number of teams. By default, as many as put each person in one."""
    seed: int = 1

    @property
    def title(self) -> str:
        return f"{self.users:,} users"

    @cached_property
    def people(self) -> list[Person]:
        rng = random.Random(f"people {self.seed}")
        words = itertools.product(string.ascii_lowercase, repeat=_MAILBOX_LETTERS)
        mailboxes = rng.sample(list(words), self.users)
        given_names = max(1, self.users * 3 // 10)
        return [
            Person(number, f"G{number % given_names}", "".join(letters))
            for number, letters in enumerate(mailboxes)
        ]

    @cached_property
    def teams(self) -> list[Group]:
        """Each odd-numbered team also holds the one before it."""
        rng = random.Random(f"teams {self.seed}")
        size = min(TEAM_SIZE, self.users)
        count = max(2, self.users // TEAM_SIZE) if self.groups is None else self.groups
        teams: list[Group] = []
        waiting: list[Person] = []
        for number in range(count):
            if len(waiting) < size:
                waiting = rng.sample(self.people, self.users)
            members = [waiting.pop().dn for _ in range(size)]
            if number % 2 == 1:
                members.append(teams[-1].dn)
            teams.append(Group(f"team{number}", tuple(members)))
        return teams

    @cached_property
    def big_group(self) -> Group:
        """Holds the first half of the people."""
        return Group("staff", tuple(person.dn for person in self.people[: self.users // 2]))

    def containers(self) -> Iterator[Entry]:
        for dn in (*map(department_dn, range(DEPARTMENTS)), LONE_OU, GROUPS_OU):
            yield {"dn": dn, "objectClass": "organizationalUnit"}

    def entries(self) -> Iterator[Entry]:
        """Yields everything to add to a DC, each entry after those that it names."""
        yield from self.containers()
        yield user_with_password(READER, READER_DN)
        for person in self.people:
            yield person.entry()
        for group in (*self.teams, self.big_group):
            yield group.entry()

    def load(self, dc: Dc, progress: Progress | None = None) -> None:
        """Adds the directory to a fresh DC through stock, in one transaction."""
        entries = list(self.entries())
        with loading(dc, entries) as db:
            add_all(db, entries, progress)


@contextlib.contextmanager
def loading(dc: Dc, entries: Sequence[Entry]) -> Iterator[SamDB]:
    """Yields stock inside one transaction that suits adding that much."""
    size = max(sum(map(_work, entries)) * 10, 10_000)
    # Without these two options, stock takes quadratic time over a large transaction.
    db = dc.open(["ldb_fast:mode=off", "batch_mode:1", f"transaction_index_cache_size:{size}"])
    db.transaction_start()
    try:
        yield db
    except BaseException:
        db.transaction_cancel()
        raise
    db.transaction_commit()


def add_all(db: SamDB, entries: Sequence[Entry], progress: Progress | None = None) -> None:
    total, done = sum(map(_work, entries)), 0
    for entry in entries:
        db.add(entry)
        done += _work(entry)
        if progress is not None:
            progress(done, total)


def add_deep_user(dc: Dc, depth: int = 200) -> None:
    """Adds DEEP_USER, who is in `depth` groups, each a member of the next."""
    db = dc.open()
    member = f"CN={DEEP_USER},CN=Users,{BASE_DN}"
    db.transaction_start()
    db.add(user_with_password(DEEP_USER, member))
    for level in range(depth):
        group = Group(f"level{level}", (member,))
        db.add(group.entry())
        member = group.dn
    db.transaction_commit()


def write_plain(
    path: str | os.PathLike[str],
    keyed_by: str = "guid",
    entries: int = PLAIN_ENTRIES,
    seed: int = 1,
    backend: str = "tdb",
) -> Directory:
    """Writes a plain ldb file of `entries` entries, keyed by "dn" or "guid", with no groups.

    Stock indexes objectClass, sAMAccountName and one-level scope in it, as on a DC.
    """
    fixed: list[Entry] = [
        {"dn": BASE_DN, "objectClass": "domain"},
        *Directory().containers(),
        {"dn": READER_DN, "objectClass": "user", "sAMAccountName": READER},
    ]
    directory = Directory(users=entries - len(fixed), groups=0, seed=seed)
    indexes: Entry = {
        "dn": "@INDEXLIST",
        "@IDXATTR": ["objectClass", "sAMAccountName"],
        "@IDXONE": "1",
    }
    indexes |= {"dn": {}, "guid": {"@IDXGUID": "objectGUID", "@IDX_DN_GUID": "GUID"}}[keyed_by]
    folded = ("sAMAccountName", "givenName", "sn", "displayName", "mail", "proxyAddresses")
    rng = random.Random(f"guids {seed}")

    db = ldb.Ldb(f"{backend}://{os.fspath(path)}", options=["ldb_fast:mode=off"])
    db.set_debug(lambda level, text: None)  # Keying by GUID announces a change of pack format.
    db.transaction_start()
    db.add(indexes)
    db.add(
        {"dn": "@ATTRIBUTES", "uidNumber": "INTEGER"} | dict.fromkeys(folded, "CASE_INSENSITIVE")
    )
    for entry in (*fixed, *(person.entry() for person in directory.people)):
        db.add(entry | {"objectGUID": uuid.UUID(int=rng.getrandbits(128)).bytes})
    db.transaction_commit()
    return directory


def user_with_password(name: str, dn: str) -> Entry:
    return {
        "dn": dn,
        "objectClass": "user",
        "sAMAccountName": name,
        "unicodePwd": f'"{USER_PASSWORD}"'.encode("utf-16-le"),
        # Normal account whose password never expires, so a kept directory stays usable.
        "userAccountControl": str(0x10200),
    }


def _work(entry: Entry) -> int:
    """A link takes roughly a third of the time of an entry."""
    return 1 + len(entry.get("member", ())) // 3
