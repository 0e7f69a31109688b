# SPDX-License-Identifier: LGPL-3.0-or-later
"""A status in Prometheus's text format."""

from __future__ import annotations

import itertools
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path

from ldb_fast import Health
from ldb_fast.reports import Latency, Level, Partition, State, Status
from ldb_fast.terminal import printable

Sample = tuple[dict[str, str], int]

_COUNTER_HELP = {
    "base_searches": "Backend searches of one entry that ldb-fast answered.",
    "scoped_searches": "One-level and subtree backend searches that ldb-fast answered.",
    "entries_read": "Candidate entries read.",
    "entries_returned": "Entries returned by the backend.",
    "unlocked_searches": "Searches answered without taking the database's file locks.",
    "acl_memo_searches": "Searches that used remembered access verdicts.",
    "acl_probes": "Access verdicts asked of Samba.",
    "paged_batches": "Pages fetched in one request.",
    "operational_searches": "Searches whose constructed attributes ldb-fast made.",
    "direct_searches": "Searches that skipped those of Samba's modules with nothing to do.",
    "routed_searches": "Searches sent straight to their partition's file.",
    "remembered_searches": "Searches for a new connection's records, answered from memory.",
    "sorted_searches": "Searches that ldb-fast sorted in the backend.",
    "narrowed_searches": "Searches whose candidates ldb-fast proposed, and Samba's backend judged.",
    "shadow_searches": "Backend searches that stock answered because of shadow mode.",
    "token_walks": "Group expansions for tokenGroups.",
    "chain_walks": "Group expansions for the in-chain matching rule.",
    "checks": "Answers compared with stock's.",
    "partial_checks": "Checks of a sample of a costly search's hits and misses.",
    "mismatches": "Answers that were unlike stock's.",
    "crashes": "Crashes inside the plug-in.",
    "repairs_started": "Background repairs started.",
}

_CACHE_METRICS = (
    ("size", "cache_size_bytes", "The entry cache's limit."),
    ("used", "cache_used_bytes", "Shared memory that the entry cache uses."),
    ("hits", "cache_hits_total", "Entries found in the cache."),
    ("misses", "cache_misses_total", "Entries not found in the cache."),
    ("evictions", "cache_evictions_total", "Entries dropped to make room."),
    ("lock_waits", "cache_lock_waits_total", "Waits for a cache lock."),
    ("long_lock_waits", "cache_long_lock_waits_total", "Waits of over 20 ms for a cache lock."),
)

_HISTOGRAMS = (
    ("search", "search_duration_seconds", "Time of each search, from the top of the module stack."),
    ("held", "transaction_duration_seconds", "Time that each transaction held the database."),
    ("waited", "transaction_wait_seconds", "Time that each transaction waited for the database."),
)


def metrics(report: Status) -> Iterator[str]:
    for name, summary, samples in _families(report):
        lines = [
            f"ldb_fast_{name}{_labels({'database': report['path'], **labels})} {value:d}"
            for labels, value in samples
        ]
        if lines:
            yield f"# HELP ldb_fast_{name} {summary}"
            yield f"# TYPE ldb_fast_{name} {'counter' if name.endswith('_total') else 'gauge'}"
            yield from lines
    if report["latency"] and report["latency"]["services"]:
        yield from _histograms(report["path"], report["latency"])


def _histograms(path: str, latency: Latency) -> Iterator[str]:
    bounds = [*(f"{bound / 1e6:g}" for bound in latency["bounds_us"]), "+Inf"]
    for key, name, summary in _HISTOGRAMS:
        yield f"# HELP ldb_fast_{name} {summary}"
        yield f"# TYPE ldb_fast_{name} histogram"
        for service, histograms in latency["services"].items():
            labels = {"database": path, "service": service}
            counts = histograms[key]["counts"]
            for bound, so_far in zip(bounds, itertools.accumulate(counts), strict=True):
                yield f"ldb_fast_{name}_bucket{_labels({**labels, 'le': bound})} {so_far}"
            yield f"ldb_fast_{name}_sum{_labels(labels)} {histograms[key]['total_us'] / 1e6:.6f}"
            yield f"ldb_fast_{name}_count{_labels(labels)} {sum(counts)}"


def _labels(labels: dict[str, str]) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\""})
    pairs = (f'{name}="{printable(value).translate(escapes)}"' for name, value in labels.items())
    return "{" + ",".join(pairs) + "}"


def _families(report: Status) -> Iterator[tuple[str, str, Iterable[Sample]]]:
    health = Health[report["health"].upper()]
    attached = [process["attached"] for process in report["processes"]]
    yield "health", "0 ok, 1 warning, 2 critical, 3 not enabled.", [({}, health)]
    yield "enabled", "Whether the database is enabled.", [({}, report["enabled"])]
    yield "accelerating", "Whether every process is sped up.", [({}, report["accelerating"])]
    yield (
        "processes",
        "Processes that have the database open.",
        [({"attached": "yes"}, attached.count(True)), ({"attached": "no"}, attached.count(False))],
    )
    yield (
        "level",
        "1 for the lowest level that a running process has: narrow, or full with the bypasses.",
        [({"level": level}, report["level"] == level) for level in typing.get_args(Level)],
    )
    reasons = [out["reason"] for out in report["left_out"]]
    yield (
        "modules_left_out",
        "Modules that stay out since Samba's code is not accepted, or its stack not known.",
        [({"reason": reason}, reasons.count(reason)) for reason in ("code", "stack")],
    )
    for name, value in report["counters"].items():
        yield f"{name}_total", _COUNTER_HELP.get(name, f"The {name} counter."), [({}, value)]
    yield (
        "fallbacks_total",
        "Backend searches that stock answered.",
        [({"reason": reason}, value) for reason, value in report["fallbacks"].items()],
    )
    yield from _partition_families(report["partitions"])


def _partition_families(partitions: list[Partition]) -> Iterator[tuple[str, str, Iterable[Sample]]]:
    parts = [({"partition": Path(part["path"]).name}, part) for part in partitions]
    yield (
        "store_state",
        "1 for the state that the partition's index is in.",
        [
            ({**labels, "state": state}, part["state"] == state)
            for labels, part in parts
            for state in typing.get_args(State)
        ],
    )
    yield (
        "store_state_timestamp_seconds",
        "When the index got its state.",
        [(labels, part["since"]) for labels, part in parts if part["since"]],
    )
    yield "store_entries", "Entries indexed.", [(labels, part["entries"]) for labels, part in parts]
    yield "store_bytes", "Memory used.", [(labels, p["store_bytes"]) for labels, p in parts]
    caches = [(labels, typing.cast("dict[str, int]", p["cache"])) for labels, p in parts]
    for field, name, summary in _CACHE_METRICS:
        yield name, summary, [(labels, cache[field]) for labels, cache in caches if cache]
