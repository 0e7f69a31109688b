# SPDX-License-Identifier: LGPL-3.0-or-later
"""Only a bug of ours switches ldb-fast off, a tool's death harms nobody, and samba starts."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from faults.rig import crashes, damage
from faults.rig.actions import fault_outside, fork_idle_child
from faults.rig.client import DiedError
from faults.rig.crashes import SIGNALS, assert_served, crash_count, server_like
from faults.rig.fixtures import REPAIR
from faults.rig.session import Session
from faults.rig.site import Site, assert_fast, assert_stock_answers
from faults.rig.waiting import wait_until

PAGE_SIZE_FIELD = 40
WRITERS_MUTEX = 64
LOGGED = "a server process crashed or was killed during a request"


def stores(site):
    return damage.files(site, "store")


def assert_unharmed(site, before, crashed=0):
    """Asserts that ldb-fast is on, with the same stores."""
    status = site.admin("status")
    assert (status["switched_off"], status["counters"]["crashes"]) == (None, crashed)
    assert {part["state"] for part in status["partitions"]} == {"current"}
    assert stores(site) == before


def wait_until_stopped(pid):
    status = Path(f"/proc/{pid}/status")
    wait_until(lambda: "T (stopped)" in status.read_text(), "a stop")


@pytest.mark.parametrize("how", SIGNALS)
@pytest.mark.parametrize("work", [Session.generation, Session.write])
def test_a_servers_death_is_logged_once_and_costs_no_sound_store(new_site, work, how):
    site = new_site("plain-tdb")
    orders, before = crashes.Orders(site), stores(site)
    bystander = site.client()
    assert_fast(bystander)
    with server_like(site, env=orders.env) as victim:
        victim.connect()
        orders.give("any", how)
        with pytest.raises(DiedError) as died:
            victim.call(work)
    assert died.value.args[0] == -SIGNALS[how]
    damage.let_processes_look()
    assert_fast(bystander)
    assert_unharmed(site, before, crashed=1)
    assert site.output().count(LOGGED) == 1


def test_a_crash_between_requests_is_not_counted(new_site):
    site = new_site("plain-tdb")
    victim = server_like(site)
    victim.write()
    assert_fast(victim)
    with pytest.raises(DiedError) as died:
        victim.call(fault_outside)
    assert died.value.args[0] == -signal.SIGSEGV
    assert crash_count(site) == 0


def test_a_tools_death_by_any_signal_harms_nobody(new_site):
    site = new_site("dc-tdb")
    orders, before = crashes.Orders(site), stores(site)
    bystander = server_like(site)
    search = ["ldbsearch", "-H", site.path, "(cn=user1*)"]
    check = ["samba-tool", "dbcheck", "-H", site.path, f"--configfile={site.configfile}"]
    ends = [signal.SIGINT] * 3 + [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV]
    for command, end in [(check, signal.SIGINT)] + [(search, end) for end in ends]:
        orders.give("any", "stop")
        with subprocess.Popen(
            ["env", "--default-signal=INT", *command],
            env=os.environ | orders.env,
            stdout=subprocess.DEVNULL,
        ) as tool:
            wait_until_stopped(tool.pid)
            tool.send_signal(end)
            tool.send_signal(signal.SIGCONT)
        assert tool.returncode < 0
        damage.let_processes_look()
        assert_fast(bystander)
    assert_unharmed(site, before)


def test_ctrl_c_between_the_two_commits_waits_for_the_second(new_site):
    site = new_site("plain-tdb")
    before = stores(site)
    victim = site.client(build="testing")
    victim.call(crashes.die_of_ctrl_c)
    victim.write()
    with victim.stalled(Session.write):
        os.kill(victim.pid, signal.SIGINT)
    with pytest.raises(DiedError) as died:
        victim.result()
    assert died.value.args[0] == -signal.SIGINT
    assert site.client().generation() == 2
    assert_unharmed(site, before)


def mount_overlay(site):
    """Puts all of the site on overlayfs, as in a container."""
    upper, work = (Path(tempfile.mkdtemp(dir=site.folder.parent)) for _ in range(2))
    layers = f"lowerdir={site.folder},upperdir={upper},workdir={work}"
    site.namespace.run("mount", "-t", "overlay", "-o", layers, "overlay", site.folder)


@pytest.mark.parametrize("overlay", [False, True])
def test_a_server_that_stands_still_is_alive_and_its_child_does_not_keep_it_so(new_site, overlay):
    """It is looked at from this pid namespace, and from one in which it can't be seen."""
    site = new_site("plain-tdb", enable=False)
    orders = crashes.Orders(site)
    if overlay:
        mount_overlay(site)
    site.admin("enable")
    victim = server_like(site, env=orders.env)
    victim.write()
    child = victim.call(fork_idle_child)
    try:
        site.namespace.run("touch", orders.folder / "any.stop")
        victim.start(Session.generation)
        wait_until_stopped(victim.pid)
        site.namespace.run("unshare", "-pf", "--mount-proc", "ldbsearch", "-H", site.path)
        assert crash_count(site) == 0
        os.kill(victim.pid, signal.SIGKILL)
        with pytest.raises(DiedError):
            victim.result()
        assert crash_count(site) == 1
    finally:
        os.kill(child, signal.SIGKILL)


@pytest.mark.parametrize("new_client", [Site.client, server_like])
def test_damage_that_crashes_lmdb_does_so_once(new_site, new_client):
    site = new_site("plain-tdb", entries=400)
    (store,) = damage.files(site, "store")
    damage.empty_branches(store)
    with pytest.raises(DiedError):
        new_client(site).compare()
    for _ in range(2):
        assert_stock_answers(new_client(site))
    assert crash_count(site) == (new_client is server_like)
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
    assert site.partition()["state"] == "damaged"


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


def serve(site, orders):
    return site.dc.serve(env=orders.env, model="prefork", settings=crashes.PREFORK)


def test_a_bug_of_ours_on_every_clients_request_costs_three_workers(new_site):
    site = new_site("dc-tdb")
    orders = crashes.Orders(site)
    with serve(site, orders) as server:
        assert ".store" not in Path(f"/proc/{server.pid}/maps").read_text()
        assert_served(site, server)
        orders.give_for_good("ours", "talloc")
        assert_served(site, server)
        assert server.pid in server.pids()
    status = site.admin("status")
    assert (status["switched_off"], status["counters"]["crashes"]) == ("crashes", 3)


def test_a_bug_in_samba_is_counted_once(new_site):
    site = new_site("dc-tdb")
    orders, before = crashes.Orders(site), stores(site)
    with serve(site, orders) as server:
        for _ in range(4):
            assert_served(site, server, crashes.SEARCHES[1:])
            orders.give("client", "segv")
            assert crashes.ask(site, server, crashes.SEARCHES[:1]) is None
        assert_served(site, server)
    assert_unharmed(site, before, crashed=1)


def test_kills_of_busy_workers_leave_it_on(new_site):
    site = new_site("dc-tdb")
    orders, before = crashes.Orders(site), stores(site)
    with serve(site, orders) as server:
        for _ in range(4):
            assert_served(site, server, crashes.SEARCHES * 2)
            orders.give("ours", "kill")
            assert crashes.ask(site, server) is None
        assert_served(site, server)
    assert_unharmed(site, before, crashed=4)


def test_a_worker_that_dies_inside_as_samba_stops_is_not_counted(new_site):
    """A prefork master ends its workers with SIGKILL, wherever they are."""
    site = new_site("dc-tdb")
    orders = crashes.Orders(site)
    with serve(site, orders) as server:
        assert_served(site, server)
        # Or it would start another worker, which would notice while samba still ran.
        for pid in server.pids():
            if "master" in Path(f"/proc/{pid}/cmdline").read_text():
                os.kill(pid, signal.SIGSTOP)
        orders.give("ours", "kill")
        assert crashes.ask(site, server) is None
        os.killpg(server.pid, signal.SIGKILL)
    assert crash_count(site) == 0
    assert_fast(site.client())
