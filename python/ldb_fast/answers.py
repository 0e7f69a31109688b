# SPDX-License-Identifier: LGPL-3.0-or-later
"""The answer to a search, and how one differs from stock's. No text here shows a value."""

from __future__ import annotations

import dataclasses
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import ldb

Values = tuple[bytes, ...]


class Entry(NamedTuple):
    dn: str
    attributes: tuple[tuple[str, Values], ...] = ()
    """Pairs of a name and its values, both in the order received."""

    @classmethod
    def from_message(cls, message: ldb.Message) -> Entry:
        names = message.keys()[1:]  # the first is "dn"
        values = (tuple(map(bytes, element)) for element in message.elements())
        return cls(message.dn.extended_str(1), tuple(zip(names, values, strict=True)))

    def values(self, attribute: str) -> Values:
        wanted = attribute.lower()
        return next((values for name, values in self.attributes if name.lower() == wanted), ())

    def text(self, attribute: str) -> str:
        return self.values(attribute)[0].decode()


@dataclass
class Answer:
    code: int = 0
    entries: list[Entry] = field(default_factory=list)
    referrals: list[str] = field(default_factory=list)
    controls: list[object] = field(default_factory=list)
    """Response controls other than paging."""
    pages: list[object] = field(default_factory=list)
    """What the client can tell of each page, such as its size."""
    cookie: bytes = b""
    view: str = field(default="", compare=False)
    """The context id of a virtual list view."""
    error: str = field(default="", compare=False)
    in_hash_order: bool = field(default=False, compare=False)
    """Stock scanned a tdb file for it, so its order follows nothing in the directory."""

    @property
    def dns(self) -> list[str]:
        return [entry.dn for entry in self.entries]

    def extend(self, page: Answer) -> None:
        self.code, self.cookie, self.error = page.code, page.cookie, page.error
        self.in_hash_order |= page.in_hash_order
        for name in ("entries", "referrals", "controls", "pages"):
            getattr(self, name).extend(getattr(page, name))


def difference(stock: Answer, ours: Answer, sort_attribute: str | None = None) -> str | None:
    """Describes the first difference that the promises forbid, or returns None."""
    if stock.code != ours.code:
        return f"result code {ours.code} in place of {stock.code}"
    if stock.code != 0:
        return None
    if stock.entries != ours.entries:
        if found := entries_difference(stock.entries, ours.entries):
            return found
        if not stock.in_hash_order:
            got, expected = next(p for p in zip(ours.dns, stock.dns, strict=True) if p[0] != p[1])
            return f"the entries come in another order: {got} in place of {expected}"
        # A sort leaves ties in an order that depends on the one that it was given.
        if sort_attribute and _keys(stock, sort_attribute) != _keys(ours, sort_attribute):
            return f"the entries are not in the order of {sort_attribute}"
    for name in ("referrals", "controls", "pages"):
        if getattr(stock, name) != getattr(ours, name):
            return f"the {name} differ"
    return None


def entries_difference(stock: list[Entry], ours: list[Entry]) -> str | None:
    """The same for entries in any order."""
    expected, got = Counter(stock), Counter(ours)
    extra = {entry.dn: entry for entry in got - expected}
    for entry in expected - got:
        if entry.dn not in extra:
            return f"only stock returns {entry.dn}"
        return _attribute_difference(entry, extra[entry.dn])
    for dn, entry in extra.items():
        return f"{dn} is repeated" if entry in expected else f"only ldb-fast returns {dn}"
    return None


def without_moving_values(before: Answer, ours: Answer, after: Answer) -> tuple[Answer, Answer]:
    """Returns stock's answer and ours, less the values that depend on the clock or on chance.

    Those are the ones in which stock's answers from before and after ours differ, such as a
    gMSA's msDS-ManagedPassword, or the flag of a lockout that has just ended.
    """
    later = {entry.dn: entry for entry in after.entries}
    moving = {
        (entry.dn, name)
        for entry in before.entries
        for name, values in entry.attributes
        if entry.dn in later and later[entry.dn].values(name) != values
    }

    def steady(answer: Answer) -> Answer:
        entries = [
            Entry(dn, tuple((name, () if (dn, name) in moving else v) for name, v in attributes))
            for dn, attributes in answer.entries
        ]
        return dataclasses.replace(answer, entries=entries)

    return steady(before), steady(ours)


def _attribute_difference(stock: Entry, ours: Entry) -> str:
    for pair in (*stock.attributes, *ours.attributes):
        if (pair in stock.attributes) != (pair in ours.attributes):
            return f"{pair[0]} of {stock.dn} differs"
    return f"the attributes of {stock.dn} come in another order"


def _keys(answer: Answer, attribute: str) -> list[list[bytes]]:
    return [[value.upper() for value in entry.values(attribute)[:1]] for entry in answer.entries]
