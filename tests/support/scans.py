# SPDX-License-Identifier: LGPL-3.0-or-later
"""Has stock say when it scans a tdb file: the one case in which its order need not be ours."""

import functools
import os
from unittest import mock

import ldb

import ldb_fast
from ldb_fast import database


class Log:
    """Counts the scans on all the connections that are watched."""

    scans = 0

    def __call__(self, _level, text):
        self.scans += "FULL SEARCH" in text


log = Log()


def connect_stock(url, configfile=None, user=None):
    connect = functools.partial(ldb_fast.connect, url, configfile, fast=False, user=user)
    return watched(connect, url, configfile)


def watched(connect, url, configfile):
    with mock.patch.dict(os.environ, LDB_WARN_UNINDEXED="1"):
        db = connect()
    db.set_debug(log if _backend(db, url, configfile) == "tdb" else _ignore)
    return db


def _ignore(_level, _text):
    """The bindings keep alive only the last callback that was set, so this is no lambda."""


def _backend(db, url, configfile):
    found = database.find(url, configfile)
    if not found.is_dc:
        return found.backend
    (record,) = db.search("@PARTITION", ldb.SCOPE_BASE, attrs=["backendStore"])
    return str(record.get("backendStore", "tdb"))
