# SPDX-License-Identifier: LGPL-3.0-or-later
"""Crashes and wrong answers switch ldb-fast off, and so does one `rm`."""

import signal
import subprocess

import pytest

from faults.rig import crashes, damage
from faults.rig.actions import deny_reading_mail
from faults.rig.client import DiedError
from faults.rig.site import assert_fast, assert_stock_answers, wait_until_fast
from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER, department_dn
from support.answers import SUB, Search

SAMPLE_ALL = {"ldb_fast:check sample": "1"}
SHADOW = {"ldb_fast:shadow": "yes", **SAMPLE_ALL}
PHONE = Search(BASE_DN, SUB, "(sAMAccountName=user7)", ("telephoneNumber",))


def status_command(site):
    command = ["ldb-fast", "status", "-H", site.path]
    return subprocess.run(command, capture_output=True, text=True)


def crash(site):
    """In the first request of a new connection, so that no request succeeds in between."""
    with crashes.server_like(site, build="testing") as victim:
        victim.inject("crash:1")
        with pytest.raises(DiedError) as died:
            victim.compare()
    assert died.value.args[0] == -signal.SIGSEGV


def put_out_of_step(site):
    """Leaves the cache with a number that the database no longer has, and no stamp to show it."""
    with site.client(options=["ldb_fast:shadow=no", "ldb_fast:check sample=0"]) as client:
        assert_fast(client, [PHONE])
        damage.alter_in_place(site, b"555 0000007", b"555 7654321")
        assert client.ask(PHONE) != client.ask(PHONE, fast=False)


@pytest.mark.parametrize("kind", ["plain-tdb", "dc-tdb"])
def test_three_crashes_switch_it_off_until_enable(new_site, kind):
    site = new_site(kind)
    bystander = site.client()
    for _ in range(3):
        bystander.admin("reindex", if_needed=True)
        assert_fast(bystander)
        crash(site)
    damage.let_processes_look()
    assert_stock_answers(bystander, "off")
    assert bystander.write() == 1

    done = status_command(site)
    assert done.returncode == 2
    assert "repeated crashes" in done.stdout
    assert site.output().count("switched off after repeated crashes") == 1

    site.admin("enable")
    wait_until_fast(bystander)
    site.assert_sound()


@pytest.mark.parametrize("corrupt", [False, True])
def test_one_rm_switches_every_process_off(new_site, corrupt):
    site = new_site("dc-tdb")
    running = site.client()
    assert_fast(running)
    if corrupt:
        for path in damage.files(site, "store") + damage.files(site, "cache"):
            damage.overwrite(path)
    derived = site.derived
    site.marker.unlink()

    def has_let_go():
        running.compare()
        return not any(running.counters().values())

    wait_until(has_let_go, "the running process to notice")
    control = (derived / "control").read_bytes()
    assert running.write() == 1
    running.compare()
    assert not site.client().connect()
    assert (derived / "control").read_bytes() == control


@pytest.mark.parametrize("kind", ["plain-tdb", "dc-tdb"])
def test_shadow_mode_serves_stock_and_logs_a_difference_without_values(new_site, kind):
    site = new_site(kind, SHADOW)
    client = site.client()
    client.write()
    grown = client.compare()
    assert grown["checks"] > 0
    assert grown["mismatches"] == 0

    put_out_of_step(site)
    assert client.compare([PHONE])["mismatches"] == 1
    log = client.output()
    assert log.count("MISMATCH") == 1, log
    advice = status_command(site).stdout.partition("\n\n")[0]
    assert "stay in shadow mode" in advice and "ldb-fast enable" not in advice
    for value in ("0000007", "7654321", "user7"):
        assert value not in log
    assert site.admin("status")["switched_off"] is None
    assert status_command(site).returncode == 2


def test_shadow_mode_compares_only_its_sample(new_site):
    client = new_site("plain-tdb", SHADOW | {"ldb_fast:check sample": "10"}).client()
    assert client.compare([PHONE] * 200)["checks"] in range(5, 50)


@pytest.mark.parametrize("kind", ["plain-tdb", "dc-tdb"])
def test_a_sampled_mismatch_is_not_served_and_switches_it_off(new_site, kind):
    site = new_site(kind, SAMPLE_ALL)
    client, bystander = site.client(), site.client()
    assert_fast(client)
    assert client.counters()["checks"] > 0

    put_out_of_step(site)
    assert client.compare([PHONE])["mismatches"] == 1
    assert_stock_answers(bystander, "off")
    assert site.output().count("switched off after an answer that differed") == 1
    assert site.admin("status")["switched_off"] == "mismatch"
    assert "once it is mended run: ldb-fast enable --shadow" in status_command(site).stdout

    # Switching on again must not bring the wrong answer back.
    site.admin("enable")
    assert_fast(site.client(options=["ldb_fast:check sample=0"]), [PHONE])


def test_the_check_is_made_with_the_callers_own_access(new_site):
    """A build whose memo ignores descriptors is wrong for a user, and right for system."""
    site = new_site("dc-tdb", SHADOW)
    site.client().call(deny_reading_mail, f"CN=user21,{department_dn(1)}")
    mail = [Search(department_dn(1), SUB, "(objectClass=user)", ("mail",))]
    broken = {"build": "testing", "env": {"LDB_FAST_TEST_OMIT": "descriptor"}}
    for client in (site.client(**broken), site.client(user=READER)):
        grown = client.compare(mail)
        assert (grown["checks"] > 0, grown["mismatches"]) == (True, 0)
    assert site.client(user=READER, **broken).compare(mail)["mismatches"] == 1
