# SPDX-License-Identifier: LGPL-3.0-or-later
"""A search, its answer, and what counts as a difference between two answers."""

import dataclasses
from collections import Counter
from dataclasses import dataclass, field

import ldb

from .filters import as_filter

BASE, ONE, SUB = ldb.SCOPE_BASE, ldb.SCOPE_ONELEVEL, ldb.SCOPE_SUBTREE


@dataclass(frozen=True)
class Search:
    base: str | None
    scope: int = SUB
    filter: object = "(objectClass=*)"
    attrs: tuple | None = None
    controls: tuple = ()
    """In ldb's notation, such as "show_deleted:1"."""
    page_size: int | None = None
    """When set, the answer is all the pages together."""
    for_stock: bool = False
    """The base or a control is one that ldb-fast may leave to stock."""

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    @property
    def may_fall_back(self):
        return self.for_stock or as_filter(self.filter).for_stock

    @property
    def sort_attribute(self):
        sorts = [control for control in self.controls if control.startswith("server_sort:")]
        return sorts[0].split(":")[3] if sorts else None

    def simpler(self):
        """Yields searches that leave out one part of this one."""
        if self.page_size is not None:
            yield self.but(page_size=None)
        for name in ("controls", "attrs"):
            items = tuple(getattr(self, name) or ())
            for at in range(len(items)):
                yield self.but(**{name: items[:at] + items[at + 1 :]})
        for smaller in as_filter(self.filter).simpler():
            yield self.but(filter=smaller)

    def __str__(self):
        attrs = None if self.attrs is None else list(self.attrs)
        arguments = (self.base, self.scope, str(self.filter), attrs, list(self.controls) or None)
        paging = f"  # in pages of {self.page_size}" if self.page_size else ""
        return f"ldb_fast.search(db, {', '.join(map(repr, arguments))}){paging}"


@dataclass(frozen=True)
class Entry:
    dn: str
    attributes: tuple
    """Pairs of a name and its values, both in the order received."""

    @classmethod
    def from_message(cls, message):
        names = message.keys()[1:]  # the first is "dn"
        values = (tuple(map(bytes, element)) for element in message.elements())
        attributes = tuple(zip(names, values, strict=True))
        return cls(message.dn.extended_str(1), attributes)

    def values(self, attribute):
        wanted = attribute.lower()
        return next((values for name, values in self.attributes if name.lower() == wanted), ())

    def text(self, attribute):
        return self.values(attribute)[0].decode()


@dataclass
class Answer:
    code: int = 0
    entries: list = field(default_factory=list)
    referrals: list = field(default_factory=list)
    controls: list = field(default_factory=list)
    """Response controls other than paging."""
    pages: list = field(default_factory=list)
    """For each page: whether a cookie came with it, and the size estimate if it is known."""
    cookie: bytes = b""
    view: str = field(default="", compare=False)
    """The context id of a virtual list view."""
    error: str = field(default="", compare=False)

    @property
    def dns(self):
        return [entry.dn for entry in self.entries]

    def extend(self, page):
        self.code, self.cookie, self.error = page.code, page.cookie, page.error
        for name in ("entries", "referrals", "controls", "pages"):
            getattr(self, name).extend(getattr(page, name))


def difference(stock, fast, sort_attribute=None):
    """Describes the first difference that the promises forbid, or returns None."""
    if stock.code != fast.code:
        return f"result code: stock {stock.code}, ldb-fast {fast.code}"
    if stock.code != 0:
        return None
    for name in ("referrals", "controls", "pages"):
        expected, got = getattr(stock, name), getattr(fast, name)
        if expected != got:
            return f"{name}: stock {_short(expected)}, ldb-fast {_short(got)}"
    found = entries_difference(stock.entries, fast.entries)
    if found is None and sort_attribute is not None:
        expected, got = (_sort_keys(answer, sort_attribute) for answer in (stock, fast))
        if expected != got:
            return f"order by {sort_attribute}: stock {_short(expected)}, ldb-fast {_short(got)}"
    return found


def error_difference(stock, fast):
    """Where aclread refuses a base, acl_memo gives its code but not its words."""
    if stock.error == fast.error or stock.error.startswith(("acl_read:", "dsdb_access:")):
        return None
    return f"error: stock {stock.error!r}, ldb-fast {fast.error!r}"


def entries_difference(stock, fast):
    expected, got = Counter(stock), Counter(fast)
    missing, extra = list(expected - got), list(got - expected)
    for entry in missing:
        for other in extra:
            if other.dn == entry.dn:
                return f"{entry.dn}: {_attribute_difference(entry, other)}"
    if not missing and not extra:
        return None
    return (
        f"stock gave {len(stock)} entries and ldb-fast {len(fast)}; "
        f"only stock: {_short([entry.dn for entry in missing])}; "
        f"only ldb-fast: {_short([entry.dn for entry in extra])}"
    )


def _attribute_difference(stock, fast):
    expected, got = ([name for name, _ in entry.attributes] for entry in (stock, fast))
    if expected != got:
        return f"attributes: stock {expected}, ldb-fast {got}"
    ours, theirs = next(
        pair for pair in zip(fast.attributes, stock.attributes, strict=True) if pair[0] != pair[1]
    )
    return f"{ours[0]}: stock {_short(theirs[1])}, ldb-fast {_short(ours[1])}"


def _sort_keys(answer, attribute):
    """Entries with equal keys are ties, and may come in any order."""
    return [[value.upper() for value in entry.values(attribute)[:1]] for entry in answer.entries]


def _short(value):
    text = repr(value)
    return text if len(text) <= 600 else text[:600] + "..."
