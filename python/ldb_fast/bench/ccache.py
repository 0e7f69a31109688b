# SPDX-License-Identifier: LGPL-3.0-or-later
"""Reads the tickets in a Kerberos credential cache, of file format 4."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path

from .results import BenchError

_VERSION = 0x0504
_SETTINGS_REALM = b"X-CACHECONF:"


@dataclass(frozen=True)
class Ticket:
    """Leaves out the keys and the times, which differ between any two."""

    client: tuple[bytes, ...]
    service: tuple[bytes, ...]
    key_type: int
    flags: int
    size: int
    """Of the encrypted ticket, which grows with the groups in its PAC."""


class _Reader(io.BytesIO):
    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.read(size), "big")

    def string(self) -> bytes:
        return self.read(self.number())

    def principal(self) -> tuple[bytes, ...]:
        """Returns the realm, then the name's components."""
        _kind, components = self.number(), self.number()
        return tuple(self.string() for _ in range(components + 1))

    def ticket(self) -> Ticket:
        client, service = self.principal(), self.principal()
        key_type, _key = self.number(2), self.string()
        _times, _user_to_user, flags = self.read(16), self.read(1), self.number()
        for _list in ("addresses", "authorisation data"):
            for _ in range(self.number()):
                _kind, _value = self.number(2), self.string()
        encrypted, _second = self.string(), self.string()
        return Ticket(client, service, key_type, flags, len(encrypted))


def tickets(path: Path) -> list[Ticket]:
    data = path.read_bytes()
    reader = _Reader(data)
    if reader.number(2) != _VERSION:
        raise BenchError(f"{path}: not a credential cache of format 4; use MIT's kinit")
    _header, _owner = reader.read(reader.number(2)), reader.principal()
    found = []
    while reader.tell() < len(data):
        found.append(reader.ticket())
    return [ticket for ticket in found if ticket.service[0] != _SETTINGS_REALM]
