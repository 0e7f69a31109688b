# SPDX-License-Identifier: LGPL-3.0-or-later
"""Derived files that are cut short or altered."""

import os

import pytest

from faults.rig import damage
from faults.rig.site import assert_fast, assert_stock_answers
from support import seeds

# In each of LMDB's two header pages, on a 64-bit little-endian machine.
LAST_PAGE_FIELD = 136


@pytest.mark.parametrize("spoil", [damage.truncate, damage.flip_bits])
@pytest.mark.parametrize("file", damage.FILES)
def test_a_spoiled_file(new_site, rng, file, spoil):
    site = new_site("plain-tdb")
    for _ in seeds.rounds(1):
        deaths = damage.trial(site, file, spoil, rng)
        assert deaths == 0 or file == "store" or spoil is damage.flip_bits


@pytest.mark.parametrize("size", [0, damage.PAGE, 3 * damage.PAGE])
def test_a_store_cut_short_under_a_writer(new_site, size):
    site = new_site("plain-tdb")
    writer = site.client()
    assert writer.write() == 1
    assert_fast(writer)
    os.truncate(*damage.files(site, "store"), size)
    damage.let_processes_look()
    assert [writer.write(), writer.write()] == [2, 3]
    assert_stock_answers(writer)
    site.admin("reindex", if_needed=True)
    assert_fast(writer)


@pytest.mark.parametrize("size", [0, damage.PAGE])
def test_a_control_file_cut_short_under_idle_processes(new_site, rng, size):
    site = new_site("plain-tdb")
    assert damage.trial(site, "control", lambda path, _: os.truncate(path, size), rng) == 0


@pytest.mark.parametrize("bit", [28, 40, 50])
def test_a_header_that_claims_an_enormous_store(new_site, bit):
    site = new_site("plain-tdb")
    (store,) = damage.files(site, "store")
    content = bytearray(store.read_bytes())
    for header in (0, damage.PAGE):
        content[header + LAST_PAGE_FIELD + bit // 8] ^= 1 << bit % 8
    store.write_bytes(content)
    assert_stock_answers(site.client())
    assert site.partition()["state"] == "damaged"
