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

from ldb_fast import Error, __version__

from .stats import Ratio

FORMAT = 2

BOUND = 1.1
"""No request may take more than this multiple of stock's time, or of an earlier build's."""

STOCK, OTHER_BUILD = "stock", "other build"

Kind = Literal["gain", "cost"]
"""A gain is the baseline's time over ours, and a cost is the inverse."""

_FORMAT_1_METHOD = (
    "Saved by ldb-fast 0.3.0 or older: ratios of medians, with Student's t intervals."
)


class BenchError(Error):
    """A benchmark cannot run. The message is one line."""


@dataclass(frozen=True)
class Timing:
    """Median seconds for one operation on each side, and the median of their paired ratios."""

    baseline: float
    ours: float
    gain: Ratio
    samples: int


@dataclass(frozen=True)
class Comparison:
    """One row of a table: the baseline and ldb-fast, taken in turn."""

    name: str
    """Its key. See `labels` for what a table shows."""
    way: str
    timing: Timing | None
    """None when there is a `failure`."""
    kind: Kind = "gain"
    hits: int | None = None
    note: str = ""
    failure: str | None = None
    """Why the times would mean nothing: a wrong answer, or the wrong path answered."""
    wall: Timing | None = None
    """Set when `timing` is the server's CPU time."""
    fast_path: bool | None = None
    """Whether it answered every search. Set where a fallback is no failure."""

    @property
    def ratio(self) -> Ratio | None:
        if self.timing is None:
            return None
        return self.timing.gain if self.kind == "gain" else self.timing.gain.inverse()

    @property
    def within_bound(self) -> bool | None:
        """Whether ours takes at most BOUND times the baseline's time. None if the samples
        leave it open, or there are none."""
        if self.timing is None:
            return None
        cost = self.timing.gain.inverse()
        return None if cost.low <= BOUND < cost.high else cost.high <= BOUND


@dataclass(frozen=True)
class Figure:
    """A quantity that is measured once, such as a size."""

    name: str
    value: float
    unit: str
    baseline: float | None = None
    note: str = ""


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
    baseline: str = STOCK
    ours: str = "ldb-fast"
    comparisons: list[Comparison] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def bounded(self) -> bool:
        """Whether BOUND applies to its rows."""
        return self.baseline in (STOCK, OTHER_BUILD)


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = models[0] if models else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Samba {samba.version}, ldb-fast {__version__}"


@dataclass
class Run:
    """The tables of one command."""

    tables: list[Table] = field(default_factory=list)
    machine: str = field(default_factory=_machine)
    date: str = field(default_factory=lambda: time.strftime("%Y-%m-%d"))

    @property
    def failed(self) -> bool:
        """Whether an answer was wrong or came by the wrong path."""
        return any(row.failure for table in self.tables for row in table.comparisons)

    def to_json(self) -> str:
        document = {"format": FORMAT, **dataclasses.asdict(self)}
        for table, written in zip(self.tables, document["tables"], strict=True):
            for row, fields in zip(table.comparisons, written["comparisons"], strict=True):
                fields["within_bound"] = row.within_bound if table.bounded else None
        return json.dumps(document, indent=1)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Run:
        """Reads what `to_json` wrote."""
        try:
            document = json.loads(Path(path).read_bytes())
            if document["format"] == 1:
                for table in document["tables"]:
                    _convert_format_1(table)
            elif document["format"] != FORMAT:
                raise ValueError(document["format"])
            tables = [_table(table) for table in document["tables"]]
            return cls(tables, document["machine"], document["date"])
        except OSError as error:
            raise BenchError(f"{path}: {error.strerror}; name a file that --save wrote") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(
                f"{path}: not results of this version of ldb-fast; make them with --save"
            ) from error


def _convert_format_1(table: dict[str, Any]) -> None:
    for row in (*table["comparisons"], *table["figures"]):
        for gone in ("goal", "limit", "met", "label"):
            row.pop(gone, None)
        if row.get("kind") == "same":
            row["kind"] = "cost"
    table["notes"] = [note for note in table["notes"] if not note.startswith("The targets are")]
    if table["comparisons"]:
        table["notes"].append(_FORMAT_1_METHOD)


def _table(fields: dict[str, Any]) -> Table:
    for row in fields["comparisons"]:
        row.pop("within_bound", None)
        for name in ("timing", "wall"):
            if row.get(name):
                row[name] = Timing(**row[name] | {"gain": Ratio(**row[name]["gain"])})
    parts: dict[str, Any] = {
        "comparisons": [Comparison(**row) for row in fields["comparisons"]],
        "figures": [Figure(**row) for row in fields["figures"]],
        "series": [Series(**row) for row in fields["series"]],
    }
    return Table(**fields | parts)
