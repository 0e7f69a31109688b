# SPDX-License-Identifier: LGPL-3.0-or-later
"""The whole benchmark, tiny, against the real plug-in. Only answers and paths are asserted."""

import dataclasses
import hashlib
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

import ldb_fast
from ldb_fast.bench import api, sides
from ldb_fast.bench.rows import CLIENTS, ENABLED, TARGETS
from ldb_fast.bench.suites import access, load, soak
from ldb_fast.bench.testbed import Testbed
from ldb_fast.connection import session_of

TINY = api.Plan(samples=2, budget=0)
LOG = Path(__file__).parent / "logs" / "samba-4.17.txt"


def bench(*arguments):
    command = ["ldb-fast", "bench", "--samples=2", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def tables(*arguments):
    done = bench("--json", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["tables"]


def fingerprint(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


@pytest.fixture(scope="module")
def bed(copy_dc_for_module, tdb_template, directory):
    bed = Testbed(copy_dc_for_module(tdb_template), directory)
    bed.enable()
    return bed


def failures(table):
    return [(row.name, row.way, row.failure) for row in table.comparisons if row.failure]


@pytest.mark.parametrize(("suite", "rows"), [("targets", TARGETS), ("clients", CLIENTS)])
def test_every_row_has_stocks_answer_from_the_fast_path(bed, suite, rows):
    (table,) = api.suites(bed, [suite], TINY)
    assert failures(table) == []
    ran = [(row.name, row.way) for row in table.comparisons]
    assert ran == [(row.name, way) for row in rows for way in row.ways]
    # Most groups are nobody's primary group, and a drawn login may be disabled.
    empty = {row.name for row in table.comparisons if not row.hits}
    assert empty <= {"nextcloud-primary", "authelia-login", "postfix-mail", "dovecot-user"}


@pytest.mark.parametrize("suite", ["plain", "costs", "writes", "slapd", "modules", "descriptors"])
def test_other_suites_pass_their_own_checks(bed, suite):
    (table,) = api.suites(bed, [suite], TINY)
    assert table.comparisons and failures(table) == []


def test_costly_writes_keep_the_indexes_in_step(bed):
    rows = ("many-mails", "rename-group", "acl-propagation")
    (table,) = api.suites(bed, ["costly"], dataclasses.replace(TINY, rows=rows))
    assert [row.name for row in table.comparisons if row.timing] == list(rows[:2])
    assert [figure.unit for figure in table.figures] == ["s", "MB"]


@pytest.fixture(scope="module")
def company_bed(copy_dc_for_module, company_template, company):
    bed = Testbed(copy_dc_for_module(company_template()), company)
    bed.enable()
    return bed


def test_every_company_row_has_stocks_answer_and_both_times(company_bed, tmp_path):
    (table,) = api.suites(company_bed, ["company"], TINY)
    assert failures(table) == []
    assert [row.name for row in table.comparisons] == api.SUITE_ROWS["company"]
    hits = {row.name: row.hits for row in table.comparisons}
    assert {name for name in hits if not hits[name]} == {"hidden-memberOf", "missing-base"}
    assert (hits["foreign-memberOf"], hits["many-dns"]) == (50, 50)
    assert all(row.wall and row.fast_path == (not row.note) for row in table.comparisons)
    assert "stock, CPU ms" in api.render(table)
    (tmp_path / "run.json").write_text(api.Run([table]).to_json())
    assert api.Run.load(tmp_path / "run.json").tables == [table]


def test_the_hard_rows_have_stocks_answers_at_the_narrow_level(company_bed):
    before = ldb_fast.counters(meter := company_bed.connect(fast=True))
    (table,) = api.suites(company_bed, ["targets"], api.Plan(("scope",), samples=2, level="narrow"))
    assert failures(table) == [] and table.title.endswith("at the narrow level")
    assert ldb_fast.counters(meter)["narrowed_searches"] > before["narrowed_searches"]

    (table,) = api.suites(company_bed, ["hard"], api.Plan(samples=2, budget=0, level="narrow"))
    assert failures(table) == []
    assert [row.hits for row in table.comparisons] == [0, 1, 1, 18, 0, 0, 1]


def test_another_build_takes_the_place_of_stock(bed):
    other = Path(os.environ["LDB_FAST_BUILD"], "modules-testing")
    plan = api.Plan(("list",), ("local-user",), samples=2, budget=0, against=str(other))
    with sides.servers(bed, plan) as servers:
        maps = [Path(f"/proc/{s.pid}/maps").read_text() for s in (servers.baseline, servers.ours)]
    assert [str(other.resolve()) in each for each in maps] == [True, False]
    tables = list(api.suites(bed, ["targets", "plain"], plan))
    assert [(table.baseline, failures(table)) for table in tables] == [("other build", [])] * 2
    rows = [row for table in tables for row in table.comparisons]
    assert [(row.kind, row.hits > 100) for row in rows] == [("cost", True)] * 3


def test_a_slow_case_can_be_run_again(bed):
    (table,) = api.suites(bed, ["slow"], api.Plan(samples=2, budget=0, tries=25))
    assert failures(table) == []
    costs = [row.ratio.value for row in table.comparisons]
    assert len(costs) == 10 and costs == sorted(costs, reverse=True)
    first = max(table.comparisons, key=lambda row: row.hits)
    number = int(first.name.removeprefix("case "))
    (again,) = api.suites(bed, ["slow"], api.Plan(samples=2, budget=0, cases=(number,)))
    assert [(row.name, row.hits) for row in again.comparisons] == [(first.name, first.hits)]
    assert set(again.notes) < set(table.notes)
    assert (bed.dc.directory / "slow-1-0" / "private" / "sam.ldb").exists()


def test_guesses_at_a_denied_attribute_match_nothing(bed):
    table = access.timing(bed, TINY, tries=10)
    assert failures(table) == []
    assert [row.hits for row in table.comparisons] == [0, 0, 0, 0, 1]


def test_load_counts_searches_and_writes(bed):
    table = load.run(bed, api.Plan(budget=0.3), clients=2)
    assert failures(table) == []
    assert [figure.value > 0 and figure.baseline > 0 for figure in table.figures] == [True] * 6


def test_soak_samples_every_round():
    table = soak.run(TINY, rounds=4)
    assert {(each.side, len(each.megabytes)) for each in table.series} == {
        ("stock", 4),
        ("ldb-fast", 4),
    }


def test_scale_compares_two_directories(bed):
    (table,) = api.suites(bed, ["scale"], api.Plan(("login", "build"), samples=2), larger=bed)
    assert [(row.name, row.failure, row.hits) for row in table.comparisons] == [("login", None, 1)]
    assert [figure.value > 0 for figure in table.figures] == [True] * 3


def test_a_kept_directory_is_used_again(scratch, tmp_path):
    kept, saved, page = scratch / "kept", tmp_path / "run.json", tmp_path / "run.html"
    first = tables("--keep", kept, "--users=100", "--rows=list", "--way=local", "--save", saved)
    again = tables("--keep", kept, "--rows=list", "--way=local", "--without=attr_prune")
    assert first[0]["title"] == again[0]["title"] == "Searches on 100 users"
    assert "made with --users 100" in bench("--keep", kept, "--users=200").stderr
    assert "made with --directory uniform" in bench("--keep", kept, "--suite=company").stderr
    larger = bench("--directory=company", "--suite=scale", "--larger", kept)
    assert "made with --directory uniform" in larger.stderr
    assert tables("--load", saved, "--report", page) == first
    assert "<svg" in page.read_text()


def test_a_users_own_dc_is_only_read(dc):
    before = fingerprint(dc.directory)
    (rows,) = tables("-H", dc.sam_path, "--rows=prefix,token")
    (replay,) = tables("-H", dc.sam_path, "--replay", LOG, "--as-user=reader")
    assert fingerprint(dc.directory) == before
    assert [(row["hits"], row["note"]) for row in rows["comparisons"]] == [(1, ""), (1, "")]
    assert replay["title"] == "8 searches replayed as reader"
    assert len(replay["comparisons"]) == 7


def test_logons_on_a_users_own_dc(company_bed):
    table = api.own_rows(company_bed.url, plan=api.Plan(("logon", "logon-busy"), samples=2))
    typical, busy = table.comparisons
    assert failures(table) == [] and typical.fast_path and busy.fast_path
    db = company_bed.connect(fast=False)
    users = db.search(expression=f"(&(objectCategory=person)(objectClass=user){ENABLED})", attrs=[])
    sizes = [session_of(db, dn=str(user.dn)).security_token.num_sids for user in users]
    assert (busy.hits, typical.hits) == (max(sizes), statistics.median_low(sizes))
    assert "leave out the password check" in api.render(table)


def test_rows_with_nothing_to_search_for_are_skipped(plain_file):
    (table,) = tables("-H", plain_file, "--rows=base,memberOf")
    assert [row["name"] for row in table["comparisons"]] == ["base"]
    assert table["notes"] == ["memberOf was skipped: the database has no small group."]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--rows=memberof"], "memberof: no such row here; try memberOf"),
        (["--suite=everything"], "everything: no such suite"),
        (["--without=nothing"], "nothing: no such module"),
        (["--rows=many-dns", "--directory=uniform"], "company: needs the company directory"),
        (["--against=/nonexistent"], "/nonexistent: has no ldb_fast.so"),
        (["--case=3", "--suite=targets"], "--case: is for the slow suite"),
        (["--users=5"], "5 users: choose from 100"),
        (["-H", "/nonexistent/sam.ldb"], "/nonexistent/sam.ldb: no such file"),
        (["-H", "sam.ldb", "--users=100"], "--users: is for a generated directory"),
        (["--report=/nonexistent/a.html"], "/nonexistent/a.html: cannot be written"),
        (["--load", sys.executable], "not results of this version"),
    ],
)
def test_bad_arguments_get_one_line(arguments, complaint):
    done = bench(*arguments)
    assert done.returncode == 1 and done.stdout == ""
    assert complaint in done.stderr and done.stderr.count("\n") == 1
