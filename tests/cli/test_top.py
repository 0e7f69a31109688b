# SPDX-License-Identifier: LGPL-3.0-or-later
"""top, the index that it suggests, and the slow log."""

import os
import pty
import re
import signal
import subprocess

import ldb
import pytest

import ldb_fast
from ldb_fast.bench.testbed import bind
from ldb_fast.lab.directory import BASE_DN, READER


def search(path, expression, times=1):
    db = ldb_fast.connect(path)
    for _ in range(times):
        db.search(BASE_DN, ldb.SCOPE_SUBTREE, expression, ["cn"])


def test_a_servers_searches_add_up_without_their_values(cli, shared_dc):
    with shared_dc.serve(model="prefork") as server:
        for number in range(6):
            client = bind(server)
            client.connection.search_s(BASE_DN, ldb.SCOPE_SUBTREE, f"(sn=S1{number})", ["cn"])
            client.close()
        shapes = cli.json("top", "-H", shared_dc.sam_path)["shapes"]
        text = cli("top", "-H", shared_dc.sam_path).stdout
        accounts = cli("top", "-H", shared_dc.sam_path, "--by", "account").stdout
    assert re.search(rf"^LAB/{READER} +\d+ ", accounts, re.M)
    (shape,) = [shape for shape in shapes if "(sn=?)" in shape["shape"]]
    assert (shape["calls"], shape["entries_returned"]) == (6, 6)
    assert shape["total_us"] > 0
    assert "(sn=?)" in text
    assert "S13" not in text


def test_sort_and_reset(cli, enabled_file):
    search(enabled_file, "(sn=S7)", times=5)
    search(enabled_file, "(objectClass=user)")
    assert cli.json("top", "-H", enabled_file, "--sort", "calls")["shapes"][0]["calls"] == 5
    assert cli.json("top", "-H", enabled_file, "--sort", "read")["shapes"][0]["calls"] == 1
    assert cli("top", "-H", enabled_file, "--reset", "--once").stdout == "No searches yet.\n"


def test_fallbacks_are_shown(cli, stale_file):
    db = ldb_fast.connect(stale_file, options=["ldb_fast:auto repair=no"])
    db.search(BASE_DN, ldb.SCOPE_SUBTREE, "(sn=S7)")
    assert "[stock: store 1] (sn=?)" in cli("top", "-H", stale_file).stdout


@pytest.mark.parametrize(
    ("before", "expression", "after"),
    [
        ("index = roomNumber", "(carLicense=X1)", "index = roomNumber carLicense"),
        ("index = roomNumber", "(carLicense=*X12*)", "infix index = carLicense"),
        ("no index = sn mail", "(mail=a@b)", "no index = sn"),
    ],
)
def test_following_the_suggestion_ends_the_scan(
    cli, plain_file, tmp_path, before, expression, after
):
    config = tmp_path / "smb.conf"
    config.write_text(f"[global]\nldb_fast:{before}\n")
    cli("enable", "-H", plain_file, "--configfile", config)
    search(plain_file, expression, times=3)
    assert ldb_fast.top(plain_file)["suggestion"] is None
    search(plain_file, expression, times=60)
    setting = cli.json("top", "-H", plain_file)["suggestion"]["setting"]
    assert setting == f"ldb_fast:{after}"
    assert f"    {setting}\n" in cli("top", "-H", plain_file).stdout

    config.write_text(config.read_text() + setting)
    cli("reindex", "--if-needed", "-H", plain_file)
    ldb_fast.reset_top(plain_file)
    search(plain_file, expression)
    totals = ldb_fast.top(plain_file)
    assert totals["suggestion"] is None
    (shape,) = [shape for shape in totals["shapes"] if shape["scope"] == "sub"]
    assert (shape["entries_read"], shape["fallbacks"]) == (0, {})


@pytest.mark.parametrize(("values", "logged"), [("no", "(sn=?)"), ("yes", r"(sn=a\0Ab\1B)")])
def test_the_slow_log_takes_one_line_a_slow_search(enabled_file, tmp_path, values, logged):
    def lines_after_search(milliseconds):
        log = tmp_path / f"slow-{milliseconds}.log"
        settings = {"slow search": milliseconds, "slow log": log, "slow log values": values}
        options = [f"ldb_fast:{name}={value}" for name, value in settings.items()]
        # Every entry is tested against each of the terms: far more than a millisecond.
        expression = "(|(sn=a\\0ab\\1b)" + "(carLicense=x)" * 4000 + ")"
        ldb_fast.connect(enabled_file, options=options).search(BASE_DN, expression=expression)
        lines = log.read_text().splitlines() if log.exists() else []
        return [line for line in lines if "scope=sub" in line]

    assert lines_after_search(3_600_000) == []
    (line,) = lines_after_search(1)
    assert f'filter="(|{logged}' in line


def test_a_transaction_goes_by_its_first_write(cli, enabled_file):
    db = ldb_fast.connect(enabled_file)
    dn = db.search(BASE_DN, expression="(sn=S7)")[0].dn
    change = {"dn": str(dn), "title": "Boss"}
    for end in (db.transaction_commit, db.transaction_cancel):
        db.transaction_start()
        db.modify(ldb.Message.from_dict(db, change, ldb.FLAG_MOD_REPLACE))
        db.rename(dn, f"CN=moved,{BASE_DN}")
        db.rename(f"CN=moved,{BASE_DN}", dn)
        end()
    totals = ldb_fast.top(enabled_file)
    (write,) = totals["writes"]
    assert (write["shape"], write["transactions"]) == ("modify CN=? title", 2)
    assert write["held_us"] > write["max_us"] > write["others_waited_us"] == 0
    assert totals["services"][0]["held_us"] == write["held_us"]
    assert re.search(r"^ +2 .* modify CN=\? title$", cli("top", "-H", enabled_file).stdout, re.M)


def test_a_checked_search_is_marked_in_the_slow_log(enabled_file, tmp_path):
    for sample, checked in ((0, "no"), (1, "yes")):
        log = tmp_path / f"{checked}.log"
        settings = {"slow search": 1, "slow log": log, "check sample": sample}
        options = [f"ldb_fast:{name}={value}" for name, value in settings.items()]
        db = ldb_fast.connect(enabled_file, options=options)
        db.search(BASE_DN, expression="(|" + "(carLicense=x)" * 2000 + ")", attrs=["cn", "mail"])
        assert f' attrs="cn,mail" checked={checked} service=other ' in log.read_text()


def test_the_histograms_count_every_search_and_outlast_a_reset(cli, enabled_file):
    search(enabled_file, "(sn=S7)", times=5)
    calls = sum(shape["calls"] for shape in ldb_fast.top(enabled_file)["shapes"])
    ldb_fast.reset_top(enabled_file)
    text = cli("status", "-H", enabled_file, "--prometheus").stdout
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    buckets = re.findall(r"^ldb_fast_search_duration_seconds_bucket.* (\d+)\.0$", text, re.M)
    assert list(map(int, buckets)) == sorted(map(int, buckets))
    assert int(buckets[-1]) == calls >= 5


def test_shadow_mode_scales_its_sample_to_each_shapes_searches(cli, plain_file):
    cli("enable", "--shadow", "-H", plain_file)
    search(plain_file, "(sn=S7)", times=50)
    totals = ldb_fast.top(plain_file)
    (shape,) = [shape for shape in totals["shapes"] if shape["shape"] == "(sn=?)"]
    assert (shape["calls"], shape["saving"]["samples"], shape["fallbacks"]) == (50, 5, {})
    in_status = ldb_fast.status(plain_file)["saving"]
    assert totals["saving"] | {"opening_us": 0, "unknown_us": 0} == pytest.approx(in_status, abs=5)
    text = cli("top", "-H", plain_file).stdout
    assert re.match(r"In shadow mode, ldb-fast would have saved .*\n\nCALLS .* SAVING ", text)


def test_it_is_live_on_a_terminal_and_gives_the_screen_back(enabled_file):
    ours, theirs = pty.openpty()
    command = ["timeout", "60", "ldb-fast", "top", "-H", enabled_file, "--interval", "0.05"]
    with subprocess.Popen(command, stdout=theirs) as process, open(ours, "rb", 0) as screen:
        os.close(theirs)

        def wait_for(text):
            seen = b""
            while text not in seen:
                seen += screen.read(4096)  # raises once the command has ended

        wait_for(b"No searches yet.")
        search(enabled_file, "(sn=S7)")
        wait_for(b"(sn=?)")
        process.send_signal(signal.SIGTERM)
        wait_for(b"\x1b[?1049l")
