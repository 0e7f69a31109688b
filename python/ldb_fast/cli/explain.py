# SPDX-License-Identifier: LGPL-3.0-or-later
"""ldb-fast explain."""

from __future__ import annotations

import argparse
import collections
import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ldb_fast
from ldb_fast import filters
from ldb_fast.explaining import SCOPES
from ldb_fast.reports import BackendSearch, Explanation, PlanNode
from ldb_fast.terminal import printable

from .manage import add_json
from .text import count, duration, show, show_json, table

_WARNINGS_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("filter", metavar="FILTER", help="an LDAP filter")
    parser.add_argument(
        "attrs", metavar="ATTR", nargs="*", default=[], help="attributes to fetch (default: all)"
    )
    parser.add_argument("-b", "--base", metavar="DN", help="where to search (default: the domain)")
    parser.add_argument("--scope", choices=SCOPES, default="sub", help="how deep (default: sub)")
    parser.add_argument(
        "--controls", metavar="LIST", default="", help="as for ldbsearch: show_deleted:1,..."
    )
    parser.add_argument(
        "--as-user",
        metavar="NAME",
        help="search with the access of name, DOMAIN\\name, name@realm or a DN",
    )
    parser.add_argument("--all", action="store_true", help="also show Samba's own lookups")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    with _warnings_once_each():
        explanation = ldb_fast.explain(
            args.url,
            args.filter,
            args.attrs or None,
            configfile=args.configfile,
            base=args.base,
            scope=args.scope,
            controls=re.findall(r"[^\s,]+", args.controls),
            user=args.as_user,
        )
    if args.json:
        show_json(explanation)
    else:
        show(_lines(explanation, args.all))
    return 0


@contextlib.contextmanager
def _warnings_once_each() -> Iterator[None]:
    """libldb writes some to standard error for every entry that it tests."""
    usual = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as caught:
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(usual, 2)
            os.close(usual)
            caught.seek(0)
            warnings = collections.Counter(filter(None, map(str.strip, caught)))
            for text, times in warnings.most_common(_WARNINGS_SHOWN):
                print(printable(text) + f" ({times:,} times)" * (times > 1), file=sys.stderr)
            if (rest := len(warnings) - _WARNINGS_SHOWN) > 0:
                print(f"and {count(rest, 'other warning', 'other warnings')}", file=sys.stderr)


def _lines(explanation: Explanation, everything: bool) -> Iterator[str]:
    searches = explanation["searches"]
    shown = searches if everything else _callers_own(explanation)
    for search in shown:
        yield from _search(search)
        yield ""
    for name in explanation["unknown_attributes"]:
        yield f"{name}: no such attribute in the schema, so no entry has it; check its spelling"
    if explanation["level"] == "narrow":
        yield (
            "level: narrow, so Samba judges each candidate of a client's search; "
            "see: ldb-fast status"
        )
    total = (
        f"{count(explanation['returned'], 'entry', 'entries')} returned to "
        f"{explanation['user'] or 'system'} in {duration(explanation['microseconds'])}"
    )
    if hidden := len(searches) - len(shown):
        total += f", with {count(hidden, 'lookup', 'lookups')} by Samba's modules (see --all)"
    yield total


def _callers_own(explanation: Explanation) -> list[BackendSearch]:
    """Samba's modules search too: for parents, settings and link targets, by DN or by GUID."""

    def has_its_scope(search: BackendSearch) -> bool:
        if search["scope"] != "base":
            return True
        return explanation["scope"] == "base" and search["base"].lower() == base

    def has_its_terms(search: BackendSearch) -> bool:
        return search["plan"] is None or not named.isdisjoint(_attributes(search["plan"]))

    base = explanation["base"].lower()
    named = set(filters.attributes(explanation["filter"].lower()))
    searches = list(filter(has_its_scope, explanation["searches"]))
    # Samba rewrites some filters, such as ANR, until none of their names is left.
    return list(filter(has_its_terms, searches)) or searches


def _attributes(node: PlanNode) -> Iterator[str]:
    yield from filters.attributes(node["term"].lower())
    for child in node["children"]:
        yield from _attributes(child)


def _search(search: BackendSearch) -> Iterator[str]:
    yield f"{Path(search['path']).name}: {search['scope']} search of {search['base'] or 'the root'}"
    if search["fallback"]:
        detail = f": {search['detail']}" if search["detail"] else ""
        yield f"  answered by stock ({search['fallback']}{detail})"
    else:
        if search["plan"]:
            columns = ("PLAN", "METHOD", ">ESTIMATED", ">ACTUAL")
            yield from (f"  {line}" for line in table(columns, _tree(search["plan"])))
        yield (
            f"  {count(search['candidates'], 'candidate', 'candidates')}, "
            f"{search['entries_read']:,} read ({search['cache_hits']:,} from the cache), "
            f"{search['returned']:,} matched, {duration(search['microseconds'])}"
        )
    if search["hint"]:
        yield f"  hint: {search['hint']}"


def _tree(node: PlanNode, branch: str = "", indent: str = "") -> Iterator[list[str]]:
    estimated, actual = (
        "-" if n is None else f"{n:,}" for n in (node["estimated"], node["actual"])
    )
    yield [branch + node["term"], node["method"], ">" * node["cut_off"] + estimated, actual]
    children = list(_flattened(node))
    for number, child in enumerate(children, 1):
        fork, stem = ("`- ", "   ") if number == len(children) else ("|- ", "|  ")
        yield from _tree(child, indent + fork, indent + stem)


def _flattened(node: PlanNode) -> Iterator[PlanNode]:
    """Samba wraps each filter in an AND, and expands ANR to a ladder of ORs."""
    for child in node["children"]:
        if child["term"] == node["term"] != "NOT":
            yield from _flattened(child)
        else:
            yield child
