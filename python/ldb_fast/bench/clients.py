# SPDX-License-Identifier: LGPL-3.0-or-later
"""Sends queries to a database in this process, or to a server over LDAP.

A client does as little as it can while the clock runs: `prepare` comes before it starts,
and `answer` after it stops.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import ldap
import ldb
from ldap.controls import RequestControl
from ldap.controls.libldap import SimplePagedResultsControl
from ldap.controls.sss import SSSRequestControl
from ldap.controls.vlv import VLVRequestControl

import ldb_fast
from ldb_fast.answers import Answer

from .query import VLV_WINDOW, Query, answer_of
from .results import BenchError

Reply = Sequence[Any] | int
"""The pages of a result as the binding gave them, or an error's result code."""

_ASQ_OID = "1.2.840.113556.1.4.1504"
_DOMAIN_SCOPE_OID = "1.2.840.113556.1.4.1339"
_EXTENDED_DN_OID = "1.2.840.113556.1.4.529"

# python-ldap's other decoders are slow, being written in Python, so only this one is used.
_DECODED_CONTROLS = {SimplePagedResultsControl.controlType: SimplePagedResultsControl}


class Client(Protocol):
    def prepare(self, query: Query) -> Callable[[], Reply]:
        """Returns a function that runs the whole query."""

    def answer(self, query: Query, reply: Reply) -> Answer:
        """Reduces what that function returned."""


def ask(client: Client, query: Query) -> Answer:
    """Runs a query off the clock."""
    return client.answer(query, client.prepare(query)())


class LocalClient:
    """Searches an open ldb. `untrusted` marks requests as the LDAP server does a user's."""

    def __init__(self, db: ldb.Ldb, *, untrusted: bool = False, time_limit: int = 0) -> None:
        self.db = db
        self._search: Callable[..., Any] = db.search
        if untrusted or time_limit:
            self._search = functools.partial(
                ldb_fast.search, db, untrusted=untrusted, time_limit=time_limit
            )

    def prepare(self, query: Query) -> Callable[[], Reply]:
        search = self._search
        request = (query.base, query.scope, query.filter, list(query.attrs))
        controls = _ldb_controls(query)

        def whole() -> Reply:
            try:
                return (search(*request, controls or None),)
            except ldb.LdbError as error:
                return int(error.args[0])

        def paged() -> Reply:
            pages, cookie = [], ""
            while True:
                paging = f"paged_results:1:{query.page_size}{cookie}"
                try:
                    pages.append(search(*request, [*controls, paging]))
                except ldb.LdbError as error:
                    return int(error.args[0])
                cookie = _ldb_cookie(pages[-1].controls)
                if not cookie:
                    return pages

        return paged if query.page_size else whole

    def answer(self, query: Query, reply: Reply) -> Answer:
        if isinstance(reply, int):
            return Answer(reply)
        entries = (
            (msg.dn.extended_str(), {name: list(msg[name]) for name in msg if name != "dn"})
            for page in reply
            for msg in page.msgs
        )
        return answer_of(query, entries, (url for page in reply for url in page.referals or ()))


def _ldb_controls(query: Query) -> list[str]:
    wanted = {
        f"server_sort:1:0:{query.sort_by}": query.sort_by,
        f"vlv:1:0:{VLV_WINDOW - 1}:{query.vlv_offset}:0": query.vlv_offset,
        f"asq:1:{query.asq}": query.asq,
        "extended_dn:1:1": query.extended_dns,
        "domain_scope:0": query.domain_scope,
    }
    return [control for control, value in wanted.items() if value]


def _ldb_cookie(controls: Sequence[object] | None) -> str:
    """Returns ":COOKIE" from "paged_results:CRITICAL:COOKIE", or "" after the last page."""
    for control in controls or ():
        name, _critical, cookie = f"{control}::".split(":")[:3]
        if name == "paged_results" and cookie:
            return f":{cookie}"
    return ""


class LdapClient:
    """One connection, after a simple bind."""

    def __init__(self, uri: str, user: str, password: str) -> None:
        self.connection = ldap.initialize(uri)
        self.connection.set_option(ldap.OPT_REFERRALS, 0)
        try:
            self.connection.simple_bind_s(user, password)
        except ldap.LDAPError as error:
            cause = error.args[0]["desc"]
            raise BenchError(f"{uri}: cannot bind as {user} ({cause}); see its log") from error

    def close(self) -> None:
        self.connection.unbind_s()

    def prepare(self, query: Query) -> Callable[[], Reply]:
        send, receive = self.connection.search_ext, self.connection.result3
        request = (query.base, query.scope, query.filter, list(query.attrs), 0)
        paging = SimplePagedResultsControl(True, query.page_size, b"")
        controls = _ldap_controls(query) + ([paging] if query.page_size else [])

        def run() -> Reply:
            pages = []
            paging.cookie = b""
            while True:
                try:
                    sent = send(*request, controls or None, None, -1, query.size_limit)
                    _, entries, _, replied = receive(sent, 1, -1, _DECODED_CONTROLS)
                except ldap.SERVER_DOWN as error:
                    raise BenchError(f"the server died on {query.filter}; see its log") from error
                except ldap.LDAPError as error:
                    return int(error.args[0]["result"])
                pages.append(entries)
                if not replied or not replied[0].cookie:
                    return pages
                paging.cookie = replied[0].cookie

        return run

    def answer(self, query: Query, reply: Reply) -> Answer:
        return _ldap_answer(query, reply)


class ReconnectingClient:
    """Connects, binds and unbinds for each query, as a web application does."""

    def __init__(self, connect: Callable[[], LdapClient]) -> None:
        self._connect = connect

    def prepare(self, query: Query) -> Callable[[], Reply]:
        def run() -> Reply:
            with contextlib.closing(self._connect()) as client:
                return client.prepare(query)()

        return run

    def answer(self, query: Query, reply: Reply) -> Answer:
        return _ldap_answer(query, reply)


def _ldap_answer(query: Query, reply: Reply) -> Answer:
    if isinstance(reply, int):
        return Answer(reply)
    found = [item for page in reply for item in page]
    entries = (item for item in found if item[0] is not None)
    return answer_of(query, entries, (url for dn, urls in found if dn is None for url in urls))


def _ldap_controls(query: Query) -> list[RequestControl]:
    """Returns the controls with their values already encoded."""
    values: dict[str, bytes] = {}
    if query.sort_by:
        sort = SSSRequestControl(ordering_rules=[query.sort_by])
        values[sort.controlType] = sort.encodeControlValue()
    if query.vlv_offset:
        view = VLVRequestControl(True, 0, VLV_WINDOW - 1, query.vlv_offset, 0)
        values[view.controlType] = view.encodeControlValue()
    if query.asq:
        name = query.asq.encode()  # SEQUENCE { OCTET STRING }
        values[_ASQ_OID] = bytes([0x30, len(name) + 2, 0x04, len(name)]) + name
    if query.extended_dns:
        values[_EXTENDED_DN_OID] = b"\x30\x03\x02\x01\x01"  # SEQUENCE { INTEGER 1 }: as text
    controls = [RequestControl(oid, True, value) for oid, value in values.items()]
    return [*controls, RequestControl(_DOMAIN_SCOPE_OID)] if query.domain_scope else controls
