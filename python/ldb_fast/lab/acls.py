# SPDX-License-Identifier: LGPL-3.0-or-later
"""Changing the access lists of a lab DC's entries."""

from __future__ import annotations

import uuid

import ldb
from samba.dcerpc import security
from samba.ndr import ndr_pack, ndr_unpack
from samba.samdb import SamDB

_DESCRIPTOR = "nTSecurityDescriptor"
_DACL_ONLY = [f"sd_flags:1:{security.SECINFO_DACL}"]


def prepend_aces(db: SamDB, dn: str, aces: str) -> None:
    """Puts ACEs, given in SDDL, at the front of an entry's access list."""
    domain = security.dom_sid(db.get_domain_sid())
    (found,) = db.search(dn, ldb.SCOPE_BASE, attrs=[_DESCRIPTOR], controls=_DACL_ONLY)
    stored = ndr_unpack(security.descriptor, found[_DESCRIPTOR][0])
    head, bracket, rest = stored.as_sddl(domain).partition("(")
    changed = security.descriptor.from_sddl(head + aces + bracket + rest, domain)
    msg = ldb.Message(ldb.Dn(db, dn))
    msg[_DESCRIPTOR] = ldb.MessageElement(ndr_pack(changed), ldb.FLAG_MOD_REPLACE, _DESCRIPTOR)
    db.modify(msg, _DACL_ONLY)


def sid_of(db: SamDB, dn: str) -> str:
    (found,) = db.search(dn, ldb.SCOPE_BASE, attrs=["objectSid"])
    return str(ndr_unpack(security.dom_sid, found["objectSid"][0]))


def guid_of(db: SamDB, attribute: str) -> str:
    """Returns the GUID by which an ACE names an attribute."""
    expression = f"(lDAPDisplayName={attribute})"
    (found,) = db.search(db.get_schema_basedn(), expression=expression, attrs=["schemaIDGUID"])
    return str(uuid.UUID(bytes_le=bytes(found["schemaIDGUID"][0])))
