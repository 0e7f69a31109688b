# SPDX-License-Identifier: LGPL-3.0-or-later
"""The command's verbs, and how it ends."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import ldb_fast
from ldb_fast.bench import command as bench
from ldb_fast.signals import unwind_on_signals
from ldb_fast.terminal import printable

from . import explain, manage, status, top

AddArguments = Callable[[argparse.ArgumentParser], None]
Run = Callable[[argparse.Namespace], int]

VERBS: dict[str, tuple[str, AddArguments, Run]] = {
    "enable": ("switch it on and build the indexes", manage.add_enable_arguments, manage.enable),
    "disable": ("switch it off and remove its data", manage.add_json, manage.disable),
    "status": ("show whether it is accelerating", status.add_arguments, status.run),
    "reindex": ("build the indexes again", manage.add_reindex_arguments, manage.reindex),
    "verify": ("check its data against the database", manage.add_json, manage.verify),
    "accept": (
        "compare an updated Samba, and accept it",
        manage.add_accept_arguments,
        manage.accept,
    ),
    "explain": ("show how one search is answered", explain.add_arguments, explain.run),
    "top": ("show which searches, writes and clients cost the most", top.add_arguments, top.run),
    "bench": ("measure stock against ldb-fast", bench.add_arguments, bench.run),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # To a monitoring system, argparse's usual 2 would mean "critical".
        code = ldb_fast.Health.UNKNOWN if self.prog.endswith(" status") else 2
        self.exit(code, f"ldb-fast: {printable(message)}; see {self.prog} --help\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ldb-fast", description="Faster searches for a Samba AD DC, or any ldb database."
    )
    parser.add_argument("--version", action="version", version=f"ldb-fast {ldb_fast.__version__}")
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND", required=True)
    for name, (summary, add_arguments, run) in VERBS.items():
        verb = verbs.add_parser(name, help=summary, description=f"ldb-fast: {summary}.")
        verb.set_defaults(run=run, parser=verb)
        if name != "bench":  # which has its own, with another default
            _add_database_arguments(verb)
        add_arguments(verb)
    return parser


def _add_database_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-H",
        "--url",
        metavar="DATABASE",
        help="a DC's sam.ldb, or a plain ldb file (default: smb.conf's DC)",
    )
    parser.add_argument(
        "--configfile", metavar="FILE", help="the smb.conf (default: the DC's own, or Samba's)"
    )


def main(argv: Sequence[str] | None = None) -> int:
    args, unknown = make_parser().parse_known_args(argv)
    if args.verb == "explain":
        # argparse ends a list of words at the first option: FILTER -b BASE cn mail
        args.attrs += [word for word in unknown if not word.startswith("-")]
        unknown = [word for word in unknown if word.startswith("-")]
    if unknown:
        args.parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    unwind_on_signals()
    try:
        code = int(args.run(args))
        sys.stdout.flush()
    except ldb_fast.Error as error:
        print(f"ldb-fast: {printable(str(error))}", file=sys.stderr)
        return ldb_fast.Health.UNKNOWN if args.verb == "status" else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Or Python complains again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return code
