# SPDX-License-Identifier: LGPL-3.0-or-later
"""ldb-fast status. Its first line and its exit code are for monitoring systems."""

from __future__ import annotations

import argparse
import collections
import time
from collections.abc import Iterator
from pathlib import Path

import ldb_fast
from ldb_fast.reports import Partition, Status

from . import prometheus
from .manage import add_json
from .text import reasons, show, show_json, size, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output = parser.add_mutually_exclusive_group()
    add_json(output)
    output.add_argument("--prometheus", action="store_true", help="print Prometheus metrics")
    parser.epilog = (
        "Exit codes: 0 accelerating, 1 warning, 2 switched off by a fault, "
        "3 not enabled or not readable."
    )


def run(args: argparse.Namespace) -> int:
    report = ldb_fast.status(args.url, args.configfile)
    if args.json:
        show_json(report)
    elif args.prometheus:
        show(prometheus.metrics(report))
    else:
        show(_lines(report))
    return ldb_fast.Health[report["health"].upper()]


def _lines(report: Status) -> Iterator[str]:
    for problem in report["problems"] or [f"{report['path']}: accelerating"]:
        yield f"{report['health'].upper()}: {problem}"
    if not report["partitions"]:
        return
    yield ""
    yield from table(
        ("FILE", "STATE", ">ENTRIES", ">ON DISK", ">IN MEMORY", ">CACHE SIZE"),
        map(_partition_row, report["partitions"]),
    )
    yield ""
    for name, value in _facts(report):
        yield f"{name + ':':14}{value}"


def _partition_row(partition: Partition) -> list[str]:
    state: str = partition["state"]
    if state != "current" and partition["since"]:
        state += time.strftime(" since %Y-%m-%d %H:%M:%S", time.localtime(partition["since"]))
    cache = partition["cache"]
    return [
        Path(partition["path"]).name,
        state,
        f"{partition['entries']:,}",
        size(partition["store_bytes"]),
        *((size(cache["used"]), size(cache["size"])) if cache else ("-", "-")),
    ]


def _facts(report: Status) -> Iterator[tuple[str, str]]:
    counters = report["counters"]
    yield "Searches", "{base_searches:,} base, {scoped_searches:,} scoped".format(**counters)
    yield "Entries", "{entries_read:,} read, {entries_returned:,} returned".format(**counters)
    yield "By stock", reasons(report["fallbacks"]) or "none"
    if caches := [partition["cache"] for partition in report["partitions"] if partition["cache"]]:
        yield (
            "Cache",
            f"{sum(cache['hits'] for cache in caches):,} hits, "
            f"{sum(cache['misses'] for cache in caches):,} misses, "
            f"{sum(cache['evictions'] for cache in caches):,} evictions, "
            f"{sum(cache['lock_waits'] for cache in caches):,} lock waits "
            f"({sum(cache['long_lock_waits'] for cache in caches):,} over 20 ms)",
        )
    yield (
        "Safety",
        "{checks:,} checked against stock, {mismatches:,} mismatches, {crashes:,} crashes, "
        "{repairs_started:,} repairs".format(**counters),
    )
    yield "Attached", _processes(report, attached=True) or "no other process"
    if unattached := _processes(report, attached=False):
        yield "Need restart", unattached
    yield "Modules", " ".join(report["modules"])
    yield "Folder", str(report["directory"])


def _processes(report: Status, attached: bool) -> str:
    pids = collections.defaultdict(list)
    for process in report["processes"]:
        if process["attached"] == attached:
            pids[process["name"]].append(str(process["pid"]))
    return ", ".join(f"{name} ({' '.join(group)})" for name, group in pids.items())
