# SPDX-License-Identifier: LGPL-3.0-or-later
"""Tokens, PACs, refusals and DNS answers of a running DC. tests/torture has the rarer cases."""

import pytest

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import USER_PASSWORD
from support import accounts, zone
from support.accounts import ACCOUNTS
from support.logon_changes import assert_applies_at_once, logon_template
from support.stores import store_pages, tree_roots
from support.twins import WORKERS, assert_recalled, running_twins


@pytest.fixture(scope="module")
def twins(copy_dc_for_module, templates, company_template):
    with running_twins(copy_dc_for_module, logon_template(templates, company_template)) as both:
        yield both


@pytest.mark.parametrize("name", ACCOUNTS)
def test_accounts(twins, name):
    twins.log_on_each_way(name, ACCOUNTS[name][1], worker=list(ACCOUNTS).index(name) % WORKERS)


def test_a_logon_changes_no_posting(twins):
    def ask(twin):
        return twin.log_on("kerberos", "plain", USER_PASSWORD)

    def look():
        (entry,) = twins.fast.stock.search(BASE_DN, expression="(sAMAccountName=plain)")
        return int(entry["logonCount"][0]), store_pages(twins.fast.dc)

    # The first in two weeks also sets lastLogonTimestamp, which is replicated.
    twins.compare(ask)
    count, before = look()
    twins.compare(ask)
    new_count, after = look()
    changed = [page for number, page in after.items() if before.get(number) != page]
    # The header and the row, the pages above them, and LMDB's own.
    assert 0 < len(changed) <= 8 * (new_count - count)
    assert tree_roots(before, b"postings") == tree_roots(after, b"postings")
    assert tree_roots(before, b"records") != tree_roots(after, b"records")


def test_a_wrong_password_and_a_wrong_name(twins):
    twins.log_on_each_way("plain", accounts.WRONG_PASSWORD, password="wrong")
    twins.log_on_each_way("nobody", accounts.UNKNOWN)


def test_groups_of_foreign_principals(twins):
    # Samba follows a well-known SID into the built-in groups alone.
    outcome = accounts.member_of(
        "Event Log Readers", "Performance Log Users", outside=("Print Operators", "signed-in")
    )
    twins.log_on_each_way("plain", outcome)


@pytest.mark.parametrize(
    ("name", "way"),
    [
        *(("disable", "ldap"), ("new-password", "files"), ("lock", "files")),
        *(("unnest", "ldap"), ("group-type", "files"), ("pso-age", "ldap")),
        ("domain-age", "files"),
    ],
)
def test_a_change_applies_to_the_next_logon(twins, name, way):
    assert_applies_at_once(twins, name, way)


def test_dns_names(twins):
    assert zone.query(twins, "pc0") == zone.query(twins, "PC0") == zone.found("198.18.0.1")
    assert zone.query(twins, "pc0", "AAAA") == zone.found()
    assert zone.query(twins, "missing") == zone.query(twins, "below.pc0") == zone.MISSING
    _, (wildcard,) = zone.query(twins, "any.apps")
    assert zone.query(twins, "far.below.apps") == zone.found(wildcard)
    for name, kind in (
        ("", "SOA"),
        ("", "NS"),
        ("_ldap._tcp", "SRV"),
        ("_ldap._tcp.dc._msdcs", "SRV"),
    ):
        assert zone.query(twins, name, kind)[1]


@pytest.mark.parametrize("way", ["files", "ldap"])
@pytest.mark.parametrize(
    ("pattern", "asked"), [("{}", "{}"), ("{}.apps", "{}.apps"), ("*.{}-all", "any.{}-all")]
)
def test_a_change_applies_to_the_next_dns_query(twins, way, pattern, asked):
    name, asked = pattern.format(way), asked.format(way)

    def query():
        """Asks until the answer is one that was remembered."""
        answers = [zone.query(twins, asked) for _ in range(2)]
        assert answers == [zone.query(twins, asked, judge=assert_recalled)] * 2
        return answers[0]

    without = query()
    twins.change(way, zone.add_node, name, "198.19.0.1")
    assert query() == zone.found("198.19.0.1") != without
    twins.change(way, zone.tombstone, name)
    assert query() == without
    twins.change(way, zone.set_addresses, name, "198.19.0.3", "198.19.0.2")
    assert query() == zone.found("198.19.0.3", "198.19.0.2")
    twins.change(way, lambda db: db.delete(zone.node_dn(name)))
    assert query() == without
