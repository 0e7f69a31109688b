# SPDX-License-Identifier: LGPL-3.0-or-later
"""Running one search and reporting how it was answered."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import ldb

from . import connection, database, filters, levels, plugin
from ._native import Error, search
from .database import Location
from .reports import Explanation

SCOPES = {"base": ldb.SCOPE_BASE, "one": ldb.SCOPE_ONELEVEL, "sub": ldb.SCOPE_SUBTREE}


def explain(
    url: Location,
    expression: str,
    attrs: Sequence[str] | None = None,
    *,
    configfile: Location = None,
    base: str | None = None,
    scope: str = "sub",
    controls: Sequence[str] = (),
    user: str | None = None,
) -> Explanation:
    """Runs a search, as system or with `user`'s access, and returns its plans and costs."""
    filters.check(expression)
    if scope not in SCOPES:
        raise Error(f"{scope}: no such scope; choose base, one or sub")
    found = database.find(url, configfile)
    options = [levels.option("narrow")] if levels.running(found) == "narrow" else []
    db = connection.open_enabled(found, user, options)
    level = plugin.ask(db, "status")["level"]
    if base is None:
        base = str(db.get_default_basedn() or "")
    try:
        ldb.Dn(db, base)
    except ValueError as error:
        raise Error(f"{base}: is not a DN; write the base like OU=IT,DC=example,DC=com") from error

    plugin.ask(db, "explain-begin")
    started = time.perf_counter()
    try:
        result = search(
            db, base, SCOPES[scope], expression, attrs, controls, untrusted=user is not None
        )
        seconds = time.perf_counter() - started
    except ldb.LdbError as error:
        code, text = error.args
        cause = " ".join(text.split())
        advice = "check the base" if code == ldb.ERR_NO_SUCH_OBJECT else "correct the request"
        raise Error(f"the search failed with LDAP error {code}: {cause}; {advice}") from error
    finally:
        searches = plugin.ask(db, "explain-end")["searches"]
    # The root DSE's attributes are in no schema.
    has_schema = found.is_dc and (base or scope != "base")
    named = [*filters.attributes(expression), *(attrs or ())] if has_schema else []
    return {
        "filter": expression,
        "base": base,
        "scope": scope,
        "user": user,
        "level": level,
        "returned": len(result),
        "microseconds": round(seconds * 1e6),
        "searches": searches,
        "unknown_attributes": _unknown(db, named),
    }


def _unknown(db: Any, names: list[str]) -> list[str]:
    """Takes a SamDB. What is not a name, such as "*" or an OID, is passed over."""
    unknown = []
    for name in dict.fromkeys(name.partition(";")[0] for name in names):
        if name[:1].isalpha() and name.lower() != "dn":
            try:
                db.get_syntax_oid_from_lDAPDisplayName(name)
            except KeyError:
                unknown.append(name)
    return unknown
