# SPDX-License-Identifier: LGPL-3.0-or-later
"""What shadow mode says that it would save, against what the same traffic saves when served."""

import subprocess

import dns.message
import dns.query
import pytest

import ldb_fast
from ldb_fast.bench.cpu import ServerClock
from ldb_fast.lab.company import DNS_DOMAIN
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER, USER_PASSWORD
from ldb_fast.lab.services import HOST_NAME, private_network, serve
from support.answers import SUB, Search
from support.callers import OpenLdapCaller
from support.logons import Workstation

ROUNDS = 40
LISTING = Search(BASE_DN, SUB, "(objectClass=user)", ("cn", "mail"), page_size=25)
LOOKUP = Search(BASE_DN, SUB, "(mail=a*)", ("cn",))


def kinit(server):
    with Workstation(server.address, HOST_NAME).kerberos_files():
        password = f"{USER_PASSWORD}\n"
        subprocess.run(
            ["kinit", READER], input=password, text=True, check=True, capture_output=True
        )


def bind(dc, server):
    OpenLdapCaller(dc, server, READER).connection.unbind_s()


def resolve(server):
    query = dns.message.make_query(DNS_DOMAIN, "SOA")
    assert dns.query.udp(query, server.address, timeout=60).answer


def said_so_far(dc):
    saving = ldb_fast.status(dc.sam_path)["saving"]
    assert not saving["unknown_us"]
    return (saving["stock_us"] - saving["our_us"]) / 1e6


def measure(dc, mode):
    """Returns the server's CPU seconds for each kind of work; in shadow mode, the saving shown."""
    if mode != "stock":
        ldb_fast.enable(dc.sam_path, shadow=mode == "shadow")
    with serve(dc, fast=mode != "stock") as server:
        clock, reader = ServerClock(server), OpenLdapCaller(dc, server, READER)
        works = {
            "kinit": (ROUNDS, lambda: kinit(server)),
            "bind": (ROUNDS, lambda: bind(dc, server)),
            "dns": (ROUNDS * 10, lambda: resolve(server)),
            "lookup": (ROUNDS, lambda: reader.ask(LOOKUP)),
            "listing": (ROUNDS // 4, lambda: reader.ask(LISTING)),
        }

        def read():
            seconds = clock.read()  # It waits until samba is idle.
            return said_so_far(dc) if mode == "shadow" else seconds

        found = {}
        for name, (rounds, work) in works.items():
            for _ in range(3):
                work()
            started = read()
            for _ in range(rounds):
                work()
            found[name] = read() - started
        return found


def test_the_estimate_is_right_to_within_a_third(copy_dc, company_template, report):
    dc = copy_dc(company_template())
    dc.configure({"ldap server require strong auth": "no", "ldb:nosync": "yes"})
    with private_network():
        stock, said, live = (measure(dc, mode) for mode in ("stock", "shadow", "serve"))
    saved = {name: stock[name] - live[name] for name in stock}
    for name, seconds in saved.items():
        report(f"{name}: saves {seconds:.3f} s of {stock[name]:.3f}, and {said[name]:.3f} was said")
    assert all(seconds > 0 for seconds in (*said.values(), *saved.values()))
    assert sum(said.values()) == pytest.approx(sum(saved.values()), rel=1 / 3)
