# SPDX-License-Identifier: LGPL-3.0-or-later
"""enable and disable."""

import os
import shutil
import stat
from pathlib import Path

import pytest

import ldb_fast
from ldb_fast.lab.directory import write_plain
from support.health import memory_of


@pytest.mark.parametrize(("backend", "keyed_by"), [("tdb", "dn"), ("tdb", "guid"), ("mdb", "guid")])
def test_a_plain_file_there_and_back(cli, contents, answers_fast, tmp_path, backend, keyed_by):
    path = tmp_path / "my people.ldb"
    write_plain(path, keyed_by, entries=200, backend=backend)
    untouched = contents(tmp_path)

    assert "200 entries indexed" in cli("enable", "-H", path).stdout
    assert "200 entries already indexed" in cli("enable", "-H", f"{backend}://{path}").stdout
    db = ldb_fast.connect(path)
    assert answers_fast(db)

    assert cli.json("disable", "-H", path)["was_enabled"]
    assert not answers_fast(db)
    assert not cli.json("disable", "-H", path)["was_enabled"]
    assert contents(tmp_path) == untouched


@pytest.mark.parametrize("kind", ["dc", "mdb_dc"])
def test_a_dc_there_and_back(cli, contents, answers_fast, request, kind):
    dc = request.getfixturevalue(kind)
    untouched = contents(dc.directory / "private")

    built = cli.json("enable", "-H", dc.sam_path)
    assert built["problems"] == []
    assert all(part["rebuilt"] for part in built["partitions"])
    assert answers_fast(ldb_fast.connect(dc.sam_path))
    memory = memory_of(dc.sam_path)
    assert contents(memory)

    cli("disable", "--configfile", dc.configfile)
    assert contents(dc.directory / "private") == untouched
    assert not memory.exists()
    assert not contents(dc.directory / "cache")


def test_our_files_are_the_database_owners_alone(cli, plain_file, tmp_path):
    os.chown(plain_file, 1234, 5678)
    os.chmod(plain_file, 0o640)
    cli("enable", "-H", plain_file)
    memory = memory_of(plain_file)
    assert len(list(memory.glob("*.store"))) == 1
    for path in (*tmp_path.rglob("*"), memory, *memory.iterdir()):
        found = path.stat()
        assert (found.st_uid, found.st_gid) == (1234, 5678), path
        allowed = 0o640 if path.suffix in (".ldb", ".fast") else 0o700 if path.is_dir() else 0o600
        assert stat.S_IMODE(found.st_mode) & ~allowed == 0, path


def test_a_link_enables_the_file_that_it_leads_to(cli, answers_fast, plain_file, tmp_path):
    (tmp_path / "link.ldb").symlink_to(plain_file)
    cli("enable", "-H", tmp_path / "link.ldb")
    assert answers_fast(ldb_fast.connect(plain_file))


def test_the_command_works_whatever_ldb_fast_says(cli, plain_file):
    cli("status", "-H", plain_file, env={"LDB_FAST": "on"}, code=3)
    cli("enable", "-H", plain_file, env={"LDB_FAST": "off"})
    cli("status", "-H", plain_file, env={"LDB_FAST": "off"})


def interrupt(path, entries, fraction):
    raise KeyboardInterrupt


def test_an_interrupted_enable_leaves_nothing_behind(contents, dc):
    before = contents(dc.directory), set(os.listdir("/dev/shm"))
    with pytest.raises(KeyboardInterrupt):
        ldb_fast.enable(dc.sam_path, progress=interrupt)
    assert contents(dc.directory) == before[0]
    assert set(os.listdir("/dev/shm")) <= before[1]


def test_an_interrupted_second_enable_does_not_disable(stale_file):
    with pytest.raises(KeyboardInterrupt):
        ldb_fast.enable(stale_file, progress=interrupt)
    assert ldb_fast.status(stale_file)["enabled"]


def test_a_new_cache_directory_replaces_the_old(cli, contents, dc):
    cli("enable", "-H", dc.sam_path)
    dc.configure({"cache directory": f"{dc.directory}/elsewhere"})
    cli("enable", "-H", dc.sam_path)
    assert contents(dc.directory / "cache") == {}
    assert cli.json("status", "-H", dc.sam_path)["directory"].startswith(f"{dc.directory}/elsew")


def test_disable_with_every_derived_file_corrupt(cli, plain_file, tmp_path):
    cli("enable", "-H", plain_file)
    memory = memory_of(plain_file)
    for path in memory.iterdir():
        path.write_bytes(b"\xa5" * 10_000)
    cli("disable", "-H", plain_file)
    assert os.listdir(tmp_path) == ["plain.ldb"]
    assert not memory.exists()


@pytest.mark.parametrize("obstacle", ["no plug-in", "marker removed"])
def test_disable_tidies_up_by_itself(cli, contents, answers_fast, dc, without_plugin, obstacle):
    cli("enable", "-H", dc.sam_path)
    assert answers_fast(ldb_fast.connect(dc.sam_path))
    memory = memory_of(dc.sam_path)
    if obstacle == "marker removed":
        os.unlink(f"{dc.sam_path}.fast")
    cli("disable", "-H", dc.sam_path, env=without_plugin if obstacle == "no plug-in" else {})
    assert not memory.exists()
    assert contents(dc.directory / "cache") == {}
    assert not os.path.exists(f"{dc.sam_path}.fast")


def test_a_copy_never_touches_the_originals_data(cli, enabled_file, tmp_path):
    copy = tmp_path / "copy.ldb"
    shutil.copy(enabled_file, copy)
    shutil.copy(f"{enabled_file}.fast", f"{copy}.fast")
    assert not cli.json("status", "-H", copy, code=3)["enabled"]
    cli("enable", "-H", copy)
    cli("disable", "-H", copy)
    assert cli.json("status", "-H", enabled_file)["accelerating"]


def test_an_edited_marker_cannot_make_disable_remove_a_folder(cli, plain_file, tmp_path):
    precious = tmp_path / "precious"
    precious.mkdir()
    (precious / "file").write_text("keep")
    Path(f"{plain_file}.fast").write_text(f"database = {plain_file}\ndirectory = {precious}\n")
    cli("disable", "-H", plain_file)
    assert (precious / "file").read_text() == "keep"
    assert not os.path.exists(f"{plain_file}.fast")
