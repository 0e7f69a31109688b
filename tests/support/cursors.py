# SPDX-License-Identifier: LGPL-3.0-or-later
"""One paged search, open on stock and on ldb-fast at once and turned a page at a time."""

from . import seeds
from .answers import Answer, difference, entries_difference
from .pair import DifferentAnswer, fallbacks


class Cursors:
    """Pages are compared entry by entry, unless their order is that of a tdb file's hash table."""

    def __init__(self, pair, search, size):
        self.pair = pair
        self.search = search
        self.size = size
        self.stock, self.fast = Answer(), Answer()
        self.cookies = [b"", b""]
        """The last ones that were not empty, so that a finished cursor can be tried again."""
        self.more = True

    def turn(self, search=None, size=None, fast_path=True):
        """Fetches the next page from both, and returns stock's."""
        search, size = search or self.search, self.size if size is None else size
        expected = self.pair.stock.page(search, size, self.cookies[0])
        with self.pair.counting() as grown:
            got = self.pair.fast.page(search, size, self.cookies[1])
        self.stock.in_hash_order |= expected.in_hash_order
        expected.in_hash_order = False
        found = difference(expected, got)
        # The sorts in these tests are on distinct values.
        if found is not None and not self.search.sort_attribute and self._is_in_hash_order():
            found = difference(*(_without_entries(page) for page in (expected, got)))
        self._report(found, f"page {len(self.stock.pages) + 1} of size {size}", search)
        if fast_path and expected.entries and not self.pair.only_narrows:
            # A first page that is not full may be sent at once.
            is_all = not self.cookies[0] and not expected.cookie and not search.sort_attribute
            is_ours = grown["paged_batches"] or (is_all and grown["direct_searches"] == 1)
            assert is_ours and not fallbacks(grown), (grown, str(search))

        for side, (total, page) in enumerate(((self.stock, expected), (self.fast, got))):
            total.extend(page)
            self.cookies[side] = page.cookie or self.cookies[side]
        self.more = bool(expected.cookie)
        return expected

    def finish(self, fast_path=True):
        """Turns the remaining pages, and returns all that stock gave."""
        while self.more:
            self.turn(fast_path=fast_path)
        found = entries_difference(self.stock.entries, self.fast.entries)
        self._report(found, "all the pages together", self.search)
        return self.stock

    def _is_in_hash_order(self):
        if self.pair.local_stock is not None:
            return self.pair.local_stock().ask(self.search).in_hash_order
        return self.stock.in_hash_order

    def _report(self, found, where, search):
        if found is not None:
            lines = (
                found,
                f"in {where}, as {self.pair.label}:",
                str(search),
                seeds.rerun_command(),
            )
            raise DifferentAnswer("\n  ".join(lines))


def _without_entries(page):
    return Answer(page.code, [], page.referrals, page.controls, page.pages)
