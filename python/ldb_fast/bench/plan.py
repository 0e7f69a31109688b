# SPDX-License-Identifier: LGPL-3.0-or-later
"""What to measure, and how hard."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ldb_fast import levels
from ldb_fast.reports import Level

from .measure import Effort

SKIP_MODULES = "ldb_fast:skip modules"


@dataclass(frozen=True)
class Plan:
    rows: tuple[str, ...] = ()
    """Empty for all of them, as is `ways`."""
    ways: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    """Modules to leave out of ldb-fast's side."""
    samples: int = Effort.samples
    budget: float | None = None
    """Seconds for a row, in place of each suite's own allowance."""
    seed: int = 1
    notify: Callable[[str], None] = lambda doing: None
    """Told what is being done."""
    against: str | None = None
    """A folder with another build of the plug-in, which takes stock's place."""
    tries: int = 600
    """How many random searches the slow suite tries."""
    cases: tuple[int, ...] = ()
    """When set, the slow suite runs just the searches with these numbers."""
    level: Level | None = None
    """By default a generated DC has the full level, and a copy has its original's."""

    def wants(self, row: str, way: str | None = None) -> bool:
        if self.rows and row not in self.rows:
            return False
        return way is None or not self.ways or way in self.ways

    def effort(self, budget: float = Effort.budget) -> Effort:
        return Effort(self.samples, budget if self.budget is None else self.budget)

    @property
    def settings(self) -> dict[str, str]:
        settings = {SKIP_MODULES: " ".join(self.without)} if self.without else {}
        if self.level is not None:
            name, _, value = levels.option(self.level).partition("=")
            settings[name] = value
        return settings

    @property
    def allows_fallbacks(self) -> bool:
        """Whether it asks for a setup in which stock is meant to answer some searches."""
        return bool(self.without) or self.level == "narrow"
