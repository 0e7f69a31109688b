# SPDX-License-Identifier: LGPL-3.0-or-later
"""A database that is open in another process, since a process loads one build of the plug-in."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence

import ldb_fast
from ldb_fast.answers import Answer

from . import child
from .clients import LocalClient, Reply
from .measure import Batch, run_batch
from .query import Query
from .testbed import Database, Settings


class Worker:
    """A client that times its searches where they run. Its answers compare with a worker's."""

    def __init__(self, call: child.Call) -> None:
        self._call = call

    @classmethod
    @contextlib.contextmanager
    def start(
        cls,
        database: Database,
        env: Mapping[str, str],
        user: str | None = None,
        settings: Settings | None = None,
    ) -> Iterator[Worker]:
        """Enables the database with the build that `env` loads, and opens it."""
        # An answer holds hashes, which must be alike in every worker.
        env = {**os.environ, **env, "PYTHONHASHSEED": "1"}
        with child.start(_open, database.url, database.configfile, user, settings, env=env) as call:
            yield cls(call)

    def run_batch(self, queries: Sequence[Query]) -> Batch:
        batch: Batch = self._call("run_batch", queries)
        return batch

    def counters(self) -> dict[str, int]:
        return dict(self._call("counters"))

    def prepare(self, query: Query) -> Callable[[], Reply]:
        return lambda: self.run_batch([query]).answers

    def answer(self, query: Query, reply: Reply) -> Answer:
        answer: Answer = Answer(reply) if isinstance(reply, int) else reply[0]
        return answer


def _open(url: str, config: str | None, user: str | None, settings: Settings | None) -> child.Verbs:
    database = Database(url, config)
    database.enable()
    db = database.connect(fast=True, user=user, settings=settings)
    client = LocalClient(db, untrusted=user is not None)
    return {
        "run_batch": functools.partial(run_batch, client),
        "counters": functools.partial(ldb_fast.counters, db),
    }
