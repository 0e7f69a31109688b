# SPDX-License-Identifier: LGPL-3.0-or-later
"""Fixtures that run the real `ldb-fast` command, as an administrator would."""

import json
import os
import subprocess
import zlib
from pathlib import Path

import ldb
import pytest
from samba.dcerpc import security
from samba.ndr import ndr_pack

import ldb_fast
from ldb_fast import plugin
from ldb_fast.lab.directory import BASE_DN


class Command:
    def __call__(self, *arguments, code=0, env=None, before=()):
        """Runs it, and checks its exit code."""
        done = subprocess.run(
            [*before, "ldb-fast", *map(str, arguments)],
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *arguments, **details):
        return json.loads(self(*arguments, "--json", **details).stdout)

    def refusal(self, *arguments, code=1, **details):
        """Checks that it fails with just one line, which ends in a next step, and returns that."""
        done = self(*arguments, code=code, **details)
        assert done.stdout == ""
        (line,) = done.stderr.splitlines()
        assert line.startswith("ldb-fast: ")
        assert "; " in line
        return line


@pytest.fixture(scope="session")
def cli():
    return Command()


@pytest.fixture(scope="session")
def contents():
    """`contents(folder)` gives a value that changes when any file under it does."""

    def digest(path):
        is_cache = path.name.startswith("ldb-fast-")  # large, and never expected to stay the same
        return path.is_file() and not is_cache and zlib.crc32(path.read_bytes())

    def read(folder):
        return {
            str(path.relative_to(folder)): digest(path)
            for path in Path(folder).rglob("*")
            if not path.name.endswith("-lock")  # LMDB's table of readers
        }

    return read


@pytest.fixture
def enabled_file(plain_file):
    ldb_fast.enable(plain_file)
    return plain_file


@pytest.fixture
def stale_file(enabled_file):
    """An enabled file that was then written without ldb-fast."""
    late = {"dn": f"CN=late,{BASE_DN}", "mail": "late@x", "objectGUID": b"sixteen bytes..."}
    ldb_fast.connect(enabled_file, fast=False).add(late)
    return enabled_file


@pytest.fixture(scope="module")
def shared_dc(copy_dc_for_module, tdb_template):
    """An enabled DC for the tests of one file. They only read it."""
    dc = copy_dc_for_module(tdb_template)
    ldb_fast.enable(dc.sam_path)
    return dc


@pytest.fixture(scope="module")
def hidden_ou(shared_dc):
    """An OU in `shared_dc` whose one child only administrators can see."""
    dn = f"OU=Hidden,{BASE_DN}"
    db = ldb_fast.connect(shared_dc.sam_path)
    sid = security.dom_sid(db.get_domain_sid())
    descriptor = ndr_pack(security.descriptor.from_sddl("O:DAG:DAD:P(A;;GA;;;DA)", sid))
    db.add({"dn": dn, "objectClass": "organizationalUnit", "nTSecurityDescriptor": descriptor})
    db.add({"dn": f"CN=inside,{dn}", "objectClass": "container"})
    return dn


@pytest.fixture(scope="session")
def answers_fast():
    """`answers_fast(db)` makes a search, and tells whether ldb-fast answered it."""

    def ask(db):
        def count():
            return ldb_fast.counters(db)["scoped_searches"] if plugin.is_attached(db) else 0

        before = count()
        assert len(db.search(BASE_DN, ldb.SCOPE_SUBTREE, "(sn=S7)", ["sn"])) == 1
        return count() > before

    return ask


@pytest.fixture
def without_plugin():
    """The environment of a machine where the plug-in is not installed."""
    return {"LDB_MODULES_PATH": os.environ["LDB_MODULES_PATH"].split(":")[0]}


@pytest.fixture
def with_misfit(tmp_path_factory, without_plugin):
    """The environment of a machine whose libldb lacks a function that the plug-in calls."""
    build = Path(os.environ["LDB_FAST_BUILD"], "modules-release", "ldb_fast.so").read_bytes()
    assert b"ldb_kv_key_msg" in build
    folder = tmp_path_factory.mktemp("misfit")
    (folder / "ldb_fast.so").write_bytes(build.replace(b"ldb_kv_key_msg", b"ldb_kv_key_xxx"))
    return {"LDB_MODULES_PATH": f"{without_plugin['LDB_MODULES_PATH']}:{folder}"}
