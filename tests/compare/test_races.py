# SPDX-License-Identifier: LGPL-3.0-or-later
"""Searches skip the database locks while nothing changes. Here things change all the time."""

import time

import pytest

from ldb_fast import _native
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward, races, seeds
from support.answers import BASE, SUB, Search
from support.callers import samba_client
from support.dc_searches import PHANTOM_ROOT, Searches
from support.filters import all_of, in_chain
from support.health import assert_sound
from support.pair import both_servers, dc_pair, fallbacks, ldap_pair

ATTRS = ("displayName", "member", "memberOf")
ALL = Search(BASE_DN, SUB, "(displayName=generation*)", ATTRS, (PHANTOM_ROOT,))


def generation_of(answer, at_least):
    """Returns the one generation that the entries show."""
    assert answer.code == 0
    numbers = {races.generation(entry.text("displayName")) for entry in answer.entries}
    assert len(numbers) == 1, f"two states in one answer: {answer.entries}"
    number = numbers.pop()
    assert number >= at_least, f"generation {number} after {at_least} was committed or seen"
    for entry in answer.entries:
        assert bool(entry.values("memberOf")) == (entry.dn == races.member_in(number)), entry
        if entry.dn == races.GROUP:
            assert entry.text("member") == races.member_in(number), entry
    return number


def read_everything(caller, at_least):
    answer = caller.ask(ALL)
    assert sorted(answer.dns) == sorted(races.WITNESSES)
    return generation_of(answer, at_least)


def read_one_page(caller, at_least):
    answer = caller.ask(ALL.but(page_size=100))
    assert sorted(answer.dns) == sorted(races.WITNESSES)
    return generation_of(answer, at_least)


def read_by_value(caller, at_least):
    """An index that is ahead of the entries, or behind them, would return only some."""
    wanted = "".join(f"(displayName={races.label(at_least + step)})" for step in range(2))
    answer = caller.ask(ALL.but(filter=f"(|{wanted})"))
    if not answer.entries:
        return read_everything(caller, at_least + 2)
    assert sorted(answer.dns) == sorted(races.WITNESSES)
    return generation_of(answer, at_least)


def read_one_entry(caller, at_least):
    return generation_of(
        caller.ask(Search(races.WITNESSES[at_least % 7], BASE, attrs=ATTRS)), at_least
    )


def read_by_chain(caller, at_least):
    answer = caller.ask(Search(races.UNIT, SUB, in_chain("memberOf", races.GROUP), ATTRS))
    number = generation_of(answer, at_least)
    assert answer.dns == [races.member_in(number)]
    return number


def read_a_token(caller, at_least):
    answer = caller.ask(Search(races.USERS[0], BASE, attrs=(*ATTRS, "tokenGroups")))
    number = generation_of(answer, at_least)
    # Domain Users, the built-in Users, and perhaps the group.
    expected = 2 + (races.member_in(number) == races.USERS[0])
    assert len(answer.entries[0].values("tokenGroups")) == expected, answer.entries
    return number


READS = (read_everything, read_one_entry, read_by_value, read_by_chain, read_one_page, read_a_token)


@pytest.mark.parametrize(("backend", "commits"), [("tdb", 80), ("mdb", 50)])
def test_no_answer_mixes_two_states_or_misses_a_commit(backend, commits, own_dc, rng):
    dc = own_dc(backend, {"prefork children": "2"})
    system = dc_pair(dc)
    races.prepare(system.fast.db)
    seen = set()
    reads = newest = 0
    with dc.serve(model="prefork") as server, system.counting() as grown:
        callers = [system.fast, dc_pair(dc, awkward.RESTRICTED).fast]
        callers += [samba_client(dc, server, user) for user in (READER, "Administrator")]
        with races.Writers(dc, rng) as writers:
            while newest < commits * seeds.FACTOR or len(seen) < commits // 4:
                newest = rng.choice(READS)(rng.choice(callers), max(newest, writers.finished))
                seen.add(newest)
                reads += 1
        for caller in callers:
            assert read_everything(caller, 0) == writers.finished

    assert grown["scoped_searches"]
    assert grown["unlocked_searches"]
    # The writers' own searches, inside their transactions, are stock's.
    del grown["fallback:transaction"]
    assert sum(fallbacks(grown).values()) <= reads // 10, grown
    assert_sound(dc.sam_path, dc.configfile)


@pytest.mark.parametrize("cache", seeds.cases("tiny", "warm", "cold"))
def test_a_prefork_server_among_writers(cache, own_dc, rng):
    """The filters leave out the entries being written, so both servers owe the same answer."""
    size = {"ldb_fast:cache size": "128K"} if cache == "tiny" else {}
    dc = own_dc(settings={"prefork children": "2", **size})
    searches = Searches(rng, dc.open(), wire=True)
    with both_servers(dc, model="prefork") as servers:
        pair = ldap_pair(dc, servers, samba_client, awkward.RESTRICTED)
        races.prepare(pair.meter)
        with races.Writers(dc, rng) as writers:
            while not writers.finished:
                time.sleep(0.02)
            while pair.asked < 40 * seeds.FACTOR or writers.finished < 20:
                if cache == "cold":
                    _native.call(pair.meter, "drop-cache")
                search = searches.search()
                steady = all_of(search.filter, "(!(displayName=generation*))")
                # The writers' fallbacks are in the counters too, so the path is checked below.
                pair.check(search.but(filter=steady, for_stock=True))
    pair.assert_meaningful()
    assert pair.grown["acl_memo_searches"] >= pair.asked // 2, pair.grown
    assert_sound(dc.sam_path, dc.configfile)
