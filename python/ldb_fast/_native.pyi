# SPDX-License-Identifier: LGPL-3.0-or-later
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, type_check_only

import ldb

VERSION: str
STOCK_MODULES: str

class Error(Exception): ...

@type_check_only
class Result(Protocol):
    """The stock bindings' ldb.Result, which older versions do not export by name."""

    @property
    def msgs(self) -> list[ldb.Message]: ...
    @property
    def referals(self) -> list[str]: ...
    @property
    def controls(self) -> list[ldb.Control]: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[ldb.Message]: ...
    def __getitem__(self, index: int) -> ldb.Message: ...

def call(
    db: ldb.Ldb | None,
    verb: str,
    argument: str | None = None,
    progress: Callable[[str, int, float], object] | None = None,
) -> str | None:
    """Returns the plug-in's JSON reply, or None if it is not loaded or `db` is bare stock."""

def hash(data: bytes, /) -> int:
    """The hash that the plug-in names its files by."""

def marker(
    database: bytes, /
) -> tuple[bytes, bytes | None, bytes | None, bytes | None, bool] | None:
    """The directory, configfile, tmpfs, accepted and shadow of the marker that enables it."""

def settings() -> list[str]:
    """The names of the plug-in's settings, without their prefix."""

def search(
    db: ldb.Ldb,
    base: ldb.Dn | str | None = None,
    scope: int = -1,
    expression: str | None = None,
    attrs: Sequence[str] | None = None,
    controls: Sequence[str] | None = None,
    *,
    untrusted: bool = False,
    time_limit: int = 0,
) -> Result:
    """Ldb.search. `untrusted` turns on the access checks that an LDAP client gets.

    `time_limit` is in seconds: 0 is ldb's default, and a negative one has already expired.
    The `replies` of an LdbError from the search counts the entries and referrals before it.
    """
