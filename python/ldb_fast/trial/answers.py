# SPDX-License-Identifier: LGPL-3.0-or-later
"""A search, its answer, and how two answers differ. No text here shows a value."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import ldb

from ldb_fast._native import search as send

Attributes = list[tuple[str, list[bytes]]]

_SCOPES = {ldb.SCOPE_BASE: "base", ldb.SCOPE_ONELEVEL: "one-level", ldb.SCOPE_SUBTREE: "subtree"}


@dataclass(frozen=True)
class Search:
    base: str
    scope: int = ldb.SCOPE_BASE
    filter: str = "(objectClass=*)"
    attrs: Sequence[str] | None = None
    controls: Sequence[str] = ()
    page_size: int | None = None
    sort: str | None = None

    def __str__(self) -> str:
        masked = re.sub(r"=(?!\*\))[^()]*\)", "=?)", self.filter)
        masked = re.sub(r"(\([^()]*\))\1+", r"\1...", masked)
        paged = "paged " if self.page_size else ""
        return f"a {paged}{_SCOPES[self.scope]} search of {self.base} for {masked}"


@dataclass
class Answer:
    code: int = 0
    entries: dict[str, Attributes] = field(default_factory=dict)
    referrals: list[str] = field(default_factory=list)
    page_sizes: list[int] = field(default_factory=list)
    sort_keys: list[list[bytes]] = field(default_factory=list)


class Caller:
    """A connection. With a user, its requests get the checks that an LDAP client's do."""

    def __init__(self, db: ldb.Ldb, user: str | None = None) -> None:
        self.db = db
        self.user = user

    def sequence_number(self) -> int:
        return int(self.db.sequence_number(ldb.SEQ_HIGHEST_SEQ))

    def ask(self, search: Search) -> Answer:
        answer = Answer()
        kept = []  # Stock reads a page's response controls again for the next.
        cookie = ""
        while True:
            controls = list(search.controls)
            if search.sort:
                controls.append(f"server_sort:1:0:{search.sort}")
            if search.page_size:
                controls.append(f"paged_results:1:{search.page_size}{cookie}")
            where = (search.base, search.scope, search.filter, search.attrs, controls)
            try:
                result = send(self.db, *where, untrusted=self.user is not None)
            except ldb.LdbError as error:
                return Answer(code=error.args[0])
            kept.append(result)
            for message in result.msgs:
                answer.entries[message.dn.extended_str(1)] = attributes_of(message)
                if search.sort:
                    answer.sort_keys.append(
                        [bytes(v).upper() for v in message.get(search.sort, [])]
                    )
            answer.referrals += result.referals
            answer.page_sizes.append(len(result.msgs))
            cookie = cookie_in(result.controls)
            if not cookie:
                return answer


def attributes_of(message: ldb.Message) -> Attributes:
    names = message.keys()[1:]  # the first is "dn"
    values = ([bytes(value) for value in element] for element in message.elements())
    return list(zip(names, values, strict=True))


def cookie_in(controls: Sequence[ldb.Control]) -> str:
    """Returns what to add to the paging control for the next page; nothing after the last."""
    for control in controls:
        name, _critical, *fields = str(control).split(":")
        if name == "paged_results" and fields and base64.b64decode(fields[0]):
            return f":{fields[0]}"
    return ""


def difference(stock: Answer, ours: Answer) -> str | None:
    if stock.code != ours.code:
        return f"result code {ours.code} in place of {stock.code}"
    for dn in sorted(stock.entries.keys() ^ ours.entries.keys()):
        return f"only {'stock' if dn in stock.entries else 'ldb-fast'} returns {dn}"
    for dn, expected in stock.entries.items():
        got = ours.entries[dn]
        for name, _ in (pair for pair in expected + got if (pair in expected) != (pair in got)):
            return f"{name} of {dn} differs"
        if expected != got:
            return f"the attributes of {dn} come in another order"
    for name in ("referrals", "page_sizes", "sort_keys"):
        if getattr(stock, name) != getattr(ours, name):
            return f"the {name.replace('_', ' ')} differ"
    return None
