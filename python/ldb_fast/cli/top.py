# SPDX-License-Identifier: LGPL-3.0-or-later
"""ldb-fast top."""

from __future__ import annotations

import argparse
import contextlib
import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator

import ldb_fast
from ldb_fast import connection, database, shapes
from ldb_fast.reports import Shape, Top

from .manage import add_json
from .text import count, duration, reasons, show, show_json, table

_ORDERS: dict[str, Callable[[Shape], int]] = {
    "total": lambda shape: shape["total_us"],
    "calls": lambda shape: shape["calls"],
    "p99": lambda shape: shape["p99_us"],
    "read": lambda shape: shape["entries_read"],
}
_OWN_SCREEN, _USUAL_SCREEN, _CLEAR = "\x1b[?1049h", "\x1b[?1049l", "\x1b[H\x1b[J"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="print the totals once, as in a pipe")
    parser.add_argument("--sort", choices=_ORDERS, default="total", help="(default: total)")
    parser.add_argument(
        "--interval", type=_seconds, default=2, metavar="SECONDS", help="(default: 2)"
    )
    parser.add_argument("--reset", action="store_true", help="start the totals from zero first")
    add_json(parser)


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")


def run(args: argparse.Namespace) -> int:
    if args.reset:
        ldb_fast.reset_top(args.url, args.configfile)
    found = database.find(args.url, args.configfile)
    db = connection.open_enabled(found)

    def read() -> Top:
        totals = shapes.read_top(db, found)
        totals["shapes"].sort(key=_ORDERS[args.sort], reverse=True)
        return totals

    if args.json:
        show_json(read())
    elif args.once or not sys.stdout.isatty():
        show(_lines(read()))
    else:
        _watch(read, f"{found.path}, by {args.sort}; Ctrl-C quits", args.interval)
    return 0


def _watch(read: Callable[[], Top], title: str, interval: float) -> None:
    print(_OWN_SCREEN, end="")
    try:
        while True:
            lines = [f"{time.strftime('%H:%M:%S')}  {title}", *_lines(read())]
            columns, rows = shutil.get_terminal_size()
            print(_CLEAR, end="")
            show(line[:columns] for line in lines[: rows - 1])
            sys.stdout.flush()
            time.sleep(interval)
    except KeyboardInterrupt:
        pass
    finally:
        print(_USUAL_SCREEN, end="", flush=True)


def _lines(totals: Top) -> Iterator[str]:
    if suggestion := totals["suggestion"]:
        yield (
            f"{suggestion['attribute']} has no index for "
            f"{count(suggestion['calls'], 'search', 'searches')} that took "
            f"{duration(suggestion['total_us'])}. Put this in smb.conf and restart samba:"
        )
        yield f"    {suggestion['setting']}"
        yield ""
    if not totals["shapes"]:
        yield "No searches yet."
        return
    columns = (">CALLS", ">TOTAL", ">P99", ">READ", ">RETURNED", "SCOPE", "SHAPE")
    yield from table(columns, map(_row, totals["shapes"]))
    if totals["dropped"]:
        yield f"The table is full: {totals['dropped']:,} more were dropped."


def _row(shape: Shape) -> list[str]:
    by_stock = reasons(shape["fallbacks"])
    return [
        f"{shape['calls']:,}",
        duration(shape["total_us"]),
        duration(shape["p99_us"]),
        f"{shape['entries_read']:,}",
        f"{shape['entries_returned']:,}",
        shape["scope"],
        # The reason goes first: a long shape is cut at the edge of the screen.
        f"[stock: {by_stock}] {shape['shape']}" if by_stock else shape["shape"],
    ]
