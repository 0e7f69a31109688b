# SPDX-License-Identifier: LGPL-3.0-or-later
"""The msDS- attributes that a logon asks for. tests/compare/test_logons.py has real logons."""

import itertools
import time

import pytest
import samba
from samba import dsdb

from ldb_fast.lab.dc import BASE_DN
from support import accounts, awkward, seeds
from support.answers import BASE, ONE, Search
from support.awkward import RESTRICTED
from support.filters import recase
from support.identities import identity
from support.pair import dc_pair, enabled

COMPUTED, EXPIRY = "msDS-User-Account-Control-Computed", "msDS-UserPasswordExpiryTimeComputed"
LOGON = ("msDS-KeyVersionNumber", "msDS-ResultantPSO", COMPUTED, EXPIRY)
INPUTS = ("userAccountControl", "pwdLastSet", "lockoutTime", "objectClass", "replPropertyMetaData")
OTHERS = ("objectSid", "primaryGroupID", "unicodePwd", "memberOf", "canonicalName", "cn")

UNIT = f"OU=Accounts,{BASE_DN}"
PSO = f"CN=strict,CN=Password Settings Container,CN=System,{BASE_DN}"
TIME = "dsdb_gmsa_time_opaque"
DAY = 86400 * 10**7
NORMAL = dsdb.UF_NORMAL_ACCOUNT | dsdb.UF_PASSWD_NOTREQD
KINDS = {
    "normal": NORMAL,
    "ageless": NORMAL | dsdb.UF_DONT_EXPIRE_PASSWD,
    "card": NORMAL | dsdb.UF_SMARTCARD_REQUIRED,
    "station": dsdb.UF_WORKSTATION_TRUST_ACCOUNT | dsdb.UF_PASSWD_NOTREQD,
}
# Samba builds them where its series disagree.
OUR_AGES = (0, -1, 1, -DAY - 1, -42 * DAY, -(2**63) + 1, -(2**63))
SAMBAS_AGES = (-2, -DAY // 24, -DAY)


def add_accounts(db):
    now = accounts.nt_time(time.time())
    states = {
        "unset": (0, None),
        "fresh": (now - DAY // 2, 0),
        "stale": (now - 400 * DAY, None),
        "locked": (now - DAY // 2, now),
        "once locked": (now - 400 * DAY, now - 400 * DAY),
        "far": (2**63 - 2, None),
        "negative": (-5, None),
    }
    db.transaction_start()
    awkward.add_ou(db, UNIT)
    for kind, state in itertools.product(KINDS, states):
        dn, (last_set, lockout) = f"CN={kind} {state},{UNIT}", states[state]
        object_class = "computer" if kind == "station" else "user"
        db.add({"dn": dn, "objectClass": object_class, "userAccountControl": str(KINDS[kind])})
        accounts.modify(db, dn, controls=[accounts.BYPASS_PASSWORD_HASH], pwdLastSet=last_set)
        if lockout is not None:
            accounts.modify(db, dn, lockoutTime=lockout)
    awkward.add_login(db, f"CN=with password,{UNIT}", "with password")
    awkward.add_group(db, f"CN=no account,{UNIT}")
    db.transaction_commit()


@pytest.fixture(scope="module")
def pairs(copy_dc_for_module, awkward_template):
    """System first. The domain has no password settings object."""
    dc = enabled(copy_dc_for_module(awkward_template()))
    system = dc_pair(dc)
    system.fast.db.delete(PSO)
    add_accounts(system.fast.db)
    return [system, dc_pair(dc, RESTRICTED, untrusted=False), dc_pair(dc, RESTRICTED)]


def check(pair, search, ours=True):
    """A client's search is always Samba's to construct."""
    with pair.counting() as grown:
        found = pair.check(search, "direct_searches")
    if ours and not pair.fast.untrusted:
        assert grown["operational_searches"], (str(search), grown)
    return found


@pytest.mark.parametrize("age", OUR_AGES + SAMBAS_AGES)
def test_each_account_under_each_maximum_age(pairs, age):
    accounts.modify(pairs[0].fast.db, BASE_DN, maxPwdAge=age)
    for pair in reversed(pairs):
        found = check(pair, Search(UNIT, ONE, attrs=LOGON), age in OUR_AGES)
        assert len(found.entries) == 30
    if age == -42 * DAY:
        flags = {entry.values(COMPUTED) for entry in found.entries}
        assert flags >= {(b"%d" % f,) for f in (0, dsdb.UF_LOCKOUT, dsdb.UF_PASSWORD_EXPIRED)}


def test_in_any_order_and_among_their_inputs(pairs, rng):
    system = pairs[0]
    accounts.modify(system.fast.db, BASE_DN, maxPwdAge=-42 * DAY)
    subjects = sorted(system.check(Search(UNIT, ONE, attrs=())).dns)
    subjects += [f"CN=DC,OU=Domain Controllers,{BASE_DN}", awkward.user_dn("krbtgt"), BASE_DN]
    subjects += [awkward.SITE_DN, f"CN=guarded2,{awkward.DENIED_OU}"]
    for attrs in itertools.permutations(LOGON):
        check(system, Search(f"CN=with password,{UNIT}", BASE, attrs=attrs))
    for _ in seeds.rounds(200):
        attrs = rng.sample(LOGON, rng.randint(1, 4)) + rng.sample(INPUTS + OTHERS, rng.randrange(5))
        extra = rng.choice([[]] * 8 + [["*"], attrs[:1]])
        attrs = [recase(rng, name) for name in rng.sample(attrs + extra, len(attrs + extra))]
        dn = rng.choice(subjects)
        base = rng.choice((dn, identity(system.stock.db, dn).by_guid))
        controls = rng.choice(((), ("extended_dn:1:1",), ("show_recycled:1",)))
        check(rng.choice(pairs), Search(base, BASE, attrs=attrs, controls=controls), not extra)


@pytest.mark.skipif(int(samba.version.split(".")[1]) < 21, reason="only from Samba 4.21")
@pytest.mark.parametrize(("days", "expired"), [(-1000, 0), (0, 1), (1000, 2)])
def test_the_time_that_the_kdc_gives(pairs, days, expired):
    system = pairs[0]
    accounts.modify(system.fast.db, BASE_DN, maxPwdAge=-42 * DAY)
    search = Search(UNIT, ONE, "(|(cn=normal fresh)(cn=normal stale))", LOGON)
    try:
        for caller in (system.stock, system.fast):
            caller.db.set_opaque(TIME, accounts.nt_time(time.time()) + days * DAY)
        flags = [int(entry.text(COMPUTED)) for entry in check(system, search).entries]
    finally:
        for caller in (system.stock, system.fast):
            caller.db.set_opaque(TIME, None)
    assert flags.count(dsdb.UF_PASSWORD_EXPIRED) == expired


def test_a_new_password_settings_object_applies_at_once(pairs):
    db, dn = pairs[0].fast.db, f"CN=normal stale,{UNIT}"
    accounts.modify(db, BASE_DN, maxPwdAge=-42 * DAY)
    search = Search(dn, BASE, attrs=LOGON)
    before = [check(pair, search).entries for pair in pairs]
    awkward.add_password_settings(db, PSO, dn)
    during = [check(pair, search, ours=False).entries for pair in pairs]
    assert during[0][0].text("msDS-ResultantPSO") == PSO
    assert during[0][0].values(EXPIRY) != before[0][0].values(EXPIRY)
    db.delete(PSO)
    assert [check(pair, search).entries for pair in pairs] == before
