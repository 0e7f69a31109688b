# SPDX-License-Identifier: LGPL-3.0-or-later
"""Opening a database with the stock bindings: as system, as a user, or to manage it."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ldb

from . import database, marker, plugin
from ._native import Error
from .config import PREFIX, Config
from .database import Database, Location


def connect(
    url: Location = None,
    configfile: Location = None,
    *,
    fast: bool = True,
    user: str | None = None,
    options: Sequence[str] = (),
) -> ldb.Ldb:
    """Opens an existing database: a DC as a SamDB, and a plain file as an Ldb.

    `fast=False` gives bare stock. `user` is a name, DOMAIN/name, name@realm or a DN;
    that user's access applies to searches made with `search(..., untrusted=True)`.
    """
    found = database.find(url, configfile)
    return open_database(found, [*([] if fast else [database.STOCK]), *options], user)


def open_database(found: Database, options: Sequence[str], user: str | None = None) -> ldb.Ldb:
    with database.explained(found.path):
        if found.is_dc and found.config:
            return _open_dc(found.path, found.config, options, user)
        if user is not None:
            raise Error(f"{found.path}: a plain ldb file has no users; leave the user out")
        # A plain file's context has no smb.conf behind it. The first option of a name wins.
        settings = [f"{PREFIX}{name}={value}" for name, value in found.settings.items()]
        return ldb.Ldb(found.url, ldb.FLG_DONT_CREATE_DB, [*options, *settings])


def open_to_manage(
    found: Database, user: str | None = None, options: Sequence[str] = ()
) -> ldb.Ldb:
    """Opens a database as its marker says, whatever LDB_FAST is, and starts no repair."""
    with _without_variable("LDB_FAST"):
        return open_database(found, ["ldb_fast:observer=yes", *options], user)


def open_enabled(found: Database, user: str | None = None, options: Sequence[str] = ()) -> ldb.Ldb:
    """As `open_to_manage`, for work that makes no sense on stock."""
    plugin.require()
    with database.explained(found.path):
        if marker.read(found.path) is None:
            raise Error(not_enabled(found.path))
    db = open_to_manage(found, user, options)
    if not plugin.is_attached(db):
        raise Error(not_attached(db, found.path))
    return db


def open_to_switch(found: Database) -> ldb.Ldb:
    """As `open_enabled`, on a series that is not accepted too. It must serve nobody."""
    return open_enabled(found, None, _accepting_series())


def open_disabled(found: Database, removed: marker.Marker) -> ldb.Ldb:
    """As `open_to_switch`, for a database whose marker has just been removed."""
    options = [f"{PREFIX}mode=on", f"{PREFIX}directory={removed.directory}", *_accepting_series()]
    if removed.tmpfs:
        options.append(f"{PREFIX}shm directory={removed.tmpfs}")
    with _without_variable("LDB_FAST_DIR"):
        return open_to_manage(found, None, options)


def _accepting_series() -> list[str]:
    series = plugin.newer_series()
    return [f"{PREFIX}accepted code=series:{series}"] if series else []


def not_enabled(path: Path) -> str:
    return f"{path}: ldb-fast is not enabled; run: {command_for('enable', path)}"


def not_attached(db: ldb.Ldb, path: Path) -> str:
    """Says why a connection to an enabled database is on bare stock."""
    if reason := plugin.why_unusable():
        return reason
    if not plugin.ask(db, "about")["reads_settings"]:
        return (
            f"{path}: the plug-in cannot read smb.conf through this Samba's libraries, "
            "so stock answers; upgrade ldb-fast, then restart samba"
        )
    if (series := plugin.newer_series()) and f"series:{series}" not in _accepted(path):
        return (
            f"{path}: Samba {series} is newer than this ldb-fast knows, so stock answers; "
            f"upgrade ldb-fast, or compare with stock by running: {command_for('accept', path)}"
        )
    return (
        f"{path}: the plug-in cannot use the folder named in {marker.path_of(path).name}; "
        f"check its owner and free space, then run: {command_to_enable_again(path)}"
    )


def command_for(verb: str, path: Path) -> str:
    return f"ldb-fast {verb} -H {shlex.quote(str(path))}"


def command_to_enable_again(path: Path) -> str:
    """Returns the `enable` to advise, with --shadow if the database is in that mode."""
    enabled = marker.read(path)
    return command_for("enable --shadow" if enabled and enabled.shadow else "enable", path)


def _accepted(path: Path) -> list[str]:
    enabled = marker.read(path)
    return enabled.accepted.split() if enabled and enabled.accepted else []


def _open_dc(path: Path, config: Config, options: Sequence[str], user: str | None) -> ldb.Ldb:
    # These take a tenth of a second to import, which a plain file need not pay.
    from samba import auth
    from samba.samdb import SamDB

    def open_as(session: object) -> ldb.Ldb:
        return SamDB(
            str(path),
            lp=config.loadparm,
            session_info=session,
            options=list(options),
            global_schema=False,
        )

    system = open_as(auth.system_session())
    if user is None:
        return system
    return open_as(session_of(system, dn=find_user(system, user)))


def session_of(db: Any, **who: str) -> Any:
    """Takes a SamDB, and a `dn` or a `principal`. Returns the session of that user's LDAP bind."""
    from samba import auth

    flags = (
        auth.AUTH_SESSION_INFO_DEFAULT_GROUPS
        | auth.AUTH_SESSION_INFO_AUTHENTICATED
        | auth.AUTH_SESSION_INFO_SIMPLE_PRIVILEGES
    )
    return auth.user_session(db, lp_ctx=db.lp, session_info_flags=flags, **who)


def find_user(db: Any, user: str) -> str:
    """Takes a SamDB. As at a logon, a principal name that is set wins over name@realm."""
    ours = (db.domain_netbios_name().lower(), db.domain_dns_name().lower())
    names = [("sAMAccountName", user), ("userPrincipalName", user)]
    name, _, realm = user.rpartition("@")
    if realm.lower() in ours:
        names.append(("sAMAccountName", name))
    domain, _, name = user.replace("/", "\\").partition("\\")
    if domain.lower() in ours:
        names.append(("sAMAccountName", name))
    if "=" in user:
        names = [("distinguishedName", user)]
    for attribute, value in names:
        expression = f"(&(objectClass=user)({attribute}={ldb.binary_encode(value)}))"
        with contextlib.suppress(ldb.LdbError):
            for entry in db.search(expression=expression, attrs=[]):
                return str(entry.dn)
    raise Error(f"{user}: no such user in this domain; give name, DOMAIN\\name, name@realm or a DN")


@contextlib.contextmanager
def _without_variable(name: str) -> Iterator[None]:
    value = os.environ.pop(name, None)
    try:
        yield
    finally:
        if value is not None:
            os.environ[name] = value
