# SPDX-License-Identifier: LGPL-3.0-or-later
"""Calls into a new Python process, for what must not share the benchmark's own."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import ldb_fast

from .results import BenchError

Verbs = dict[str, Callable[..., object]]
Call = Callable[..., Any]
"""Takes a verb and its arguments, and returns its result."""


@contextlib.contextmanager
def start(
    make_verbs: Callable[..., Verbs], *arguments: object, env: Mapping[str, str] | None = None
) -> Iterator[Call]:
    """The child runs `make_verbs(*arguments)`, which must be a function of some module."""
    command = [sys.executable, "-c", f"import {__name__} as child; child.serve()"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe) as process:
        _call(process, "start", make_verbs, *arguments)
        yield functools.partial(_call, process)


def _call(process: subprocess.Popen[bytes], *request: object) -> Any:
    assert process.stdin is not None and process.stdout is not None
    try:
        process.stdin.write(pickle.dumps(request))
        process.stdin.flush()
        complaint, result = pickle.load(process.stdout)
    except (EOFError, BrokenPipeError) as error:
        raise BenchError("one of the benchmark's processes died; see its output") from error
    if complaint is not None:
        raise BenchError(complaint)
    return result


def serve() -> None:
    """Answers the calls, until standard input closes."""
    # Whatever Samba prints must not get among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    verbs: Verbs = {"start": lambda make_verbs, *arguments: verbs.update(make_verbs(*arguments))}
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            verb, *arguments = pickle.load(sys.stdin.buffer)
            try:
                pickle.dump((None, verbs[verb](*arguments)), replies)
            except ldb_fast.Error as error:
                pickle.dump((str(error), None), replies)
            replies.flush()
