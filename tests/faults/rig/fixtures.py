# SPDX-License-Identifier: LGPL-3.0-or-later
"""The fixtures that make sites."""

import shutil
import tempfile
from pathlib import Path

import pytest

from ldb_fast.lab.directory import write_plain
from support import seeds

from .site import Site

PLAIN = ["plain-tdb", "plain-mdb"]
DCS = ["dc-tdb", "dc-mdb"]
KINDS = PLAIN + DCS

REPAIR = {"ldb_fast:auto repair": "yes"}
_SETTINGS = {"ldb_fast:auto repair": "no", "ldb_fast:cache size": "8M", "ldb:nosync": "yes"}


@pytest.fixture
def rng(request):
    """Random numbers that depend on the seed and the test's name alone."""
    return seeds.stream(request.node.name)


@pytest.fixture
def new_site(request, scratch, copy_dc):
    """`new_site(kind, settings)` gives an enabled Site. Repair is off unless `settings` say."""
    sites = []

    def make(kind, settings=None, enable=True, entries=80, template=None):
        form, backend = kind.split("-")
        if form == "dc":
            dc = copy_dc(template or request.getfixturevalue(f"{backend}_template"))
            site = Site(dc.directory, dc.sam_path, dc.configfile, dc)
        else:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            (folder / "private").mkdir()
            site = Site(folder, folder / "private" / "people.ldb", folder / "smb.conf")
            write_plain(site.path, entries=entries, backend=backend)
        sites.append(site)
        site.configure(_SETTINGS | (settings or {}))
        if enable:
            site.admin("enable")
        return site

    yield make
    for site in sites:
        site.close()
        shutil.rmtree(site.folder, ignore_errors=True)
