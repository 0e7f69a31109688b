# SPDX-License-Identifier: LGPL-3.0-or-later
"""Filters past 64 levels or 4096 terms go to stock at once. Those just within do no harm."""

import pytest

from faults.rig.actions import set_limits
from faults.rig.site import assert_fast
from ldb_fast.lab.dc import BASE_DN
from support.answers import SUB, Search, difference


def nested(levels):
    text = "(sn=S7)"
    for level in range(levels):
        text = f"(|(sn=S{level}){text})" if level % 2 else f"(&(mail=*){text})"
    return text


def wide(terms, term="(sn=S{})"):
    return f"(|{''.join(map(term.format, range(terms)))})"


def search(text):
    return Search(BASE_DN, SUB, text, ("sn",))


@pytest.fixture(params=["plain-tdb", "dc-tdb"])
def capped(request, new_site):
    """A client that dies if it takes 256 MB more, or a minute of processor time."""
    client = new_site(request.param).client()
    assert_fast(client)
    client.call(set_limits, 256 << 20, 60)
    return client


def test_filters_around_the_limits(capped):
    within = (
        nested(58),
        wide(4000),
        wide(1000, "(displayName=*{0}*)"),
        f"(&(sn=*){wide(1000, '(!(mail=*{0}*))')})",
        f"(|(sn=S7)(displayName={'*a' * 10_000}*))",
        f"(|(sn=S7)(displayName=*{'abc' * 100_000}*))",
    )
    for text in within:
        assert_fast(capped, [search(text)])

    for text in (nested(66), nested(120), wide(4100), f"(&(sn=S7){wide(20_000)})"):
        grown = capped.compare([search(text)])
        assert grown["fallback:filter_size"] > 0, dict(grown)
        assert grown["scoped_searches"] == 0, dict(grown)

    # Stock's own parser refuses this one.
    refused = search(nested(5000))
    expected = capped.ask(refused, fast=False)
    assert expected.code != 0
    assert difference(expected, capped.ask(refused)) is None
