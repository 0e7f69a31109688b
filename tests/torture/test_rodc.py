# SPDX-License-Identifier: LGPL-3.0-or-later
"""Logons at a read-only DC. One domain of a DC and an RODC is stock, and a copy has ldb-fast.

The RODC has the secrets of "cached". It passes the logons of "uncached" on to the DC.
"""

import contextlib
import subprocess

import pytest

from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import USER_PASSWORD
from support import accounts
from support.accounts import YEAR, Outcome, dn_of, modify, settings_dn
from support.answers import BASE
from support.logon_changes import NEW_PASSWORD
from support.logons import SERVICES, Workstation
from support.twins import SETTINGS, WORKERS, Twins, group_names, observe_logon
from support.workers import Workers
from torture.host import ADMIN, DNS_DOMAIN, Host

NAMES = ("cached", "uncached")
ALLOWED = f"CN=Allowed RODC Password Replication Group,CN=Users,{BASE_DN}"
MEMBER = Outcome(within=("inner", "outer", "local"), years=50)
NO_LOGON_SERVERS = Outcome("51f")


def fill(db):
    accounts.add_basics(db)
    for name in NAMES:
        accounts.add_account(db, name)
    accounts.add_group(db, "inner", accounts.GLOBAL, *NAMES)
    accounts.add_group(db, "outer", accounts.UNIVERSAL, "inner")
    accounts.add_group(db, "local", accounts.LOCAL, "outer")
    accounts.add_settings(db, "branch", 10, 50, "inner", lockout=50 * YEAR)
    modify(db, ALLOWED, member=[dn_of(name) for name in ("cached", *SERVICES)])


def write(session, function, *arguments, **keywords):
    function(session.db, *arguments, **keywords)


def log_on(session, workstation, *arguments):
    return observe_logon(workstation, session.stock, *arguments)


def names(session):
    return group_names(session.stock)


def has_secrets(session, name):
    (found,) = session.stock.search(dn_of(name), BASE, attrs=["unicodePwd"])
    return "unicodePwd" in found


def preload(rodc, *cached):
    rodc.tool("rodc", "preload", *cached, f"--server=dc1.{DNS_DOMAIN}")


@contextlib.contextmanager
def hosts(folder, build):
    with (
        contextlib.closing(Host(folder / "dc", 1, build)) as dc,
        contextlib.closing(Host(folder / "rodc", 2, build)) as rodc,
    ):
        dc.connect(rodc)
        yield dc, rodc


def build_domain(folder):
    for name in ("dc", "rodc"):
        (folder / name).mkdir(parents=True)
    with hosts(folder, None) as (dc, rodc):
        dc.provision("tdb")
        dc.client(build=None).call(write, fill)
        with dc.serve():
            rodc.join(dc, "tdb", "RODC")
            preload(rodc, "cached", *SERVICES)


class Branch:
    """A DC and its RODC, as one of `Twins`. Logons and counters are the RODC's."""

    def __init__(self, stack, folder, build):
        self.dc, self.rodc = stack.enter_context(hosts(folder, build))
        for host in (self.dc, self.rodc):
            host.configure(SETTINGS)
            if build is not None:
                host.run("ldb-fast", "enable")
            server = stack.enter_context(host.serve())
        self.workers = Workers(server.pid, WORKERS)
        self.writer, self.client = self.dc.client(build), self.rodc.client(build)
        self.workstation = Workstation(self.rodc.address, f"dc2.{DNS_DOMAIN}")
        wait_until(
            lambda: self.rodc.run("wbinfo", "--ping-dc", check=False).returncode == 0,
            "the RODC's channel to the DC",
            pause=0.5,
        )
        self.replicate()

    def replicate(self):
        self.rodc.tool("drs", "replicate", "dc2", "dc1", BASE_DN, ADMIN, "--sync-forced")

    def counters(self):
        return self.client.counters()

    def names(self):
        return self.client.call(names)

    def log_on(self, *arguments):
        logon = self.client.call(log_on, self.workstation, *arguments)
        # The DC's lastLogon is not replicated, so the RODC's files do not explain it.
        for ticket in logon.tickets.values():
            ticket.times["logon_time"] = bool(ticket.times["logon_time"])
        return logon


@pytest.fixture(scope="module")
def twins(scratch, templates):
    original = templates.get("host-rodc", build_domain).directory
    with contextlib.ExitStack() as stack:
        branches = []
        for name, build in (("stock", None), ("fast", "release")):
            subprocess.run(["cp", "-aT", original, scratch / f"rodc-{name}"], check=True)
            branches.append(Branch(stack, scratch / f"rodc-{name}", build))
        yield Twins(*branches)
        for host in (branches[1].dc, branches[1].rodc):
            host.assert_no_mismatch()
            host.assert_sound()


def change(twins, function, *arguments, **keywords):
    for branch in twins.both:
        branch.writer.call(write, function, *arguments, **keywords)
        branch.replicate()


def everywhere(twins, name, outcome, **details):
    for worker in range(WORKERS):
        twins.log_on_each_way(name, outcome, worker=worker, **details)


@pytest.mark.parametrize("name", NAMES)
def test_logons(twins, name):
    everywhere(twins, name, MEMBER)
    for branch in twins.both:
        assert branch.client.call(has_secrets, name) == (name == "cached")


@pytest.mark.parametrize("name", NAMES)
def test_a_wrong_password(twins, name):
    everywhere(twins, name, accounts.WRONG_PASSWORD, password="wrong")
    everywhere(twins, name, MEMBER)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("attribute", "old", "new", "outcome"),
    [
        ("userAccountControl", accounts.NORMAL, accounts.DISABLED, accounts.IS_DISABLED),
        ("lockoutTime", 0, accounts.LATELY, accounts.LOCKED),
        ("accountExpires", accounts.NEVER, accounts.LATELY, accounts.EXPIRED),
    ],
    ids=["disable", "lock", "expire"],
)
def test_a_replicated_change_to_the_account(twins, name, attribute, old, new, outcome):
    everywhere(twins, name, MEMBER)
    change(twins, modify, dn_of(name), **{attribute: new})
    try:
        everywhere(twins, name, outcome)
    finally:
        change(twins, modify, dn_of(name), **{attribute: old})


@pytest.mark.parametrize("name", NAMES)
def test_a_replicated_change_to_a_group(twins, name):
    everywhere(twins, name, MEMBER)
    change(twins, accounts.leave, "outer", "inner")
    try:
        everywhere(twins, name, accounts.member_of("inner", outside=("outer", "local")))
    finally:
        change(twins, accounts.join, "outer", "inner")


@pytest.mark.parametrize("name", NAMES)
def test_a_replicated_change_to_a_pso(twins, name):
    everywhere(twins, name, MEMBER)
    change(twins, modify, settings_dn("branch"), msDS_MaximumPasswordAge=-YEAR)
    try:
        everywhere(twins, name, accounts.PASSWORD_EXPIRED)
    finally:
        change(twins, modify, settings_dn("branch"), msDS_MaximumPasswordAge=-50 * YEAR)


@pytest.mark.parametrize("name", NAMES)
def test_a_new_password(twins, name):
    def set_password(password):
        change(twins, modify, dn_of(name), unicodePwd=accounts.quoted(password))
        if name == "cached":
            for branch in twins.both:
                preload(branch.rodc, name)

    everywhere(twins, name, MEMBER)
    set_password(NEW_PASSWORD)
    try:
        everywhere(twins, name, accounts.WRONG_PASSWORD)
        everywhere(twins, name, MEMBER, password=NEW_PASSWORD)
    finally:
        set_password(USER_PASSWORD)


def test_with_the_dc_out_of_reach(twins):
    """It comes last, as winbind takes its time to find the DC again."""
    with contextlib.ExitStack() as stack:
        for branch in twins.both:
            stack.enter_context(branch.rodc.unplugged(branch.dc))
        everywhere(twins, "cached", MEMBER)
        # kinit would wait for half a minute, and hear nothing.
        for method in ("simple", "ntlm"):
            twins.log_on(method, "uncached", NO_LOGON_SERVERS)
