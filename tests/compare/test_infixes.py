# SPDX-License-Identifier: LGPL-3.0-or-later
"""The infix index: every piece of every value, and how much a lookup reads."""

import ldb
import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import write_plain
from support import awkward
from support.answers import SUB, Search
from support.filters import escape
from support.health import assert_sound
from support.pair import plain_pair

VALUES = (
    *("abc", "abcabc", "abcabcabcabcX", "Xabcabcab", "aaaaaaaaaaaa", "aaaaaaaaaaaab"),
    *("12345678", "123456789", "12345678 23456789", "van  der   Berg", " padded out "),
    *("Zoë Müller-Straße", "ΣΊΣΥΦΟΣ", "日本語の名前", "abcdefgh-ijklmnop-qrstuvwx-yz012345-6789"),
)
TOO_LONG_FOR_GRAMS = "x" * 300 + "abcabc Müller"


def entry(number):
    return f"cn=e{number},dc=test"


def pieces(value):
    return {value[i:j] for i in range(len(value)) for j in range(i + 2, len(value) + 1)}


@pytest.mark.parametrize("syntax", ["CASE_INSENSITIVE", "NONE"])
@pytest.mark.parametrize("unlisted", [(), (TOO_LONG_FOR_GRAMS,)], ids=["short", "long"])
def test_every_piece_of_every_value(syntax, unlisted, tmp_path, monkeypatch):
    monkeypatch.setenv("TDB_NO_FSYNC", "1")
    url = str(tmp_path / "plain.ldb")
    stock = ldb.Ldb(url)
    stock.add({"dn": "@ATTRIBUTES", "sn": syntax})
    for number, value in enumerate((*VALUES, *unlisted)):
        stock.add({"dn": entry(number), "sn": [VALUES[number - 3], value + "!"]})
    ldb_fast.enable(url)
    pair = plain_pair(url)
    for number, value in enumerate(VALUES):
        awkward.change(pair.fast.db, entry(number), "sn", value)
    assert_sound(url)

    for piece in sorted(set().union(*map(pieces, VALUES))):
        for pattern in ("*{}*", "*{}", "a*{}*"):
            pair.check(Search("", SUB, f"(sn={pattern.format(escape(piece))})", ()))
    pair.assert_meaningful()


def test_a_lookup_reads_only_what_matches(tmp_path):
    """Every three letters of these are in many other values."""
    url = str(tmp_path / "plain.ldb")
    write_plain(url, entries=3_000)
    ldb_fast.enable(url)
    for text in ("(displayName=*S123*)", "(displayName=*1111*)", "(mail=*.1212@example*)"):
        hits = len(plain_pair(url).check(Search(BASE_DN, SUB, text, ())).entries)
        (search,) = ldb_fast.explain(url, text, base=BASE_DN)["searches"]
        assert search["candidates"] == hits > 0, text
