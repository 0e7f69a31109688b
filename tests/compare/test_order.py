# SPDX-License-Identifier: LGPL-3.0-or-later
"""The order of entries, which Samba's own code depends on."""

import socket

import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from support import awkward, seeds
from support.answers import ONE, SUB, Search
from support.awkward import CONFIG_DN, NEST_OU, RESTRICTED
from support.dc_writes import write_at_random
from support.pair import both_servers, dc_pair

BRANCHES = 20
USERS = Search(BASE_DN, SUB, "(objectClass=user)", ("objectGUID",))


def ber(tag, *parts):
    content = b"".join(parts)
    return bytes([tag, len(content)]) + content


def ping(server, client):
    """Returns the answer to a CLDAP ping, which names the client's site."""
    zero = ber(0x02, b"\0")
    request = ber(
        0x63,
        *(ber(0x04), ber(0x0A, b"\0"), ber(0x0A, b"\0"), zero, zero, ber(0x01, b"\0")),
        ber(0xA0, ber(0xA3, ber(0x04, b"NtVer"), ber(0x04, b"\x06\0\0\0"))),
        ber(0x30, ber(0x04, b"netlogon")),
    )
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(60)
        udp.bind((client, 0))
        udp.sendto(ber(0x30, ber(0x02, b"\x01"), request), (server.address, 389))
        return udp.recv(4096)


def test_overlapping_subnets_give_stocks_site(own_dc):
    dc = own_dc()
    pair = dc_pair(dc)
    db = pair.fast.db
    subnets = {"Hub": "127.9.0.0/16"} | {f"Site{n}": f"127.9.{n}.0/24" for n in range(BRANCHES)}
    db.transaction_start()
    for number, (name, subnet) in enumerate(subnets.items()):
        site = f"CN={name},CN=Sites,{CONFIG_DN}"
        db.add({"dn": site, "objectClass": "site"})
        # The hub's GUID comes after those of half the branches.
        guid = bytes([(number * 12 + 120) % 252]) + b"subnet of a sit"
        dn = f"CN={subnet},CN=Subnets,CN=Sites,{CONFIG_DN}"
        db.add(
            {"dn": dn, "objectClass": "subnet", "siteObject": site, "objectGUID": guid}, ["relax:0"]
        )
    db.transaction_commit()

    def sites(server):
        return [ping(server, f"127.9.{n}.5") for n in range(BRANCHES)]

    with both_servers(dc, services=("ldap", "cldap")) as (stock, fast):
        expected = sites(stock)
        assert sum(b"Hub" in answer for answer in expected) == BRANCHES // 2
        for _ in range(2):
            with pair.counting() as grown:
                assert sites(fast) == expected
            assert grown["scoped_searches"] >= BRANCHES
            ldb_fast.reindex(dc.sam_path, dc.configfile)


@pytest.mark.parametrize("backend", ["tdb", "mdb"])
def test_entries_come_as_from_stocks_index(backend, own_dc, rng):
    dc = own_dc(backend)
    pairs = [dc_pair(dc, user) for user in (None, RESTRICTED)]
    # Many entries have the same value of each of these, or none.
    sorts = [
        (f"server_sort:1:{reverse}:{name}",)
        for name in ("description", "sn", "userAccountControl", "mail")
        for reverse in (0, 1)
    ]
    searches = [
        *(USERS, USERS.but(page_size=7), Search(NEST_OU, ONE, attrs=())),
        USERS.but(filter="(|(objectClass=group)(sn=S1)(cn=user2))"),
        *(USERS.but(controls=sort) for sort in sorts),
        USERS.but(controls=sorts[0], page_size=7),
    ]
    for _ in seeds.rounds(2):
        for pair in pairs:
            for search in searches:
                expected = pair.check(search).dns
                assert len(expected) > 5 and pair.fast.ask(search).dns == expected, str(search)
        write_at_random(rng, pairs[0].fast.db)
        awkward.add_user(pairs[0].fast.db, awkward.nested(rng.random()), f"o{rng.getrandbits(32)}")


def test_a_scan_of_a_tdb_file_comes_in_the_same_order(shared_dc):
    pair = dc_pair(shared_dc)
    scanned = USERS.but(filter="(sAMAccountName=*)")
    pair.check(scanned)
    guids = [entry.values("objectGUID") for entry in pair.fast.ask(scanned).entries]
    assert len(guids) > 50 and guids == sorted(guids)
