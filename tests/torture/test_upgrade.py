# SPDX-License-Identifier: LGPL-3.0-or-later
"""A database that an earlier release enabled, taken over while that release still runs."""

import os
import subprocess
from pathlib import Path

import pytest

import ldb_fast
from faults.rig import damage
from faults.rig.fixtures import REPAIR
from faults.rig.site import assert_fast, assert_stock_answers, wait_until_fast
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support.answers import SUB, Search, difference
from support.callers import LdbCaller, samba_client

TOP = Path(__file__).parents[2]
LAST_COMMIT_OF_FORMAT = {
    1: "06933839f0b70210e9e42a0854a8e1f3c9f1be80",
    2: "34e79a21ddff37cd22e17d40f88002a287e836ce",
    3: "cbd6b525f6392b8fc1d4aca8bb1d24829e4b144c",
}


@pytest.fixture(scope="module", params=LAST_COMMIT_OF_FORMAT)
def earlier(request, tmp_path_factory):
    """Builds the release from git's history, and gives the environment that loads it."""
    tree = tmp_path_factory.mktemp("release")
    archive = f"git -C '{TOP}' archive {LAST_COMMIT_OF_FORMAT[request.param]} | tar -x"
    if subprocess.run(archive, shell=True, cwd=tree, capture_output=True, check=False).returncode:
        pytest.skip("this tree has no git history")
    (tree / ".tools").symlink_to(TOP / ".tools")
    build = os.environ | {"LDB_FAST_BUILD": str(tree / "build")}
    subprocess.run([tree / "run", "build", "plugin"], env=build, check=True)
    stock = os.environ["LDB_MODULES_PATH"].split(":")[0]
    return {"LDB_MODULES_PATH": f"{stock}:{tree}/build/modules-release"}


@pytest.mark.parametrize("kind", ["plain-tdb", "dc-tdb", "dc-mdb"])
def test_the_store_is_rebuilt_and_the_rest_is_kept(new_site, earlier, kind):
    site = new_site(kind, {"ldb_fast:index": "roomNumber"}, enable=False)
    old = site.client(env=earlier)
    old.admin("enable")
    old.write()
    assert_fast(old)
    marker, searches = site.marker.read_bytes(), old.counters()["scoped_searches"]

    assert site.partition()["state"] == "outdated"
    assert_stock_answers(site.client())
    site.configure(REPAIR)
    new = site.client()
    wait_until_fast(new)
    site.wait_for_repair()
    site.assert_sound()
    assert site.marker.read_bytes() == marker
    assert new.counters()["scoped_searches"] > searches
    assert "roomnumber" in map(str.lower, site.partition()["indexed"])
    assert len(damage.files(site, "store")) == len(site.admin("status")["partitions"])

    # The old process has not been restarted: it is on stock, and its writes are noticed.
    assert_stock_answers(old)
    generation = old.write()
    assert new.generation() == generation
    wait_until_fast(new)
    site.wait_for_repair()
    site.assert_sound()


@pytest.mark.parametrize("kind", ["dc-tdb", "dc-mdb"])
def test_a_running_server_goes_on_answering(new_site, earlier, kind):
    site = new_site(kind, enable=False)
    dc = site.dc
    site.client(env=earlier).admin("enable")
    stock = LdbCaller(ldb_fast.connect(dc.sam_path, dc.configfile, fast=False, user=READER), True)

    def assert_answers(server, connection, mail):
        """Changes a mail through the server, and finds it on an old connection and a new one."""
        search = Search(BASE_DN, SUB, f"(mail={mail}*)", ("mail",))
        samba_client(dc, server, "Administrator").db.modify_ldif(
            f"dn: CN=Guest,CN=Users,{BASE_DN}\nchangetype: modify\nreplace: mail\nmail: {mail}\n"
        )
        for caller in (connection, samba_client(dc, server, READER)):
            found = caller.ask(search)
            assert len(found.entries) == 1
            assert difference(stock.ask(search), found) is None

    with dc.serve(env=earlier, model="prefork") as server:
        connection = samba_client(dc, server, READER)
        assert_answers(server, connection, "before")
        assert site.partition()["state"] == "outdated"
        site.admin("reindex")
        assert_answers(server, connection, "during")
    site.configure(REPAIR)
    with dc.serve(model="prefork") as server:
        new = site.client()
        wait_until_fast(new)
        site.wait_for_repair()
        before = new.counters()["acl_memo_searches"]
        assert_answers(server, samba_client(dc, server, READER), "after")
        assert new.counters()["acl_memo_searches"] > before
    site.assert_sound()
