# SPDX-License-Identifier: LGPL-3.0-or-later
"""connect and search, beside the stock bindings."""

import gc
import subprocess
import sys
from pathlib import Path

import ldb
import pytest

import ldb_fast
from ldb_fast.lab.directory import BASE_DN, LONE_OU, READER


def plainly(result):
    entries = [(str(m.dn), {name: list(m[name]) for name in m if name != "dn"}) for m in result]
    return entries, result.referals, [control.oid for control in result.controls]


@pytest.mark.parametrize(
    "arguments",
    [
        (None, ldb.SCOPE_SUBTREE, "(sn=S1*)", ["cn", "mail"], None),
        (LONE_OU, ldb.SCOPE_ONELEVEL, None, None, None),
        (BASE_DN, ldb.SCOPE_SUBTREE, "(sn=*)", [], ["paged_results:1:5", "search_options:1:0"]),
        ("", ldb.SCOPE_BASE, None, ["namingContexts"], []),
    ],
)
def test_search_is_the_stock_method(shared_dc, arguments):
    db = ldb_fast.connect(shared_dc.sam_path, fast=False)
    ours, stock = ldb_fast.search(db, *arguments), db.search(*arguments)
    assert type(ours) is type(stock)
    assert len(ours) > 0
    assert plainly(ours) == plainly(stock)


@pytest.mark.parametrize(
    ("base", "expression"), [(f"OU=Gone,{BASE_DN}", None), (BASE_DN, "(cn="), ("no dn", None)]
)
def test_search_fails_as_stock_does(shared_dc, base, expression):
    db = ldb_fast.connect(shared_dc.sam_path, fast=False)
    with pytest.raises(ldb.LdbError) as stock:
        db.search(base, ldb.SCOPE_SUBTREE, expression)
    with pytest.raises(ldb.LdbError) as ours:
        ldb_fast.search(db, base, ldb.SCOPE_SUBTREE, expression)
    assert ours.value.args == stock.value.args


@pytest.mark.parametrize("wrong", [{"db": "x"}, {"base": 3}, {"attrs": "cn"}, {"controls": [3]}])
def test_wrong_types_are_refused(plain_file, wrong):
    with pytest.raises(TypeError):
        ldb_fast.search(**{"db": ldb_fast.connect(plain_file), **wrong})


def test_a_message_outlives_its_result(plain_file):
    db = ldb_fast.connect(plain_file)
    references = sys.getrefcount(db)
    message = ldb_fast.search(db, ldb.Dn(db, BASE_DN), ldb.SCOPE_SUBTREE, "(sn=S7)")[0]
    gc.collect()
    assert list(message["sn"]) == [b"S7"]
    del message
    assert sys.getrefcount(db) == references


def test_untrusted_turns_access_checks_on(shared_dc, hidden_ou):
    db = ldb_fast.connect(shared_dc.sam_path, user=READER)
    request = (hidden_ou, ldb.SCOPE_ONELEVEL)
    assert len(ldb_fast.search(db, *request)) > 0
    assert len(ldb_fast.search(db, *request, untrusted=True)) == 0


def test_an_expired_time_limit(plain_file):
    db = ldb_fast.connect(plain_file)
    assert len(ldb_fast.search(db, BASE_DN, expression="(sn=*)", time_limit=60)) > 100
    with pytest.raises(ldb.LdbError) as caught:
        ldb_fast.search(db, BASE_DN, expression="(sn=*)", time_limit=-1)
    assert caught.value.args[0] == ldb.ERR_TIME_LIMIT_EXCEEDED


def test_bare_stock_has_no_counters(answers_fast, enabled_file):
    assert answers_fast(ldb_fast.connect(enabled_file))
    with pytest.raises(ldb_fast.Error, match="bare stock"):
        ldb_fast.counters(ldb_fast.connect(enabled_file, fast=False))


def test_settings_do_not_leak_between_dcs(copy_dc, tdb_template):
    first = copy_dc(tdb_template, {"ldb_fast:shadow": "yes"})
    second = copy_dc(tdb_template)
    for dc, mode in ((first, "shadow"), (second, "serve")):
        ldb_fast.enable(dc.sam_path)
        assert ldb_fast.status(dc.sam_path)["mode"] == mode


def test_looking_at_a_file_keeps_this_processs_locks_on_it(enabled_file):
    def locked():
        probe = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+b'), 6)"  # exclusive, no wait
        done = subprocess.run([sys.executable, "-c", probe, enabled_file], capture_output=True)
        return b"BlockingIOError" in done.stderr

    db = ldb_fast.connect(enabled_file)
    assert not locked()
    db.transaction_start()
    assert locked()
    ldb_fast.status(enabled_file)
    assert locked()
    db.transaction_cancel()


def test_the_example_script(dc):
    script = Path(__file__).parents[2] / "examples" / "bench_my_searches.py"
    output = subprocess.check_output([script, dc.sam_path, READER], text=True)
    assert "3 searches replayed as reader" in output and "FAILED" not in output
    assert not Path(f"{dc.sam_path}.fast").exists()
