# SPDX-License-Identifier: LGPL-3.0-or-later
"""Searches and writes that suit both a DC and a plain file of the reference directory.

Each write is one transaction that starts the next generation: it adds, renames, modifies and
deletes. One search then shows which generation it saw, and whether it saw all of it.
"""

import uuid

import ldb

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import DEPARTMENTS, department_dn
from support.answers import BASE, ONE, SUB, Search

ANCHOR = f"CN=user0,{department_dn(0)}"
BYSTANDER = f"CN=user1,{department_dn(1)}"
WITNESSES = Search(BASE_DN, SUB, "(displayName=generation*)", ("displayName",))

PROBES = (
    WITNESSES,
    Search(ANCHOR, BASE, attrs=("displayName", "mail", "objectGUID")),
    Search(BASE_DN, SUB, "(&(objectClass=user)(sAMAccountName=user7))"),
    Search(BASE_DN, SUB, "(|(displayName=*S1*)(displayName=*ation 1*))", ("displayName",)),
    Search(BASE_DN, SUB, "(&(uidNumber>=100010)(!(sn=S12)))", ("uidNumber", "proxyAddresses")),
    Search(department_dn(1), ONE, attrs=("mail", "sn")),
    Search(BASE_DN, SUB, "(objectClass=user)", ("mail", "displayName")),
)


def _added(number):
    return f"CN=added{number},{department_dn(number % DEPARTMENTS)}"


def _moved(number):
    return f"CN=moved{number},{department_dn((number + 7) % DEPARTMENTS)}"


def _number(label):
    return int(label.split()[1]) if label.startswith(b"generation") else 0


def replace(db, dn, attribute, value):
    db.modify(ldb.Message.from_dict(db, {"dn": dn, attribute: value}, ldb.FLAG_MOD_REPLACE))


def _read_before_commit(db, number):
    """Reads an entry that the transaction left alone, one that it changed, and a set of both."""
    (bystander,) = db.search(BYSTANDER, BASE, attrs=["sn"], controls=["extended_dn:1:1"])
    by_guid = bystander.dn.extended_str(1).partition(";")[0]
    assert db.search(by_guid, BASE, attrs=["sn"])[0]["sn"][0] == b"S1"
    assert _number(db.search(ANCHOR, BASE, attrs=["displayName"])[0]["displayName"][0]) == number
    assert generation(db) == number


def advance(db, is_dc):
    """Commits the next generation, and returns its number. The first is 1."""
    db.transaction_start()
    try:
        number = _number(db.search(ANCHOR, BASE, attrs=["displayName"])[0]["displayName"][0]) + 1
        label = f"generation {number}"
        if number > 2:
            db.delete(_moved(number - 2))
        if number > 1:
            db.rename(_added(number - 1), _moved(number - 1))
            replace(db, _moved(number - 1), "displayName", label)
        entry = {"dn": _added(number), "objectClass": "user", "displayName": label}
        db.add(entry if is_dc else entry | {"objectGUID": uuid.uuid4().bytes})
        replace(db, ANCHOR, "displayName", label)
        if is_dc:
            _read_before_commit(db, number)
    except BaseException:
        db.transaction_cancel()
        raise
    db.transaction_commit()
    return number


def generation(db):
    """Returns the generation that one search sees, having checked that it is whole."""
    found = db.search(BASE_DN, SUB, WITNESSES.filter, list(WITNESSES.attrs))
    seen = sorted((str(entry.dn), _number(entry["displayName"][0])) for entry in found)
    number = seen[0][1] if seen else 0
    names = [ANCHOR, _added(number), _moved(number - 1)][: number and number + 1]
    assert seen == sorted((dn, number) for dn in names), f"not one generation: {seen}"
    return number
