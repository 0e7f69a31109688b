# SPDX-License-Identifier: LGPL-3.0-or-later
"""A company's DC with all of its services, and a member that runs Debian's client programs."""

import contextlib
import platform
import subprocess
from types import SimpleNamespace

import pytest

from faults.rig.waiting import wait_until
from ldb_fast.bench import querylog
from ldb_fast.bench.rows import BY_NAME
from ldb_fast.bench.subjects import Subjects
from torture.actions import load_people
from torture.host import Host
from torture.member import Member, unpack_clients
from torture.real_clients import PROGRAMS

pytestmark = pytest.mark.skipif(
    platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm",
    reason="the programs' settings are those of Debian 12",
)

SETTINGS = {
    "log level": "5",
    "ldap server require strong auth": "no",
    "kccsrv:periodic_startup_interval": "2",
    "dreplsrv:periodic_startup_interval": "2",
    "ldb_fast:auto repair": "no",
}
EXPECTED_FALLBACKS = {"transaction", "secret"}
CAPTURED = ("sssd-", "winbind-", "postfix-", "dovecot-")
# winbind asks for a range only from a server that cuts a long list short, as Samba does not.
NOT_SENT_TO_SAMBA = {"winbind-range"}


def read_subjects(session, company):
    return Subjects.read(session.stock, company)


@pytest.fixture(scope="module")
def day(scratch, templates, company):
    """Runs every program, and gives what the DC logged and counted."""

    def build(folder):
        folder.mkdir()
        with contextlib.closing(Host(folder, 1, build=None)) as host:
            host.provision("tdb")
            host.client(build=None).call(load_people, company)

    original = templates.get("host-company-tdb", build).directory
    clients = templates.get("clients", unpack_clients).directory
    subprocess.run(["cp", "-aT", original, scratch / "dc"], check=True)
    (scratch / "member").mkdir()
    with (
        contextlib.closing(Host(scratch / "dc", 1)) as dc,
        contextlib.closing(Member(scratch / "member", clients)) as member,
    ):
        dc.connect(member)
        dc.run("ldb-fast", "enable")
        meter = dc.client()
        subjects = meter.call(read_subjects, company)
        dc.configure(SETTINGS)
        with dc.serve():
            for program in PROGRAMS:
                program(member, company)
            wait_until(
                lambda: b"Doing a full scan" in dc.server_log.read_bytes(), "the KCC", pause=1
            )
        dc.assert_sound()
        return SimpleNamespace(
            subjects=subjects,
            queries=querylog.read([dc.server_log]).queries,
            counters=meter.counters(),
            shapes=meter.admin("top")["shapes"],
        )


def test_the_benchmarks_rows_are_what_the_programs_send(day):
    sent = set(map(querylog.shape, day.queries))
    names = {name for name in BY_NAME if name.startswith(CAPTURED)} - NOT_SENT_TO_SAMBA
    rows = {name: querylog.shape(next(BY_NAME[name].queries(day.subjects))) for name in names}
    assert len(rows) > 10
    assert {name: shape for name, shape in rows.items() if shape not in sent} == {}


def test_nothing_falls_back_but_transactions_and_secrets(day):
    assert min(day.counters["base_searches"], day.counters["scoped_searches"]) > 1000
    fallbacks = {
        name.removeprefix("fallback:"): count
        for name, count in day.counters.items()
        if name.startswith("fallback:") and count
    }
    culprits = (
        f"{shape['fallbacks']} {shape['scope']} {shape['shape'][:200]}"
        for shape in day.shapes
        if {reason for reason, count in shape["fallbacks"].items() if count} - EXPECTED_FALLBACKS
    )
    assert fallbacks.keys() <= EXPECTED_FALLBACKS, "\n".join([str(fallbacks), *culprits])
