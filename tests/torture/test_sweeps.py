# SPDX-License-Identifier: LGPL-3.0-or-later
"""The sweeps of tests/faults, on a DC and on mdb, and many more spoiled files."""

import pytest

from faults.rig import damage, starving, sweeps
from faults.rig.fixtures import DCS
from faults.rig.sweeps import building, committing, reading, rebuilding, verifying, writing
from ldb_fast.lab.directory import READER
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


@pytest.mark.parametrize(
    ("kind", "cold", "user"),
    [("dc-tdb", True, None), ("dc-tdb", True, READER), ("dc-mdb", False, READER)],
)
def test_each_allocation_of_a_search(new_site, report, kind, cold, user):
    """These take the read lock and stream replies, so some failures come too late for stock."""
    site = new_site(kind)
    starving.hide_mail(site)
    with starving.client(site, user) as client:
        for name in starving.SEARCHES:
            # A restricted user's cold "sorted" repeats the thousand probes of "filter".
            outcomes = starving.searching(client, name, cold and name != "sorted")
            assert outcomes["answers"] > 0
            report(f"{name}: {dict(outcomes)}")


def test_each_allocation_of_opening_a_dc(new_site, report):
    with starving.client(new_site("dc-tdb")) as client:
        outcomes = starving.opening(client)
    assert set(outcomes) == {"attached", "on stock"}
    report(dict(outcomes))


@pytest.mark.parametrize(
    ("kind", "work", "dense"),
    [
        ("plain-tdb", committing, None),
        ("plain-tdb", building, None),
        ("plain-tdb", rebuilding, None),
        ("plain-tdb", verifying, 25),
        ("plain-mdb", committing, 12),
        ("dc-tdb", committing, 1),
    ],
)
def test_the_nth_allocation_in_a_library(new_site, report, kind, work, dense):
    site = new_site(kind, entries=26)
    fired = sweeps.failures(site, "heap", work, dense and sweeps.thinning(dense))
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
