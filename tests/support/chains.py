# SPDX-License-Identifier: LGPL-3.0-or-later
"""The rule for nested-group searches, with stock asked entry by entry.

Stock gives up at the first hop that the caller cannot see. ldb-fast must return every entry that
stock matches in a base search of its own, and leave out every entry that stock rejects there.
Where that base search fails, the entry may be returned only if the filter holds whatever lies
behind the hidden hops. An entry that stock's own search lacks must be in an administrator's.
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

    def __init__(self, pair, administrator):
        self.pair = pair
        self.administrator = administrator
        self._links = {}
        self.left_to_stock = 0
        self.undecided = 0
        """How many entries stock could not decide by itself."""

    def check(self, search):
        """Asserts the rule and that a walk answered. Returns the DNs that ldb-fast gave."""
        stock = self.pair.stock
        with self.pair.counting() as grown:
            got = self.pair.fast.ask(search)
        whole = stock.ask(search)
        narrows = self.pair.only_narrows
        if narrows:  # Stock reads each hop, and an entry that it cannot judge is left out.
            del grown["fallback:level"]
        # A match can rest on an unreadable attribute only under a NOT.
        if fallbacks(grown) and "(!" in str(search.filter):
            self.left_to_stock += 1
            return self.pair.check_falls_back(search, "hidden_hop").dns
        expected = []
        for entry in stock.ask(search.but(filter="(objectClass=*)", page_size=None)).entries:
            one = Search(entry.dn, BASE, search.filter, (), search.controls)
            alone = stock.ask(one)
            self.undecided += alone.code != 0
            is_open = alone.code != 0 and not narrows
            if alone.entries or (is_open and self._holds(search.filter, entry.dn)):
                expected.append(entry)
            if entry.dn in got.dns and entry.dn not in whole.dns:
                # Stock gives up for an administrator too, at a link into the recycle bin.
                truth = self.administrator.stock.ask(one)
                assert truth.entries or truth.code, f"{entry.dn} admitted: {search}"
        found = f"result code {got.code}" if got.code else entries_difference(expected, got.entries)
        if found is None and not whole.code and sorted(whole.dns) == sorted(got.dns):
            found = self.pair.difference(search, whole, got)
        if found is not None:
            raise DifferentAnswer(f"{found}\n  as {self.pair.label}:\n    {search}")
        assert grown["chain_walks"] and not fallbacks(grown), (grown, str(search))
        return got.dns

    def _holds(self, tree, dn):
        """True, False, or None where a hidden hop leaves it open."""
        if isinstance(tree, Chain):
            reached = self._reachable(dn, tree.attribute)
            if tree.target in reached:
                return True
            hidden = any(self._visible_links(hop, tree.attribute) is None for hop in reached)
            return None if hidden else False
        if not isinstance(tree, Branch):
            return bool(self.pair.stock.ask(Search(dn, BASE, tree, ())).entries)
        parts = [self._holds(part, dn) for part in tree.parts]
        if tree.operator == "!":
            return None if parts[0] is None else not parts[0]
        decisive = tree.operator == "|"
        if decisive in parts:
            return decisive
        return None if None in parts else not decisive

    def _reachable(self, start, attribute):
        reached, waiting = set(), [start]
        while waiting:
            new = (self._visible_links(waiting.pop(), attribute) or set()) - reached
            reached |= new
            waiting += new
        return reached

    def _visible_links(self, dn, attribute):
        """None for an entry that the caller can't see."""
        if (dn, attribute) not in self._links:
            entries = self.pair.stock.ask(Search(dn, BASE, attrs=(attribute,))).entries
            self._links[dn, attribute] = (
                {value.decode() for value in entries[0].values(attribute)} if entries else None
            )
        return self._links[dn, attribute]
