# SPDX-License-Identifier: LGPL-3.0-or-later
"""Changes to make between two logons. Each has an account of its own, and can be undone."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import ldb

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import USER_PASSWORD
from ldb_fast.lab.services import HOST_NAME

from . import accounts as a
from .accounts import DOMAIN_YEARS, YEAR, Outcome, dn_of, member_of, modify, settings_dn
from .logons import METHODS
from .twins import WORKERS, assert_recalled

NEW_PASSWORD = "Another.Passw0rd"
_BUILTIN = "Performance Monitor Users"


@dataclass(frozen=True)
class Change:
    """Each function takes a database, and the account's name."""

    do: Callable
    undo: Callable
    after: Outcome
    before: Outcome = a.ACCEPTED
    prepare: Callable = lambda db, name: None
    new_password: str | None = None


def _swap(where, attribute, old, new):
    """Returns `do` and `undo`. `where` gives the DN for an account's name."""
    return [
        lambda db, name, value=value: modify(db, where(name), **{attribute: value})
        for value in (new, old)
    ]


def _add_groups(db, name):
    """The account is in NAME-1, which is in NAME-2, which is in the domain-local NAME-3."""
    a.add_group(db, f"{name}-1", a.GLOBAL, name)
    a.add_group(db, f"{name}-2", a.GLOBAL, f"{name}-1")
    a.add_group(db, f"{name}-3", a.LOCAL, f"{name}-2")


def _losing(name, level, do, undo):
    """The change takes the account out of its groups from this level up."""
    groups = [f"{name}-{number}" for number in (1, 2, 3)]
    after = member_of(*groups[: level - 1], outside=groups[level - 1 :])
    return Change(do, undo, after, member_of(*groups), _add_groups)


def _restore_group(db, name):
    a.add_group(db, f"{name}-2", a.GLOBAL, f"{name}-1")
    a.join(db, f"{name}-3", f"{name}-2")


def _add_settings(db, name):
    """NAME applies through the groups. NAME-brief is outranked, or the password had expired."""
    _add_groups(db, name)
    a.add_settings(db, name, 10, 50, f"{name}-2", lockout=50 * YEAR)
    a.add_settings(db, f"{name}-brief", 11, 1, f"{name}-1")


def _expiring(do, undo):
    return Change(do, undo, a.PASSWORD_EXPIRED, a.lasts(50), _add_settings)


def _unlocking(where, attribute, years, prepare=lambda db, name: None):
    shorten, lengthen = _swap(where, attribute, -years * YEAR, -YEAR)

    def lock(db, name):
        modify(db, dn_of(name), lockoutTime=a.LATELY)

    def both(first, second):
        return lambda db, name: (first(db, name), second(db, name))

    # A logon clears a lockout that has run out.
    return Change(shorten, both(lock, lengthen), a.ACCEPTED, a.LOCKED, both(prepare, lock))


def _domain(name):
    return BASE_DN


def _admit_everyone(db, name):
    a.join(db, _BUILTIN, a.AUTHENTICATED_USERS)


def _rename(old, new):
    return lambda db, name: db.rename(dn_of(f"{name}-{old}"), dn_of(f"{name}-{new}"))


CHANGES = {
    "disable": Change(*_swap(dn_of, "userAccountControl", a.NORMAL, a.DISABLED), a.IS_DISABLED),
    "new-password": Change(
        *_swap(dn_of, "unicodePwd", a.quoted(USER_PASSWORD), a.quoted(NEW_PASSWORD)),
        a.WRONG_PASSWORD,
        new_password=NEW_PASSWORD,
    ),
    "lock": Change(*_swap(dn_of, "lockoutTime", 0, a.LATELY), a.LOCKED),
    "expire": Change(*_swap(dn_of, "accountExpires", a.LATER, a.LATELY), a.EXPIRED),
    "force-change": Change(*_swap(dn_of, "pwdLastSet", -1, 0), a.MUST_CHANGE),
    "rename-account": Change(
        *_swap(dn_of, "sAMAccountName", "rename-account", "another"), a.UNKNOWN
    ),
    "leave": _losing(
        "leave",
        1,
        lambda db, name: a.leave(db, f"{name}-1", name),
        lambda db, name: a.join(db, f"{name}-1", name),
    ),
    "unnest": _losing(
        "unnest",
        2,
        lambda db, name: a.leave(db, f"{name}-2", f"{name}-1"),
        lambda db, name: a.join(db, f"{name}-2", f"{name}-1"),
    ),
    "delete-group": _losing(
        "delete-group", 2, lambda db, name: db.delete(dn_of(f"{name}-2")), _restore_group
    ),
    "group-type": _losing(
        "group-type",
        2,
        *_swap(lambda name: dn_of(f"{name}-2"), "groupType", a.GLOBAL, a.DISTRIBUTION),
    ),
    "rename-group": Change(
        _rename("2", "two"),
        _rename("two", "2"),
        member_of("rename-group-2", "rename-group-3"),
        prepare=_add_groups,
    ),
    "primary-group": Change(
        lambda db, name: a.set_primary_group(db, name, f"{name}-1"),
        lambda db, name: a.set_primary_group(db, name, "Domain Users"),
        member_of("primary-group-1", "primary-group-3", "Domain Users"),
        prepare=_add_groups,
    ),
    "foreign": Change(
        lambda db, name: a.leave(db, _BUILTIN, a.AUTHENTICATED_USERS),
        _admit_everyone,
        member_of(outside=(_BUILTIN,)),
        member_of(_BUILTIN),
        _admit_everyone,
    ),
    "pso-age": _expiring(*_swap(settings_dn, "msDS-MaximumPasswordAge", -50 * YEAR, -YEAR)),
    "pso-rank": _expiring(*_swap(settings_dn, "msDS-PasswordSettingsPrecedence", 10, 12)),
    "pso-subject": _expiring(*_swap(settings_dn, "msDS-PSOAppliesTo", dn_of("pso-subject-2"), [])),
    "pso-group": _expiring(
        lambda db, name: a.leave(db, f"{name}-2", f"{name}-1"),
        lambda db, name: a.join(db, f"{name}-2", f"{name}-1"),
    ),
    "pso-new": Change(
        lambda db, name: a.add_settings(db, name, 10, 1, f"{name}-2"),
        lambda db, name: db.delete(settings_dn(name)),
        a.PASSWORD_EXPIRED,
        a.lasts(DOMAIN_YEARS),
        _add_groups,
    ),
    "pso-lockout": _unlocking(settings_dn, "msDS-LockoutDuration", 50, _add_settings),
    "domain-age": Change(
        *_swap(_domain, "maxPwdAge", -DOMAIN_YEARS * YEAR, -YEAR),
        a.PASSWORD_EXPIRED,
        a.lasts(DOMAIN_YEARS),
    ),
    "domain-lockout": _unlocking(_domain, "lockoutDuration", DOMAIN_YEARS),
}


def add_account_for(db, name):
    a.add_account(db, name)
    CHANGES[name].prepare(db, name)


def assert_applies_at_once(twins, name, way):
    """Makes the change anew for each worker and method.

    One logon's own write could otherwise refresh what the next would have found out of date.
    A worker remembers a lookup when it is made again, and so has all of them after two logons.
    """
    change = CHANGES[name]
    for worker, method in itertools.product(range(WORKERS), METHODS):
        twins.log_on(method, name, change.before, worker=worker)
        if change.before.ldap is None:
            twins.log_on(method, name, change.before, worker=worker, judge=assert_recalled)
        twins.change(way, change.do, name)
        try:
            twins.log_on(method, name, change.after, worker=worker)
            if change.new_password:
                twins.log_on(method, name, a.ACCEPTED, change.new_password, worker)
        finally:
            twins.change(way, change.undo, name)


def logon_template(templates, company_template, backend="tdb"):
    """Returns the original of a company's DC, with every account that logons are compared for."""

    def build(folder):
        db = company_template(backend).copy(folder).open()
        db.transaction_start()
        # samba_spnupdate would, on a DC that ran all of its services.
        controller = f"CN=DC,OU=Domain Controllers,{BASE_DN}"
        modify(db, controller, ldb.FLAG_MOD_ADD, servicePrincipalName=f"ldap/{HOST_NAME}")
        a.add_all(db)
        for name in CHANGES:
            add_account_for(db, name)
        db.transaction_commit()

    return templates.get(f"logons-{backend}", build)
