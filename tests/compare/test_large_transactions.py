# SPDX-License-Identifier: LGPL-3.0-or-later
"""Transactions that give the store their changes as they go. Each has a process of one thread."""

import contextlib
import ctypes
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor

import ldb
import pytest

import ldb_fast
from ldb_fast.bench.memory import megabytes
from support import plain, seeds
from support.answers import SUB, Search
from support.health import assert_sound
from support.pair import NO_REPAIR, plain_pair
from support.plain import ROOT, Layout
from support.plain_searches import random_search

LAYOUTS = {
    "tdb-dn": Layout("tdb", "dn", indexes=True, attributes=True),
    "tdb-guid": Layout("tdb", "guid", indexes=True, attributes=True),
    "mdb-guid": Layout("mdb", "guid", indexes=True, attributes=True),
}
PHOTO_BYTES, PEOPLE = 100_000, 200
WAIT_ALL = 0


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result(timeout=120)


def write_at_random(url, seed, endings):
    """Comes back to entries that it has changed, and to DNs that have come or gone."""
    rng, db = random.Random(seed), ldb_fast.connect(url, options=[NO_REPAIR])
    for ending in endings:
        dns, writes = plain.all_dns(db), []
        for _ in range(120):
            writes.append(plain.random_operation(rng, dns))
            kind, dn, *rest = writes[-1]
            with contextlib.suppress(ValueError):  # Some are malformed.
                dns.append(str(ldb.Dn(db, rest[0] if kind == "rename" else dn)))
        plain.transact(db, writes, ending)
        assert_sound(url)


@pytest.mark.parametrize("name", LAYOUTS)
def test_random_writes(name, tmp_path, rng):
    url = plain.create(tmp_path / "plain.ldb", LAYOUTS[name], rng.random())
    ldb_fast.enable(url)
    endings = ["commit", "cancel", "prepare", "prepare-cancel"] * len(seeds.rounds(2))
    alone(write_at_random, url, rng.random(), endings)
    pair = plain_pair(url)
    dns = plain.all_dns(pair.stock.db)
    pair.check_all(random_search(rng, LAYOUTS[name], dns) for _ in range(30))


def people(path, **attributes):
    url = f"tdb://{path}"
    db = ldb_fast.connect(plain.create(path, LAYOUTS["tdb-dn"], 1, entries=1), fast=False)
    dns = [f"cn=person{number},{ROOT}" for number in range(PEOPLE)]
    assert not any(plain.transact(db, [("add", dn, attributes) for dn in dns], "commit"))
    ldb_fast.enable(url)
    return url, dns


def memory_of_changing(url, dns, fast):
    db = ldb_fast.connect(url, fast=fast)
    before = megabytes("RssAnon")
    db.transaction_start()
    for dn in dns:
        assert not plain.apply(db, ("modify", dn, [("mail", ldb.FLAG_MOD_REPLACE, [b"new"])]))
    grown = megabytes("RssAnon") - before
    db.transaction_commit() if fast else db.transaction_cancel()
    return grown


def test_the_old_entries_are_not_all_kept(tmp_path):
    url, dns = people(tmp_path / "plain.ldb", mail=[b"old"], jpegPhoto=[b"x" * PHOTO_BYTES])
    stock, ours = (alone(memory_of_changing, url, dns, fast) for fast in (False, True))
    assert ours - stock < PEOPLE * PHOTO_BYTES / 1e6 / 5
    assert len(plain_pair(url).check(Search(ROOT, SUB, "(mail=new)", ("mail",))).entries) == PEOPLE
    assert_sound(url)


def send_all_and_then_wait(url, dns):
    """Through libldb's C interface, since pyldb waits for each request."""
    lib, pointer = ctypes.CDLL("libldb.so.2", ctypes.RTLD_GLOBAL), ctypes.c_void_p
    lib.ldb_init.restype = pointer
    lib.ldb_ldif_read_string.restype = ctypes.POINTER(pointer * 2)
    db = pointer(lib.ldb_init(None, None))
    assert lib.ldb_connect(db, url.encode(), 0, None) == lib.ldb_transaction_start(db) == 0
    requests = []
    for dn in dns:
        text = ctypes.c_char_p(f"dn: {dn}\nchangetype: modify\nreplace: mail\nmail: new\n".encode())
        message = pointer(lib.ldb_ldif_read_string(db, ctypes.byref(text)).contents[1])
        request = ctypes.POINTER(_Request)()
        done = lib.ldb_op_default_callback
        assert not lib.ldb_build_mod_req(
            ctypes.byref(request), db, db, message, None, None, done, None
        )
        assert not lib.ldb_request(db, request)
        requests.append(request)
    assert not any(lib.ldb_wait(pointer(each.contents.handle), WAIT_ALL) for each in requests)
    assert not lib.ldb_transaction_commit(db)


class _Request(ctypes.Structure):
    """The start of struct ldb_request. A search, of five words, is the largest operation."""

    _fields_ = [
        ("operation", ctypes.c_int),
        ("op", ctypes.c_void_p * 5),
        *((name, ctypes.c_void_p) for name in ("controls", "context", "callback")),
        ("timeout", ctypes.c_int),
        ("starttime", ctypes.c_long),
        ("handle", ctypes.c_void_p),
    ]


def test_writes_that_stock_has_yet_to_carry_out(tmp_path):
    url, dns = people(tmp_path / "plain.ldb", mail=[b"old"])
    alone(send_all_and_then_wait, url, dns)
    assert len(plain_pair(url).check(Search(ROOT, SUB, "(mail=new)", ("mail",))).entries) == PEOPLE
    assert_sound(url)
