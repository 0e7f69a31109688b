# SPDX-License-Identifier: LGPL-3.0-or-later
"""A server's own lookups are remembered, until anything that was read for them changes.

tests/compare/test_logons.py has the same on a running DC.
"""

import ctypes

import ldb
import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from support import awkward, schemas, seeds
from support.answers import BASE, ONE, SUB, Search
from support.awkward import CONFIG_DN, NEST_OU, SITE_DN, change, nested
from support.callers import LdbCaller
from support.dc_writes import connect_and_change, write_at_random
from support.identities import identities, identity
from support.pair import NARROW, dc_pair

RECALLED = "remembered_searches"
LEVELS = {"full": (), "narrow": (NARROW,)}
ANN, BOB = nested("ann"), nested("bob")
SECURITY_GROUP = "(&(objectClass=group)(groupType:1.2.840.113556.1.4.803:=2147483648))"
EXTENDED = ("extended_dn:1:1",)
_SERVER = b"winbindd"


@pytest.fixture(autouse=True)
def program():
    """The plug-in knows a server by its name, when it first opens a database."""
    name = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "program_invocation_short_name")
    own = name.value
    name.value = ctypes.cast(_SERVER, ctypes.c_void_p).value
    yield name
    name.value = own


@pytest.fixture(params=LEVELS)
def level(request):
    return LEVELS[request.param]


def system_pair(dc, options=()):
    pair = dc_pair(dc, options=options)
    pair.only_narrows, pair.compares_error_text = False, True
    return pair


def is_recalled(pair, search):
    with pair.counting() as grown:
        pair.check(search)
    return bool(grown[RECALLED])


def learn(pair, search):
    pair.check_all([search] * 2)
    return pair.check(search, RECALLED)


def by_name(name, *attrs):
    return Search(BASE_DN, SUB, f"(&(objectClass=user)(sAMAccountName={name}))", attrs)


def lookups(pair, rng):
    """Of each kind that Samba makes, and some that find nothing."""
    everyone = identities(pair.stock.db, BASE_DN, SUB, "(|(objectClass=user)(objectClass=group))")
    attrs = ("memberOf", "groupType", "mail", "manager", "seeAlso", "distinguishedName", "member")
    searches = [
        Search(NEST_OU, ONE, attrs=("cn", "description")),
        Search(BASE_DN, SUB, "(objectClass=organizationalUnit)", ("ou",)),
        Search(BASE_DN, SUB, "(&(objectClass=user)(mail=mat))", ("sn",)),
        Search(BASE_DN, SUB, "(uidNumber=77)", ("mail",)),
        Search(BASE_DN, SUB, "(|(uidNumber=0)(sn=mat))", ()),
        Search(f"CN=nobody,{NEST_OU}", BASE, attrs=()),
        Search("<SID=S-1-5-21-1-2-3-4>", BASE, attrs=()),
    ]
    for each in rng.sample(everyone, 25):
        controls = rng.choice(((), EXTENDED, ("extended_dn:1:0",), ("show_recycled:1",)))
        base = rng.choice((each.dn, each.by_guid, each.by_sid if each.sid else each.dn))
        expression = rng.choice(("(objectClass=*)", SECURITY_GROUP))
        searches.append(Search(base, BASE, expression, tuple(rng.sample(attrs, 4)), controls))
        searches.append(Search(BASE_DN, SUB, f"(member={each.by_guid})", ("cn",), controls))
    return [search.but(for_stock=True) for search in searches]


@pytest.mark.parametrize("backend", seeds.cases("tdb", "mdb"))
def test_random_writes(backend, level, own_dc, rng):
    dc = own_dc(backend)
    pair, writer = system_pair(dc, level), dc_pair(dc).fast.db
    searches = lookups(pair, rng)
    for _ in seeds.rounds(4):
        pair.check_all(searches * 2)
        write_at_random(rng, rng.choice((writer, pair.fast.db)))
    pair.check_all(searches)
    assert pair.grown[RECALLED] > pair.asked // 3


def test_only_what_was_read_counts(level, own_dc, other_process):
    dc = own_dc()
    pair = system_pair(dc, level)
    db, ann = pair.fast.db, identity(pair.stock.db, ANN)
    of_ann = [Search(base, BASE, attrs=("sn",)) for base in (ANN, ann.by_guid, ann.by_sid)]
    of_ann.append(by_name("ann", "sn"))
    others = [
        Search(SITE_DN, BASE, attrs=("cn", "objectCategory")),
        Search(BASE_DN, BASE, attrs=("maxPwdAge", "fSMORoleOwner")),
        Search(nested("dee dee"), BASE, attrs=()),
        by_name("deedee"),
    ]
    for search in of_ann + others:
        learn(pair, search)
    change(db, BOB, "logonCount", "7")
    awkward.add_user(db, nested("newcomer"), "newcomer")
    assert all(is_recalled(pair, search) for search in of_ann + others)

    other_process(connect_and_change, dc.sam_path, dc.configfile, ANN, "sn", "Changed")
    assert {pair.check(search).entries[0].text("sn") for search in of_ann} == {"Changed"}
    assert all(is_recalled(pair, search) for search in others)

    awkward.add_user(db, nested("dee dee"), "deedee")
    assert all(pair.check(search).entries for search in others)


def test_a_new_entry_joins_a_search_with_no_short_list(level, own_dc):
    pair = system_pair(own_dc(), level)
    searches = [
        Search(NEST_OU, ONE, attrs=()),
        Search(BASE_DN, SUB, "(objectClass=user)", ()),
        Search(BASE_DN, SUB, "(|(sn=joiner)(cn=ann))", ()),
        Search(BASE_DN, SUB, "(&(objectCategory=person)(!(sn=other)))", ()),
    ]
    before = [len(learn(pair, search).entries) for search in searches]
    awkward.add_user(pair.fast.db, nested("joiner"), "joiner", sn="joiner")
    assert [len(pair.check(search).entries) - 1 for search in searches] == before


def test_the_target_of_a_one_way_link(level, own_dc):
    pair = system_pair(own_dc(), level)
    db, search = pair.fast.db, Search(ANN, BASE, attrs=("seeAlso",))
    awkward.add_user(db, nested("target"), "target")
    change(db, ANN, "seeAlso", nested("target"))
    learn(pair, search)
    db.rename(nested("target"), nested("moved"))
    assert learn(pair, search).entries[0].text("seeAlso") == nested("moved")


def test_searches_that_differ_in_one_part(level, own_dc):
    pair = system_pair(own_dc(), level)
    first = Search(NEST_OU, SUB, "(&(cn=ann)(!(sn=x)))", ("cn", "memberOf"))
    searches = [
        *(first.but(base=base) for base in (NEST_OU, NEST_OU.upper(), BASE_DN, CONFIG_DN)),
        *(first.but(scope=scope) for scope in (BASE, ONE)),
        *(first.but(attrs=attrs) for attrs in (("cn",), ("CN", "memberOf"), ())),
        *(first.but(filter=text) for text in ("(|(cn=ann)(!(sn=x)))", "(&(cn=ann)(sn=x))")),
        *(first.but(filter=f"(groupType:1.2.840.113556.1.4.{n}:=6)") for n in (803, 804)),
        *(first.but(controls=(f"extended_dn:1:{form}",)) for form in (0, 1)),
        *(first.but(base=BASE_DN, controls=(f"search_options:1:{n}",)) for n in (0, 1, 2)),
        first.but(base=BASE_DN, controls=("domain_scope:1",)),
    ]
    assert any(learn(pair, search).referrals for search in searches)
    for search in searches:
        learn(pair, search)
    pair.check_all(searches, RECALLED)


def test_what_is_never_remembered(own_dc):
    dc = own_dc()
    pair = system_pair(dc)
    plain = Search(ANN, BASE, attrs=("cn",), for_stock=True)
    learn(pair, plain)
    names = (
        *("*", "unicodePwd", "userPassword", awkward.CONFIDENTIAL, "tokenGroups", "unheardOf"),
        *("msDS-User-Account-Control-Computed", "allowedAttributes", "member;range=0-1"),
    )
    searches = [
        *(plain.but(attrs=("cn", name)) for name in names),
        *(plain.but(filter=text) for text in ("(unicodePwd=*)", "(anr=ann)")),
        plain.but(filter=f"(memberOf:1.2.840.113556.1.4.1941:={BOB})"),
        plain.but(attrs=None),
        plain.but(controls=("sd_flags:1:4",)),
        plain.but(controls=("reveal_internals:0",)),
        plain.but(page_size=5),
        plain.but(base="", attrs=("dnsHostName",)),
        plain.but(base="@ROOTDSE"),
    ]
    for search in searches:
        assert not any(is_recalled(pair, search) for _ in range(3)), str(search)

    pair.fast.untrusted = pair.stock.untrusted = True
    others = [pair, dc_pair(dc, "Administrator", untrusted=False)]
    others.append(system_pair(dc, ["ldb_fast:skip modules=recall"]))
    for other in others:
        assert not any(is_recalled(other, plain) for _ in range(3)), other.label


def test_a_tool_remembers_nothing(own_dc, program):
    program.value = ctypes.cast(b"samba-tool", ctypes.c_void_p).value
    pair = system_pair(own_dc())
    assert not any(is_recalled(pair, Search(ANN, BASE, attrs=("cn",))) for _ in range(3))


def test_transactions(own_dc):
    dc = own_dc()
    pair, other = system_pair(dc), system_pair(dc)
    search = Search(ANN, BASE, attrs=("sn",))
    committed = learn(pair, search).entries
    # The contexts of one process share a tdb file's transaction.
    for writer in (pair, other):
        writer.fast.db.transaction_start()
        change(writer.fast.db, ANN, "sn", "Uncommitted")
        with pair.counting() as grown:
            assert {pair.fast.ask(search).entries[0].text("sn") for _ in range(3)} == {
                "Uncommitted"
            }
        writer.fast.db.transaction_cancel()
        assert not grown[RECALLED]
        assert pair.check(search, RECALLED).entries == committed


def test_a_rebuilt_store_and_a_write_without_the_plugin(own_dc):
    dc = own_dc()
    pair = system_pair(dc)
    search = Search(ANN, BASE, attrs=("sn",), for_stock=True)
    for name in ("first", "second"):
        learn(pair, search)
        change(pair.stock.db, ANN, "sn", name)
        # Ann's id and version are now those that she had in the last store.
        if name == "first":
            assert not any(is_recalled(pair, search) for _ in range(3))
        ldb_fast.reindex(dc.sam_path, dc.configfile)
        assert pair.check(search).entries[0].text("sn") == name


def test_an_attribute_that_becomes_confidential(own_dc):
    dc = own_dc(settings=schemas.ALLOWED)
    pair = system_pair(dc)
    search = Search(ANN, BASE, attrs=("carLicense",), for_stock=True)
    learn(pair, search)
    schemas.set_flags(pair.fast.db, "carLicense", 128)
    ldb_fast.reindex(dc.sam_path, dc.configfile, if_needed=True)
    assert not any(is_recalled(pair, search) for _ in range(3))


def test_a_caller_may_edit_its_answer(own_dc):
    pair = system_pair(own_dc())
    search = Search(ANN, BASE, attrs=("cn", "memberOf"), controls=EXTENDED)
    for _ in range(4):
        (message,) = pair.fast.db.search(
            ANN, BASE, "(objectClass=*)", ["cn", "memberOf"], [*EXTENDED]
        )
        message.dn.remove_base_components(2)
        message["cn"] = ldb.MessageElement("other", 0, "cn")
        del message["memberOf"]
    pair.check(search, RECALLED)


def test_a_context_that_is_full_starts_afresh(own_dc):
    pair = system_pair(own_dc())
    first = Search(ANN, BASE, attrs=("cn",))
    learn(pair, first)
    for number in range(30):
        for _ in range(2):
            pair.fast.db.search(BASE_DN, SUB, f"(!(cn={number}))", ["cn", "objectClass"])
    assert not is_recalled(pair, first)
    too_large = Search(awkward.SCHEMA_DN, SUB, attrs=("cn",))
    assert not any(is_recalled(pair, too_large) for _ in range(3))


def test_a_check_compares_what_is_remembered(own_dc):
    dc = own_dc()
    db = ldb_fast.connect(dc.sam_path, dc.configfile, options=["ldb_fast:check sample=1"])
    before = ldb_fast.counters(db)
    for _ in range(4):
        assert LdbCaller(db).ask(by_name("ann", "memberOf")).entries
    after = ldb_fast.counters(db)
    assert after[RECALLED] > before[RECALLED] and after["checks"] >= before["checks"] + 4
    assert after["mismatches"] == 0
