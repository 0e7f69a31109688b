# SPDX-License-Identifier: LGPL-3.0-or-later
"""samba keeps the memory that it frees, and no other program is made to."""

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
ldb_fast.connect(*sys.argv[1:])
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


def test_another_program(shared_dc):
    command = [sys.executable, "-c", IS_IN_THE_HEAP, shared_dc.sam_path, shared_dc.configfile]
    assert subprocess.check_output(command, text=True) == "False\n"
