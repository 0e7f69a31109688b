# SPDX-License-Identifier: LGPL-3.0-or-later
"""Reads searches from Samba's log, or from a list of filters."""

from __future__ import annotations

import codecs
import collections
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ldb_fast import filters

from .query import BASE, ONE_LEVEL, SUBTREE, Query
from .results import BenchError

NOT_A_SEARCH = "not a search"
CUT_SHORT = "cut short"
MALFORMED = "malformed filter"
NOT_TEXT = "not UTF-8"
BROKEN_ARCHIVE = "the rest of a damaged gzip file"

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


@dataclass
class QueryLog:
    queries: list[Query] = field(default_factory=list)
    skipped: collections.Counter[str] = field(default_factory=collections.Counter)
    """How many lines were left out, by reason."""


def read(paths: Iterable[str | os.PathLike[str]], default_base: str = "") -> QueryLog:
    """Reads files that may be gzipped or cut. A bare filter is a search under `default_base`."""
    log = QueryLog()
    names = [os.fspath(path) for path in paths]
    for name in names:
        listed = QueryLog()
        logged = len(log.queries)
        for line in _joined(_lines(name, log)):
            if record := _RECORD.search(line):
                _add(log, Query(record[2], record[1], scope=_SCOPES[record[3]]))
            elif _PART_OF_A_RECORD.search(line):
                log.skipped[CUT_SHORT] += 1
            elif line.startswith("("):
                _add(listed, Query(default_base, line))
            elif _BARE_FILTER.fullmatch(line):
                _add(listed, Query(default_base, f"({line})"))
            elif line and not line.startswith("#"):
                log.skipped[NOT_A_SEARCH] += 1
        # In a log, a line that looks like a filter belongs to some other message.
        if len(log.queries) > logged:
            log.skipped[NOT_A_SEARCH] += len(listed.queries) + listed.skipped.total()
        else:
            log.queries += listed.queries
            log.skipped += listed.skipped
    log.skipped = +log.skipped
    if not log.queries:
        raise BenchError(
            f"{', '.join(names)}: no searches found; give one filter a line, "
            "or a log that Samba wrote with 'log level = 5'"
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


def _add(log: QueryLog, query: Query) -> None:
    try:
        filters.check(query.filter)
    except filters.FilterError:
        log.skipped[MALFORMED] += 1
        return
    if _REPLACEMENT in query.filter + query.base:
        log.skipped[NOT_TEXT] += 1
    else:
        log.queries.append(query)


def _lines(name: str, log: QueryLog) -> Iterator[str]:
    try:
        with open(name, "rb") as file:
            stream: io.BufferedReader | gzip.GzipFile = file
            if file.peek(2).startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=file)
            utf16 = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            yield from io.TextIOWrapper(stream, "utf-16" if utf16 else "utf-8-sig", "replace")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        log.skipped[BROKEN_ARCHIVE] += 1
    except OSError as error:
        raise BenchError(f"{name}: {error.strerror}; name a log or a list of filters") from error


def _joined(lines: Iterable[str]) -> Iterator[str]:
    """Puts long messages together again, and drops the NULs that log rotation can leave."""
    pieces: list[str] = []
    for line in lines:
        text = line.replace("\0", "").rstrip("\n")
        pieces.append(text.removeprefix("  ").removesuffix(_CONTINUED))
        if not text.endswith(_CONTINUED):
            yield "".join(pieces).strip()
            pieces = []
    yield "".join(pieces).strip()
