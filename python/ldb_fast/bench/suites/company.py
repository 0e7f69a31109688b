# SPDX-License-Identifier: LGPL-3.0-or-later
"""Searches that meet what a real directory has: delegation, hidden entries and odd values."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import ldb

from ldb_fast.lab import kept
from ldb_fast.lab.company import HUGE_GROUP, TOWNS, Company, add_huge_group, harden
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import BIG_GROUP, GROUPS_OU, READER

from .. import sides
from ..measure import compare
from ..plan import Plan
from ..query import ONE_LEVEL, Query
from ..results import BenchError, Table
from ..rows import CHAIN, CONTACT, NAME
from ..sides import NEW_CONNECTION, ORDINARY, Caller
from ..testbed import Testbed

AS_IT_IS, HARDENED, HUGE = "", "hardened", "huge"
"""The variants. HUGE is HARDENED with a group of twice as many members as there are users."""

_BUDGET = 5.0


@dataclass(frozen=True)
class Row:
    name: str
    make: Callable[[Company, random.Random], Query]
    variant: str = AS_IT_IS
    caller: Caller = ORDINARY
    code: int = ldb.SUCCESS

    def queries(self, company: Company, seed: int = 1) -> Iterator[Query]:
        rng = random.Random(f"{self.name} {seed}")
        return (self.make(company, rng) for _ in itertools.count())


def _is_member(group: str) -> Callable[[Company, random.Random], Query]:
    """Once hardened, the caller may see its own membership and nobody else's."""
    expression = f"(&(sAMAccountName={READER})(memberOf:{CHAIN}:={group}))"
    return lambda company, rng: Query(BASE_DN, expression, NAME)


def _colleague(company: Company, rng: random.Random) -> Query:
    while (person := rng.choice(company.people)).container not in company.departments:
        pass
    return Query(person.container, f"(anr={person.given_name})", CONTACT, ONE_LEVEL)


def _team(company: Company, rng: random.Random) -> Query:
    """The even teams hold only people."""
    return Query(BASE_DN, f"(memberOf={rng.choice(company.teams[::2]).dn})", NAME)


def _groups_or_one_more(company: Company, rng: random.Random) -> Query:
    """From the domain's root, stock's walk would meet a hidden entry and fail."""
    person, group = rng.choice(company.people), rng.choice(company.teams)
    return Query(GROUPS_OU, f"(|(member:{CHAIN}:={person.dn})(distinguishedName={group.dn}))", NAME)


def _many_dns(company: Company, rng: random.Random) -> Query:
    terms = "".join(f"(distinguishedName={each.dn})" for each in rng.sample(company.people, 50))
    return Query(BASE_DN, f"(|{terms})", CONTACT)


ROWS = (
    Row("hidden-members", _is_member(BIG_GROUP), HARDENED),
    Row("hidden-members-huge", _is_member(HUGE_GROUP), HUGE),
    Row(
        "hidden-memberOf",
        lambda c, rng: Query(rng.choice(c.departments), "(memberOf=*)", NAME, ONE_LEVEL),
        HARDENED,
    ),
    Row("connect-anr", _colleague, caller=Caller(NEW_CONNECTION)),
    Row(
        "connect-descriptors",
        lambda c, rng: Query(BASE_DN, f"(l={rng.choice(TOWNS)})"),
        caller=Caller(NEW_CONNECTION),
    ),
    Row(
        "missing-base",
        lambda c, rng: Query(f"OU=Gone{rng.randrange(1000)},{BASE_DN}", attrs=NAME),
        code=ldb.ERR_NO_SUCH_OBJECT,
    ),
    Row("foreign-memberOf", _team),
    Row(
        "hidden-prefix",
        lambda c, rng: Query(BASE_DN, f"(mail={rng.choice(c.people).mailbox}*)", NAME),
    ),
    Row("nul-anr", lambda c, rng: Query(BASE_DN, f"(anr={rng.choice(c.people).surname})", NAME)),
    Row("nested-or-dn", _groups_or_one_more),
    Row("many-dns", _many_dns),
)
NAMES = [row.name for row in ROWS]


def run(bed: Testbed, plan: Plan) -> Table:
    company = company_of(bed, "company")
    found = {}
    for name in (AS_IT_IS, HARDENED, HUGE):
        rows = [row for row in ROWS if row.variant == name and plan.wants(row.name)]
        if not rows:
            continue
        with sides.servers(variant(bed, name, plan), plan) as servers:
            for row in rows:
                plan.notify(row.name)
                found[row.name] = compare(
                    row.name,
                    servers.cpu_pair(row.caller),
                    row.queries(company, plan.seed),
                    plan.effort(_BUDGET),
                    path="any",
                    code=row.code,
                )
    title = f"Searches on a real directory: {bed.title}, on {bed.dc.backend}"
    table = Table("company", title, comparisons=[found[name] for name in NAMES if name in found])
    table.notes.append("As an ordinary user over LDAP, judged by the server's CPU time.")
    return table


def company_of(bed: Testbed, suite: str) -> Company:
    if not isinstance(bed.directory, Company):
        raise BenchError(f"{suite}: needs the company directory; generate one in another folder")
    return bed.directory


def variant(bed: Testbed, name: str, plan: Plan) -> Testbed:
    """Returns an enabled variant, which is made once and kept in the company's folder."""
    if name == AS_IT_IS:
        return bed
    plan.notify(f"preparing the {name} variant")
    company = company_of(bed, name)
    dc = kept.variant(bed.dc, company, HARDENED, harden)
    if name == HUGE:
        dc = kept.variant(dc, company, HUGE, lambda copy: add_huge_group(copy, company))
    derived = Testbed(dc, company)
    derived.enable()
    return derived
