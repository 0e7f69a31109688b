# SPDX-License-Identifier: LGPL-3.0-or-later
"""The checks against stock find each kind of wrong answer, and give stock little work."""

import os
import shutil

import pytest

import ldb_fast
from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward
from support.answers import SUB, Search, difference
from support.callers import LdbCaller
from support.filters import in_chain

SAMPLE_ALL = {"ldb_fast:check sample": "1"}
SHADOW = {"ldb_fast:shadow": "yes", **SAMPLE_ALL}
BY_NAME = "server_sort:1:0:sAMAccountName"
PEOPLE = Search(BASE_DN, SUB, "(&(objectClass=user)(sn=S1*))", ("mail", "sn"))
OURS = (
    *("paged_batches", "acl_memo_searches", "operational_searches", "unlocked_searches"),
    *("direct_searches", "routed_searches", "remembered_searches"),
)

# Stock logs each scan of a whole file.
SCANS = {"LDB_WARN_UNINDEXED": "1"}


def ask_wrongly(session, how, search):
    """Returns the answer and the counters' gain, with the testing build made to go wrong."""
    session.connect()
    os.environ["LDB_FAST_TEST_WRONG"] = how
    try:
        return session.observe(search)
    finally:
        del os.environ["LDB_FAST_TEST_WRONG"]


def page(session, search, cookie, how="", fast=True):
    caller = LdbCaller(session.db if fast else session.stock, session.user is not None)
    before = session.counters()
    os.environ["LDB_FAST_TEST_WRONG"] = how
    return caller.page(search, 5, cookie), session.counters() - before


def log_to_stderr(session):
    session.db.set_debug(lambda _level, text: print(text, flush=True))


def assert_found(client, how, search, partial, text):
    """Asserts that the check passes the right answer, and fails the wrong one."""
    _, grown = client.call(ask_wrongly, "", search)
    assert (grown["checks"], grown["partial_checks"], grown["mismatches"]) == (1, partial, 0)
    logged = len(client.output())
    answer, grown = client.call(ask_wrongly, how, search)
    assert (grown["partial_checks"], grown["mismatches"]) == (partial, 1), (how, str(search))
    assert text in client.output()[logged:]
    assert difference(client.ask(search, fast=False), answer, search.sort_attribute) is None


def test_each_wrong_answer_is_found_in_cheap_and_in_costly_searches(new_site):
    client = new_site("plain-tdb", SHADOW, entries=1300).client(build="testing")
    names = "".join(f"(sAMAccountName=user{number})" for number in range(20))
    cheap = Search(BASE_DN, SUB, f"(&(|{names})(!(sn=S1*)))", ("mail", "sn"))
    costly = Search(BASE_DN, SUB, "(!(telephoneNumber=*1))", ("mail", "sn"))
    few = Search(BASE_DN, SUB, "(!(|(sn=S1*)(sn=S2*)(sn=S3*)(sn=S4*)(sn=S5*)))", ("mail",))
    assert_found(client, "missing", cheap, 0, "is missing")
    assert_found(client, "extra", cheap, 0, "stock does not match")
    assert_found(client, "value", cheap, 0, "an entry differs")
    assert_found(client, "missing", costly, 1, "is missing")
    assert_found(client, "extra", few, 1, "stock does not match")
    assert_found(client, "value", costly, 1, "an entry differs")


def test_a_check_gives_stock_no_large_scan(new_site):
    site = new_site("plain-tdb", SAMPLE_ALL, entries=1300)
    client = site.client(env=SCANS)
    client.call(log_to_stderr)
    costly = ("(sn=S7)", "(&(objectClass=user)(sn=S7))", "(|(sAMAccountName=user7)(sn=S8))")
    cheap = ("(sAMAccountName=user7)", "(&(objectClass=user)(sAMAccountName=user7))")
    for text in costly + cheap:
        answer, grown = client.observe(Search(BASE_DN, SUB, text))
        assert answer.entries
        assert (grown["checks"], grown["partial_checks"]) == (1, text in costly), text
    assert "FULL SEARCH" not in client.output()

    # A search that only stock can answer is scanned for once: for the caller.
    _, grown = client.observe(Search(BASE_DN, SUB, "(sn~=S7)"))
    assert grown["fallback:filter"] and not grown["checks"]
    assert client.output().count("FULL SEARCH") == 1


def test_a_costly_mismatch_is_not_served(new_site):
    site = new_site("plain-tdb", SAMPLE_ALL, entries=1300)
    everyone = Search(BASE_DN, SUB, "(objectClass=user)", ("mail",))
    assert_found(site.client(build="testing"), "missing", everyone, 1, "switched off")


def test_a_leak_through_a_hidden_group_is_found(new_site, templates):
    site = new_site("dc-tdb", SHADOW, template=templates.filled("awkward", "tdb", awkward.fill))
    client = site.client(build="testing", user=awkward.RESTRICTED)
    term = in_chain("member", awkward.nested("eve"))
    # Stock gives up at the hidden group in both. Only the first has an open path too.
    for name, leaks in (("both ways", 0), ("beyond", 1), ("beyond mute", 1)):
        search = Search(awkward.NEST_OU, SUB, f"(&(cn={name}){term})", ("cn",))
        for how, mismatches in (("", 0), ("hop", leaks)):
            _, grown = client.call(ask_wrongly, how, search)
            assert (grown["checks"], grown["mismatches"]) == (1, mismatches), (name, how)


def test_an_entry_admitted_by_a_negated_hidden_hop_is_found(new_site, templates):
    site = new_site("dc-tdb", SHADOW, template=templates.filled("awkward", "tdb", awkward.fill))
    client = site.client(build="testing", user=awkward.RESTRICTED)
    term = in_chain("member", awkward.nested("eve"))
    for negated in (f"(!{term})", f"(!(|(cn=nobody)(!(!{term}))))"):
        search = Search(awkward.NEST_OU, SUB, f"(&(cn=beyond){negated})", ("cn",))
        assert_found(client, "negation", search, 0, "stock does not match")


@pytest.mark.parametrize("kind", ["dc-tdb", "dc-mdb"])
def test_a_wrong_order_is_found_unless_stock_scans_a_tdb_file(new_site, kind):
    client = new_site(kind, SHADOW).client(build="testing", user=READER)
    by_class = ("server_sort:1:0:sAMAccountType",)
    for search in (PEOPLE, PEOPLE.but(page_size=5), PEOPLE.but(controls=by_class)):
        assert_found(client, "keys", search, 0, "out of order")

    scanned = PEOPLE.but(filter="(sn=S1*)")
    if kind == "dc-mdb":
        assert_found(client, "keys", scanned, 0, "out of order")
    # All the entries tie, so on tdb each side's window holds others.
    window = scanned.but(controls=(*by_class, "vlv:1:1:3:2:0"))
    for search in (scanned, scanned.but(controls=by_class), window):
        answer, grown = client.observe(search)
        assert len(answer.entries) > 3
        assert (grown["checks"], grown["partial_checks"], grown["mismatches"]) == (1, 0, 0)


def compare_wrongly(session, how, search):
    os.environ["LDB_FAST_TEST_WRONG"] = how
    with pytest.raises(AssertionError, match="come in another order"):
        session.compare([search])
    with pytest.raises(ldb_fast.Error, match="come in another order"):
        session.admin("accept")


def test_accept_and_these_tests_find_a_wrong_order(new_site):
    new_site("dc-tdb").client(build="testing").call(compare_wrongly, "keys", PEOPLE)


def test_shadow_mode_pages_with_sambas_module_and_checks_ours(new_site):
    site = new_site("dc-tdb", SHADOW)
    client = site.client(build="testing", user=READER)
    assert_found(client, "page", PEOPLE.but(page_size=5), 0, "is missing")
    assert_found(client, "missing", PEOPLE.but(page_size=5), 0, "is missing")
    assert_found(client, "order", PEOPLE.but(page_size=5, controls=(BY_NAME,)), 0, "out of order")

    # Checks must not push out or move any of Samba's ten cursors.
    cookies = [client.call(page, PEOPLE, b"")[0].cookie for _ in range(10)]
    assert all(cookie[:-1].isdigit() for cookie in cookies)
    assert len(client.call(page, PEOPLE, cookies[0])[0].entries) == 5

    unchecked = site.client(
        user=READER, options=["ldb_fast:check sample=1000000", "ldb_fast:top=no"]
    )
    unchecked.connect()
    grown = unchecked.compare([PEOPLE.but(page_size=5, attrs=("*", "canonicalName"))])
    assert grown["shadow_searches"] and not any(grown[name] for name in OURS)


def test_a_mismatch_in_shadow_mode_outlasts_a_reboot(new_site):
    site = new_site("dc-tdb", SHADOW)
    assert_found(site.client(build="testing"), "missing", PEOPLE, 0, "is missing")
    shutil.rmtree(site.derived)
    assert site.admin("status")["counters"]["mismatches"] == 1
    site.admin("reset_counters")
    shutil.rmtree(site.derived)
    assert site.admin("status")["counters"]["mismatches"] == 0


def test_shadow_mode_checks_a_view(new_site):
    client = new_site("dc-tdb", SHADOW).client(build="testing", user=READER)
    window = PEOPLE.but(controls=(BY_NAME, "vlv:1:1:3:2:0"))
    assert_found(client, "page", window, 0, "is missing")
    assert_found(client, "missing", window, 0, "size or position differs")


@pytest.mark.parametrize("how", ["mismatch", "disable"])
def test_after_a_switch_off_our_paging_only_finishes_its_cursors(new_site, how):
    site = new_site("dc-tdb", SAMPLE_ALL)
    client = site.client(build="testing", user=READER)
    search = PEOPLE.but(controls=(BY_NAME,))
    expected = client.ask(search, fast=False).entries
    first, _ = client.call(page, search, b"")
    second, grown = client.call(page, search, first.cookie)
    assert (grown["checks"], grown["mismatches"]) == (1, 0)
    assert first.entries + second.entries == expected[:10]

    if how == "mismatch":
        third, grown = client.call(page, search, first.cookie, "page")
        assert grown["mismatches"] == 1
    else:
        site.admin("disable")
        wait_until(lambda: client.compare([PEOPLE]) == {}, "the client to notice")
        third, _ = client.call(page, search, first.cookie)
    assert third.entries == expected[10:15]

    # Each module has now opened its first cursor.
    fresh, grown = client.call(page, search, b"")
    assert not any(grown[name] for name in OURS)
    assert fresh.cookie == client.call(page, search, b"", fast=False)[0].cookie != first.cookie
    assert client.call(page, search, first.cookie)[0].entries == expected[15:20]
    site.admin("enable")
    assert client.call(page, search, fresh.cookie)[0].entries == expected[5:10]


def open_iterator(session):
    session.iterator = session.db.search_iterator(BASE_DN, SUB, "(sn=S1*)", ["sn"])
    return session.counters()["checks"]


def close_iterator(session):
    count = len(list(session.iterator))
    session.iterator.result()
    return count


def test_an_open_iterator_keeps_its_snapshot_when_it_is_checked(new_site):
    """On mdb a writer can commit meanwhile."""
    site = new_site("plain-mdb", SAMPLE_ALL)
    reader, writer = site.client(), site.client()
    assert writer.write() == 1
    before = reader.counters()["checks"]
    assert reader.call(open_iterator) == before + 1
    assert writer.write() == 2
    assert reader.generation() == 1
    assert reader.call(close_iterator) == 11
    assert reader.generation() == 2
