# SPDX-License-Identifier: LGPL-3.0-or-later
"""Big answers and writes on the company. The answers are here, and the writes in big_writes."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import BIG_GROUP

from .. import sides
from ..measure import compare
from ..plan import Plan
from ..query import BASE, ONE_LEVEL, VLV_WINDOW, Query
from ..results import Comparison, Table
from ..rows import CONTACT
from ..testbed import Testbed
from . import big_writes
from .company import company_of

_BUDGET = 5.0
_PHOTO = "thumbnailPhoto"

Supply = Callable[[Testbed, random.Random], Iterator[Query]]


def _always(query: Query) -> Supply:
    return lambda bed, rng: itertools.repeat(query)


def _second_range(bed: Testbed, rng: random.Random) -> Iterator[Query]:
    size = company_of(bed, "big").scaled(1500)
    attribute = f"member;range={size}-{2 * size - 1}"
    return itertools.repeat(Query(BIG_GROUP, attrs=(attribute,), scope=BASE))


def _by_mail(offset: int = 0) -> Query:
    expression = "(&(objectClass=user)(mail=*))"
    return Query(BASE_DN, expression, CONTACT, sort_by="mail", vlv_offset=offset)


def _windows(bed: Testbed, rng: random.Random) -> Iterator[Query]:
    return (_by_mail(rng.randint(1, bed.directory.users - VLV_WINDOW)) for _ in itertools.count())


def _photos(bed: Testbed, rng: random.Random) -> Iterator[Query]:
    found = bed.connect(fast=False).search(BASE_DN, expression=f"({_PHOTO}=*)", attrs=[])
    dns = sorted(str(entry.dn) for entry in found)
    return (Query(rng.choice(dns), attrs=(_PHOTO,), scope=BASE) for _ in itertools.count())


ANSWERS: dict[str, Supply] = {
    "group-members": _always(Query(BIG_GROUP, attrs=("member",), scope=BASE)),
    "group-range": _second_range,
    "whole-users": _always(Query(f"CN=Users,{BASE_DN}", "(objectClass=user)", scope=ONE_LEVEL)),
    "sorted-by-mail": _always(_by_mail()),
    "vlv-window": _windows,
    "group-asq": _always(Query(BIG_GROUP, attrs=CONTACT, scope=BASE, asq="member")),
    "photo": _photos,
}
NAMES = [*ANSWERS, *(row.name for row in big_writes.ROWS)]


def run(bed: Testbed, plan: Plan) -> Table:
    company = company_of(bed, "big")
    big_writes.require_clients(plan)
    table = Table("big", f"Big answers and writes: {bed.title}, on {bed.dc.backend}")
    table.comparisons += [*_answers(bed, plan), *big_writes.run(bed, company, plan)]
    table.notes.append(
        "An ordinary user searches, and Administrator writes. Judged by the server's CPU time."
    )
    return table


def _answers(bed: Testbed, plan: Plan) -> Iterator[Comparison]:
    names = list(filter(plan.wants, ANSWERS))
    if not names:
        return
    with sides.servers(bed, plan) as servers:
        for name in names:
            plan.notify(name)
            queries = ANSWERS[name](bed, random.Random(f"{name} {plan.seed}"))
            effort = plan.effort(_BUDGET)
            yield compare(name, servers.cpu_pair(), queries, effort, path="any", code=0)
