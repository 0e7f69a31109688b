# SPDX-License-Identifier: LGPL-3.0-or-later
"""The tickets in a Kerberos credential cache, in a form that can be compared."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from samba.dcerpc import krb5ccache
from samba.ndr import ndr_unpack

from .results import BenchError

_SETTINGS_REALM = "X-CACHECONF:"


@dataclass(frozen=True)
class Ticket:
    """Leaves out the keys and the times, which differ between any two."""

    client: tuple[str, ...]
    service: tuple[str, ...]
    key_type: int
    flags: int
    size: int
    """Of the encrypted ticket, which grows with the groups in its PAC."""


def credentials(path: Path) -> Iterator[Any]:
    """Yields each krb5ccache.CREDENTIAL, those that only hold the library's settings too."""
    try:
        parsed = ndr_unpack(krb5ccache.CCACHE, path.read_bytes())
        yield parsed.cred
        while parsed.further_creds:
            parsed = ndr_unpack(krb5ccache.MULTIPLE_CREDENTIALS, parsed.further_creds)
            yield parsed.cred
    except RuntimeError as error:
        raise BenchError(f"{path}: not a credential cache; use MIT's kinit") from error


def tickets(path: Path) -> list[Ticket]:
    return [
        Ticket(
            (each.client.realm, *each.client.components),
            (each.server.realm, *each.server.components),
            each.keyblock.enctype,
            each.ticket_flags,
            len(each.ticket),
        )
        for each in credentials(path)
        if each.server.realm != _SETTINGS_REALM
    ]
