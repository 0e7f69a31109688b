# SPDX-License-Identifier: LGPL-3.0-or-later
"""reindex and verify."""

import os
import subprocess
import sys
from pathlib import Path

import ldb_fast
from support.health import memory_of


def rebuilt(report):
    return [part["rebuilt"] for part in report["partitions"]]


def test_reindex_rebuilds_and_if_needed_does_not(cli, enabled_file):
    assert rebuilt(cli.json("reindex", "-H", enabled_file)) == [True]
    assert rebuilt(cli.json("reindex", "-H", enabled_file, "--if-needed")) == [False]


def test_the_repair_command_is_silent_and_mends(cli, stale_file):
    done = cli("reindex", "--if-needed", "--quiet", "-H", stale_file)
    assert done.stdout == done.stderr == ""
    assert "201 entries checked, no problems" in cli("verify", "-H", stale_file).stdout


def test_the_repair_command_lowers_its_priority(stale_file):
    script = "import os; from ldb_fast.cli.main import main; main(); print(os.nice(0))"
    arguments = ["reindex", "--if-needed", "--quiet", "-H", stale_file]
    niceness = subprocess.check_output([sys.executable, "-c", script, *arguments])
    assert int(niceness) == max(10, os.nice(0))


def test_a_repair_gives_way_to_a_running_build(cli, stale_file):
    seen = []

    def meanwhile(path, entries, fraction):
        seen.append(cli("reindex", "--if-needed", "-H", stale_file).stdout)

    assert rebuilt(ldb_fast.reindex(stale_file, progress=meanwhile)) == [True]
    assert set(seen) == {"another build is running\n"}


def test_progress_only_goes_forward(shared_dc):
    seen = {}
    built = ldb_fast.reindex(
        shared_dc.sam_path, progress=lambda path, _, done: seen.setdefault(path, []).append(done)
    )
    assert set(seen) == {part["path"] for part in built["partitions"]}
    for fractions in seen.values():
        assert [0, *fractions, 1] == sorted([0, *fractions, 1])


def test_verify_a_dc(cli, shared_dc):
    report = cli.json("verify", "-H", shared_dc.sam_path)
    assert report["ok"]
    checked = {Path(part["path"]) for part in report["partitions"] if part["entries"] > 100}
    assert checked == set(Path(f"{shared_dc.sam_path}.d").glob("*.ldb"))


def test_verify_reports_a_stale_store_and_does_not_mend_it(cli, stale_file):
    for _ in range(2):
        done = cli("verify", "-H", stale_file, code=1)
        assert "the index is stale" in done.stdout
        assert done.stderr.endswith(f"run: ldb-fast reindex -H {stale_file}\n")


def test_verify_finds_altered_keys(cli, plain_file):
    cli("enable", "-H", plain_file)
    (store,) = memory_of(plain_file).glob("*.store")
    data = store.read_bytes()
    assert b"USER77" in data
    store.write_bytes(data.replace(b"USER77", b"USER7X"))
    assert not cli.json("verify", "-H", plain_file, code=1)["ok"]
    cli("reindex", "-H", plain_file)
    assert cli.json("verify", "-H", plain_file)["ok"]
