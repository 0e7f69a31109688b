# SPDX-License-Identifier: LGPL-3.0-or-later
"""Times searches by the server's CPU time, which leaves out the client and the disk."""

from __future__ import annotations

import contextlib
import ctypes
import os
import statistics
import time
from collections.abc import Callable, Sequence

from ldb_fast.answers import Answer
from ldb_fast.lab.dc import Server
from ldb_fast.lab.process import Process, family

from .clients import Client, LdapClient, ReconnectingClient, Reply
from .measure import Batch, run_batch
from .query import Query
from .results import BenchError

_PATIENCE = 10.0
_LIBC = ctypes.CDLL(None)


class ServerClock:
    """The CPU time of all of a server's processes, those that have ended included."""

    def __init__(self, server: Server) -> None:
        self._server = server

    def read(self) -> float:
        """Waits for the server to sleep, and returns its seconds so far.

        It frees a request or a connection after the client has its answer. And Linux
        brings another process's clock up to date only at a tick, or when it stops running.
        """
        deadline = time.monotonic() + _PATIENCE
        while (processes := family(self._server.pid)) and processes[0].state != "Z":
            if all(each.state in "SZ" for each in processes) or time.monotonic() > deadline:
                with contextlib.suppress(OSError):  # One has just ended.
                    return sum(map(_seconds, processes))
            time.sleep(0.0002)
        raise BenchError(f"the server died; see {self._server.log}")


class CpuTimed:
    """A client whose batches are judged by its server's clock."""

    def __init__(self, client: Client, server: Server) -> None:
        self._client = client
        self._clock = ServerClock(server)

    def prepare(self, query: Query) -> Callable[[], Reply]:
        return self._client.prepare(query)

    def answer(self, query: Query, reply: Reply) -> Answer:
        return self._client.answer(query, reply)

    def run_batch(self, queries: Sequence[Query]) -> Batch:
        before = self._clock.read()
        batch = run_batch(self._client, queries)
        spent = self._clock.read() - before
        return Batch(spent / len(queries), batch.answers, wall=batch.seconds)


class FirstSearchTimed(ReconnectingClient):
    """Gives each query a connection of its own, which is made and closed off the clock."""

    def __init__(self, connect: Callable[[], LdapClient], server: Server) -> None:
        super().__init__(connect)
        self._server = server

    def run_batch(self, queries: Sequence[Query]) -> Batch:
        batches = []
        for query in queries:
            with contextlib.closing(self._connect()) as client:
                batches.append(CpuTimed(client, self._server).run_batch([query]))
        return Batch(
            statistics.mean(batch.seconds for batch in batches),
            [batch.answers[0] for batch in batches],
            wall=statistics.mean(batch.wall or 0 for batch in batches),
        )


def _seconds(process: Process) -> float:
    clock = ctypes.c_int()
    if error := _LIBC.clock_getcpuclockid(process.pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value) + process.reaped_ticks / os.sysconf("SC_CLK_TCK")
