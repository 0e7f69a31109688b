# SPDX-License-Identifier: LGPL-3.0-or-later
"""ldb-fast status. Its first line and its exit code are for monitoring systems."""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import ldb_fast
from ldb_fast import processes
from ldb_fast.reports import Partition, Status, TotalSaving

from . import prometheus
from .manage import add_json
from .text import count, duration, reasons, show, show_json, size, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output = parser.add_mutually_exclusive_group()
    add_json(output)
    output.add_argument("--prometheus", action="store_true", help="print Prometheus metrics")
    parser.add_argument("--reset", action="store_true", help="start the counts from zero first")
    parser.epilog = (
        "Exit codes: 0 accelerating, 1 warning, 2 switched off by a fault, "
        "3 not enabled or not readable."
    )


def run(args: argparse.Namespace) -> int:
    if args.reset:
        ldb_fast.reset_counters(args.url, args.configfile)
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
    for note in report["notes"]:
        yield f"note: {note}"
    if not report["partitions"]:
        return
    yield ""
    yield from table(
        ("FILE", "STATE", ">ENTRIES", ">INDEXES", ">CACHED", ">CACHE SIZE"),
        map(_partition_row, report["partitions"]),
    )
    yield ""
    for name, value in _facts(report):
        yield f"{name + ':':14}{value}"


def _partition_row(partition: Partition) -> list[str]:
    state: str = partition["state"]
    if state == "stock":
        return [Path(partition["path"]).name, state, *"----"]
    if state != "current" and partition["since"]:
        state += f" since {_local_time(partition['since'])}"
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
    if report["counters_since"]:
        yield "Since", _local_time(report["counters_since"])
    yield "Searches", "{base_searches:,} base, {scoped_searches:,} scoped".format(**counters)
    yield "Entries", "{entries_read:,} read, {entries_returned:,} returned".format(**counters)
    yield "By stock", reasons(report["fallbacks"]) or "none"
    if counters.get("shadow_searches"):
        yield "In shadow", f"{counters['shadow_searches']:,} searches left to stock"
    if report["saving"] and report["mode"] == "shadow":
        yield "Would save", _saving(report["saving"])
    yield (
        "Cache",
        "{hits:,} hits, {misses:,} misses, {evictions:,} evictions, {lock_waits:,} lock waits "
        "({long_lock_waits:,} over 20 ms)".format(**report["cache_counters"]),
    )
    yield (
        "Safety",
        "{checks:,} checked against stock, {mismatches:,} mismatches, {crashes:,} crashes, "
        "{repairs_started:,} repairs".format(**counters),
    )
    yield "Attached", _processes(report, attached=True) or "no other process"
    if unattached := _processes(report, attached=False):
        yield "Need restart", unattached
    if any(partition["state"] == "stock" for partition in report["partitions"]):
        yield "BIND", "named writes the DNS partitions as another user, so they are left to stock"
    yield "Level", str(report["level"])
    if report["samba_code"]:
        reviewed = f", reviewed as {report['reviewed']}" if report["reviewed"] else ""
        yield "Samba", " ".join(report["samba_code"]) + reviewed
    yield "Modules", " ".join(report["modules"])
    if (memory := report["memory"]) and memory["tmpfs_size"]:
        free, whole = size(memory["tmpfs_free"]), size(memory["tmpfs_size"])
        yield "Memory", f"{size(memory['used'])} in {memory['directory']}; {free} of {whole} free"
    yield "Logs", str(report["directory"])


def _saving(saving: TotalSaving) -> str:
    stock, ours = saving["stock_us"], saving["our_us"]
    saved = f"{duration(stock - ours)} ({1 - ours / stock:.0%})" if ours < stock else "nothing"
    text = (
        f"{saved} of stock's {duration(stock)} of CPU time; ldb-fast would take {duration(ours)}, "
        f"going by {count(saving['samples'], 'search', 'searches')}"
    )
    if saving["opening_us"]:
        text += f"; {duration(saving['opening_us'])} of the saving is in opening LDAP connections"
    if saving["unknown_us"]:
        text += f"; not known for another {duration(saving['unknown_us'])} of stock's"
    return text


def _processes(report: Status, attached: bool) -> str:
    return processes.summary(p for p in report["processes"] if p["attached"] == attached)


def _local_time(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
