# SPDX-License-Identifier: LGPL-3.0-or-later
"""ldb-fast enable, disable, reindex, verify and accept."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

import ldb_fast
from ldb_fast import database
from ldb_fast.connection import command_for
from ldb_fast.reports import Reindexed, Verified

from .progress import showing_progress
from .text import count, show, show_json

# Not the lowest priority: writers wait while a slice of the build holds the read lock.
_REPAIR_NICENESS = 10


def add_json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_enable_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shadow",
        action="store_true",
        help="serve stock's answers, and compare and time a sample; without it, ldb-fast serves",
    )
    add_json(parser)


def add_reindex_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--if-needed",
        action="store_true",
        help="only what is not current, at low priority, unless a build is already running",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--quiet", action="store_true", help="print only errors")
    add_json(output)


def add_accept_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--as-user",
        metavar="NAME",
        help="compare with this user's access (default: an ordinary user of the domain)",
    )
    add_json(parser)


def enable(args: argparse.Namespace) -> int:
    with showing_progress() as progress:
        built = ldb_fast.enable(args.url, args.configfile, progress, shadow=args.shadow)
    report = ldb_fast.status(args.url, args.configfile)
    if args.json:
        show_json(
            {
                **built,
                "path": report["path"],
                "problems": report["problems"],
                "restart_needed": report["restart_needed"],
            }
        )
    else:
        show(_built(built))
        show(
            f"{Path(part['path']).name}: left to stock, since {part['cause']}"
            for part in report["partitions"]
            if part["state"] == "stock"
        )
        state = "enabled" if built["changed"] else "already enabled"
        show([f"{report['path']}: {state}{' in shadow mode' if args.shadow else ''}"])
        show(f"note: {problem}" for problem in report["problems"])
    return 0


def disable(args: argparse.Namespace) -> int:
    path = database.real_path(args.url, args.configfile)
    was_enabled = ldb_fast.disable(path, args.configfile)
    if args.json:
        show_json({"path": str(path), "was_enabled": was_enabled, "changed": was_enabled})
    else:
        show([f"{path}: {'disabled' if was_enabled else 'was not enabled'}"])
    return 0


def reindex(args: argparse.Namespace) -> int:
    if args.if_needed:
        os.nice(max(0, _REPAIR_NICENESS - os.nice(0)))
    with showing_progress() as progress:
        built = ldb_fast.reindex(
            args.url,
            args.configfile,
            None if args.quiet else progress,
            if_needed=args.if_needed,
            wait=not args.if_needed,
        )
    if args.json:
        show_json(built)
    elif not args.quiet:
        show(_built(built) if built["partitions"] else ["another build is running"])
    if any(part.get("state", "current") != "current" for part in built["partitions"]):
        raise ldb_fast.Error(
            "a process without ldb-fast keeps writing to the database; "
            "restart it (ldb-fast status names it)"
        )
    return 0


def verify(args: argparse.Namespace) -> int:
    path = database.real_path(args.url, args.configfile)
    with showing_progress() as progress:
        verified = ldb_fast.verify(path, args.configfile, progress)
    if args.json:
        show_json(verified)
    else:
        show(_verified(verified))
    if not verified["ok"]:
        raise ldb_fast.Error(
            f"{path}: the indexes do not match the database; run: {command_for('reindex', path)}"
        )
    return 0


def accept(args: argparse.Namespace) -> int:
    accepted = ldb_fast.accept(args.url, args.configfile, user=args.as_user)
    if args.json:
        show_json(accepted)
        return 0
    callers = f" as system and as {accepted['user']}" if accepted["user"] else ""
    show([f"{accepted['path']}: {accepted['searches']:,} searches{callers} got stock's answers"])
    show(f"accepted {name}" for name in accepted["code"])
    show(ldb_fast.status(args.url, args.configfile)["problems"])
    return 0


def _built(built: Reindexed) -> Iterator[str]:
    for part in built["partitions"]:
        name, entries = Path(part["path"]).name, count(part["entries"], "entry", "entries")
        if part["rebuilt"]:
            yield f"{name}: {entries} indexed in {part['seconds']:.1f} s"
        elif part.get("state", "current") == "current":
            yield f"{name}: {entries} already indexed"
        else:
            yield f"{name}: not indexed, since it kept being written without ldb-fast"


def _verified(verified: Verified) -> Iterator[str]:
    for part in verified["partitions"]:
        name = Path(part["path"]).name
        if part["state"] != "current":
            yield f"{name}: the index is {part['state']}"
        elif not part["problems"]:
            yield f"{name}: {count(part['entries'], 'entry', 'entries')} checked, no problems"
        for problem in part["problems"]:
            yield f"{name}: {problem}"
        for odd in part["odd_values"]:
            yield f"note: {odd} has a malformed value, or one with a NUL"
