# SPDX-License-Identifier: LGPL-3.0-or-later
"""What a DC does all day: logins, tickets, DNS, RPC and small reads, by real clients.

A Kerberos logon writes, and a write by stock would make the store stale. So each side
serves a copy of its own, and both get the very same jobs.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import random
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import ldb_fast
from ldb_fast.lab import kept, logons, services
from ldb_fast.lab.company import BUSY_USER, DNS_DOMAIN, DNS_WILDCARD, Company
from ldb_fast.lab.dc import ADMIN_PASSWORD
from ldb_fast.lab.directory import principal

from .. import sides
from ..clients import LdapClient
from ..jobs import NO_SUCH_NAME, OK, Call, Clients, account
from ..plan import Plan
from ..query import BASE, Query
from ..results import BenchError, Table
from ..rows import CONTACT, LDAP
from ..testbed import Testbed, scratch_folder
from ..turns import Side, Work, compare_jobs, crowd
from .company import company_of

CLIENTS = 16
KERBEROS, DNS, SMB, RPC, CLDAP = "kerberos", "dns", "smb", "rpc", "cldap"

_VARIANT = "logons"
_BUDGET = 5.0
_CROWD_BUDGET = 8.0
# A ticket, a GSSAPI bind and smbd each need an earlier logon, so they draw on fewer users.
_REGULARS = 25
_PACKAGES = {KERBEROS: ("kinit", "krb5-user"), SMB: ("smbclient", "smbclient")}

Supply = Callable[[Company, random.Random], Iterator[Any]]


@dataclass(frozen=True)
class Row:
    name: str
    way: str
    client: Callable[[Clients, Any], Call]
    supply: Supply
    batch: int
    """Jobs in a sample."""
    status: str = OK

    def work(self, company: Company, seed: int = 1) -> Work:
        jobs = self.supply(company, random.Random(f"{self.name} {seed}"))
        return Work(
            self.name,
            self.way,
            self.client,
            jobs,
            self.status,
            self.supply in (_busy_user, _the_same),
        )


def _drawn(rng: random.Random, values: list[str]) -> Iterator[str]:
    return (rng.choice(values) for _ in itertools.count())


def _users(company: Company, rng: random.Random, most: int | None = None) -> Iterator[str]:
    return _drawn(rng, [person.name for person in logons.people(company)[:most]])


def _regulars(company: Company, rng: random.Random) -> Iterator[str]:
    return _users(company, rng, _REGULARS)


def _busy_user(company: Company, rng: random.Random) -> Iterator[str]:
    return itertools.repeat(BUSY_USER)


def _the_same(company: Company, rng: random.Random) -> Iterator[None]:
    return itertools.repeat(None)


def _accounts_anywhere(company: Company, rng: random.Random) -> Iterator[Query]:
    names = _drawn(rng, [person.name for person in company.people])
    return (Query("", account(name), CONTACT) for name in names)


def _services(company: Company, rng: random.Random) -> Iterator[tuple[str, str]]:
    """As on Windows, a computer has no name for cifs, and the KDC maps that to HOST."""
    names = [
        f"{service}/{computer}.{DNS_DOMAIN}"
        for computer in logons.computers(company)
        for service in ("host", "cifs")
    ]
    return zip(_regulars(company, rng), _drawn(rng, names), strict=True)


def _known_names(company: Company, rng: random.Random) -> Iterator[str]:
    return _drawn(rng, [f"{n}.{DNS_DOMAIN}" for n in company.dns_names if n != DNS_WILDCARD])


def _names_like(pattern: str) -> Supply:
    name = f"{pattern}.{DNS_DOMAIN}"
    return lambda company, rng: (
        name.replace("*", f"web{rng.randrange(100_000)}") for _ in itertools.count()
    )


def _entries(page_size: int) -> Supply:
    return lambda company, rng: (
        Query(dn, attrs=CONTACT, scope=BASE, page_size=page_size)
        for dn in _drawn(rng, [person.dn for person in company.people])
    )


WEB_LOGIN = Row("web-login", LDAP, Clients.web_login, _users, 6)
KINIT = Row("kinit", KERBEROS, Clients.kinit, _users, 3)
TLS_ROWS = (
    Row("tls-bind", LDAP, Clients.tls_bind, _users, 3),
    Row("tls-login", LDAP, Clients.tls_login, _users, 3),
    Row("tls-login-busy", LDAP, Clients.tls_login, _busy_user, 3),
)
GSSAPI_BIND = Row("gssapi-bind", KERBEROS, Clients.gssapi_bind, _regulars, 4)
ROWS = (
    WEB_LOGIN,
    Row("web-login-busy", LDAP, Clients.web_login, _busy_user, 3),
    KINIT,
    Row("kinit-busy", KERBEROS, Clients.kinit, _busy_user, 2),
    Row("ticket", KERBEROS, Clients.service_ticket, _services, 6),
    Row("dns-known", DNS, Clients.resolve, _known_names, 100),
    Row("dns-wildcard", DNS, Clients.resolve, _names_like(DNS_WILDCARD), 100),
    Row("dns-missing", DNS, Clients.resolve, _names_like("*"), 100, NO_SUCH_NAME),
    Row("entry", LDAP, Clients.read, _entries(0), 100),
    Row("entry-paged", LDAP, Clients.read, _entries(1000), 100),
    # Linux counts an ended process's time in ticks of 10 ms, which takes a long batch to hide.
    Row("ntlm", SMB, Clients.ntlm_logon, _regulars, 8),
    *TLS_ROWS,
    GSSAPI_BIND,
    Row("gssapi-login", KERBEROS, Clients.gssapi_login, _regulars, 4),
    Row("schema", LDAP, Clients.schema, _the_same, 5),
    Row("schema-login", LDAP, Clients.schema_login, _users, 3),
    Row("catalog-lookup", LDAP, Clients.read_catalog, _accounts_anywhere, 50),
    Row("cldap-ping", CLDAP, Clients.ping, _the_same, 10),
    Row("samlogon", RPC, Clients.sam_logon, _users, 20),
    Row("samlogon-busy", RPC, Clients.sam_logon, _busy_user, 5),
    Row("lsa-lookup", RPC, Clients.lsa_lookup, _users, 20),
    Row("site-name", RPC, Clients.site_name, _the_same, 10),
    Row("samr-visit", RPC, Clients.samr_visit, _users, 4),
    Row("replication-poll", RPC, Clients.replication_poll, _the_same, 2),
    Row("replication-full", RPC, Clients.replication_start, _the_same, 1),
)
POLICY_ROWS = (
    Row("pso-login", LDAP, Clients.web_login, _users, 6),
    Row("pso-login-busy", LDAP, Clients.web_login, _busy_user, 3),
)
"""A password settings object changes every logon in its domain, so these come last."""
CROWDS = {"many-web-logins": WEB_LOGIN, "many-kinits": KINIT}
"""Rows that many clients do at once."""
BY_NAME = {row.name: row for row in ROWS} | CROWDS | {row.name: row for row in POLICY_ROWS}
NAMES = list(BY_NAME)


def run(bed: Testbed, plan: Plan, clients: int = CLIENTS) -> Table:
    company = company_of(bed, "day")
    table = Table("day", f"What a DC does all day: {bed.title}, on {bed.dc.backend}")
    with served(bed, plan) as (baseline, ours):

        def compare(rows: Iterable[Row]) -> None:
            for row in rows:
                if plan.wants(row.name):
                    plan.notify(row.name)
                    work, effort = row.work(company, plan.seed), plan.effort(_BUDGET)
                    table.comparisons.append(compare_jobs(work, baseline, ours, effort, row.batch))

        compare(ROWS)
        for name, row in CROWDS.items():
            if plan.wants(name):
                plan.notify(name)
                work, seconds = row.work(company, plan.seed), plan.effort(_CROWD_BUDGET).budget
                crowd(table, work, baseline, ours, clients, seconds)
        if any(plan.wants(row.name) for row in POLICY_ROWS):
            add_password_settings(baseline, ours)
            compare(POLICY_ROWS)
    table.notes.append("Against a prefork DC, judged by the CPU time of all its processes.")
    return table


def add_password_settings(*both: Side) -> None:
    dn, attributes = logons.password_settings()
    for side in both:
        admin = LdapClient(side.server.uri, principal("Administrator"), ADMIN_PASSWORD)
        admin.connection.add_s(dn, [(name, value.encode()) for name, value in attributes.items()])
        admin.close()


def missing_packages(plan: Plan) -> list[str]:
    needed = dict(_PACKAGES[row.way] for row in _wanted(plan) if row.way in _PACKAGES)
    return [package for program, package in needed.items() if shutil.which(program) is None]


def _wanted(plan: Plan) -> list[Row]:
    return [row for name, row in BY_NAME.items() if plan.wants(name)]


@contextlib.contextmanager
def served(bed: Testbed, plan: Plan) -> Iterator[tuple[Side, Side]]:
    """Yields the baseline and ours, with the services that the plan's rows need."""
    company = company_of(bed, "day")
    rows = _wanted(plan)
    if missing := missing_packages(plan):
        raise BenchError(f"day: some of its clients are missing; install {' '.join(missing)}")
    plan.notify(f"preparing the {_VARIANT} variant")
    dc = kept.variant(bed.dc, company, _VARIANT, lambda copy: logons.add_passwords(copy, company))
    ways = {row.way for row in rows}
    serve = functools.partial(
        services.serve,
        tls=any(row in TLS_ROWS for row in rows),
        smbd=SMB in ways,
        rpc=RPC in ways,
        cldap=CLDAP in ways,
    )
    with contextlib.ExitStack() as stack:

        def side(name: str, copy: Testbed, fast: bool, env: dict[str, str] | None = None) -> Side:
            server = stack.enter_context(serve(copy.dc, fast, env))
            return Side(name, server, Clients(server, stack.enter_context(scratch_folder())))

        plan.notify("starting two copies")
        stack.enter_context(services.private_network())
        mine = stack.enter_context(Testbed(dc, company).copy())
        logons.mark_logged_on(mine.dc, company)
        if CLDAP in ways:
            logons.add_subnets(mine.dc, company)
        theirs = stack.enter_context(mine.copy())
        mine.dc.configure(plan.settings)
        mine.enable()
        if plan.against is None:
            baseline = side("stock", theirs, False)
        else:
            _, env = stack.enter_context(sides.other_build(theirs, plan.against))
            baseline = side("the other build", theirs, True, env)
        ours = side("ldb-fast", mine, True)
        ours.counters = functools.partial(ldb_fast.counters, mine.connect(fast=True))
        yield baseline, ours
