# SPDX-License-Identifier: LGPL-3.0-or-later
"""A stock samba and an ldb-fast one on the same files, asked over LDAP."""

import pytest

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward, seeds
from support.answers import BASE, SUB, Search
from support.awkward import RESTRICTED, nested
from support.callers import OpenLdapCaller, samba_client
from support.dc_searches import Searches
from support.dc_writes import write_at_random
from support.filters import BIT_AND, BIT_OR, any_of, equals, in_chain
from support.health import assert_sound
from support.pair import both_servers, ldap_pair

ENABLED = f"(!(userAccountControl:{BIT_AND}:=2))"
SSSD_ATTRS = (
    *("objectClass", "sAMAccountName", "unixUserPassword", "uidNumber", "gidNumber", "gecos"),
    *("unixHomeDirectory", "loginShell", "userPrincipalName", "name", "memberOf", "objectGUID"),
    *("objectSID", "primaryGroupID", "whenChanged", "uSNChanged", "accountExpires"),
    *("userAccountControl", "userCertificate;binary", "mail"),
)


def client_searches(db):
    """What well-known applications send, each aimed at something that exists."""
    person, team, staff = (
        awkward.PEOPLE.people[50],
        awkward.PEOPLE.teams[1],
        awkward.PEOPLE.big_group,
    )
    user, group = (db.search(dn, BASE)[0] for dn in (person.dn, team.dn))
    name, mail, usn, changed = person.name, person.mail, user["uSNCreated"], user["whenChanged"]
    names = ("cn", "mail", "displayName")

    def everywhere(expression, attrs=names, controls=(), page_size=None):
        return Search(BASE_DN, SUB, expression, attrs, controls, page_size)

    return {
        "sssd": [
            everywhere(
                f"(&(sAMAccountName={name})(objectclass=user)(sAMAccountName=*)(objectSID=*))",
                SSSD_ATTRS,
            ),
            everywhere(
                f"(&(uidNumber={person.uid_number})(objectclass=user)(uidNumber=*)(!(uidNumber=0)))",
                SSSD_ATTRS,
            ),
            everywhere(
                f"(&{equals('objectSID', group['objectSid'][0])}(objectClass=group)(name=*))"
            ),
            Search(person.dn, BASE, attrs=("tokenGroups",)),
            Search(team.dn, BASE, attrs=SSSD_ATTRS, controls=("asq:1:member",)),
            everywhere(
                f"(&(objectclass=user)(uSNChanged>={usn})(!(uSNChanged={usn})))", page_size=1000
            ),
        ],
        "nextcloud": [
            everywhere(
                "(&(objectclass=user)(displayName=*)(displayName=g1*))",
                ("entryuuid", "nsuniqueid", "objectguid", "guid", "ipauniqueid", "dn", "jpegphoto"),
            ),
            everywhere("(&(objectclass=user)(primaryGroupID=513))"),
            everywhere(f"(&(objectclass=user){in_chain('memberof', team.dn)})"),
        ],
        "keycloak": [
            everywhere("(&(objectclass=person)(objectclass=user))", page_size=25),
            everywhere(equals("objectGUID", user["objectGUID"][0])),
            everywhere(f"(&(objectclass=user)(whenChanged>={changed}))"),
            everywhere(f"(&(objectclass=group){equals('member', person.dn)})"),
            everywhere(any_of(*(f"(cn=user{number})" for number in range(0, 900, 3)))),
        ],
        "authentik": [everywhere("(objectClass=person)", ("*", "+"), page_size=50)],
        "authelia": [
            everywhere(
                f"(&(|(sAMAccountName={login})(mail={login}))(sAMAccountType=805306368){ENABLED}"
                "(|(!(accountExpires=*))(accountExpires=0)(accountExpires>=134000000000000000)))"
            )
            for login in (name, mail)
        ],
        "grafana": [everywhere(in_chain("member", dn)) for dn in (person.dn, nested("cy"))],
        "postfix": [
            everywhere(
                f"(&(objectClass=person)(|(mail={address})(otherMailbox={address})"
                f"(proxyAddresses=smtp:{address})){ENABLED})"
            )
            for address in (mail, f"{name}@example.net", f"{name}@example.org")
        ],
        "winbind": [
            everywhere("(objectCategory=user)", ("sAMAccountName", "objectSid"), page_size=40),
            everywhere(
                f"(&(objectCategory=group)(groupType:{BIT_AND}:=-2147483648)"
                f"(!(groupType:{BIT_OR}:=1)))"
            ),
            Search(staff.dn, BASE, attrs=("member;range=0-1499",), controls=("extended_dn:1:1",)),
        ],
        "address book": [
            everywhere("(anr=G1)"),
            everywhere("(anr=G1 S1)"),
            everywhere("(|(cn=*r1*)(mail=*r1*)(sn=*r1*))"),
            everywhere("(mail=*)", controls=("server_sort:1:0:mail",)),
            everywhere("(mail=*)", controls=("server_sort:1:0:mail", "vlv:1:2:7:10:0")),
        ],
    }


def test_what_real_clients_send(shared_dc, shared_servers):
    pair = ldap_pair(shared_dc, shared_servers, OpenLdapCaller, READER)
    for client, searches in client_searches(shared_dc.open()).items():
        for search in searches:
            assert pair.check(search, "acl_memo_searches").entries, (client, str(search))
    assert all(pair.grown[name] for name in ("paged_batches", "chain_walks", "token_walks"))


def test_a_size_limit(shared_dc, shared_servers):
    pair = ldap_pair(shared_dc, shared_servers, OpenLdapCaller, READER, size_limit=5)
    for expression in ("(|(cn=*r1*)(mail=*r1*)(sn=*r1*))", "(cn=user7)"):
        found = pair.check(Search(BASE_DN, SUB, expression, ("cn",)))
    assert len(found.entries) == 1


@pytest.mark.parametrize("user", [RESTRICTED, "Administrator"])
def test_random_searches(user, shared_dc, shared_servers, rng):
    pair = ldap_pair(shared_dc, shared_servers, samba_client, user)
    searches = Searches(rng, shared_dc.open(), wire=True)
    pair.check_all(searches.search() for _ in seeds.rounds(50))
    pair.assert_meaningful()
    assert pair.grown["acl_memo_searches"]


def test_anonymous_callers_are_refused(shared_dc, shared_servers):
    pair = ldap_pair(shared_dc, shared_servers, samba_client, None)
    for search in (Search(BASE_DN), Search(nested("ann"), BASE), Search(BASE_DN, page_size=5)):
        assert pair.check(search).code != 0
    assert pair.check(Search("", BASE, attrs=("namingContexts",), for_stock=True)).entries


@pytest.mark.parametrize(("backend", "rounds"), seeds.cases(("tdb", 2), ("mdb", 1)))
def test_a_prefork_server_between_writes(backend, rounds, own_dc, rng):
    dc = own_dc(backend, {"prefork children": "2"})
    with both_servers(dc, model="prefork") as servers:
        admin, user = (
            ldap_pair(dc, servers, samba_client, name) for name in ("Administrator", RESTRICTED)
        )
        for turn in seeds.rounds(rounds):
            # Over LDAP a transaction is a no-op, so the server commits each write by itself.
            write_at_random(rng, admin.fast.db if turn % 2 else admin.meter)
            searches = Searches(rng, dc.open(), wire=True)
            admin.check(Search(BASE_DN, attrs=("name", "member", "mail", "uSNChanged")))
            for pair in (admin, user):
                pair.check_all(searches.search() for _ in range(6))
    user.assert_meaningful()
    assert_sound(dc.sam_path, dc.configfile)
