# SPDX-License-Identifier: LGPL-3.0-or-later
"""Choosing a user and some entries, as system, with searches that ldb-fast's indexes keep short."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import ldb
from samba.dcerpc import security
from samba.ndr import ndr_pack

from ldb_fast import connection
from ldb_fast._native import Error
from ldb_fast.database import Database

_PAGE = 200
_DESCRIPTORS_OF_A_CLASS = 8
_CLASSES = (
    *("user", "computer", "group", "contact", "organizationalUnit", "container", "secret"),
    *("foreignSecurityPrincipal", "trustedDomain", "groupPolicyContainer", "dnsNode"),
    *("msDS-PasswordSettingsContainer", "msDS-PasswordSettings", "msFVE-RecoveryInformation"),
    *("msDS-GroupManagedServiceAccount", "msKds-ProvRootKey", "nTDSDSA", "subSchema"),
)
_ORDINARY = "(&(sAMAccountType=805306368)(!(adminCount=*))(!(isCriticalSystemObject=TRUE)))"


def first_page(
    db: ldb.Ldb,
    base: object,
    scope: int,
    expression: str,
    attrs: Sequence[str],
    *controls: str,
    size: int = _PAGE,
) -> list[ldb.Message]:
    paging = f"paged_results:1:{size}"
    return list(db.search(base, scope, expression, list(attrs), [paging, *controls]))


def restricted_user(db: ldb.Ldb, found: Database, wanted: str | None) -> str:
    """Returns the DN of a user who is no administrator. A new domain has only Guest."""
    if wanted is not None:
        dn = connection.find_user(db, wanted)
        if _is_administrator(db, dn):
            raise Error(f"{wanted}: is an administrator, and may read all; name an ordinary user")
        return dn
    for expression in (_ORDINARY, f"(objectSid={db.get_domain_sid()}-501)"):
        for entry in first_page(db, db.get_default_basedn(), ldb.SCOPE_SUBTREE, expression, []):
            if not _is_administrator(db, str(entry.dn)):
                return str(entry.dn)
    raise Error(f"{found.path}: has no ordinary user to compare as; name one with --as-user")


def _is_administrator(db: ldb.Ldb, dn: str) -> bool:
    (entry,) = db.search(dn, ldb.SCOPE_BASE, attrs=["tokenGroups"])
    administrators = ndr_pack(security.dom_sid(security.SID_BUILTIN_ADMINISTRATORS))
    return administrators in map(bytes, entry.get("tokenGroups", []))


def entries(db: ldb.Ldb, user: str) -> list[str]:
    """Returns the DNs of entries of many classes and descriptors."""
    domain = db.get_default_basedn()
    dns = [user, str(domain), str(db.get_config_basedn())]
    for name in _CLASSES:
        dns += _varied(db, f"(objectClass={name})")
    deleted = first_page(db, domain, ldb.SCOPE_SUBTREE, "(isDeleted=TRUE)", [], "show_deleted:1")
    dns += [str(entry.dn) for entry in deleted[:3]]
    return list(dict.fromkeys(dns))


def _varied(db: ldb.Ldb, expression: str) -> Iterator[str]:
    """One entry for each descriptor, the rarest first: that is where something is hidden."""
    attrs = ["nTSecurityDescriptor"]
    kinds: dict[bytes, list[str]] = {}
    for entry in first_page(db, "", ldb.SCOPE_SUBTREE, expression, attrs, "search_options:1:2"):
        descriptor = bytes(entry.get("nTSecurityDescriptor", b"", idx=0))
        kinds.setdefault(descriptor, []).append(str(entry.dn))
    for dns in sorted(kinds.values(), key=len)[:_DESCRIPTORS_OF_A_CLASS]:
        yield dns[0]
