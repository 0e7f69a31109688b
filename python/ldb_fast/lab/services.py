# SPDX-License-Identifier: LGPL-3.0-or-later
"""Serves a DC as it runs in production: prefork, with its KDC and DNS, and perhaps smbd."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Iterator, Mapping

from .dc import LDAP_PORT, REALM, Dc, Server, environment
from .process import LabError, loopback_address, running

HOST_NAME = f"dc.{REALM.lower()}"
DNS_PORT, KDC_PORT, SMB_PORT, LDAPS_PORT = 53, 88, 445, 636

_ENDPOINT_MAPPER_PORT = 135
_CLONE_NEWNET = 0x4000_0000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
# smbd looks for winbindd in /run whatever smb.conf says, so they get a /run of their own.
_WITH_OWN_RUN = (
    *("unshare", "--mount", "sh", "-ec"),
    'mount -t tmpfs -o mode=755 tmpfs /run; mkdir /run/samba; exec "$@"',
    "sh",
)


@contextlib.contextmanager
def private_network() -> Iterator[None]:
    """Gives this thread, and whatever it starts, a network that has only a loopback.

    Kerberos libraries and winbindd ask the machine's resolver about the lab's realm.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as original:
        if libc.unshare(_CLONE_NEWNET) != 0:
            cause = os.strerror(ctypes.get_errno())
            raise LabError(f"cannot make a network namespace ({cause}); run with CAP_SYS_ADMIN")
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            if libc.setns(original.fileno(), _CLONE_NEWNET) != 0:
                raise OSError(ctypes.get_errno(), "cannot leave the network namespace")


@contextlib.contextmanager
def serve(
    dc: Dc,
    fast: bool = True,
    env: Mapping[str, str] | None = None,
    *,
    tls: bool = False,
    smbd: bool = False,
    rpc: bool = False,
    cldap: bool = False,
) -> Iterator[Server]:
    """As `Dc.serve`, for a copy: it adds to smb.conf, since smbd takes no options from samba.

    Call it inside `private_network`. With `tls`, Samba first makes itself a certificate.
    """
    services, ports = ["ldap", "kdc", "dns"], [LDAP_PORT, KDC_PORT, DNS_PORT]
    if tls:
        ports.append(LDAPS_PORT)
    if cldap:
        services.append("cldap")
    if rpc or smbd:
        services.append("rpc")
        ports.append(_ENDPOINT_MAPPER_PORT)
    if smbd:
        services += ["winbindd", "s3fs"]
        ports.append(SMB_PORT)
    with loopback_address() as address:
        dc.configure(
            {
                "interfaces": f"{address}/8",
                "server services": ", ".join(services),
                "tls enabled": "yes" if tls else "no",
                "winbindd socket directory": "/run/samba/winbindd",
                "disable netbios": "yes",
                "load printers": "no",
            }
        )
        command = [*(_WITH_OWN_RUN if smbd else ()), *dc.command("prefork")]
        log = dc.directory / "log" / f"samba-{address}.log"
        listens = [(address, port) for port in ports]
        with running(command, environment(fast, env), log, *listens) as process:
            yield Server(address, process.pid, log)
