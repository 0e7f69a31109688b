# SPDX-License-Identifier: LGPL-3.0-or-later
"""A member machine with Debian's own client programs, none of which this machine need have.

Installing them would change its mail, PAM and NSS, and add a module to libldb. So they are
unpacked into a folder, which is laid over the system in the member's mount namespace.
"""

import contextlib
import subprocess

from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import REALM

from .host import DNS_DOMAIN, Host, stop

PACKAGES = (
    *("sssd-ad", "libnss-sss", "libsasl2-modules-gssapi-mit", "adcli", "krb5-user"),
    *("winbind", "postfix-ldap", "dovecot-ldap"),
)
DC = f"dc1.{DNS_DOMAIN}"
_OVERLAID = ("usr", "etc", "var/lib", "var/log", "var/spool")


def unpack_clients(folder):
    """Fills `folder`/root with the packages and what they need, less what is installed."""
    archives, root = folder / "archives", folder / "root"
    (archives / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", "-o", f"Dir::Cache::archives={archives}", "-o", "Debug::NoLocking=1"]
    fetch = ["install", "-y", "--download-only", "--no-install-recommends", *PACKAGES]
    subprocess.run([*apt, *fetch], check=True)
    for place in _OVERLAID:
        (root / place).mkdir(parents=True)
    for name in ("bin", "sbin", "lib"):
        (root / "usr" / name).mkdir()
        (root / name).symlink_to(f"usr/{name}")
    for package in sorted(archives.glob("*.deb")):
        files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
        subprocess.run(["tar", "-x", "--keep-directory-symlink"], cwd=root, input=files, check=True)


class Member(Host):
    """Host 2, without the plug-in. `clients` is the folder that `unpack_clients` filled."""

    def __init__(self, folder, clients):
        self._programs = clients / "root"
        super().__init__(folder, 2, build=None)
        self.name = "member"
        self.namespace.run("hostname", f"{self.name}.{DNS_DOMAIN}")
        for variable in ("LDB_MODULES_PATH", "KRB5_CONFIG"):
            del self.env[variable]
        self.write(
            "/etc/hosts",
            "127.0.0.1 localhost",
            f"{self.address} {self.name}.{DNS_DOMAIN} {self.name}",
        )
        self.write(
            "/etc/krb5.conf",
            *("[libdefaults]", f"default_realm = {REALM}", "dns_lookup_kdc = true", "rdns = false"),
        )
        self.write(
            "/etc/nsswitch.conf", "passwd: files sss", "group: files sss", "hosts: files dns"
        )

    def _mount(self):
        for place in _OVERLAID:
            upper, work = (self.folder / kind / place for kind in ("upper", "work"))
            upper.mkdir(parents=True)
            work.mkdir(parents=True)
            layers = f"lowerdir={self._programs / place}:/{place},upperdir={upper},workdir={work}"
            self.namespace.run("mount", "-t", "overlay", "-o", layers, "overlay", f"/{place}")
        super()._mount()

    def write(self, path, *lines, mode=0o644):
        file = self.namespace.outside(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"{line}\n" for line in lines))
        file.chmod(mode)

    def output_of(self, *command, **details):
        return self.run(*command, **details).stdout

    @contextlib.contextmanager
    def daemon(self, *command, ready):
        """Runs a program in the foreground. The block starts once the command `ready` succeeds."""
        log = self.folder / "log" / f"{command[0]}.output"
        with log.open("a") as output:
            process = subprocess.Popen(
                [*self.namespace.prefix, *command],
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

        def is_ready():
            assert process.poll() is None, log.read_text()
            return self.run(*ready, check=False).returncode == 0

        try:
            wait_until(is_ready, command[0], pause=0.5)
            yield
        finally:
            stop(process)
