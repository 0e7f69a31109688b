# SPDX-License-Identifier: LGPL-3.0-or-later
"""status, as a person, a script and Prometheus read it."""

import os
import re
import subprocess
import time
from pathlib import Path

import ldb
import pytest
import samba
from prometheus_client.parser import text_string_to_metric_families

import ldb_fast
from ldb_fast.lab.directory import BASE_DN, write_plain
from ldb_fast.reports import Partition, Status


def checked_metrics(cli, path, code=0):
    """Returns {name and labels: value}, without the database's label."""
    text = cli("status", "-H", path, "--prometheus", code=code).stdout
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    found = {}
    for family in text_string_to_metric_families(text):
        for name, labels, value, *_ in family.samples:
            pairs = ",".join(f'{key}="{labels[key]}"' for key in labels if key != "database")
            found[f"{name} {pairs}".strip()] = value
    return found


def test_not_enabled(cli, plain_file):
    assert cli("status", "-H", plain_file, code=3).stdout.startswith("UNKNOWN: ")
    assert checked_metrics(cli, plain_file, code=3)["ldb_fast_enabled"] == 0


def test_a_healthy_dc(cli, answers_fast, shared_dc):
    assert answers_fast(ldb_fast.connect(shared_dc.sam_path))
    text = cli("status", "-H", shared_dc.sam_path).stdout
    assert text.startswith(f"OK: {shared_dc.sam_path}: accelerating\n")
    assert re.search(r"^DC=LAB,DC=EXAMPLE,DC=COM.ldb +current +\d+ +[\d.]+ [KM]iB", text, re.M)
    assert re.search(r"hits, .* misses, .* evictions, .* lock waits .* over 20 ms", text)

    metrics = checked_metrics(cli, shared_dc.sam_path)
    assert metrics["ldb_fast_accelerating"] == 1
    versions = f'samba_version="{samba.version}",version="{ldb_fast.__version__}"'
    assert metrics[f"ldb_fast_build_info {versions}"] == 1
    assert metrics["ldb_fast_scoped_searches_total"] > 0
    assert metrics['ldb_fast_store_entries partition="DC=LAB,DC=EXAMPLE,DC=COM.ldb"'] > 120


def test_the_reply_has_the_declared_fields(cli, shared_dc):
    report = cli.json("status", "-H", shared_dc.sam_path)
    assert set(report) == set(Status.__annotations__)
    assert set(report["partitions"][0]) == set(Partition.__annotations__)


def test_stale_is_a_warning_with_its_time_and_remedy(cli, stale_file):
    began = int(time.time())
    db = ldb_fast.connect(stale_file, options=["ldb_fast:auto repair=no"])
    assert len(db.search(BASE_DN, ldb.SCOPE_SUBTREE, "(mail=late@x)")) == 1

    text = cli("status", "-H", stale_file, code=1).stdout
    assert re.match(rf"WARNING: .*stale.*run: ldb-fast reindex -H {stale_file}\n", text)
    assert "stale since 2" in text
    assert re.search(r"By stock: .*store [1-9]", text)
    metrics = checked_metrics(cli, stale_file, code=1)
    assert metrics['ldb_fast_store_state partition="plain.ldb",state="stale"'] == 1
    assert metrics['ldb_fast_store_state_timestamp_seconds partition="plain.ldb"'] >= began - 1
    assert metrics['ldb_fast_fallbacks_total reason="store"'] >= 1
    assert metrics["ldb_fast_repairs_started_total"] == 0


@pytest.mark.parametrize(
    ("machine", "advice"), [("without_plugin", "install it"), ("with_misfit", "rebuild")]
)
def test_an_unusable_plugin_is_a_warning(cli, request, enabled_file, machine, advice):
    report = cli.json("status", "-H", enabled_file, env=request.getfixturevalue(machine), code=1)
    assert report["enabled"]
    assert not report["accelerating"]
    assert advice in report["problems"][0]


def test_a_server_started_before_enable_needs_a_restart(cli, dc):
    def others(code):
        processes = cli.json("status", "-H", dc.sam_path, code=code)["processes"]
        return {p["pid"]: p["attached"] for p in processes if p["pid"] != os.getpid()}

    with dc.serve() as server:
        assert "restart samba" in cli("enable", "-H", dc.sam_path).stdout
        assert others(code=1) == {server.pid: False}
    cli("reindex", "--if-needed", "-H", dc.sam_path)
    with dc.serve() as server:
        assert others(code=0) == {server.pid: True}


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("ldb_fast:cache size = lots", "'lots' is not a size"),
        ("ldb_fast:index = unicodePwd", "unicodePwd: not indexed"),
        ("ldb_fast:shadow = yes", "shadow mode"),
        ("ldb_fast:cache_size = 1G", "did you mean ldb_fast:cache size?"),
        ("ldb-fast:index = room", "did you mean ldb_fast:index?"),
    ],
)
def test_settings_that_deserve_a_warning(cli, dc, line, complaint):
    dc.configure(dict([line.split(" = ")]))
    cli("enable", "-H", dc.sam_path)
    assert complaint in cli("status", "-H", dc.sam_path, code=1).stdout


@pytest.mark.parametrize(
    "text",
    [
        b"[global]\r\n\tldb_fast:index = roomNumber, carLicense\r\n",
        b"[Global]\nLDB_FAST:Index=roomNumber carLicense   ",
        b"# caf\xe9\n[global]\n ldb_fast : index = roomNumber,\\\n   carLicense\n",
    ],
)
def test_a_plain_file_takes_settings_as_people_type_them(cli, plain_file, tmp_path, text):
    (tmp_path / "smb.conf").write_bytes(text)
    cli("enable", "-H", plain_file, "--configfile", tmp_path / "smb.conf")
    (partition,) = cli.json("status", "-H", plain_file)["partitions"]
    assert {"roomnumber", "carlicense"} <= {name.lower() for name in partition["indexed"]}


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("\xa0\xa0ldb_fast:shadow = yes", "shadow: is ignored, since its name holds U+00A0 (no-b"),
        ("ldb_fast:no\xa0index = mail", "no index: is ignored, since its name holds U+00A0"),
        ("ldb_fast:shadow\u202f= yes", "shadow: is ignored, since its name holds U+202F"),
        ("\u200bldb_fast:shadow = yes", "shadow: is ignored, since its name holds U+200B"),
        ("ldb_fast:shadow =\udca0yes", "shadow: its value holds a byte that is not UTF-8"),
        ("ldb_fast:no index = sn,\xa0mail", "no index: its value holds U+00A0"),
        ("ldb_fast:slow log = /tmp/slow.log\xa0", "slow log: its value holds U+00A0"),
        ("ldb_fast:slow log = /tmp/caf\xe9\xa0log", None),
    ],
)
def test_a_setting_pasted_from_a_web_page(enabled_file, tmp_path, line, complaint):
    config, included = tmp_path / "smb.conf", tmp_path / "fast.conf"
    config.write_text(f"[global]\ninclude = {included}\n")
    included.write_bytes(f"# from the wiki\n{line}\n".encode(errors="surrogateescape"))
    problems = ldb_fast.status(enabled_file, config)["problems"]
    if complaint is None:
        assert not problems
    else:
        assert any(text.startswith(f"{included}:2: ldb_fast:{complaint}") for text in problems)


def test_a_name_cannot_forge_a_metric_or_an_escape(cli, tmp_path):
    path = Path(tmp_path, 'a"} 9\x1b[31m\\.ldb')
    write_plain(path, entries=50)
    cli("enable", "-H", path)
    assert checked_metrics(cli, path)["ldb_fast_health"] == 0
    assert "\x1b" not in cli("status", "-H", path).stdout


def test_a_setting_added_below_a_share_is_pointed_out(cli, enabled_file, tmp_path):
    config = tmp_path / "smb.conf"
    config.write_text("[global]\n[sysvol]\npath = /nowhere\nldb_fast:cache size = 1G\n")
    text = cli("status", "-H", enabled_file, "--configfile", config, code=1).stdout
    assert "ldb_fast:cache size: is in [sysvol], and works only in [global]" in text
