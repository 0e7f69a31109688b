# SPDX-License-Identifier: LGPL-3.0-or-later
"""Two running copies of one DC, of which one is stock, given the same logons and changes.

A logon writes, and stock's write would make the store stale. So they cannot share their files.
"""

import contextlib
import difflib
import pprint
from collections import Counter
from functools import cached_property

import ldb
from samba import gensec
from samba.dcerpc import security
from samba.ndr import ndr_unpack
from samba.samdb import SamDB

import ldb_fast
from ldb_fast.lab.dc import ADMIN_PASSWORD, BASE_DN
from ldb_fast.lab.directory import USER_PASSWORD
from ldb_fast.lab.services import HOST_NAME, private_network, serve

from .accounts import YEAR
from .logons import METHODS, Workstation, client_settings, ntlm_credentials
from .pair import DifferentAnswer, enabled, fallbacks
from .tickets import NEVER
from .workers import Workers

WORKERS = 2
SETTINGS = {
    "prefork children": str(WORKERS),
    "ldap server require strong auth": "no",
    "old password allowed period": "0",
    "ldb:nosync": "yes",
    "ldb_fast:auto repair": "no",
}
_FROM_LAST_SET = ("last_password_change", "allow_password_change", "force_password_change")


def assert_fast_path(grown):
    """Judges what one logon or one DNS query added to the counters of `ldb-fast status`."""
    assert grown["base_searches"] + grown["scoped_searches"] > 0, f"no fast answer: {dict(grown)}"
    is_direct = grown["direct_searches"] and grown["routed_searches"]
    assert is_direct or grown["remembered_searches"], f"no direct path: {dict(grown)}"
    assert fallbacks(grown).keys() <= {"fallback:transaction"}, f"stock answered: {dict(grown)}"
    assert grown["mismatches"] == grown["crashes"] == 0, dict(grown)


def assert_recalled(grown):
    assert_fast_path(grown)
    assert grown["remembered_searches"], f"nothing was remembered: {dict(grown)}"


def observe_logon(workstation, stock, method, name, password):
    """Logs on. Each DC has its own time for a logon or a new password, so the tickets' times
    are given from those, which `stock` reads in the DC's files.
    """
    account = f"(|(sAMAccountName={name})(userPrincipalName={name}))"

    def stored(attribute):
        found = stock.search(BASE_DN, ldb.SCOPE_SUBTREE, account, [attribute])
        return int(found[0].get(attribute, [0])[0]) if found else 0

    last_logon = stored("lastLogon") if method == "kerberos" else None
    logon = workstation.log_on(method, name, password)
    for ticket in logon.tickets.values():
        last_set = stored("pwdLastSet")
        for key in _FROM_LAST_SET:
            if ticket.times[key] not in (0, NEVER):
                ticket.times[key] -= last_set
        if ticket.times["logon_time"] == last_logon:
            ticket.times["logon_time"] = "lastLogon"
    return logon


def group_names(stock):
    """Maps the SIDs of groups, deleted ones too, to their names."""
    attrs = ["objectSid", "sAMAccountName"]
    found = stock.search(
        BASE_DN, ldb.SCOPE_SUBTREE, "(objectClass=group)", attrs, ["show_recycled:1"]
    )
    return {
        str(ndr_unpack(security.dom_sid, each["objectSid"][0])): str(each["sAMAccountName"][0])
        for each in found
    }


class Twin:
    """One of the two, on a loopback address."""

    def __init__(self, dc, server):
        self.dc = dc
        self.address = server.address
        self.workers = Workers(server.pid, WORKERS)
        self.workstation = Workstation(server.address, HOST_NAME)
        self.stock = dc.open()
        self.files = dc.open(options=())
        """Has ldb-fast if the DC does, in a process other than the server's."""

    @cached_property
    def ldap(self):
        """The administrator's connection. It is sealed, as a new password needs."""
        credentials = ntlm_credentials("Administrator", ADMIN_PASSWORD)
        credentials.set_gensec_features(gensec.FEATURE_SIGN | gensec.FEATURE_SEAL)
        url = f"ldap://{self.address}"
        return SamDB(url, lp=client_settings(), credentials=credentials, global_schema=False)

    def counters(self):
        # Unlike a call of `status`, this makes no searches of its own.
        return Counter(ldb_fast.counters(self.files))

    def names(self):
        return group_names(self.stock)

    def log_on(self, *arguments):
        return observe_logon(self.workstation, self.stock, *arguments)


class Twins:
    def __init__(self, stock, fast):
        self.stock, self.fast = self.both = stock, fast
        self._names = {}

    def change(self, way, function, *arguments, **keywords):
        """Calls `function(db, ...)` for each. `way` is "files", "ldap" or "stock"."""
        for twin in self.both:
            function(getattr(twin, way), *arguments, **keywords)

    def compare(self, ask, judge=assert_fast_path):
        """Asserts that `ask(twin)` is the same for both, and returns it."""
        expected = ask(self.stock)
        before = self.fast.counters()
        got = ask(self.fast)
        grown = self.fast.counters() - before
        if got != expected:
            raise DifferentAnswer(_difference(expected, got))
        judge(grown)
        return expected

    def log_on(self, method, name, outcome, password=USER_PASSWORD, worker=0, **details):
        """Asserts that one worker of each gives the same, and that this is the `outcome`."""

        def ask(twin):
            with twin.workers.only(worker):
                return twin.log_on(method, name, password)

        try:
            logon = self.compare(ask, **details)
            self._assert_outcome(logon, method, outcome)
        except AssertionError as error:
            error.add_note(f"in the {method} logon of {name}, on worker {worker}")
            raise
        return logon

    def log_on_each_way(self, name, outcome, **details):
        return {method: self.log_on(method, name, outcome, **details) for method in METHODS}

    def named(self, sids):
        if not self._names.keys() >= set(sids):
            self._names = {sid: sid for sid in sids} | self._names | self.stock.names()
        return {self._names[sid] for sid in sids}

    def _assert_outcome(self, logon, method, outcome):
        assert logon.refusal in outcome.refusals(method), logon
        if logon.refusal is not None:
            return
        groups = self.named(logon.token)
        assert groups >= set(outcome.within)
        assert not groups & set(outcome.outside)
        for ticket in logon.tickets.values():
            assert ticket.groups and set(ticket.sids) <= set(logon.token)
            if outcome.years is not None:
                lasts = NEVER if outcome.years == NEVER else outcome.years * YEAR
                assert ticket.times["force_password_change"] == lasts


@contextlib.contextmanager
def running_twins(copy_dc, template, settings=None):
    """Serves LDAP, Kerberos and DNS from two copies of the template."""
    stock, fast = (copy_dc(template, SETTINGS | (settings or {})) for _ in range(2))
    enabled(fast)
    with (
        private_network(),
        serve(stock, fast=False) as stock_server,
        serve(fast) as fast_server,
    ):
        yield Twins(Twin(stock, stock_server), Twin(fast, fast_server))


def _difference(expected, got):
    lines = (pprint.pformat(answer).splitlines() for answer in (expected, got))
    return "\n".join(difflib.unified_diff(*lines, "stock", "ldb-fast", lineterm=""))
