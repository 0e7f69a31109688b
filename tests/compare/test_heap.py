# SPDX-License-Identifier: LGPL-3.0-or-later
"""samba keeps the memory that it frees. Another program does once it writes to a large entry."""

import re
import subprocess
import sys
from pathlib import Path

import ldap
import pytest

from ldb_fast.bench.cpu import ServerClock
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support.callers import OpenLdapCaller

# glibc maps a block of this size by itself, outside the heap, unless its threshold was raised.
IS_IN_THE_HEAP = """
import ctypes, sys, ldb_fast
path, configfile, dn, size = sys.argv[1:]
db = ldb_fast.connect(path, configfile)
db.add({"dn": dn, "objectClass": "user", "jpegPhoto": b"x" * int(size)})
db.delete(dn)
libc = ctypes.CDLL(None)
libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p
print(libc.malloc(30 << 20) < libc.sbrk(0))
"""


def kept_after_a_large_request(dc, **arguments):
    """In megabytes. The request is refused, so it writes nothing."""

    def resident():
        ServerClock(server).read()  # It waits until samba has freed the request.
        status = Path(f"/proc/{server.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) // 1024

    with dc.serve(**arguments) as server:
        connection = OpenLdapCaller(dc, server, READER).connection
        before = resident()
        with pytest.raises(ldap.NO_SUCH_OBJECT):
            connection.modify_s(f"CN=nobody,{BASE_DN}", [(ldap.MOD_ADD, "info", b"x" * (10 << 20))])
        return resident() - before


@pytest.mark.parametrize(
    ("arguments", "keeps"),
    [
        ({}, True),
        ({"settings": {"ldb_fast:skip modules": "heap"}}, False),
        ({"env": {"MALLOC_TRIM_THRESHOLD_": "131072"}}, False),
    ],
)
def test_samba(arguments, keeps, shared_dc):
    kept = kept_after_a_large_request(shared_dc, **arguments)
    assert (kept >= 10) == keeps, kept


@pytest.mark.parametrize(
    ("size", "skipped", "keeps"), [(1000, "", False), (200_000, "", True), (200_000, "heap", False)]
)
def test_another_program(size, skipped, keeps, own_dc):
    dc = own_dc(settings={"ldb_fast:skip modules": skipped})
    arguments = [dc.sam_path, dc.configfile, f"CN=large,{BASE_DN}", str(size)]
    said = subprocess.check_output([sys.executable, "-c", IS_IN_THE_HEAP, *arguments], text=True)
    assert said == f"{keeps}\n"
