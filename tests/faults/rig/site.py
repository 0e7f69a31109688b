# SPDX-License-Identifier: LGPL-3.0-or-later
"""An enabled database under test. Only its client processes ever open it."""

import contextlib
import re
import shutil
import tempfile
from functools import cached_property
from pathlib import Path

from ldb_fast import folder as derived_folder

from .board import Board
from .client import Client, modules
from .namespace import Namespace
from .session import Session
from .waiting import wait_until


def was_fast(grown):
    """Reads a client's counters. Another process's searches in a transaction do not count."""
    fallbacks = {name for name in grown if name.startswith("fallback:")}
    return grown["scoped_searches"] > 0 and fallbacks <= {"fallback:transaction"}


def assert_fast(client, *searches):
    """Asserts that a client gives stock's answers, from the fast path."""
    grown = client.compare(*searches)
    assert was_fast(grown), f"stock answered: {dict(grown)}\n{client.output()}"


def assert_stock_answers(client, reason="store"):
    grown = client.compare()
    assert grown[f"fallback:{reason}"] > 0, dict(grown)


def wait_until_fast(client):
    """Asserts stock's answers all the while."""
    wait_until(lambda: was_fast(client.compare()), "the fast path")


class Site:
    """`folder` holds everything. `dc` is the lab's Dc, or None for a plain file."""

    def __init__(self, folder, path, configfile, dc=None):
        self.folder = Path(folder)
        self.path = str(path)
        self.configfile = str(configfile)
        self.dc = dc
        self.marker = Path(f"{path}.fast")
        self._stack = contextlib.ExitStack()
        self._clients = contextlib.ExitStack()
        self._logs = Path(tempfile.mkdtemp(prefix="clients", dir=folder))

    @cached_property
    def namespace(self):
        """The mounts that clients see, if they are started after this is first used."""
        return self._stack.enter_context(contextlib.closing(Namespace()))

    def configure(self, settings):
        with open(self.configfile, "a") as config:
            config.write("[global]\n")
            config.writelines(f"\t{name} = {value}\n" for name, value in settings.items())

    def client(self, build="release", env=None, user=None, options=()):
        """`build` is "release", "testing", or None for a machine without the plug-in."""
        with tempfile.NamedTemporaryFile(dir=self._logs, delete=False) as file:
            log = Path(file.name)
        holder = self.namespace.pid if "namespace" in self.__dict__ else None
        session = Session(self.path, self.configfile, user, options)
        client = Client(session, log, modules(build) | (env or {}), holder)
        return self._clients.enter_context(client)

    def board(self):
        return Board(Path(tempfile.mkdtemp(dir=self.folder), "board"))

    def admin(self, verb, **arguments):
        with self.client() as client:
            return client.admin(verb, **arguments)

    def write_without_plugin(self):
        with self.client(build=None) as client:
            return client.write()

    def output(self):
        """Returns all that its clients have logged."""
        return "".join(log.read_text(errors="replace") for log in self._logs.iterdir())

    @property
    def on_disk(self):
        """The folder of the logs."""
        return Path(self._marked("directory"))

    @property
    def derived(self):
        """The folder on tmpfs."""
        (folder,) = self.folders_in_memory()
        return folder

    def folders_in_memory(self):
        tmpfs = self.seen_from_here(self._marked("tmpfs") or derived_folder.DEFAULT_TMPFS)
        named = tmpfs.glob(f"{derived_folder.stem(Path(self._marked('directory')))}*")
        return [path for path in named if (path / "database").exists()]

    def seen_from_here(self, path):
        """Returns the path by which this process reaches a path of the clients'."""
        return self.namespace.outside(path) if "namespace" in self.__dict__ else Path(path)

    def reboot(self, size="256m"):
        """Later clients find /dev/shm empty, and of this size."""
        self.namespace.mount_memory(derived_folder.DEFAULT_TMPFS, size)

    def _marked(self, name):
        found = re.search(rf"^{name} = (.*)", self.marker.read_text(), re.MULTILINE)
        return found and found[1]

    @property
    def data_file(self):
        """The database file that holds the people."""
        return Path(f"{self.path}.d/{self.dc.base_dn.upper()}.ldb" if self.dc else self.path)

    def partition(self):
        """Returns the status of `data_file`."""
        partitions = self.admin("status")["partitions"]
        return next(part for part in partitions if part["path"] == str(self.data_file))

    def assert_sound(self):
        """Asserts that every store is current, and agrees with the database."""
        report = self.admin("verify")
        assert report["ok"], report
        assert {part["state"] for part in report["partitions"]} == {"current"}, report

    def wait_for_repair(self):
        """Waits until every store is current, and no build is running."""
        with self.client() as client:

            def repaired():
                partitions = client.admin("status")["partitions"]
                return {part["state"] for part in partitions} == {"current"}

            wait_until(repaired, "the repair", pause=0.2)
        self._wait_for_builds()

    def close(self):
        self._clients.close()
        self._wait_for_builds()
        if self.marker.exists():
            for folder in self.folders_in_memory():
                shutil.rmtree(folder, ignore_errors=True)
        self._stack.close()

    def _wait_for_builds(self):
        def idle():
            return not any(map(derived_folder.is_being_built, self.folders_in_memory()))

        if self.marker.exists():
            wait_until(idle, "a build to end")
