# SPDX-License-Identifier: LGPL-3.0-or-later
"""Carries out `ldb-fast bench`: checks the arguments, runs the suites, writes the results."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import difflib
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ldb_fast.lab import kept, slapd
from ldb_fast.lab.company import Company
from ldb_fast.lab.dc import Dc
from ldb_fast.lab.directory import Directory
from ldb_fast.terminal import ProgressLine

from . import api, report
from .labels import LABELS
from .plan import Plan
from .results import BenchError, Run, Table
from .rows import BY_NAME, LDAP, LOCAL, LOCAL_USER
from .suites import day, own_logons
from .suites.shapes import MODULE_ROWS
from .testbed import Testbed

_DEFAULT_SUITES = ("targets", "clients", "company", "plain", "costs", "writes", "slapd")
# Where --rows looks without --suite. The other suites repeat these suites' names.
_SUITES_BY_ROW = (
    "targets",
    "clients",
    "company",
    "day",
    "big",
    "hard",
    "costs",
    "writes",
    "costly",
)
_FOR_GENERATED = (
    *("directory", "users", "groups", "backend", "keep", "larger"),
    *("suite", "against", "tries", "case"),
)


def run(args: argparse.Namespace) -> int:
    if args.list:
        for suite, rows in (api.SUITE_ROWS | {"with -H, also": own_logons.ROWS}).items():
            print(suite)
            for row in rows:
                print(f"    {row:<20} {LABELS.get(row, '')}".rstrip())
        return 0
    _check_outputs(args)
    results = Run()
    runs = [Run.load(path) for path in args.load] if args.load else [results]
    saved = (table for each in runs for table in each.tables)
    with ProgressLine() as progress:
        for table in saved if args.load else _measure(args, progress):
            progress.clear()
            results.tables.append(table)
            if not args.json:
                print(api.render(table), flush=True)
            if args.save:  # After each suite, so that an interrupted run keeps what it found.
                _write(args.save, results.to_json() + "\n")
    if args.json:
        print(results.to_json())
    if args.report:
        _write(args.report, api.page(runs))
    if args.chart:
        _write(args.chart, api.headline(runs))
    if results.failed:
        print("ldb-fast: some rows FAILED their checks; their notes say why", file=sys.stderr)
    return int(results.failed)


def _measure(args: argparse.Namespace, progress: ProgressLine) -> Iterator[Table]:
    _check_names("way", args.way, (LDAP, LOCAL, LOCAL_USER))
    _check_names("module", args.without, MODULE_ROWS)
    plan = Plan(
        args.rows, args.way, args.without, args.samples, args.budget, args.seed, progress.show
    )
    plan = dataclasses.replace(
        plan,
        against=args.against,
        tries=args.tries or plan.tries,
        cases=args.case,
        level=args.level,
    )
    if args.url or args.configfile or args.replay or args.as_user:
        yield _on_own_database(args, plan)
        return

    names = _suites(args)
    kind = _kind(args, names)
    names = names or _default_suites(kind, plan)
    for name in names:
        api.check_baseline(name, plan)
    with contextlib.ExitStack() as stack:
        bed = larger = None
        if any(name not in api.ON_PLAIN_FILES for name in names):
            _check_kept(args, kind)
            if api.SCALE in names:
                _kept_of_kind(args.larger, kind)
            directory = kind(args.users or Directory.users, args.groups, args.seed)
            bed = stack.enter_context(_generated(directory, args.keep, args, progress))
        if bed is not None and api.SCALE in names:
            users = bed.directory.users * 10
            directory = kind(users, users // 20, args.seed)
            larger = stack.enter_context(_generated(directory, args.larger, args, progress))
        yield from api.suites(bed, names, plan, larger)


def _generated(
    directory: Directory, keep: str | None, args: argparse.Namespace, progress: ProgressLine
) -> contextlib.AbstractContextManager[Testbed]:
    progress.show("preparing the DC")
    return api.generated(directory, keep, args.backend or "tdb", progress.loading)


def _on_own_database(args: argparse.Namespace, plan: Plan) -> Table:
    for option in _FOR_GENERATED:
        if getattr(args, option):
            raise BenchError(f"--{option}: is for a generated directory, not your own; drop it")
    if args.way and (args.way != (LOCAL,) or args.as_user):
        raise BenchError(f"--way: on your own database, only {LOCAL} for system's access; drop it")
    _check_names("row", args.rows, [*own_logons.ROWS, *BY_NAME])
    plan.notify("copying the database")
    if args.replay:
        return api.replayed(args.url, args.replay, args.configfile, args.as_user, plan)
    return api.own_rows(args.url, args.configfile, args.as_user, plan, pick_user=not args.way)


def _suites(args: argparse.Namespace) -> list[str]:
    """Returns those that the arguments choose, if they choose any."""
    _check_names("suite", args.suite, api.SUITE_ROWS)
    for option in ("case", "tries"):
        if getattr(args, option) and not args.suite and not args.rows:
            return ["slow"]
        if getattr(args, option) and (args.rows or "slow" not in args.suite):
            raise BenchError(f"--{option}: is for the slow suite; drop --suite and --rows")
    if args.rows:
        among = args.suite or _SUITES_BY_ROW
        _check_names("row", args.rows, [row for suite in among for row in api.SUITE_ROWS[suite]])
        return [suite for suite in among if set(args.rows) & set(api.SUITE_ROWS[suite])]
    return list(args.suite)


def _kind(args: argparse.Namespace, suites: Iterable[str]) -> type[Directory]:
    for suite in suites:
        if suite in api.ON_A_COMPANY:
            if args.directory not in (None, Company.kind):
                raise BenchError(f"{suite}: needs the company directory; drop --directory")
            return Company
    if args.directory is not None:
        return kept.KINDS[args.directory]
    found = args.keep and kept.find(args.keep)
    return type(found[1]) if found else Directory


def _default_suites(kind: type[Directory], plan: Plan) -> list[str]:
    # slapd would show the people whom a company hides.
    unsuited = ("slapd",) if kind is Company else api.ON_A_COMPANY
    names = [suite for suite in _DEFAULT_SUITES if suite not in unsuited]
    if "day" in names and (missing := day.missing_packages(plan)):
        print(f"ldb-fast: the day suite is left out; install {' '.join(missing)}", file=sys.stderr)
        names.remove("day")
    if plan.against is not None:
        return [suite for suite in names if suite in api.AGAINST_A_BUILD]
    if "slapd" in names and slapd.program() is None:
        print("ldb-fast: slapd is not installed, so its suite is left out", file=sys.stderr)
        names.remove("slapd")
    return names


def _check_names(what: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, list(known), 1)
            hint = f"try {close[0]}" if close else f"choose from: {', '.join(known) or 'none'}"
            raise BenchError(f"{name}: no such {what} here; {hint}")


def _kept_of_kind(folder: str | None, kind: type[Directory]) -> tuple[Dc, Directory] | None:
    found = None if folder is None else kept.find(folder)
    if found is not None and found[1].kind != kind.kind:
        raise BenchError(f"{folder}: made with --directory {found[1].kind}; name another folder")
    return found


def _check_kept(args: argparse.Namespace, kind: type[Directory]) -> None:
    if (found := _kept_of_kind(args.keep, kind)) is None:
        return
    dc, directory = found
    held = {"users": directory.users, "groups": len(directory.teams), "backend": dc.backend}
    for option, value in held.items():
        if getattr(args, option) not in (None, value):
            raise BenchError(f"{args.keep}: made with --{option} {value}; name another folder")


def _check_outputs(args: argparse.Namespace) -> None:
    """Finds out now, and not after minutes of measuring, that a result cannot be written."""
    if args.report or args.chart:
        report.require_charts()
    for name in filter(None, (args.save, args.report, args.chart)):
        path = Path(name)
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise BenchError(f"{name}: cannot be written; name a file in a folder of yours")


def _write(name: str, text: str) -> None:
    try:
        Path(name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise BenchError(f"{name}: {error.strerror}; name another file") from error
