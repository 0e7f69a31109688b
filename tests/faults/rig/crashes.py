# SPDX-License-Identifier: LGPL-3.0-or-later
"""Ending a process during a request, in the testing build: see inject/inject.h."""

import contextlib
import ctypes
import signal

import ldap

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support.answers import BASE, SUB, Search, entries_difference
from support.callers import OpenLdapCaller

from .client import modules
from .waiting import wait_until
from .workload import ANCHOR

SIGNALS = {"segv": signal.SIGSEGV, "talloc": signal.SIGABRT, "kill": signal.SIGKILL}

SEARCHES = (
    Search(ANCHOR, BASE, attrs=("mail", "canonicalName")),
    Search(BASE_DN, SUB, "(cn=user1*)", ("mail",), page_size=5),
    Search(BASE_DN, SUB, "(cn=user1*)", ("mail",), ("server_sort:1:0:mail",)),
)

PREFORK = {"prefork children": "1", "prefork backoff increment": "0"}
_SAMBA = b"samba"


class Orders:
    """The next request that an order names obeys it."""

    def __init__(self, site):
        self.folder = site.folder / "crashes"
        self.folder.mkdir()
        self.env = modules("testing") | {"LDB_FAST_TEST_CRASHES": str(self.folder)}

    def give(self, which, how):
        (self.folder / f"{which}.{how}").touch()

    def give_for_good(self, which, how):
        (self.folder / f"{which}.{how}").mkdir()


def pose_as_server(_session):
    """Gives a client samba's name. It must not have opened the database yet."""
    ctypes.c_char_p.in_dll(ctypes.CDLL(None), "program_invocation_short_name").value = _SAMBA


def die_of_ctrl_c(_session):
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def server_like(site, **arguments):
    client = site.client(**arguments)
    client.call(pose_as_server)
    return client


def crash_count(site):
    return site.admin("status")["counters"]["crashes"]


def ask(site, server, searches=SEARCHES):
    """Returns the answers over LDAP, or None if the server dropped the connection."""
    with contextlib.suppress(ldap.SERVER_DOWN):
        caller = OpenLdapCaller(site.dc, server, READER)
        try:
            return [caller.ask(search) for search in searches]
        except AssertionError as error:
            if "the connection failed" not in str(error):
                raise
    return None


def assert_served(site, server, searches=SEARCHES):
    """Waits for the server to answer, and compares its entries with stock's."""
    answers = wait_until(lambda: ask(site, server, searches), "an answer")
    with site.client(user=READER) as stock:
        for search, answer in zip(searches, answers, strict=True):
            expected = stock.ask(search, fast=False).entries
            assert expected
            assert entries_difference(expected, answer.entries) is None
