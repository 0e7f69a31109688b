# SPDX-License-Identifier: LGPL-3.0-or-later
"""A search. Its answer, and what counts as a difference, are those of `accept`."""

import dataclasses
from dataclasses import dataclass

import ldb

from ldb_fast.answers import Answer, Entry, difference, entries_difference

from .filters import as_filter

__all__ = ["Answer", "Entry", "difference", "entries_difference"]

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


def error_difference(stock, fast):
    """Where aclread refuses a base, acl_memo gives its code but not its words."""
    if stock.error == fast.error or stock.error.startswith(("acl_read:", "dsdb_access:")):
        return None
    return f"error: stock {stock.error!r}, ldb-fast {fast.error!r}"
