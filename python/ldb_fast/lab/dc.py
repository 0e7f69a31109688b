# SPDX-License-Identifier: LGPL-3.0-or-later
"""A throwaway Samba AD DC that keeps all but ldb-fast's derived files inside one folder."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from samba.auth import system_session
from samba.param import LoadParm
from samba.samdb import SamDB

from .process import LabError, last_line, loopback_address, process_group, running

REALM = "LAB.EXAMPLE.COM"
DOMAIN = "LAB"
BASE_DN = "DC=lab,DC=example,DC=com"
ADMIN_PASSWORD = "Lab.only-Passw0rd"
LDAP_PORT = 389
CATALOG_PORT = 3268

# A Unix socket's path holds 107 bytes, and Samba binds private/ldap_priv/ldapi.
_LONGEST_FOLDER = 107 - len("/private/ldap_priv/ldapi")


@dataclass(frozen=True)
class Server:
    """A running samba."""

    address: str
    pid: int
    log: Path

    @property
    def uri(self) -> str:
        return f"ldap://{self.address}"

    @property
    def catalog_uri(self) -> str:
        return f"{self.uri}:{CATALOG_PORT}"

    def pids(self) -> list[int]:
        """Returns the root process and its workers."""
        return process_group(self.pid)


class Dc:
    """A provisioned DC. `Dc(directory)` takes up one that was made earlier."""

    realm = REALM
    domain = DOMAIN
    base_dn = BASE_DN
    admin_password = ADMIN_PASSWORD

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory).resolve()
        self.configfile = str(self.directory / "etc" / "smb.conf")
        self.sam_path = str(self.directory / "private" / "sam.ldb")

    @classmethod
    def provision(
        cls,
        directory: str | os.PathLike[str],
        backend: str = "tdb",
        settings: Mapping[str, str] | None = None,
        dns_backend: str = "NONE",
    ) -> Dc:
        """Provisions a tdb or mdb DC with stock Samba. `settings` go into its smb.conf.

        With SAMBA_INTERNAL it has the DNS partitions, and no forwarder.
        """
        if os.geteuid() != 0:
            raise LabError("a DC sets file owners and listens on port 389; run this as root")
        dc = cls(directory)
        dc._make_folders()
        dc._write_config(settings or {})
        command = [
            *("samba-tool", "domain", "provision", "--server-role=dc", "--use-rfc2307"),
            f"--configfile={dc.configfile}",
            f"--targetdir={dc.directory}",
            f"--realm={REALM}",
            f"--domain={DOMAIN}",
            f"--adminpass={ADMIN_PASSWORD}",
            f"--backend-store={backend}",
            *(f"--dns-backend={dns_backend}", "--host-name=dc", "--host-ip=127.0.0.1"),
        ]
        try:
            done = subprocess.run(
                command, env=os.environ | {"LDB_FAST": "off"}, capture_output=True, text=True
            )
        except FileNotFoundError as error:
            raise LabError("samba-tool: not found; install the samba package") from error
        if done.returncode != 0:
            raise LabError(f"{dc.directory}: provisioning failed: {last_line(done.stderr)}")
        return dc

    @property
    def backend(self) -> str:
        """Is "tdb" or "mdb". Only LMDB keeps a lock file beside each partition."""
        return "mdb" if any(Path(self.sam_path + ".d").glob("*.ldb-lock")) else "tdb"

    def copy(self, directory: str | os.PathLike[str]) -> Dc:
        """Copies a DC that nobody is writing to. The copy is not enabled."""
        other = Dc(directory)
        other._make_folders()
        for name in ("private", "state"):
            # cp keeps holes, and shares blocks where the file system can.
            source, target = self.directory / name, other.directory / name
            subprocess.run(["cp", "-aT", "--reflink=auto", source, target], check=True)
        Path(other.sam_path + ".fast").unlink(missing_ok=True)
        config = re.sub(r".*ldb_fast:shm directory.*\n", "", Path(self.configfile).read_text())
        Path(other.configfile).write_text(config.replace(str(self.directory), str(other.directory)))
        return other

    def configure(self, settings: Mapping[str, str]) -> None:
        """Adds global settings to smb.conf. They win over earlier ones."""
        with open(self.configfile, "a") as config:
            config.write(_section("global", settings))

    def open(self, options: Sequence[str] = ("ldb_fast:mode=off",)) -> SamDB:
        """Opens sam.ldb as system, on stock unless `options` say otherwise."""
        lp = LoadParm(filename_for_non_global_lp=self.configfile)
        return SamDB(self.sam_path, lp=lp, session_info=system_session(), options=list(options))

    @contextlib.contextmanager
    def serve(
        self,
        fast: bool = True,
        env: Mapping[str, str] | None = None,
        *,
        model: str = "single",
        services: Sequence[str] = ("ldap",),
        settings: Mapping[str, str] | None = None,
    ) -> Iterator[Server]:
        """Runs the real samba on these files, beside any other server that is running on them.

        `fast=False` sets LDB_FAST=off. With `fast=True` the server uses ldb-fast if the
        database is enabled. `env` is applied last, and `settings` win over smb.conf.
        """
        command = self.command(model)
        with (
            loopback_address() as address,
            tempfile.TemporaryDirectory(prefix="", dir=self.directory / "run") as run,
        ):
            options = {
                "interfaces": f"{address}/8",
                "server services": ", ".join(services),
                "pid directory": run,
                "ncalrpc dir": f"{run}/ncalrpc",
                **(settings or {}),
            }
            command += (f"--option={name}={value}" for name, value in options.items())
            log = self.directory / "log" / f"samba-{address}.log"
            with running(command, environment(fast, env), log, (address, LDAP_PORT)) as process:
                yield Server(address, process.pid, log)

    def command(self, model: str) -> list[str]:
        """Returns the command that serves this DC until its standard input closes."""
        if len(os.fsencode(self.directory)) > _LONGEST_FOLDER:
            raise LabError(f"{self.directory}: too long a path for a socket; use a shorter one")
        return [
            shutil.which("samba") or "/usr/sbin/samba",
            *("--interactive", "--no-process-group", f"--model={model}"),
            f"--configfile={self.configfile}",
        ]

    def _make_folders(self) -> None:
        if self.directory.exists() and any(self.directory.iterdir()):
            raise LabError(f"{self.directory}: is not empty; name a new folder")
        for name in ("etc", "cache", "lock", "log", "run"):
            (self.directory / name).mkdir(parents=True)

    def _write_config(self, settings: Mapping[str, str]) -> None:
        here = self.directory
        common = {
            "netbios name": "DC",
            "realm": REALM,
            "workgroup": DOMAIN,
            "server role": "active directory domain controller",
            "server services": "ldap",
            "interfaces": "127.0.0.1",
            "bind interfaces only": "yes",
            "ldap server require strong auth": "no",
            "tls enabled": "no",
            "idmap_ldb:use rfc2307": "yes",
            "private dir": f"{here}/private",
            "state directory": f"{here}/state",
            "cache directory": f"{here}/cache",
            "lock directory": f"{here}/lock",
            "binddns dir": f"{here}/bind-dns",
            "pid directory": f"{here}/run",
            "ncalrpc dir": f"{here}/run/ncalrpc",
            "winbindd socket directory": f"{here}/run/winbindd",
            "ntp signd socket directory": f"{here}/run/ntp_signd",
            "log file": f"{here}/log/samba.log",
            "ldb_fast:accepted code": "any",
        }
        sysvol = f"{here}/state/sysvol"
        Path(self.configfile).write_text(
            _section("sysvol", {"path": sysvol, "read only": "no"})
            + _section("netlogon", {"path": f"{sysvol}/{REALM.lower()}/scripts", "read only": "no"})
            + _section("global", {**common, **settings})
        )


def environment(fast: bool, env: Mapping[str, str] | None = None) -> dict[str, str]:
    """Returns a server's variables: ours, LDB_FAST=off unless it is `fast`, and then `env`."""
    ours = {name: value for name, value in os.environ.items() if name != "LDB_FAST"}
    return {**ours, **({} if fast else {"LDB_FAST": "off"}), **(env or {})}


def _section(name: str, settings: Mapping[str, str]) -> str:
    return f"[{name}]\n" + "".join(f"\t{key} = {value}\n" for key, value in settings.items())
