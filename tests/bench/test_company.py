# SPDX-License-Identifier: LGPL-3.0-or-later
"""The company directory, as generated and as an ordinary user finds it."""

from collections import Counter

import ldb
import pytest

import ldb_fast
from ldb_fast.lab import company as lab
from ldb_fast.lab import kept
from ldb_fast.lab.company import Company
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER, READER_DN

_DESCRIPTOR = "nTSecurityDescriptor"


def groups_above(entries, dn):
    """Returns the groups that hold `dn` at each distance."""
    levels, reached = [], {dn}
    while reached := {e["dn"] for e in entries if not reached.isdisjoint(e.get("member", ()))}:
        levels.append(reached)
    return levels


def test_the_seed_decides_everything():
    def entries(seed):
        return list(Company(300, seed=seed).entries())

    assert entries(7) == entries(7)
    assert entries(7) != entries(8)


def test_the_full_size_has_the_stated_shape():
    company = Company()
    entries = list(company.entries())
    assert Counter(entry["objectClass"] for entry in entries) == {
        "organizationalUnit": 204,
        "user": 10_000 + 45 + 400 + 2,
        "computer": 1_500,
        "group": 440,
        "dnsNode": 3_000,
    }
    photos = [len(entry["thumbnailPhoto"]) for entry in entries if "thumbnailPhoto" in entry]
    assert len(photos) == 1_000 and 6_000 <= min(photos) < max(photos) <= 40_000
    assert len(set(company.big_group.members)) == 5_000
    groups = [entry for entry in entries if entry["objectClass"] == "group"]
    assert len(set().union(*groups_above(groups, lab.BUSY_DN))) == 126
    assert max(len(groups_above(groups, team.members[0])) for team in company.teams[:20]) == 4


def test_a_dc_holds_it(company, company_template, copy_dc):
    dc = copy_dc(company_template())
    db = dc.open()

    def count(expression, base=BASE_DN, controls=()):
        return len(db.search(base, expression=expression, attrs=[], controls=list(controls)))

    assert count("(&(isDeleted=TRUE)(sAMAccountName=*))", controls=["show_deleted:1"]) == 12
    assert count("(&(objectClass=foreignSecurityPrincipal)(cn=S-1-5-21-*)(memberOf=*))") == 2
    assert count("(|(name=pc*)(name=host*)(name=\\2a.apps))", lab.DNS_ZONE) == 90
    assert "dns forwarder" not in (dc.directory / "etc/smb.conf").read_text()
    found = db.search(BASE_DN, expression="(employeeID=*)", attrs=[lab.OFFICE, _DESCRIPTOR])
    assert sum(bytes(msg[lab.OFFICE][0]).endswith(b"\0") for msg in found) == lab.ODD_OFFICES
    # One for each department, one for CN=Users, and those of their own.
    assert len({bytes(msg[_DESCRIPTOR][0]) for msg in found}) == len(company.departments) + 1 + 30


def seen_by_reader(dc, expression):
    db = ldb_fast.connect(dc.sam_path, dc.configfile, fast=False, user=READER)
    found = ldb_fast.search(db, BASE_DN, ldb.SCOPE_SUBTREE, expression, [], untrusted=True)
    return [str(msg.dn) for msg in found]


def test_what_an_ordinary_user_sees(company, company_template, copy_dc):
    dc = copy_dc(company_template())
    assert sorted(seen_by_reader(dc, "(mail=*)")) == sorted(p.dn for p in company.people)
    in_staff = f"(memberOf={company.big_group.dn})"
    assert len(seen_by_reader(dc, in_staff)) == company.users // 2
    hardened = kept.variant(dc, company, "hardened", lab.harden)
    assert seen_by_reader(hardened, in_staff) == [READER_DN]


def test_the_huge_group_shows_only_the_caller(company, company_template, copy_dc):
    dc = copy_dc(company_template())
    lab.harden(dc)
    lab.add_huge_group(dc, company)
    in_it = f"(memberOf={lab.HUGE_GROUP})"
    assert len(dc.open().search(BASE_DN, expression=in_it, attrs=[])) == 2 * company.users
    assert seen_by_reader(dc, in_it) == [READER_DN]


def test_a_variant_is_made_once_and_an_unfinished_one_again(company, company_template, copy_dc):
    dc, changed = copy_dc(company_template()), []

    def interrupted(copy):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kept.variant(dc, company, "other", interrupted)
    for _ in range(2):
        other = kept.variant(dc, company, "other", changed.append)
    assert len(changed) == 1
    assert kept.find(other.directory)[1] == company
