# SPDX-License-Identifier: LGPL-3.0-or-later
"""Finding out what a path holds, and which smb.conf goes with it, without changing it.

libldb cannot be asked directly: opened for writing, it turns any tdb file into an ldb.
"""

from __future__ import annotations

import contextlib
import errno
import os
import re
import stat
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import ldb

from . import marker
from ._native import Error
from .config import Config, default_path

Location = str | os.PathLike[str] | None

STOCK = "ldb_fast:mode=off"

_TDB_MAGIC = b"TDB file\n"
_LMDB_MAGIC = (0xBEEFC0DE).to_bytes(4, sys.byteorder)
_HEADER_BYTES = 32

_ADVICE = {
    errno.EACCES: "run this as root or as the database's owner",
    errno.EPERM: "run this as root or as the database's owner",
    errno.ENOSPC: "free some space and try again",
    errno.EDQUOT: "free some space and try again",
    errno.EROFS: "make it writable and try again",
}


@dataclass(frozen=True)
class Database:
    """An ldb file that exists. `path` is its real path."""

    path: Path
    backend: str
    is_dc: bool
    config: Config | None
    """A DC always has one."""

    @property
    def url(self) -> str:
        return f"{self.backend}://{self.path}"

    @property
    def configfile(self) -> str | None:
        return self.config.path if self.config else None

    @property
    def settings(self) -> dict[str, str]:
        return self.config.settings() if self.config else {}


@contextlib.contextmanager
def explained(path: Location) -> Iterator[None]:
    """Turns the system's and ldb's errors about `path` into one line with a next step."""
    try:
        yield
    except OSError as error:
        advice = _ADVICE.get(error.errno or 0, "check the path")
        raise Error(f"{error.filename or path}: {error.strerror}; {advice}") from error
    except ldb.LdbError as error:
        cause = " ".join(str(error.args[-1]).split())
        raise Error(f"{path}: {cause}; check that ldbsearch can read it") from error


def find(url: Location, configfile: Location = None) -> Database:
    """Identifies the database at `url`, or smb.conf's DC if that is None."""
    path = real_path(url, configfile)
    with explained(path):
        backend = _backend(path)
        # Even to read a file, libldb opens it for writing.
        if not os.access(path, os.W_OK, effective_ids=True):
            code = errno.EROFS if os.statvfs(path).f_flag & os.ST_RDONLY else errno.EACCES
            raise OSError(code, os.strerror(code))
        is_dc = _is_dc(path, backend)
        return Database(path, backend, is_dc, _choose_config(path, configfile, is_dc))


def real_path(url: Location, configfile: Location) -> Path:
    """Returns the path of the file that `url` names, having checked only that it is one."""
    if url is None:
        with explained(configfile):
            url = Config(configfile or default_path()).sam_path
    name = re.sub(r"^(tdb|mdb|ldb)://", "", os.fspath(url))
    if re.match(r"\w+://", name):
        raise Error(f"{name}: is not a file; run this on the DC, and name its sam.ldb")
    path = Path(os.path.realpath(name))
    with explained(name):
        try:
            mode = os.stat(name).st_mode
        except FileNotFoundError as error:
            raise Error(f"{name}: no such file; name a DC's sam.ldb or an ldb file") from error
        if not stat.S_ISREG(mode):
            raise Error(f"{name}: is not a file; name a DC's sam.ldb or an ldb file")
        main = Path(str(path.parent).removesuffix(".d"))
        if path.parent.name.endswith(".ldb.d") and main.is_file():
            raise Error(f"{name}: is only a part of a DC's database; name {main}")
    return path


def _choose_config(path: Path, given: Location, is_dc: bool) -> Config | None:
    if given is not None:
        return Config(given)
    enabled = marker.read(path)
    if enabled and enabled.configfile and os.path.exists(enabled.configfile):
        return Config(enabled.configfile)
    if not is_dc:
        return None
    beside = path.parent.parent / "etc" / "smb.conf"  # as provision --targetdir lays it out
    return Config(beside if beside.exists() else default_path())


def _backend(path: Path) -> str:
    header = _read_header(path)
    if header.startswith(_TDB_MAGIC):
        return "tdb"
    if _LMDB_MAGIC in header:
        return "mdb"
    raise Error(f"{path}: is not an ldb database; name a DC's sam.ldb or an ldb file")


def _read_header(path: Path) -> bytes:
    """Closing a file drops all of this process's locks on it, so borrow a descriptor if any."""
    wanted = path.stat()
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(int(name)), wanted):
                return os.pread(int(name), _HEADER_BYTES, 0)
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _is_dc(path: Path, backend: str) -> bool:
    probe = ldb.Ldb()
    probe.set_debug(lambda level, text: None)
    try:
        flags = ldb.FLG_RDONLY | ldb.FLG_DONT_CREATE_DB
        probe.connect(f"{backend}://{path}", flags, ["modules:", STOCK])
        return len(probe.search("@PARTITION", ldb.SCOPE_BASE, attrs=["partition"])) > 0
    except ldb.LdbError as error:
        if error.args[0] == ldb.ERR_NO_SUCH_OBJECT:  # how checkBaseOnSearch says "no hits"
            return False
        raise Error(
            f"{path}: is in {backend} format, but damaged or not an ldb database; "
            "name a DC's sam.ldb or an ldb file"
        ) from error
    finally:
        # While it lives, later connections in this process would share its read-only file.
        del probe
