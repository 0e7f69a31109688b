# SPDX-License-Identifier: LGPL-3.0-or-later
"""Two DCs in network namespaces, joined and kept in step by Samba's own replication."""

import pytest

from faults.rig import workload
from faults.rig.site import wait_until_fast, was_fast
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import GROUPS_OU, department_dn
from support.answers import SUB, Search
from torture.actions import apply_ldif, delete, rename
from torture.host import ADMIN

SETTINGS = {"ldb_fast:check sample": "1", "ldb_fast:auto repair": "no"}
CHAIN = "1.2.840.113556.1.4.1941"
SCHEMA = f"CN=Schema,CN=Configuration,{BASE_DN}"
PARTITIONS = (
    *(SCHEMA, f"CN=Configuration,{BASE_DN}", BASE_DN),
    *(f"DC=DomainDnsZones,{BASE_DN}", f"DC=ForestDnsZones,{BASE_DN}"),
)


class Link:
    """Writes at one DC, and looks at the other through a connection that stays open."""

    def __init__(self, source, target, accelerated):
        self.source, self.target, self.accelerated = source, target, accelerated
        self.writer, self.reader = source.client(), target.client()
        self.reader.compare()

    def replicate(self, partition=BASE_DN):
        command = ("samba-tool", "drs", "replicate", self.target.name, self.source.name, partition)
        # The first try after a restart or an outage finds the old connection dead.
        for last in (False, False, True):
            if self.target.run(*command, ADMIN, "--sync-forced", check=last).returncode == 0:
                return

    def seen(self, text, base=BASE_DN, controls=()):
        """Returns the DNs that a filter finds at the target."""
        search = Search(base, SUB, text, ("member", "memberOf", "mail", "name"), controls)
        answer, grown = self.reader.observe(search)
        # On mdb, stock answers a search whose snapshot another process's commit has overtaken.
        if self.accelerated and not was_fast(grown):
            again, grown = self.reader.observe(search)
            assert sorted(again.dns) == sorted(answer.dns)
            assert was_fast(grown), dict(grown)
        return sorted(answer.dns)


def change(client, dn, verb, name, value):
    client.call(apply_ldif, f"dn: {dn}\nchangetype: modify\n{verb}: {name}\n{name}: {value}\n")


def add(client, dn, object_class, **attributes):
    lines = "".join(f"{name}: {value}\n" for name, value in attributes.items())
    client.call(apply_ldif, f"dn: {dn}\nobjectClass: {object_class}\n{lines}")


def changes_are_seen_at_once(link, tag):
    unit, moved = f"OU={tag},{BASE_DN}", f"OU={tag} moved,{department_dn(3)}"
    user, group = f"CN={tag} user,{unit}", f"CN={tag} group,{GROUPS_OU}"
    mail, members = f"(mail={tag}@*)", f"(&(objectClass=user)(memberOf={group}))"
    nested = f"(&(mail={tag}@*)(memberOf:{CHAIN}:=CN=team1,{GROUPS_OU}))"
    writer = link.writer
    assert link.seen(mail) == []

    add(writer, unit, "organizationalUnit")
    add(writer, user, "user", mail=f"{tag}@example.com")
    add(writer, group, "group", member=user)
    change(writer, f"CN=team0,{GROUPS_OU}", "add", "member", group)
    link.replicate()
    assert link.seen(mail) == link.seen(members) == link.seen(nested) == [user]

    writer.call(rename, unit, moved)
    user = user.replace(unit, moved)
    link.replicate()
    assert link.seen(mail, base=moved) == link.seen(members) == [user]
    assert link.seen(f"(member={user})") == [group]

    change(writer, group, "delete", "member", user)
    change(writer, group, "add", "member", workload.ANCHOR)
    link.replicate()
    assert link.seen(members) == [workload.ANCHOR]
    assert link.seen(nested) == link.seen(f"(member={user})") == []

    writer.call(delete, user)
    writer.call(delete, group)
    link.replicate()
    assert link.seen(mail) == link.seen(members) == []
    assert len(link.seen(f"(&(isDeleted=TRUE)(name={tag} *))", controls=("show_deleted:1",))) == 2


def conflicts_end_alike(there, back, tag):
    """While the cable is out: one name twice, one value twice, an edit of a deleted entry."""
    doomed, twin = f"CN={tag} doomed,{BASE_DN}", f"CN={tag} twin,{department_dn(4)}"
    add(there.writer, doomed, "contact")
    there.replicate()
    with there.source.unplugged(there.target):
        for number, link in enumerate((there, back)):
            add(link.writer, twin, "contact", mail=f"{tag}-twin{number}@example.com")
            change(link.writer, workload.ANCHOR, "replace", "mail", f"{tag}-won{number}@x")
        there.writer.call(delete, doomed)
        change(back.writer, doomed, "replace", "mail", f"{tag}-doomed@example.com")
    for link in (there, back, there, back):
        link.replicate()

    texts = [f"(mail={tag}-{start}*)" for start in ("twin", "won0", "won1", "doomed")]
    twins, first, second, edited = outcome = [there.seen(text) for text in texts]
    assert outcome == [back.seen(text) for text in texts]
    assert sorted("CNF:" in dn for dn in twins) == [False, True]
    assert first + second == [workload.ANCHOR]
    assert edited == []


def exercise(first, second, accelerated, tag):
    there = Link(first, second, second in accelerated)
    back = Link(second, first, first in accelerated)
    changes_are_seen_at_once(there, f"{tag}-there")
    changes_are_seen_at_once(back, f"{tag}-back")
    conflicts_end_alike(there, back, tag)
    return there, back


def assert_alike(there, back):
    for partition in PARTITIONS:
        for link in (there, back):
            link.replicate(partition)
    compared = there.source.tool("ldapcmp", "ldap://dc1", "ldap://dc2", ADMIN)
    assert compared.count("SUCCESS") == len(PARTITIONS), compared


def enable(host):
    host.configure(SETTINGS)
    host.run("ldb-fast", "enable")


@pytest.mark.parametrize("backends", [("tdb", "mdb"), ("mdb", "tdb")], ids="-".join)
def test_two_dcs(new_host, report, backends):
    first, second = new_host(backends[0]), new_host(number=2)
    first.configure({"dsdb:schema update allowed": "yes"})
    first.connect(second)
    enable(first)
    with first.serve():
        second.join(first, backends[1])
        with second.serve():
            assert_alike(*exercise(first, second, [first], "one"))
        enable(second)
        with second.serve():
            there, back = exercise(first, second, [first, second], "both")

            # Replicating this makes stock reindex.
            change(there.writer, f"CN=roomNumber,{SCHEMA}", "replace", "searchFlags", 1)
            assert_alike(there, back)
    for host in (first, second):
        # That change withdrew the stores, and nothing repairs them here.
        host.run("ldb-fast", "reindex")
        client = host.client()
        wait_until_fast(client)
        host.assert_sound()
        host.assert_no_mismatch()
        host.dbcheck()
        for part in host.admin("status")["partitions"]:
            assert "roomnumber" in map(str.lower, part["indexed"])
        counts = client.counters()
        assert counts["mismatches"] == 0
        report(f"{host.name}: {counts['checks']} searches checked against stock")
