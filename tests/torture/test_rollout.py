# SPDX-License-Identifier: LGPL-3.0-or-later
"""Rolling out under a running samba, and what status says of its processes."""

import os

import ldap
import pytest
from ldap.controls import SimplePagedResultsControl

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER, USER_PASSWORD, principal


def bind(server):
    client = ldap.initialize(server.uri)
    client.set_option(ldap.OPT_REFERRALS, 0)
    client.simple_bind_s(principal(READER), USER_PASSWORD)
    return client


def pages(client):
    """Yields the DNs of each page of the users."""
    paging = SimplePagedResultsControl(size=10, cookie=b"")
    while True:
        search = client.search_ext(
            BASE_DN, ldap.SCOPE_SUBTREE, "(objectClass=user)", ["cn"], serverctrls=[paging]
        )
        _, entries, _, (reply,) = client.result3(search)
        yield [dn for dn, _ in entries if dn]
        paging.cookie = reply.cookie
        if not reply.cookie:
            return


def assert_mode(dc, client, mode):
    """What the server does, and what status says of it, are both `mode`."""
    before = ldb_fast.status(dc.sam_path)["counters"]
    for _ in range(30):
        assert client.search_s(BASE_DN, ldap.SCOPE_SUBTREE, "(sn=S7)", ["sn"])
    report = ldb_fast.status(dc.sam_path)
    grown = {name: count - before[name] for name, count in report["counters"].items()}
    assert grown["shadow_searches"] >= 30 if mode == "shadow" else grown["shadow_searches"] == 0
    assert grown["scoped_searches"] and not report["counters"]["mismatches"]
    assert not report["fallbacks"]["off"]
    assert report["mode"] == mode
    assert {p["mode"] for p in report["processes"] if p["pid"] != os.getpid()} == {mode}
    return report


@pytest.mark.parametrize("model", ["single", "prefork"])
def test_enable_moves_a_running_server_both_ways(dc, model):
    ldb_fast.enable(dc.sam_path, shadow=True)
    with dc.serve(model=model) as server:
        client = bind(server)
        assert assert_mode(dc, client, "shadow")["saving"]["samples"] >= 3
        ldb_fast.enable(dc.sam_path)
        assert assert_mode(dc, client, "serve")["problems"] == []
        ldb_fast.enable(dc.sam_path, shadow=True)
        assert_mode(dc, client, "shadow")
        assert_mode(dc, bind(server), "shadow")


@pytest.mark.parametrize("shadow", [True, False])
def test_a_paged_search_goes_on_across_the_moves(dc, shadow):
    dc.configure({"ldb_fast:check sample": "1"})
    with dc.serve() as server:
        expected = sorted(dn for page in pages(bind(server)) for dn in page)
    ldb_fast.enable(dc.sam_path, shadow=shadow)
    with dc.serve() as server:
        found = []
        for page in pages(bind(server)):
            found += page
            shadow = not shadow
            ldb_fast.enable(dc.sam_path, shadow=shadow)
    assert sorted(found) == expected and len(found) > 100
    report = ldb_fast.status(dc.sam_path)
    assert report["counters"]["checks"] and not report["counters"]["mismatches"]


def test_status_reports_the_server_and_not_smb_conf(dc):
    ldb_fast.enable(dc.sam_path)
    with dc.serve(model="prefork") as server:
        client = bind(server)
        dc.configure({"ldb_fast:shadow": "yes"})
        (problem,) = ldb_fast.status(dc.sam_path)["problems"]
        assert problem.startswith("smb.conf asks for shadow mode, but ldb-fast is serving in ")
        assert ldb_fast.status(dc.sam_path)["mode"] == "serve"

    with dc.serve(model="prefork") as server:
        client = bind(server)
        ldb_fast.enable(dc.sam_path)
        (problem,) = assert_mode(dc, client, "shadow")["problems"]
        assert problem.endswith("to serve, remove ldb_fast:shadow and restart samba")

        dc.configure({"ldb_fast:shadow": "no"})
        shadow, differing = assert_mode(dc, client, "shadow")["problems"]
        assert shadow.endswith("restart samba, which started with ldb_fast:shadow")
        assert differing.startswith("smb.conf has other ldb_fast settings")
    assert ldb_fast.status(dc.sam_path)["problems"] == []
