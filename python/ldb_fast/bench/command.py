# SPDX-License-Identifier: LGPL-3.0-or-later
"""The arguments of `ldb-fast bench`.

Every `ldb-fast` command builds this parser, so the benchmarks themselves, which need
python-ldap, are imported only when one is run.
"""

from __future__ import annotations

import argparse
import importlib.util
import math

from .results import BenchError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data = parser.add_argument_group("a generated directory (the default)")
    data.add_argument(
        "--directory",
        choices=("uniform", "company"),
        help="which kind (default: uniform, unless a chosen suite or row needs the company)",
    )
    data.add_argument("--users", type=_count, help="how many users (default: 10000)")
    data.add_argument("--groups", type=_count, help="how many groups of 50 (default: users / 50)")
    data.add_argument("--backend", choices=("tdb", "mdb"), help="the DC's backend (default: tdb)")
    data.add_argument("--keep", metavar="DIR", help="keep the DC in DIR, or use the one there")
    data.add_argument(
        "--larger", metavar="DIR", help="as --keep, for the scale suite's DC of ten times the users"
    )

    own = parser.add_argument_group("your own database, which is copied and only read")
    own.add_argument("-H", "--url", metavar="DATABASE", help="a DC's sam.ldb, or a plain ldb file")
    own.add_argument("--configfile", metavar="FILE", help="the DC's smb.conf")
    own.add_argument(
        "--replay", nargs="+", metavar="FILE", help="run the searches in logs or lists of filters"
    )
    own.add_argument(
        "--as-user",
        metavar="NAME",
        help="search with this user's access (default: an ordinary user's; "
        "system's with --replay or --way local)",
    )

    what = parser.add_argument_group("what to measure (lists are separated by commas)")
    what.add_argument("--list", action="store_true", help="list the suites and their rows")
    what.add_argument("--suite", type=_names, default=(), metavar="LIST", help="only these suites")
    what.add_argument("--rows", type=_names, default=(), metavar="LIST", help="only these rows")
    what.add_argument(
        "--way", type=_names, default=(), metavar="LIST", help="only ldap, local or local-user"
    )
    what.add_argument(
        "--without", type=_names, default=(), metavar="LIST", help="leave these modules out"
    )
    what.add_argument(
        "--level",
        choices=("narrow", "full"),
        help="run ldb-fast at this level (default: full, or with -H the level of your DC)",
    )
    what.add_argument(
        "--against", metavar="DIR", help="time the ldb_fast.so in DIR in place of stock"
    )
    what.add_argument("--tries", type=_count, help="searches in the slow suite (default: 600)")
    what.add_argument(
        "--case", type=_numbers, default=(), metavar="LIST", help="only these of its searches"
    )
    what.add_argument("--samples", type=_count, default=20, help="samples a row (default: 20)")
    what.add_argument(
        "--budget", type=_seconds, metavar="SECONDS", help="time after which a row stops sampling"
    )
    what.add_argument("--seed", type=int, default=1, help="for the directory and the searches")

    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON in place of tables")
    output.add_argument("--save", metavar="FILE.json", help="also write the JSON to a file")
    output.add_argument("--report", metavar="FILE.html", help="write a page with charts")
    output.add_argument("--chart", metavar="FILE.svg", help="write the headline chart")
    output.add_argument(
        "--load", nargs="+", metavar="FILE.json", help="show saved results, and measure nothing"
    )


def run(args: argparse.Namespace) -> int:
    """Returns 1 if an answer was wrong or came by the wrong path."""
    for module in ("ldap", "webencodings"):
        if importlib.util.find_spec(module) is None:
            raise BenchError(f"{module}: benchmarks need this module; install python3-{module}")
    from . import driver

    return driver.run(args)


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _numbers(text: str) -> tuple[int, ...]:
    if not _names(text) or not all(name.isdecimal() for name in _names(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of whole numbers")
    return tuple(map(int, _names(text)))


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 2:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 2 or more")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return seconds
