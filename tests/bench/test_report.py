# SPDX-License-Identifier: LGPL-3.0-or-later
"""Saved results, the terminal's tables and the HTML page."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ldb_fast.bench import api
from ldb_fast.bench.labels import LABELS
from ldb_fast.bench.report import HEADLINE
from ldb_fast.bench.results import BenchError, Comparison, Figure, Run, Series, Table, Timing
from ldb_fast.bench.stats import Ratio

HOSTILE = "<script>[b]$x$\x1b[2J"
TOP = Path(__file__).parents[2]


def row(name, *gain):
    return Comparison(name, "ldap", Timing(0.002 * gain[0], 0.002, Ratio(*gain), 20))


@pytest.fixture
def run():
    rows = [
        row("scope", 150, 140, 160),
        row("base", 1.01, 0.8, 1.1),
        row(HOSTILE, 2, 1.5, 2.5, False),
        Comparison("list", "ldap", None, failure="wrong answer: CN=a is missing"),
    ]
    soak = Table(
        "soak",
        "Memory",
        figures=[Figure("growth", 2.5, "%", 0.0)],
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


def test_results_that_0_3_0_saved_still_load(tmp_path):
    run = Run.load(Path(__file__).parent / "saved-by-0.3.0.json")
    shown = "".join(map(api.render, run.tables))
    assert "one user by DN" in shown and "store on disk (MB)" in shown
    assert "Saved by ldb-fast 0.3.0" in shown and "target" not in shown
    (tmp_path / "again.json").write_text(run.to_json())
    assert Run.load(tmp_path / "again.json") == run


def test_each_row_shows_its_ratio_and_how_sure_it_is(run):
    lines = [re.split(r"\s\s+", line) for line in api.render(run.tables[1]).splitlines()[3:]]
    assert lines[0] == [LABELS["scope"], "ldap", "300", "2.00", "150x", "140 to 160", "20", "yes"]
    assert lines[1][4:] == ["1.01x", "0.800 to 1.10", "20", "unclear", "no difference shown"]
    assert (lines[2][0], lines[2][5]) == (r"<script>[b]$x$\x1b[2J", "range 1.50 to 2.50")
    assert lines[3][-1] == "FAILED: wrong answer: CN=a is missing"
    assert run.failed


def test_every_row_has_a_name_in_plain_words():
    suites = ("targets", "clients", "company", "day", "big")
    keys = {key for suite in suites for key in api.SUITE_ROWS[suite]}
    assert set(HEADLINE) <= keys
    assert keys - set(LABELS) == set()
    assert len(set(LABELS.values())) == len(LABELS)


def test_the_page_is_self_contained_and_shows_the_latest_run(run):
    earlier = Run([Table("targets", "Searches", comparisons=[row("outdated", 2, 1, 3)])])
    page = api.page([earlier, run])
    assert page.count("<svg") == 2 and LABELS["scope"] in page
    assert "outdated" not in page and "<script" not in page
    assert re.findall(r"(?:src=\"|href=\"|url\()[^#]", page) == []


def test_without_its_own_rows_the_headline_is_the_first_chart(run):
    texts = {text.strip() for text in ElementTree.fromstring(api.headline([run])).itertext()}
    assert {"Searches", LABELS["scope"], "150x"} <= texts


def test_saved_results_are_written_into_the_manual(run, tmp_path):
    def write(results):
        (tmp_path / "run.json").write_text(results.to_json())
        command = [sys.executable, TOP / "scripts/lib/figures.py", tmp_path, tmp_path / "run.json"]
        return subprocess.run(command, capture_output=True, text=True)

    shutil.copytree(TOP / "docs", tmp_path / "docs")
    shutil.copy(TOP / "README.md", tmp_path)
    assert "FAILED" in write(run).stderr
    keys = {suite: api.SUITE_ROWS[suite] for suite in ("day", "big", "company")}
    tables = [Table(s, s, comparisons=[row(k, 777, 700, 800) for k in keys[s]]) for s in keys]
    assert "left as it was: soak" in write(Run(tables)).stdout
    assert (tmp_path / "README.md").read_text().count("| 1.55 s | 2.00 ms | 777x") == len(HEADLINE)
    assert (tmp_path / "docs/headline.svg").read_text().count(">777x<") == len(HEADLINE)
    page = (tmp_path / "docs/benchmarks.md").read_text()
    assert page.count("| 777x | 700 to 800 |") == sum(map(len, keys.values()))
