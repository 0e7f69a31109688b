# SPDX-License-Identifier: LGPL-3.0-or-later
"""Ordinary users search a company's directory over LDAP, as it is and hardened."""

import itertools

import pytest

from ldb_fast.bench.query import VLV_WINDOW
from ldb_fast.bench.rows import CHAIN, CLIENTS, TARGETS
from ldb_fast.bench.subjects import Subjects
from ldb_fast.bench.suites.company import HUGE, ROWS
from ldb_fast.lab.company import BUSY_USER, DNS_ZONE, HIDDEN_OU, OFFICE, harden
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import filters, seeds
from support.answers import BASE, ONE, SUB, Search
from support.callers import OpenLdapCaller, samba_client
from support.dc_searches import Searches
from support.filters import Term
from support.pair import both_servers, enabled, ldap_pair


@pytest.fixture(scope="module", params=["as it is", "hardened"])
def served(request, copy_dc_for_module, company_template):
    dc = copy_dc_for_module(company_template())
    if request.param == "hardened":
        harden(dc)
    with both_servers(enabled(dc)) as servers:
        yield dc, servers


def as_search(query):
    controls = {
        f"server_sort:1:0:{query.sort_by}": query.sort_by,
        f"vlv:1:0:{VLV_WINDOW - 1}:{query.vlv_offset}:0": query.vlv_offset,
        f"asq:1:{query.asq}": query.asq,
        "extended_dn:1:1": query.extended_dns,
        "local_oid:1.2.840.113556.1.4.1339:0": query.domain_scope,
    }
    return Search(
        *(query.base, query.scope, query.filter, query.attrs),
        controls=tuple(control for control, wanted in controls.items() if wanted),
        page_size=query.page_size or None,
    )


class CompanySearches(Searches):
    def term(self):
        if self.rng.random() > 0.06:
            return super().term()
        office = self._value(OFFICE, b"").decode().rstrip("\0")
        return Term(filters.text_term(self.rng, OFFICE, office))


def test_what_clients_send(served, company, rng):
    dc, servers = served
    subjects, seed = Subjects.read(dc.open(), company), rng.getrandbits(32)
    supplies = {row.name: row.queries(subjects, seed) for row in (*TARGETS, *CLIENTS)}
    supplies |= {row.name: row.queries(company, seed) for row in ROWS if row.variant != HUGE}
    pair = ldap_pair(dc, servers, OpenLdapCaller, READER)
    for queries in supplies.values():
        pair.check_all(map(as_search, itertools.islice(queries, seeds.FACTOR)))
    pair.assert_meaningful()


def test_what_is_hidden_or_odd(served, company):
    pair = ldap_pair(*served, OpenLdapCaller, BUSY_USER)
    for person in company.hidden_people:
        for search in (
            Search(BASE_DN, SUB, f"(mail={person.mailbox}*)"),
            Search(BASE_DN, SUB, f"(sAMAccountName={person.name})"),
            Search(person.dn, BASE),
            Search(HIDDEN_OU, ONE),
        ):
            assert not pair.check(search).entries
    for person in company.people_with_odd_offices:
        room = f"Room {person.number}"
        for expression in (f"({OFFICE}={room})", f"({OFFICE}={room}\\00)", f"(anr={room})"):
            pair.check(Search(BASE_DN, SUB, expression, (OFFICE,)))
    foreign = Search(BASE_DN, SUB, "(cn=S-1-5-21-*)", ("memberOf", "objectSid"))
    assert len(pair.check(foreign).entries) == len(company.foreign_sids)
    assert pair.check(Search(DNS_ZONE, ONE, "(objectClass=*)", ("name", "dnsRecord"))).entries


def test_what_clients_send_at_the_narrow_level(served, company, rng):
    dc, (stock, _) = served
    subjects, seed = Subjects.read(dc.open(), company), rng.getrandbits(32)
    supplies = [row.queries(subjects, seed) for row in (*TARGETS, *CLIENTS)]
    with dc.serve(settings={"ldb_fast:accepted code": "none"}) as narrow:
        pair = ldap_pair(dc, (stock, narrow), OpenLdapCaller, READER)
        pair.only_narrows = True
        for query in itertools.chain(*(itertools.islice(each, seeds.FACTOR) for each in supplies)):
            # Both sides take long over listings and nested groups, so a quick run skips them.
            if seeds.FACTOR > 1 or not (query.sort_by or query.page_size or CHAIN in query.filter):
                pair.check(as_search(query))
    pair.assert_meaningful()


def test_random_searches(served, rng):
    dc, servers = served
    searches = CompanySearches(rng, dc.open(), wire=True)
    for user in (READER, BUSY_USER):
        pair = ldap_pair(dc, servers, samba_client, user)
        pair.check_all(searches.search() for _ in seeds.rounds(30))
        pair.assert_meaningful()
