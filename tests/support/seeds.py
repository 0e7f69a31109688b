# SPDX-License-Identifier: LGPL-3.0-or-later
"""Fixed seeds, and the one switch for long runs.

LDB_FAST_TEST_SCALE=20 runs twenty times the rounds, from seed 20.
LDB_FAST_TEST_SCALE=20:7 runs as many from seed 7.
A long run also has the cases that the quick one leaves out.
"""

import os
import random
import re

VARIABLE = "LDB_FAST_TEST_SCALE"


def _read(text):
    found = re.fullmatch(r"([1-9]\d*)(?::(\d+))?", text)
    if found is None:
        raise ValueError(f"{VARIABLE}={text}: not FACTOR or FACTOR:SEED; try 20 or 20:7")
    return int(found[1]), int(found[2] or found[1])


FACTOR, SEED = _read(os.environ.get(VARIABLE) or "1")


def rounds(count):
    return range(count * FACTOR)


def cases(*every, quick=1):
    """The first few of a test's parameters, or in a long run all of them."""
    return every if FACTOR > 1 else every[:quick]


def stream(name):
    """Returns the random numbers that `name` always gets from this seed."""
    return random.Random(f"{SEED} {name}")


def current_test():
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]


def rerun_command():
    return f"{VARIABLE}={FACTOR}:{SEED} python3 -m pytest '{current_test()}'"
