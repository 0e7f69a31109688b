# SPDX-License-Identifier: LGPL-3.0-or-later
"""A death inside ldb-fast is counted and costs the stores, and samba always starts."""

import os
import signal
from pathlib import Path

import pytest

from faults.rig import crashes, damage
from faults.rig.actions import fault_outside, fork_idle_child
from faults.rig.client import DiedError
from faults.rig.crashes import SIGNALS, assert_served, crash_count
from faults.rig.fixtures import REPAIR
from faults.rig.session import Session
from faults.rig.site import assert_fast, assert_stock_answers
from faults.rig.waiting import wait_until
from ldb_fast.lab.directory import READER

PAGE_SIZE_FIELD = 40
WRITERS_MUTEX = 64
LOGGED = "a process crashed or was killed inside ldb-fast"


def test_a_crash_in_an_upper_module_or_a_callback_is_counted(new_site):
    """Takes turns between the two ways to die. tests/torture tries every place both ways."""
    site = new_site("dc-tdb")
    orders = crashes.Orders(site)
    manager = site.client()
    places = ("fast_gate", "fast_paged", "fast_operational", "fast_direct")
    for number, place in enumerate(places):
        how = list(SIGNALS)[number % 2]
        with site.client(env=orders.env, user=READER) as victim:
            victim.connect()
            orders.give(place, how)
            with pytest.raises(DiedError) as died:
                victim.compare(crashes.SEARCHES)
        assert died.value.args[0] == -SIGNALS[how], place
        assert manager.call(crashes.count_and_forgive) == 1, place


@pytest.mark.parametrize("how", SIGNALS)
def test_a_crash_in_a_write_is_counted(new_site, how):
    site = new_site("plain-tdb")
    orders = crashes.Orders(site)
    with site.client(env=orders.env) as victim:
        victim.connect()
        orders.give("fast_index_sync", how)
        with pytest.raises(DiedError) as died:
            victim.write()
    assert died.value.args[0] == -SIGNALS[how]
    assert crash_count(site) == 1


def test_a_crash_costs_the_store_and_is_logged_once(new_site):
    site = new_site("plain-tdb")
    bystander = site.client()
    assert_fast(bystander)
    with site.client(build="testing") as victim:
        victim.connect()
        victim.inject("crash:1")
        with pytest.raises(DiedError):
            victim.generation()
    damage.let_processes_look()
    for client in (bystander, site.client()):
        assert_stock_answers(client)
    assert site.partition()["state"] == "damaged"
    assert site.output().count(LOGGED) == 1
    site.admin("reindex", if_needed=True)
    assert_fast(bystander)


@pytest.mark.parametrize("fault", [fault_outside])
def test_a_crash_in_the_programs_own_code_is_not_counted(new_site, fault):
    site = new_site("plain-tdb")
    victim = site.client()
    assert_fast(victim)
    with pytest.raises(DiedError) as died:
        victim.call(fault)
    assert died.value.args[0] == -signal.SIGSEGV
    assert crash_count(site) == 0


def test_a_process_that_stands_still_inside_is_alive_and_its_child_does_not_keep_it_so(new_site):
    site = new_site("plain-tdb")
    victim = site.client(build="testing")
    victim.write()
    child = victim.call(fork_idle_child)
    try:
        with victim.stalled(Session.write):
            assert crash_count(site) == 0
        victim.result()
        victim.inject("crash:1")
        with pytest.raises(DiedError):
            victim.generation()
        assert crash_count(site) == 1
    finally:
        os.kill(child, signal.SIGKILL)


def test_damage_that_crashes_lmdb_does_so_once(new_site):
    site = new_site("plain-tdb", entries=400)
    (store,) = damage.files(site, "store")
    damage.empty_branches(store)
    with pytest.raises(DiedError):
        site.client().compare()
    for _ in range(2):
        assert_stock_answers(site.client())
    assert crash_count(site) == 1
    site.admin("reindex", if_needed=True)
    assert_fast(site.client())


def test_a_damaged_mutex_costs_one_crash_and_not_every_write(new_site):
    site = new_site("plain-tdb")
    victim = site.client(build="testing", env={"LDB_FAST_TEST_IMPATIENT": "1"})
    assert_fast(victim)
    (lock,) = damage.files(site, "store-lock")
    with lock.open("r+b") as file:
        file.seek(WRITERS_MUTEX)
        file.write(b"\1")
    with pytest.raises(DiedError) as died:
        victim.write()
    assert died.value.args[0] == -signal.SIGABRT
    later = site.client()
    assert later.write() == later.generation()
    assert crash_count(site) == 1


@pytest.mark.parametrize("model", ["single", "prefork"])
def test_samba_starts_on_stores_with_no_page_size(new_site, model):
    site = new_site("dc-tdb", REPAIR)
    for store in damage.files(site, "store"):
        with store.open("r+b") as file:
            file.seek(PAGE_SIZE_FIELD)
            file.write(bytes(4))
    with site.dc.serve(model=model, settings=crashes.PREFORK) as server:
        assert_served(site, server)
        site.wait_for_repair()
    assert "index is damaged" in server.log.read_text()
    assert crash_count(site) == 0


def test_sambas_root_process_opens_no_store_and_outlives_three_crashes(new_site):
    site = new_site("dc-tdb")
    orders = crashes.Orders(site)
    with site.dc.serve(env=orders.env, model="prefork", settings=crashes.PREFORK) as server:
        assert ".store" not in Path(f"/proc/{server.pid}/maps").read_text()
        for count, how in enumerate(["segv", "talloc", "segv"], 1):
            assert_served(site, server)
            orders.give("fast_acl_memo", how)
            assert crashes.ask(site, server) is None
            wait_until(lambda count=count: crash_count(site) == count, "the crash to be counted")
        assert site.admin("status")["switched_off"] == "crashes"
        assert_served(site, server)
        assert server.pid in server.pids()


def test_a_worker_that_dies_inside_as_samba_stops_is_not_counted(new_site):
    """A prefork master ends its workers with SIGKILL, wherever they are."""
    site = new_site("dc-tdb")
    orders = crashes.Orders(site)
    with site.dc.serve(env=orders.env, model="prefork", settings=crashes.PREFORK) as server:
        assert_served(site, server)
        # Or it would start another worker, which would notice while samba still ran.
        for pid in server.pids():
            if "master" in Path(f"/proc/{pid}/cmdline").read_text():
                os.kill(pid, signal.SIGSTOP)
        orders.give("fast_acl_memo", "segv")
        assert crashes.ask(site, server) is None
        os.killpg(server.pid, signal.SIGKILL)
    assert crash_count(site) == 0
    assert_fast(site.client())
