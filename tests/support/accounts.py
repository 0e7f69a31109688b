# SPDX-License-Identifier: LGPL-3.0-or-later
"""Accounts, groups and password settings for comparing logons, and what each is there to show.

Dates are fixed and policies last for decades, so a DC that is kept gives the same results.
"""

import datetime
from dataclasses import dataclass

import ldb
from samba import dsdb

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import USER_PASSWORD

from .logons import SERVICES
from .tickets import NEVER

UNIT = f"OU=Logons,{BASE_DN}"
SETTINGS = f"CN=Password Settings Container,CN=System,{BASE_DN}"

SECOND = 10**7
YEAR = 365 * 24 * 3600 * SECOND
DOMAIN_YEARS = 40
"""How long the domain lets a password last, and a lockout too."""

GLOBAL, LOCAL, UNIVERSAL = (kind - 2**31 for kind in (2, 4, 8))
DISTRIBUTION = 2
NORMAL = dsdb.UF_NORMAL_ACCOUNT
DISABLED = NORMAL | dsdb.UF_ACCOUNTDISABLE
NO_EXPIRY = NORMAL | dsdb.UF_DONT_EXPIRE_PASSWD
COMPUTER = dsdb.UF_WORKSTATION_TRUST_ACCOUNT

_AES = 0x18
_NO_SID_COMPRESSION = 0x80000
BYPASS_PASSWORD_HASH = "local_oid:1.3.6.1.4.1.7165.4.3.12:0"


def nt_time(unix_time):
    return int((unix_time + 11_644_473_600) * SECOND)


LONG_AGO, LATELY, LATER = (
    nt_time(datetime.datetime(year, 1, 1, tzinfo=datetime.UTC).timestamp())
    for year in (1980, 2020, 2090)
)


@dataclass(frozen=True)
class Outcome:
    """What stock gives. It shows that a case is the case that it is meant to be."""

    ldap: str | None = None
    kdc: int | tuple | None = None
    """A tuple where Samba's releases differ."""
    within: tuple = ()
    outside: tuple = ()
    years: int | None = None
    """How long the PAC says that the password lasts."""

    def refusals(self, method):
        refusal = self.kdc if method == "kerberos" else self.ldap
        return refusal if isinstance(refusal, tuple) else (refusal,)


ACCEPTED = Outcome()
WRONG_PASSWORD = Outcome("52e", 24)
UNKNOWN = Outcome("52e", 6)
IS_DISABLED = Outcome("533", 18)
EXPIRED = Outcome("701", 18)
LOCKED = Outcome("775", 18)
PASSWORD_EXPIRED = Outcome("532", 23)
MUST_CHANGE = Outcome("773", 23)


def lasts(years):
    return Outcome(years=years)


def member_of(*within, outside=()):
    return Outcome(within=within, outside=outside)


FOR_EVER = lasts(NEVER)
_ODD_GROUPS = ("removed", "deleted", "above-deleted", "was-above")

ACCOUNTS = {
    "plain": ({}, Outcome(within=("Domain Users", "Users"), years=DOMAIN_YEARS)),
    "nested": ({}, member_of("inner", "middle", "side", "outer", "local", "far-local")),
    "cyclic": ({}, member_of("ring1", "ring2", "ring3", "selfish")),
    "listed": ({}, member_of("above-both", outside=("list", "above-list"))),
    "builtin": ({}, member_of("operators", "Backup Operators")),
    "primary": ({}, member_of("first", "above-first", "Domain Users")),
    "veteran": ({}, member_of("renamed", "above-renamed", "returned", outside=_ODD_GROUPS)),
    "disabled": ({"userAccountControl": DISABLED}, IS_DISABLED),
    "expired": ({"accountExpires": LATELY}, EXPIRED),
    "expiring": ({"accountExpires": LATER}, ACCEPTED),
    "locked": ({"lockoutTime": LATELY}, LOCKED),
    "once-locked": ({"lockoutTime": LONG_AGO}, ACCEPTED),
    "stale": ({"pwdLastSet": LONG_AGO}, PASSWORD_EXPIRED),
    "must-change": ({"pwdLastSet": 0}, MUST_CHANGE),
    "ageless": ({"userAccountControl": NO_EXPIRY, "pwdLastSet": LONG_AGO}, FOR_EVER),
    "smartcard": (
        {"userAccountControl": NORMAL | dsdb.UF_SMARTCARD_REQUIRED, "pwdLastSet": LONG_AGO},
        Outcome(kdc=(12, 24)),
    ),
    "desk$": (
        {"userAccountControl": COMPUTER, "pwdLastSet": LONG_AGO, "lockoutTime": LATELY},
        Outcome(within=("Domain Computers", "local"), outside=("Domain Users",), years=NEVER),
    ),
    "pso-direct": ({}, lasts(60)),
    "pso-nested": ({}, lasts(50)),
    "pso-ranked": ({}, lasts(50)),
    "pso-stale": ({}, PASSWORD_EXPIRED),
    "pso-locked": ({"lockoutTime": LONG_AGO}, LOCKED),
    "pso-unlocked": ({"lockoutTime": LATELY}, lasts(55)),
}
RARER_ACCOUNTS = {
    "protected": ({}, Outcome("52f", within=("Protected Users",))),
    "off-hours": ({"logonHours": bytes(21)}, Outcome("530", 18)),
    "elsewhere": ({"userWorkstations": "OTHER"}, Outcome("531")),
    "all-at-once": (
        {"userAccountControl": DISABLED, "lockoutTime": LATELY, "accountExpires": LATELY},
        LOCKED,
    ),
    "ageless-unset": ({"userAccountControl": NO_EXPIRY, "pwdLastSet": 0}, FOR_EVER),
    "no-end": ({"accountExpires": 0}, ACCEPTED),
    "retired$": ({"userAccountControl": COMPUTER | dsdb.UF_ACCOUNTDISABLE}, IS_DISABLED),
    "pso-desk$": ({"userAccountControl": COMPUTER}, FOR_EVER),
    "pso-tied": ({}, ACCEPTED),
    "pso-primary": ({}, lasts(50)),
    "pso-local": ({}, PASSWORD_EXPIRED),
    "pso-listed": ({}, lasts(DOMAIN_YEARS)),
    "pso-former": ({}, lasts(DOMAIN_YEARS)),
    "pso-ageless": ({"pwdLastSet": LONG_AGO}, FOR_EVER),
    "pso-barred": ({"lockoutTime": LONG_AGO}, LOCKED),
    "moved": ({}, member_of("inner")),
    "gone": ({}, UNKNOWN),
}

AUTHENTICATED_USERS, NETWORK, STRANGER = "S-1-5-11", "S-1-5-2", "S-1-5-21-7-8-9-1000"

_PROVISIONED = {
    AUTHENTICATED_USERS: "ForeignSecurityPrincipals",
    "Protected Users": "Users",
    **dict.fromkeys(("Backup Operators", "Print Operators", "Event Log Readers"), "Builtin"),
    **dict.fromkeys(("Performance Log Users", "Performance Monitor Users"), "Builtin"),
}

# Each group's members come before it.
_GROUPS = {
    "inner": (GLOBAL, "nested", "moved", "gone"),
    "middle": (GLOBAL, "inner"),
    "side": (GLOBAL, "inner"),
    "outer": (UNIVERSAL, "middle", "side"),
    "local": (LOCAL, "outer", "desk$"),
    "far-local": (LOCAL, "local"),
    "ring1": (GLOBAL, "cyclic"),
    "ring2": (GLOBAL, "ring1"),
    "ring3": (GLOBAL, "ring2"),
    "selfish": (GLOBAL, "ring2"),
    "list": (DISTRIBUTION, "listed"),
    "above-list": (GLOBAL, "list"),
    "above-both": (GLOBAL, "list", "listed"),
    "operators": (GLOBAL, "builtin"),
    "signed-in": (LOCAL, AUTHENTICATED_USERS),
    "first": (GLOBAL, "primary"),
    "above-first": (UNIVERSAL, "first"),
    "to-rename": (GLOBAL, "veteran"),
    "above-renamed": (GLOBAL, "to-rename"),
    "deleted": (GLOBAL, "veteran"),
    "above-deleted": (GLOBAL, "deleted"),
    "removed": (GLOBAL, "veteran"),
    "returned": (GLOBAL, "veteran"),
    "was-above": (GLOBAL, "returned"),
    "ruled-inner": (GLOBAL, "pso-nested", "pso-primary"),
    "ruled": (GLOBAL, "ruled-inner", "pso-direct", "pso-ranked"),
    "ruled-less": (GLOBAL, "pso-ranked"),
    "ruled-local": (LOCAL, "pso-local"),
    "ruled-list": (DISTRIBUTION, "pso-listed"),
}


def dn_of(name):
    """Samba makes the foreign principal for a member that is given by its SID."""
    if name in _PROVISIONED:
        return f"CN={name},CN={_PROVISIONED[name]},{BASE_DN}"
    return f"<SID={name}>" if name.startswith("S-1-") else f"CN={name.rstrip('$')},{UNIT}"


def settings_dn(name):
    return f"CN={name},{SETTINGS}"


def quoted(password):
    return f'"{password}"'.encode("utf-16-le")


def modify(db, dn, flag=ldb.FLAG_MOD_REPLACE, controls=(), **attributes):
    """An underscore in an attribute's name stands for a hyphen."""
    message = ldb.Message(ldb.Dn(db, dn))
    for name, value in attributes.items():
        text = value if isinstance(value, bytes | list) else str(value)
        message.add(ldb.MessageElement(text, flag, name.replace("_", "-")))
    db.modify(message, list(controls))


def join(db, group, member):
    modify(db, dn_of(group), ldb.FLAG_MOD_ADD, member=dn_of(member))


def leave(db, group, member):
    modify(db, dn_of(group), ldb.FLAG_MOD_DELETE, member=dn_of(member))


def set_primary_group(db, name, group):
    (found,) = db.search(BASE_DN, expression=f"(cn={group})", attrs=["primaryGroupToken"])
    modify(db, dn_of(name), primaryGroupID=found["primaryGroupToken"][0])


def backdate_password(db, name, time):
    """Works on the files alone: no LDAP client may."""
    modify(db, dn_of(name), controls=[BYPASS_PASSWORD_HASH], pwdLastSet=time)


def add_account(db, name, **attributes):
    kind = "computer" if name.endswith("$") else "user"
    attributes = {"userAccountControl": NORMAL} | attributes
    last_set = attributes.pop("pwdLastSet", LATELY)
    db.add({"dn": dn_of(name), "objectClass": kind, "sAMAccountName": name})
    modify(db, dn_of(name), unicodePwd=quoted(USER_PASSWORD))
    modify(db, dn_of(name), **attributes)
    if attributes["userAccountControl"] & dsdb.UF_SMARTCARD_REQUIRED:
        # That flag replaced the password with a random one.
        modify(db, dn_of(name), unicodePwd=quoted(USER_PASSWORD))
    backdate_password(db, name, last_set)


def add_group(db, name, kind, *members):
    entry = {"dn": dn_of(name), "objectClass": "group", "sAMAccountName": name}
    db.add(entry | {"groupType": str(kind)})
    for member in members:
        join(db, name, member)


def add_settings(db, name, precedence, years, *subjects, lockout=1800 * SECOND, threshold=0):
    values = {
        "PasswordSettingsPrecedence": precedence,
        "MaximumPasswordAge": -(2**63) if years == NEVER else -years * YEAR,
        "MinimumPasswordAge": -precedence * SECOND,
        "MinimumPasswordLength": 7,
        "PasswordHistoryLength": 0,
        "PasswordComplexityEnabled": "FALSE",
        "PasswordReversibleEncryptionEnabled": "FALSE",
        "LockoutThreshold": threshold,
        "LockoutObservationWindow": -1800 * SECOND,
        "LockoutDuration": -lockout,
    }
    entry = {f"msDS-{key}": str(value) for key, value in values.items()}
    if subjects:
        entry["msDS-PSOAppliesTo"] = list(map(dn_of, subjects))
    db.add({"dn": settings_dn(name), "objectClass": "msDS-PasswordSettings"} | entry)


def add_basics(db):
    """Sets the domain's policy, and adds the services that a logon gets tickets for."""
    modify(db, BASE_DN, maxPwdAge=-DOMAIN_YEARS * YEAR, lockoutDuration=-DOMAIN_YEARS * YEAR)
    db.add({"dn": UNIT, "objectClass": "organizationalUnit"})
    # Newer KDCs give one of them domain-local groups as resource groups, and one as extra SIDs.
    for (name, principal), flags in zip(SERVICES.items(), (0, _NO_SID_COMPRESSION), strict=True):
        add_account(
            db, name, servicePrincipalName=principal, msDS_SupportedEncryptionTypes=_AES | flags
        )


def add_all(db):
    add_basics(db)
    for name, (attributes, _) in (ACCOUNTS | RARER_ACCOUNTS).items():
        add_account(db, name, **attributes)
    _add_groups(db)
    _add_all_settings(db)
    db.rename(dn_of("moved"), f"CN=Moved\\, and renamed,CN=Users,{BASE_DN}")
    db.delete(dn_of("gone"))


def _add_groups(db):
    for name, definition in _GROUPS.items():
        add_group(db, name, *definition)
    join(db, "ring1", "ring3")
    join(db, "selfish", "selfish")
    join(db, "Backup Operators", "operators")
    join(db, "Protected Users", "protected")
    join(db, "Event Log Readers", AUTHENTICATED_USERS)
    join(db, "Performance Log Users", NETWORK)
    join(db, "Print Operators", STRANGER)
    set_primary_group(db, "primary", "first")
    set_primary_group(db, "pso-primary", "ruled-inner")

    modify(db, dn_of("to-rename"), sAMAccountName="renamed")
    db.rename(dn_of("to-rename"), f"CN=Renamed\\, and moved,CN=Users,{BASE_DN}")
    db.delete(dn_of("deleted"))
    leave(db, "removed", "veteran")
    leave(db, "was-above", "returned")
    leave(db, "returned", "veteran")
    join(db, "returned", "veteran")


def _add_all_settings(db):
    # One that names the user wins over a group's, whatever their precedence.
    add_settings(db, "own-less", 91, 61, "pso-direct")
    add_settings(db, "own", 90, 60, "pso-direct")
    add_settings(db, "group-less", 100, 51, "ruled-less")
    add_settings(db, "group", 20, 50, "ruled")
    add_settings(db, "brief", 1, 1, "pso-stale", "pso-desk$", "ruled-local", "ruled-list")
    add_settings(db, "long-lockout", 30, 55, "pso-locked", lockout=100 * YEAR)
    add_settings(db, "short-lockout", 31, 55, "pso-unlocked")
    add_settings(db, "endless-lockout", 32, 55, "pso-barred", lockout=0)
    add_settings(db, "endless", 33, NEVER, "pso-ageless")
    for years in range(62, 66):
        add_settings(db, f"tied{years}", 40, years, "pso-tied")
    add_settings(db, "deleted", 2, 1, "pso-former")
    db.delete(settings_dn("deleted"))
    add_settings(db, "withdrawn", 3, 1, "pso-former")
    modify(db, settings_dn("withdrawn"), msDS_PSOAppliesTo=[])
