# SPDX-License-Identifier: LGPL-3.0-or-later
"""The sweeps of tests/faults, on a DC and on mdb, and many more spoiled files."""

import pytest

from faults.rig import damage, sweeps
from faults.rig.fixtures import DCS
from faults.rig.sweeps import building, reading, writing
from support import seeds


@pytest.mark.parametrize("work", [reading, writing, building])
@pytest.mark.parametrize("fault", ["alloc", "write"])
@pytest.mark.parametrize(("kind", "dense"), [("plain-tdb", None), ("plain-mdb", 25), ("dc-tdb", 2)])
def test_the_nth_failure(new_site, report, kind, dense, fault, work):
    """Every N on the small file. A DC repeats the same work for thousands of entries."""
    fired = sweeps.failures(
        new_site(kind, entries=32), fault, work, dense and sweeps.thinning(dense)
    )
    assert fired > 0
    report(f"{fired} failures")


def test_an_mdb_dcs_writer_killed_at_each_step(new_site):
    assert set(sweeps.kills(new_site("dc-mdb"), writing)) == {0, 1}


@pytest.mark.parametrize("kind", DCS)
def test_a_dcs_reader_killed_while_it_fills_the_cache(new_site, kind):
    assert sweeps.kills(new_site(kind), reading, sweeps.thinning(2))


@pytest.mark.parametrize("file", damage.FILES)
@pytest.mark.parametrize(("kind", "trials"), [("plain-tdb", 30), ("plain-mdb", 10), ("dc-tdb", 2)])
def test_spoiled_files(new_site, rng, kind, trials, file):
    site = new_site(kind)
    for number in seeds.rounds(trials):
        damage.trial(site, file, damage.flip_bits if number % 4 else damage.truncate, rng)
