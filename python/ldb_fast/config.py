# SPDX-License-Identifier: LGPL-3.0-or-later
"""Reading smb.conf. The plug-in parses the values; this finds what is ignored or cannot work."""

from __future__ import annotations

import contextlib
import difflib
import functools
import os
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import samba.param

from . import _native
from ._native import Error

PREFIX = "ldb_fast:"

SETTINGS = _native.settings()

# Not even a new domain's indexes fit in less.
_LEAST_STORE_LIMIT = 2**20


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
        given = {
            _folded(name): value for section, name, value in self._lines if section == "[global]"
        }
        return {name: value for name in SETTINGS if (value := given.get(_folded(PREFIX + name)))}

    def ignored_lines(self) -> Iterator[str]:
        """Describes the lines that were meant for ldb-fast, but that it will never see."""
        for section, name, value in self._lines:
            if fault := _fault(name, value, section):
                *_, place = (self.path, *_places(self.path, name, {self.path}))
                legible = re.sub(r"[^!-~]+", " ", name).strip()
                yield f"{place}: {legible}: {fault}"

    @functools.cached_property
    def _lines(self) -> list[tuple[str, str, str]]:
        """The section, name and value of each that was meant for us, as Samba read it."""
        section, found = "", []
        with open(os.memfd_create("smb.conf"), encoding="utf-8", errors="replace") as dump:
            self.loadparm.dump(False, f"/proc/self/fd/{dump.fileno()}")
            for line in dump:
                name, _, value = (part.strip(" \t\n") for part in line.partition("="))
                if name.startswith("["):
                    section = name
                elif re.match(r"\W*ldb.?fast", name, re.IGNORECASE):
                    found.append((section, name, value))
        return found


def wrong_values(parsed: dict[str, Any]) -> Iterator[str]:
    """Describes the values that the plug-in refused, and those it parsed that cannot work here."""
    yield from filter(None, (parsed["errors"] or "").split("\n"))
    too_small = PREFIX + "{}: {} bytes is too small, so {} (a size takes K, M or G)"
    if 0 < parsed["cache_size"] < parsed["least_cache_size"]:
        yield too_small.format("cache size", parsed["cache_size"], "there is no cache")
    if parsed["store_limit"] < _LEAST_STORE_LIMIT:
        yield too_small.format("store limit", parsed["store_limit"], "indexes will not fit")
    shm, used = parsed["shm"], parsed["shm_in_use"]
    if used not in (None, shm):
        yield (
            f"{PREFIX}shm directory: is {shm}, but {used} is in use; run: ldb-fast enable"
            if parsed["shm_is_fit"]
            else f"{PREFIX}shm directory: {shm} is not a tmpfs folder of the database's owner or "
            f"with mode 1777, on a path that no other user can change, so {used} is used"
        )
    if log := parsed["slow_log"]:
        if os.path.isdir(log):
            yield f"{PREFIX}slow log: {log} is a folder, so nothing is logged"
        elif not os.path.isdir(folder := os.path.dirname(log)):
            yield f"{PREFIX}slow log: there is no folder {folder}, so nothing is logged"


def _fault(name: str, value: str, section: str) -> str | None:
    known = [PREFIX + name for name in SETTINGS]
    if odd := next((char for char in name if not char.isascii()), None):
        return f"is ignored, since its name holds {_describe(odd)}"
    if _folded(name) not in map(_folded, known):
        (nearest,) = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0)
        return f"no such setting (did you mean {nearest}?)"
    if section != "[global]":
        return f"is in {section}, and works only in [global]"
    # Inside a path, any character may be meant.
    for char in value[-1:] if value.startswith("/") else value:
        if not char.isascii() and (char.isspace() or not char.isprintable() or "/" not in value):
            return f"its value holds {_describe(char)}"
    return None


def _describe(char: str) -> str:
    if char == "\N{REPLACEMENT CHARACTER}":
        return "a byte that is not UTF-8"
    return f"U+{ord(char):04X} ({unicodedata.name(char, 'unprintable').lower()})"


def _places(path: str, name: str, seen: set[str]) -> Iterator[str]:
    """Yields FILE:LINE for each line that sets `name`, in included files too."""
    with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        for number, line in enumerate(file, 1):
            key, _, value = line.partition("=")
            if _folded(key) == _folded(name):
                yield f"{path}:{number}"
            elif _folded(key) == "include" and (included := value.strip()) not in seen:
                yield from _places(included, name, seen | {included})


def _folded(name: str) -> str:
    """Samba ignores case and ASCII's spaces in a name."""
    return re.sub(r"\s", "", name.lower(), flags=re.ASCII)
