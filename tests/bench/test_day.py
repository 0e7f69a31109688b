# SPDX-License-Identifier: LGPL-3.0-or-later
"""The day suite's clients against two small DCs, and its refusal to time a wrong answer."""

import dataclasses
import itertools
import subprocess
import sys

import ldap
import pytest

from ldb_fast.bench import api
from ldb_fast.bench.clients import LdapClient
from ldb_fast.bench.cpu import ServerClock
from ldb_fast.bench.jobs import Clients
from ldb_fast.bench.measure import Effort
from ldb_fast.bench.suites import day, logins
from ldb_fast.bench.testbed import Testbed
from ldb_fast.bench.turns import compare_jobs, crowd
from ldb_fast.lab import logons
from ldb_fast.lab.dc import ADMIN_PASSWORD, BASE_DN, Server
from ldb_fast.lab.directory import principal

# smbd, a full replication, and Samba's making of a certificate each take seconds.
QUICK_ROWS = [
    row.name
    for row in day.ROWS
    if row.name not in ("ntlm", "replication-full") and row not in day.TLS_ROWS
]


@pytest.fixture(scope="module")
def sides(copy_dc_for_module, company_template, company):
    bed = Testbed(copy_dc_for_module(company_template()), company)
    with day.served(bed, api.Plan(tuple(QUICK_ROWS))) as both:
        yield both


def measure(work, sides):
    return compare_jobs(work, *sides, Effort(samples=2), 1)


@pytest.mark.parametrize("name", QUICK_ROWS)
def test_a_row_has_stocks_answer_from_the_fast_path(sides, company, name):
    row = measure(day.BY_NAME[name].work(company), sides)
    assert row.failure is None
    assert row.timing.ours > 0 and row.wall.ours > 0


def test_many_clients_give_a_rate_and_latencies(sides, company):
    table = api.Table("day", "")
    crowd(table, day.WEB_LOGIN.work(company), *sides, clients=2, seconds=0)
    assert table.comparisons == []
    assert [figure.value > 0 and figure.baseline > 0 for figure in table.figures] == [True] * 3


def test_a_row_that_stock_answered_is_not_timed(sides, company):
    stock, ours = sides
    unused = dataclasses.replace(stock, counters=ours.counters)
    row = measure(day.BY_NAME["dns-known"].work(company), (stock, unused))
    assert row.timing is None and row.failure.startswith("fell back")


def test_a_job_that_both_sides_refuse_is_not_timed(sides, company):
    work = dataclasses.replace(day.KINIT.work(company), jobs=iter(["nobody"]))
    assert "a client of stock failed" in measure(work, sides).failure
    work = dataclasses.replace(day.BY_NAME["dns-known"].work(company), jobs=iter(["no.where"]))
    assert "no.where ended in" in measure(work, sides).failure


def test_another_group_on_one_side_is_a_wrong_answer(sides, company, tmp_path):
    stock, ours = sides
    # New clients, which hold no earlier tickets or SIDs.
    stock = dataclasses.replace(stock, clients=Clients(stock.server, tmp_path))
    person, group = logons.people(company)[0], f"CN=Group Policy Creator Owners,CN=Users,{BASE_DN}"
    admin = LdapClient(stock.server.uri, principal("Administrator"), ADMIN_PASSWORD)
    admin.connection.modify_s(group, [(ldap.MOD_ADD, "member", person.dn.encode())])
    for row in (day.WEB_LOGIN, day.KINIT, day.GSSAPI_BIND):
        work = dataclasses.replace(row.work(company), jobs=itertools.repeat(person.name))
        assert measure(work, (stock, ours)).failure.startswith(f"wrong answer: {person.name}:")
    admin.connection.modify_s(group, [(ldap.MOD_DELETE, "member", person.dn.encode())])


def test_logins_under_a_password_settings_object(sides, company):
    """It stays, so this comes after the others."""
    day.add_password_settings(*sides)
    rows = [measure(row.work(company), sides) for row in day.POLICY_ROWS]
    assert [row.failure for row in rows] == [None, None]
    assert ["the first time: " in row.note for row in rows] == [False, True]
    admin = LdapClient(sides[1].server.uri, principal("Administrator"), ADMIN_PASSWORD)
    person, name = logons.people(company)[0], "msDS-ResultantPSO"
    ((_, found),) = admin.connection.search_s(person.dn, ldap.SCOPE_BASE, attrlist=[name])
    assert found[name] == [logons.password_settings()[0].encode()]


def test_the_clock_counts_a_child_that_left_the_group_and_ended():
    burn = "import time\nwhile time.process_time() < 0.1: pass"
    script = ["sh", "-c", 'read _; setsid "$0" -Sc "$1"; echo; read _', sys.executable, burn]
    pipe = subprocess.PIPE
    with subprocess.Popen(script, stdin=pipe, stdout=pipe, bufsize=0) as parent:
        clock = ServerClock(Server("", parent.pid, None))
        before = clock.read()
        parent.stdin.write(b"\n")
        parent.stdout.readline()
        assert clock.read() - before > 0.07


def test_memory_is_read_after_each_round_of_logins(copy_dc_for_module, company_template, company):
    bed = Testbed(copy_dc_for_module(company_template()), company)
    (series,) = logins.run(bed, api.Plan(), logins.ROUNDS).series
    assert len(series.megabytes) == logins.ROUNDS and min(series.megabytes) > 0
