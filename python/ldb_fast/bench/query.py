# SPDX-License-Identifier: LGPL-3.0-or-later
"""A search as a client sends it, and its answer in a form that can be compared."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ldb_fast.answers import Answer, Entry

# ldb and LDAP number the scopes alike.
BASE, ONE_LEVEL, SUBTREE = 0, 1, 2

VLV_WINDOW = 50

# These differ between any two reads: the root DSE's time, and a gMSA's password blob.
_FROM_THE_CLOCK = ("currenttime", "msds-managedpassword")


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


def answer_of(
    query: Query,
    entries: Iterable[tuple[str, Mapping[str, Sequence[bytes]]]],
    referrals: Iterable[str],
) -> Answer:
    """Reduces each entry to its DN and a hash, which keeps the order of values.

    A client can't tell whether stock scanned a tdb file, so only a sort's order counts.
    """
    hashed = [Entry(dn, (("an attribute", (_hash(attributes),)),)) for dn, attributes in entries]
    return Answer(0, hashed if query.sort_by else sorted(hashed), sorted(referrals))


def _hash(attributes: Mapping[str, Sequence[bytes]]) -> bytes:
    kept = (item for item in attributes.items() if item[0].lower() not in _FROM_THE_CLOCK)
    number = hash(frozenset((name, tuple(values)) for name, values in kept))
    return number.to_bytes(8, signed=True)
