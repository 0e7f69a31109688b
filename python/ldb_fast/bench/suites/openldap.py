# SPDX-License-Identifier: LGPL-3.0-or-later
"""Samba with ldb-fast against OpenLDAP, on the shapes that both can answer."""

from __future__ import annotations

import functools

import ldb_fast
from ldb_fast.lab import slapd
from ldb_fast.lab.company import Company
from ldb_fast.lab.directory import READER_DN, USER_PASSWORD

from ..clients import LdapClient
from ..measure import Pair, compare
from ..plan import Plan
from ..results import BenchError, Table
from ..rows import BY_NAME, LDAP
from ..testbed import Testbed, scratch_folder

ROWS = (
    *("scope", "prefix", "list", "base", "login", "memberOf", "member", "infix"),
    *("paged", "paged-50"),
)


def run(bed: Testbed, plan: Plan) -> Table:
    if isinstance(bed.directory, Company):
        raise BenchError("slapd: would show what a company hides; use the uniform directory")
    table = Table("slapd", f"Against OpenLDAP (back-mdb, indexed), on {bed.title}", "slapd")
    table.notes.append("Both return the same DNs. slapd checks no Active Directory ACLs.")
    plan.notify("loading slapd")
    with (
        scratch_folder() as folder,
        slapd.serve(bed.dc, folder) as uri,
        bed.client(LDAP, fast=True, settings=plan.settings) as ours,
    ):
        counters = functools.partial(ldb_fast.counters, bed.connect(fast=True))
        theirs = LdapClient(uri, READER_DN, USER_PASSWORD)
        pair = Pair(LDAP, theirs, ours, counters, baseline_is_stock=False)
        for name in filter(plan.wants, ROWS):
            plan.notify(f"{name}, against slapd")
            queries = BY_NAME[name].queries(bed.subjects, plan.seed)
            table.comparisons.append(compare(name, pair, queries, plan.effort(4), kind="cost"))
    return table
