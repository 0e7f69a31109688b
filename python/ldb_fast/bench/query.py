# SPDX-License-Identifier: LGPL-3.0-or-later
"""A search as a client sends it, and its answer in a form that can be compared."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

# ldb and LDAP number the scopes alike.
BASE, ONE_LEVEL, SUBTREE = 0, 1, 2

VLV_WINDOW = 50


@dataclass(frozen=True)
class Query:
    base: str
    filter: str = "(objectClass=*)"
    attrs: tuple[str, ...] = ("*",)
    scope: int = SUBTREE
    page_size: int = 0
    """When set, the query is every page of the listing."""
    sort_by: str | None = None
    """Its values must be distinct, since ties may come in any order."""
    vlv_offset: int = 0
    """When set, asks for VLV_WINDOW sorted entries from this position, counted from 1."""
    asq: str | None = None
    extended_dns: bool = False
    size_limit: int = 0
    """Sent over LDAP only: ldb has no such limit."""
    domain_scope: bool = False
    """Asks for no referrals."""


@dataclass(frozen=True)
class Answer:
    """A reply, with each entry reduced to its DN and a hash of its attributes."""

    code: int
    entries: tuple[tuple[str, int], ...] = ()
    referrals: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        query: Query,
        entries: Iterable[tuple[str, Mapping[str, Sequence[bytes]]]],
        referrals: Iterable[str],
    ) -> Answer:
        """Keeps spelling and value order. Keeps the entries' order only if they were sorted."""
        hashed = [(dn, _hash(attributes)) for dn, attributes in entries]
        return cls(0, tuple(hashed if query.sort_by else sorted(hashed)), tuple(sorted(referrals)))

    def difference(self, expected: Answer) -> str | None:
        """Says how this answer differs from the expected one, if it does."""
        if self == expected:
            return None
        if self.code != expected.code:
            return f"result code {self.code}, not {expected.code}"
        ours, theirs = dict(self.entries), dict(expected.entries)
        for dn, attributes in theirs.items():
            if dn not in ours:
                return f"{dn} is missing"
            if ours[dn] != attributes:
                return f"{dn} has other attributes"
        if extra := ours.keys() - theirs.keys():
            return f"{min(extra)} is extra"
        if len(self.entries) != len(expected.entries):
            return "an entry is repeated"
        return "other referrals" if self.entries == expected.entries else "entries in another order"


def _hash(attributes: Mapping[str, Sequence[bytes]]) -> int:
    """Leaves out the root DSE's clock, which may tick between the two sides."""
    kept = (item for item in attributes.items() if item[0] != "currentTime")
    return hash(frozenset((name, tuple(values)) for name, values in kept))
