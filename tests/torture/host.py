# SPDX-License-Identifier: LGPL-3.0-or-later
"""A whole DC machine: its own network, name and resolver, and Samba's files in the usual places.

Its network has no route out, and only `connect` joins it to another host's.
"""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from faults.rig.client import modules
from faults.rig.namespace import Namespace
from faults.rig.site import Site
from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import ADMIN_PASSWORD, DOMAIN, REALM
from ldb_fast.lab.process import process_group

DNS_DOMAIN = REALM.lower()
ADMIN = f"-UAdministrator%{ADMIN_PASSWORD}"
_PLACES = {
    "etc": "/etc/samba",
    "lib": "/var/lib/samba",
    "cache": "/var/cache/samba",
    "log": "/var/log/samba",
}
_SETTINGS = {
    "ldb_fast:accepted code": "any",
    "bind interfaces only": "yes",
    "server services": "-nbt",
    # The KCC would add a connection object at any moment, between replicating and comparing.
    "kccsrv:periodic_startup_interval": "3600",
    "tls enabled": "no",
    "prefork children": "2",
}


def address_of(number):
    return f"192.0.2.{number}"


class Host(Site):
    """Host 1 is dc1, and so on. `build` and `env` apply to each command and server."""

    def __init__(self, folder, number, build="release", env=None, launcher=()):
        super().__init__(folder, "/var/lib/samba/private/sam.ldb", "/etc/samba/smb.conf")
        self.name, self.address = f"dc{number}", address_of(number)
        self.marker = self.folder / "lib/private/sam.ldb.fast"
        self.server_log = self.folder / "log/output"
        self.env = os.environ | modules(build) | (env or {})
        self.env |= {"KRB5_CONFIG": f"{folder}/krb5.conf", "KRB5CCNAME": f"FILE:{folder}/tickets"}
        self.transcript = []
        """The standard error of each command."""
        self.namespace = Namespace(network=True, launcher=launcher)
        self._stack.callback(self.namespace.close)
        self._mount()
        self.namespace.run("hostname", self.name)
        self.namespace.run("ip", "link", "set", "lo", "up")
        self.namespace.run("ip", "address", "add", f"{self.address}/32", "dev", "lo")

    def _mount(self):
        for name, place in _PLACES.items():
            (self.folder / name).mkdir(exist_ok=True)
            self.namespace.bind(self.folder / name, place)
        (self.folder / "lib/private").mkdir(exist_ok=True)
        for place in ("/run", "/dev/shm"):
            self.namespace.run("mount", "-t", "tmpfs", "tmpfs", place)
        self.namespace.outside("/run/samba").mkdir()
        hosts = (f"{address_of(n)} dc{n}.{DNS_DOMAIN} dc{n}\n" for n in (1, 2, 3))
        texts = {
            "hosts": "127.0.0.1 localhost\n" + "".join(hosts),
            "resolv.conf": f"search {DNS_DOMAIN}\nnameserver {address_of(1)}\n",
        }
        for name, text in texts.items():
            (self.folder / name).write_text(text)
            # resolv.conf is often a link into /run.
            place = self.namespace.outside(os.path.realpath(f"/etc/{name}"))
            if not place.exists():
                place.parent.mkdir(parents=True, exist_ok=True)
                place.touch()
            self.namespace.bind(self.folder / name, f"/etc/{name}")
        (self.folder / "krb5.conf").write_text(
            f"[libdefaults]\ndefault_realm = {REALM}\ndns_lookup_kdc = false\nrdns = false\n"
            f"[realms]\n{REALM} = {{\nkdc = {self.address}\n}}\n"
        )

    @property
    def on_disk(self):
        return self.folder / "cache" / super().on_disk.relative_to(_PLACES["cache"])

    def configure(self, settings):
        with (self.folder / "etc/smb.conf").open("a") as config:
            config.write("[global]\n")
            config.writelines(f"\t{name} = {value}\n" for name, value in settings.items())

    def run(self, *command, check=True, env=None, stdin="", seconds=600):
        done = subprocess.run(
            [*self.namespace.prefix, *map(str, command)],
            env=self.env | (env or {}),
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
        self.transcript.append(done.stderr)
        assert not check or done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done

    def tool(self, *arguments, **details):
        return self.run("samba-tool", *arguments, **details).stdout

    def provision(self, backend):
        self.tool(
            *("domain", "provision", "--server-role=dc", "--use-rfc2307", f"--realm={REALM}"),
            *(f"--domain={DOMAIN}", f"--adminpass={ADMIN_PASSWORD}", f"--host-ip={self.address}"),
            *(f"--backend-store={backend}", *self._options()),
        )
        self._finish_config()
        # Samba would add these some moments after it starts to listen.
        self.run("samba_spnupdate")

    def join(self, other, backend, role="DC"):
        self.tool(
            *("domain", "join", DNS_DOMAIN, role, f"--server={other.name}.{DNS_DOMAIN}", ADMIN),
            *(f"--backend-store={backend}", *self._options()),
        )
        self._finish_config()

    def _options(self):
        return [f"--option=interfaces={self.address}/24", "--option=ldb:nosync=yes"]

    def _finish_config(self):
        config = self.folder / "etc/smb.conf"
        lines = config.read_text().splitlines(keepends=True)
        config.write_text("".join(line for line in lines if "dns forwarder" not in line))
        self.configure(_SETTINGS)

    def connect(self, other):
        self.namespace.run(
            *("ip", "link", "add", other.name, "type", "veth"),
            *("peer", "name", self.name, "netns", other.namespace.pid),
        )
        self._plug_in(other)

    @contextlib.contextmanager
    def unplugged(self, other):
        self.namespace.run("ip", "link", "set", other.name, "down")
        yield
        self._plug_in(other)

    def _plug_in(self, other):
        for near, far in ((self, other), (other, self)):
            near.namespace.run("ip", "link", "set", far.name, "up")
            near.namespace.run("ip", "route", "replace", far.address, "dev", far.name)

    @contextlib.contextmanager
    def serve(self):
        """Runs samba with its default services. It exits when its standard input closes."""
        command = ["samba", "--interactive", "--no-process-group"]
        with self.server_log.open("a") as log:
            server = subprocess.Popen(
                [*self.namespace.prefix, *command, "--model=prefork"],
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            wait_until(lambda: server.poll() is not None or self._is_listening(), "samba")
            assert server.poll() is None, self.server_log.read_text()
            yield server
        finally:
            stop(server)

    def _is_listening(self):
        sockets = Path(f"/proc/{self.namespace.pid}/net/tcp").read_text()
        return all(f":{port:04X} 00000000:0000 0A" in sockets for port in (53, 88, 135, 389, 445))

    def everything_logged(self):
        logs = (path for path in (self.folder / "log").rglob("*") if path.is_file())
        texts = [path.read_text(errors="replace") for path in logs]
        return "".join([*texts, *self.transcript, self.output()])

    def assert_no_mismatch(self):
        lines = [line for line in self.everything_logged().splitlines() if "MISMATCH" in line]
        assert not lines, "\n".join(lines[:20])

    def dbcheck(self):
        assert "(0 errors)" in self.tool("dbcheck", "--cross-ncs")


def stop(server):
    try:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        wait_until(lambda: not process_group(server.pid), "samba to exit")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.communicate()
