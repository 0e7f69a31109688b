# SPDX-License-Identifier: LGPL-3.0-or-later
"""What an administrator does to a DC over its life, on a whole host with ldb-fast enabled."""

import re
import tarfile
from datetime import date, timedelta

import pytest

from faults.rig import workload
from faults.rig.site import assert_fast
from ldb_fast.lab.dc import BASE_DN, REALM
from ldb_fast.lab.directory import READER, USER_PASSWORD
from support.answers import SUB, Search
from torture.actions import apply_ldif, delete
from torture.host import ADMIN, DNS_DOMAIN

SCHEMA = f"CN=Schema,CN=Configuration,{BASE_DN}"

pytestmark = pytest.mark.parametrize("backend", ["tdb", "mdb"])


@pytest.fixture
def host(new_host, backend):
    """Every search is compared with stock's, and a store that falls behind is not repaired."""
    host = new_host(backend)
    host.configure({"ldb_fast:check sample": "1", "ldb_fast:auto repair": "no"})
    host.run("ldb-fast", "enable")
    yield host
    host.assert_no_mismatch()
    client = host.client()
    assert_fast(client)
    assert client.counters()["mismatches"] == 0
    host.assert_sound()


def fast_searches(client):
    counts = client.counters()
    return counts["base_searches"] + counts["scoped_searches"]


def test_provision_and_dbcheck_with_every_search_run_both_ways(new_host, backend):
    host = new_host()
    forced = {"LDB_FAST": "verify", "LDB_FAST_DIR": str(host.folder / "derived")}
    host.env |= forced
    host.provision(backend)
    host.dbcheck()
    host.assert_no_mismatch()
    counts = host.client(env=forced).counters()
    assert counts["checks"] > 1000, dict(counts)
    assert counts["mismatches"] == 0
    assert not list((host.folder / "lib").rglob("*.fast*"))


def test_dbcheck(host):
    meter = host.client()
    before = fast_searches(meter)
    host.dbcheck()
    assert fast_searches(meter) > before + 1000
    host.tool("dbcheck", "--reindex")


@pytest.mark.parametrize("way", ["offline", "online"])
def test_backup_and_restore_on_a_machine_without_the_plugin(host, new_host, way):
    client = host.client()
    client.write()
    backups = host.folder / "backups"
    with host.serve():
        before = fast_searches(client)
        remote = [f"--server={host.name}", ADMIN] if way == "online" else []
        host.tool("domain", "backup", way, f"--targetdir={backups}", *remote)
        assert fast_searches(client) > before
    (archive,) = backups.glob("*.tar.bz2")
    with tarfile.open(archive) as tar:
        ours = [name for name in tar.getnames() if re.search(r"ldb-fast|\.fast|\.store", name)]
    assert set(ours) <= {"private/sam.ldb.fast"}

    other = new_host(number=3, build=None)
    restored = other.folder / "restored"
    other.tool(
        *("domain", "backup", "restore", f"--backup-file={archive}"),
        *(f"--targetdir={restored}", "--newservername=DC3"),
    )
    sam, config = restored / "private/sam.ldb", f"--configfile={restored}/etc/smb.conf"
    assert "(0 errors)" in other.tool("dbcheck", "--cross-ncs", "-H", sam, config)
    found = other.run("ldbsearch", "-H", sam, workload.WITNESSES.filter, "displayName").stdout
    assert found.count("generation 1") == 2

    # Beside its original, where the plug-in is installed, the restored DC is not enabled.
    assert "not enabled" in host.run("ldb-fast", "status", "-H", sam, config, check=False).stdout


def test_an_offline_backup_where_the_cache_directory_is_the_state_directory(host):
    host.configure({"cache directory": "/var/lib/samba"})
    host.run("ldb-fast", "enable")
    assert host.admin("status")["directory"].startswith("/var/lib/samba/")
    assert_fast(host.client())
    host.tool("domain", "backup", "offline", f"--targetdir={host.folder}/backups")
    (archive,) = (host.folder / "backups").glob("*.tar.bz2")
    with tarfile.open(archive) as tar:
        ours = [file.name for file in tar if file.size and re.search(r"ldb-fast|\.fast", file.name)]
    assert ours == ["private/sam.ldb.fast"]


def test_schema_changes(host):
    options = {"dsdb:schema update allowed": "yes", "ldb_fast:index": "roomNumber"}
    host.configure(options)
    host.run("ldb-fast", "reindex")
    reader, admin = host.client(user=READER), host.client()
    assert_fast(reader)
    update = "dn:\nchangetype: modify\nadd: schemaUpdateNow\nschemaUpdateNow: 1\n"
    attribute = f"CN=shoeSize,{SCHEMA}"

    def change(dn, name, value, verb="replace"):
        admin.call(apply_ldif, f"dn: {dn}\nchangetype: modify\n{verb}: {name}\n{name}: {value}\n")

    admin.call(
        apply_ldif,
        f"dn: {attribute}\nobjectClass: attributeSchema\nattributeID: 1.3.6.1.4.1.32473.1.1\n"
        "lDAPDisplayName: shoeSize\nattributeSyntax: 2.5.5.12\noMSyntax: 64\n"
        f"isSingleValued: TRUE\nsearchFlags: 0\n\n{update}",
    )
    change(f"CN=User,{SCHEMA}", "mayContain", "shoeSize", "add")
    admin.call(apply_ldif, update)
    change(workload.ANCHOR, "shoeSize", "Eleven")
    shoes = Search(BASE_DN, SUB, "(shoeSize=eLEV*)", ("shoeSize",))

    # Indexed, then confidential, then neither.
    for flags, indexed, visible in ((1, True, 1), (129, False, 0), (0, False, 1)):
        change(attribute, "searchFlags", flags)
        admin.call(apply_ldif, update)
        assert len(reader.ask(shoes).entries) == visible
        host.run("ldb-fast", "reindex", "--if-needed")
        assert_fast(reader)
        if visible:
            assert_fast(reader, [shoes])
        else:
            assert reader.compare([shoes])["fallback:secret"] > 0
        for part in host.admin("status")["partitions"]:
            assert part["state"] == "current"
            assert ("shoesize" in map(str.lower, part["indexed"])) == indexed
    host.dbcheck()


def test_tombstones_are_expunged(host):
    client = host.client()
    for number in range(1, 21):
        client.call(delete, f"CN=user{number},OU=Dept{number % 20},{BASE_DN}")
    controls = ("show_deleted:1", "show_recycled:1")
    dead = Search(BASE_DN, SUB, "(&(isDeleted=TRUE)(objectClass=user))", ("name",), controls)
    assert_fast(client, [dead])
    assert len(client.ask(dead).entries) == 20

    next_year = date.today() + timedelta(days=365)
    done = host.tool("domain", "tombstones", "expunge", f"--current-time={next_year}")
    assert "Removed 20 objects" in done
    assert_fast(client, [dead, Search(BASE_DN, SUB, "(objectClass=group)", ("member",))])
    assert not client.ask(dead).entries
    host.dbcheck()


def test_kerberos_logons_follow_each_change(host):
    def logon(password):
        return host.run("kinit", f"{READER}@{REALM}", stdin=password, check=False)

    def token():
        command = ("ldbsearch", "-H", f"ldap://{host.name}.{DNS_DOMAIN}", "--use-kerberos=required")
        arguments = (f"-U{READER}%{USER_PASSWORD}", "--scope=base", "-b", "")
        return set(re.findall(r"S-1-[\d-]+", host.run(*command, *arguments, "tokenGroups").stdout))

    meter = host.client()
    with host.serve():
        before = fast_searches(meter)
        assert logon(USER_PASSWORD).returncode == 0
        assert fast_searches(meter) > before
        alone = token()

        # team1 holds team0.
        host.tool("group", "addmembers", "team0", READER)
        assert len(token() - alone) == 2

        host.tool("user", "setpassword", READER, "--newpassword=Another-Passw0rd")
        assert logon("wrong").returncode != 0
        assert logon("Another-Passw0rd").returncode == 0
        host.tool("user", "disable", READER)
        assert "revoked" in logon("Another-Passw0rd").stderr
