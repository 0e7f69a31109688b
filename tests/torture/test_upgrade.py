# SPDX-License-Identifier: LGPL-3.0-or-later
"""A database that the last release enabled, taken over by this one."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from faults.rig import workload
from faults.rig.fixtures import REPAIR
from faults.rig.site import assert_fast, assert_stock_answers, wait_until_fast
from ldb_fast import folder
from ldb_fast.lab.directory import READER
from support.callers import OpenLdapCaller

TOP = Path(__file__).parents[2]
LAST_RELEASE = "94376a5ca5305a44497eed06b9d46e6fe0c3ce8d"
SETTINGS = REPAIR | {"ldb_fast:index": "roomNumber", "ldb_fast:cache size": "24 MiB"}


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """Builds the release from git's history, and gives the environment that runs it."""
    tree = tmp_path_factory.mktemp("release")
    archive = f"git -C '{TOP}' archive {LAST_RELEASE} | tar -x"
    if subprocess.run(archive, shell=True, cwd=tree, capture_output=True, check=False).returncode:
        pytest.skip("this tree has no git history")
    (tree / ".tools").symlink_to(TOP / ".tools")
    build = os.environ | {"LDB_FAST_BUILD": str(tree / "build")}
    subprocess.run([tree / "run", "build", "plugin", "python"], env=build, check=True)
    stock = os.environ["LDB_MODULES_PATH"].split(":")[0]
    return {
        "LDB_FAST_COMMAND": f"{tree}/build/bin/ldb-fast",
        "LDB_MODULES_PATH": f"{stock}:{tree}/build/modules-release",
        "PYTHONPATH": f"{tree}/python:{tree}/build/python",
    }


def run_earlier(earlier, site, *words):
    command = [earlier["LDB_FAST_COMMAND"], *words, "-H", site.path, "--json"]
    command.append(f"--configfile={site.configfile}")
    done = subprocess.run(command, env=os.environ | earlier, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def old_files(site):
    """Returns what that release keeps on disk and in /dev/shm, less its logs."""
    caches = Path("/dev/shm").glob(f"{folder.stem(site.on_disk)}*")
    paths = (*site.on_disk.iterdir(), *caches)
    return [path for path in paths if path.is_file() and path.suffix != ".log"]


@pytest.mark.parametrize("kind", ["plain-tdb", "dc-tdb", "dc-mdb"])
def test_the_settings_are_kept_and_the_old_files_go(new_site, earlier, kind):
    site = new_site(kind, SETTINGS, enable=False)
    run_earlier(earlier, site, "enable")
    assert run_earlier(earlier, site, "status")["health"] == "ok"
    assert any(path.suffix == ".store" for path in old_files(site))
    assert any(path.name.startswith("ldb-fast-") for path in old_files(site))
    (site.on_disk / "slow.log").write_text("kept\n")
    marker = site.marker.read_bytes()

    client = site.client()
    wait_until_fast(client)
    site.wait_for_repair()
    site.assert_sound()
    assert old_files(site) == []
    assert (site.on_disk / "slow.log").read_text() == "kept\n"
    assert site.marker.read_bytes() == marker
    assert site.admin("status")["problems"] == []
    assert "roomnumber" in map(str.lower, site.partition()["indexed"])
    assert site.partition()["cache"]["size"] == 24 << 20

    # To enable it again, as a configuration tool would, changes nothing.
    assert not any(part["rebuilt"] for part in site.admin("enable")["partitions"])
    assert_fast(client)


def test_shadow_mode_is_kept(new_site, earlier):
    site = new_site("dc-tdb", SETTINGS, enable=False)
    run_earlier(earlier, site, "enable", "--shadow")
    site.admin("reindex", if_needed=True)
    assert site.admin("status")["mode"] == "shadow"
    assert site.client().compare()["shadow_searches"] > 0


def test_a_switch_off_is_kept(new_site, earlier):
    site = new_site("plain-tdb", SETTINGS, enable=False)
    run_earlier(earlier, site, "enable")
    with (site.on_disk / "control").open("r+b") as control:
        control.seek(8)
        control.write(b"\3")
    assert run_earlier(earlier, site, "status")["switched_off"] == "mismatch"
    for _ in range(2):
        assert site.admin("status")["switched_off"] == "mismatch"
        assert_stock_answers(site.client(), "off")
        site.reboot()


def test_disable_removes_the_old_files(new_site, earlier):
    site = new_site("dc-tdb", SETTINGS, enable=False)
    run_earlier(earlier, site, "enable")
    paths = old_files(site)
    assert site.admin("disable")
    assert paths
    assert not any(path.exists() for path in paths)


def test_samba_answers_until_it_is_restarted(new_site, earlier):
    site = new_site("dc-tdb", SETTINGS, enable=False)
    run_earlier(earlier, site, "enable")

    def assert_answers(server):
        """Writes as the new samba-tool would."""
        with site.client() as tool:
            label = f"generation {tool.write()}"
        found = OpenLdapCaller(site.dc, server, READER).ask(workload.WITNESSES)
        assert {entry.text("displayName") for entry in found.entries} == {label}

    site.configure({"ldb_fast:auto repair": "no"})
    with site.dc.serve(env=earlier, model="prefork") as server:
        assert_answers(server)
        assert any("restart samba" in text for text in site.admin("status")["problems"])
        assert old_files(site)
    site.configure(REPAIR)
    with site.dc.serve(model="prefork") as server:
        meter = site.client()
        wait_until_fast(meter)
        site.wait_for_repair()
        before = meter.counters()["acl_memo_searches"]
        assert_answers(server)
        assert meter.counters()["acl_memo_searches"] > before
        assert site.admin("status")["problems"] == []
    assert old_files(site) == []
