# SPDX-License-Identifier: LGPL-3.0-or-later
"""Reads the service tickets in a credentials cache, as the services would."""

import ctypes
import functools
from ctypes import byref, c_char_p, c_int, c_uint
from dataclasses import dataclass

from samba.dcerpc import krb5pac
from samba.ndr import ndr_print, ndr_unpack

from ldb_fast.bench import ccache
from ldb_fast.lab.dc import REALM

NEVER = 2**63 - 1

_CRYPTO = ctypes.CDLL("libk5crypto.so.3")
_TICKET_KEY_USAGE = 2
_TIMES = (
    *("logon_time", "logoff_time", "kickoff_time", "last_password_change"),
    *("allow_password_change", "force_password_change"),
    *("last_successful_logon", "last_failed_logon"),
)
# Signatures, and the name that comes with the time of the logon.
_UNIQUE_BUFFERS = {6, 7, 10, 16, 19}


@dataclass
class Ticket:
    key_version: int
    flags: str
    lifetime: int
    groups: list
    extra_sids: list
    resource_groups: list
    times: dict
    rest: list
    """The PAC as lines of text, less its times and signatures."""

    @property
    def sids(self):
        return [*self.groups, *self.extra_sids, *self.resource_groups]


def read_ticket(cache, service, account, password):
    """Opens the ticket for the principal `service`, which belongs to a user's account."""
    (found,) = (
        each for each in ccache.credentials(cache) if "/".join(each.server.components) == service
    )
    sealed = _fields(_fields(_first(_first(bytes(found.ticket))))[3])
    kind, version, text = int.from_bytes(sealed[0]), int.from_bytes(sealed[1]), sealed[2]
    ticket = _fields(_first(_first(_decrypt(_key(kind, account, password), text))))
    if_relevant = _fields(_first(ticket[10]))[1]
    pac = ndr_unpack(krb5pac.PAC_DATA, _fields(_first(_first(if_relevant)))[1])

    (logon,) = (each.info.info for each in pac.buffers if each.type == krb5pac.PAC_TYPE_LOGON_INFO)
    base, resources = logon.info3.base, logon.resource_groups
    times = {name: getattr(base, name) for name in _TIMES}
    for name in _TIMES:
        setattr(base, name, 0)
    printed = (ndr_print(each) for each in pac.buffers if each.type not in _UNIQUE_BUFFERS)
    return Ticket(
        key_version=version,
        flags=ticket[0].hex(),
        lifetime=found.endtime - found.authtime,
        groups=[f"{base.domain_sid}-{each.rid}" for each in base.groups.rids or ()],
        extra_sids=[str(each.sid) for each in logon.info3.sids or ()],
        resource_groups=[
            f"{resources.domain_sid}-{each.rid}" for each in resources.groups.rids or ()
        ],
        times=times,
        rest=[line.strip() for text in printed for line in text.splitlines()],
    )


def _elements(data):
    """Splits DER into pairs of a tag's number and its content."""
    while data:
        start, length = 2, data[1]
        if length >= 0x80:
            start += length - 0x80
            length = int.from_bytes(data[2:start])
        yield data[0] & 0x1F, data[start : start + length]
        data = data[start + length :]


def _first(data):
    return next(_elements(data))[1]


def _fields(sequence):
    """Maps the tags in a sequence's content, which RFC 4120 gives, to their values' content."""
    return {tag: _first(value) for tag, value in _elements(sequence)}


class _Buffer(ctypes.Structure):
    """krb5_data."""

    _fields_ = (("magic", c_int), ("length", c_uint), ("data", c_char_p))


class _Key(ctypes.Structure):
    """krb5_keyblock."""

    _fields_ = (("magic", c_int), ("kind", c_int), ("length", c_uint), ("data", c_char_p))


class _Sealed(ctypes.Structure):
    """krb5_enc_data."""

    _fields_ = (("magic", c_int), ("kind", c_int), ("version", c_uint), ("text", _Buffer))


def _buffer(data):
    return _Buffer(0, len(data), data)


@functools.cache
def _key(kind, account, password):
    key = _Key()
    secret, salt = (_buffer(text.encode()) for text in (password, f"{REALM}{account}"))
    assert _CRYPTO.krb5_c_string_to_key(None, kind, byref(secret), byref(salt), byref(key)) == 0
    return key


def _decrypt(key, text):
    room = ctypes.create_string_buffer(len(text))
    sealed = _Sealed(0, key.kind, 0, _buffer(text))
    plain = _Buffer(0, len(text), ctypes.cast(room, c_char_p))
    failed = _CRYPTO.krb5_c_decrypt(
        None, byref(key), _TICKET_KEY_USAGE, None, byref(sealed), byref(plain)
    )
    assert not failed, "the ticket is not sealed with the service's key"
    return room.raw[: plain.length]
