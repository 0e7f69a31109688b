# SPDX-License-Identifier: LGPL-3.0-or-later
"""What a benchmark found, and its JSON form."""

from __future__ import annotations

import dataclasses
import json
import os
import platform
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import samba

from ldb_fast import Error

from .stats import Ratio

FORMAT = 1

Kind = Literal["gain", "cost", "same"]
"""A gain is the baseline's time over ours, and a cost is the inverse. "same" is a cost
that must show no difference in either direction."""


class BenchError(Error):
    """A benchmark cannot run. The message is one line."""


@dataclass(frozen=True)
class Timing:
    """Median seconds for one operation on each side."""

    baseline: float
    ours: float
    gain: Ratio
    samples: int


@dataclass(frozen=True)
class Comparison:
    """One row of a table: the baseline and ldb-fast, taken in turn."""

    name: str
    way: str
    timing: Timing | None
    """None when there is a `failure`."""
    kind: Kind = "gain"
    goal: float | None = None
    """The least gain, or the greatest cost. A goal of 1 means "not shown to be slower"."""
    hits: int | None = None
    note: str = ""
    failure: str | None = None
    """Why the times would mean nothing: a wrong answer, or the wrong path answered."""
    wall: Timing | None = None
    """Set when `timing` is the server's CPU time."""
    fast_path: bool | None = None
    """Whether it answered every search. Set where a fallback is no failure."""
    label: str = ""
    """Plain words to show in place of the name."""

    @property
    def ratio(self) -> Ratio | None:
        if self.timing is None:
            return None
        return self.timing.gain if self.kind == "gain" else self.timing.gain.inverse()

    @property
    def met(self) -> bool | None:
        """None when the row has no goal."""
        ratio = self.ratio
        if ratio is None:
            return False
        if self.kind == "same":
            return not ratio.differs
        if self.goal is None:
            return None
        if self.goal == 1 and not ratio.differs:
            return True
        if self.kind == "gain":
            return ratio.differs and ratio.value >= self.goal
        return ratio.value <= self.goal


@dataclass(frozen=True)
class Figure:
    """A quantity that is measured once, such as a size."""

    name: str
    value: float
    unit: str
    baseline: float | None = None
    limit: float | None = None
    note: str = ""

    @property
    def met(self) -> bool | None:
        return None if self.limit is None else self.value <= self.limit


@dataclass(frozen=True)
class Series:
    """Resident megabytes after each round of a soak."""

    side: str
    allocator: str
    megabytes: list[float]


@dataclass
class Table:
    """The findings of one suite."""

    suite: str
    title: str
    baseline: str = "stock"
    ours: str = "ldb-fast"
    comparisons: list[Comparison] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = models[0] if models else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Samba {samba.version}"


@dataclass
class Run:
    """The tables of one command."""

    tables: list[Table] = field(default_factory=list)
    machine: str = field(default_factory=_machine)
    date: str = field(default_factory=lambda: time.strftime("%Y-%m-%d"))

    @property
    def failed(self) -> bool:
        """Whether an answer was wrong or came by the wrong path. A missed goal is not that."""
        return any(row.failure for table in self.tables for row in table.comparisons)

    def to_json(self) -> str:
        document = {"format": FORMAT, **dataclasses.asdict(self)}
        for table, written in zip(self.tables, document["tables"], strict=True):
            for row, fields in zip(table.comparisons, written["comparisons"], strict=True):
                fields["met"] = row.met
            for figure, fields in zip(table.figures, written["figures"], strict=True):
                fields["met"] = figure.met
        return json.dumps(document, indent=1)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Run:
        """Reads what `to_json` wrote."""
        try:
            document = json.loads(Path(path).read_bytes())
            if document["format"] != FORMAT:
                raise ValueError(document["format"])
            tables = [_table(table) for table in document["tables"]]
            return cls(tables, document["machine"], document["date"])
        except OSError as error:
            raise BenchError(f"{path}: {error.strerror}; name a file that --save wrote") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(
                f"{path}: not results of this version of ldb-fast; make them with --save"
            ) from error


def _table(fields: dict[str, Any]) -> Table:
    for row in (*fields["comparisons"], *fields["figures"]):
        del row["met"]
        for name in ("timing", "wall"):
            if row.get(name):
                row[name] = Timing(**row[name] | {"gain": Ratio(**row[name]["gain"])})
    parts: dict[str, Any] = {
        "comparisons": [Comparison(**row) for row in fields["comparisons"]],
        "figures": [Figure(**row) for row in fields["figures"]],
        "series": [Series(**row) for row in fields["series"]],
    }
    return Table(**fields | parts)
