# SPDX-License-Identifier: LGPL-3.0-or-later
"""OpenLDAP's slapd, holding the same people and groups as a DC."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import ldb
import ldif

from .dc import BASE_DN, Dc
from .directory import READER_DN, USER_PASSWORD
from .process import LabError, last_line, loopback_address, running

_PORT = 3890
_COPIED = (
    *("cn", "sAMAccountName", "givenName", "sn", "displayName", "mail", "telephoneNumber"),
    *("member", "memberOf"),
)

# Just enough of Active Directory's schema, under the OID arc kept for examples, for both
# servers to take the same filters. memberOf is stored, which is slapd's best case.
_CONFIG = """\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
attributetype ( 2.999.1 NAME 'sAMAccountName' SUP name )
attributetype ( 2.999.2 NAME 'memberOf' SUP distinguishedName )
objectclass ( 2.999.3 NAME 'user' SUP top STRUCTURAL MAY ( {attributes} $ userPassword ) )
objectclass ( 2.999.4 NAME 'group' SUP top STRUCTURAL MAY ( {attributes} ) )
objectclass ( 2.999.5 NAME 'container' SUP top STRUCTURAL MAY ( cn $ ou $ dc ) )
modulepath /usr/lib/ldap
moduleload back_mdb
loglevel 0
sizelimit unlimited
database mdb
suffix "{suffix}"
directory "{folder}"
maxsize {size}
index objectClass,member,memberOf eq
index cn,sAMAccountName,givenName,sn,displayName,mail eq,pres,sub
"""


def program(name: str = "slapd") -> str | None:
    """Finds slapd or one of its tools."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


@contextlib.contextmanager
def serve(dc: Dc, folder: Path) -> Iterator[str]:
    """Loads back-mdb in an empty folder and serves it. Yields its URI; READER_DN can bind."""
    slapd, slapadd = program(), program("slapadd")
    if slapd is None or slapadd is None:
        raise LabError("slapd: not found; install the slapd package")
    config, data = folder / "slapd.conf", folder / "data.ldif"
    config.write_text(
        _CONFIG.format(attributes=" $ ".join(_COPIED), suffix=BASE_DN, folder=folder, size=1 << 32)
    )
    _export(dc.open(), data)
    loaded = subprocess.run(
        [slapadd, "-q", "-f", config, "-l", data], capture_output=True, text=True
    )
    if loaded.returncode != 0:
        raise LabError(f"slapadd failed: {last_line(loaded.stderr)}")
    with loopback_address() as address:
        uri = f"ldap://{address}:{_PORT}"
        command = [slapd, "-d", "none", "-f", str(config), "-h", uri]
        with running(command, os.environ, folder / "slapd.log", (address, _PORT)):
            yield uri


def _export(db: ldb.Ldb, path: Path) -> None:
    written = {str(ldb.Dn(db, BASE_DN).parent())}
    with path.open("w") as output:
        writer = ldif.LDIFWriter(output)

        def write(dn: ldb.Dn, kind: str, attributes: dict[str, list[bytes]]) -> None:
            parent = dn.parent()
            if str(parent) not in written:
                rdn = {parent.get_rdn_name(): [parent.get_rdn_value().encode()]}
                write(parent, "container", rdn)
            written.add(str(dn))
            writer.unparse(str(dn), {"objectClass": [kind.encode()], **attributes})

        for kind in ("user", "group"):
            for msg in db.search(BASE_DN, expression=f"(objectClass={kind})", attrs=[*_COPIED]):
                attributes = {name: list(msg[name]) for name in _COPIED if name in msg}
                if str(msg.dn) == READER_DN:
                    attributes["userPassword"] = [USER_PASSWORD.encode()]
                write(msg.dn, kind, attributes)
