# SPDX-License-Identifier: LGPL-3.0-or-later
"""A database that is open in another process, since a process loads one build of the plug-in."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import ldb_fast
from ldb_fast.answers import Answer

from .clients import LocalClient, Reply
from .measure import Batch, run_batch
from .query import Query
from .results import BenchError
from .testbed import Database, Settings


class Worker:
    """A client that times its searches where they run. Its answers compare with a worker's."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process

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
        command = [sys.executable, "-c", f"import {__name__} as worker; worker.serve()"]
        # An answer holds hashes, which must be alike in every worker.
        env = {**os.environ, **env, "PYTHONHASHSEED": "1"}
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe) as process:
            worker = cls(process)
            worker._call("open", database.url, database.configfile, user, settings)
            yield worker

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

    def _call(self, *request: object) -> Any:
        to_it, from_it = self._process.stdin, self._process.stdout
        assert to_it is not None and from_it is not None
        try:
            to_it.write(pickle.dumps(request))
            to_it.flush()
            complaint, result = pickle.load(from_it)
        except (EOFError, BrokenPipeError) as error:
            raise BenchError("a process with one of the builds died; see its output") from error
        if complaint is not None:
            raise BenchError(complaint)
        return result


def serve() -> None:
    """Answers a Worker's calls, until standard input closes."""
    # Whatever Samba prints must not get among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    verbs: dict[str, Callable[..., object]] = {}

    def open_database(url: str, config: str | None, user: str | None, settings: Settings) -> None:
        database = Database(url, config)
        database.enable()
        db = database.connect(fast=True, user=user, settings=settings)
        client = LocalClient(db, untrusted=user is not None)
        verbs["run_batch"] = functools.partial(run_batch, client)
        verbs["counters"] = functools.partial(ldb_fast.counters, db)

    verbs["open"] = open_database
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            verb, *arguments = pickle.load(sys.stdin.buffer)
            try:
                pickle.dump((None, verbs[verb](*arguments)), replies)
            except ldb_fast.Error as error:
                pickle.dump((str(error), None), replies)
            replies.flush()
