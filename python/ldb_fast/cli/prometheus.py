# SPDX-License-Identifier: LGPL-3.0-or-later
"""A status in Prometheus's text format."""

from __future__ import annotations

import itertools
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import samba

from ldb_fast import Health, __version__
from ldb_fast.health import unplanned_problems
from ldb_fast.reports import Level, Partition, State, Status
from ldb_fast.terminal import printable

Sample = tuple[dict[str, str], float]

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
    "remembered_searches": "Lookups by Samba's own servers that got a remembered answer.",
    "reused_contexts": "LDAP connections, binds and RPC handles that opened no database.",
    "schema_texts": "Reads of CN=Aggregate that got the remembered text.",
    "guids_elsewhere": "Searches for a link's GUID that skipped a partition without it.",
    "sorted_searches": "Searches that ldb-fast sorted in the backend.",
    "narrowed_searches": "Searches whose candidates ldb-fast proposed, and Samba's backend judged.",
    "shadow_searches": "Backend searches that stock answered because of shadow mode.",
    "token_walks": "Group expansions for tokenGroups.",
    "chain_walks": "Group expansions for the in-chain matching rule.",
    "checks": "Answers compared with stock's.",
    "partial_checks": "Checks of a sample of a costly search's hits and misses.",
    "mismatches": "Answers that were unlike stock's.",
    "crashes": "Server processes that crashed or were killed during a request.",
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


def metrics(report: Status) -> list[str]:
    from prometheus_client import exposition  # Slow to import, and only this needs it.

    text: bytes = exposition.generate_latest(_Collector(report))
    return text.decode().splitlines()


class _Collector:
    def __init__(self, report: Status) -> None:
        self._report = report

    def collect(self) -> Iterator[Any]:
        from prometheus_client import core

        path, latency = printable(self._report["path"]), self._report["latency"]
        for name, summary, samples in _families(self._report):
            kind = core.CounterMetricFamily if name.endswith("_total") else core.GaugeMetricFamily
            family = kind(f"ldb_fast_{name}", summary)
            for labels, value in samples:
                shown = {key: printable(text) for key, text in labels.items()}
                family.add_sample(f"ldb_fast_{name}", {"database": path, **shown}, value)
            if family.samples:
                yield family
        if not latency or not latency["services"]:
            return
        bounds = [*(f"{bound / 1e6:g}" for bound in latency["bounds_us"]), "+Inf"]
        for key, name, summary in _HISTOGRAMS:
            times = core.HistogramMetricFamily(
                f"ldb_fast_{name}", summary, labels=("database", "service")
            )
            for service, histograms in latency["services"].items():
                counts = itertools.accumulate(histograms[key]["counts"])
                buckets = list(zip(bounds, counts, strict=True))
                times.add_metric((path, service), buckets, histograms[key]["total_us"] / 1e6)
            yield times


def _families(report: Status) -> Iterator[tuple[str, str, Iterable[Sample]]]:
    health = Health[report["health"].upper()]
    attached = [process["attached"] for process in report["processes"]]
    yield "health", "0 ok, 1 warning, 2 critical, 3 not enabled.", [({}, health)]
    yield (
        "problems",
        "Problems that status lists, apart from shadow mode that was asked for.",
        [({}, len(unplanned_problems(report)))],
    )
    yield (
        "build_info",
        "The installed versions of ldb-fast and Samba.",
        [({"version": __version__, "samba_version": samba.version}, 1)],
    )
    yield "shadow", "Whether any process is in shadow mode.", [({}, report["mode"] == "shadow")]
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
    saving = report["saving"]
    times = (saving["stock_us"], saving["our_us"], saving["unknown_us"]) if saving else (0, 0, 0)
    sides = zip(("stock", "ldb-fast", "unknown"), times, strict=True)
    yield (
        "shadow_cpu_seconds_total",
        "CPU time in shadow mode: stock's, our estimate for the same, and stock's with none.",
        [({"side": side}, microseconds / 1e6) for side, microseconds in sides],
    )
    if (memory := report["memory"]) and memory["tmpfs_size"]:
        yield "memory_bytes", "Memory used by all derived files.", [({}, memory["used"])]
        yield "tmpfs_size_bytes", "The size of their tmpfs.", [({}, memory["tmpfs_size"])]
        yield "tmpfs_free_bytes", "The room left in their tmpfs.", [({}, memory["tmpfs_free"])]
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
