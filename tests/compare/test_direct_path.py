# SPDX-License-Identifier: LGPL-3.0-or-later
"""What the direct path does in place of Samba's modules: bases, DN values, referrals and pages."""

import itertools
import uuid

import ldb
import pytest
import samba

from ldb_fast.lab.dc import BASE_DN
from support import awkward, seeds
from support.answers import BASE, ONE, SUB, Search
from support.awkward import CONFIG_DN, HIDDEN_OU, ODD_OU, RESTRICTED, SCHEMA_DN, SITE_DN, nested
from support.identities import Identity, identities, identity
from support.pair import dc_pair, enabled

DIRECT = ("direct_searches", "routed_searches")
FORMS = ((), ("extended_dn:1:0",), ("extended_dn:1:1",))
DELETED, RECYCLED = ("show_deleted:1",), ("show_recycled:1",)
CALLERS = {
    "system": {},
    "trusted": {"user": RESTRICTED, "untrusted": False},
    "restricted": {"user": RESTRICTED},
    "administrator": {"user": "Administrator"},
}

LINKS_OU = f"OU=Links,{BASE_DN}"
HOLDER, CLUB = f"CN=holder,{LINKS_OU}", f"CN=club,{LINKS_OU}"
TARGETS = (
    *("plain", "Zoë", "日本", "a\\, b", "a\\+b", "\\#c", "x\\<y\\>z", "p\\;q", "e\\3Df", 'q\\"r'),
    *("renamed", "recased", "deleted", "missing", "removed"),
)
ONE_WAY = ("seeAlso", "otherWellKnownObjects")
# The class user does not allow it.
HIDDEN_BACKLINK = "msTSPrimaryDesktopBL"
DN_VALUED = (
    *(*ONE_WAY, "member", "memberOf", "manager", "directReports", "msDS-RevealedUsers"),
    *("msDS-RevealedDSAs", "msDS-RevealedList", "objectCategory", "distinguishedName"),
    *("lastKnownParent", "msTSPrimaryDesktop", HIDDEN_BACKLINK),
)
NOBODY = Identity(
    f"CN=nobody,{BASE_DN}", uuid.UUID(int=1).bytes, bytes([1, 1, *[0] * 5, 9, *[7] * 4])
)


def target(name):
    return f"CN={name},{LINKS_OU}"


def add_links(db):
    """HOLDER and CLUB name each target in every kind of attribute. Then some targets change."""
    db.transaction_start()
    awkward.add_ou(db, LINKS_OU)
    dns = [awkward.add_user(db, target(name), f"t{n}") for n, name in enumerate(TARGETS)]
    dns += [f"CN=guarded0,{HIDDEN_OU}", SITE_DN]
    binary = [f"B:32:{number:032X}:{dn}" for number, dn in enumerate(dns)]
    db.add({"dn": HOLDER, "objectClass": "computer", "seeAlso": dns, ONE_WAY[1]: binary})
    awkward.change(db, HOLDER, "msDS-RevealedUsers", binary)
    awkward.add_group(db, CLUB, *dns)
    for dn in dns[:-2]:
        awkward.change(db, dn, "manager", HOLDER)
    awkward.change(db, target("plain"), "seeAlso", target("deleted"))
    awkward.change(db, target("plain"), "msTSPrimaryDesktop", target("日本"))
    db.transaction_commit()

    db.transaction_start()
    db.rename(target("renamed"), f"CN=now\\, elsewhere,{ODD_OU}")
    db.rename(target("recased"), target("ReCased"))
    awkward.unlink(db, CLUB, target("removed"))
    removed = [value for value in binary if value.endswith(target("removed"))]
    awkward.change(db, HOLDER, "msDS-RevealedUsers", removed, ldb.FLAG_MOD_DELETE)
    db.delete(target("deleted"))
    missing = identity(db, target("missing"))
    db.delete(missing.dn)
    # As the expunging of tombstones does.
    db.delete(missing.by_guid, [*RECYCLED, "relax:0"])
    db.transaction_commit()


@pytest.fixture(scope="module")
def dc(copy_dc_for_module, awkward_template):
    dc = enabled(copy_dc_for_module(awkward_template()))
    add_links(db := dc_pair(dc).fast.db)
    # The schema's one DN+string attribute is not for writing.
    plain = identity(db, target("plain"))
    value = f"S:5:a:b;c:{plain.by_guid};{plain.by_sid};{plain.dn}"
    awkward.store_as_it_is(dc, HOLDER, "msDS-RevealedList", value)
    return dc


@pytest.fixture(scope="module")
def system(dc):
    return dc_pair(dc)


@pytest.fixture(scope="module", params=CALLERS)
def pair(request, dc):
    pair = dc_pair(dc, **CALLERS[request.param])
    pair.compares_error_text = True
    return pair


def test_bases_by_guid_and_sid(pair, system, rng):
    db = system.stock.db
    living = identities(db, BASE_DN, SUB, "(!(isDeleted=TRUE))")
    corners = [BASE_DN, CONFIG_DN, SCHEMA_DN, SITE_DN, target("a\\, b"), target("日本")]
    corners += [f"CN=guarded0,{HIDDEN_OU}", f"CN=guarded2,{awkward.DENIED_OU}"]
    chosen = [identity(db, dn) for dn in corners] + [rng.choice(living) for _ in seeds.rounds(8)]
    for entry in chosen:
        for base in entry.in_one_way() + entry.in_several_ways():
            attrs = rng.choice((None, (), ("mail", "memberOf"), ("distinguishedName", "objectSid")))
            controls = rng.choice(FORMS) + rng.choice(((), (), RECYCLED))
            scope = BASE if entry.dn in corners[:3] else rng.choice((BASE, BASE, ONE, SUB))
            search = Search(base, scope, attrs=attrs, controls=controls)
            # Samba refuses a client that names its base in several ways.
            is_taken = not pair.fast.untrusted or base in entry.in_one_way()
            pair.check(search, *DIRECT[: is_taken + (is_taken and not pair.fast.untrusted)])
    assert pair.check(Search(identity(db, HOLDER).by_sid, BASE), *DIRECT).dns == [HOLDER]


def test_bases_that_disagree_with_themselves(pair, system):
    ann, bob = (identity(system.stock.db, nested(name)) for name in ("ann", "bob"))
    for guid, sid, text in itertools.product((ann, NOBODY), (bob, NOBODY), ("", f";{CLUB}")):
        for parts in ([guid.by_guid], [sid.by_sid], [guid.by_guid, sid.by_sid]):
            search = Search(";".join(parts) + text, BASE, attrs=("cn",))
            pair.check(search, *DIRECT[: not pair.fast.untrusted])


def test_bases_that_are_missing_or_there_twice(pair):
    for scope, controls in itertools.product((BASE, ONE, SUB), (*FORMS, RECYCLED)):
        for base in (*NOBODY.in_one_way(), "<SID=S-1-5-11>"):
            found = pair.check(Search(base, scope, controls=controls), "direct_searches")
            assert found.code == ldb.ERR_NO_SUCH_OBJECT
        assert "Duplicate" in found.error
        pair.check(Search(NOBODY.dn, scope, controls=controls), "direct_searches")


def test_well_known_and_malformed_bases(pair):
    users, deleted = "a9d1ca15768811d1aded00c04fd8d5cd", "18e2ea80684f11d2b9aa00c04f79f805"
    bases = [f"<WKGUID={guid},{BASE_DN}>" for guid in (users, users.upper(), deleted, "0" * 32)]
    bases += [f"<WKGUID={users},{NOBODY.dn}>", f"<WKGUID={users}>", "<SID=S-2-5-32-544>"]
    for base, controls in itertools.product(bases, (*FORMS, DELETED, RECYCLED)):
        pair.check(Search(base, BASE, attrs=("cn",), controls=controls, for_stock=True))
    found = pair.check(Search(bases[0], BASE, for_stock=True), "routed_searches")
    assert found.dns == [f"CN=Users,{BASE_DN}"]


def test_empty_rdns(pair):
    for rdn in ("CN=", "CN= ", 'CN=""', "CN=\\20", "CN=a,CN=", "CN=,CN=Users"):
        for scope, attrs in itertools.product((BASE, SUB), ((), ("unicodePwd",))):
            found = pair.check(Search(f"{rdn},{BASE_DN}", scope, attrs=attrs, for_stock=True))
            assert not found.entries
    assert pair.check(Search(f"CN=,{BASE_DN}", BASE), "direct_searches").code != 0


def test_deleted_bases(pair, system):
    tombstones = identities(system.stock.db, BASE_DN, SUB, "(isDeleted=TRUE)")
    assert len(tombstones) >= 4
    for entry, form in zip(tombstones, itertools.cycle(FORMS)):
        for base in (*entry.in_one_way()[::3], entry.dn):
            search = Search(base, BASE, controls=form)
            assert not pair.check(search, "direct_searches").entries
            # Only Samba knows what show_deleted alone lets through.
            pair.check(search.but(controls=form + DELETED))
            for shown in (RECYCLED, DELETED + RECYCLED):
                found = pair.check(search.but(controls=form + shown), "direct_searches")
                assert found.entries or pair.fast.untrusted


def test_an_old_connection_follows_a_rename_and_a_delete(pair, system):
    db, name = system.fast.db, f"drifter {len(identities(system.stock.db, BASE_DN, SUB))}"
    guid = uuid.uuid4()
    by_guid = Search(f"<GUID={guid}>", BASE, attrs=("cn",))
    links = Search(target("Zoë"), BASE, attrs=("seeAlso",), controls=FORMS[2])

    def assert_seen_at(*dns):
        for base in entry.in_one_way():
            assert pair.check(by_guid.but(base=base), "direct_searches").dns == list(dns)
            pair.check(by_guid.but(base=base, controls=RECYCLED), "direct_searches")
        pair.check(links, *DIRECT)

    assert pair.check(by_guid, "direct_searches").code == ldb.ERR_NO_SUCH_OBJECT
    db.add({"dn": nested(name), "objectClass": "user", "objectGUID": guid.bytes_le}, ["relax:0"])
    entry = identity(system.stock.db, nested(name))
    awkward.change(db, links.base, "seeAlso", entry.dn)
    assert_seen_at(entry.dn)
    db.rename(entry.dn, moved := f"CN={name},{ODD_OU}")
    awkward.add_group(db, entry.dn)
    assert_seen_at(moved)
    db.delete(moved)
    assert_seen_at()


def test_dn_values_in_each_form(pair, rng):
    for form, shown in itertools.product(FORMS, ((), RECYCLED)):
        for attrs in (None, DN_VALUED, ("*", *DN_VALUED)):
            found = pair.check(Search(LINKS_OU, SUB, attrs=attrs, controls=form + shown), *DIRECT)
            assert len(found.entries) > 10
    for _ in seeds.rounds(25):
        names = (
            *DN_VALUED,
            "objectGUID",
            "objectSid",
            "OBJECTSID",
            "cn",
            "*",
            "dn",
            "canonicalName",
        )
        attrs = tuple(rng.choices(names, k=rng.randrange(5)))
        base = rng.choice((LINKS_OU, LINKS_OU, awkward.NEST_OU, ODD_OU, SITE_DN))
        pair.check(Search(base, SUB, attrs=attrs, controls=rng.choice(FORMS)), *DIRECT)


def test_the_links_are_as_odd_as_they_should_be(system):
    (holder,), (club,) = (system.check(Search(dn, BASE), *DIRECT).entries for dn in (HOLDER, CLUB))
    for name in ONE_WAY:
        text = b"\n".join(holder.values(name))
        assert b"elsewhere" in text and b"ReCased" in text and b"deleted\\0ADEL" in text
        assert b"missing" not in text
    assert holder.text("msDS-RevealedList") == f"S:5:a:b;c:{target('plain')}"
    assert len(club.values("member")) == len(TARGETS) + 2 - 3
    assert len(holder.values("msDS-RevealedUsers")) < len(TARGETS) + 2


def test_a_backlink_that_the_class_does_not_allow(pair):
    """From Samba 4.19, it is shown only to a caller who names it."""
    is_hidden = int(samba.version.split(".")[1]) >= 19
    for form in FORMS:
        for attrs in (None, ("*",), (HIDDEN_BACKLINK.lower(),), ("*", HIDDEN_BACKLINK)):
            search = Search(target("日本"), BASE, attrs=attrs, controls=form)
            (entry,) = pair.check(search, *DIRECT).entries
            is_shown = not is_hidden or attrs not in (None, ("*",))
            assert pair.fast.untrusted or bool(entry.values(HIDDEN_BACKLINK)) == is_shown


@pytest.mark.parametrize("form", FORMS, ids=["plain", "hex", "text"])
def test_the_values_that_samba_provisions(pair, form):
    expression = "(|(wellKnownObjects=*)(fSMORoleOwner=*)(nCName=*)(hasMasterNCs=*)(siteList=*))"
    for base in (BASE_DN, CONFIG_DN):
        assert pair.check(Search(base, SUB, expression, controls=form), *DIRECT).entries


def test_referrals(pair, system):
    narrow = "(|(cn=Sites)(cn=Users)(cn=Schema)(cn=Aggregate))"
    bases = [BASE_DN, BASE_DN.lower(), identity(system.stock.db, BASE_DN).by_guid]
    bases += [CONFIG_DN, SCHEMA_DN, LINKS_OU]
    quiet = (("domain_scope:1",), ("domain_scope:0",), ("search_options:1:1",))
    for base, scope in itertools.product(bases, (BASE, ONE, SUB)):
        search = Search(base, scope, narrow, ("cn",))
        for controls in ((), ("search_options:1:0",), FORMS[2], *quiet):
            found = pair.check(search.but(controls=controls), *DIRECT)
            has_partitions_below = scope != BASE and base not in (SCHEMA_DN, LINKS_OU)
            assert bool(found.referrals) == (has_partitions_below and controls not in quiet)
        for options in (2, 3):
            pair.check(search.but(controls=(f"search_options:1:{options}",)), "direct_searches")


def test_pages_that_are_short_full_and_overfull(pair, rng):
    searches = (
        Search(BASE_DN, SUB, "(sAMAccountName=guarded*)"),
        Search(LINKS_OU, ONE),
        Search(HOLDER, BASE),
        Search(BASE_DN, SUB, "(cn=nobody)"),
    )
    lists = (None, (), DN_VALUED, ("mail", "canonicalName", "parentGUID"), ("objectGUID", "cn"))
    for bare, _ in itertools.product(searches, seeds.rounds(2)):
        search = bare.but(attrs=rng.choice(lists), controls=rng.choice((*FORMS, RECYCLED)))
        hits = len(pair.check(search).entries)
        for size in {max(1, hits - 1), max(1, hits), hits + 1, 1000}:
            with pair.counting() as grown:
                pair.check(search.but(page_size=size), *DIRECT)
            assert bool(grown["paged_batches"]) == (hits >= size), (str(search), size, grown)
    for base in (NOBODY.dn, NOBODY.by_guid, f"CN=guarded0,{HIDDEN_OU}"):
        pair.check(Search(base, BASE, page_size=5))


def test_what_replication_reads(system):
    """GetNCChanges reads each entry by its GUID, with the links that were removed."""
    controls = ("extended_dn:1:1", *RECYCLED, "reveal_internals:0")
    attrs = ("*", "nTSecurityDescriptor", "parentGUID", "replPropertyMetaData", "unicodePwd")

    def read(entry):
        search = Search(entry.by_guid, BASE, attrs=attrs, controls=controls)
        return system.check(search, "direct_searches").entries

    assert all(map(read, identities(system.stock.db, LINKS_OU, SUB, "(objectClass=*)")))
    assert not read(NOBODY)
    for dn, attribute in ((CLUB, "member"), (HOLDER, "msDS-RevealedUsers")):
        (entry,) = read(identity(system.stock.db, dn))
        assert any(b"<RMD_FLAGS=1>" in value for value in entry.values(attribute))
