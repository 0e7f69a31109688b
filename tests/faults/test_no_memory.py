# SPDX-License-Identifier: LGPL-3.0-or-later
"""Allocations that fail in the libraries: the quick part of what tests/torture sweeps."""

import os
import re
import subprocess

import pytest

from faults.rig import starving, sweeps
from ldb_fast.lab.directory import READER

# What a function that allocates for its caller is called, and those of them that do not.
_ALLOCATES = re.compile(r"alloc|dup|printf|_new$|_copy|_add_|_build_")
_DOES_NOT = re.compile(
    r"fallocate|^_*(d|f|sn)printf|ldb_asprintf_errstring|ldb_handler_copy|tdb_add_flags"
    r"|talloc_(free|move|steal|unlink|set_|get_|check_name|parent|report|total_)"
)


def _symbols(flavour, *options):
    plugin = f"{os.environ['LDB_FAST_BUILD']}/modules-{flavour}/ldb_fast.so"
    listing = subprocess.check_output(["nm", "--format=posix", *options, plugin], text=True)
    return {re.split("[@ ]", line)[0] for line in listing.splitlines()}


def test_each_allocator_can_fail_in_the_testing_build_alone():
    imported = _symbols("release", "--dynamic", "--undefined-only")
    allocators = {name for name in imported if _ALLOCATES.search(name)}
    due = {f"__wrap_{name}" for name in allocators if not _DOES_NOT.search(name)}
    assert "__wrap_malloc" in due
    assert not due - _symbols("testing"), "add them to tests/inject/wrap.c"
    assert not due & _symbols("release")


@pytest.mark.parametrize("user", [None, READER])
def test_each_allocation_of_a_search(new_site, user):
    site = new_site("dc-tdb")
    starving.hide_mail(site)
    with starving.client(site, user) as client:
        for name in ("filter", "paged", "token", "nested", "constructed", "whole"):
            # These are short enough to be held back, so there is always a way back.
            assert set(starving.searching(client, name, cold=False)) == {"answers"}


def test_searches_that_samba_answers_or_edits_itself(new_site):
    site = new_site("dc-tdb", {"ldb_fast:skip modules": "operational"})
    with starving.client(site) as client:
        for name in ("root", "renamed"):
            assert set(starving.searching(client, name, cold=False)) == {"answers"}


def test_each_allocation_of_a_search_in_a_transaction(new_site):
    with starving.client(new_site("dc-tdb")) as client:
        grown = starving.searching_in_a_transaction(client)
    assert grown["routed_searches"] and grown["guids_elsewhere"], dict(grown)


@pytest.mark.parametrize(
    "settings", [{}, {"ldb_fast:accepted code": "none"}], ids=["full", "narrow"]
)
def test_each_allocation_of_a_remembered_search(new_site, settings):
    with starving.client(new_site("dc-tdb", settings)) as client:
        starving.remembering(client)


def test_a_failed_allocation_is_no_mismatch(new_site):
    site = new_site("plain-tdb", {"ldb_fast:check sample": "1"}, entries=32)
    with starving.client(site) as client:
        outcomes = set(starving.searching(client, "filter", cold=False))
        assert outcomes <= {"answers", "errors after a reply"}
        counters = client.counters()
    assert counters["checks"] > 0
    assert counters["mismatches"] == 0


def test_a_process_recovers_from_a_failure_in_its_first_opening(new_site):
    with starving.client(new_site("plain-tdb", entries=32)) as client:
        assert set(starving.opening(client)) == {"attached", "on stock"}


def test_some_allocations_of_a_commit(new_site):
    site = new_site("plain-tdb", entries=32)
    assert sweeps.failures(site, "heap", sweeps.committing, sweeps.thinning(12)) > 0
