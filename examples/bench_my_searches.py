#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-3.0-or-later
"""Measures what ldb-fast would gain on your own searches. The database is only read.

usage: bench_my_searches.py SAM.LDB [USER]
"""

import sys

import ldb_fast
from ldb_fast.bench import api


def main(url: str, user: str | None = None) -> None:
    domain = str(ldb_fast.connect(url, fast=False).get_default_basedn())
    # Put the searches of your own applications here.
    queries = [
        api.Query(domain, "(&(objectClass=user)(mail=a*))", ("cn", "mail")),
        api.Query(domain, f"(memberOf=CN=Domain Admins,CN=Users,{domain})", ("cn",)),
        api.Query(domain, "(objectClass=user)", ("sAMAccountName",), page_size=500),
    ]
    print(api.render(api.searches(url, queries, user=user)))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except ldb_fast.Error as error:
        sys.exit(str(error))
