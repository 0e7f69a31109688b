# SPDX-License-Identifier: LGPL-3.0-or-later
"""Counts the instructions of each search, under callgrind. It runs itself as the caller."""

import gc
import os
import pickle
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import ldb_fast

from .callers import LdbCaller
from .pair import NEW_CALLER, NO_REPAIR, REPEATS, fallbacks

# Callgrind writes its counts out whenever this is called, and nothing else calls it.
MARK = "getppid"
# The stopped clock must reach ldb's modules, and leave files' times alone.
ENVIRONMENT = {"PYTHONHASHSEED": "0", "LDB_MODULES_DISABLE_DEEPBIND": "1", "NO_FAKE_STAT": "1"}


def count(dc, user, searches, folder):
    """Returns each search's instructions, and asserts that the fast path answered them all."""
    folder.mkdir()
    numbers = subprocess.check_output(
        [
            # What is done once a second must not fall to one search or another.
            *("faketime", "-f", time.strftime("%Y-%m-%d %H:%M:%S")),
            *("valgrind", "--quiet", "--tool=callgrind", "--instr-atstart=no"),
            *(f"--dump-before={MARK}", f"--callgrind-out-file={folder}/counts"),
            *(sys.executable, "-m", __name__),
        ],
        input=pickle.dumps((dc.sam_path, dc.configfile, user, searches)),
        cwd=Path(__file__).parents[1],
        env=os.environ | ENVIRONMENT,
        timeout=600,
    )
    dumps = (folder / f"counts.{int(number)}" for number in numbers.split())
    return [int(re.search(r"^totals: (\d+)", dump.read_text(), re.M)[1]) for dump in dumps]


def main():
    """Prints the number of each search's dump."""
    path, configfile, user, searches = pickle.load(sys.stdin.buffer)
    db = ldb_fast.connect(path, configfile, user=user, options=[NO_REPAIR])
    caller = LdbCaller(db, True)
    gc.disable()
    command = ["vgdb", f"--pid={os.getpid()}", "--max-invoke-ms=0", "instrumentation", "on"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as switch:
        # Valgrind takes commands only while the program runs.
        while switch.poll() is None:
            pass
    dumps = 0
    for search in searches:
        for _ in range(REPEATS):
            before = Counter(ldb_fast.counters(db))
            os.getppid()
            assert caller.ask(search).code == 0, search
            os.getppid()
            dumps += 2
            grown = Counter(ldb_fast.counters(db)) - before
            if not grown[NEW_CALLER]:
                break
        assert grown["scoped_searches"] + grown["base_searches"] and not fallbacks(grown), grown
        print(dumps)


if __name__ == "__main__":
    main()
