# SPDX-License-Identifier: LGPL-3.0-or-later
"""A database that benchmarks may enable, and clients for both sides of it."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import ldb

import ldb_fast
from ldb_fast.database import Location, find
from ldb_fast.lab import snapshot
from ldb_fast.lab.dc import Dc, Server
from ldb_fast.lab.directory import READER, USER_PASSWORD, Directory, principal
from ldb_fast.reports import Level
from ldb_fast.trial.sample import restricted_user

from .clients import LdapClient, LocalClient, ReconnectingClient
from .measure import Pair
from .results import BenchError
from .rows import LDAP, LOCAL, LOCAL_USER
from .subjects import Subjects

Settings = Mapping[str, str]


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder under TMPDIR, removed on the way out."""
    with tempfile.TemporaryDirectory(prefix="ldb-fast-") as folder, disabling(folder):
        yield Path(folder)


@contextlib.contextmanager
def disabling(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Disables every database under a folder on the way out, which frees its memory."""
    try:
        yield
    finally:
        for marker in list(Path(folder).rglob("*.fast")):
            with contextlib.suppress(ldb_fast.Error):
                ldb_fast.disable(marker.with_suffix(""))


def bind(server: Server, user: str = READER, *, catalog: bool = False) -> LdapClient:
    return LdapClient(server.catalog_uri if catalog else server.uri, principal(user), USER_PASSWORD)


def visitor(server: Server, user: str = READER, *, catalog: bool = False) -> ReconnectingClient:
    return ReconnectingClient(lambda: bind(server, user, catalog=catalog))


@dataclass
class Database:
    """A plain file or a DC's sam.ldb that belongs to the benchmark."""

    url: str
    configfile: str | None = None
    directory: Directory | None = None
    """Set when it was generated."""

    @classmethod
    @contextlib.contextmanager
    def copy_of(cls, url: Location, configfile: Location = None) -> Iterator[Database]:
        """Enables a private copy of a database, which may be in use and is only read."""
        original = find(url, configfile)
        with scratch_folder() as folder:
            copy = cls(*snapshot.take(original, folder))
            copy.enable()
            yield copy

    def enable(self) -> None:
        ldb_fast.enable(self.url, self.configfile)

    def notes_on_level(self, asked: Level | None) -> list[str]:
        if asked is not None:
            return [f"ldb-fast ran at the {asked} level, as --level asked."]
        if ldb_fast.status(self.url, self.configfile)["level"] != "narrow":
            return []
        return [
            "ldb-fast ran at the narrow level, as it does on this DC; "
            "ldb-fast status says how to gain more."
        ]

    def connect(
        self, *, fast: bool, user: str | None = None, settings: Settings | None = None
    ) -> ldb.Ldb:
        options = [f"{name}={value}" for name, value in (settings or {}).items()]
        return ldb_fast.connect(self.url, self.configfile, fast=fast, user=user, options=options)

    def ordinary_user(self) -> str | None:
        """Returns the account name of a user who is no administrator. A plain file has none."""
        found = find(self.url, self.configfile)
        if not found.is_dc:
            return None
        db = self.connect(fast=True)
        (entry,) = db.search(restricted_user(db, found, None), ldb.SCOPE_BASE)
        return str(entry["sAMAccountName"])

    @functools.cached_property
    def subjects(self) -> Subjects:
        return Subjects.read(self.connect(fast=False), self.directory)

    def local_pair(self, settings: Settings | None = None, user: str | None = None) -> Pair:
        """Stock and ldb-fast in this process, as system or with a user's access."""
        stock = self.connect(fast=False, user=user)
        ours = self.connect(fast=True, user=user, settings=settings)
        return Pair(
            LOCAL if user is None else LOCAL_USER,
            LocalClient(stock, untrusted=user is not None),
            LocalClient(ours, untrusted=user is not None),
            functools.partial(ldb_fast.counters, ours),
        )


class Testbed(Database):
    """A generated DC, which can also be served and copied."""

    __test__ = False  # not a test class, whatever pytest makes of its name
    directory: Directory

    def __init__(self, dc: Dc, directory: Directory) -> None:
        super().__init__(dc.sam_path, dc.configfile, directory)
        self.dc = dc

    @property
    def title(self) -> str:
        return self.directory.title

    @contextlib.contextmanager
    def copy(self) -> Iterator[Testbed]:
        """A copy to write to. It is not enabled."""
        with scratch_folder() as folder:
            yield Testbed(self.dc.copy(folder), self.directory)

    @contextlib.contextmanager
    def client(
        self, way: str, *, fast: bool, settings: Settings | None = None
    ) -> Iterator[LdapClient | LocalClient]:
        """One side, with a server of its own if the way is LDAP."""
        if way == LDAP:
            with self.dc.serve(fast, settings=settings) as server:
                yield bind(server)
        elif way in (LOCAL, LOCAL_USER):
            user = READER if way == LOCAL_USER else None
            db = self.connect(fast=fast, user=user, settings=settings)
            yield LocalClient(db, untrusted=user is not None)
        else:
            raise BenchError(f"{way}: no such way; choose {LDAP}, {LOCAL} or {LOCAL_USER}")

    @contextlib.contextmanager
    def pair(self, way: str, settings: Settings | None = None) -> Iterator[Pair]:
        """Stock and ldb-fast on the same files."""
        counters = functools.partial(ldb_fast.counters, self.connect(fast=True))
        # Ours first: a user's first bind writes, and a write by stock makes the store stale.
        with (
            self.client(way, fast=True, settings=settings) as ours,
            self.client(way, fast=False) as stock,
        ):
            yield Pair(way, stock, ours, counters)
