# SPDX-License-Identifier: LGPL-3.0-or-later
"""Callers who take turns, so that a server has forgotten each token before it comes again."""

from __future__ import annotations

import ldb
from samba.samdb import SamDB

from .dc import BASE_DN
from .directory import Directory, user_with_password

# A process remembers its verdicts for 256 tokens.
_ENOUGH = 300


def names(directory: Directory) -> list[str]:
    """A directory of under 1,500 users gets fewer, and a server may remember them all."""
    return [f"newcomer{number}" for number in range(min(_ENOUGH, directory.users // 5))]


def add(db: SamDB, directory: Directory) -> None:
    """Also stops binds from writing lastLogonTimestamp, which stock would do behind our back."""
    for name in names(directory):
        db.add(user_with_password(name, f"CN={name},CN=Users,{BASE_DN}"))
    change = {"dn": BASE_DN, "msDS-LogonTimeSyncInterval": "0"}
    db.modify(ldb.Message.from_dict(db, change, ldb.FLAG_MOD_REPLACE))
