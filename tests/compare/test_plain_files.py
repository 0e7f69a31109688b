# SPDX-License-Identifier: LGPL-3.0-or-later
"""Plain ldb files: random searches between random writes."""

import shutil
import time

import ldb
import pytest

import ldb_fast
from support import plain, seeds
from support.answers import BASE, ONE, SUB, Entry, Search, difference, entries_difference
from support.callers import LdbCaller
from support.filters import equals
from support.health import assert_sound, states
from support.pair import NO_REPAIR, fallbacks, plain_pair
from support.plain import ROOT, Layout
from support.plain_searches import random_search

# Stock refuses to add to an mdb file that is keyed by DN.
LAYOUTS = {
    "tdb-dn-bare": Layout("tdb", "dn"),
    "tdb-dn-indexed": Layout("tdb", "dn", indexes=True, attributes=True),
    "tdb-dn-modules": Layout("tdb", "dn", True, True, True, "server_sort,rdn_name"),
    "tdb-guid-unindexed": Layout("tdb", "guid", attributes=True, check_base=True),
    "tdb-guid-indexed": Layout("tdb", "guid", indexes=True, attributes=True),
    "tdb-guid-ldb-url": Layout("tdb", "guid", indexes=True, scheme="ldb"),
    "mdb-guid-indexed": Layout("mdb", "guid", True, True, True, "server_sort"),
    "mdb-guid-ldb-url": Layout("mdb", "guid", attributes=True, scheme="ldb"),
}
USUAL = LAYOUTS["tdb-guid-indexed"]
ENDINGS = ("none", "none", "commit", "commit", "prepare", "cancel", "prepare-cancel")
EVERYTHING = Search(ROOT, SUB, "(dn=*)")

each_backend = pytest.mark.parametrize("name", ["tdb-dn-indexed", "mdb-guid-indexed"])
each_keyed_by_guid = pytest.mark.parametrize("name", ["tdb-guid-indexed", "mdb-guid-indexed"])


@pytest.fixture(autouse=True)
def _no_fsync(monkeypatch):
    monkeypatch.setenv("TDB_NO_FSYNC", "1")


def enabled_file(folder, layout, rng):
    url = plain.create(folder / "plain.ldb", layout, rng.random())
    ldb_fast.enable(url)
    return url


def drop_long_dns(db):
    """On mdb, stock cannot reindex two DNs that share a truncated key."""
    writes = [("delete", dn) for dn in plain.all_dns(db) if len(dn) > 250]
    assert not any(plain.transact(db, writes, "commit"))


def search_a_while(pair, rng, layout, count):
    dns = plain.all_dns(pair.stock.db)
    pair.check_all(random_search(rng, layout, dns) for _ in range(count))


def random_writes(rng, db):
    dns = [dn for dn in plain.all_dns(db) if dn != ROOT]
    return [plain.random_operation(rng, dns) for _ in range(rng.randint(1, 6))]


@pytest.mark.parametrize("name", LAYOUTS)
def test_searches_between_writes(name, tmp_path, rng, other_process):
    """A twin that only stock ever opens shows that the writes come out the same as well."""
    layout = LAYOUTS[name]
    url = plain.create(tmp_path / "plain.ldb", layout, rng.random())
    twin_url = layout.url(shutil.copy(tmp_path / "plain.ldb", tmp_path / "twin.ldb"))
    ldb_fast.enable(url)
    pair = plain_pair(url)
    twin = ldb_fast.connect(twin_url, fast=False)
    second = ldb_fast.connect(url, options=[NO_REPAIR])

    for _ in seeds.rounds(10):
        search_a_while(pair, rng, layout, 20)
        writes, ending = random_writes(rng, twin), rng.choice(ENDINGS)
        writer = rng.choice((pair.fast.db, pair.fast.db, second, None))
        if writer is None:
            codes = other_process(plain.connect_and_transact, url, writes, ending)
        else:
            codes = plain.transact(writer, writes, ending)
        assert codes == plain.transact(twin, writes, ending), (writes, ending)
        everything = pair.check(EVERYTHING)
        assert difference(LdbCaller(twin).ask(EVERYTHING), everything) is None, (writes, ending)

    pair.assert_meaningful()
    assert_sound(url)


@each_backend
def test_batch_mode_rolls_back_after_a_failed_write(name, tmp_path, rng):
    url = enabled_file(tmp_path, LAYOUTS[name], rng)
    pair = plain_pair(url, ["batch_mode:1"])
    outcomes = set()
    for turn in seeds.rounds(12):
        guid = {"objectGUID": [rng.randbytes(16)]}
        writes = [("add", f"cn=batch{turn},{ROOT}", {"mail": [b"batch"], **guid})]
        writes += [("add", ROOT, {"objectGUID": [rng.randbytes(16)]})] * (turn % 2)
        plain.transact(pair.fast.db, writes, rng.choice(("commit", "prepare")))
        found = pair.check(Search(ROOT, SUB, "(mail=batch)", ["mail"]))
        outcomes.add(writes[0][1] in found.dns)
        search_a_while(pair, rng, LAYOUTS[name], 5)
    assert outcomes == {True, False}
    assert_sound(url)


@each_backend
@pytest.mark.parametrize("ending", ["cancel", "prepare-cancel"])
def test_a_cancelled_transaction_leaves_the_store_current(name, ending, tmp_path, rng):
    url = enabled_file(tmp_path, LAYOUTS[name], rng)
    time.sleep(0.02)  # so that the file's time can change
    write = ("modify", ROOT, [("mail", ldb.FLAG_MOD_REPLACE, [b"never"])])
    assert plain.connect_and_transact(url, [write], ending) == [ldb.SUCCESS]
    assert not plain_pair(url).check(Search(ROOT, SUB, "(mail=never)")).entries
    assert_sound(url)


@each_backend
def test_a_transaction_sees_its_own_writes(name, tmp_path, rng):
    layout = LAYOUTS[name]
    seed = rng.random()
    url = plain.create(tmp_path / "plain.ldb", layout, seed)
    ldb_fast.enable(url)
    pair = plain_pair(url)
    on_same_file = pair.stock
    twin = LdbCaller(
        ldb_fast.connect(plain.create(tmp_path / "twin.ldb", layout, seed), fast=False)
    )

    for turn in seeds.rounds(6):
        writes = random_writes(rng, twin.db)
        dns = plain.all_dns(twin.db)
        for db in (pair.fast.db, twin.db):
            db.transaction_start()
            for write in writes:
                plain.apply(db, write)
        pair.stock = twin
        pair.check_falls_back(EVERYTHING, "transaction")
        pair.check_all(random_search(rng, layout, dns).but(for_stock=True) for _ in range(10))
        for db in (pair.fast.db, twin.db):
            db.transaction_cancel() if turn % 2 else db.transaction_commit()
        pair.stock = on_same_file
        pair.check(EVERYTHING)
    assert_sound(url)


@each_backend
def test_a_write_without_the_plug_in_is_noticed(name, tmp_path, rng):
    layout = LAYOUTS[name]
    url = enabled_file(tmp_path, layout, rng)
    pair = plain_pair(url)
    pair.check(EVERYTHING)

    def write(db, mail):
        change = [("mail", ldb.FLAG_MOD_REPLACE, [mail.encode()])]
        assert plain.apply(db, ("modify", ROOT, change)) == ldb.SUCCESS

    write(pair.stock.db, "unseen")
    for scope in (BASE, SUB):
        assert pair.check_falls_back(Search(ROOT, scope, "(mail=unseen)"), "store").dns == [ROOT]

    # A write of ours on top must not pass the store off as current.
    assert plain.apply(pair.fast.db, ("delete", plain.all_dns(pair.stock.db)[0])) == ldb.SUCCESS
    assert pair.check_falls_back(Search(ROOT, SUB, "(mail=unseen)"), "store").dns == [ROOT]
    assert states(url) == {"stale"}

    ldb_fast.reindex(url)
    assert pair.check(Search(ROOT, SUB, "(mail=unseen)")).dns == [ROOT]
    search_a_while(pair, rng, layout, 30)
    assert_sound(url)


@each_backend
def test_a_changed_syntax_applies_to_the_next_search(name, tmp_path, rng):
    url = enabled_file(tmp_path, LAYOUTS[name], rng)
    pair = plain_pair(url)
    drop_long_dns(pair.fast.db)
    value = [("description", ldb.FLAG_MOD_REPLACE, [b"Matthew"])]
    assert plain.apply(pair.fast.db, ("modify", ROOT, value)) == ldb.SUCCESS
    search = Search(ROOT, SUB, "(description=MATTHEW)", ["description"])
    assert not pair.check(search).entries

    change = [("description", ldb.FLAG_MOD_ADD, [b"CASE_INSENSITIVE"])]
    assert plain.apply(pair.fast.db, ("modify", "@ATTRIBUTES", change)) == ldb.SUCCESS
    assert pair.check(search).entries
    search_a_while(pair, rng, LAYOUTS[name], 30)
    assert_sound(url)


def test_changed_options_apply_to_the_next_search(tmp_path, rng):
    url = enabled_file(tmp_path, USUAL, rng)
    pair = plain_pair(url)
    search = Search(f"CN=missing,{ROOT}", SUB, "(objectClass=*)")
    assert pair.check(search).code == ldb.SUCCESS
    pair.fast.db.add({"dn": "@OPTIONS", "checkBaseOnSearch": "TRUE"})
    assert pair.check(search).code == ldb.ERR_NO_SUCH_OBJECT
    pair.fast.db.delete("@OPTIONS")
    assert pair.check(search).code == ldb.SUCCESS
    assert_sound(url)


@each_backend
def test_a_cancelled_change_of_syntax(name, tmp_path, rng):
    """Stock may go on using the cancelled syntax, so the oracle makes the same change to a twin."""
    layout, seed = LAYOUTS[name], rng.random()
    url = plain.create(tmp_path / "plain.ldb", layout, seed)
    ldb_fast.enable(url)
    pair = plain_pair(url)
    twin_url = plain.create(tmp_path / "twin.ldb", layout, seed)
    pair.stock = LdbCaller(ldb_fast.connect(twin_url, fast=False))
    search = Search(ROOT, SUB, "(description=MATTHEW)", ("description",))
    value = ("modify", ROOT, [("description", ldb.FLAG_MOD_REPLACE, [b"Matthew"])])
    syntax = ("modify", "@ATTRIBUTES", [("description", ldb.FLAG_MOD_ADD, [b"CASE_INSENSITIVE"])])
    callers = (pair.stock, pair.fast)
    for caller in callers:
        drop_long_dns(caller.db)
        assert plain.apply(caller.db, value) == ldb.SUCCESS
    assert not pair.check(search).entries
    for caller in callers:
        caller.db.transaction_start()
        assert plain.apply(caller.db, syntax) == ldb.SUCCESS
        assert caller.ask(search).entries
        caller.db.transaction_cancel()
    pair.check_all([search.but(for_stock=True)] * 2)
    assert not plain_pair(url).check(search).entries


def test_an_iterator_begun_in_a_transaction(tmp_path, rng, other_process):
    """Its read lock locks nothing, so others can commit while it is held."""
    url = enabled_file(tmp_path, USUAL, rng)
    pair = plain_pair(url)
    db = pair.fast.db
    root = Search(ROOT, BASE, attrs=("mail",), filter="(dn=*)", for_stock=True)
    db.transaction_start()
    iterator = db.search_iterator(ROOT, SUB, "(dn=*)")
    db.transaction_commit()
    assert pair.fast.ask(root).entries

    writes = [
        ("modify", ROOT, [("mail", ldb.FLAG_MOD_REPLACE, [b"later"])]),
        ("add", f"cn=later,{ROOT}", {"objectGUID": [rng.randbytes(16)]}),
        ("delete", plain.all_dns(db)[0]),
    ]
    assert not any(other_process(plain.connect_and_transact, url, writes, "none"))
    assert pair.check(root).entries[0].text("mail") == "later"
    pair.check(EVERYTHING.but(for_stock=True))
    del iterator
    pair.check(EVERYTHING)


@pytest.mark.parametrize("name", ["tdb-dn-bare", "tdb-dn-indexed", "tdb-guid-indexed"])
def test_a_dn_whose_text_ends_in_another(name, tmp_path, rng):
    """Stock first compares DNs as text, and so counts some of these as descendants."""
    url = enabled_file(tmp_path, LAYOUTS[name], rng)
    pair = plain_pair(url)
    base = f"ou=tail,{ROOT}"
    for dn in (base, f"cn=in,{base}", f"x{base}", f"cn=in,x{base}", f"cn=a\\,{base}"):
        values = {"objectClass": [b"tail"], "objectGUID": [rng.randbytes(16)]}
        code = plain.apply(pair.fast.db, ("add", dn, values))
        # Samba 4.17 refuses a bare "=" in a value.
        assert code == ldb.SUCCESS or ("\\" in dn and code == ldb.ERR_INVALID_DN_SYNTAX)
    for spelling in (base, base.upper()):
        for scope in (ONE, SUB):
            for expression in ("(objectClass=tail)", "(objectClass=*)"):
                found = pair.check(Search(spelling, scope, expression, (), for_stock=True))
                assert f"cn=in,{base}" in found.dns
    pair.check(Search(ROOT, SUB, "(objectClass=tail)"))


@each_keyed_by_guid
def test_two_spellings_of_one_value(name, tmp_path, rng):
    """They make stock's index repeat some entries and lose others, so its scan is the oracle."""
    url = enabled_file(tmp_path, LAYOUTS[name], rng)
    pair = plain_pair(url)
    twins = Search(ROOT, SUB, "(mail=twin)", ("mail",))
    dns = plain.all_dns(pair.stock.db)[:8]
    steps = (
        (ldb.FLAG_MOD_REPLACE, [b"twin", b"TWIN"], 8),
        (ldb.FLAG_MOD_REPLACE, [b"TWIN", b"other"], 8),
        (ldb.FLAG_MOD_ADD, [b" twin "], 8),
        (ldb.FLAG_MOD_DELETE, [], 0),
    )
    for flag, values, count in steps:
        writes = [("modify", dn, [("mail", flag, values)]) for dn in dns]
        assert not any(plain.transact(pair.fast.db, writes, "commit"))
        scanned = pair.check(twins.but(filter="(!(!(mail=twin)))"))
        assert len(scanned.entries) == count
        assert difference(scanned, pair.fast.ask(twins)) is None
    assert not fallbacks(pair.grown)
    assert_sound(url)


def test_a_pattern_with_a_blank_part(tmp_path, rng):
    pair = plain_pair(enabled_file(tmp_path, USUAL, rng))
    for name in ("mail", "description"):
        for pattern in ("_*", "*_", "*_*", "van*_*Berg", "_*der*", "van_*", "*_der_*"):
            term = f"({name}={pattern})".replace("_", "\\20")
            pair.check_all(Search(ROOT, SUB, shape, ()) for shape in (term, f"(!{term})"))


def test_every_stored_value_finds_its_entries(tmp_path, rng):
    pair = plain_pair(enabled_file(tmp_path, USUAL, rng))
    for attribute, values in plain.VALUES.items():
        for value in values:
            odd = attribute in plain.ODD_ATTRIBUTES or b"\0" in value
            pair.check(Search(ROOT, SUB, equals(attribute, value), (attribute,), for_stock=odd))
    assert pair.with_entries > pair.asked * 0.7


@pytest.mark.parametrize("size", ["0", "64K"])
def test_small_caches(size, tmp_path, rng):
    url = enabled_file(tmp_path, USUAL, rng)
    pair = plain_pair(url, [f"ldb_fast:cache size={size}"])
    for _ in seeds.rounds(6):
        search_a_while(pair, rng, USUAL, 20)
        plain.transact(pair.fast.db, random_writes(rng, pair.stock.db), "commit")
    pair.assert_meaningful()


@each_backend
def test_search_iterator(name, tmp_path, rng):
    pair = plain_pair(enabled_file(tmp_path, LAYOUTS[name], rng))
    expected = pair.stock.ask(EVERYTHING).entries
    with pair.counting() as grown:
        iterator = pair.fast.db.search_iterator(ROOT, SUB, "(dn=*)")
        messages = list(iterator)
        iterator.result()
    # The messages are read only now, when the request and its lock are gone.
    plain.transact(pair.fast.db, random_writes(rng, pair.stock.db), "commit")
    assert entries_difference(expected, list(map(Entry.from_message, messages))) is None
    assert grown["scoped_searches"] == 1


@each_backend
@pytest.mark.parametrize("taken", [0, 1, 5])
def test_an_abandoned_iterator_holds_no_lock(name, taken, tmp_path, rng, other_process):
    url = enabled_file(tmp_path, LAYOUTS[name], rng)
    pair = plain_pair(url)
    iterator = pair.fast.db.search_iterator(ROOT, SUB, "(dn=*)")
    for _ in range(taken):
        next(iterator)
    iterator.abandon()

    write = ("modify", ROOT, [("mail", ldb.FLAG_MOD_REPLACE, [b"later"])])
    assert other_process(plain.connect_and_transact, url, [write], "commit") == [ldb.SUCCESS]
    assert pair.check(Search(ROOT, SUB, "(mail=later)")).dns == [ROOT]


def test_searches_while_an_iterator_is_open(tmp_path, rng):
    pair = plain_pair(enabled_file(tmp_path, USUAL, rng))
    expected = pair.stock.ask(EVERYTHING).entries
    got = []
    for message in pair.fast.db.search_iterator(ROOT, SUB, "(dn=*)"):
        got.append(Entry.from_message(message))
        pair.check(Search(ROOT, ONE, "(objectClass=user)", ("cn",)))
    assert entries_difference(expected, got) is None


@each_keyed_by_guid
@pytest.mark.parametrize("scope", [ONE, SUB])
def test_an_expired_time_limit(name, scope, tmp_path, rng):
    pair = plain_pair(enabled_file(tmp_path, LAYOUTS[name], rng))

    def outcome(db, timeout):
        iterator = db.search_iterator(ROOT, scope, "(objectClass=user)", timeout=timeout)
        count = len(list(iterator))
        try:
            iterator.result()
        except ldb.LdbError as error:
            return error.args[0], count
        return ldb.SUCCESS, count

    assert outcome(pair.stock.db, -1) == (ldb.ERR_TIME_LIMIT_EXCEEDED, 0)
    assert outcome(pair.fast.db, -1) == (ldb.ERR_TIME_LIMIT_EXCEEDED, 0)
    with pair.counting() as grown:
        assert outcome(pair.fast.db, 60) == outcome(pair.stock.db, 60)
    assert grown["scoped_searches"] == 1
