# SPDX-License-Identifier: LGPL-3.0-or-later
"""Every row of the benchmark's suites that are too slow for tests/bench passes its own checks."""

import json
import subprocess

import pytest

from ldb_fast.bench import api
from ldb_fast.bench.suites import costly_writes, day


@pytest.mark.parametrize("suite", ["day", "big", "costly"])
def test_no_row_fails(scratch, suite):
    command = ["ldb-fast", "bench", f"--suite={suite}", "--users=300", "--samples=2", "--json"]
    done = subprocess.run([*command, f"--keep={scratch}/company"], capture_output=True, text=True)
    assert done.stdout, done.stderr
    (table,) = json.loads(done.stdout)["tables"]
    rows = table["comparisons"]
    assert [(row["name"], row["failure"]) for row in rows if row["failure"]] == []
    assert done.returncode == 0, done.stderr
    # Many clients at once, and the inherited ACE, give figures, not comparisons.
    timed = [name for name in api.SUITE_ROWS[suite] if name not in (*day.CROWDS, costly_writes.ACL)]
    assert [row["name"] for row in rows] == timed
    assert all(row["timing"]["ours"] > 0 and row["wall"]["ours"] > 0 for row in rows)
    assert [row["name"] for row in rows if row["hits"] == 0] == []
