# SPDX-License-Identifier: LGPL-3.0-or-later
"""The searches that are measured."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import ldb
from samba.dcerpc import security
from samba.ndr import ndr_unpack

from .query import BASE, VLV_WINDOW, Query
from .subjects import Draw, Subjects

LDAP, LOCAL, LOCAL_USER = "ldap", "local", "local-user"
"""The ways to search: as an ordinary user over LDAP, as system locally, as that user locally."""

CHAIN = "1.2.840.113556.1.4.1941"
BIT_AND = "1.2.840.113556.1.4.803"
ENABLED = f"(!(userAccountControl:{BIT_AND}:=2))"
USERS = "(objectClass=user)"

NAME = ("sAMAccountName",)
CONTACT = ("sAMAccountName", "mail", "displayName")
SSSD_USER = (
    *("objectClass", "sAMAccountName", "unixUserPassword", "uidNumber", "gidNumber", "gecos"),
    *("unixHomeDirectory", "loginShell", "userPrincipalName", "name", "memberOf", "objectGUID"),
    *("objectSID", "primaryGroupID", "whenChanged", "uSNChanged", "accountExpires"),
    *("userAccountControl", "userCertificate;binary", "mail"),
)
SSSD_GROUP = (
    *("objectClass", "sAMAccountName", "gidNumber", "member", "objectGUID", "objectSID"),
    *("whenChanged", "uSNChanged", "groupType"),
)
# The last four are not in Active Directory's schema.
NEXTCLOUD = ("displayName", "mail", "memberOf", "entryUUID", "nsUniqueId", "guid", "ipaUniqueID")
KEYCLOAK = (*CONTACT, "cn", "sn", "objectGUID", "whenChanged", "userAccountControl", "pwdLastSet")

_EVERY_WAY = (LDAP, LOCAL, LOCAL_USER)
_YEAR_2030 = 135_379_296_000_000_000  # in units of 100 ns since 1601


@dataclass(frozen=True)
class Row:
    name: str
    make: Callable[[Draw], Query]
    ways: tuple[str, ...] = (LDAP, LOCAL)

    def queries(self, subjects: Subjects, seed: int = 1) -> Iterator[Query]:
        """Returns an endless, seeded supply. Raises NoSubjectError if there can be none."""
        draw = Draw(subjects, f"{self.name} {seed}")
        return itertools.chain([self.make(draw)], (self.make(draw) for _ in itertools.count()))


def _filter(template: str, *values: bytes) -> str:
    return template.format(*map(ldb.binary_encode, values))


def _search(
    template: str, attrs: tuple[str, ...], value: Callable[[Draw], bytes], page_size: int = 0
) -> Callable[[Draw], Query]:
    """A subtree search from the root, with a drawn value for each {0} in the filter."""
    return lambda d: Query(d.base, _filter(template, value(d)), attrs, page_size=page_size)


def _listing(expression: str, attrs: tuple[str, ...], page_size: int) -> Callable[[Draw], Query]:
    return lambda d: Query(d.base, expression, attrs, page_size=page_size)


def _read_user(*attrs: str) -> Callable[[Draw], Query]:
    return lambda d: Query(d.user().decode(), attrs=attrs, scope=BASE)


def _groups_of_user(*attrs: str) -> Callable[[Draw], Query]:
    template = f"(member:{CHAIN}:={{0}})"
    return lambda d: Query(d.subjects.groups_base or d.base, _filter(template, d.user()), attrs)


def _user(attribute: str) -> Callable[[Draw], bytes]:
    return lambda d: d.user(attribute)


def _sid(packed: bytes) -> str:
    return str(ndr_unpack(security.dom_sid, packed))


def _winbind(base: str, expression: str, *attrs: str) -> Query:
    return Query(base, expression, attrs, page_size=1000, domain_scope=True)


def _primary_group(d: Draw) -> bytes:
    """Most groups are nobody's primary group. Guests (514) and DCs (516) are."""
    rid = int.from_bytes(d.team("objectSid")[-4:], "little")
    return b"%d" % d.rng.choice([rid, 514, 516])


def _many_names(d: Draw) -> Query:
    terms = "".join(_filter("(cn={0})", d.user("cn")) for _ in range(200))
    return Query(d.base, f"(&(|{terms})(objectClass=person))", KEYCLOAK)


def _member_range(d: Draw) -> Query:
    group = d.one(d.subjects.largest_group, "group with members")
    return Query(group["dn"].decode(), attrs=("member;range=0-1499",), scope=BASE)


def _address_book(d: Draw) -> Query:
    expression = _filter("(|(cn=*{0}*)(mail=*{0}*)(sn=*{0}*))", d.surname())
    return Query(d.base, expression, CONTACT, size_limit=100)


def _sorted(d: Draw, vlv_offset: int = 0) -> Query:
    expression = "(&(objectClass=user)(mail=*))"
    return Query(d.base, expression, CONTACT, sort_by="sAMAccountName", vlv_offset=vlv_offset)


def _window(d: Draw) -> Query:
    return _sorted(d, d.rng.randint(1, max(1, len(d.subjects.users) - VLV_WINDOW)))


TARGETS = (
    Row("scope", lambda d: Query(d.subjects.small_container, USERS, NAME)),
    Row("prefix", _search("(&(objectClass=user)(mail={0}*))", NAME, lambda d: d.user("mail")[:4])),
    Row("list", _listing(USERS, NAME, 0), _EVERY_WAY),
    Row("base", _read_user("sAMAccountName", "mail")),
    Row(
        "login",
        _search("(&(objectClass=user)(sAMAccountName={0}))", CONTACT, _user("sAMAccountName")),
    ),
    Row("memberOf", _search("(&(objectClass=user)(memberOf={0}))", NAME, Draw.team)),
    Row("member", _search("(&(objectClass=group)(member={0}))", NAME, Draw.user)),
    Row("infix", _search("(&(objectClass=user)(displayName=*{0}*))", NAME, Draw.surname)),
    Row("anr", _search("(anr={0})", NAME, Draw.given_name)),
    Row(
        "nested-members",
        _search(f"(&(objectClass=user)(memberOf:{CHAIN}:={{0}}))", NAME, Draw.nesting_team),
    ),
    Row("nested-groups", _groups_of_user(*NAME)),
    Row("token", _read_user("tokenGroups")),
    Row("paged", _listing(USERS, CONTACT, 1000), _EVERY_WAY),
    Row("paged-50", _listing(USERS, CONTACT, 50)),
)

PLAIN_ROWS = ("scope", "prefix", "list", "base")
"""The classic ldb shapes, on a plain file."""

_CLIENT_SEARCHES: dict[str, Callable[[Draw], Query]] = {
    "sssd-user": _search(
        "(&(sAMAccountName={0})(objectclass=user)(sAMAccountName=*)(objectSID=*))",
        SSSD_USER,
        _user("sAMAccountName"),
    ),
    "sssd-uid": _search(
        "(&(uidNumber={0})(objectclass=user)(sAMAccountName=*)(&(uidNumber=*)(!(uidNumber=0))))",
        SSSD_USER,
        _user("uidNumber"),
    ),
    "sssd-group": _search(
        "(&(objectSID={0})(objectClass=group)(sAMAccountName=*))",
        SSSD_GROUP,
        lambda d: _sid(d.team("objectSid")).encode(),
    ),
    "sssd-token": _read_user("tokenGroups"),
    "sssd-asq": lambda d: Query(
        d.team().decode(), attrs=SSSD_GROUP, scope=BASE, page_size=1000, asq="member"
    ),
    "sssd-changed": _search(
        "(&(objectclass=user)(sAMAccountName=*)(objectSID=*)(uSNChanged>={0})(!(uSNChanged={0})))",
        SSSD_USER,
        lambda d: d.recent_user("uSNChanged"),
        page_size=1000,
    ),
    "nextcloud-name": _search(
        "(&(objectclass=user)(displayName=*)(displayName={0}*))", NEXTCLOUD, Draw.given_name
    ),
    "nextcloud-primary": _search(
        "(&(objectclass=user)(primaryGroupID={0}))", NEXTCLOUD, _primary_group
    ),
    "nextcloud-nested": _search(
        f"(&(objectclass=user)(memberof:{CHAIN}:={{0}}))", NEXTCLOUD, Draw.nesting_team
    ),
    "keycloak-all": _listing("(&(objectclass=person)(objectclass=user))", KEYCLOAK, 1000),
    "keycloak-guid": _search("(objectGUID={0})", KEYCLOAK, _user("objectGUID")),
    "keycloak-changed": _search(
        "(&(objectclass=user)(whenChanged>={0}))", KEYCLOAK, lambda d: d.recent_user("whenChanged")
    ),
    "keycloak-groups": _search("(member={0})", ("cn",), Draw.user),
    "keycloak-names": _many_names,
    "authentik-all": _listing("(objectClass=person)", ("*", "+"), 50),
    "authelia-login": _search(
        f"(&(|(sAMAccountName={{0}})(mail={{0}}))(sAMAccountType=805306368){ENABLED}"
        f"(|(!(accountExpires=*))(accountExpires=0)(accountExpires>={_YEAR_2030})))",
        CONTACT,
        lambda d: d.user(d.rng.choice(["sAMAccountName", "mail"])),
    ),
    "grafana-groups": _groups_of_user("distinguishedName"),
    "postfix-mail": _search(
        "(&(objectClass=person)"
        f"(|(mail={{0}})(otherMailbox={{0}})(proxyAddresses=smtp:{{0}})){ENABLED})",
        ("mail",),
        _user("mail"),
    ),
    "dovecot-user": _search(
        f"(&(objectClass=user)(sAMAccountName={{0}}){ENABLED})", ("mail",), _user("sAMAccountName")
    ),
    "winbind-users": lambda d: _winbind(
        d.base, "(objectCategory=user)", "sAMAccountType", "objectSid"
    ),
    "winbind-groups": lambda d: _winbind(
        d.base,
        f"(&(objectCategory=group)(&(groupType:dn:{BIT_AND}:=-2147483648)"
        f"(!(groupType:dn:{BIT_AND}:=1))))",
        *("userPrincipalName", "sAMAccountName", "name", "objectSid"),
    ),
    "winbind-token": lambda d: dataclasses.replace(
        _winbind(
            f"<SID={_sid(d.user('objectSid'))}>", "(objectclass=*)", "tokenGroups", "primaryGroupID"
        ),
        scope=BASE,
    ),
    "winbind-range": _member_range,
    "winbind-extended": lambda d: dataclasses.replace(
        _winbind(d.base, _filter("(objectSid={0})", d.team("objectSid")), "member", "usnChanged"),
        extended_dns=True,
    ),
    "book-anr": _search("(&(mail=*)(anr={0}))", CONTACT, Draw.surname),
    "book-infix": _address_book,
    "book-sort": _sorted,
    "book-vlv": _window,
}

CLIENTS = tuple(Row(name, make) for name, make in _CLIENT_SEARCHES.items())

BY_NAME = {row.name: row for row in (*TARGETS, *CLIENTS)}
