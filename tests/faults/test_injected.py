# SPDX-License-Identifier: LGPL-3.0-or-later
"""Injected faults: kills at each step, and a sample of the failures that tests/torture sweeps."""

import pytest

from faults.rig import sweeps
from faults.rig.fixtures import PLAIN
from faults.rig.sweeps import building, reading, writing


@pytest.mark.parametrize("work", [reading, writing, building])
@pytest.mark.parametrize("fault", ["alloc", "write"])
def test_the_nth_failure(new_site, fault, work):
    site = new_site("plain-tdb", entries=32)
    assert sweeps.failures(site, fault, work, sweeps.thinning(12)) > 0


@pytest.mark.parametrize("kind", [*PLAIN, "dc-tdb"])
def test_a_writer_killed_at_each_step_of_its_commit(new_site, kind):
    moves = sweeps.kills(new_site(kind), writing)
    assert set(moves) == {0, 1}, "kills must land both before and after stock's commit"


def test_a_reader_killed_at_each_step_of_filling_the_cache(new_site):
    assert sweeps.kills(new_site("plain-tdb", entries=36), reading)
