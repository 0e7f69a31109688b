# SPDX-License-Identifier: LGPL-3.0-or-later
"""A real DC, opened in this process: random searches, alone and between writes."""

import json

import ldb
import pytest

import ldb_fast
from ldb_fast import _native
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward, seeds
from support.answers import BASE, ONE, SUB, Search
from support.awkward import RESTRICTED
from support.chains import Chain, Oracle
from support.dc_searches import TOKENS, Searches
from support.dc_writes import write_at_random
from support.filters import all_of, any_of, equals
from support.health import assert_sound, cache_total
from support.pair import NO_REPAIR, dc_pair

# What shows that a module is at work, where it has a counter of its own.
MODULES = {
    "attr_prune": None,
    "scope_filter": None,
    "entry_cache": None,
    "operational": "operational_searches",
    "acl_memo": "acl_memo_searches",
    "paged": "paged_batches",
    "lazy_lock": "unlocked_searches",
    "direct": "direct_searches",
}


def searches_of(dc, rng, **arguments):
    return Searches(rng, dc.open(), **arguments)


@pytest.mark.parametrize("user", [None, *awkward.USERS])
def test_random_searches(user, shared_dc, rng):
    pair = dc_pair(shared_dc, user)
    searches = searches_of(shared_dc, rng)
    pair.check_all(
        searches.search() for _ in seeds.rounds(100 if user in (None, RESTRICTED) else 35)
    )
    pair.check(Search(BASE_DN, SUB, "(mail=*)", ("mail",), page_size=30))
    pair.assert_meaningful()
    for name in ("operational_searches", "paged_batches", "direct_searches", "routed_searches"):
        assert pair.grown[name], name
    assert bool(pair.grown["acl_memo_searches"]) == (user is not None)


def test_a_user_whose_requests_are_trusted(shared_dc, rng):
    """Samba's own services search like this, and aclread leaves them alone."""
    pair = dc_pair(shared_dc, RESTRICTED, untrusted=False)
    searches = searches_of(shared_dc, rng)
    pair.check_all(searches.search() for _ in seeds.rounds(60))
    assert len(pair.check(Search(awkward.DENIED_OU, SUB, "(mail=*)")).entries) == 3


@pytest.mark.parametrize("root", [awkward.CONFIG_DN, awkward.SCHEMA_DN], ids=["config", "schema"])
def test_the_other_partitions(root, shared_dc, rng):
    pair = dc_pair(shared_dc, READER)
    searches = searches_of(shared_dc, rng, root=root)
    for _ in seeds.rounds(25):
        narrow = all_of(searches.text_term(), any_of(searches.number_term(), searches.term()))
        pair.check(searches.search().but(filter=narrow))
    assert pair.check(Search(root, SUB, "(|(cn=Sites)(lDAPDisplayName=mail))")).entries


@pytest.mark.parametrize(("backend", "rounds"), [("tdb", 5), ("mdb", 2)])
def test_searches_between_writes(backend, rounds, own_dc, rng):
    dc = own_dc(backend)
    pairs = [dc_pair(dc, user) for user in (None, RESTRICTED, READER)]
    system = pairs[0]
    second = ldb_fast.connect(dc.sam_path, dc.configfile, options=[NO_REPAIR])
    everything = Search(BASE_DN, controls=("show_deleted:1", "extended_dn:1:1"))
    searches = Searches(rng, system.stock.db)
    written = 0
    for _ in seeds.rounds(rounds):
        written += write_at_random(rng, rng.choice((system.fast.db, second)))
        system.check(everything)
        # Names and values from before the writes find what an index failed to let go of.
        system.check_all(Search(BASE_DN, SUB, searches.text_term(), ()) for _ in range(4))
        searches = Searches(rng, system.stock.db)
        for pair in pairs:
            pair.check_all(searches.search() for _ in range(5))
    assert written >= rounds
    system.assert_meaningful()
    assert_sound(dc.sam_path, dc.configfile)


def compare_after_deleting(dc, rng):
    ann = awkward.nested("ann")
    searches = searches_of(dc, rng)
    for user in (None, "Administrator"):
        pair = dc_pair(dc, user)
        for control in ("show_deleted:1", "show_recycled:1", "domain_scope:1"):
            pair.check(Search(BASE_DN, SUB, "(|(member=*)(isDeleted=*))", None, (control,)))
        pair.check(Search(ann, BASE, attrs=TOKENS), "token_walks")
        # Stock gives up at a link to a deleted entry, as it does at a hidden one.
        assert Oracle(pair, dc_pair(dc)).check(
            Search(awkward.NEST_OU, SUB, Chain("member", ann), ())
        )
        pair.check_all(searches.search() for _ in seeds.rounds(10))
    assert_sound(dc.sam_path, dc.configfile)


def test_restoring_tombstones(own_dc, rng):
    dc = own_dc()
    pair = dc_pair(dc)
    db = pair.fast.db
    for name in ("middle", "bob"):
        dn = awkward.nested(name)
        (extended,) = pair.check(Search(dn, BASE, attrs=(), controls=("extended_dn:1:1",))).dns
        db.delete(dn)
        assert not pair.check(Search(BASE_DN, SUB, f"(cn={name})")).entries
        change = ldb.Message(ldb.Dn(db, extended.partition(";")[0]))
        change.add(ldb.MessageElement([], ldb.FLAG_MOD_DELETE, "isDeleted"))
        change.add(ldb.MessageElement(dn, ldb.FLAG_MOD_REPLACE, "distinguishedName"))
        db.modify(change, ["show_deleted:1"])
        assert pair.check(Search(BASE_DN, SUB, f"(cn={name})")).dns == [dn]
    compare_after_deleting(dc, rng)


def test_the_recycle_bin(own_dc, rng):
    """With it, a deleted entry keeps its attributes and its links."""
    dc = own_dc()
    feature = f"CN=Partitions,{awkward.CONFIG_DN}:766ddcd8-acd0-445e-f3b9-a7f9b6744f2a"
    awkward.change(dc_pair(dc).fast.db, "", "enableOptionalFeature", feature, ldb.FLAG_MOD_ADD)
    pair = dc_pair(dc)
    for name in ("middle", "bob"):
        pair.fast.db.delete(awkward.nested(name))
    assert pair.check(
        Search(BASE_DN, SUB, "(&(isDeleted=TRUE)(member=*))", (), ("show_deleted:1",))
    ).entries
    compare_after_deleting(dc, rng)


@pytest.mark.parametrize("cache", seeds.cases("cold", "128K", "0", quick=2))
def test_caches(cache, own_dc, rng):
    """The other tests run with a warm one."""
    dc = own_dc(settings={} if cache == "cold" else {"ldb_fast:cache size": cache})
    system, user = dc_pair(dc), dc_pair(dc, RESTRICTED)
    for _ in seeds.rounds(2):
        searches = Searches(rng, system.stock.db)
        for pair in (system, user) * 15:
            if cache == "cold":
                _native.call(pair.fast.db, "drop-cache")
            pair.check(searches.search())
        write_at_random(rng, system.fast.db)
    user.assert_meaningful()
    if cache == "0":
        assert cache_total(dc, "hits") == 0
    else:
        assert cache_total(dc, "misses") > 0
        assert cache == "cold" or cache_total(dc, "size") <= 3 * 128 * 1024


def test_a_warm_cache_is_used(shared_dc):
    pair = dc_pair(shared_dc, READER)
    search = Search(BASE_DN, SUB, "(mail=*)", ("mail",))
    pair.check(search)
    before = cache_total(shared_dc, "hits")
    found = pair.check(search)
    assert cache_total(shared_dc, "hits") - before >= len(found.entries) > 60


@pytest.mark.parametrize("module", MODULES)
def test_each_module_can_be_left_out(module, shared_dc, rng):
    options = [f"ldb_fast:skip modules={module}"]
    hits = cache_total(shared_dc, "hits")
    searches = searches_of(shared_dc, rng)
    for user in (None, RESTRICTED):
        pair = dc_pair(shared_dc, user, options)
        drawn = [searches.search() for _ in seeds.rounds(10)]
        drawn.append(Search(BASE_DN, SUB, "(mail=*)", ("canonicalName",), page_size=30))
        pair.check_all(drawn)
    for name, counter in MODULES.items():
        if counter is not None:
            assert bool(pair.grown[counter]) == (name != module), (name, pair.grown)
    assert bool(pair.grown["routed_searches"]) == (module != "direct")
    # Without its cache, entry_cache stays in the chain and reads each entry through stock.
    # The few hits left are those of the context that asks for the figure.
    assert (cache_total(shared_dc, "hits") - hits < 30) == (module == "entry_cache")
    if module in ("attr_prune", "scope_filter"):
        chain = json.loads(_native.call(pair.fast.db, "status"))["modules"]
        assert chain and not any(module in name for name in chain)


def test_the_order_of_entries_is_stable(own_dc):
    dc = own_dc()
    first, second = dc_pair(dc, READER), dc_pair(dc, READER)
    for expression in ("(objectClass=*)", "(|(mail=*)(cn=ring*))", "(displayName=*S1*)"):
        search = Search(BASE_DN, SUB, expression, ("cn",))
        first.check(search)
        order = first.fast.ask(search).dns
        assert len(order) > 5
        assert first.fast.ask(search).dns == second.fast.ask(search).dns == order
        _native.call(first.fast.db, "drop-cache")
        assert first.fast.ask(search).dns == order


@pytest.mark.parametrize("user", [None, RESTRICTED])
def test_every_entry_as_a_base(user, shared_dc, rng):
    pair = dc_pair(shared_dc, user)
    for entry in searches_of(shared_dc, rng).living[-130:]:
        for scope, attrs in ((BASE, None), (ONE, ("cn",))):
            pair.check(Search(entry.dn, scope, attrs=attrs, for_stock="\\" in entry.dn))
    assert pair.with_entries > 120


def test_a_selective_search_reads_few_entries(shared_dc):
    """Otherwise the comparisons would only be testing a scan."""
    pair = dc_pair(shared_dc)
    person = awkward.PEOPLE.people[17]
    expressions = (
        *(
            f"(mail={person.mailbox}*)",
            f"(mail=*.{person.number}@example.com)",
            "(displayName=*S17*)",
        ),
        *(f"(uidNumber={person.uid_number})", "(uidNumber>=2000000000)", "(anr=S17)"),
        *(equals("member", person.dn), equals("memberOf", awkward.nested("middle"))),
        "(|(cn=user17)(cn=user18)(sn=S19))",
    )
    for expression in expressions:
        with pair.counting() as grown:
            found = pair.fast.ask(Search(BASE_DN, SUB, expression, ()))
        assert found.entries and grown["entries_read"] <= 25, (expression, grown)
        pair.check(Search(BASE_DN, SUB, expression))


def test_filters_past_the_size_limits(shared_dc):
    pair = dc_pair(shared_dc)
    wide = any_of(*(f"(cn=user{number})" for number in range(5000)))
    assert pair.check_falls_back(
        Search(awkward.PEOPLE.people[1].dn, SUB, str(wide)), "filter_size"
    ).entries
    pair.check(Search(BASE_DN, SUB, str(any_of(*wide.parts[:4000])), ("cn",)))


def test_searches_inside_a_transaction(own_dc):
    dc = own_dc()
    pair = dc_pair(dc)
    db = pair.fast.db
    search = Search(BASE_DN, SUB, "(mail=pending*)", ("mail", "memberOf", "canonicalName"))
    pair.check(search)
    db.transaction_start()
    dn = awkward.add_user(db, awkward.nested("pending"), "pending", mail="pending@example.com")
    awkward.link(db, awkward.nested("left"), dn)
    with pair.counting() as grown:
        inside = pair.fast.ask(search)
        tokens = pair.fast.ask(Search(dn, BASE, attrs=("tokenGroups",)))
    db.transaction_commit()
    assert grown["fallback:transaction"] and not grown["scoped_searches"] + grown["base_searches"]
    assert inside.entries == pair.check(search).entries != []
    assert tokens.entries == pair.check(Search(dn, BASE, attrs=("tokenGroups",))).entries
