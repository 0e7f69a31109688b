# SPDX-License-Identifier: LGPL-3.0-or-later
"""`verify` lets writers in between its slices, and stays exact."""

import contextlib
import itertools

import pytest

from faults.rig import damage
from faults.rig.fixtures import PLAIN
from faults.rig.waiting import wait_until
from faults.rig.workload import ANCHOR
from ldb_fast.lab.directory import department_dn


def verify_in_turns(session, pause):
    def progress(_path, _entries, _fraction):
        pause.touch()
        wait_until(lambda: not pause.exists(), "its turn", pause=0.002)

    return session.admin("verify", progress=progress)


def verify_between(site, work):
    """Calls `work` after each slice. Returns the file's report, and the number of slices."""
    pause, checker, slices = site.folder / "pause", site.client(), 0
    checker.start(verify_in_turns, pause)
    while True:
        wait_until(lambda: pause.exists() or not checker.is_busy(), "a slice", pause=0.002)
        if not pause.exists():
            return checker.result()["partitions"][0], slices
        slices += 1
        work()
        pause.unlink()


@pytest.mark.parametrize("kind", PLAIN)
def test_writes_between_slices_are_no_damage(new_site, kind):
    site = new_site(kind, entries=300)
    report, slices = verify_between(site, site.client().write)
    assert slices >= 3
    assert (report["state"], report["problems"]) == ("current", [])
    assert report["entries"] >= 299


def test_a_rebuild_between_slices_starts_it_again(new_site):
    site = new_site("plain-tdb", entries=600)
    waiting = ["reindex"]

    def rebuild_once():
        with contextlib.suppress(IndexError):
            site.admin(waiting.pop())

    report, _ = verify_between(site, rebuild_once)
    assert (report["state"], report["entries"]) == ("current", 600)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (b"S477\0", b"T477\0", "lists other values"),
        (b"userPrincipalName", b"userPrincipalNamx", "lists other values"),
        (b"userPrincipalNamy", b"userPrincipalName", "lists other values"),
        (b"CN=user477,", b"CN=usex477,", "is not in the index"),
    ],
    ids=["changed posting", "extra posting", "missing posting", "other name"],
)
def test_damage_is_found_among_writes(new_site, old, new, problem):
    site = new_site("plain-tdb", entries=600)
    writer = site.client()
    for number, name in ((1, "userPrincipalName"), (2, "userPrincipalNamy")):
        writer.replace(f"CN=user{number},{department_dn(number)}", name, "someone")
    damage.alter_in_place(site, old, new)
    numbers = itertools.count()
    report, _ = verify_between(site, lambda: writer.replace(ANCHOR, "sn", f"x{next(numbers)}"))
    assert report["state"] == "damaged"
    assert any(problem in line for line in report["problems"]), report
    assert site.partition()["state"] == "damaged"
