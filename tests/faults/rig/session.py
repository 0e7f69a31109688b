# SPDX-License-Identifier: LGPL-3.0-or-later
"""What a client process does with the database that it holds open."""

import os
import time
from collections import Counter
from functools import cached_property

import ldb_fast
from ldb_fast import database, plugin
from support.answers import difference
from support.callers import LdbCaller
from support.scans import connect_stock

from . import workload

FAULT = "LDB_FAST_TEST_FAULT"


class Session:
    def __init__(self, path, configfile, user=None, options=()):
        self.where = (path, configfile)
        self.user = user
        self.options = options

    @cached_property
    def db(self):
        return ldb_fast.connect(*self.where, user=self.user, options=self.options)

    @cached_property
    def stock(self):
        return connect_stock(*self.where, user=self.user)

    @cached_property
    def is_dc(self):
        return database.find(*self.where).is_dc

    def open(self):
        self.__dict__.pop("db", None)
        return self.db

    def connect(self):
        """Opens the database, or opens it anew. Returns whether ldb-fast is attached."""
        return plugin.is_attached(self.open())

    def admin(self, verb, **arguments):
        """Calls `ldb_fast.<verb>` on this database."""
        return getattr(ldb_fast, verb)(*self.where, **arguments)

    def counters(self):
        return Counter(ldb_fast.counters(self.db) if plugin.is_attached(self.db) else {})

    def ask(self, search, fast=True):
        db = self.db if fast else self.stock
        return LdbCaller(db, untrusted=self.user is not None).ask(search)

    def compare(self, searches=workload.PROBES):
        """Asserts stock's answers, and returns what they added to ldb-fast's counters."""
        before = self.counters()
        for search in searches:
            expected = self.ask(search, fast=False)
            assert expected.code == 0, f"stock fails with {expected.code}: {search}"
            found = difference(expected, self.ask(search), search.sort_attribute)
            assert found is None, f"{found}\n  {search}"
        return self.counters() - before

    def write(self):
        return workload.advance(self.db, self.is_dc)

    def replace(self, dn, attribute, value):
        workload.replace(self.db, dn, attribute, value)

    def generation(self):
        return workload.generation(self.db)

    def observe(self, search):
        """Returns the answer, and what it added to the counters."""
        before = self.counters()
        return self.ask(search), self.counters() - before

    def inject(self, fault):
        """Arms "kind:N" in the testing build. The count starts at the next call into it."""
        os.environ[FAULT] = fault

    def keep_writing(self, board, pause=0.0):
        """Writes until told to stop. Returns how many it committed, and the longest wait."""
        self.connect()
        return _repeat(board, lambda: board.announce(self.write()), pause)

    def keep_reading(self, board, pause=0.0):
        """Asserts that each answer is whole, and no older than any commit that had returned."""

        def read():
            committed = board.latest()
            seen = self.generation()
            assert seen >= committed, f"saw generation {seen} after {committed} was committed"

        self.connect()
        return _repeat(board, read, pause)


def _repeat(board, work, pause):
    count, longest = 0, 0.0
    while board.is_open():
        start = time.monotonic()
        work()
        count, longest = count + 1, max(longest, time.monotonic() - start)
        time.sleep(pause)
    return count, longest
