# SPDX-License-Identifier: LGPL-3.0-or-later
"""Queries and changes for a DC's own DNS zone."""

import dns.message
import dns.query
import dns.rcode
import dns.update
from samba.dcerpc import dnsp
from samba.ndr import ndr_pack

from ldb_fast.lab.company import DNS_DOMAIN, DNS_ZONE

from .accounts import modify

MISSING = ("NXDOMAIN", [])
_PATIENCE = 120


def found(*values):
    return ("NOERROR", list(values))


def query(twins, name, kind="A", **details):
    """Asserts the same reply from both. Returns its code, and the values in its answer."""
    request = dns.message.make_query(f"{name}.{DNS_DOMAIN}".lstrip("."), kind)
    reply = dns.message.from_wire(twins.compare(lambda twin: _send(twin, request), **details))
    values = [each.to_text() for records in reply.answer for each in records]
    return dns.rcode.to_text(reply.rcode()), values


def update(twins, verb, *arguments):
    """Sends both a dynamic update, unsigned."""
    request = dns.update.Update(DNS_DOMAIN)
    getattr(request, verb)(*arguments)
    for twin in twins.both:
        assert dns.message.from_wire(_send(twin, request)).rcode() == dns.rcode.NOERROR


def _send(twin, request):
    reply = dns.query.tcp(request, twin.address, _PATIENCE)
    return reply.to_wire(want_shuffle=False)


def node_dn(name):
    return f"DC={name},{DNS_ZONE}"


def add_node(db, name, value, kind=dnsp.DNS_TYPE_A):
    db.add({"dn": node_dn(name), "objectClass": "dnsNode", "dnsRecord": _record(kind, value)})


def set_addresses(db, name, *addresses):
    records = [_record(dnsp.DNS_TYPE_A, address) for address in addresses]
    modify(db, node_dn(name), dnsRecord=records, dNSTombstoned="FALSE")


def tombstone(db, name):
    """Leaves the record, so that only the flag hides it."""
    modify(db, node_dn(name), dNSTombstoned="TRUE")


def _record(kind, value):
    record = dnsp.DnssrvRpcRecord()
    record.wType, record.rank, record.dwTtlSeconds = kind, dnsp.DNS_RANK_ZONE, 900
    record.data = value
    return ndr_pack(record)
