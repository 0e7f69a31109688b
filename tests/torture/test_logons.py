# SPDX-License-Identifier: LGPL-3.0-or-later
"""What tests/compare/test_logons.py has no time for, and all of it on mdb too."""

import itertools
import time

import pytest
from samba.dcerpc import dnsp

import ldb_fast
from ldb_fast.lab.company import BUSY_USER, DNS_DOMAIN
from ldb_fast.lab.dc import BASE_DN, DOMAIN
from ldb_fast.lab.directory import USER_PASSWORD
from support import accounts, zone
from support.accounts import ACCEPTED, LOCKED, WRONG_PASSWORD, dn_of, modify
from support.answers import BASE, ONE, SUB, Search
from support.callers import LdbCaller
from support.health import assert_sound
from support.logon_changes import CHANGES, assert_applies_at_once, logon_template
from support.logons import METHODS
from support.twins import WORKERS, running_twins

EVERYONE = accounts.ACCOUNTS | accounts.RARER_ACCOUNTS
CONSTRUCTED = (
    *("msDS-ResultantPSO", "msDS-KeyVersionNumber", "msDS-User-Account-Control-Computed"),
    "msDS-UserPasswordExpiryTimeComputed",
)
EACH_WORKER_AND_METHOD = list(itertools.product(range(WORKERS), METHODS))


@pytest.fixture(scope="module", params=["tdb", "mdb"])
def template(request, templates, company_template):
    return logon_template(templates, company_template, request.param)


@pytest.fixture(scope="module")
def twins(copy_dc_for_module, template):
    with running_twins(copy_dc_for_module, template, {"allow dns updates": "nonsecure"}) as both:
        yield both
    assert_sound(both.fast.dc.sam_path, both.fast.dc.configfile)


@pytest.fixture
def own_twins(copy_dc, template):
    with running_twins(copy_dc, template) as both:
        yield both


@pytest.mark.parametrize("way", ["files", "ldap"])
def test_the_attributes_that_a_logon_asks_for(own_twins, way):
    """Samba uses the PSO again if it has constructed that first, so the order matters."""
    lists = [CONSTRUCTED, CONSTRUCTED[::-1], ("*", *CONSTRUCTED), *zip(CONSTRUCTED)]
    searches = [
        Search(BASE_DN, SUB, f"(sAMAccountName={name})", attrs, controls)
        for name in (*EVERYONE, "krbtgt", "DC$", "inner")
        for attrs, controls in [*((attrs, ()) for attrs in lists), (lists[0], ("extended_dn:1:1",))]
    ]
    others = (BASE_DN, accounts.UNIT, accounts.settings_dn("own"), zone.node_dn("pc0"))
    searches += (Search(dn, BASE, "(objectClass=*)", CONSTRUCTED) for dn in others)
    for twin in own_twins.both:
        getattr(twin, way)
    seen = set()
    for search in searches:
        answer = own_twins.compare(lambda twin, s=search: LdbCaller(getattr(twin, way)).ask(s))
        seen |= {name for entry in answer.entries for name, _ in entry.attributes}
    assert seen >= set(CONSTRUCTED)


@pytest.mark.parametrize("name", EVERYONE)
def test_accounts(twins, name):
    for worker in range(WORKERS):
        twins.log_on_each_way(name, EVERYONE[name][1], worker=worker)


def test_a_user_in_many_groups(twins):
    def nest(db):
        inner = f"CN={BUSY_USER},CN=Users,{BASE_DN}"
        for level in range(150):
            kind = (accounts.GLOBAL, accounts.UNIVERSAL, accounts.LOCAL)[level // 50]
            accounts.add_group(db, f"level{level}", kind)
            modify(db, dn_of(f"level{level}"), member=inner)
            inner = dn_of(f"level{level}")

    twins.change("files", nest)
    twins.log_on_each_way(BUSY_USER, accounts.member_of("level0", "level149"))


def test_other_names_of_an_account(twins):
    principal = "someone@example.org"
    twins.change("files", accounts.add_account, "alias", userPrincipalName=principal)
    twins.log_on("ntlm", "ALIAS", ACCEPTED)
    twins.log_on("kerberos", principal, ACCEPTED)
    for name in ("ALIAS", principal, dn_of("alias"), dn_of("alias").upper(), f"{DOMAIN}\\alias"):
        twins.log_on("simple", name, ACCEPTED)
    for name in (dn_of("nobody"), dn_of("inner"), dn_of("moved"), "alias@example.org"):
        twins.log_on("simple", name, accounts.UNKNOWN)
    twins.log_on_each_way("inner", accounts.UNKNOWN)


@pytest.mark.parametrize("way", ["files", "ldap"])
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_applies_to_the_next_logon(twins, name, way):
    assert_applies_at_once(twins, name, way)


def test_the_first_pso_of_a_domain(own_twins):
    """Samba takes a short cut while there is none."""

    def delete_all(db):
        for found in db.search(accounts.SETTINGS, ONE, attrs=[]):
            db.delete(found.dn)

    own_twins.change("files", delete_all)
    assert_applies_at_once(own_twins, "pso-new", "ldap")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("policy", ["domain", "pso"])
def test_wrong_passwords_add_up_across_workers(twins, policy, method):
    name = f"{policy}-{method}"
    twins.change("files", accounts.add_account, name)
    if policy == "pso":
        twins.change("ldap", accounts.add_settings, name, 10, 50, name, threshold=3)
    else:
        twins.change("ldap", modify, BASE_DN, lockoutThreshold=3)

    def guess(times):
        for number in range(times):
            twins.log_on(method, name, WRONG_PASSWORD, "wrong", number % WORKERS)

    try:
        # A good logon starts the count again.
        for _ in range(2):
            guess(2)
            twins.log_on(method, name, ACCEPTED)
        guess(3)
        for worker in reversed(range(WORKERS)):
            twins.log_on_each_way(name, LOCKED, worker=worker)
        twins.change("ldap", modify, dn_of(name), lockoutTime=0)
        twins.log_on_each_way(name, ACCEPTED)
    finally:
        twins.change("ldap", modify, BASE_DN, lockoutThreshold=0)


def test_time_runs_out_with_no_write(twins):
    """No entry's version says that the answers have changed."""
    names = ("until", "ageing", "freed")
    for name in names:
        twins.change("files", accounts.add_account, name)
    deadline = int(time.time()) + 15
    end, policy = accounts.nt_time(deadline), accounts.DOMAIN_YEARS * accounts.YEAR
    twins.change("files", modify, dn_of("until"), accountExpires=end)
    twins.change("files", accounts.backdate_password, "ageing", end - policy)
    twins.change("files", modify, dn_of("freed"), lockoutTime=end - policy)
    # Kerberos is left out, as each of its logons writes to the account.
    binds = [pair for pair in EACH_WORKER_AND_METHOD if pair[1] != "kerberos"]
    for worker, method in binds:
        for name, outcome in zip(names, (ACCEPTED, ACCEPTED, LOCKED), strict=True):
            twins.log_on(method, name, outcome, worker=worker)

    time.sleep(max(0, deadline + 2 - time.time()))
    for name, outcome in zip(
        names, (accounts.EXPIRED, accounts.PASSWORD_EXPIRED, ACCEPTED), strict=True
    ):
        for worker, method in EACH_WORKER_AND_METHOD:
            twins.log_on(method, name, outcome, worker=worker)


def test_a_new_key_of_a_service_has_the_next_version(twins):
    def version(worker):
        return twins.log_on("kerberos", "plain", ACCEPTED, worker=worker).tickets["web"].key_version

    for worker in range(WORKERS):
        before = version(worker)
        twins.change("ldap", modify, dn_of("web"), unicodePwd=accounts.quoted(USER_PASSWORD))
        assert version(worker) == before + 1


def test_a_cancelled_change_does_not_apply(twins):
    def disable_and_cancel(db):
        db.transaction_start()
        CHANGES["disable"].do(db, "disable")
        assert db.search(dn_of("disable"), BASE, attrs=list(CONSTRUCTED))
        db.transaction_cancel()

    for worker, method in EACH_WORKER_AND_METHOD:
        twins.change("files", disable_and_cancel)
        twins.log_on(method, "disable", ACCEPTED, worker=worker)


@pytest.mark.parametrize("name", ["disable", "unnest", "pso-age", "domain-age"])
def test_a_change_made_without_the_plugin_applies_too(own_twins, name):
    def stock_answered(grown):
        assert grown["fallback:store"] > 0, dict(grown)

    change, dc = CHANGES[name], own_twins.fast.dc
    for worker, method in EACH_WORKER_AND_METHOD:
        own_twins.log_on(method, name, change.before, worker=worker)
        own_twins.change("stock", change.do, name)
        own_twins.log_on(method, name, change.after, worker=worker, judge=stock_answered)
        ldb_fast.reindex(dc.sam_path, dc.configfile, if_needed=True)
        own_twins.log_on(method, name, change.after, worker=worker)
        own_twins.change("files", change.undo, name)


def test_dynamic_dns_updates(twins):
    assert zone.query(twins, "laptop") == zone.MISSING
    for address in ("198.19.1.1", "198.19.1.2"):
        zone.update(twins, "add", "laptop", 900, "A", address)
        assert zone.query(twins, "laptop") == zone.found(address)
        zone.update(twins, "delete", "laptop", "A", address)
        (node,) = twins.stock.stock.search(zone.node_dn("laptop"), BASE)
        assert str(node["dNSTombstoned"]) == "TRUE"
        assert zone.query(twins, "laptop") == zone.MISSING


def test_an_alias_follows_its_target(twins):
    target = f"target.{DNS_DOMAIN}"
    twins.change("ldap", zone.add_node, "www", target, dnsp.DNS_TYPE_CNAME)
    twins.change("ldap", zone.add_node, "target", "198.19.2.1")
    assert zone.query(twins, "www") == zone.found(f"{target}.", "198.19.2.1")
    twins.change("files", zone.set_addresses, "target", "198.19.2.2")
    assert zone.query(twins, "www") == zone.found(f"{target}.", "198.19.2.2")
    twins.change("ldap", lambda db: db.rename(zone.node_dn("target"), zone.node_dn("elsewhere")))
    assert zone.query(twins, "www")[1] == [f"{target}."]
    assert zone.query(twins, "elsewhere") == zone.found("198.19.2.2")
