# SPDX-License-Identifier: LGPL-3.0-or-later
"""Random searches for a DC, built from the names and values that it holds."""

import uuid

from samba.dcerpc import security
from samba.ndr import ndr_pack, ndr_unpack

from ldb_fast.lab.dc import BASE_DN

from . import awkward, filters
from .answers import BASE, ONE, SUB, Search
from .callers import LdbCaller
from .filters import Term, equals, escape, recase

TEXT = (
    *("cn", "name", "ou", "sn", "givenName", "displayName", "mail", "proxyAddresses"),
    *("otherMailbox", "description", "sAMAccountName", "userPrincipalName", "telephoneNumber"),
    "servicePrincipalName",
)
NUMBERS = (
    *("uidNumber", "userAccountControl", "groupType", "primaryGroupID", "sAMAccountType"),
    *("instanceType", "systemFlags", "uSNChanged", "uSNCreated", "accountExpires", "pwdLastSet"),
)
BOOLEANS = ("isDeleted", "isRecycled", "isCriticalSystemObject", "showInAdvancedViewOnly")
LINKS = (
    *("member", "member", "memberOf", "memberOf", "manager", "directReports", "managedBy"),
    *("managedObjects", "seeAlso", "objectCategory", "lastKnownParent"),
)
CLASSES = ("user", "person", "group", "computer", "contact", "organizationalUnit", "container")

PLANNED = (
    *("canonicalName", "parentGUID", "primaryGroupToken", "createTimeStamp", "modifyTimeStamp"),
    "structuralObjectClass",
)
"""Constructed attributes that ldb-fast's operational module builds, with TOKENS."""
TOKENS = ("tokenGroups", "tokenGroupsNoGCAcceptable", "tokenGroupsGlobalAndUniversal")
LEFT_TO_SAMBA = (
    *("subSchemaSubEntry", "msDS-isRODC", "msDS-KeyVersionNumber", "msDS-ResultantPSO"),
    *("msDS-User-Account-Control-Computed", "msDS-UserPasswordExpiryTimeComputed"),
    "sDRightsEffective",
)
SOURCES = (
    *("whenCreated", "whenChanged", "objectClass", "objectSid", "objectGUID", "primaryGroupID"),
    *("instanceType", "nTSecurityDescriptor", "replPropertyMetaData"),
)
SECRETS = ("unicodePwd", "supplementalCredentials", "ntPwdHistory", awkward.CONFIDENTIAL)
CN_OID, GROUP_OID = "2.5.4.3", "1.2.840.113556.1.5.8"
_UNUSUAL = (
    *("*", "*", "+", "1.1", "dn", "distinguishedName", "noSuchAttribute", CN_OID),
    *("userCertificate;binary", "thumbnailPhoto", "member;range=0-1", "member;range=1-*"),
    *("wellKnownObjects", "memberOf;range=0-0"),
)

# Sorting is compared only on ASCII values: stock's order of others depends on its input order.
SORTABLE = ("sAMAccountName", "mail", "uidNumber", "uSNCreated", "telephoneNumber")
_CONTROLS = (
    *("extended_dn:1:0", "extended_dn:1:1", "show_deleted:1", "show_recycled:1", "sd_flags:1:4"),
    *("sd_flags:1:7", "sd_flags:1:15", "domain_scope:1", "show_deactivated_link:0"),
    *("reveal_internals:0", "search_options:1:1"),
)
PHANTOM_ROOT = "search_options:1:2"


class Searches:
    """Draws searches that are likely to match something. Make a new one after writes."""

    def __init__(self, rng, db, root=BASE_DN, wire=False):
        """`wire` leaves out what an LDAP client cannot send."""
        self.rng = rng
        self.root = root
        self.wire = wire
        everything = Search(root, controls=("show_deleted:1",))
        # Sorted by a number that provisioning repeats, since GUIDs differ from run to run.
        found = LdbCaller(db).ask(everything).entries
        self.entries = sorted(found, key=lambda entry: (int(entry.text("uSNCreated")), entry.dn))
        self.living = [entry for entry in self.entries if not entry.values("isDeleted")]
        parents = {_parent(entry.dn) for entry in self.living}
        self.parents = [entry for entry in self.living if entry.dn in parents]
        self._holders = {}

    def search(self):
        rng = self.rng
        scope = rng.choice((BASE, BASE, ONE, SUB, SUB, SUB, SUB))
        base, for_stock = self.base(scope)
        tree = filters.random_tree(rng, self.term, 1 if scope == BASE else 3)
        if rng.random() < (0.5 if scope == BASE else 0.03):
            tree = Term("(objectClass=*)")
        elif rng.random() < 0.2:
            tree = filters.all_of(f"(objectClass={rng.choice(CLASSES)})", tree)
        search = Search(base, scope, tree, self.attrs(scope), self.controls(), for_stock=for_stock)
        if rng.random() < 0.08:
            search = self.sorted(search)
        if rng.random() < 0.08:
            search = paged(search, rng.choice((3, 20, 1000)))
        return search

    def base(self, scope):
        """Returns a base, and whether stock may be the one to search from it."""
        rng = self.rng
        roll = rng.random()
        if scope != BASE and roll < 0.5:
            return self.root, False
        entry = self._recent(self.living if scope == BASE or roll < 0.55 else self.parents)
        if roll < 0.88:
            dn = entry.dn if rng.random() < 0.8 or "\\" in entry.dn else recase(rng, entry.dn)
            return dn, "\\" in dn
        if roll < 0.95:
            return self._spelling(entry), "\\" in entry.dn
        others = (
            *(
                f"CN=nobody,{entry.dn}",
                entry.dn.replace(",DC", ", DC"),
                f"<GUID={uuid.UUID(int=1)}>",
            ),
            *(rng.choice(self.entries).dn, f"CN=Deleted Objects,{BASE_DN}", "DC=elsewhere"),
        )
        return rng.choice(others), True

    def attrs(self, scope):
        rng = self.rng
        if rng.random() < 0.12:
            return None
        kinds = [TEXT, TEXT, NUMBERS, LINKS, SOURCES, _UNUSUAL, PLANNED]
        if rng.random() < 0.15:
            kinds += [SECRETS, LEFT_TO_SAMBA, TOKENS if scope == BASE else SECRETS]
        count = rng.choice((0, 1, 1, 2, 3, 5, 9))
        return tuple(recase(rng, rng.choice(rng.choice(kinds))) for _ in range(count))

    def controls(self):
        rng = self.rng
        chosen = rng.sample(_CONTROLS, rng.choice((0, 0, 0, 0, 1, 1, 2)))
        if rng.random() < 0.02:
            chosen.append(PHANTOM_ROOT)
        by_name = {control.partition(":")[0]: control for control in chosen}
        if self.wire:
            by_name.pop("reveal_internals", None)
        return tuple(by_name.values())

    def sorted(self, search):
        key = self.rng.choice(SORTABLE)
        control = f"server_sort:1:{self.rng.randint(0, 1)}:{key}"
        attrs = None if search.attrs is None else (*search.attrs, key)
        return search.but(attrs=attrs, controls=(*search.controls, control))

    def term(self):
        kinds = {
            self.text_term: 30,
            self.number_term: 16,
            self.link_term: 16,
            self.class_term: 10,
            self.identity_term: 7,
            self.time_term: 5,
            self.anr_term: 5,
            self.boolean_term: 4,
            self.other_term: 3,
            self.long_or: 1,
            self.stock_term: 3,
        }
        return self.rng.choices(list(kinds), list(kinds.values()))[0]()

    def text_term(self):
        name = self.rng.choice(TEXT)
        value = self._value(name, b"nothing").decode()
        return Term(filters.text_term(self.rng, recase(self.rng, name), value))

    def number_term(self):
        name = self.rng.choice(NUMBERS)
        value = int(self._value(name, b"0"))
        if name == "groupType" and self.rng.random() < 0.3:
            value %= 2**32
        return Term(filters.number_term(self.rng, name, value))

    def time_term(self):
        rng = self.rng
        name = rng.choice(("whenChanged", "whenCreated", "createTimeStamp", "modifyTimeStamp"))
        held = self._value(rng.choice(("whenChanged", "whenCreated")), b"").decode()
        value = rng.choice((held, held, held, "19990101000000.0Z", "20991231235959.0Z"))
        return Term(f"({name}{rng.choice(('=', '>=', '>=', '<=', '<='))}{value})")

    def boolean_term(self):
        value = self.rng.choice(("TRUE", "TRUE", "FALSE", "*"))
        return Term(f"({self.rng.choice(BOOLEANS)}={value})")

    def class_term(self):
        rng = self.rng
        name = rng.choice(("objectClass", "objectClass", "objectCategory"))
        return Term(f"({recase(rng, name)}={recase(rng, rng.choice(CLASSES))})")

    def link_term(self):
        rng = self.rng
        name = rng.choice(LINKS)
        if rng.random() < 0.15:
            return Term(f"({name}=*)")
        held = self._value(name, BASE_DN.encode()).decode()
        # Any entry may be the target of a link that has since been removed.
        target = next((entry for entry in self.entries if entry.dn == held), None)
        if rng.random() < 0.3:
            target = self._recent(self.entries)
        if target is None:
            return Term(equals(name, held), for_stock="\\" in held)
        # Samba looks the target up first, with that DN as a base.
        return Term(equals(name, self._spelling(target)), for_stock="\\" in target.dn)

    def identity_term(self):
        name = self.rng.choice(("objectGUID", "objectSid"))
        value = self._value(name, ndr_pack(security.dom_sid("S-1-5-32-544")))
        as_text = _guid(value) if name == "objectGUID" else _sid(value)
        return Term(equals(name, self.rng.choice((value, as_text))))

    def anr_term(self):
        rng = self.rng
        name = rng.choice(("givenName", "sn", "displayName", "sAMAccountName", "name"))
        value = self._value(name, b"nothing").decode().strip()
        value = rng.choice((value, value[:2], value[:-1] or value, f"={value}", f"{value[:2]} S1"))
        return Term(equals("anr", recase(rng, value)), for_stock=value.endswith(" "))

    def other_term(self):
        names = ("noSuchAttribute", "distinguishedName", "objectGUID", "name", "objectSid")
        terms = (
            *(f"({name}=*)" for name in (*names, "userCertificate", "nTSecurityDescriptor")),
            *(
                "(noSuchAttribute=1)",
                "(wellKnownObjects=*)",
                f"({CN_OID}=user1*)",
                "(canonicalName=*)",
            ),
            f"(objectClass={GROUP_OID})",
            equals("distinguishedName", self.rng.choice(self.living).dn),
            *("(uidNumber=seven)", "(whenChanged>=yesterday)", "(cn=user1\\00x)"),
            *("(objectSid=S-1-x)", "(objectGUID=short)", "(member=nonsense)"),
            *("(isDeleted=maybe)", "(mail=\\ff*)", "(memberOf=*user1*)"),
        )
        return Term(self.rng.choice(terms))

    def long_or(self):
        name = self.rng.choice(("cn", "sAMAccountName"))
        values = [self._value(name, b"x") for _ in range(40)] + [f"no{n}" for n in range(200)]
        self.rng.shuffle(values)
        return filters.any_of(*(equals(name, value) for value in values))

    def stock_term(self):
        rng = self.rng
        dn = rng.choice(self.living).dn
        terms = (
            *(equals("dn", dn), "(distinguishedName=*user1*)", "(cn~=user1)", "(member=*user1*)"),
            *(f"(memberOf>={escape(dn)})", "(cn:1.2.3:=a)", f"(cn:{filters.BIT_AND}:=1)"),
            *("(unicodePwd=*)", "(supplementalCredentials=*)"),
            *(f"({awkward.CONFIDENTIAL}={value})" for value in ("*", "c0n*", "*-2")),
            *("(objectCategory=noSuchClass)", equals("seeAlso", f"CN=nobody,{BASE_DN}")),
            equals("wellKnownObjects", f"B:32:A9D1CA15768811D1ADED00C04FD8D5CD:CN=Users,{BASE_DN}"),
            str(filters.too_deep("(cn=user1)")),
        )
        return Term(rng.choice(terms), for_stock=True)

    def _recent(self, entries):
        """Picks an entry, more often one of ours than one from provisioning."""
        return entries[max(self.rng.randrange(len(entries)) for _ in range(3))]

    def _value(self, name, otherwise):
        if name not in self._holders:
            self._holders[name] = [entry for entry in self.entries if entry.values(name)]
        holders = self._holders[name]
        return self.rng.choice(self._recent(holders).values(name)) if holders else otherwise

    def _spelling(self, entry):
        dn = entry.dn
        forms = [dn, dn, dn if "\\" in dn else recase(self.rng, dn)]
        forms.append(f"<GUID={_guid(entry.values('objectGUID')[0])}>")
        forms += [f"<SID={_sid(sid)}>" for sid in entry.values("objectSid")]
        return self.rng.choice(forms)


def paged(search, size):
    """After a search that names anything by OID, stock's second page reads freed memory."""
    by_oid = any(oid in str(search) for oid in (CN_OID, GROUP_OID))
    return search.but(page_size=100_000 if size and by_oid else size)


def _parent(dn):
    return dn.replace("\\\\", "__").replace("\\,", "__").partition(",")[2]


def _guid(value):
    return str(uuid.UUID(bytes_le=value))


def _sid(value):
    return str(ndr_unpack(security.dom_sid, value))
