# SPDX-License-Identifier: LGPL-3.0-or-later
"""The ways to name one entry as the base of a search."""

import uuid
from dataclasses import dataclass

from samba.dcerpc import security
from samba.ndr import ndr_unpack

from .answers import BASE, Search
from .callers import LdbCaller


@dataclass(frozen=True)
class Identity:
    dn: str
    guid: bytes
    sid: bytes | None

    @classmethod
    def of(cls, entry):
        (sid,) = entry.values("objectSid") or (None,)
        return cls(entry.dn, entry.values("objectGUID")[0], sid)

    @property
    def by_guid(self):
        return f"<GUID={uuid.UUID(bytes_le=self.guid)}>"

    @property
    def by_sid(self):
        return f"<SID={ndr_unpack(security.dom_sid, self.sid)}>"

    def in_one_way(self):
        """The spellings that a client may send."""
        forms = [self.by_guid, self.by_guid.upper(), f"<GUID={self.guid.hex()}>"]
        return forms + ([self.by_sid, f"<SID={self.sid.hex()}>"] if self.sid else [])

    def in_several_ways(self):
        forms = [f"{self.by_guid};{self.dn}"]
        if self.sid:
            both = f"{self.by_guid};{self.by_sid}"
            forms += [both, f"{both};{self.dn}", f"{self.by_sid};{self.dn}"]
        return forms


def identities(db, base, scope=BASE, expression="(objectClass=*)"):
    """Deleted entries too, in the order of their making."""
    attrs = ("objectGUID", "objectSid", "uSNCreated")
    found = LdbCaller(db).ask(Search(base, scope, expression, attrs, ("show_recycled:1",))).entries
    assert found, (base, expression)
    return [Identity.of(e) for e in sorted(found, key=lambda e: (int(e.text("uSNCreated")), e.dn))]


def identity(db, dn):
    return identities(db, dn)[0]
