# SPDX-License-Identifier: LGPL-3.0-or-later
"""Changes to the schema of a running DC."""

import zlib

import ldb

from . import awkward

ALLOWED = {"dsdb:schema update allowed": "yes"}
INDEXED, CONFIDENTIAL = 1, 128

IA5 = {"attributeSyntax": "2.5.5.5", "oMSyntax": "22"}
UNICODE = {"attributeSyntax": "2.5.5.12", "oMSyntax": "64"}
INTEGER = {"attributeSyntax": "2.5.5.9", "oMSyntax": "2"}


def reload(db):
    db.modify_ldif("dn:\nchangetype: modify\nadd: schemaUpdateNow\nschemaUpdateNow: 1\n")


def attribute(name, syntax, flags):
    return {
        "dn": f"CN={name},{awkward.SCHEMA_DN}",
        "objectClass": "attributeSchema",
        "attributeID": f"1.3.6.1.4.1.7165.4.6.1.99.{zlib.crc32(name.encode()) % 16000}",
        "lDAPDisplayName": name,
        "isSingleValued": "TRUE",
        "searchFlags": str(flags),
        **syntax,
    }


def add_attribute(db, name, syntax, flags=INDEXED):
    """Adds an attribute that users may have."""
    db.add(attribute(name, syntax, flags))
    reload(db)
    awkward.change(db, f"CN=User,{awkward.SCHEMA_DN}", "mayContain", name, ldb.FLAG_MOD_ADD)
    reload(db)


def set_flags(db, name, flags):
    awkward.change(db, str(awkward.schema_entry(db, name).dn), "searchFlags", str(flags))
    reload(db)
