# SPDX-License-Identifier: LGPL-3.0-or-later
"""Reading smb.conf. The plug-in reads and checks the values; this knows only the names."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator

import samba.param

from ._native import Error

PREFIX = "ldb_fast:"

SETTINGS = (
    "accepted code",
    "auto repair",
    "cache size",
    "check sample",
    "index",
    "infix index",
    "no index",
    "shadow",
    "shm directory",
    "skip modules",
    "slow log",
    "slow log values",
    "slow search",
    "store limit",
    "top",
)


def default_path() -> str:
    path = os.environ.get("SMB_CONF_PATH") or samba.param.default_path()
    if not os.path.exists(path):
        raise Error(f"{path}: no such file; name the DC's smb.conf with --configfile")
    return str(path)


class Config:
    """One smb.conf, in a LoadParm of its own: the usual one is shared by the whole process."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        open(path, "rb").close()  # Samba would not say why it cannot
        try:
            self.loadparm = samba.param.LoadParm(filename_for_non_global_lp=self.path)
        except (RuntimeError, ValueError) as error:
            raise Error(f"{path}: Samba cannot load it; check it with testparm") from error

    @property
    def sam_path(self) -> str:
        return str(self.loadparm.private_path("sam.ldb"))

    @property
    def cache_directory(self) -> str:
        return os.path.abspath(str(self.loadparm.get("cache directory")))

    def settings(self) -> dict[str, str]:
        """Returns those of SETTINGS that are given."""
        values = {name: self.loadparm.get(PREFIX + name) for name in SETTINGS}
        return {name: value for name, value in values.items() if value}

    def ignored_lines(self) -> Iterator[str]:
        """Describes the lines that were meant for ldb-fast, but that it will never see."""
        known = [PREFIX + name for name in SETTINGS]
        section = ""
        for line in self._as_samba_read_it():
            name = line.partition("=")[0].strip()
            if name.startswith("["):
                section = name
            elif not re.match(r"ldb.?fast", name, re.IGNORECASE):
                continue
            elif _folded(name) not in map(_folded, known):
                (nearest,) = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0)
                yield f"{name}: no such setting (did you mean {nearest}?)"
            elif section != "[global]":
                yield f"{name}: is in {section}, and works only in [global]"

    def _as_samba_read_it(self) -> list[str]:
        with open(os.memfd_create("smb.conf"), errors="replace") as dump:
            self.loadparm.dump(False, f"/proc/self/fd/{dump.fileno()}")
            return dump.readlines()


def _folded(name: str) -> str:
    """Samba ignores case and spaces in a name."""
    return "".join(name.lower().split())
