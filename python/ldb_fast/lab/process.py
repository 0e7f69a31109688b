# SPDX-License-Identifier: LGPL-3.0-or-later
"""Runs a server on a loopback address of its own, and stops it again."""

from __future__ import annotations

import contextlib
import errno
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ldb_fast import Error

START_SECONDS = 60
STOP_SECONDS = 10

# Holding this port on an address tells other labs that the address is taken.
_CLAIM_PORT = 38900


class LabError(Error):
    """A database or a server could not be set up. The message is one line."""


class Process(NamedTuple):
    pid: int
    state: str
    parent: int
    group: int
    reaped_ticks: int
    """The CPU time of its children that have ended."""


def last_line(text: str) -> str:
    """Returns the last line that is not blank: where tools name what went wrong."""
    lines = text.strip().splitlines()
    return lines[-1].strip() if lines else "no output"


@contextlib.contextmanager
def loopback_address() -> Iterator[str]:
    """Claims an address in 127/8. Samba's ports are fixed, so each server needs one."""
    rng = random.SystemRandom()
    for _ in range(100):
        address = "127." + ".".join(str(rng.randint(1, 254)) for _ in range(3))
        with socket.socket() as claim:
            try:
                claim.bind((address, _CLAIM_PORT))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                raise LabError(f"{address}: {error.strerror}; bring loopback up") from error
            yield address
            return
    raise LabError(f"port {_CLAIM_PORT} is taken on every loopback address; stop what holds it")


@contextlib.contextmanager
def running(
    command: Sequence[str], env: Mapping[str, str], log: Path, *listens: tuple[str, int]
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a server, waits until it listens, and ends all its processes on the way out.

    Its standard input is a pipe: samba exits when that closes, even if we are killed.
    """
    with log.open("ab") as output:
        try:
            process = subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            raise LabError(f"{command[0]}: not found; install its package") from error
    try:
        for place in listens:
            _wait_until_listening(process, Path(command[0]).name, log, place)
        yield process
    finally:
        _stop(process)


def process_group(leader: int) -> list[int]:
    """Returns the ids of the live processes of a server started by `running`."""
    return sorted(each.pid for each in _processes() if each.group == leader and each.state != "Z")


def family(root: int) -> list[Process]:
    """Returns a process and its descendants. smbd and winbindd leave their parent's group."""
    processes = list(_processes())
    members = [each for each in processes if each.pid == root]
    for parent in members:
        members.extend(each for each in processes if each.parent == parent.pid)
    return members


def _processes() -> Iterator[Process]:
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:
            state, parent, group, *rest = stat.read().rpartition(b")")[2].split()
            ticks = int(rest[10]) + int(rest[11])  # cutime and cstime
            yield Process(int(name), state.decode(), int(parent), int(group), ticks)


def _wait_until_listening(
    process: subprocess.Popen[bytes], name: str, log: Path, listens: tuple[str, int]
) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(listens) == 0:
                return
        time.sleep(0.05)
    cause = last_line(log.read_text(errors="replace"))
    raise LabError(f"{name} did not listen on {listens[0]}:{listens[1]} ({cause}); see {log}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    groups = {process.pid, *(each.group for each in family(process.pid))}
    try:
        _signal(groups, signal.SIGTERM)
        deadline = time.monotonic() + STOP_SECONDS
        while any(map(process_group, groups)) and time.monotonic() < deadline:
            time.sleep(0.02)
    finally:
        _signal(groups, signal.SIGKILL)
        process.communicate()


def _signal(groups: set[int], number: int) -> None:
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, number)
