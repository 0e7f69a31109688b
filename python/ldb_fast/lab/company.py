# SPDX-License-Identifier: LGPL-3.0-or-later
"""The seeded generator of a directory that looks like a company's.

At 10,000 users it is:
- people in 200 OUs that each pass down an ACE of their own, and 500 in CN=Users. 1,000 have
  a descriptor of their own, 1,000 a photo, and 5 an office name that ends in a NUL;
- 1,500 computers, 400 tombstones, 60 foreign security principals, and an OU of 45 people
  that ordinary users cannot see;
- 440 groups nested four deep. One has 5,000 members, and BUSY_USER is in 126;
- 3,000 DNS names, of which one is a wildcard.

The counts scale with the number of users, but for the NULs and the wildcard. BUSY_USER is
never in more groups.
"""

from __future__ import annotations

import dataclasses
import ipaddress
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import ldb
from samba.dcerpc import dnsp, security
from samba.ndr import ndr_pack
from samba.samdb import SamDB

from .dc import BASE_DN, REALM, Dc
from .directory import (
    DEPARTMENTS,
    GROUPS_OU,
    LONE_OU,
    READER,
    READER_DN,
    Directory,
    Entry,
    Group,
    Person,
    Progress,
    add_all,
    department_dn,
    loading,
    user_with_password,
)

BUSY_USER = "busy"
"""Has a password, as READER has, and is in many groups."""
BUSY_DN = f"CN={BUSY_USER},CN=Users,{BASE_DN}"

HIDDEN_OU = f"OU=Executives,{BASE_DN}"
COMPUTERS_OU = f"OU=Workstations,{BASE_DN}"
CONTACTS_OU = f"OU=Contacts,{BASE_DN}"
HUGE_GROUP = f"CN=everybody,{GROUPS_OU}"
"""Only `add_huge_group` makes this and CONTACTS_OU."""
COMPATIBLE_ACCESS = f"CN=Pre-Windows 2000 Compatible Access,CN=Builtin,{BASE_DN}"

DNS_DOMAIN = REALM.lower()
DNS_ZONE = f"DC={DNS_DOMAIN},CN=MicrosoftDNS,DC=DomainDnsZones,{BASE_DN}"
DNS_WILDCARD = "*.apps"

OFFICE = "physicalDeliveryOfficeName"
ODD_OFFICES = 5
TOWNS = ("Leeds", "Ghent")

_FULL_SIZE = 10_000
# Leaves the numbers after the people's free for benchmarks that add some.
_FIRST_OTHER = 1_000_000
_MOST_GROUPS_OF_ONE_USER = 126
_FOREIGN_DOMAIN = "S-1-5-21-1111-2222-3333"
_DOMAIN_LOCAL, _UNIVERSAL = "-2147483644", "-2147483640"
_WORKSTATION = str(0x1020)  # userAccountControl: a trust account that needs no password
_DESCRIPTOR = "nTSecurityDescriptor"
# In a generated entry, an ACE to add to its class's default descriptor.
_EXTRA_ACE = "extra ACE"
_ALL_RIGHTS = "RPWPCRCCDCLCLORCWOWDSDDTSW"
_ADMINS_ONLY = f"D:P(A;CI;{_ALL_RIGHTS};;;DA)(A;CI;{_ALL_RIGHTS};;;SY)"
_USER_CLASS = "bf967aba-0de6-11d0-a285-00aa003049e2"
_RESET_PASSWORD = "00299570-246d-11d0-a768-00aa006e0529"
_PERSONAL_INFORMATION = "77b5b886-944a-11d1-aebd-0000f80367c1"
# Addresses set aside for benchmarks, which lead nowhere.
_NETWORK = ipaddress.IPv4Network("198.18.0.0/15")


@dataclass(frozen=True)
class Company(Directory):
    """Has the people and the teams of a `Directory`, so the same searches suit both."""

    kind: ClassVar[str] = "company"
    dns_backend: ClassVar[str] = "SAMBA_INTERNAL"

    @property
    def title(self) -> str:
        return f"a company of {self.users:,} users"

    def scaled(self, count: int, least: int = 2) -> int:
        """Returns how many there are of something that 10,000 users have `count` of."""
        return max(least, count * self.users // _FULL_SIZE)

    @cached_property
    def departments(self) -> list[str]:
        return [department_dn(number) for number in range(self.scaled(200, least=DEPARTMENTS))]

    @cached_property
    def people(self) -> list[Person]:
        """Every twentieth stays where Samba puts a new user."""
        people = Directory(self.users, self.groups, self.seed).people
        places = [f"CN=Users,{BASE_DN}"] * self.users
        moved = (number for number in range(self.users) if number % 20 != 19)
        for turn, number in enumerate(moved):
            places[number] = self.departments[turn % len(self.departments)]
        return [dataclasses.replace(p, container=places[p.number]) for p in people]

    @cached_property
    def people_with_descriptors(self) -> list[Person]:
        """Half of them are in each of TOWNS, so that stock finds them by an index."""
        return self._random("descriptors").sample(self.people, self.scaled(1000))

    @cached_property
    def people_with_odd_offices(self) -> list[Person]:
        return self._random("offices").sample(self.people, ODD_OFFICES)

    @cached_property
    def hidden_people(self) -> list[Person]:
        return self._others(_FIRST_OTHER, self.scaled(45), HIDDEN_OU)

    @cached_property
    def leavers(self) -> list[Person]:
        """They are added and then deleted."""
        first = _FIRST_OTHER + len(self.hidden_people)
        return self._others(first, self.scaled(400), self.departments[0])

    @cached_property
    def computers(self) -> list[str]:
        return [f"pc{number}" for number in range(self.scaled(1500))]

    @cached_property
    def dns_names(self) -> list[str]:
        """Are relative to DNS_DOMAIN."""
        others = self.scaled(3000) - len(self.computers) - 1
        return [*self.computers, *(f"host{number}" for number in range(others)), DNS_WILDCARD]

    @cached_property
    def foreign_sids(self) -> list[str]:
        return [f"{_FOREIGN_DOMAIN}-{1000 + number}" for number in range(self.scaled(60))]

    @cached_property
    def big_group(self) -> Group:
        """Has half as many members as there are people. READER is the last."""
        people = self.people[: self.users // 2 - 1]
        return Group("staff", (*(person.dn for person in people), READER_DN))

    @cached_property
    def roles(self) -> list[Group]:
        """Each holds two of the teams that hold a team."""
        return self._holding("role", self.scaled(119), self.teams[1::2])

    @cached_property
    def shares(self) -> list[Group]:
        """Each holds two roles. The foreign principals are spread over them."""
        return self._holding("share", self.scaled(120), self.roles)

    @cached_property
    def direct_groups_of_busy_user(self) -> set[str]:
        """Are roles and shares which, with those that hold them, make up the wanted number."""
        wanted = min(_MOST_GROUPS_OF_ONE_USER, self.scaled(_MOST_GROUPS_OF_ONE_USER, least=3))
        direct: set[str] = set()
        reached: set[str] = set()
        for group in (*self.roles, *self.shares):
            above = {share.dn for share in self.shares if group.dn in share.members}
            if group.dn not in reached and len(reached | above) < wanted:
                direct.add(group.dn)
                reached |= {group.dn, *above}
        return direct

    def containers(self) -> Iterator[Entry]:
        """Each department lets a helpdesk of its own reset its users' passwords."""
        for number, dn in enumerate(self.departments):
            ace = f"(OA;CIIO;CR;{_RESET_PASSWORD};{_USER_CLASS};{_trustee(number)})"
            yield {"dn": dn, "objectClass": "organizationalUnit", _EXTRA_ACE: ace}
        for dn in (LONE_OU, GROUPS_OU, COMPUTERS_OU):
            yield {"dn": dn, "objectClass": "organizationalUnit"}
        yield {"dn": HIDDEN_OU, "objectClass": "organizationalUnit", _DESCRIPTOR: _ADMINS_ONLY}

    def entries(self) -> Iterator[Entry]:
        yield from self.containers()
        yield user_with_password(READER, READER_DN)
        yield user_with_password(BUSY_USER, BUSY_DN)
        yield from self._people_entries()
        for name in self.computers:
            yield _computer(name)
        yield from self._group_entries()
        for number, name in enumerate(self.dns_names):
            yield _dns_node(name, str(_NETWORK[number + 1]))

    def load(self, dc: Dc, progress: Progress | None = None) -> None:
        """Adds the company to a fresh DC that has the DNS partitions."""
        entries = list(self.entries())
        with loading(dc, entries) as db:
            defaults = {name: _default_dacl(db, name) for name in ("user", "organizationalUnit")}
            domain = _domain_sid(db)
            add_all(db, [_with_descriptor(each, defaults, domain) for each in entries], progress)
            for person in self.leavers:
                db.delete(person.dn)

    def _people_entries(self) -> Iterator[Entry]:
        rng = self._random("photos")
        photographed = set(rng.sample(self.people, self.scaled(1000)))
        towns = dict(zip(self.people_with_descriptors, itertools.cycle(TOWNS)))
        for person in self.people:
            entry = person.entry()
            entry["userPrincipalName"] = f"{person.name}@{DNS_DOMAIN}"
            entry["employeeID"] = f"E{person.number:06}"
            entry[OFFICE] = f"Room {person.number % 400}"
            if person in self.people_with_odd_offices:
                entry[OFFICE] = f"{entry[OFFICE]!s}\0".encode()
            if person in photographed:
                entry["thumbnailPhoto"] = rng.randbytes(rng.randint(6_000, 40_000))
            if person in towns:
                entry["l"] = towns[person]
                assistant = _trustee(person.uid_number)
                entry[_EXTRA_ACE] = f"(OA;;WP;{_PERSONAL_INFORMATION};;{assistant})"
            yield entry
        for person in self.hidden_people:
            yield person.entry() | {_DESCRIPTOR: _ADMINS_ONLY}
        for person in self.leavers:
            yield person.entry()

    def _group_entries(self) -> Iterator[Entry]:
        for group in (*self.teams, self.big_group):
            yield group.entry()
        for group in self.roles:
            yield self._with_busy_user(group).entry() | {"groupType": _UNIVERSAL}
        for number, group in enumerate(self.shares):
            # Samba makes a foreign principal for a member that it knows only by SID.
            guests = (f"<SID={sid}>" for sid in self.foreign_sids[number :: len(self.shares)])
            share = self._with_busy_user(Group(group.name, (*group.members, *guests)))
            yield share.entry() | {"groupType": _DOMAIN_LOCAL}

    def _with_busy_user(self, group: Group) -> Group:
        if group.dn not in self.direct_groups_of_busy_user:
            return group
        return Group(group.name, (*group.members, BUSY_DN))

    def _holding(self, name: str, count: int, inner: list[Group]) -> list[Group]:
        rng = self._random(name)
        dns = [group.dn for group in inner]
        return [
            Group(f"{name}{number}", tuple(rng.sample(dns, min(2, len(dns)))))
            for number in range(count)
        ]

    def _others(self, first: int, count: int, container: str) -> list[Person]:
        """Their mailboxes start with a digit, so each of the people's still starts one address."""
        numbers = range(first, first + count)
        return [Person(number, f"H{number}", f"{number}x", container) for number in numbers]

    def _random(self, purpose: str) -> random.Random:
        return random.Random(f"{purpose} {self.seed}")


def harden(dc: Dc) -> None:
    """Empties the group through which ordinary users read most of each other's attributes."""
    db = dc.open()
    msg = ldb.Message(ldb.Dn(db, COMPATIBLE_ACCESS))
    msg["member"] = ldb.MessageElement([], ldb.FLAG_MOD_REPLACE, "member")
    db.modify(msg)


def add_huge_group(dc: Dc, company: Company, progress: Progress | None = None) -> None:
    """Adds HUGE_GROUP: READER, all the people, and contacts that ordinary users cannot read.

    It has twice as many members as there are people.
    """
    contacts = [f"CN=contact{number},{CONTACTS_OU}" for number in range(company.users - 1)]
    members = (*(person.dn for person in company.people), *contacts, READER_DN)
    hidden = ndr_pack(security.descriptor.from_sddl(_ADMINS_ONLY, _domain_sid(dc.open())))
    entries: list[Entry] = [{"dn": CONTACTS_OU, "objectClass": "organizationalUnit"}]
    entries += ({"dn": dn, "objectClass": "contact", _DESCRIPTOR: hidden} for dn in contacts)
    entries.append(Group("everybody", members).entry())
    with loading(dc, entries) as db:
        add_all(db, entries, progress)


def _domain_sid(db: SamDB) -> security.dom_sid:
    return security.dom_sid(db.get_domain_sid())


def _trustee(number: int) -> str:
    """Returns a SID that no caller has."""
    return f"S-1-5-21-1-2-3-{1000 + number}"


def _default_dacl(db: SamDB, object_class: str) -> str:
    name = "defaultSecurityDescriptor"
    (found,) = db.search(
        db.get_schema_basedn(), expression=f"(lDAPDisplayName={object_class})", attrs=[name]
    )
    return str(found[name][0])


def _with_descriptor(entry: Entry, defaults: dict[str, str], domain: security.dom_sid) -> Entry:
    """Packs the SDDL in an entry, which takes the domain's SID."""
    entry = dict(entry)
    if _EXTRA_ACE in entry:
        entry[_DESCRIPTOR] = defaults[str(entry["objectClass"])] + str(entry.pop(_EXTRA_ACE))
    if _DESCRIPTOR in entry:
        entry[_DESCRIPTOR] = ndr_pack(security.descriptor.from_sddl(entry[_DESCRIPTOR], domain))
    return entry


def _computer(name: str) -> Entry:
    host = f"{name}.{DNS_DOMAIN}"
    return {
        "dn": f"CN={name},{COMPUTERS_OU}",
        "objectClass": "computer",
        "sAMAccountName": f"{name}$",
        "userAccountControl": _WORKSTATION,
        "dNSHostName": host,
        "servicePrincipalName": f"HOST/{host}",
        "operatingSystem": "Windows 11 Pro",
    }


def _dns_node(name: str, address: str) -> Entry:
    record = dnsp.DnssrvRpcRecord()
    record.wType = dnsp.DNS_TYPE_A
    record.rank = dnsp.DNS_RANK_ZONE
    record.dwSerial = 1
    record.dwTtlSeconds = 900
    record.data = address
    return {"dn": f"DC={name},{DNS_ZONE}", "objectClass": "dnsNode", "dnsRecord": ndr_pack(record)}
