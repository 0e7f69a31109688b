# SPDX-License-Identifier: LGPL-3.0-or-later
"""Shadow mode by `enable`, and counts that only a reset takes back."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import ldb
import pytest

import ldb_fast
from ldb_fast import processes
from ldb_fast.lab.directory import BASE_DN
from support.health import memory_of


def search(db, times=1):
    for _ in range(times):
        assert len(db.search(BASE_DN, ldb.SCOPE_SUBTREE, "(sn=S7)", ["sn"])) == 1


def is_in_shadow(db):
    before = ldb_fast.counters(db)
    search(db)
    grown = {name for name, count in ldb_fast.counters(db).items() if count > before[name]}
    assert grown & {"shadow_searches", "scoped_searches"}
    assert not any(name.startswith("fallback:") for name in grown)
    return "shadow_searches" in grown


def test_enable_moves_an_open_connection_both_ways(cli, plain_file):
    assert "enabled in shadow mode" in cli("enable", "--shadow", "-H", plain_file).stdout
    db = ldb_fast.connect(plain_file)
    assert is_in_shadow(db)
    ldb_fast.enable(plain_file)
    assert not is_in_shadow(db)
    assert ldb_fast.status(plain_file)["health"] == "ok"
    ldb_fast.enable(plain_file, shadow=True)
    assert is_in_shadow(db)
    (problem,) = ldb_fast.status(plain_file)["problems"]
    assert problem.endswith(f"to serve, run: ldb-fast enable -H {plain_file}")


def test_the_manuals_unattended_roll_out_can_be_run_twice(plain_file, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/install.md").read_text()
    (script,) = re.findall(r"```sh\n(#!/bin/sh -e\n.*?)```", manual, re.DOTALL)
    programs = {
        "roll-out": script,
        "ldb-fast": f'#!/bin/sh\nexec {shutil.which("ldb-fast")} "$@" -H {plain_file}\n',
        "systemctl": '#!/bin/sh\necho "$1"\n',
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def roll_out(*arguments):
        env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        return subprocess.check_output(["roll-out", *arguments], env=env, text=True).split()

    started_earlier = ldb.Ldb(str(plain_file))
    assert roll_out("--shadow") == ["restart", "changed"]
    del started_earlier
    assert roll_out("--shadow") == ["unchanged"]
    assert roll_out() == ["changed"]
    assert not ldb_fast.enable(plain_file)["changed"]


def test_shadow_mode_outlasts_the_control_file(plain_file):
    ldb_fast.enable(plain_file, shadow=True)
    (memory_of(plain_file) / "control").unlink()
    assert ldb_fast.status(plain_file)["mode"] == "shadow"


@pytest.mark.parametrize("shadow", [True, False])
def test_a_connections_own_option_wins(plain_file, shadow):
    ldb_fast.enable(plain_file, shadow=not shadow)
    db = ldb_fast.connect(plain_file, options=[f"ldb_fast:shadow={shadow}"])
    assert is_in_shadow(db) == shadow


def test_shadow_mode_estimates_its_saving_from_its_sample(cli, plain_file):
    ldb_fast.enable(plain_file, shadow=True)
    assert ldb_fast.status(plain_file)["saving"] is None
    search(ldb_fast.connect(plain_file), 100)
    report = ldb_fast.status(plain_file)
    assert report["saving"]["samples"] == report["counters"]["checks"] == 10
    assert report["saving"]["stock_us"] > 0 and report["saving"]["our_us"] > 0
    text = cli("status", "-H", plain_file, code=1).stdout
    assert re.search(r"^Would save: .* going by 10 searches$", text, re.M)
    assert re.search(r"^By stock: +none$", text, re.M)

    search(ldb_fast.connect(plain_file, options=["ldb_fast:top=no"]), 100)
    text = cli("status", "-H", plain_file, code=1).stdout
    assert re.search(
        r"^Would save: .* 20 searches; not known for another .* of stock's$", text, re.M
    )
    metrics = cli("status", "-H", plain_file, "--prometheus", code=1).stdout
    seconds = dict(re.findall(r'shadow_cpu_seconds_total{.*side="(.*)"} (.*)', metrics))
    assert float(seconds["unknown"]) > float(seconds["ldb-fast"]) > 0


def test_counts_go_back_only_when_reset(cli, enabled_file):
    db = ldb_fast.connect(enabled_file)

    def cache_reads():
        report = ldb_fast.status(enabled_file)
        counts = report["cache_counters"]
        assert counts.items() <= report["partitions"][0]["cache"].items()
        return counts["hits"] + counts["misses"]

    search(db, 5)
    first = cache_reads()
    assert first == cache_reads() >= 5
    search(db, 5)
    ldb_fast.reindex(enabled_file)
    assert cache_reads() == 2 * first

    report = cli.json("status", "--reset", "-H", enabled_file)
    assert report["counters_since"]
    assert not any([*report["counters"].values(), *report["cache_counters"].values()])
    search(db, 5)
    assert cache_reads() == first


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("cache size = 512", "cache size: 512 bytes is too small"),
        ("store limit = 16", "store limit: 16 bytes is too small"),
        ("shm directory = {0}/none", "shm directory: {0}/none is not a tmpfs folder"),
        ("slow log = {0}/none/slow.log", "slow log: there is no folder {0}/none,"),
        ("slow log = {0}", "slow log: {0} is a folder"),
        ("slow log = {0}/slow.log", None),
        ("cache size = 0", None),
    ],
)
def test_a_setting_that_cannot_work(enabled_file, tmp_path, line, complaint):
    config = tmp_path / "smb.conf"
    config.write_text(f"[global]\nldb_fast:{line.format(tmp_path)}\n")
    report = ldb_fast.status(enabled_file, config)
    assert report["health"] == ("warning" if complaint else "ok")
    assert not complaint or complaint.format(tmp_path) in report["setting_errors"][0]


def test_enable_says_that_disable_overtook_it(cli, plain_file):
    def disable(*_):
        cli("disable", "-H", plain_file)

    with pytest.raises(ldb_fast.Error, match="was disabled meanwhile"):
        ldb_fast.enable(plain_file, progress=disable)
    assert not list(Path(plain_file).parent.glob("*.fast*"))


def test_processes_are_counted_by_name():
    names = ["samba", "ldap[master]", "ldap(0)", "ldap(1)", "task[kdc] pre-f", "kdc(0)", "(sd-pam)"]
    running = [{"pid": pid, "name": name} for pid, name in enumerate(names, 1)]
    assert processes.summary(running) == "samba (1), ldap x3, kdc x2, (sd-pam) (7)"


def test_a_shm_directory_that_another_user_could_redirect(enabled_file, tmp_path):
    config, theirs = tmp_path / "smb.conf", tmp_path / "theirs"
    config.write_text(f"[global]\nldb_fast:shm directory = {theirs}/shm\n")
    theirs.mkdir()
    (theirs / "shm").symlink_to("/dev/shm")
    refusal = "no other user can change"
    assert refusal not in str(ldb_fast.status(enabled_file, config)["setting_errors"])
    shutil.chown(theirs, "nobody")
    assert refusal in str(ldb_fast.status(enabled_file, config)["setting_errors"])
