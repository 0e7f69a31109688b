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
from typing import Literal

import ldb_fast
from ldb_fast import connection, database, shapes
from ldb_fast.reports import Caller, Saving, Searches, Shape, Top, Write

from .manage import add_json
from .text import count, duration, reasons, show, show_json, table

_ORDERS: dict[str, Callable[[Searches], int]] = {
    "total": lambda row: row["total_us"],
    "calls": lambda row: row["calls"],
    "p99": lambda row: row["p99_us"],
    "read": lambda row: row["entries_read"],
}
_CALLERS: dict[str, Literal["clients", "accounts", "services"]] = {
    "client": "clients",
    "account": "accounts",
    "service": "services",
}
_SEARCH_COLUMNS = (">CALLS", ">TOTAL", ">P99", ">READ", ">RETURNED")
_WRITES_ON_SCREEN = 5
_OWN_SCREEN, _USUAL_SCREEN, _CLEAR = "\x1b[?1049h", "\x1b[?1049l", "\x1b[H\x1b[J"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="print the totals once, as in a pipe")
    parser.add_argument(
        "--by", choices=("shape", *_CALLERS), default="shape", help="(default: shape)"
    )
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
        if args.sort != "total":  # a caller's total includes its writes
            for key in _CALLERS.values():
                totals[key].sort(key=_ORDERS[args.sort], reverse=True)
        return totals

    def lines(height: int | None) -> Iterator[str]:
        return _by_shape(read(), height) if args.by == "shape" else _by_caller(read(), args.by)

    if args.json:
        show_json(read())
    elif args.once or not sys.stdout.isatty():
        show(lines(None))
    else:
        _watch(lines, f"{found.path}, by {args.by} and {args.sort}; Ctrl-C quits", args.interval)
    return 0


def _watch(lines_for: Callable[[int], Iterator[str]], title: str, interval: float) -> None:
    print(_OWN_SCREEN, end="")
    try:
        while True:
            columns, rows = shutil.get_terminal_size()
            lines = [f"{time.strftime('%H:%M:%S')}  {title}", *lines_for(rows - 2)]
            print(_CLEAR, end="")
            show(line[:columns] for line in lines[: rows - 1])
            sys.stdout.flush()
            time.sleep(interval)
    except KeyboardInterrupt:
        pass
    finally:
        print(_USUAL_SCREEN, end="", flush=True)


def _by_shape(totals: Top, height: int | None) -> Iterator[str]:
    """On a screen of this height, the searches leave room for the costliest writes."""
    searches, writes = list(_searches(totals)), list(_writes(totals))
    if height is not None:
        kept = min(len(writes), _WRITES_ON_SCREEN + 2, height // 2)
        searches = searches[: height - kept]
    yield from searches
    yield from writes


def _searches(totals: Top) -> Iterator[str]:
    if saving := totals["saving"]:
        yield _saving(saving)
        yield ""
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
    columns = (*_SEARCH_COLUMNS, *([">SAVING"] if saving else []), "SCOPE", "SHAPE")
    yield from table(columns, (_shape_row(shape, bool(saving)) for shape in totals["shapes"]))
    yield from _dropped(totals, "shapes")


def _writes(totals: Top) -> Iterator[str]:
    if totals["writes"]:
        yield ""
        columns = (">TRANSACTIONS", ">HELD", ">LONGEST", ">WAITED", ">OTHERS WAITED", "FIRST WRITE")
        yield from table(columns, map(_write_row, totals["writes"]))
        yield from _dropped(totals, "writes")


def _by_caller(totals: Top, by: str) -> Iterator[str]:
    callers = totals[_CALLERS[by]]
    if not callers:
        yield f"No searches or writes with a known {by} yet."
        return
    columns = (by.upper(), *_SEARCH_COLUMNS, ">TRANSACTIONS", ">HELD", ">OTHERS WAITED", "SLOWEST")
    yield from table(columns, map(_caller_row, callers))
    yield from _dropped(totals, _CALLERS[by])


def _dropped(totals: Top, key: str) -> Iterator[str]:
    if dropped := totals["dropped_from"][key]:
        yield f"The table is full: {dropped:,} more were dropped."


def _saved(saving: Saving) -> str:
    saved = saving["stock_us"] - saving["our_us"]
    return "-" * (saved < 0) + duration(abs(saved))


def _saving(saving: Saving) -> str:
    saved = _saved(saving) if saving["our_us"] < saving["stock_us"] else "nothing"
    return (
        f"In shadow mode, ldb-fast would have saved {saved} of {duration(saving['stock_us'])}, "
        f"going by {count(saving['samples'], 'search', 'searches')} timed both ways."
    )


def _search_cells(row: Searches) -> list[str]:
    return [
        f"{row['calls']:,}",
        duration(row["total_us"]),
        duration(row["p99_us"]),
        f"{row['entries_read']:,}",
        f"{row['entries_returned']:,}",
    ]


def _shape_row(shape: Shape, with_saving: bool) -> list[str]:
    by_stock = reasons(shape["fallbacks"])
    saved = _saved(shape["saving"]) if shape["saving"] else "?"
    return [
        *_search_cells(shape),
        *([saved] if with_saving else []),
        shape["scope"],
        # The reason goes first: a long shape is cut at the edge of the screen.
        f"[stock: {by_stock}] {shape['shape']}" if by_stock else shape["shape"],
    ]


def _write_row(write: Write) -> list[str]:
    times = (write["held_us"], write["max_us"], write["waited_us"], write["others_waited_us"])
    return [f"{write['transactions']:,}", *map(duration, times), write["shape"]]


def _caller_row(caller: Caller) -> list[str]:
    return [
        caller["name"],
        *_search_cells(caller),
        f"{caller['transactions']:,}",
        duration(caller["held_us"]),
        duration(caller["others_waited_us"]),
        f"{duration(caller['max_us'])} {caller['slowest'] or ''}",
    ]
