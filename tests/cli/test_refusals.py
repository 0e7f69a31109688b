# SPDX-License-Identifier: LGPL-3.0-or-later
"""Bad input gets one clear line and a non-zero exit, and changes nothing."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ldb_fast import _native

NOBODY = 65534
VERBS = ["enable", "disable", "status", "reindex", "verify", "accept", "explain", "top"]


def refusal(cli, verb, *arguments, **details):
    words = ["(cn=x)"] if verb == "explain" else []
    return cli.refusal(verb, *words, *arguments, code=3 if verb == "status" else 1, **details)


@pytest.mark.parametrize("verb", VERBS)
def test_a_mistyped_path_creates_no_database(cli, tmp_path, verb):
    assert "sma.ldb: no such file" in refusal(cli, verb, "-H", tmp_path / "sma.ldb")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("verb", ["enable", "disable", "status"])
@pytest.mark.parametrize("kind", ["empty", "text", "tdb", "cut short"])
def test_a_file_that_is_no_ldb_is_left_alone(cli, contents, tmp_path, plain_file, verb, kind):
    path = tmp_path / "other.ldb"
    if kind == "tdb":
        subprocess.run(["tdbtool"], input=f"create {path}\nstore a b\n", text=True, check=True)
    else:
        start = Path(plain_file).read_bytes()[:100]
        path.write_bytes({"empty": b"", "text": b"dn: CN=x\n" * 999, "cut short": start}[kind])
    before = contents(tmp_path)
    assert "not an ldb database" in refusal(cli, verb, "-H", path)
    assert contents(tmp_path) == before


def test_only_files_are_taken(cli, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name in (tmp_path, tmp_path / "pipe", "ldap://127.0.0.1"):
        assert "is not a file" in cli.refusal("enable", "-H", name)


def test_a_partition_is_answered_with_the_path_of_sam_ldb(cli, dc):
    for part in Path(f"{dc.sam_path}.d").iterdir():
        assert cli.refusal("enable", "-H", part).endswith(f"name {dc.sam_path}")


def test_no_permission(cli, contents, tmp_path, plain_file):
    os.chown(plain_file, NOBODY, NOBODY)
    before = contents(tmp_path)
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-chown,-fowner", "--inh-caps=-all"]
    assert "as root" in cli.refusal("enable", "-H", plain_file, before=unprivileged)
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_nothing_behind(cli, tmp_path, plain_file):
    disk = tmp_path / "disk"
    disk.mkdir()
    size = os.path.getsize(plain_file)
    on_a_small_disk = f"""
        mount -t tmpfs -o size={size} tmpfs {disk} && cp {plain_file} {disk}/db.ldb || exit 99
        "$@"; code=$?
        cp -a {disk} {tmp_path}/after; exit $code"""
    before = ["unshare", "--mount", "sh", "-c", on_a_small_disk, "sh"]
    assert "space" in cli.refusal("enable", "-H", disk / "db.ldb", before=before)
    assert os.listdir(tmp_path / "after") == ["db.ldb"]
    assert (tmp_path / "after/db.ldb").read_bytes() == Path(plain_file).read_bytes()


@pytest.mark.parametrize("verb", ["reindex", "verify", "accept", "explain", "top"])
def test_a_database_that_is_not_enabled(cli, plain_file, verb):
    assert refusal(cli, verb, "-H", plain_file).endswith(f"run: ldb-fast enable -H {plain_file}")


@pytest.mark.parametrize(
    ("machine", "cause"), [("without_plugin", "has not loaded"), ("with_misfit", "does not fit")]
)
def test_an_unusable_plugin(cli, request, tmp_path, plain_file, machine, cause):
    env = request.getfixturevalue(machine)
    assert cause in cli.refusal("enable", "-H", plain_file, env=env)
    assert os.listdir(tmp_path) == ["plain.ldb"]


def test_a_missing_configfile(cli, plain_file, tmp_path):
    line = cli.refusal("enable", "-H", plain_file, "--configfile", tmp_path / "smb.cnf")
    assert "smb.cnf: No such file" in line


def test_another_dcs_configfile_is_not_assumed(cli, dc, tmp_path):
    other = tmp_path / "smb.conf"
    other.write_text(f"[global]\nprivate dir = {tmp_path}\ncache directory = {tmp_path}\n")
    shutil.move(dc.configfile, tmp_path / "moved.conf")
    line = cli.refusal("enable", "-H", dc.sam_path, env={"SMB_CONF_PATH": str(other)})
    assert line.endswith("--configfile")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([], 2),
        (["enabel"], 2),
        (["enable", "sam.ldb"], 2),
        (["explain", "(cn=x)", "-s", "base"], 2),
        (["top", "--interval", "0"], 2),
        (["status", "--json", "--prometheus"], 3),
    ],
)
def test_wrong_arguments(cli, arguments, code):
    assert cli.refusal(*arguments, code=code).endswith("--help")


def test_a_name_cannot_forge_a_line(cli, tmp_path):
    assert r"a\n\x1b[2Jb" in cli.refusal("enable", "-H", tmp_path / "a\n\x1b[2Jb")


def test_the_build_needs_no_symbol_version_that_some_series_lacks():
    """Each stable branch has versions of its own from ldb 2.1 on."""
    build = Path(os.environ["LDB_FAST_BUILD"])
    for path in [build / "modules-release/ldb_fast.so", Path(_native.__file__)]:
        listed = subprocess.check_output(["readelf", "--version-info", path], text=True)
        needed = {(int(a), int(b)) for a, b in re.findall(r"Name: LDB_(\d+)\.(\d+)", listed)}
        assert max(needed) <= (2, 0), path
