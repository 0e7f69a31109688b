# SPDX-License-Identifier: LGPL-3.0-or-later
"""Fixtures for every suite: throwaway DCs and plain ldb files. None starts out enabled.

Provisioning takes seconds, so it happens once and each test gets a copy. Set
LDB_FAST_TEST_TEMPLATES to a folder to keep the originals from one run to the next.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from ldb_fast.lab import kept
from ldb_fast.lab.company import Company
from ldb_fast.lab.directory import Directory, write_plain

pytest.register_assert_rewrite("support")

from support.templates import Templates  # noqa: E402

_CLONE_NEWNS = 0x20000


def pytest_configure():
    """Gives the run a /dev/shm of its own, so that no derived file outlasts it."""
    if ctypes.CDLL(None).unshare(_CLONE_NEWNS) != 0:
        raise pytest.UsageError("the tests need a mount namespace; run them as root")
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"], check=True)


@pytest.fixture(scope="session")
def scratch():
    """A folder for the whole run. Unlike tmp_path, its path leaves room for Samba's sockets."""
    folder = tempfile.mkdtemp(prefix="ldbf-")
    yield Path(folder)
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def templates(scratch):
    return Templates(os.environ.get("LDB_FAST_TEST_TEMPLATES") or scratch / "templates")


@pytest.fixture(scope="session")
def directory():
    """The people and groups in `dc` and `mdb_dc`."""
    return Directory(users=120, groups=4)


@pytest.fixture(scope="session")
def tdb_template(templates, directory):
    """The original of `dc`. Copy it; never change it."""
    return templates.filled("people", "tdb", directory.load)


@pytest.fixture(scope="session")
def mdb_template(templates, directory):
    """The original of `mdb_dc`. Copy it; never change it."""
    return templates.filled("people", "mdb", directory.load)


@pytest.fixture(scope="session")
def company():
    """What `company_template` holds."""
    return Company(users=300)


@pytest.fixture(scope="session")
def company_template(templates, company):
    """`company_template(backend)` gives the original of a company's DC. Copy it."""
    return lambda backend="tdb": templates.get(
        f"company-{backend}", lambda folder: kept.generate(folder, company, backend)
    )


def _copier(scratch):
    folders = []

    def copy(template, settings=None):
        folders.append(tempfile.mkdtemp(prefix="", dir=scratch))
        dc = template.copy(folders[-1])
        if settings:
            dc.configure(settings)
        return dc

    yield copy
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def copy_dc(scratch):
    """`copy_dc(template, settings=None)` gives a DC that is removed after the test."""
    yield from _copier(scratch)


@pytest.fixture(scope="module")
def copy_dc_for_module(scratch):
    """As `copy_dc`, for a DC that the tests of one file share."""
    yield from _copier(scratch)


@pytest.fixture
def dc(copy_dc, tdb_template):
    """A tdb DC of this test's own, holding `directory`."""
    return copy_dc(tdb_template)


@pytest.fixture
def mdb_dc(copy_dc, mdb_template):
    """An mdb DC of this test's own, holding `directory`."""
    return copy_dc(mdb_template)


@pytest.fixture
def plain_file(tmp_path):
    """The path of a plain tdb file of 200 entries, keyed by GUID."""
    path = tmp_path / "plain.ldb"
    write_plain(path, entries=200)
    return str(path)
