# SPDX-License-Identifier: LGPL-3.0-or-later
"""Firing the Nth fault of a kind, for every N that a piece of work reaches."""

import itertools
import signal

import ldb

import ldb_fast

from .client import DiedError
from .site import assert_fast


def reading(session):
    """Connects, and searches on a cold cache and then on a warm one."""
    session.connect()
    session.compare()
    session.compare()


def writing(session):
    before = session.generation()
    assert session.write() == before + 1
    assert session.generation() == before + 1


def committing(session):
    """As `writing`, without faults in the search, which may fail once it has replied."""
    number = session.write()
    session.inject("")
    assert session.generation() == number


def building(session):
    """A build may fail, with an error that says so. It must not pass off half a store."""
    try:
        session.admin("reindex")
    except (ldb_fast.Error, MemoryError) as error:
        print(error, flush=True)


def rebuilding(session):
    """Makes stock reindex, so that the store is built inside the commit."""
    session.db.transaction_start()
    for flag in (ldb.FLAG_MOD_ADD, ldb.FLAG_MOD_DELETE):
        change = {"dn": "@ATTRIBUTES", "force_reindex": "NONE"}
        session.db.modify(ldb.Message.from_dict(session.db, change, flag))
    session.db.transaction_commit()


def verifying(session):
    """A check may fail. It must not find fault with a sound store."""
    try:
        report = session.admin("verify")
    except (ldb_fast.Error, MemoryError) as error:
        print(error, flush=True)
    else:
        assert not any(part["problems"] for part in report["partitions"]), report


def thinning(dense):
    """Yields every number up to `dense`, and then ever fewer."""
    number = 1
    while True:
        yield number
        number += 1 + number // dense


def _fresh_start(session):
    session.inject("")
    session.admin("reindex", if_needed=True)
    session.admin("drop_cache")
    session.connect()


def _use_a_new_cache(session, number):
    """A reader writes only to reserve room in the cache, and a build has reserved its own."""
    session.options = [f"ldb_fast:cache size={16_384 + number}K", *session.options]


def _after_fault(session):
    session.inject("")
    session.compare()
    for part in session.admin("verify")["partitions"]:
        assert part["state"] != "current" or not part["problems"], part
        assert part["state"] not in ("foreign", "damaged"), part


def failures(site, kind, work, numbers=None):
    """Fails allocations or writes in one process. Returns how many it failed."""
    with site.client(build="testing") as client:
        client.write()
        fired = 0
        for number in numbers or itertools.count(1):
            client.call(_fresh_start)
            if kind == "write" and work is reading:
                client.call(_use_a_new_cache, number)
            client.inject(f"{kind}:{number}")
            try:
                client.call(work)
                client.call(_after_fault)
            except Exception as error:
                error.add_note(f"with {kind}:{number} in {work.__name__}")
                raise
            if client.output().count(f"injected {kind}") == fired:
                break
            fired += 1
        client.call(_fresh_start)
        assert_fast(client)
    site.assert_sound()
    return fired


def kills(site, work, numbers=None):
    """Kills a process at each step. Returns how far the generation moved at each kill."""
    moves = []
    with site.client() as survivor:
        survivor.write()
        for number in numbers or itertools.count(1):
            survivor.call(_fresh_start)
            before = survivor.generation() if work is writing else 0
            with site.client(build="testing") as victim:
                victim.connect()
                victim.inject(f"kill:{number}")
                try:
                    victim.call(work)
                    break
                except DiedError as died:
                    ending = died.args
                assert ending[0] == -signal.SIGKILL, ending
            survivor.call(_after_fault)
            moves.append(survivor.generation() - before if work is writing else 0)
            # No lock was left behind.
            survivor.call(writing)
            survivor.call(_after_fault)
        survivor.call(_fresh_start)
        assert_fast(survivor)
    site.assert_sound()
    return moves
