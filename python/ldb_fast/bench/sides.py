# SPDX-License-Identifier: LGPL-3.0-or-later
"""This build and its baseline: stock on the same files, or another build on a copy of them."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import ldb_fast
from ldb_fast.lab import newcomers
from ldb_fast.lab.dc import Server
from ldb_fast.lab.directory import READER

from .clients import Client
from .cpu import CpuTimed, FirstSearchTimed
from .measure import Counted, Pair
from .plan import Plan
from .results import OTHER_BUILD, BenchError, Table
from .rows import LDAP, LOCAL, LOCAL_USER
from .testbed import Database, Testbed, bind, scratch_folder, visitor
from .worker import Worker

PLUGIN = "ldb_fast.so"


OPEN = "an open connection"
NEW_CONNECTION = "a new connection each time"
"""The time includes connecting, binding and unbinding."""
NEW_TOKEN = "the first search of a new user each time"
"""The users are those of `lab.newcomers`, and only their searches are timed."""


@dataclass(frozen=True)
class Caller:
    """Who sends searches over LDAP, and how."""

    connection: str = OPEN
    user: str = READER
    catalog: bool = False

    def __str__(self) -> str:
        who = "" if self.connection == NEW_TOKEN else f" as {self.user}"
        return f"{self.connection}{who}" + (", on the catalog's port" if self.catalog else "")


ORDINARY = Caller()


@dataclass(frozen=True)
class Servers:
    baseline: Server
    ours: Server
    counters: Callable[[], Mapping[str, int]]
    newcomers: Mapping[Server, Iterator[str]]

    def pair(self, user: str = READER) -> Pair:
        return Pair(LDAP, bind(self.baseline, user), bind(self.ours, user), self.counters)

    def cpu_pair(self, caller: Caller = ORDINARY) -> Pair:
        def client(server: Server) -> Client:
            if caller.connection == NEW_TOKEN:
                users = self.newcomers[server]
                return FirstSearchTimed(
                    lambda: bind(server, next(users), catalog=caller.catalog), server
                )
            connect = bind if caller.connection == OPEN else visitor
            return CpuTimed(connect(server, caller.user, catalog=caller.catalog), server)

        return Pair(LDAP, client(self.baseline), client(self.ours), self.counters)


@contextlib.contextmanager
def servers(bed: Testbed, plan: Plan, users: Sequence[str] = (READER,)) -> Iterator[Servers]:
    """Serves both sides, for those users to bind to."""
    with contextlib.ExitStack() as stack:
        ours = stack.enter_context(bed.dc.serve(settings=plan.settings))
        # A first bind writes. By stock, that makes the store stale, and a copy would differ.
        for user in users:
            bind(ours, user).close()
        if plan.against is None:
            baseline = stack.enter_context(bed.dc.serve(fast=False))
        else:
            copy = stack.enter_context(bed.copy())
            _, env = stack.enter_context(other_build(copy, plan.against))
            baseline = stack.enter_context(copy.dc.serve(env=env))
        counters = functools.partial(ldb_fast.counters, bed.connect(fast=True))
        turns = {side: itertools.cycle(newcomers.names(bed.directory)) for side in (baseline, ours)}
        yield Servers(baseline, ours, counters, turns)


@contextlib.contextmanager
def pair(bed: Testbed, plan: Plan, way: str) -> Iterator[Pair]:
    if plan.against is None:
        with bed.pair(way, plan.settings) as found:
            yield found
    elif way == LDAP:
        with servers(bed, plan) as both:
            yield both.pair()
    else:
        user = READER if way == LOCAL_USER else None
        with bed.copy() as copy, _workers(bed, copy, plan, plan.against, user) as found:
            yield found


@contextlib.contextmanager
def plain_pair(database: Database, plan: Plan) -> Iterator[Pair]:
    if plan.against is None:
        yield database.local_pair(plan.settings)
        return
    with scratch_folder() as folder:
        copy = folder / "copy.ldb"
        # In another process, since closing the file here would drop our locks on it.
        subprocess.run(["cp", database.url, copy], check=True)
        with _workers(database, Database(str(copy)), plan, plan.against, None) as found:
            yield found


def against_other_build(table: Table, modules: str) -> Table:
    """Judges each row by how much time it lost."""
    rows = [dataclasses.replace(row, kind="cost") for row in table.comparisons]
    return dataclasses.replace(
        table,
        title=f"{table.title}, against another build",
        baseline=OTHER_BUILD,
        comparisons=rows,
        notes=[*table.notes, f"The other build is the one in {modules}."],
    )


def other_plugin(modules: str) -> Path:
    path = Path(modules, PLUGIN).absolute()
    if not path.is_file():
        raise BenchError(f"{modules}: has no {PLUGIN}; name a folder like build/modules-release")
    return path


def link_stock_modules(folder: Path) -> Path:
    """Fills a folder with links to the modules that libldb loaded here, ours excepted."""
    mapped = Path("/proc/self/maps").read_text().split()
    backend = next((Path(name) for name in mapped if name.endswith("/tdb.so")), None)
    if backend is None:
        raise BenchError("tdb.so: not among libldb's modules; check LDB_MODULES_PATH")
    for module in backend.parent.iterdir():
        if module.name != PLUGIN:
            (folder / module.name).symlink_to(module)
    return folder


@contextlib.contextmanager
def _workers(
    database: Database, copy: Database, plan: Plan, modules: str, user: str | None
) -> Iterator[Pair]:
    """Both sides run in workers, so that neither has the benchmark's own heap beside it."""
    with (
        other_build(copy, modules, user) as (baseline, _),
        Worker.start(database, {}, user, plan.settings) as ours,
    ):
        yield Pair(LOCAL if user is None else LOCAL_USER, baseline, ours, ours.counters)


@contextlib.contextmanager
def other_build(
    copy: Database, modules: str, user: str | None = None
) -> Iterator[tuple[Worker, dict[str, str]]]:
    """Enables a copy with the other build. Yields a worker, and the variables that load it."""
    with scratch_folder() as folder:
        (link_stock_modules(folder) / PLUGIN).symlink_to(other_plugin(modules))
        env = {"LDB_MODULES_PATH": str(folder)}
        with Worker.start(copy, env, user) as worker:
            before = worker.counters()
            yield worker, env
            counted = Counted.between(before, worker.counters())
    if counted.fallbacks.keys() & {"off", "store"}:
        raise BenchError(f"{modules}: that build was not in use ({counted.note}); rebuild it")
