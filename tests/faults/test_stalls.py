# SPDX-License-Identifier: LGPL-3.0-or-later
"""A search that meets a commit stays off stock, whose scan would hold up the next commit."""

import time

import pytest

import ldb_fast
from faults.rig.actions import drop_cache
from faults.rig.fixtures import PLAIN
from faults.rig.session import Session
from faults.rig.site import was_fast
from faults.rig.workload import ANCHOR, WITNESSES
from support.answers import BASE, Search, difference
from support.callers import LdbCaller

LOG_SCANS = {"LDB_WARN_UNINDEXED": "1"}


def scan(session, search):
    LdbCaller(ldb_fast.connect(*session.where, fast=False)).ask(search)


def assert_answered_without_stock(reader, search):
    answer, grown = reader.result()
    assert was_fast(grown), dict(grown)
    assert "FULL SEARCH" not in reader.output()
    assert difference(reader.ask(search, fast=False), answer) is None
    reader.call(scan, search)
    assert "FULL SEARCH" in reader.output()


@pytest.mark.parametrize("kind", PLAIN)
def test_a_writer_that_stalls_between_its_two_commits(new_site, kind):
    site = new_site(kind)
    reader, writer = site.client(env=LOG_SCANS), site.client("testing")
    writer.write()
    reader.ask(WITNESSES)
    with writer.stalled(Session.write):
        reader.start(Session.observe, WITNESSES)
        time.sleep(0.1)
    assert writer.result() == 2
    assert_answered_without_stock(reader, WITNESSES)


@pytest.mark.parametrize("kind", ["plain-tdb", "dc-tdb"])
@pytest.mark.parametrize("text", ["(displayName=generation*)", "(displayName=gen*on*)"])
def test_a_commit_that_spoils_a_search(new_site, kind, text):
    """One hit is cached. The other is first read to return it, or to test it."""
    site = new_site(kind)
    reader, writer = site.client("testing", env=LOG_SCANS), site.client()
    search = WITNESSES.but(filter=text)
    writer.write()
    reader.ask(search)
    reader.call(drop_cache)
    reader.ask(Search(ANCHOR, BASE))
    with reader.stalled(Session.observe, search):
        writer.write()
    assert_answered_without_stock(reader, search)
