# SPDX-License-Identifier: LGPL-3.0-or-later
"""A process remembers the records that each new connection reads, but only until they change."""

import subprocess

import ldb
import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from support import awkward, seeds
from support.answers import BASE, Search
from support.pair import NO_REPAIR, dc_pair

ANYTHING = "(|(objectClass=*)(distinguishedName=*))"
RECORDS = ("@ROOTDSE", "@SAMBA_DSDB", "@INDEXLIST", "@PARTITION", "@KLUDGEACL", "@MODULES")
NAMES = (
    *("defaultNamingContext", "DSSERVICENAME", "vendorName", "compatibleFeatures", "@LIST"),
    *("requiredFeatures", "partition", "passwordAttribute", "@IDXGUID", "noSuchAttribute"),
)


def replace_elsewhere(dc, record, attribute, *values):
    """In another process, and past Samba's modules."""
    lines = [f"dn: {record}", "changetype: modify", f"replace: {attribute}"]
    ldif = "\n".join(lines + [f"{attribute}: {value}" for value in values]) + "\n"
    command = ["ldbmodify", "-H", dc.sam_path, "-o", "modules:"]
    subprocess.run(command, input=ldif, text=True, check=True, capture_output=True)


def connect(dc, meter):
    with meter.counting() as grown:
        pair = dc_pair(dc)
    assert grown["remembered_searches"], grown
    return pair


def record(name, *attrs):
    return Search(name, BASE, ANYTHING, attrs, for_stock=True)


@pytest.mark.parametrize("user", [None, awkward.RESTRICTED])
def test_the_records_in_part(user, shared_dc, rng):
    pair = dc_pair(shared_dc, user)
    for name in RECORDS:
        for count in (0, 1, 3, len(NAMES)):
            attrs = rng.sample(NAMES, count)
            pair.check(record(name, *attrs), *["remembered_searches"] * (user is None))
            pair.check(record(name.lower(), *attrs))
            pair.check(record(name, *attrs, "*"))
        for attribute in NAMES:
            pair.check(record(name, attribute).but(filter=f"({attribute}=*)"))


@pytest.mark.parametrize("backend", seeds.cases("tdb", "mdb"))
def test_the_next_connection_sees_a_change(backend, own_dc):
    dc = own_dc(backend)
    old = dc_pair(dc)
    vendor = record("@ROOTDSE", "vendorName")

    def vendors():
        pairs = (connect(dc, old), old)
        found = [pair.check(vendor, "remembered_searches") for pair in pairs]
        found += [
            pair.check(Search("", BASE, attrs=vendor.attrs, for_stock=True)) for pair in pairs
        ]
        return {answer.entries[0].text("vendorName") for answer in found}

    (original,) = vendors()
    old.fast.db.transaction_start()
    awkward.change(old.fast.db, "@ROOTDSE", "vendorName", "cancelled")
    assert old.fast.ask(vendor).entries[0].text("vendorName") == "cancelled"
    old.fast.db.transaction_cancel()
    assert vendors() == {original}
    replace_elsewhere(dc, "@ROOTDSE", "vendorName", "there")
    assert vendors() == {"there"}
    awkward.change(old.fast.db, "@ROOTDSE", "vendorName", "here")
    assert vendors() == {"here"}

    replace_elsewhere(dc, "@SAMBA_DSDB", "requiredFeatures", "fromTheFuture")
    refusals = set()
    for fast in (False, True):
        with pytest.raises((ldb.LdbError, ldb_fast.Error)) as refused:
            ldb_fast.connect(dc.sam_path, dc.configfile, fast=fast, options=[NO_REPAIR])
        refusals.add(str(refused.value))
    assert len(refusals) == 1, refusals
    replace_elsewhere(dc, "@SAMBA_DSDB", "requiredFeatures", "encryptedSecrets")
    assert connect(dc, old).check(Search(BASE_DN, BASE), "direct_searches").entries
