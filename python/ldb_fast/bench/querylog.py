# SPDX-License-Identifier: LGPL-3.0-or-later
"""Reads searches from Samba's log, or from a list of filters."""

from __future__ import annotations

import collections
import fileinput
import gzip
import io
import itertools
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import webencodings

from ldb_fast import filters

from .query import BASE, ONE_LEVEL, SUBTREE, Query
from .results import BenchError

NOT_A_SEARCH = "not a search"
CUT_SHORT = "cut short"
MALFORMED = "malformed filter"
NOT_TEXT = "not UTF-8"
BROKEN_ARCHIVE = "the rest of a damaged archive"

_SCOPES = {"BASE": BASE, "ONE": ONE_LEVEL, "SUB": SUBTREE}

# "LDAP Query:", "Long LDAP Query:" and "MaxQueryDuration" lines all end like this. A logged
# filter has its spaces escaped, so no value in it can pass for the fields that follow.
_RECORD = re.compile(r" filter: \[(\S+)\] basedn: \[(.*)\] scope: \[(BASE|ONE|SUB)\]")
_PART_OF_A_RECORD = re.compile(r"LDAP Query:|SearchRequest by |\] basedn: \[|\] scope: \[")
# Samba ends a piece of a long message with this, and indents the next by two spaces.
_CONTINUED = " +>"
_BARE_FILTER = re.compile(r"[\w;:.-]+[<>~]?=[^()]*")
_TERM = re.compile(r"\(([^()&|!=]*)=([^()]*)\)")
_REPEATED_TERM = re.compile(r"(\([^()]*\))\1+")
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"
_PLACES_KEPT = 10
_LINES_OF_A_FILTER = 5000


class _Line(NamedTuple):
    file: str
    number: int
    text: str
    indented: bool


@dataclass
class QueryLog:
    queries: list[Query] = field(default_factory=list)
    skipped: collections.Counter[str] = field(default_factory=collections.Counter)
    """How many lines were left out, by reason."""
    places: dict[str, list[tuple[str, int]]] = field(default_factory=dict)
    """The file and number of the first few, by reason."""

    def skip(self, reason: str, file: str, number: int) -> None:
        self.skipped[reason] += 1
        places = self.places.setdefault(reason, [])
        if len(places) < _PLACES_KEPT:
            places.append((file, number))

    def notes(self) -> Iterator[str]:
        for reason, count in self.skipped.items():
            places = sorted(self.places[reason])
            files = (
                f"{file}:{', '.join(str(number) for _, number in group)}"
                for file, group in itertools.groupby(places, key=lambda place: place[0])
            )
            more = ", ..." * (count > len(places))
            yield f"Lines skipped, {reason}: {count:,} ({'; '.join(files)}{more})."


def read(paths: Iterable[str | os.PathLike[str]], default_base: str = "") -> QueryLog:
    """Reads files that may be cut, or be *.gz or *.bz2. A bare filter searches `default_base`."""
    log = QueryLog()
    names = [os.fspath(path) for path in paths]
    for name in names:
        listed = []
        logged = len(log.queries)
        for line in _joined(name, _lines(name, log)):
            text = line.text
            if record := _RECORD.search(text):
                _add(log, Query(record[2], record[1], scope=_SCOPES[record[3]]), [line])
            elif _PART_OF_A_RECORD.search(text):
                log.skip(CUT_SHORT, name, line.number)
            elif text.startswith(tuple("()&|!")) or _BARE_FILTER.fullmatch(text):
                listed.append(line)
            elif text and not text.startswith("#"):
                log.skip(NOT_A_SEARCH, name, line.number)
        # In a log, a line that looks like a filter belongs to some other message.
        if len(log.queries) > logged:
            for line in listed:
                log.skip(NOT_A_SEARCH, name, line.number)
        else:
            _add_listed(log, listed, default_base)
    if not log.queries:
        skipped = "".join(f" {note}" for note in log.notes())
        raise BenchError(
            f"{', '.join(names)}: no searches found; give a list of filters, "
            f"or a log that Samba wrote with 'log level = 5'{skipped and '.'}{skipped}"
        )
    return log


def shape(query: Query) -> str:
    """Returns the scope and the filter without its values, classes excepted."""

    def mask(term: re.Match[str]) -> str:
        attribute, value = term[1].lower(), term[2].lower()
        if attribute not in ("objectclass", "objectcategory"):
            value = re.sub(r"[^*]+", "?", value)
        return f"({attribute}={value})"

    scope = next(name for name, number in _SCOPES.items() if number == query.scope)
    masked = _REPEATED_TERM.sub(r"\1...", _TERM.sub(mask, query.filter))
    return f"{scope.lower()} {masked}"


def _add_listed(log: QueryLog, lines: list[_Line], base: str) -> None:
    start = 0
    while start < len(lines):
        own = _lines_of_filter(lines[start : start + _LINES_OF_A_FILTER])
        text = "".join(line.text for line in own)
        _add(log, Query(base, f"({text})" if _BARE_FILTER.fullmatch(text) else text), own)
        start += len(own)


def _lines_of_filter(lines: list[_Line]) -> list[_Line]:
    """Returns the first filter's lines. One that never closes ends with its indented lines."""
    depth = 0
    for count, line in enumerate(lines, 1):
        depth += line.text.count("(") - line.text.count(")")
        if depth <= 0:
            return lines[:count]
    rest = itertools.takewhile(lambda line: line.indented or line.text[0] == ")", lines[1:])
    return [lines[0], *rest]


def _add(log: QueryLog, query: Query, lines: list[_Line]) -> None:
    reason = NOT_TEXT if _REPLACEMENT in query.filter + query.base else None
    try:
        filters.check(query.filter)
    except filters.FilterError:
        reason = MALFORMED
    if reason is None:
        log.queries.append(query)
        return
    for line in lines:
        log.skip(reason, line.file, line.number)


def _lines(name: str, log: QueryLog) -> Iterator[str]:
    whole = 0
    try:
        opened = fileinput.hook_compressed(name, "r", encoding="utf-8")
        with cast("io.TextIOWrapper[io.BufferedReader]", opened) as file:
            _, encoding = webencodings.decode(file.buffer.peek(3), "utf-8")
            file.reconfigure(encoding=encoding.name, errors="replace")
            for line in file:
                whole += 1
                yield line.removeprefix("\N{BYTE ORDER MARK}")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        log.skip(BROKEN_ARCHIVE, name, whole + 1)
    except OSError as error:
        raise BenchError(
            f"{name}: {error.strerror or error}; name a log or a list of filters"
        ) from error


def _joined(name: str, lines: Iterable[str]) -> Iterator[_Line]:
    """Puts long messages together again, and drops the NULs that log rotation can leave."""
    pieces: list[str] = []
    for number, line in enumerate(itertools.chain(lines, [""]), 1):
        text = line.replace("\0", "").rstrip("\n")
        pieces.append(text.removeprefix("  ").removesuffix(_CONTINUED))
        if not text.endswith(_CONTINUED):
            first = number + 1 - len(pieces)
            yield _Line(name, first, "".join(pieces).strip(), text[:1].isspace())
            pieces = []
