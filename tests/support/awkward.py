# SPDX-License-Identifier: LGPL-3.0-or-later
"""A small domain that holds one of everything known to be hard: on top of the lab's people,
odd names, tangled groups, removed links, tombstones, and things that some users may not see.
"""

import subprocess

import ldb
from samba import dsdb
from samba.dcerpc import security
from samba.ndr import ndr_unpack
from samba.sd_utils import SDUtils

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER, USER_PASSWORD, Directory

PEOPLE = Directory(users=60, groups=2)

CONFIG_DN = f"CN=Configuration,{BASE_DN}"
SCHEMA_DN = f"CN=Schema,{CONFIG_DN}"
SITE_DN = f"CN=Default-First-Site-Name,CN=Sites,{CONFIG_DN}"
DIRECTORY_SERVICE_DN = f"CN=Directory Service,CN=Windows NT,CN=Services,{CONFIG_DN}"

ODD_OU = f"OU=Ödd Ünits,{BASE_DN}"
DEEP_OU = f"OU=0{'long' * 15},{ODD_OU}"
"""DNs below it outgrow an LMDB key."""
NEST_OU = f"OU=Nest,{BASE_DN}"
HIDDEN_OU = f"OU=Hidden,{BASE_DN}"
"""RESTRICTED may not list its children. Its grandchildren still show."""
DENIED_OU = f"OU=Denied,{BASE_DN}"
"""RESTRICTED may not read DENIED_ATTRIBUTES below it."""
DENIED_ATTRIBUTES = ("mail", "telephoneNumber", "uidNumber", "userAccountControl", "memberOf")

RESTRICTED = "restricted"
KEYHOLDER = "keyholder"
"""May read confidential attributes below DENIED_OU."""
USERS = (READER, RESTRICTED, KEYHOLDER, "Administrator")

CONFIDENTIAL = "unixUserPassword"
CONFIDENTIAL_VALUE = "c0nf1dent1al-value"

GLOBAL, UNIVERSAL = dsdb.GTYPE_SECURITY_GLOBAL_GROUP, dsdb.GTYPE_SECURITY_UNIVERSAL_GROUP
LOCAL, DISTRIBUTION = dsdb.GTYPE_SECURITY_DOMAIN_LOCAL_GROUP, dsdb.GTYPE_DISTRIBUTION_GLOBAL_GROUP


def nested(name):
    return f"CN={name},{NEST_OU}"


def user_dn(name):
    return f"CN={name},CN=Users,{BASE_DN}"


def change(db, dn, attribute, values, flag=ldb.FLAG_MOD_REPLACE, controls=None):
    message = ldb.Message(ldb.Dn(db, dn))
    message[attribute] = ldb.MessageElement(values, flag, attribute)
    db.modify(message, controls)


def store_as_it_is(dc, dn, attribute, value):
    """Writes to the domain's own file, since Samba's modules would normalise the value."""
    path = f"{dc.sam_path}.d/{BASE_DN.upper()}.ldb"
    ldif = f"dn: {dn}\nchangetype: modify\nreplace: {attribute}\n{attribute}: {value}\n"
    subprocess.run(["ldbmodify", "-H", path], input=ldif, text=True, check=True)
    ldb_fast.reindex(dc.sam_path, dc.configfile)


def link(db, group, *members):
    change(db, group, "member", list(members), ldb.FLAG_MOD_ADD)


def unlink(db, group, *members):
    change(db, group, "member", list(members), ldb.FLAG_MOD_DELETE)


def add_ou(db, dn):
    db.add({"dn": dn, "objectClass": "organizationalUnit"})
    return dn


def add_user(db, dn, account, **attributes):
    db.add({"dn": dn, "objectClass": "user", "sAMAccountName": account, **attributes})
    return dn


def add_login(db, dn, account):
    password = f'"{USER_PASSWORD}"'.encode("utf-16-le")
    return add_user(db, dn, account, unicodePwd=password, userAccountControl=str(0x10200))


def add_group(db, dn, *members, kind=GLOBAL):
    db.add({"dn": dn, "objectClass": "group", "groupType": str(kind - 2**32 * (kind >= 2**31))})
    if members:
        link(db, dn, *members)
    return dn


def add_password_settings(db, dn, subject):
    numbers = {
        **dict.fromkeys(("PasswordSettingsPrecedence", "MinimumPasswordLength"), 5),
        **dict.fromkeys(("PasswordHistoryLength", "LockoutThreshold", "MinimumPasswordAge"), 0),
        **dict.fromkeys(("MaximumPasswordAge", "LockoutDuration"), -(10**14)),
        "LockoutObservationWindow": -(10**10),
        **dict.fromkeys(
            ("PasswordComplexityEnabled", "PasswordReversibleEncryptionEnabled"), "FALSE"
        ),
        "PSOAppliesTo": subject,
    }
    settings = {f"msDS-{name}": str(value) for name, value in numbers.items()}
    db.add({"dn": dn, "objectClass": "msDS-PasswordSettings", **settings})


def sid_of(db, dn):
    found = db.search(dn, ldb.SCOPE_BASE, attrs=["objectSid"])
    return str(ndr_unpack(security.dom_sid, found[0]["objectSid"][0]))


def schema_entry(db, name):
    attrs = ["schemaIDGUID", "attributeSecurityGUID", "searchFlags"]
    return db.search(SCHEMA_DN, ldb.SCOPE_ONELEVEL, f"(lDAPDisplayName={name})", attrs)[0]


def schema_guid(db, name, kind="schemaIDGUID"):
    return db.schema_format_value("objectGUID", schema_entry(db, name)[kind][0]).decode()


def add_aces(db, dn, aces):
    SDUtils(db).dacl_add_ace(dn, aces)


def fill(dc):
    PEOPLE.load(dc)
    dc.configure({"ldb:nosync": "yes"})
    db = dc.open()
    for name in (RESTRICTED, KEYHOLDER):
        add_login(db, user_dn(name), name)
    _add_odd_names(db)
    _add_groups(db)
    _add_guarded_units(db)
    _add_history(db)


def _add_odd_names(db):
    add_ou(db, ODD_OU)
    deep = add_ou(db, DEEP_OU)
    for level in range(1, 9):
        deep = add_ou(db, f"OU={level}{'long' * 15},{deep}")
    names = (
        *("Zoë Müller", "ΣΊΣΥΦΟΣ", "日本 太郎", "Straße", "Smith\\, John", "a\\+b", "\\#hash"),
        *("back\\\\slash", "two  spaces", "(star*)", "é a", "é b"),
    )
    for number, name in enumerate(names):
        text = name.replace("\\", "")
        attributes = {
            "displayName": f" {text}  ({number}) ",
            "sn": text,
            "givenName": text[::-1],
            "description": "x" * 600 + str(number % 3),
            "mail": f"odd{number}@Example.COM",
            "userPrincipalName": f"odd{number}@lab.example.com",
            "proxyAddresses": [f"smtp:z{number}@b.example", f"SMTP:a{number}@a.example"],
            "accountExpires": str((0, 2**63 - 1, 133 * 10**15, 150 * 10**15)[number % 4]),
            "uidNumber": str((0, -5, 2**31 - 1, 7)[number % 4]),
            "thumbnailPhoto": b"\0\xff" * (number * 400 + 1),
        }
        add_user(
            db, f"CN={name},{deep if number % 3 == 0 else ODD_OU}", f"odd{number}", **attributes
        )
    db.add({"dn": f"CN=A contact,{ODD_OU}", "objectClass": "contact", "mail": "c@example.com"})
    db.add({"dn": f"CN=inet,{ODD_OU}", "objectClass": "inetOrgPerson", "sAMAccountName": "inet"})
    db.newcomputer("station", computerou=ODD_OU.removesuffix(f",{BASE_DN}"))


def _add_groups(db):
    add_ou(db, NEST_OU)
    ann, bob, cy, dee = (add_user(db, nested(name), name) for name in ("ann", "bob", "cy", "dee"))
    # A diamond under a chain of every group type.
    left, right = add_group(db, nested("left"), ann), add_group(db, nested("right"), ann, bob)
    middle = add_group(db, nested("middle"), right, left)
    universal = add_group(db, nested("universal"), middle, kind=UNIVERSAL)
    add_group(db, nested("local"), universal, user_dn(RESTRICTED), kind=LOCAL)
    link(db, f"CN=Print Operators,CN=Builtin,{BASE_DN}", universal)
    # A distribution group cuts tokens short, but not chains.
    mailing = add_group(db, nested("mailing"), bob, left, kind=DISTRIBUTION)
    add_group(db, nested("behind mailing"), mailing)
    ring = [add_group(db, nested(f"ring{number}")) for number in range(3)]
    for number, group in enumerate(ring):
        link(db, group, ring[number - 1])
    link(db, ring[0], cy, ann)
    link(db, add_group(db, nested("narcissus"), cy), nested("narcissus"))
    # dee is in "primary" by primaryGroupID alone.
    primary = add_group(db, nested("primary"), dee)
    add_group(db, nested("above primary"), primary, kind=UNIVERSAL)
    change(db, dee, "primaryGroupID", sid_of(db, primary).rpartition("-")[2])
    link(db, nested("local"), "<SID=S-1-5-21-1-2-3-1234>")

    for subordinate, manager in ((ann, bob), (bob, cy), (cy, ann), (dee, bob)):
        change(db, subordinate, "manager", manager)
    # Links that cross partitions, in both directions.
    link(db, left, SITE_DN)
    change(db, SITE_DN, "managedBy", middle)
    change(db, middle, "managedBy", dee)

    policy = f"CN=strict,CN=Password Settings Container,CN=System,{BASE_DN}"
    add_password_settings(db, policy, middle)


def _add_guarded_units(db):
    restricted, keyholder = (sid_of(db, user_dn(name)) for name in (RESTRICTED, KEYHOLDER))
    add_aces(db, add_ou(db, HIDDEN_OU), f"(D;;LC;;;{restricted})")
    denials = (f"(OD;CI;RP;{schema_guid(db, name)};;{restricted})" for name in DENIED_ATTRIBUTES)
    add_ou(db, DENIED_OU)
    inner = add_ou(db, f"OU=Inner,{HIDDEN_OU}")
    add_aces(db, DENIED_OU, f"(OA;CI;CR;{schema_guid(db, CONFIDENTIAL)};;{keyholder})")
    denials = "".join(denials)
    for number, parent in enumerate([HIDDEN_OU, inner, DENIED_OU] * 3):
        attributes = {
            "mail": f"guarded{number}@example.com",
            "telephoneNumber": f"+1 555 99{number}",
            "uidNumber": str(900 + number),
            "displayName": f"Guarded {number}",
            "userAccountControl": str(544 + 2 * (number % 2)),
            CONFIDENTIAL: f"{CONFIDENTIAL_VALUE}-{number}",
        }
        dn = add_user(db, f"CN=guarded{number},{parent}", f"guarded{number}", **attributes)
        link(db, nested("right"), dn)
        if parent == DENIED_OU:
            # An inherited denial would lose to the grants in a user's default descriptor.
            add_aces(db, dn, denials)

    # For RESTRICTED, "beyond" is reached only through a hidden group, "beyond mute" only
    # through one whose links are unreadable, and "both ways" through an open one as well.
    eve = add_user(db, nested("eve"), "eve")
    secret = add_group(db, f"CN=secret,{HIDDEN_OU}", eve)
    mute = add_group(db, nested("mute"), eve)
    for name in ("member", "memberOf"):
        add_aces(db, mute, f"(OD;;RP;{schema_guid(db, name)};;{restricted})")
    add_group(db, nested("beyond"), secret)
    add_group(db, nested("beyond mute"), mute)
    add_group(db, nested("both ways"), secret, add_group(db, nested("open"), eve))


def _add_history(db):
    """Leaves removed links, tombstones, and a one-way link whose text is out of date."""
    ann, bob = nested("ann"), nested("bob")
    former = add_group(db, nested("former"), ann, bob)
    unlink(db, former, ann)
    emptied = add_group(db, nested("emptied"), bob)
    unlink(db, emptied, bob)
    gone = add_user(db, nested("gone"), "gone", mail="gone@example.com")
    link(db, former, gone)
    moved = add_user(db, nested("before move"), "moved")
    link(db, former, moved)
    change(db, ann, "seeAlso", [moved, gone, bob])
    db.rename(moved, f"CN=after move,{ODD_OU}")
    db.delete(gone)
    db.delete(add_group(db, nested("gone group"), ann))
