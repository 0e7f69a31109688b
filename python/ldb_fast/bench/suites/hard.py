# SPDX-License-Identifier: LGPL-3.0-or-later
"""Requests that stock answers quickly, and on which planning could cost more than it saves."""

from __future__ import annotations

import random

from ldb_fast.lab import acls, kept, newcomers
from ldb_fast.lab.company import Company
from ldb_fast.lab.dc import BASE_DN, Dc
from ldb_fast.lab.directory import Entry, add_all, loading

from .. import sides
from ..cases import CONFIDENTIAL_TERM, LONG_VALUE, many_chains
from ..measure import compare
from ..plan import Plan
from ..query import ONE_LEVEL, Query
from ..results import Table
from ..rows import CONTACT, NAME
from ..sides import NEW_TOKEN, Caller
from ..testbed import Testbed
from .company import Row, company_of

_VARIANT = "newcomers"
_DELEGATED_OU = f"OU=Delegated,{BASE_DN}"
_BUDGET = 3.0


def _two_terms(company: Company, rng: random.Random) -> Query:
    person = rng.choice(company.people)
    return Query(BASE_DN, f"(&(sn={person.surname})(mail={person.mailbox[:2]}*))", CONTACT)


def _unknown_name(company: Company, rng: random.Random) -> Query:
    chains = many_chains([team.dn for team in company.teams], rng)
    return Query(BASE_DN, f"(&(sAMAccountName=nobody){chains})", NAME)


def _one_person(company: Company, rng: random.Random, term: str) -> str:
    return f"(&(sAMAccountName={rng.choice(company.people).name}){term})"


ROWS = (
    Row(
        "new-token-absent",
        lambda c, rng: Query(_DELEGATED_OU, "(title=zz)", NAME, ONE_LEVEL),
        caller=Caller(NEW_TOKEN),
    ),
    Row("new-token-terms", _two_terms, caller=Caller(NEW_TOKEN)),
    Row(
        "new-token-login",
        lambda c, rng: Query(BASE_DN, _one_person(c, rng, "(objectClass=user)"), CONTACT),
        caller=Caller(NEW_TOKEN),
    ),
    Row(
        "catalog-descriptors",
        lambda c, rng: Query(_DELEGATED_OU, "(sn=*)", CONTACT, ONE_LEVEL),
        caller=Caller(catalog=True),
    ),
    Row("many-chains", _unknown_name),
    Row(
        "long-value", lambda c, rng: Query(BASE_DN, _one_person(c, rng, f"(sn={LONG_VALUE})"), NAME)
    ),
    Row(
        "confidential-sorted",
        lambda c, rng: Query(
            BASE_DN, _one_person(c, rng, CONFIDENTIAL_TERM), NAME, page_size=100, sort_by="cn"
        ),
    ),
)
NAMES = [row.name for row in ROWS]


def run(bed: Testbed, plan: Plan) -> Table:
    company = company_of(bed, "hard")
    plan.notify(f"preparing the {_VARIANT} variant")
    variant = Testbed(
        kept.variant(bed.dc, company, _VARIANT, lambda dc: _add(dc, company)), company
    )
    variant.enable()
    table = Table("hard", f"Requests that are hard to speed up: {bed.title}, on {bed.dc.backend}")
    with sides.servers(variant, plan) as servers:
        for row in ROWS:
            if plan.wants(row.name):
                plan.notify(row.name)
                pair, queries = servers.cpu_pair(row.caller), row.queries(company, plan.seed)
                effort = plan.effort(_BUDGET)
                table.comparisons.append(
                    compare(row.name, pair, queries, effort, kind="cost", path="any", code=0)
                )
    table.notes.append("As ordinary users over LDAP, judged by the server's CPU time.")
    return table


def _add(dc: Dc, company: Company) -> None:
    """The newcomers, and an OU of contacts that each have a descriptor of their own."""
    people = company.people[: company.scaled(600)]
    contacts: list[Entry] = [
        {"dn": f"CN={p.name},{_DELEGATED_OU}", "objectClass": "contact", "sn": p.surname}
        for p in people
    ]
    with loading(dc, contacts) as db:
        add_all(db, [{"dn": _DELEGATED_OU, "objectClass": "organizationalUnit"}, *contacts])
        for number, contact in enumerate(contacts):
            acls.prepend_aces(db, str(contact["dn"]), f"(A;;RP;;;S-1-5-21-4-5-6-{number})")
        newcomers.add(db, company)
