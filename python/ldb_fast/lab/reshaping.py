# SPDX-License-Identifier: LGPL-3.0-or-later
"""Seeded changes that turn a generated directory into a random one."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import ldb
from samba.samdb import SamDB

from . import acls, newcomers
from .company import harden
from .dc import BASE_DN, Dc
from .directory import (
    BIG_GROUP,
    GROUPS_OU,
    LONE_OU,
    READER,
    Directory,
    Entry,
    Group,
    Person,
    add_all,
    loading,
    user_with_password,
)

T = TypeVar("T")

COMMON_TEXT = "Common"
"""A value that many people may be given."""

_TEXT = ("sn", "givenName", "displayName", "description", "telephoneNumber", "mail")
_DENIABLE = (*_TEXT, "memberOf", "memberOf", "member", "objectClass", "sAMAccountName")
_BRANCH_OU = f"OU=Branches,{BASE_DN}"
# A change to one entry takes milliseconds.
_MOST_CHANGED = 1500


@dataclass(frozen=True)
class Change:
    description: str
    apply: Callable[[SamDB], None]


class Reshaping:
    """Is drawn without a database, so equal arguments give equal changes."""

    def __init__(self, directory: Directory, seed: str) -> None:
        self._rng = random.Random(f"reshaping {seed}")
        self._directory = directory
        self._entries: list[Entry] = []
        self._changes: list[Change] = []
        self._hardened = self._rng.random() < 0.35
        self._trustees: list[str] = []
        self.descriptions = ["hardened"] if self._hardened else []
        self.people = directory.people
        self.departments = sorted({person.dn.partition(",")[2] for person in self.people})
        self.containers = [LONE_OU, GROUPS_OU]
        """Those other than the departments."""
        self.teams = [team.dn for team in directory.teams]
        self.groups = [BIG_GROUP]
        """Those other than the teams: large, deep or in a ring."""
        self.callers = {READER: f"CN={READER},{LONE_OU}"}
        """The DN of each user who has USER_PASSWORD."""

        for number, count in enumerate((0, 3, 60)):
            self._add_caller(f"caller{number}", count)
        self._add_wide_group()
        self._add_nested_groups()
        self._add_branches()
        for _ in range(self._rng.randint(0, 3)):
            self._set_values()
        for _ in range(self._rng.choice((0, 2, 4, 8))):
            self._rng.choice((self._deny, self._deny, self._hide, self._vary_descriptors))()
        self.descriptions += (change.description for change in self._changes)

    def apply(self, dc: Dc) -> None:
        if self._hardened:
            harden(dc)
        with loading(dc, self._entries) as db:
            add_all(db, self._entries)
            newcomers.add(db, self._directory)
            for change in self._changes:
                change.apply(db)

    def _some(self, items: Sequence[T]) -> list[T]:
        """A few are as likely as a hundredth, a tenth or half."""
        count = self._rng.choice((3, len(items) // 100, len(items) // 10, len(items) // 2))
        return self._rng.sample(items, min(max(1, count), len(items), _MOST_CHANGED))

    def _some_people(self) -> list[Person]:
        return self._some(self.people)

    def _add_caller(self, name: str, count: int) -> None:
        dn = self.callers[name] = f"CN={name},{self._rng.choice(self.departments)}"
        teams = self._rng.sample(self.teams, min(count, len(self.teams)))
        self._entries.append(user_with_password(name, dn))
        self._trustees += [dn, *teams[:2]]

        def join(db: SamDB) -> None:
            for team in teams:
                _modify(db, team, ldb.FLAG_MOD_ADD, "member", dn)

        self._changes.append(Change(f"{name} joins {len(teams)} teams", join))

    def _add_wide_group(self) -> None:
        members = [person.dn for person in self._some_people()] + self._some(self.teams)
        group = Group("wide", (*members, *self.callers.values()))
        self._entries.append(group.entry())
        self.groups.append(group.dn)
        self.descriptions.append(f"the group wide holds the callers and {len(members):,} more")

    def _add_nested_groups(self) -> None:
        depth = self._rng.choice((3, 10, 60))
        inner = self._rng.choice([*self.callers.values(), *self.groups])
        self.descriptions.append(f"nest0 to nest{depth - 1} each hold the last, from {inner}")
        nests = []
        for level in range(depth):
            nests.append(Group(f"nest{level}", (inner, self._rng.choice(self.people).dn)))
            inner = nests[-1].dn
        self._entries += (group.entry() for group in nests)
        self.groups += [nests[0].dn, nests[-1].dn]
        if self._rng.random() < 0.5:
            self._changes.append(
                Change(
                    "they make a ring",
                    lambda db: _modify(db, nests[0].dn, ldb.FLAG_MOD_ADD, "member", inner),
                )
            )

    def _add_branches(self) -> None:
        """A random tree of OUs, with a few contacts in each."""
        count = self._rng.choice((2, 20, 150))
        units = [_BRANCH_OU]
        for number in range(count):
            units.append(f"OU=b{number},{self._rng.choice(units[-4:] + units[:1])}")
        for unit in units:
            self._entries.append({"dn": unit, "objectClass": "organizationalUnit"})
            for person in self._rng.sample(self.people, self._rng.choice((0, 1, 3))):
                contact: Entry = {"dn": f"CN={person.name},{unit}", "objectClass": "contact"}
                self._entries.append(contact | {"sn": person.surname, "mail": person.mail})
        self.containers += [_BRANCH_OU, *self._rng.sample(units, 3)]
        self.descriptions.append(f"{count} OUs of contacts under {_BRANCH_OU}")

    def _set_values(self) -> None:
        attribute, people = self._rng.choice(_TEXT), self._some_people()
        value = self._rng.choice((COMMON_TEXT, COMMON_TEXT, f"{COMMON_TEXT}\0"))

        def change(db: SamDB) -> None:
            for person in people:
                _modify(db, person.dn, ldb.FLAG_MOD_REPLACE, attribute, value)

        self._changes.append(Change(f"{len(people):,} people get {attribute}={value!r}", change))

    def _deny(self) -> None:
        attribute = self._rng.choice((*_DENIABLE, None))
        if attribute == "member":
            what, dns = "groups", self._some(self.teams) + self._some(self.groups)
        elif self._rng.random() < 0.5:
            what, dns = "departments", self._some(self.departments)
        else:
            what, dns = "people", [person.dn for person in self._some_people()]
        trustee = self._trustee()

        def change(db: SamDB) -> None:
            kind, guid = ("OD", acls.guid_of(db, attribute)) if attribute else ("D", "")
            for dn in dns:
                acls.prepend_aces(db, dn, f"({kind};CI;RP;{guid};;{_sid(db, trustee)})")

        text = f"{trustee or 'users'} may not read {attribute or 'anything'} of {len(dns):,} {what}"
        self._changes.append(Change(text, change))

    def _hide(self) -> None:
        dns, trustee = self._some(self.departments), self._trustee()

        def change(db: SamDB) -> None:
            for dn in dns:
                acls.prepend_aces(db, dn, f"(D;;LC;;;{_sid(db, trustee)})")

        self._changes.append(
            Change(f"{trustee or 'users'} may not list {len(dns)} departments", change)
        )

    def _vary_descriptors(self) -> None:
        people = self._some_people()

        def change(db: SamDB) -> None:
            for person in people:
                acls.prepend_aces(db, person.dn, f"(A;;RP;;;S-1-5-21-4-5-6-{person.uid_number})")

        self._changes.append(Change(f"{len(people):,} people get a descriptor each", change))

    def _trustee(self) -> str | None:
        """None is every authenticated user."""
        return self._rng.choice(self._trustees) if self._rng.random() < 0.5 else None


def _sid(db: SamDB, trustee: str | None) -> str:
    return "AU" if trustee is None else acls.sid_of(db, trustee)


def _modify(db: SamDB, dn: str, flags: int, attribute: str, value: str) -> None:
    msg = ldb.Message(ldb.Dn(db, dn))
    msg[attribute] = ldb.MessageElement(value.encode(), flags, attribute)
    db.modify(msg)
