# SPDX-License-Identifier: LGPL-3.0-or-later
"""A writer that keeps an invariant across entries and partitions, for readers to check.

Each transaction gives all of WITNESSES the next generation number, and makes the group's only
member the witness that the number picks.
"""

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


def write(url, configfile, commits, finished, seed):
    """Raises the shared integer `finished` to each generation once its commit has returned."""
    rng = random.Random(seed)
    db = ldb_fast.connect(url, configfile)
    while commits:
        db.transaction_start()
        number = generation(db.search(GROUP, ldb.SCOPE_BASE)[0]["displayName"][0]) + 1
        if rng.random() < 0.15:
            _stamp(db, -1)
            db.transaction_cancel()
            continue
        _stamp(db, number)
        db.transaction_commit()
        with finished.get_lock():
            finished.value = max(finished.value, number)
        commits -= 1
        # Readers skip the locks only once they have seen the database at rest.
        time.sleep(rng.choice((0, 0.005, 0.03)))


def _stamp(db, number):
    for dn in WITNESSES:
        awkward.change(db, dn, "displayName", label(number))
    awkward.change(db, GROUP, "member", member_in(number))
