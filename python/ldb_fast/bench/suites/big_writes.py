# SPDX-License-Identifier: LGPL-3.0-or-later
"""The big suite's writes. Each side serves a copy of its own, and both get the same jobs.

A job makes what it needs before the clock starts, so any row can run alone.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import ldb
import samba
from samba.credentials import Credentials
from samba.param import LoadParm

import ldb_fast
from ldb_fast.lab import services
from ldb_fast.lab.company import Company
from ldb_fast.lab.dc import ADMIN_PASSWORD, BASE_DN, DOMAIN, Server
from ldb_fast.lab.directory import BIG_GROUP, Person, principal
from ldb_fast.lab.process import last_line

from ..jobs import OK, Call, Clients, JobError, Outcome
from ..measure import Effort
from ..plan import Plan
from ..results import BenchError, Comparison
from ..rows import LDAP
from ..testbed import Testbed, scratch_folder
from ..turns import Side, Work, compare_jobs
from .writes import WRITES, Write, change

SAMR = "samr"

_BUDGET = 10.0
_SLOW_BUDGET = 60.0
_SLOW_SAMPLES = 5
_SMBTORTURE_PATIENCE = 1800
_SETTINGS = {"dsdb:schema update allowed": "yes", "ldb_fast:auto repair": "no"}
_SCHEMA_ENTRY = f"CN=Employee-ID,CN=Schema,CN=Configuration,{BASE_DN}"
# GUIDs and times differ between the copies.
_COMPARED = ["objectSid", "displayName", "mail", "memberOf", "adminDescription"]


class Administrator(Clients):
    """Writes over one LDAP connection, and reads the result back after the clock stops."""

    def __init__(self, server: Server, folder: Path, configfile: str) -> None:
        super().__init__(server, folder)
        lp, credentials = LoadParm(filename_for_non_global_lp=configfile), Credentials()
        credentials.guess(lp)
        credentials.set_bind_dn(principal("Administrator"))
        credentials.set_password(ADMIN_PASSWORD)
        with _refusals():
            self._db = samba.Ldb(server.uri, lp=lp, credentials=credentials)

    def write(self, person: Person, steps: tuple[Write, ...], remaining: int = 1) -> Call:
        """Times the last step. It must leave `remaining` entries with the person's name."""
        with _refusals():
            for step in steps[:-1]:
                step(self._db, person)()
        search = (BASE_DN, ldb.SCOPE_SUBTREE, f"(sAMAccountName={person.name})")
        return self._timed([steps[-1](self._db, person)], search, remaining)

    def rename_ou(self, job: tuple[int, list[Person]]) -> Call:
        """The first job makes the OU, and puts its people in the big group."""
        number, people = job
        if number == 0:
            with _refusals():
                self._db.add({"dn": _branch(0), "objectClass": "organizationalUnit"})
                for person in people:
                    self._db.add(person.entry())
                members = {"dn": BIG_GROUP, "member": [person.dn for person in people]}
                self._db.modify(ldb.Message.from_dict(self._db, members, ldb.FLAG_MOD_ADD))
        rename = functools.partial(self._db.rename, _branch(number), _branch(number + 1))
        search = (_branch(number + 1), ldb.SCOPE_ONELEVEL, "(memberOf=*)")
        return self._timed([rename], search, len(people))

    def modify_schema(self, text: str) -> Call:
        """Also times the reload, which the next request would otherwise pay for."""
        writes = [
            change(self._db, _SCHEMA_ENTRY, ldb.FLAG_MOD_REPLACE, "adminDescription", text),
            change(self._db, "", ldb.FLAG_MOD_ADD, "schemaUpdateNow", "1"),
        ]
        return self._timed(writes, (_SCHEMA_ENTRY, ldb.SCOPE_BASE, f"(adminDescription={text})"), 1)

    def smbtorture(self, suite: str) -> Call:
        command = (
            *("smbtorture", f"ncacn_np:{self._server.address}", suite),
            *(f"--configfile={os.devnull}", "--use-kerberos=off", f"--basedir={self._folder}"),
            f"--user={DOMAIN}/Administrator%{ADMIN_PASSWORD}",
        )

        def call() -> Callable[[], Outcome]:
            try:
                done = subprocess.run(
                    command, capture_output=True, text=True, timeout=_SMBTORTURE_PATIENCE
                )
            except subprocess.TimeoutExpired as error:
                raise JobError("smbtorture did not finish") from error
            passed = re.findall(r"^success: (\S+)", done.stdout, re.MULTILINE)
            if done.returncode != 0 or not passed:
                raise JobError(f"smbtorture: {last_line(done.stderr + done.stdout)}")
            return lambda: Outcome(OK, passed)

        return call

    def big_group(self) -> list[bytes]:
        """Is sorted, since Samba keeps members in the order of their GUIDs."""
        (group,) = self._db.search(BIG_GROUP, ldb.SCOPE_BASE, attrs=["member"])
        return sorted(group["member"])

    def _timed(
        self, writes: list[Callable[[], Any]], search: tuple[str, int, str], expected: int
    ) -> Call:
        def outcome() -> Outcome:
            with _refusals():
                found = self._db.search(*search, _COMPARED)
            entries = sorted(
                (str(entry.dn), [list(entry.get(name, ())) for name in _COMPARED])
                for entry in found
            )
            return Outcome(OK if len(entries) == expected else f"{len(entries)} entries", entries)

        def call() -> Callable[[], Outcome]:
            with _refusals():
                for write in writes:
                    write()
            return outcome

        return call


Supply = Callable[[Company, Iterator[Person]], Iterator[Any]]
"""Makes a row's jobs, given people who are not in the directory yet."""


@dataclass(frozen=True)
class Row:
    name: str
    client: Callable[[Administrator, Any], Call]
    supply: Supply = lambda company, newcomers: newcomers
    slow: bool = False
    """A sample is one job, and there are few."""
    way: str = LDAP

    def compare(self, jobs: Iterator[Any], stock: Side, ours: Side, plan: Plan) -> Comparison:
        def client(clients: Clients, job: object) -> Call:
            return self.client(cast(Administrator, clients), job)

        effort, batch = plan.effort(_BUDGET), 3
        if self.slow:
            budget = plan.effort(_SLOW_BUDGET).budget
            effort, batch = Effort(min(plan.samples, _SLOW_SAMPLES), budget), 1
        work = Work(self.name, self.way, client, jobs, OK)
        return compare_jobs(work, stock, ours, effort, batch)


def _after_adding(*steps: Write, remaining: int = 1) -> Callable[[Administrator, Person], Call]:
    return lambda admin, person: admin.write(person, (WRITES["add"], *steps), remaining)


def _join(db: ldb.Ldb, person: Person) -> Callable[[], object]:
    return change(db, BIG_GROUP, ldb.FLAG_MOD_ADD, "member", person.dn)


def _branch(number: int) -> str:
    return f"OU=Branch{number},{BASE_DN}"


def _branches(company: Company, newcomers: Iterator[Person]) -> Iterator[tuple[int, list[Person]]]:
    people = itertools.islice(newcomers, company.scaled(165))
    return enumerate(
        itertools.repeat([dataclasses.replace(each, container=_branch(0)) for each in people])
    )


LARGE_DC = Row(
    "samr-large-dc",
    Administrator.smbtorture,
    lambda company, newcomers: itertools.repeat("rpc.samr.large-dc"),
    slow=True,
    way=SAMR,
)
ROWS = (
    Row("add-user", _after_adding()),
    Row("modify-user", _after_adding(WRITES["modify"])),
    Row("rename-user", _after_adding(WRITES["rename"])),
    Row("delete-user", _after_adding(WRITES["delete"], remaining=0)),
    Row("add-member", _after_adding(_join)),
    Row("delete-member", _after_adding(_join, WRITES["delete"], remaining=0)),
    Row("rename-ou", Administrator.rename_ou, supply=_branches, slow=True),
    LARGE_DC,
    Row(
        "schema-modify",
        Administrator.modify_schema,
        supply=lambda company, newcomers: (f"Version {n}" for n in itertools.count()),
        slow=True,
    ),
)


def require_clients(plan: Plan) -> None:
    if plan.wants(LARGE_DC.name) and shutil.which("smbtorture") is None:
        raise BenchError(f"{LARGE_DC.name}: needs smbtorture; install samba-testsuite")


def run(bed: Testbed, company: Company, plan: Plan) -> list[Comparison]:
    rows = [row for row in ROWS if plan.wants(row.name)]
    if not rows:
        return []
    newcomers = (Person(number, "Newcomer", "new") for number in itertools.count(company.users))
    found = []
    plan.notify("starting two copies")
    with services.private_network(), bed.copy() as theirs, bed.copy() as mine:
        theirs.dc.configure(_SETTINGS)
        mine.dc.configure({**plan.settings, **_SETTINGS})
        mine.enable()
        with (
            _served(theirs, fast=False, smbd=LARGE_DC in rows) as stock,
            _served(mine, fast=True, smbd=LARGE_DC in rows) as ours,
        ):
            ours.counters = functools.partial(ldb_fast.counters, mine.connect(fast=True))
            for row in rows:
                plan.notify(row.name)
                found.append(row.compare(row.supply(company, newcomers), stock, ours, plan))
            # A row that stopped half way leaves the copies unlike.
            failure = None if any(row.failure for row in found) else _difference(stock, ours)
        if not ldb_fast.verify(mine.url, mine.configfile)["ok"]:
            failure = "the indexes did not keep in step with these writes"
    if failure is None:
        return found
    return [
        dataclasses.replace(row, timing=None, wall=None, failure=row.failure or failure)
        for row in found
    ]


def _difference(stock: Side, ours: Side) -> str | None:
    """Is checked once: reading the group after each write would warm the cache for the next."""
    theirs, mine = (cast(Administrator, side.clients).big_group() for side in (stock, ours))
    return None if theirs == mine else "wrong answer: the big group has other members"


@contextlib.contextmanager
def _served(copy: Testbed, *, fast: bool, smbd: bool) -> Iterator[Side]:
    with services.serve(copy.dc, fast, smbd=smbd) as server, scratch_folder() as folder:
        try:
            admin = Administrator(server, folder, copy.dc.configfile)
        except JobError as error:
            raise BenchError(f"{server.uri}: cannot bind ({error}); see {server.log}") from error
        yield Side("ldb-fast" if fast else "stock", server, admin)


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except ldb.LdbError as error:
        raise JobError(last_line(error.args[1])) from error
