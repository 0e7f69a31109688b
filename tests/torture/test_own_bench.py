# SPDX-License-Identifier: LGPL-3.0-or-later
"""bench -H with no other option, on a directory that hides some entries from ordinary users."""

import json
import subprocess

from ldb_fast.bench import api
from ldb_fast.bench.rows import TARGETS
from ldb_fast.bench.suites import own


def bench(dc, *arguments):
    command = ["ldb-fast", "bench", "-H", dc.sam_path, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_default_is_an_ordinary_user_in_plain_words(copy_dc, company_template, tmp_path):
    dc = copy_dc(company_template())
    done = bench(dc, "--save", tmp_path / "run.json")
    assert "one user by account name" in done.stdout
    assert f" of {len(TARGETS)}: " in done.stderr

    (table,) = json.loads((tmp_path / "run.json").read_text())["tables"]
    ways = {row["name"]: row["way"] for row in table["comparisons"]}
    assert len(ways) + len(table["figures"]) == len(TARGETS) + 2
    assert ways.pop("logon") == ways.pop("logon-busy") == "local"
    assert ways.pop("nested-groups") == "local"
    assert set(ways.values()) == {"local-user"}
    assert "nested-groups ran as system" in done.stdout

    assert ", as system\n" in bench(dc, "--way=local", "--rows=base").stdout


def test_a_slow_search_is_tried_once_unless_there_is_a_budget(dc, monkeypatch):
    monkeypatch.setattr(own, "_REPEATABLE", 0)
    table = api.own_rows(dc.sam_path, plan=api.Plan(rows=("list",)))
    assert not table.comparisons and table.figures[0].note.endswith("from one try")
    table = api.own_rows(dc.sam_path, plan=api.Plan(rows=("list",), budget=0))
    assert table.comparisons and not table.figures
