# SPDX-License-Identifier: LGPL-3.0-or-later
"""The types of what the API returns. Each is a plain dict, the same as `--json` prints."""

from __future__ import annotations

from typing import Literal, NotRequired, TypedDict

State = Literal[
    "current", "stale", "missing", "building", "damaged", "outdated", "foreign", "stock"
]
Level = Literal["narrow", "full"]
Mode = Literal["serve", "shadow", "verify"]


class About(TypedDict):
    """The loaded plug-in. `reason` says why it does not fit this machine's libldb."""

    version: str
    format: int
    fits: bool
    reason: str | None
    ldb_version: str
    samba_series: str
    series_is_newer: bool
    reads_settings: bool


class Built(TypedDict):
    """`state` is "stale" if processes without ldb-fast kept writing during the build."""

    path: str
    entries: int
    rebuilt: bool
    seconds: float
    state: NotRequired[State]


class Reindexed(TypedDict):
    partitions: list[Built]


class Enabled(Reindexed):
    """`changed` is False if it was enabled already, in the same mode, and not switched off."""

    changed: bool


class Checked(TypedDict):
    """`odd_values` names up to 20 entries and attributes with a malformed value, or a NUL."""

    path: str
    state: State
    entries: int
    problems: list[str]
    odd_values: list[str]


class Verified(TypedDict):
    ok: bool
    partitions: list[Checked]


class Cache(TypedDict):
    path: str
    size: int
    used: int
    hits: int
    misses: int
    evictions: int
    lock_waits: int
    long_lock_waits: int


class Partition(TypedDict):
    """One database file. `since` is the Unix time at which it got this state.

    `cause` says why it is not current. `shortage` says what a process lately lacked to use it.
    """

    path: str
    state: State
    cause: str | None
    shortage: str | None
    since: int | None
    entries: int
    store_bytes: int
    store_path: str
    indexed: list[str]
    cache: Cache | None


class Memory(TypedDict):
    """The folder of derived files and its tmpfs, in bytes. `problem` says why it can't serve."""

    directory: str | None
    used: int
    tmpfs_size: int
    tmpfs_free: int
    problem: str | None
    note: str | None
    """How to make room for the whole entry cache, if that is lacking."""


class RefusedIndex(TypedDict):
    attribute: str
    reason: str


class LeftOut(TypedDict):
    """A module that stays out since Samba's code is not accepted, or its stack not known."""

    module: str
    reason: Literal["code", "stack"]


class Accepted(TypedDict):
    """`code` is what was compared and recorded. A plain file has no `user`.

    `changed` is False if all of it had been accepted before.
    """

    path: str
    user: str | None
    searches: int
    code: list[str]
    changed: bool


class Process(TypedDict):
    """A process that has the database open. One that is not attached needs a restart.

    `mode` and `level` are None if it is not attached.
    `settings_differ` is whether smb.conf has other ldb_fast settings than the process has.
    """

    pid: int
    name: str
    attached: bool
    mode: Mode | None
    level: Level | None
    settings_differ: bool


class Shadow(TypedDict):
    """What asks for shadow mode: `enable --shadow`, and smb.conf as it is now."""

    enabled: bool
    configured: bool


class Saving(TypedDict):
    """Processor time in shadow mode. Stock's is measured, and ours estimated from `samples`."""

    samples: int
    stock_us: int
    our_us: int


class TotalSaving(Saving):
    opening_us: int
    """The part of `stock_us` that went into opening the database for LDAP connections."""
    unknown_us: int
    """Stock's time for searches of a shape with no sample. It is not in `stock_us`."""


class Histogram(TypedDict):
    """Each count is of the times above the bound before, up to its own. The last has no bound."""

    total_us: int
    counts: list[int]


class Latency(TypedDict):
    """For each service: its "search" times, and how long its transactions "held" and "waited"."""

    bounds_us: list[int]
    services: dict[str, dict[str, Histogram]]


class Status(TypedDict):
    """`health` is the name of a `Health`, and `problems` says why it is not "ok".

    `mode` is "shadow" if any process is in it. With none running, it is what a new one would get.
    `level` is likewise "narrow" if any process is at that level. `notes` says what more there
    is to gain. `samba_code` names the installed build, and `reviewed` its package, if it is one
    that this release was reviewed for.
    `counters_since` is the Unix time of the last reset. `directory` holds the logs.
    `restart_needed` is whether a process lacks ldb-fast, smb.conf's settings or a higher level.
    """

    path: str
    enabled: bool
    accelerating: bool
    health: str
    problems: list[str]
    notes: list[str]
    plugin: About | None
    directory: str | None
    memory: Memory | None
    kind: Literal["dc", "plain"]
    mode: Mode | None
    level: Level | None
    shadow: Shadow
    saving: TotalSaving | None
    switched_off: Literal["crashes", "mismatch", "disabled"] | None
    modules: list[str]
    left_out: list[LeftOut]
    samba_code: list[str]
    reviewed: str | None
    setting_errors: list[str]
    refused_indexes: list[RefusedIndex]
    counters: dict[str, int]
    counters_since: int | None
    cache_counters: dict[str, int]
    fallbacks: dict[str, int]
    latency: Latency | None
    partitions: list[Partition]
    processes: list[Process]
    restart_needed: bool


class PlanNode(TypedDict):
    """`estimated` is what the index lists, or with `cut_off` where the planner stopped reading.

    `actual` counts the candidates that were tested on this term and passed.
    """

    term: str
    method: str
    estimated: int | None
    cut_off: bool
    actual: int | None
    children: list[PlanNode]


class BackendSearch(TypedDict):
    """One search of one database file. With a `fallback`, stock answered it."""

    path: str
    base: str
    scope: str
    fallback: str | None
    detail: str | None
    hint: str | None
    candidates: int
    entries_read: int
    cache_hits: int
    returned: int
    microseconds: int
    plan: PlanNode | None


class Explanation(TypedDict):
    """A search as its caller saw it, and every backend search that Samba made for it.

    `unknown_attributes` are those of the filter, or asked for, that a DC's schema lacks.
    `level` is the one at which it ran: "narrow" if a running process is, or a new one would be.
    """

    filter: str
    base: str
    scope: str
    user: str | None
    level: Level
    returned: int
    microseconds: int
    searches: list[BackendSearch]
    unknown_attributes: list[str]


class Searches(TypedDict):
    calls: int
    total_us: int
    p99_us: int
    entries_read: int
    entries_returned: int


class Transactions(TypedDict):
    """How long they held the database, waited for it, and kept other transactions waiting."""

    transactions: int
    held_us: int
    waited_us: int
    others_waited_us: int


class Shape(Searches):
    """Totals for one filter with its values removed."""

    shape: str
    scope: str
    max_us: int
    fallbacks: dict[str, int]
    unindexed: str | None
    saving: Saving | None


class Write(Transactions):
    """Totals for the transactions whose first write has this shape. `max_us` is of one's hold."""

    shape: str
    max_us: int


class Caller(Searches, Transactions):
    """Totals for one client address, account or service. `slowest` is the shape of `max_us`."""

    name: str
    max_us: int
    slowest: str | None


class Suggestion(TypedDict):
    """The smb.conf line that would index `attribute`, and what searches on it have cost."""

    attribute: str
    setting: str
    calls: int
    total_us: int


class Top(TypedDict):
    """Each list has the costliest first.

    `dropped_from` counts, for each list, what has no row in it, and `dropped` that for `shapes`.
    """

    shapes: list[Shape]
    writes: list[Write]
    clients: list[Caller]
    accounts: list[Caller]
    services: list[Caller]
    dropped: int
    dropped_from: dict[str, int]
    suggestion: Suggestion | None
    saving: Saving | None
