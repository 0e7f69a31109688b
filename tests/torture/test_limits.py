# SPDX-License-Identifier: LGPL-3.0-or-later
"""A DC of 10,000 users with default settings, in little address space and little memory."""

import resource

import pytest

from faults.rig import workload
from faults.rig.site import assert_fast, was_fast
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import BIG_GROUP, GROUPS_OU, Directory
from support.answers import SUB, Search
from torture.actions import rename

LOOKUPS = workload.PROBES[:3]


@pytest.fixture
def site(new_site, templates):
    template = templates.filled("large", "tdb", Directory(users=10_000).load)
    return new_site("dc-tdb", {"ldb_fast:cache size": ""}, enable=False, template=template)


def limit_address_space(_session, megabytes):
    resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)


def renames(client, old, new):
    try:
        client.call(rename, old, new)
    except RuntimeError:
        return False
    return True


def test_a_large_write_under_ulimit_v(site, report):
    """It may fail only where stock's does, which depends on Samba's release."""
    site.admin("enable")
    group, served = BIG_GROUP, []
    for megabytes in (2048, 1536, 1280, 1024, 896, 768, 640):
        old, group = group, f"CN=staff{megabytes},{GROUPS_OU}"
        with site.client() as client, site.client(build=None) as stock:
            for each in (client, stock):
                each.call(limit_address_space, megabytes)
            if was_fast(client.compare(LOOKUPS)):
                served.append(megabytes)
            if not renames(client, old, group):
                assert not renames(stock, old, group), f"only stock can do it in {megabytes} MB"
                break
            member = Search(BASE_DN, SUB, f"(&(sAMAccountName=user7)(memberOf={group}))")
            client.compare([member])
            assert client.ask(member).entries
        site.admin("reindex", if_needed=True)
    assert {2048, 1536, 1280} <= set(served)
    report(f"the fast path answered down to {min(served)} MB")


def test_the_indexes_fit_in_dockers_64_mb(site, report):
    site.reboot("64m")
    site.admin("enable")
    client = site.client()
    for _ in range(20):
        client.write()
    assert_fast(client)
    status = site.admin("status")
    assert status["problems"] == []
    assert status["memory"]["tmpfs_free"] >= 8 << 20
    report(f"{status['memory']['used'] >> 20} MB in use")
