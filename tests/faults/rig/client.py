# SPDX-License-Identifier: LGPL-3.0-or-later
"""A process that holds a database open, and can be crashed or killed without harm to pytest."""

import contextlib
import copyreg
import ctypes
import functools
import multiprocessing
import os
import resource
import signal
import sys
import traceback
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

import ldb

from . import namespace
from .session import Session
from .waiting import PATIENCE, wait_until

_PR_SET_PDEATHSIG = 1

# ldb's values are of a subclass of bytes that pickle cannot find.
copyreg.pickle(type(ldb.MessageElement([b"x"])[0]), lambda value: (bytes, (bytes(value),)))


def modules(flavour):
    """Returns the environment that loads a build: "release", "testing" or None."""
    folders = os.environ["LDB_MODULES_PATH"].split(":")[:1]
    if flavour is not None:
        folders.append(f"{os.environ['LDB_FAST_BUILD']}/modules-{flavour}")
    return {"LDB_MODULES_PATH": ":".join(folders)}


@functools.cache
def _forks():
    """Starts a fork server that has imported the rig. That loads none of libldb's modules."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "samba.auth"])
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        forkserver.ensure_running()
    return context


class DiedError(Exception):
    """The argument is the exit code, or minus the signal."""


class Client:
    """Has the methods of `Session`, and runs them in its process. Its output goes to `log`."""

    def __init__(self, session, log, env, holder=None):
        self.log = log
        log.touch()
        self._pipe, theirs = _forks().Pipe()
        arguments = (theirs, session, log, os.environ | env, holder)
        self._process = _forks().Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        self.pid = self._process.pid
        theirs.close()

    def __getattr__(self, name):
        return functools.partial(self.call, getattr(Session, name))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, function, *arguments, **keywords):
        """Starts `function(session, ...)`. It must be in a module that the process can import."""
        with contextlib.suppress(BrokenPipeError):
            self._pipe.send((function, arguments, keywords))

    def result(self, seconds=PATIENCE):
        assert self._pipe.poll(seconds), f"process {self._process.pid} hangs\n{self.output()}"
        try:
            failure, value = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise DiedError(self._process.exitcode, self.output()[-2000:]) from None
        if failure is not None:
            raise value from RuntimeError(f"in the client process:\n{failure}")
        return value

    def call(self, function, *arguments, **keywords):
        self.start(function, *arguments, **keywords)
        return self.result()

    def is_busy(self):
        """Is false once what was started has returned, failed or died."""
        return not self._pipe.poll()

    @contextlib.contextmanager
    def stalled(self, function, *arguments):
        """Starts the function, which stands still at its first stall for as long as the block."""
        status = Path(f"/proc/{self._process.pid}/status")
        self.inject("stall:1")
        self.start(function, *arguments)
        wait_until(lambda: "T (stopped)" in status.read_text() or not self.is_busy(), "a stall")
        assert self.is_busy(), self.result()
        try:
            yield
        finally:
            os.kill(self._process.pid, signal.SIGCONT)

    def output(self):
        return self.log.read_text(errors="replace")

    def kill(self):
        if not self._pipe.closed:
            self._process.kill()
            self._process.join()
            self._process.close()
            self._pipe.close()


def _serve(pipe, session, log, environment, holder):
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ.clear()
    os.environ.update(environment)
    with log.open("a") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    if holder is not None:
        namespace.enter(holder)
    with contextlib.suppress(EOFError):
        while True:
            function, arguments, keywords = pipe.recv()
            try:
                pipe.send((None, function(session, *arguments, **keywords)))
            except Exception as error:
                # ldb's exceptions cannot be pickled.
                plain = error if type(error).__module__ == "builtins" else RuntimeError(repr(error))
                pipe.send((traceback.format_exc(), plain))
