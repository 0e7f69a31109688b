# SPDX-License-Identifier: LGPL-3.0-or-later
"""The rule for nested-group searches, with stock asked entry by entry.

Stock gives up at the first hop that the caller cannot see. ldb-fast must return every entry that
stock matches in a base search of its own, and leave out every entry that stock rejects there.
Where that base search fails, the entry may be returned only if the filter holds over the links
that stock shows to this caller.
"""

from dataclasses import dataclass

from . import filters
from .answers import BASE, Search, entries_difference
from .filters import Branch
from .pair import DifferentAnswer, fallbacks


@dataclass(frozen=True)
class Chain:
    attribute: str
    target: str
    spelling: str | None = None
    for_stock = False

    def __str__(self):
        return filters.in_chain(self.attribute, self.spelling or self.target)

    def simpler(self):
        return ()


class Oracle:
    """Remembers the links that it has read, so make a new one after a write."""

    def __init__(self, pair):
        self.pair = pair
        self._links = {}
        self.undecided = 0
        """How many entries stock could not decide by itself."""

    def check(self, search):
        """Asserts the rule and that a walk answered. Returns the DNs that ldb-fast gave."""
        stock = self.pair.stock
        with self.pair.counting() as grown:
            got = self.pair.fast.ask(search)
        expected = []
        for entry in stock.ask(search.but(filter="(objectClass=*)", page_size=None)).entries:
            alone = stock.ask(Search(entry.dn, BASE, search.filter, (), search.controls))
            self.undecided += alone.code != 0
            allowed = (
                alone.code != 0 and entry.dn in got.dns and self._holds(search.filter, entry.dn)
            )
            if alone.entries or allowed:
                expected.append(entry)
        found = f"result code {got.code}" if got.code else entries_difference(expected, got.entries)
        if found is not None:
            raise DifferentAnswer(f"{found}\n  as {self.pair.label}:\n    {search}")
        if self.pair.only_narrows:  # Stock reads each hop.
            del grown["fallback:level"]
        assert grown["chain_walks"] and not fallbacks(grown), (grown, str(search))
        return got.dns

    def _holds(self, tree, dn):
        if isinstance(tree, Chain):
            return tree.target in self._reachable(dn, tree.attribute)
        if isinstance(tree, Branch):
            parts = [self._holds(part, dn) for part in tree.parts]
            return {"&": all(parts), "|": any(parts), "!": not parts[0]}[tree.operator]
        return bool(self.pair.stock.ask(Search(dn, BASE, tree, ())).entries)

    def _reachable(self, start, attribute):
        reached, waiting = set(), [start]
        while waiting:
            new = self._visible_links(waiting.pop(), attribute) - reached
            reached |= new
            waiting += new
        return reached

    def _visible_links(self, dn, attribute):
        if (dn, attribute) not in self._links:
            entries = self.pair.stock.ask(Search(dn, BASE, attrs=(attribute,))).entries
            values = entries[0].values(attribute) if entries else ()
            self._links[dn, attribute] = {value.decode() for value in values}
        return self._links[dn, attribute]
