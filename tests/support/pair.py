# SPDX-License-Identifier: LGPL-3.0-or-later
"""Stock and ldb-fast side by side on the same files."""

import contextlib
import functools
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import ldb_fast

from . import seeds
from .answers import BASE, difference, error_difference
from .callers import LdbCaller
from .scans import connect_stock

# With repair off, a store that falls out of step stays so, and the counters give it away.
NO_REPAIR = "ldb_fast:auto repair=no"
NEW_CALLER = "fallback:new_caller"
# Whether stock gets a new caller's first searches rests on a sample of the entries, and so on
# a DC's random GUIDs. Such a search is repeated until it is ours, at most this many times.
REPEATS = 100
NARROW = "ldb_fast:accepted code=none"


class DifferentAnswer(AssertionError):
    """ldb-fast answered, and not as stock does."""


class WrongPath(AssertionError):
    """The answers agree, but the counters show that the comparison proved nothing."""


class Pair:
    """Two callers with one identity. `meter` is any ldb-fast context on their database."""

    def __init__(self, stock, fast, meter, label, keep=None):
        self.stock = stock
        self.fast = fast
        self.meter = meter
        self.label = label
        self.keep = keep
        """Copies the database into a folder, and returns code that opens the copy."""
        self.grown = Counter()
        """What the counters gained during this pair's searches."""
        self.asked = self.with_entries = 0
        self.compares_error_text = False
        self.local_stock = None
        """If stock is a server, returns a caller on its files, whose scans can be seen."""
        self.only_narrows = False
        """Whether it is at the narrow level, which leaves to stock what it cannot speed up."""
        self.repeats = REPEATS

    @contextlib.contextmanager
    def counting(self):
        """Yields a Counter that holds, afterwards, what the block added to ldb-fast's."""
        grown = Counter()
        before = ldb_fast.counters(self.meter)
        yield grown
        after = ldb_fast.counters(self.meter)
        grown.update({name: after[name] - before[name] for name in after})
        grown += Counter()  # drops the zeros
        self.grown += grown

    def check(self, search, *counters):
        """Asserts the same answer, from the fast path and each named counter. Returns stock's."""
        expected, fault = self._compare(search, counters)
        if fault is not None:
            raise self._report(search, counters, fault)
        self.asked += 1
        self.with_entries += bool(expected.entries)
        return expected

    def check_all(self, searches, *counters):
        return [self.check(search, *counters) for search in searches]

    def check_falls_back(self, search, reason):
        """Asserts the same answer, and that stock gave it for this reason."""
        return self.check(search.but(for_stock=True), f"fallback:{reason}")

    def assert_meaningful(self):
        """Equal answers prove little if they were nearly all empty."""
        assert self.with_entries >= max(1, self.asked // 5), (self.with_entries, self.asked)
        if self.only_narrows:
            assert self.grown["narrowed_searches"] >= max(1, self.asked // 10), self.grown

    def difference(self, search, expected, got):
        if self.local_stock is not None and expected.dns != got.dns:
            expected.in_hash_order = self.local_stock().ask(search).in_hash_order
        return difference(expected, got, search.sort_attribute)

    def _compare(self, search, counters, repeated=0):
        expected = self.stock.ask(search)
        with self.counting() as grown:
            got = self.fast.ask(search)
        found = self.difference(search, expected, got)
        if found is None and self.compares_error_text:
            found = error_difference(expected, got)
        if found is not None:
            return expected, DifferentAnswer(found)
        if grown[NEW_CALLER] and not search.may_fall_back and repeated < self.repeats:
            return self._compare(search, counters, repeated + 1)
        if self.only_narrows:
            search = search.but(for_stock=True)
        found = path_fault(search, expected, grown, counters)
        return expected, None if found is None else WrongPath(found)

    def _report(self, search, counters, fault):
        """Cuts the search down for as long as it fails in the same way."""
        # A smaller search need not reach the module that a counter belongs to.
        shrinking = not counters or isinstance(fault, DifferentAnswer)
        while shrinking:
            shrinking = False
            for smaller in search.simpler():
                _, again = self._compare(smaller, ())
                if type(again) is type(fault):
                    search, fault, shrinking = smaller, again, True
                    break
        lines = [str(fault), f"  as {self.label}:", f"    {search}"]
        if self.keep is not None:
            opening = self.keep(Path(tempfile.mkdtemp(prefix="ldb-fast-case-")))
            lines += ["  on this copy of the database:", f"    {opening}"]
        lines += ["  or with the writes that led to it:", f"    {seeds.rerun_command()}"]
        return type(fault)("\n".join(lines))


def fallbacks(grown):
    return {name: count for name, count in grown.items() if name.startswith("fallback:")}


def path_fault(search, answer, grown, counters=()):
    """Describes how the counters fail to show that the fast path answered, or returns None."""
    wanted = list(counters)
    # Only stock knows the order of its index, in a file that is keyed by DN.
    if not search.may_fall_back and not grown["fallback:order"]:
        if fallbacks(grown):
            return f"stock answered: {fallbacks(grown)}"
        # Samba's modules refuse some requests before any backend sees them.
        if answer.code == 0:
            wanted.append("base_searches" if search.scope == BASE else "scoped_searches")
    idle = [name for name in wanted if not grown[name]]
    return f"{', '.join(idle)} did not grow; these did: {dict(grown)}" if idle else None


def plain_pair(url, options=()):
    """Opens an enabled plain file both ways."""
    stock = connect_stock(url)
    fast = ldb_fast.connect(url, options=[NO_REPAIR, *options])

    def keep(folder):
        scheme, separator, path = url.rpartition("://")
        copy = scheme + separator + shutil.copy(path, folder)
        return f"ldb_fast.enable({copy!r}); db = ldb_fast.connect({copy!r})"

    return Pair(LdbCaller(stock), LdbCaller(fast), fast, f"a plain file {list(options)}", keep)


def dc_pair(dc, user=None, options=(), untrusted=True):
    """Opens an enabled DC both ways, as system or as a user whose requests are untrusted."""
    untrusted = untrusted and user is not None
    stock = connect_stock(dc.sam_path, dc.configfile, user)
    fast = ldb_fast.connect(dc.sam_path, dc.configfile, user=user, options=[NO_REPAIR, *options])
    label = f"user={user!r}, untrusted={untrusted}, options={list(options)}"
    callers = (LdbCaller(db, untrusted) for db in (stock, fast))
    pair = Pair(*callers, fast, label, _dc_keeper(dc, user))
    pair.only_narrows = NARROW in options
    return pair


def ldap_pair(dc, servers, client, user, **arguments):
    """Binds to the stock and the ldb-fast server with `client(dc, server, user)`."""
    # A user's first bind writes lastLogonTimestamp. On stock, that would make the store stale.
    fast, stock = (client(dc, server, user, **arguments) for server in reversed(servers))
    meter = ldb_fast.connect(dc.sam_path, dc.configfile, options=[NO_REPAIR])
    pair = Pair(stock, fast, meter, f"{user} over LDAP", _dc_keeper(dc, user))
    pair.local_stock = functools.cache(lambda: LdbCaller(connect_stock(dc.sam_path, dc.configfile)))
    return pair


@contextlib.contextmanager
def both_servers(dc, services=("ldap",), **arguments):
    """Runs a stock and an ldb-fast samba on one enabled DC."""
    with (
        dc.serve(fast=False, services=services) as stock,
        dc.serve(fast=True, services=services, **arguments) as fast,
    ):
        yield stock, fast


def enabled(dc):
    dc.configure({"ldb_fast:auto repair": "no", "ldb:nosync": "yes"})
    ldb_fast.enable(dc.sam_path, dc.configfile)
    return dc


def _dc_keeper(dc, user):
    def keep(folder):
        copy = dc.copy(folder)
        where = f"{copy.sam_path!r}, {copy.configfile!r}"
        return f"ldb_fast.enable({where}); db = ldb_fast.connect({where}, user={user!r})"

    return keep
