# SPDX-License-Identifier: LGPL-3.0-or-later
"""The searches to compare. Stock answers each from its indexes, so none locks the DC for long."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import ldb

from .callers import Caller, Search
from .sample import first_page

BASE, ONE, SUB = ldb.SCOPE_BASE, ldb.SCOPE_ONELEVEL, ldb.SCOPE_SUBTREE

_FEW = 60
_DELETED = ("show_deleted:1",)
_BIT_AND = "1.2.840.113556.1.4.803"
_IN_CHAIN = "1.2.840.113556.1.4.1941"
_LOGON = (
    *("msDS-ResultantPSO", "msDS-KeyVersionNumber", "msDS-User-Account-Control-Computed"),
    "msDS-UserPasswordExpiryTimeComputed",
)
_CONSTRUCTED = 4
_CONFIDENTIAL = 128


class Schema:
    """Attribute names from the running schema, so that those of a newer Samba are tried too."""

    def __init__(self, db: ldb.Ldb) -> None:
        attrs = ["lDAPDisplayName", "systemFlags", "searchFlags"]
        self.constructed: list[str] = []
        self.stored: list[str] = []
        self.confidential: list[str] = []
        for entry in db.search(db.get_schema_basedn(), ONE, "(objectClass=attributeSchema)", attrs):
            name = str(entry["lDAPDisplayName"])
            constructed = int(entry.get("systemFlags", 0, idx=0)) & _CONSTRUCTED
            (self.constructed if constructed else self.stored).append(name)
            if int(entry.get("searchFlags", 0, idx=0)) & _CONFIDENTIAL:
                self.confidential.append(name)


def of_dc(db: ldb.Ldb, dns: Sequence[str], stock: Caller) -> Iterator[Search]:
    """`db` is ldb-fast as system. `stock` tells what is hidden from the caller."""
    schema = Schema(db)
    tested: set[tuple[str, bool]] = set()
    classes: set[bytes] = set()
    guids = []
    for dn in dns:
        # Named, since "*" leaves out the secrets.
        for entry in _entry(db, dn, schema.stored):
            names = entry.keys()[1:]
            yield from _attribute_lists(dn, [*names, *schema.confidential])
            yield from _plain_searches(dn, entry)
            structural = bytes(entry["objectClass"][len(entry["objectClass"]) - 1])
            if structural not in classes:
                classes.add(structural)
                yield from (Search(dn, attrs=[name]) for name in schema.constructed)
            answer = stock.ask(Search(dn, attrs=names, controls=_DELETED))
            shown = {name for found in answer.entries for name, _ in found.attributes}
            # Each attribute is tested once where the caller can read it, and once where not.
            for name in names if answer.entries else ():
                if (name, name in shown) not in tested:
                    tested.add((name, name in shown))
                    for term in _terms(name, bytes(entry[name][0])):
                        yield Search(dn, BASE, term, ["name"], _DELETED)
            if "memberOf" in shown:
                yield from _nested_groups(dn, stock)
            guids.append(f"(objectGUID={ldb.binary_encode(bytes(entry['objectGUID'][0]))})")
    yield from _listings(str(db.get_default_basedn()), SUB, f"(|{''.join(guids)})")
    for parent in dict.fromkeys(str(ldb.Dn(db, dn).parent()) for dn in dns):
        if _has_few_children(db, parent):
            yield from _listings(parent, ONE, "(objectClass=*)")
            yield Search(parent, ONE, attrs=["name"], controls=["vlv:1:1:3:2:0"], sort="name")


def _entry(db: ldb.Ldb, dn: str, attrs: Sequence[str]) -> list[ldb.Message]:
    """It may have been removed since it was chosen."""
    try:
        return list(db.search(dn, BASE, attrs=list(attrs), controls=["show_deleted:0"]))
    except ldb.LdbError as error:
        if error.args[0] == ldb.ERR_NO_SUCH_OBJECT:
            return []
        raise


def _has_few_children(db: ldb.Ldb, dn: str) -> bool:
    """Tombstones count, since stock reads them too."""
    if not dn or not _entry(db, dn, []):
        return False
    return len(first_page(db, dn, ONE, "(objectClass=*)", [], *_DELETED, size=_FEW)) < _FEW


def _attribute_lists(dn: str, names: Sequence[str]) -> Iterator[Search]:
    for attrs in (None, [], ["*"], names, ["*", "canonicalName", "parentGUID"]):
        yield Search(dn, attrs=attrs, controls=_DELETED)
    yield Search(dn, attrs=["nTSecurityDescriptor"], controls=["extended_dn:1:1"])
    for flags in (7, 15):
        yield Search(dn, attrs=["*"], controls=[f"sd_flags:1:{flags}"])


def _plain_searches(dn: str, entry: ldb.Message) -> Iterator[Search]:
    """Yields searches that take the direct path, which one for deleted entries does not."""
    bases = [f"<GUID={bytes(entry['objectGUID'][0]).hex()}>"]
    bases += [f"<SID={bytes(sid).hex()}>" for sid in entry.get("objectSid", [])]
    for base in (dn, *bases):
        yield Search(base, attrs=["*"])
    for controls in (["extended_dn:1:0"], ["extended_dn:1:1", "show_recycled:1"]):
        yield Search(bases[0], attrs=["*"], controls=controls)
    yield Search(dn, attrs=[*_LOGON, "unicodePwd"])
    if "member" in entry:
        yield Search(dn, attrs=["member;range=1-2"])


def _nested_groups(dn: str, stock: Caller) -> Iterator[Search]:
    """Asks for a group that the entry is not in, and then for its nearest and its farthest."""

    def both_ways(target: str) -> tuple[Search, Search]:
        term = f"(memberOf:{_IN_CHAIN}:={ldb.binary_encode(target)})"
        return Search(dn, BASE, term, []), Search(dn, BASE, f"(!{term})", [])

    outside = both_ways(str(stock.db.get_default_basedn()))
    yield from outside
    # At a hidden hop, stock may give up before a group that lies open. ldb-fast goes on.
    if stock.ask(outside[0]).code != ldb.SUCCESS:
        return
    reached = [dn]
    for hop in reached:
        for entry in stock.ask(Search(hop, attrs=["memberOf"])).entries:
            groups = (value.decode() for value in entry.values("memberOf"))
            reached += [group for group in groups if group not in reached]
    for group in dict.fromkeys([*reached[1:2], reached[-1]]):
        yield from both_ways(group)


def _terms(name: str, value: bytes) -> Iterator[str]:
    encoded = ldb.binary_encode(value)
    terms = [f"({name}=*)", f"({name}={encoded})"]
    if re.fullmatch(rb"\d+", value):
        terms += [f"({name}>={encoded})", f"({name}:{_BIT_AND}:={encoded})"]
    elif value[:2].isalpha():
        terms.append(f"({name}={value[:2].decode()}*)")
    for term in terms:
        yield term
        yield f"(!{term})"


def _listings(base: str, scope: int, expression: str) -> Iterator[Search]:
    attrs = ["name", "objectClass", "description", "modifyTimeStamp"]
    yield Search(base, scope, expression)
    yield Search(base, scope, expression, attrs, _DELETED)
    yield Search(base, scope, f"(&{expression}(!(name=*)))", attrs)
    yield Search(base, scope, f"(&{expression}(!(description=*)))", attrs)
    yield Search(base, scope, expression, attrs, page_size=7)
    yield Search(base, scope, expression, attrs, sort="name")
    yield Search(base, scope, expression, attrs, page_size=7, sort="name")


def of_plain_file(db: ldb.Ldb, backend: str) -> Iterator[Search]:
    lists = _entry(db, "@INDEXLIST", ["@IDXATTR"])
    indexed = {str(name).lower() for entry in lists for name in entry.get("@IDXATTR", [])}
    dns = [entry.dn for entry in db.search("", SUB, attrs=[])]
    tested: set[str] = set()
    for dn in dns[:: len(dns) // _FEW + 1]:
        yield Search(str(dn), filter="(distinguishedName=*)")
        for entry in _entry(db, str(dn), ["*"]):
            for name in entry.keys()[1:]:
                if name not in tested and len(tested) < _FEW:
                    tested.add(name)
                    for term in _terms(name, bytes(entry[name][0])):
                        yield Search(str(dn), BASE, term)
                    term = f"({name}={ldb.binary_encode(bytes(entry[name][0]))})"
                    scans_tdb = backend == "tdb" and name.lower() not in indexed
                    yield Search("", SUB, term, [], scans_tdb=scans_tdb)
