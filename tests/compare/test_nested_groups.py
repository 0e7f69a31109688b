# SPDX-License-Identifier: LGPL-3.0-or-later
"""LDAP_MATCHING_RULE_IN_CHAIN, in both directions."""

import pytest

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward, seeds
from support.answers import BASE, ONE, SUB, Search
from support.awkward import HIDDEN_OU, NEST_OU, RESTRICTED, SITE_DN, nested
from support.chains import Chain, Oracle
from support.dc_searches import PHANTOM_ROOT, Searches, paged
from support.filters import all_of, any_of, equals, in_chain, negation, random_tree
from support.health import assert_sound
from support.pair import NARROW, dc_pair

SECRET = f"CN=secret,{HIDDEN_OU}"
CHAINS = [
    *(Chain("member", nested(name)) for name in ("ann", "cy", "dee", "eve", "left", "ring0")),
    *(Chain("memberOf", nested(name)) for name in ("local", "ring1", "narcissus", "former")),
    *(
        Chain("memberOf", nested(name))
        for name in ("emptied", "beyond", "beyond mute", "both ways")
    ),
    *(Chain("member", SITE_DN), Chain("member", SECRET), Chain("memberOf", SECRET)),
    *(Chain("manager", nested("ann")), Chain("directReports", nested("dee"))),
    *(Chain("managedBy", nested("dee")), Chain("managedObjects", SITE_DN)),
]


def shapes(chain):
    yield from (chain, negation(chain), all_of("(objectClass=group)", chain))
    yield from (all_of(chain, "(cn=ann)"), any_of("(cn=bob)", chain))


def may_be_left(user, tree):
    """To stock, if a match rests on a negated attribute that the user can't read."""
    return user is not None and "(!" in str(tree)


@pytest.mark.parametrize("user", [None, READER])
def test_with_nothing_hidden_the_answer_is_stocks(user, shared_dc):
    pair = dc_pair(shared_dc, user)
    for chain in CHAINS:
        pair.check(Search(NEST_OU, SUB, chain, ("cn",)), "chain_walks")
        for shape in shapes(chain):
            pair.check(Search(NEST_OU, SUB, shape, ("cn",), for_stock=may_be_left(user, shape)))
        pair.check_all(Search(nested(name), BASE, chain, ("cn",)) for name in ("ann", "ring2"))
    for chain in (Chain("member", nested("ann")), Chain("memberOf", nested("local"))):
        assert pair.check(Search(BASE_DN, SUB, chain, page_size=4), "chain_walks").entries
    pair.assert_meaningful()


@pytest.mark.parametrize("user", [None, READER])
def test_among_random_terms_and_controls(user, shared_dc, rng):
    pair = dc_pair(shared_dc, user)
    searches = Searches(rng, shared_dc.open())

    def term():
        return rng.choice(CHAINS) if rng.random() < 0.4 else searches.term()

    for _ in seeds.rounds(40):
        tree = rng.choice((all_of, any_of))(random_tree(rng, term, 2), rng.choice(CHAINS))
        search = searches.search().but(base=NEST_OU, scope=rng.choice((ONE, SUB)), filter=tree)
        # Stock fails on a deleted entry's first hop, and ldb-fast leaves that to it.
        deleted = any(control.startswith(("show_del", "show_rec")) for control in search.controls)
        pair.check(
            paged(search, rng.choice((None, None, 5))).but(
                for_stock=deleted or may_be_left(user, tree)
            )
        )
    pair.assert_meaningful()
    assert pair.grown["chain_walks"] >= pair.asked // 2


def test_other_spellings_and_targets(shared_dc):
    pair = dc_pair(shared_dc, READER)
    ann = nested("ann")
    extended = pair.stock.ask(Search(ann, BASE, attrs=(), controls=("extended_dn:1:1",))).dns[0]
    guid, sid, _ = extended.split(";")
    for spelling in (ann.upper(), ann.replace(",", ", "), guid, sid):
        assert pair.check(Search(NEST_OU, SUB, in_chain("MEMBER", spelling), ()), "chain_walks").dns
    nothing = (
        *(
            in_chain("member", target)
            for target in (nested("nobody"), nested("gone"), "nonsense", "")
        ),
        *(in_chain(attribute, nested("bob")) for attribute in ("seeAlso", "cn", "noSuchAttribute")),
        in_chain("member", nested("before move")),
    )
    for term in nothing:
        for shape in (term, negation(term)):
            pair.check(Search(NEST_OU, SUB, shape, (), for_stock=True))


def test_links_across_partitions(shared_dc):
    pair = dc_pair(shared_dc)
    for chain in (Chain("memberOf", nested("local")), Chain("managedBy", nested("dee"))):
        search = Search(BASE_DN, SUB, all_of("(|(objectClass=site)(cn=middle))", chain), ("cn",))
        found = pair.check(search.but(controls=(PHANTOM_ROOT,)), "chain_walks")
        assert sorted(found.dns) == [SITE_DN, nested("middle")]


def test_hidden_and_unreadable_hops(shared_dc):
    oracle = Oracle(dc_pair(shared_dc, RESTRICTED), dc_pair(shared_dc))
    for chain in CHAINS:
        for shape in list(shapes(chain))[:3]:
            oracle.check(Search(NEST_OU, SUB, shape, ("cn",)))
    assert oracle.undecided

    groups = oracle.check(Search(BASE_DN, SUB, Chain("member", nested("eve")), ()))
    assert nested("open") in groups
    assert not {SECRET, nested("mute"), nested("beyond"), nested("beyond mute")} & set(groups)


def test_a_negation_admits_nobody_past_a_hidden_hop(own_dc):
    dc = own_dc()
    system, service = dc_pair(dc), dc_pair(dc, RESTRICTED)
    db = system.fast.db
    blocked_user, free_user = (awkward.add_user(db, nested(name), name) for name in ("u1", "u2"))
    suspended = awkward.add_group(db, f"CN=Suspended,{HIDDEN_OU}", blocked_user)
    blocked = Chain("memberOf", awkward.add_group(db, nested("Blocked"), suspended))
    oracle = Oracle(service, system)
    for term in (
        negation(blocked),
        negation(negation(negation(blocked))),
        negation(any_of(blocked, "(cn=nobody)")),
        negation(all_of(blocked, "(objectClass=user)")),
        any_of(negation(blocked), "(cn=nobody)"),
    ):
        for name, admitted in (("u1", []), ("u2", [free_user])):
            search = Search(BASE_DN, SUB, all_of(f"(sAMAccountName={name})", term), ())
            assert oracle.check(search) == system.check(search).dns == admitted
    assert oracle.undecided and not oracle.left_to_stock

    # An application that asks whether u1 is blocked must get stock's error, and not a "no".
    for term in (blocked, negation(blocked)):
        assert (
            service.check_falls_back(Search(blocked_user, BASE, term, ()), "hidden_hop").code != 0
        )
        assert service.check(Search(free_user, BASE, term, ()), "chain_walks").code == 0


def test_a_match_that_rests_on_an_unreadable_attribute_is_left_to_stock(own_dc):
    """Stock admits such an entry, unless a hidden hop of another has ended its search."""
    dc = own_dc()
    db, service = dc_pair(dc).fast.db, dc_pair(dc, RESTRICTED)
    sid = awkward.sid_of(db, awkward.user_dn(RESTRICTED))
    user = awkward.add_user(db, nested("u1"), "u1", title="blocked")
    awkward.add_aces(db, user, f"(OD;;RP;{awkward.schema_guid(db, 'title')};;{sid})")
    staff = Chain("memberOf", awkward.add_group(db, nested("Staff"), user))
    service.check_falls_back(
        Search(NEST_OU, SUB, all_of(staff, "(!(title=blocked))")), "hidden_hop"
    )
    awkward.add_aces(db, user, f"(OD;;RP;{awkward.schema_guid(db, 'memberOf')};;{sid})")
    service.check_falls_back(Search(NEST_OU, SUB, all_of("(cn=u1)", negation(staff))), "hidden_hop")


@pytest.mark.parametrize("options", [(), (NARROW,)], ids=["full", "narrow"])
def test_a_hidden_hop_in_one_partition_admits_nobody_in_the_next(options, own_dc):
    dc = own_dc()
    db, service = dc_pair(dc).fast.db, dc_pair(dc, RESTRICTED, options)
    sid = awkward.sid_of(db, awkward.user_dn(RESTRICTED))
    user = awkward.add_user(db, nested("u1"), "u1", title="blocked")
    awkward.add_aces(db, user, f"(OD;;RP;{awkward.schema_guid(db, 'title')};;{sid})")
    box = f"CN=box,CN=Services,{awkward.CONFIG_DN}"
    for dn in (box, f"CN=u1,{box}"):
        db.add({"dn": dn, "objectClass": "container"})
    awkward.add_aces(db, box, f"(D;;LC;;;{sid})")
    outside = negation(Chain("memberOf", nested("local")))
    tree = all_of("(|(cn=u1)(cn=u1x*))", outside, "(!(title=blocked))")
    answer = service.check_falls_back(Search(BASE_DN, SUB, tree, (), (PHANTOM_ROOT,)), "filter")
    assert answer.code != 0


def test_what_lies_behind_a_hidden_hop_changes_no_answer(own_dc):
    dc = own_dc()
    system, pair = dc_pair(dc), dc_pair(dc, RESTRICTED)
    # This group's own links show only on itself and on a group that is hidden too.
    inner = awkward.add_group(system.fast.db, f"CN=inner secret,{HIDDEN_OU}", nested("bob"))
    chains = (Chain("member", nested("bob")), Chain("memberOf", nested("beyond")))
    searches = [
        Search(NEST_OU, SUB, shape, ("cn",), page_size=page_size)
        for chain in chains
        for shape in shapes(chain)
        for page_size in (None, 3)
    ]

    def answers():
        found = map(pair.fast.ask, searches)
        return [(answer.code, sorted(answer.dns), answer.pages) for answer in found]

    with pair.counting() as grown:
        before = answers()
        assert nested("beyond") not in system.check(searches[0]).dns
        awkward.link(system.fast.db, SECRET, inner)
        assert nested("beyond") in system.check(searches[0]).dns
        assert answers() == before
    assert grown["chain_walks"] >= len(searches)


def test_a_graph_too_large_to_walk_for_one_entry(own_dc):
    """With few candidates and many links, the walk goes forwards from each candidate."""
    dc = own_dc()
    system, restricted = dc_pair(dc), dc_pair(dc, RESTRICTED)
    db = system.fast.db
    crowd = system.stock.ask(Search(awkward.CONFIG_DN, SUB, "(objectClass=*)", ())).dns[:400]
    awkward.link(db, nested("open"), *crowd)
    top = awkward.add_group(
        db, nested("top"), *map(nested, ("both ways", "beyond", "beyond mute", "ring0", "former"))
    )
    chain = Chain("memberOf", top)
    for dn in system.stock.ask(Search(NEST_OU, attrs=())).dns:
        system.check(Search(dn, BASE, chain, ()), "chain_walks")
    oracle = Oracle(restricted, system)
    for name, matches in {"eve": 1, "cy": 1, "mute": 0, "dee": 0, "top": 0, "open": 1}.items():
        search = Search(NEST_OU, SUB, all_of(f"(cn={name})", chain), ())
        assert len(oracle.check(search)) == matches, name
    members = Search(BASE_DN, SUB, equals("memberOf", nested("open")), (), (PHANTOM_ROOT,))
    assert len(system.check(members).entries) == 401


def test_random_graphs(own_dc, rng):
    dc = own_dc()
    system, restricted = dc_pair(dc), dc_pair(dc, RESTRICTED)
    db = system.fast.db
    root = awkward.add_ou(db, f"OU=Graph,{BASE_DN}")
    sid = awkward.sid_of(db, awkward.user_dn(RESTRICTED))
    hidden = awkward.add_ou(db, f"OU=hidden,{root}")
    awkward.add_aces(db, hidden, f"(D;;LC;;;{sid})")
    groups = [awkward.add_group(db, f"CN=n{n},{hidden if n < 2 else root}") for n in range(11)]
    users = [awkward.add_user(db, f"CN=p{n},{root}", f"p{n}") for n in range(4)]
    for dn, name in ((groups[2], "member"), (groups[3], "memberOf"), (users[0], "memberOf")):
        awkward.add_aces(db, dn, f"(OD;;RP;{awkward.schema_guid(db, name)};;{sid})")

    def chain():
        up = Chain("member", rng.choice(groups + users))
        return rng.choice((up, Chain("memberOf", rng.choice(groups))))

    def term():
        return rng.choice((chain(), chain(), "(objectClass=group)"))

    links = set()
    matched = 0
    for turn in seeds.rounds(6):
        db.transaction_start()
        for _ in range(5):
            edge = rng.choice(groups), rng.choice(groups + users)
            if len(links) > 18:
                edge = rng.choice(sorted(links))
            (awkward.unlink if edge in links else awkward.link)(db, *edge)
            links ^= {edge}
        db.transaction_commit()
        if turn % 4 == 3:
            # Delete a group, and make another of the same name.
            dn = rng.choice(groups[4:])
            db.delete(dn)
            awkward.add_group(db, dn)
            links = {edge for edge in links if dn not in edge}

        oracle = Oracle(restricted, system)
        for _ in range(4):
            tree = all_of(random_tree(rng, term, 2), rng.choice((chain(), negation(chain()))))
            search = Search(root, SUB, tree, ("cn",))
            system.check(search, "chain_walks")
            oracle.check(search)
            for dn in rng.sample(groups[2:] + users, 4):
                left = oracle.left_to_stock
                one = search.but(filter=all_of(equals("distinguishedName", dn), tree))
                found = oracle.check(one)
                matched += len(found) * (oracle.left_to_stock == left)
    assert matched
    assert_sound(dc.sam_path, dc.configfile)
