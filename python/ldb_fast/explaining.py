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

# For each reason of a fallback, what would let ldb-fast answer.
REMEDIES = {
    "off": "ldb-fast is switched off or in shadow mode; see: ldb-fast status",
    "store": "the index is not current; run: ldb-fast reindex",
    "transaction": "search outside the write transaction",
    "unlocked": "a module searched without the database's read lock",
    "base": "spell the base as the directory does",
    "missing_base": "search from a base that exists",
    "control": "leave out the critical control",
    "filter": "stock's answer to this term can be an error; correct or drop it",
    "filter_size": "keep a filter within 64 levels, 64 attributes and 4096 terms",
    "secret": "terms on secret or confidential attributes always go to stock",
    "odd_values": "correct the malformed values or ambiguous DNs; see: ldb-fast verify",
    "memory": "the process ran out of memory",
    "module": "Samba's stack of modules is not a known one",
    "access": "Samba's access check gave no verdict",
    "hidden_hop": "a nested-group search met a group or an attribute that the caller can't "
    "read; grant the access",
    "entry": "an entry's GUID, link or constructed attribute could not be read; run: "
    "samba-tool dbcheck",
    "handlers": "this program compares values differently from the one that built the index",
    "order": "the file is keyed by DN, so only stock knows the order of its index; give "
    "it @IDXGUID",
    "bind": "BIND writes this partition, so it is left to stock",
    "new_caller": "finding what this caller may read of these entries would cost more than "
    "stock's scan; each search finds some",
    "level": "on this build of Samba the indexes only narrow, which would save nothing "
    "here; see: ldb-fast status",
}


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
    for each in searches:
        each["hint"] = each["hint"] or REMEDIES.get(each["fallback"])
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
