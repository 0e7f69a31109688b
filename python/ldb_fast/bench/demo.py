# SPDX-License-Identifier: LGPL-3.0-or-later
"""`./run demo`: a throwaway DC, searched over LDAP with and without ldb-fast."""

from __future__ import annotations

import argparse
import sys

from ldb_fast import Error
from ldb_fast.signals import unwind_on_signals
from ldb_fast.terminal import ProgressLine

from . import api
from .rows import LDAP

# `ldb-fast bench` also has those that stock needs too long for, or that need a variant.
_ROWS = (
    *("scope", "prefix", "list", "base", "login", "memberOf", "member", "infix", "token", "paged"),
    *("connect-anr", "connect-descriptors", "nul-anr", "many-dns"),
)
_BUDGET = 2.0


def demonstrate(users: int) -> int:
    company = api.Company(users)
    print(
        f"Provisioning a throwaway DC, loading {company.title} and enabling ldb-fast.", flush=True
    )
    with ProgressLine() as progress, api.generated(company, progress=progress.loading) as bed:
        progress.clear()
        print("Starting two samba servers on its files: one stock, one with ldb-fast.", flush=True)
        plan = api.Plan(_ROWS, (LDAP,), budget=_BUDGET, notify=progress.show)
        run = api.Run(list(api.suites(bed, ["targets", "company"], plan)))
    print("", *map(api.render, run.tables), sep="\n")
    if run.failed:
        print("Some rows FAILED their checks; their notes say why.", file=sys.stderr)
        return 1
    print("Every answer was checked equal to stock's. The DC has been removed.")
    print("For the full benchmark: ./run bench")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run demo", description=__doc__)
    parser.add_argument("--users", type=int, default=api.Directory.users, help="default: 10000")
    users = parser.parse_args().users
    unwind_on_signals()
    try:
        return demonstrate(users)
    except KeyboardInterrupt:
        print("\nStopped. The DC has been removed.", file=sys.stderr)
        return 130
    except Error as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
