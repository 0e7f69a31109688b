# SPDX-License-Identifier: LGPL-3.0-or-later
"""top and the slow log name a running DC's real clients, and the write that holds up a logon."""

import concurrent.futures
import re
import time
from pathlib import Path

import ldap
import ldb
import pytest
from samba import drs_utils
from samba.dcerpc import drsuapi, lsa, samr, security

import ldb_fast
from ldb_fast.bench.jobs import Clients
from ldb_fast.lab import logons, services
from ldb_fast.lab.dc import ADMIN_PASSWORD, BASE_DN, DOMAIN, REALM
from ldb_fast.lab.directory import USER_PASSWORD, principal
from support.callers import over_rpc

CLIENT = "127.0.0.1"


@pytest.fixture(scope="module")
def dc(copy_dc_for_module, company_template, company):
    dc = copy_dc_for_module(company_template())
    logons.add_passwords(dc, company)
    dc.configure({"ldb_fast:slow search": "1", "ldb_fast:slow log": f"{dc.directory}/slow.log"})
    ldb_fast.enable(dc.sam_path)
    return dc


@pytest.fixture(scope="module")
def server(dc):
    with services.private_network(), services.serve(dc, smbd=True) as server:
        yield server


@pytest.fixture
def user(dc, server, company):
    """An ordinary account's name. The totals start from zero."""
    ldb_fast.reset_top(dc.sam_path)
    return logons.people(company)[0].name


def rows(dc, key):
    return {row.get("name") or row["shape"]: row for row in ldb_fast.top(dc.sam_path)[key]}


def logged(dc, text):
    lines = Path(dc.directory, "slow.log").read_text().splitlines()
    line = [line for line in lines if text in line][-1]
    return {name: value.strip('"') for name, value in re.findall(r'(\w+)=("[^"]*"|\S+)', line)}


def bound(uri, name, password):
    connection = ldap.initialize(uri)
    connection.set_option(ldap.OPT_REFERRALS, 0)
    connection.simple_bind_s(principal(name), password)
    return connection


def test_an_ldap_client_is_followed_through_a_second_bind(dc, server, user):
    connection = bound(server.uri, user, USER_PASSWORD)
    slow = "(|" + "(carLicense=x)" * 2000 + ")"
    connection.search_s(BASE_DN, ldap.SCOPE_SUBTREE, slow, ["cn", "mail"])
    connection.simple_bind_s(principal("Administrator"), ADMIN_PASSWORD)
    for _ in range(50):
        connection.search_s(BASE_DN, ldap.SCOPE_SUBTREE, f"(sAMAccountName={user})", ["cn"])

    accounts = rows(dc, "accounts")
    assert accounts[f"{DOMAIN}/{user}"]["slowest"] == "(|(carLicense=?)...)"
    assert (
        accounts[f"{DOMAIN}/{user}"]["calls"] < 50 <= accounts[f"{DOMAIN}/Administrator"]["calls"]
    )
    assert rows(dc, "services")["LDAP"]["calls"] >= rows(dc, "clients")[CLIENT]["calls"] >= 51
    fields = logged(dc, "carLicense")
    assert [fields[name] for name in ("service", "client", "account", "attrs")] == [
        *("LDAP", CLIENT, f"{DOMAIN}/{user}", "cn,mail")
    ]


def test_kerberos_dns_and_ntlm_have_their_services(dc, server, user, tmp_path):
    clients = Clients(server, tmp_path)
    clients.kinit(user)()
    clients.resolve(f"pc0.{REALM}")()
    clients.ntlm_logon(user)()
    found = rows(dc, "services")
    assert found["KDC"]["calls"] > 0 < found["KDC"]["transactions"]
    assert found["DNS"]["calls"] > 0 < found["SMB"]["calls"]


def test_an_rpc_client_is_named(dc, server, user):
    pipe = over_rpc(dc, server, samr.samr, user, USER_PASSWORD)
    handle = pipe.Connect2(None, security.SEC_FLAG_MAXIMUM_ALLOWED)
    ldb_fast.reset_top(dc.sam_path)
    pipe.LookupDomain(handle, lsa.String(DOMAIN))
    assert rows(dc, "services")["RPC"]["calls"] > 0
    assert rows(dc, "accounts")[f"{DOMAIN}/{user}"]["calls"] > 0
    assert rows(dc, "clients")[CLIENT]["calls"] > 0


def test_only_a_dc_counts_as_replication(dc, server, user):
    drs_utils.drs_DsBind(over_rpc(dc, server, drsuapi.drsuapi, user, USER_PASSWORD))
    assert "replication" not in rows(dc, "services")
    drs_utils.drs_DsBind(over_rpc(dc, server, drsuapi.drsuapi, None, None))
    assert rows(dc, "services")["replication"]["calls"] > 0
    assert f"{DOMAIN}/DC$" in rows(dc, "accounts")


def test_a_write_over_ldap_is_its_clients(dc, server, user):
    connection = bound(server.uri, "Administrator", ADMIN_PASSWORD)
    connection.add_s(f"OU=New,{BASE_DN}", [("objectClass", [b"organizationalUnit"])])
    connection.delete_s(f"OU=New,{BASE_DN}")
    assert {"add OU=?", "delete OU=?"} <= set(rows(dc, "writes"))
    assert rows(dc, "accounts")[f"{DOMAIN}/Administrator"]["transactions"] == 2
    assert rows(dc, "clients")[CLIENT]["transactions"] == 2


def test_a_rename_that_holds_up_a_logon_is_blamed(dc, server, user, tmp_path):
    db = ldb_fast.connect(dc.sam_path)
    db.add({"dn": f"OU=Before,{BASE_DN}", "objectClass": "organizationalUnit"})
    kinit = Clients(server, tmp_path).kinit(user)
    inode = Path(dc.sam_path + ".d", "metadata.tdb").stat().st_ino, Path(dc.sam_path).stat().st_ino
    blocked = re.compile(rf"-> .*:({inode[0]}|{inode[1]}) ")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        db.transaction_start()
        db.rename(ldb.Dn(db, f"OU=Before,{BASE_DN}"), ldb.Dn(db, f"OU=After,{BASE_DN}"))
        logon = pool.submit(kinit)
        deadline = time.monotonic() + 30
        while not blocked.search(Path("/proc/locks").read_text()) and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.5)
        db.transaction_commit()
        logon.result()

    rename = rows(dc, "writes")["rename OU=?"]
    assert rename["held_us"] >= 500_000 <= rename["others_waited_us"]
    assert rows(dc, "services")["KDC"]["waited_us"] >= 500_000
    fields = logged(dc, 'write="rename')
    assert (fields["dn"], fields["committed"]) == ("OU=?,DC=?,DC=?,DC=?", "yes")
    assert float(fields["others_waited_ms"]) >= 500
