# SPDX-License-Identifier: LGPL-3.0-or-later
"""Times searches by the server's CPU time, which leaves out the client and the disk."""

from __future__ import annotations

import ctypes
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ldb_fast.lab.dc import Server

from .clients import Client, Reply
from .measure import Batch, run_batch
from .query import Answer, Query
from .results import BenchError

_PATIENCE = 10.0


class ServerClock:
    """The CPU time of the processes that a server has now."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._clocks = {pid: _clock_of(pid) for pid in server.pids()}

    def read(self) -> float:
        """Waits for the server to sleep, and returns its seconds so far.

        It frees a request or a connection after the client has its answer. And Linux
        brings another process's clock up to date only at a tick, or when it stops running.
        """
        deadline = time.monotonic() + _PATIENCE
        try:
            while any(map(_is_running, self._clocks)) and time.monotonic() < deadline:
                time.sleep(0.0002)
            return sum(map(time.clock_gettime, self._clocks.values()))
        except OSError as error:
            raise BenchError(f"the server died; see {self._server.log}") from error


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


def _clock_of(pid: int) -> int:
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"samba, process {pid}: {os.strerror(error)}; see its log")
    return clock.value


def _is_running(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "S"
