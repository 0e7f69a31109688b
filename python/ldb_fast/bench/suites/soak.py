# SPDX-License-Identifier: LGPL-3.0-or-later
"""Resident memory under steady writes and searches, on glibc's malloc and on tcmalloc.

Each side runs in a process of its own, as `python3 -m` this module. It uses a plain file,
because a DC keeps a tombstone for each deleted entry and so never reaches a steady size.
"""

from __future__ import annotations

import ctypes.util
import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator

import ldb

import ldb_fast
from ldb_fast import plugin
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import LONE_OU, write_plain
from ldb_fast.lab.process import last_line

from ..memory import growth, megabytes
from ..plan import Plan
from ..query import BASE
from ..results import BenchError, Figure, Series, Table
from ..testbed import scratch_folder

ROUNDS = 400
PHOTO_SIZES = (28, 3_500, 1_500_000)

# Smaller than the file's entries, so that every scan evicts.
_CACHE = "ldb_fast:cache size=512K"


def run(plan: Plan, rounds: int = ROUNDS) -> Table:
    table = Table("soak", f"Resident memory over {rounds:,} rounds of writes and scans")
    table.notes.append("Growth is from the second quarter's median to the last quarter's.")
    allocators = {"glibc": ""}
    if tcmalloc := ctypes.util.find_library("tcmalloc_minimal"):
        allocators["tcmalloc"] = tcmalloc
    else:
        table.notes.append("tcmalloc was skipped: install libtcmalloc-minimal4.")
    for allocator, preload in allocators.items():
        sides = []
        for side in (table.baseline, table.ours):
            plan.notify(f"{side} on {allocator}")
            sides.append(Series(side, allocator, _soak(side == table.ours, preload, rounds)))
        table.series += sides
        (stock_growth, stock_end), (grown, end) = (growth(side.megabytes) for side in sides)
        table.figures += [
            Figure(f"growth on {allocator}", grown, "%", stock_growth),
            Figure(f"resident on {allocator}", end, "MB", stock_end),
        ]
    return table


def _soak(fast: bool, preload: str, rounds: int) -> list[float]:
    with scratch_folder() as folder:
        path = str(folder / "soak.ldb")
        write_plain(path)
        if fast:
            ldb_fast.enable(path)
        command = [sys.executable, "-m", __name__, path, str(rounds), "fast" if fast else "stock"]
        # With deep binding, libldb's modules would pass a preloaded malloc by.
        env = {**os.environ, "LD_PRELOAD": preload, "LDB_MODULES_DISABLE_DEEPBIND": "1"}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode != 0:
        raise BenchError(f"the soak ended with status {done.returncode}: {last_line(done.stderr)}")
    series: list[float] = json.loads(done.stdout)
    return series


def _rounds(db: ldb.Ldb, rounds: int) -> Iterator[float]:
    rng = random.Random(1)
    people = len(db.search(BASE_DN, expression="(objectClass=user)", attrs=[]))
    for number in range(rounds):
        for size in PHOTO_SIZES:
            name = f"photo{number}.{size}"
            dn, photo = f"CN={name},{LONE_OU}", rng.randbytes(size)
            entry = {"dn": dn, "objectClass": "user", "sAMAccountName": name, "jpegPhoto": photo}
            db.add(entry | {"objectGUID": rng.randbytes(16)})
            _expect(db.search(dn, BASE)[0]["jpegPhoto"][0] == photo)
            photo = photo[::-1]
            db.modify(ldb.Message.from_dict(db, {"dn": dn, "jpegPhoto": photo}))
            found = db.search(BASE_DN, expression=f"(sAMAccountName={name})")
            _expect(found[0]["jpegPhoto"][0] == photo)
            db.delete(dn)
        _expect(len(db.search(BASE_DN, expression="(objectClass=user)")) == people)
        for start in rng.sample(range(1, 10), 3):
            _expect(len(db.search(BASE_DN, expression=f"(sn=S{start}*)")) > 0)
        yield megabytes("VmRSS")


def _expect(right: bool) -> None:
    if not right:
        raise BenchError("wrong answer: a search did not return what was written")


def _main(path: str, rounds: str, side: str) -> None:
    fast = side == "fast"
    db = ldb.Ldb(path, ldb.FLG_NOSYNC, [_CACHE] if fast else ["ldb_fast:mode=off"])
    print(json.dumps(list(_rounds(db, int(rounds)))))
    if fast:
        (partition,) = plugin.ask(db, "status")["partitions"]
        if partition["state"] != "current" or not partition["cache_counters"]["evictions"]:
            sys.exit("the index was not current, or the cache never evicted")


if __name__ == "__main__":
    _main(*sys.argv[1:])
