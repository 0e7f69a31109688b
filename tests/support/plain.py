# SPDX-License-Identifier: LGPL-3.0-or-later
"""Plain ldb files full of awkward names and values, and random writes to them."""

import random
from dataclasses import dataclass

import ldb

import ldb_fast

ROOT = "dc=example,dc=com"

_WORDS = (
    *("a", "ab", "abc", "abcd", "ABC", "aaaa", "abab", "mat", "matt", "Matthew", "b@example.com"),
    *("van der Berg", "van  der   Berg", " padded ", "trailing   ", " ", "a*b", "(x)", "a\\b"),
    *("Zoë", "ZOË", "Müller", "Straße", "ΣΊΣΥΦΟΣ", "İı", "é a", "é b", "日本語", "😀 smile"),
    *("x" * 510, "x" * 511, "x" * 600 + "a", "x" * 600 + "b", "long " * 3000),
)
_TEXT = tuple(word.encode() for word in _WORDS)
_NUMBERS = (0, 1, 2, 3, 7, 9, 10, 255, 256, 512, 514, -1, -2, -256, 2**31, 2**32, 2**63 - 1)
_INTEGERS = tuple(str(number).encode() for number in (*_NUMBERS, -(2**63)))

TEXT_ATTRIBUTES = ("cn", "sn", "mail", "displayName", "description")
NUMBER_ATTRIBUTES = ("uidNumber", "userAccountControl", "uSNChanged")
BINARY_ATTRIBUTE = "userCertificate"
# These hold values that are malformed for their syntax, so stock may take terms on them.
ODD_ATTRIBUTES = ("givenName", "gidNumber")

VALUES = {
    **dict.fromkeys(TEXT_ATTRIBUTES, _TEXT),
    **dict.fromkeys(NUMBER_ATTRIBUTES, _INTEGERS),
    "objectClass": (b"top", b"person", b"user", b"USER", b"group"),
    BINARY_ATTRIBUTE: (
        b"",
        b"\0",
        b"a",
        b"a\0b",
        b"a\0c",
        b"\xff\xfe",
        b"\xff" * 700,
        b"AB ",
        b"ab",
    ),
    "givenName": (b"", b"a\0b", b"a\0c", b"a", b"\xff\xfe", b"ok\xc3", b"plain", b"  "),
    "gidNumber": (b"", b"12abc", b"12", b"0x10", b"010", b"16", b" 5", b"+5", b"9" * 70, b"five"),
}
STOCK_INDEXED = ("objectClass", "cn", "mail", "uidNumber", "uSNChanged", BINARY_ATTRIBUTE)
"""No entry gets two values with one index key in these, since that breaks stock's own index."""

_RDNS = (
    *(
        "ou=a",
        "ou=b",
        "OU=People",
        "cn=a",
        "cn=ab",
        "cn=Zoë",
        "cn=ΣΊΣΥΦΟΣ",
        "cn=日本語",
        "uid=Case",
    ),
    *("uid=case", "cn=two  spaces", "cn=Smith\\, J", "cn=a\\+b", "cn=\\#hash", "cn=back\\\\slash"),
    *("cn=line\\0Afeed", "cn=" + "n" * 300, "ou=" + "o" * 254 + "1", "ou=" + "o" * 254 + "2"),
    # The text of these DNs ends in a sibling's DN, though they are not below it. Samba 4.17
    # refuses the last two.
    *("xou=a", "cn=x\\,ou=a", "ou=cn\\=a"),
)


@dataclass(frozen=True)
class Layout:
    backend: str
    keyed_by: str
    indexes: bool = False
    attributes: bool = False
    check_base: bool = False
    modules: str = ""
    scheme: str | None = None

    def url(self, path):
        return f"{self.scheme or self.backend}://{path}"

    def records(self):
        indexes = (
            {"@IDXGUID": "objectGUID", "@IDX_DN_GUID": "GUID"} if self.keyed_by == "guid" else {}
        )
        if self.indexes:
            indexes |= {"@IDXATTR": list(STOCK_INDEXED), "@IDXONE": "1"}
        if indexes:
            yield {"dn": "@INDEXLIST", **indexes}
        if self.attributes:
            yield {
                "dn": "@ATTRIBUTES",
                **dict.fromkeys(("sn", "mail", "displayName", "givenName"), "CASE_INSENSITIVE"),
                **dict.fromkeys(("uidNumber", "userAccountControl", "gidNumber"), "INTEGER"),
                "uSNChanged": "ORDERED_INTEGER",
            }
        if self.check_base:
            yield {"dn": "@OPTIONS", "checkBaseOnSearch": "TRUE"}
        if self.modules:
            yield {"dn": "@MODULES", "@LIST": self.modules}


def create(path, layout, seed, entries=70):
    """Writes a file with stock. Equal arguments give equal content."""
    rng = random.Random(seed)
    db = ldb.Ldb(f"{layout.backend}://{path}", options=["ldb_fast:mode=off"])
    for record in layout.records():
        db.add(record)
    dns = [ROOT]
    db.transaction_start()
    assert apply(db, ("add", ROOT, _random_attributes(rng))) == ldb.SUCCESS
    while len(dns) < entries:
        operation = ("add", _new_dn(rng, dns), _random_attributes(rng))
        if apply(db, operation) == ldb.SUCCESS:
            dns.append(operation[1])
    db.transaction_commit()
    return layout.url(path)


def all_dns(db):
    return sorted(str(message.dn) for message in db.search("", ldb.SCOPE_SUBTREE, "(dn=*)", []))


def random_operation(rng, dns):
    """Returns a write as plain data. Some fail, and deletes and renames leave orphans."""
    dn = rng.choice(dns)
    roll = rng.random()
    if roll < 0.3:
        return ("add", _new_dn(rng, dns), _random_attributes(rng))
    if roll < 0.7:
        names = rng.sample(sorted(VALUES), rng.randint(1, 3))
        return ("modify", dn, [_random_change(rng, name) for name in names])
    if roll < 0.82:
        return ("delete", dn)
    if roll < 0.86:
        return ("rename", dn, dn[:3].swapcase() + dn[3:])
    return ("rename", dn, rng.choice(dns) if roll < 0.88 else _new_dn(rng, dns))


def apply(db, operation):
    """Performs one write, and returns its result code."""
    kind, dn, *rest = operation
    try:
        if kind == "add":
            # Only a modify that skips validation can store an empty value.
            db.add({"dn": dn} | {name: values for name, values in rest[0].items() if all(values)})
            changes = [(name, ldb.FLAG_MOD_ADD, v) for name, v in rest[0].items() if not all(v)]
            return apply(db, ("modify", dn, changes)) if changes else ldb.SUCCESS
        if kind == "modify":
            message = ldb.Message(ldb.Dn(db, dn))
            for name, flag, values in rest[0]:
                message.add(ldb.MessageElement(values, flag, name))
            db.modify(message, validate=False)
        elif kind == "delete":
            db.delete(dn)
        else:
            db.rename(dn, rest[0])
    except ldb.LdbError as error:
        return error.args[0]
    return ldb.SUCCESS


def transact(db, operations, ending):
    """Performs writes and returns every result code, the commit's included.

    `ending` is "commit", "prepare" (then commit), "cancel", "prepare-cancel", or "none" for
    no explicit transaction.
    """
    if ending == "none":
        return [apply(db, operation) for operation in operations]
    db.transaction_start()
    codes = [apply(db, operation) for operation in operations]
    try:
        if ending.startswith("prepare"):
            db.transaction_prepare_commit()
        if ending.endswith("cancel"):
            db.transaction_cancel()
        else:
            db.transaction_commit()
    except ldb.LdbError as error:
        codes.append(error.args[0])
    return codes


def connect_and_transact(url, operations, ending):
    """For a writer in another process."""
    return transact(ldb_fast.connect(url), operations, ending)


def _new_dn(rng, dns):
    parent = rng.choice((ROOT, min(rng.choices(dns, k=6), key=len), rng.choice(dns)))
    if len(parent) > 1200:
        parent = ROOT
    if rng.random() < 0.05:
        parent = f"ou=missing,{parent}"
    rdn = rng.choice(_RDNS) if rng.random() < 0.7 else f"cn=e{rng.randrange(1000)}"
    return f"{rdn},{parent}"


def _random_attributes(rng):
    names = [name for name in VALUES if rng.random() < (0.9 if name == "objectClass" else 0.5)]
    rng.shuffle(names)
    return {name: _random_values(rng, name) for name in names} | {"objectGUID": [rng.randbytes(16)]}


def _random_change(rng, name):
    flags = [ldb.FLAG_MOD_REPLACE, ldb.FLAG_MOD_REPLACE, ldb.FLAG_MOD_DELETE]
    if not _is_indexed_text(name):
        flags.append(ldb.FLAG_MOD_ADD)
    return name, rng.choice(flags), _random_values(rng, name) if rng.random() < 0.75 else []


def _random_values(rng, name):
    values = rng.sample(VALUES[name], rng.choice((1, 1, 1, 2, 4)))
    if _is_indexed_text(name):
        keys = (" ".join(value.decode().upper().split())[:300] for value in values)
        return list(dict(zip(keys, values, strict=True)).values())
    return values


def _is_indexed_text(name):
    return name in STOCK_INDEXED and name in (*TEXT_ATTRIBUTES, "objectClass")
