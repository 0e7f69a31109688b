# SPDX-License-Identifier: LGPL-3.0-or-later
"""A search, and a connection to put it to. No text here shows a value."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass

import ldb

from ldb_fast._native import search as send
from ldb_fast.answers import Answer, Entry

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
    scans_tdb: bool = False
    """Stock has no index for it, and reads a tdb file in the order of its hash table."""

    def __str__(self) -> str:
        masked = re.sub(r"=(?!\*\))[^()]*\)", "=?)", self.filter)
        masked = re.sub(r"(\([^()]*\))\1+", r"\1...", masked)
        paged = "paged " if self.page_size else ""
        return f"a {paged}{_SCOPES[self.scope]} search of {self.base} for {masked}"


class Caller:
    """A connection. With a user, its requests get the checks that an LDAP client's do."""

    def __init__(self, db: ldb.Ldb, user: str | None = None) -> None:
        self.db = db
        self.user = user

    def sequence_number(self) -> int:
        return int(self.db.sequence_number(ldb.SEQ_HIGHEST_SEQ))

    def ask(self, search: Search) -> Answer:
        answer = Answer(in_hash_order=search.scans_tdb)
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
            answer.entries += map(Entry.from_message, result.msgs)
            answer.referrals += result.referals
            answer.pages.append(len(result.msgs))
            cookie = cookie_in(result.controls)
            if not cookie:
                return answer


def cookie_in(controls: Sequence[ldb.Control]) -> str:
    """Returns what to add to the paging control for the next page; nothing after the last."""
    for control in controls:
        name, _critical, *fields = str(control).split(":")
        if name == "paged_results" and fields and base64.b64decode(fields[0]):
            return f":{fields[0]}"
    return ""
