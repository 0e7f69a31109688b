# SPDX-License-Identifier: LGPL-3.0-or-later
"""Crashing a DC's process at a named place in the testing build."""

import contextlib
import signal

import ldap

from ldb_fast import plugin
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support.answers import BASE, SUB, Search, entries_difference
from support.callers import OpenLdapCaller

from .client import modules
from .waiting import wait_until
from .workload import ANCHOR

SIGNALS = {"segv": signal.SIGSEGV, "talloc": signal.SIGABRT}
MODULES = (
    *("fast_gate", "fast_paged", "fast_acl_memo", "fast_acl_tap", "fast_operational"),
    *("fast_lazy_lock", "fast_attr_prune", "fast_scope_filter", "fast_entry_cache"),
    *("fast_index_filter", "fast_answer", "fast_direct", "fast_route", "fast_sorted"),
)

# Made by a user whose access is checked, these reach every place above.
SEARCHES = (
    Search(ANCHOR, BASE, attrs=("mail", "canonicalName")),
    Search(BASE_DN, SUB, "(cn=user1*)", ("mail",), page_size=5),
    Search(BASE_DN, SUB, "(cn=user1*)", ("mail",), ("server_sort:1:0:mail",)),
)

PREFORK = {"prefork children": "1", "prefork backoff increment": "0"}


class Orders:
    """The next process to reach a place that has an order crashes there."""

    def __init__(self, site):
        self.folder = site.folder / "crashes"
        self.folder.mkdir()
        self.env = modules("testing") | {"LDB_FAST_TEST_CRASHES": str(self.folder)}

    def give(self, place, how):
        (self.folder / f"{place}.{how}").touch()


def crash_count(site):
    return site.admin("status")["counters"]["crashes"]


def count_and_forgive(session):
    """Returns the count of crashes, sets it back, and leaves every store current."""
    count = plugin.ask(session.db, "status")["counters"]["crashes"]
    plugin.ask(session.db, "counters-reset")
    plugin.ask(session.db, "switch-on")
    plugin.ask(session.db, "reindex", "if-needed")
    return count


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


def assert_served(site, server):
    """Waits for the server to answer, and compares its entries with stock's."""
    answers = wait_until(lambda: ask(site, server), "an answer")
    with site.client(user=READER) as stock:
        for search, answer in zip(SEARCHES, answers, strict=True):
            expected = stock.ask(search, fast=False).entries
            assert expected
            assert entries_difference(expected, answer.entries) is None
