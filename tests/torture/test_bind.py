# SPDX-License-Identifier: LGPL-3.0-or-later
"""A DC whose DNS is Debian's named with BIND9_DLZ, taking signed updates."""

import contextlib
import json
import pwd
import shutil
import subprocess
from pathlib import Path

import pytest

from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import ADMIN_PASSWORD, BASE_DN
from torture.host import ADMIN, DNS_DOMAIN, stop

NAMED_CONF = """
options {{
    directory "/run/named";
    listen-on {{ {address}; }};
    listen-on-v6 {{ none; }};
    recursion no;
    notify no;
    dnssec-validation no;
    tkey-gssapi-keytab "/var/lib/samba/bind-dns/dns.keytab";
}};
controls {{ }};
include "/var/lib/samba/bind-dns/named.conf";
"""


@contextlib.contextmanager
def named(host):
    """Runs as Debian's user, with the plug-in where that user's libldb loads it."""
    run = host.namespace.outside("/run/named")
    (run / "modules").mkdir(parents=True)
    shutil.chown(run, "bind")
    stock, ours = host.env["LDB_MODULES_PATH"].split(":")
    shutil.copy(Path(ours, "ldb_fast.so"), run / "modules")
    shutil.copy(host.env["KRB5_CONFIG"], run)
    (run / "named.conf").write_text(NAMED_CONF.format(address=host.address))
    env = {
        "LDB_MODULES_PATH": f"{stock}:/run/named/modules",
        "KRB5_CONFIG": "/run/named/krb5.conf",
        "KRB5RCACHEDIR": "/run/named",
    }
    log = host.folder / "log/named"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*host.namespace.prefix, "named", "-g", "-u", "bind", "-c", "/run/named/named.conf"],
            env=host.env | env,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        wait_until(lambda: server.poll() is not None or " running\n" in log.read_text(), "named")
        assert server.poll() is None, log.read_text()
        assert Path(f"/proc/{server.pid}").stat().st_uid == pwd.getpwnam("bind").pw_uid
        yield
    finally:
        stop(server)


def status(host):
    return json.loads(host.run("ldb-fast", "status", "--json", check=False).stdout)


@pytest.mark.parametrize("backend", ["tdb", "mdb"])
def test_updates_by_bind_leave_the_dc_healthy(new_host, backend):
    host = new_host(backend)
    host.run("ldb-fast", "enable")
    stores = len(list(host.derived.glob("*.store")))
    host.run("samba_upgradedns", "--dns-backend=BIND9_DLZ")
    host.configure({"server services": "-nbt -dns -dnsupdate", "ldb_fast:check sample": "2"})
    assert host.run("ldb-fast", "enable").stdout.count("left to stock, since BIND") == 2
    assert len(list(host.derived.glob("*.store"))) == stores - 2

    with named(host), host.serve():
        host.run("kinit", "Administrator", stdin=ADMIN_PASSWORD)
        for number in range(1, 9):
            name, address = f"pc{number}.{DNS_DOMAIN}", f"192.0.2.{100 + number}"
            update = f"server {host.address}\nupdate add {name} 60 A {address}\nsend\n"
            host.run("nsupdate", "-g", stdin=update)
            assert host.run("dig", "+short", f"@{host.address}", name).stdout == f"{address}\n"
            search = ("ldbsearch", "-H", f"ldap://{host.address}", ADMIN, f"(dc=pc{number})", "dc")
            for base in (f"--basedn=DC=DomainDnsZones,{BASE_DN}", "--cross-ncs"):
                for paging in ((), ("--paged",)):
                    assert f"dc: pc{number}\n" in host.run(*search, base, *paging).stdout
            assert status(host)["problems"] == []

        # Samba's own writes to those partitions reach BIND.
        host.tool("dns", "add", host.address, DNS_DOMAIN, "printer", "A", "192.0.2.99", ADMIN)
        answer = host.run("dig", "+short", f"@{host.address}", f"printer.{DNS_DOMAIN}")
        assert answer.stdout == "192.0.2.99\n"
        assert host.run("ldb-fast", "status").stdout.count("named writes the DNS partitions") == 1
        host.run("ldb-fast", "verify")
        report = status(host)

    states = sorted(partition["state"] for partition in report["partitions"])
    assert states == ["current"] * 3 + ["stock"] * 2
    assert report["fallbacks"]["bind"] and not report["fallbacks"]["store"]
    assert report["counters"]["scoped_searches"] and report["counters"]["checks"]
    assert not report["counters"]["repairs_started"]
    assert "index is" not in host.everything_logged()
    host.assert_no_mismatch()
    assert {path.stat().st_uid for path in host.derived.iterdir()} == {0}
