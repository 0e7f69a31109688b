# SPDX-License-Identifier: LGPL-3.0-or-later
"""Saved results, the terminal's tables and the HTML page."""

import re
from xml.etree import ElementTree

import pytest

from ldb_fast.bench import api
from ldb_fast.bench.results import BenchError, Comparison, Figure, Run, Series, Table, Timing
from ldb_fast.bench.stats import Ratio

HOSTILE = "<script>$x$\x1b[2J"


def row(name, gain, low, high, goal):
    return Comparison(
        name, "ldap", Timing(0.002 * gain, 0.002, Ratio(gain, low, high), 20), goal=goal
    )


@pytest.fixture
def run():
    rows = [
        row("scope", 150, 140, 160, 100),
        row("base", 1.01, 0.9, 1.1, 1.3),
        row(HOSTILE, 2, 1.5, 2.5, None),
        Comparison("list", "ldap", None, goal=3, failure="wrong answer: CN=a is missing"),
    ]
    soak = Table(
        "soak",
        "Memory",
        figures=[Figure("growth", 2.5, "%", 0.0, 2)],
        series=[Series("stock", "glibc", [30, 31]), Series("ldb-fast", "glibc", [35, 36])],
    )
    return Run([soak, Table("targets", "Searches", comparisons=rows)])


def test_saved_results_load_again(run, tmp_path):
    path = tmp_path / "run.json"
    path.write_text(run.to_json())
    assert Run.load(path) == run
    for damaged in (run.to_json()[:-20], "[]", '{"format": 0}'):
        path.write_text(damaged)
        with pytest.raises(BenchError, match="not results of this version"):
            Run.load(path)


def test_each_row_shows_its_ratio_and_verdict(run):
    lines = [re.split(r"\s\s+", line) for line in api.render(run.tables[1]).splitlines()[3:]]
    assert lines[0] == ["scope", "ldap", "300", "2.00", "150x", "140 to 160", "20", "100x", "met"]
    assert (lines[1][4], lines[1][-1]) == ("no difference shown", "missed")
    assert lines[2][0] == r"<script>$x$\x1b[2J"
    assert lines[3][-2:] == ["FAILED", "wrong answer: CN=a is missing"]
    assert run.failed


def test_a_gain_that_was_not_shown_meets_no_target():
    assert row("base", 1.5, 1.1, 2.4, 1.3).met
    assert not row("base", 1.5, 0.5, 2.4, 1.3).met
    assert row("base", 1.5, 0.5, 2.4, 1).met


def test_the_page_is_self_contained_and_shows_the_latest_run(run):
    earlier = Run([Table("targets", "Searches", comparisons=[row("outdated", 2, 1, 3, None)])])
    page = api.page([earlier, run])
    assert page.count("<svg") == 2 and "1 of 3 met" in page
    assert "outdated" not in page and "<script" not in page
    assert re.findall(r"(?:src=\"|href=\"|url\()[^#]", page) == []


def test_the_headline_is_an_svg_of_the_targets(run):
    texts = {text.strip() for text in ElementTree.fromstring(api.headline([run])).itertext()}
    assert {"Searches", "scope", "150x"} <= texts
    assert "target" not in texts
