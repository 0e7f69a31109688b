# SPDX-License-Identifier: LGPL-3.0-or-later
"""Passwords for some of a company's people and computers, and what else their logons meet."""

from __future__ import annotations

import random
import time

import ldb
import samba
from samba.samdb import SamDB

from .company import BUSY_DN, COMPUTERS_OU, Company
from .dc import BASE_DN, Dc
from .directory import USER_PASSWORD, Entry, Person, loading
from .services import HOST_NAME

BRANCH = "Branch"
"""The site that `add_subnets` puts the lab's clients in."""

_SITES = f"CN=Sites,CN=Configuration,{BASE_DN}"
_DC_ACCOUNT = f"CN=DC,OU=Domain Controllers,{BASE_DN}"
_NORMAL_ACCOUNT = str(0x200)
_TEN_YEARS = 3650 * 86_400 * 10_000_000  # in units of 100 ns
_HALF_AN_HOUR = 1800 * 10_000_000
_AES_AND_RC4 = str(0x1C)  # as a Windows member sets it


def people(company: Company) -> list[Person]:
    """Returns those whom `add_passwords` gives USER_PASSWORD."""
    rng = random.Random(f"logons {company.seed}")
    return rng.sample(company.people, company.scaled(500))


def computers(company: Company) -> list[str]:
    """Returns those that `add_passwords` gives keys."""
    return company.computers[: company.scaled(200)]


def add_passwords(dc: Dc, company: Company) -> None:
    """They expire, as real ones do, but late enough for a kept directory to stay usable."""
    password = f'"{USER_PASSWORD}"'.encode("utf-16-le")
    with loading(dc, ()) as db:
        _replace(db, BASE_DN, {"maxPwdAge": str(-_TEN_YEARS)})
        for person in people(company):
            _replace(db, person.dn, {"unicodePwd": password, "userAccountControl": _NORMAL_ACCOUNT})
        for name in computers(company):
            keys: Entry = {"unicodePwd": password, "msDS-SupportedEncryptionTypes": _AES_AND_RC4}
            _replace(db, f"CN={name},{COMPUTERS_OU}", keys)
        # samba_spnupdate adds this on a real DC.
        change = {"dn": _DC_ACCOUNT, "servicePrincipalName": f"ldap/{HOST_NAME}"}
        db.modify(ldb.Message.from_dict(db, change, ldb.FLAG_MOD_ADD))


def mark_logged_on(dc: Dc, company: Company) -> None:
    """Spares each user the write that Samba makes at one bind in about two weeks."""
    now = str(samba.unix2nttime(int(time.time())))
    with loading(dc, ()) as db:
        for dn in (BUSY_DN, *(person.dn for person in people(company))):
            _replace(db, dn, {"lastLogonTimestamp": now})


def add_subnets(dc: Dc, company: Company) -> None:
    """All but one are in a range that is set aside for benchmarks."""
    site = f"CN={BRANCH},{_SITES}"
    others = (
        f"198.{18 + n // 256}.{n % 256}.0/24" for n in range(min(company.scaled(300), 512) - 1)
    )
    with loading(dc, ()) as db:
        db.add({"dn": site, "objectClass": "site"})
        for name in ("127.0.0.0/8", *others):
            dn = f"CN={name},CN=Subnets,{_SITES}"
            db.add({"dn": dn, "objectClass": "subnet", "siteObject": site})


def password_settings() -> tuple[str, dict[str, str]]:
    """Returns the DN and the attributes of a policy that applies to every user."""
    return f"CN=Everyone,CN=Password Settings Container,CN=System,{BASE_DN}", {
        "objectClass": "msDS-PasswordSettings",
        "msDS-PSOAppliesTo": f"CN=Domain Users,CN=Users,{BASE_DN}",
        "msDS-PasswordSettingsPrecedence": "1",
        "msDS-PasswordReversibleEncryptionEnabled": "FALSE",
        "msDS-PasswordHistoryLength": "5",
        "msDS-PasswordComplexityEnabled": "TRUE",
        "msDS-MinimumPasswordLength": "12",
        "msDS-MinimumPasswordAge": "0",
        "msDS-MaximumPasswordAge": str(-_TEN_YEARS),
        "msDS-LockoutThreshold": "10",
        "msDS-LockoutObservationWindow": str(-_HALF_AN_HOUR),
        "msDS-LockoutDuration": str(-_HALF_AN_HOUR),
    }


def _replace(db: SamDB, dn: str, values: Entry) -> None:
    db.modify(ldb.Message.from_dict(db, {"dn": dn, **values}, ldb.FLAG_MOD_REPLACE))
