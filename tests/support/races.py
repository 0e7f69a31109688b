# SPDX-License-Identifier: LGPL-3.0-or-later
"""Writers that keep an invariant across entries and partitions, for readers to check.

Each transaction gives all of WITNESSES the next generation number, and makes the group's only
member the witness that the number picks.
"""

import multiprocessing
import random
import time

import ldb

import ldb_fast
from ldb_fast.lab.dc import BASE_DN

from . import awkward

UNIT = f"OU=Race,{BASE_DN}"
GROUP = f"CN=race group,{UNIT}"
USERS = [f"CN=race{number},{UNIT}" for number in range(4)]
WITNESSES = [*USERS, GROUP, *(f"CN=race{number},{awkward.CONFIG_DN}" for number in (4, 5))]

_PATIENCE = 60


def prepare(db):
    awkward.add_ou(db, UNIT)
    for number, dn in enumerate(USERS):
        awkward.add_user(db, dn, f"race{number}")
    awkward.add_group(db, GROUP)
    for dn in WITNESSES[-2:]:
        db.add({"dn": dn, "objectClass": "container"})
    _stamp(db, 0)


def label(number):
    return f"generation {number}"


def generation(value):
    return int(value.split()[1])


def member_in(number):
    return USERS[number % len(USERS)]


class Writers:
    """Two processes that commit one generation after another, for as long as the block lasts."""

    def __init__(self, dc, rng):
        spawn = multiprocessing.get_context("spawn")
        self._finished, self._stop = spawn.Value("i", 0), spawn.Event()
        arguments = (dc.sam_path, dc.configfile, self._finished, self._stop)
        self._processes = [
            spawn.Process(target=_write, args=(*arguments, rng.random())) for _ in range(2)
        ]
        self._progress = (0, time.monotonic())

    def __enter__(self):
        for process in self._processes:
            process.start()
        return self

    def __exit__(self, kind, *_):
        self._stop.set()
        for process in self._processes:
            process.join(_PATIENCE)
            process.kill()
            process.join()
        assert kind or [process.exitcode for process in self._processes] == [0, 0]

    @property
    def finished(self):
        """The last generation whose commit has returned."""
        number, now = self._finished.value, time.monotonic()
        if number != self._progress[0]:
            self._progress = (number, now)
        assert now - self._progress[1] < _PATIENCE, "the writers are stuck"
        return number


def _write(url, configfile, finished, stop, seed):
    rng = random.Random(seed)
    db = ldb_fast.connect(url, configfile)
    while not stop.is_set() and multiprocessing.parent_process().is_alive():
        db.transaction_start()
        number = generation(db.search(GROUP, ldb.SCOPE_BASE)[0]["displayName"][0]) + 1
        if rng.random() < 0.15:
            _stamp(db, -1)
            if rng.random() < 0.5:
                db.transaction_prepare_commit()
            db.transaction_cancel()
            continue
        _stamp(db, number)
        db.transaction_commit()
        with finished.get_lock():
            finished.value = max(finished.value, number)
        # Readers skip the locks only once they have seen the database at rest.
        time.sleep(rng.choice((0, 0.005, 0.03, 0.06)))


def _stamp(db, number):
    for dn in WITNESSES:
        awkward.change(db, dn, "displayName", label(number))
    awkward.change(db, GROUP, "member", member_in(number))
