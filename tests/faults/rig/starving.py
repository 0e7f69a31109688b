# SPDX-License-Identifier: LGPL-3.0-or-later
"""Failing each allocation of one search in turn, and of opening the database.

Every trial starts from the same state, so that N reaches each allocation once.
"""

import ctypes
import functools
import itertools
from collections import Counter

import ldb
from samba import auth

import ldb_fast
from ldb_fast import database, plugin
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import GROUPS_OU, READER, READER_DN, department_dn
from support.answers import BASE, ONE, SUB, Search, difference
from support.callers import LdbCaller
from support.filters import equals

from . import actions
from .site import assert_fast
from .workload import ANCHOR, BYSTANDER

# The plug-in's own pools, and what the libraries allocate for it.
FAULTS = ("alloc", "heap")

_FEW = "(|(sAMAccountName=user0)(displayName=*S20)(uidNumber<=100001)(mail=*.40@*))"
_THREE = "(|(cn=user0)(cn=user1)(cn=user20))"
_ONE_ENTRY = Search(ANCHOR, BASE, attrs=("mail",))
_CHAIN = f"(memberOf:1.2.840.113556.1.4.1941:=CN=team1,{GROUPS_OU})"
_CONSTRUCTED = ("canonicalName", "parentGUID", "createTimeStamp", "primaryGroupToken")

# Each search, and the counter which shows that it took the way that it is here for.
SEARCHES = {
    "filter": (Search(BASE_DN, SUB, _FEW, ("mail", "sn")), "scoped_searches"),
    "paged": (Search(BASE_DN, SUB, _THREE, ("mail",), page_size=2), "paged_batches"),
    "sorted": (
        Search(department_dn(0), ONE, _FEW, ("mail",), ("server_sort:1:0:sn",), page_size=2),
        "paged_batches",
    ),
    "token": (Search(ANCHOR, BASE, attrs=("tokenGroups",)), "token_walks"),
    "nested": (Search(department_dn(0), ONE, _CHAIN, ("mail",)), "chain_walks"),
    "constructed": (
        Search(GROUPS_OU, ONE, "(&(cn=staff)(createTimeStamp=*))", _CONSTRUCTED),
        "operational_searches",
    ),
    "whole": (Search(ANCHOR, BASE), "base_searches"),
    "root": (Search("", BASE, attrs=("dsServiceName",)), "base_searches"),
    "renamed": (
        Search(BASE_DN, SUB, f"(&{_THREE}(createTimeStamp=*))", ("mail",), page_size=2),
        "paged_batches",
    ),
}


def client(site, user=None):
    """Freed memory is overwritten, so that a use of it shows."""
    return site.client(build="testing", env={"TALLOC_FREE_FILL": "170"}, user=user)


def hide_mail(site):
    """Gives READER something to leak: mail that a search returns, and mail that it tests."""
    with site.client() as system, site.client(user=READER) as reader:
        for name in ("user20", "user40"):
            system.call(actions.deny_reading_mail, f"CN={name},{department_dn(0)}")
        seen = reader.ask(SEARCHES["filter"][0], fast=False).entries
    assert sorted(len(entry.values("mail")) for entry in seen) == [0, 1, 1]


class _Caller(LdbCaller):
    """Counts the replies that came before an error."""

    replies = 0

    def send(self, *arguments):
        try:
            result = ldb_fast.search(self.db, *arguments, untrusted=self.untrusted)
        except ldb.LdbError as error:
            self.replies += error.replies
            raise
        self.replies += len(result.msgs)
        return result


@functools.cache
def _tokens(session):
    """Yields two sessions of READER in turn, and keeps them: ldb only borrows one."""
    loadparm = database.find(*session.where).config.loadparm
    flags = auth.AUTH_SESSION_INFO_DEFAULT_GROUPS | auth.AUTH_SESSION_INFO_AUTHENTICATED
    made = [
        auth.user_session(session.stock, loadparm, dn=READER_DN, session_info_flags=flags)
        for _ in range(2)
    ]
    return itertools.cycle(made)


def _forget(session):
    """Empties the entry cache, and binds again, which ends the remembered verdicts."""
    plugin.ask(session.db, "drop-cache")
    if session.user is not None:
        session.db.set_session_info(next(_tokens(session)))


def _trial(session, name, expected, fault, cold):
    """Returns the outcome, having checked it, and that the failure left nothing behind."""
    search, counter = SEARCHES[name]
    if cold:
        _forget(session)
    else:
        session.ask(search)
    caller = _Caller(session.db, untrusted=session.user is not None)
    session.inject(fault)
    try:
        answer = caller.ask(search)
    finally:
        session.inject("")
    gave_up = answer.code == ldb.ERR_OPERATIONS_ERROR and caller.replies > 0
    found = None if gave_up else difference(expected, answer, search.sort_attribute)
    assert found is None, found

    answer, grown = session.observe(search)
    found = difference(expected, answer, search.sort_attribute)
    assert found is None, f"afterwards: {found}"
    assert grown[counter] > 0, dict(grown)
    assert not any(name.startswith("fallback:") for name in grown), dict(grown)
    # Samba reads what the root DSE shows as system.
    if session.user is not None and search.base:
        assert grown["acl_memo_searches"] > 0, dict(grown)
    return "errors after a reply" if gave_up else "answers"


def _each(process, fault, work, *arguments, **keywords):
    """Counts the outcomes of `work`, for each N at which the fault fires."""
    outcomes = Counter()
    before = process.output().count(f"injected {fault}")
    for number in itertools.count(1):
        try:
            outcome = process.call(work, *arguments, f"{fault}:{number}", **keywords)
        except Exception as error:
            error.add_note(f"with {fault}:{number}")
            raise
        if process.output().count(f"injected {fault}") < before + number:
            break
        outcomes[outcome] += 1
    return outcomes


def searching(process, name, cold):
    """A cold search finds no entry cached, and no verdict remembered."""
    expected = process.ask(SEARCHES[name][0], fast=False)
    assert expected.code == 0
    assert expected.entries
    outcomes = Counter()
    for fault in FAULTS:
        found = _each(process, fault, _trial, name, expected, cold=cold)
        assert found, f"{fault} never fired"
        outcomes += found
    return outcomes


_SERVER = b"winbindd"


def _pose_as_server(_session):
    """The plug-in knows a server by its name, when it first opens a database."""
    name = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "program_invocation_short_name")
    name.value = ctypes.cast(_SERVER, ctypes.c_void_p).value


def _remember(session, search, fault):
    """Fails while a new search is recorded or repeated. What is kept must still be right."""
    search = search.but(filter=f"(&{search.filter}(!(sn={fault})))")
    expected = session.ask(search, fast=False)
    answers = [session.ask(search)]
    session.inject(fault)
    try:
        answers += [session.ask(search) for _ in range(2)]
    finally:
        session.inject("")
    answers += [session.ask(search) for _ in range(2)]
    answer, grown = session.observe(search)
    for each in (*answers, answer):
        found = difference(expected, each, None)
        assert found is None, found
    assert grown["remembered_searches"] == 1, dict(grown)
    return "answers"


def remembering(process):
    """Samba drops a one-way link, such as objectCategory, if it fails to find the target."""
    process.call(_pose_as_server)
    searches = [
        Search(BASE_DN, SUB, "(sAMAccountName=user0)", ("objectCategory",), ("extended_dn:1:1",)),
        Search(f"CN=nobody,{BASE_DN}", BASE, "(objectClass=*)", ()),
    ]
    assert [len(process.ask(search).entries) for search in searches] == [1, 0]
    for search in searches:
        assert _each(process, "heap", _remember, search), "heap never fired"


def _ask_in_transaction(session, search, expected, fault):
    session.inject(fault)
    try:
        answer = session.ask(search)
    finally:
        session.inject("")
    found = difference(expected, answer, None)
    assert found is None, found
    return "answers"


def _start_transaction(session):
    session.db.transaction_start()
    session.replace(BYSTANDER, "description", "not committed")


def _cancel_transaction(session):
    session.db.transaction_cancel()


def searching_in_a_transaction(process):
    """Fails each allocation of the kinds of search that Samba's modules make for a write."""
    extended = ("extended_dn:1:1",)
    (anchor,) = process.ask(Search(ANCHOR, BASE, attrs=("objectGUID",))).entries
    by_guid = equals("objectGUID", anchor.values("objectGUID")[0])
    searches = [
        Search(ANCHOR, BASE, attrs=("memberOf", "objectCategory"), controls=extended),
        Search(ANCHOR, BASE),
        Search(ANCHOR, BASE, attrs=("msDS-KeyVersionNumber", "canonicalName")),
        Search(BASE_DN, SUB, _THREE, ("memberOf",), extended),
        Search("", SUB, by_guid, ("cn",), ("search_options:1:2", "show_recycled:1")),
    ]
    expected = [process.ask(search, fast=False) for search in searches]
    assert all(answer.entries for answer in expected)
    process.call(_start_transaction)
    before = process.counters()
    trials = zip(searches, expected, strict=True)
    outcomes = [_each(process, "heap", _ask_in_transaction, *trial) for trial in trials]
    assert outcomes[0] and outcomes[-1], "heap never fired"
    grown = process.counters() - before
    process.call(_cancel_transaction)
    return grown


def _open(session, fault):
    session.inject(fault)
    try:
        session.open()
        # The first search opens the store and the cache.
        first = session.ask(_ONE_ENTRY)
    finally:
        session.inject("")
    found = difference(session.ask(_ONE_ENTRY, fast=False), first)
    assert found is None, found
    session.compare([SEARCHES["filter"][0]])
    return "attached" if plugin.is_attached(session.db) else "on stock"


def opening(process):
    outcomes = _each(process, "heap", _open)
    assert process.connect()
    assert_fast(process)
    return outcomes
