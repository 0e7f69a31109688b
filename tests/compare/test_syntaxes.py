# SPDX-License-Identifier: LGPL-3.0-or-later
"""Every attribute that a DC holds, of every syntax, against values spelt in unusual ways."""

import pytest

from ldb_fast.lab.dc import BASE_DN
from support import awkward, seeds
from support.answers import SUB, Search
from support.awkward import RESTRICTED, nested
from support.filters import BIT_AND, BIT_OR, equals, escape, negation
from support.pair import dc_pair, fallbacks

NO_GUID = "00000000-0000-0000-0000-000000000001"
NO_SID = "S-1-5-21-9-9-9-9"
ANY_SYNTAX = (b"", b" ", b"0", b"-0", b"x", b"true", b"FALSE", b"\0", b"\xff", b"9" * 30, b"CN=x")


def respellings(value):
    """Yields values that some syntax takes to be this one, or nearly."""
    yield from (value, value.lower(), value.upper(), value[:-1], value + b"\0")
    yield from (b" " + value, value + b" ", value.replace(b",", b", "))
    if value.lstrip(b"-").isdigit():
        number = int(value)
        wrapped = (number + 2**32, number - 2**32, number + 2**64, number + 1)
        texts = (f"{number:#x}", f"0{number:o}", f"{number:+}", f"{number}.0", *map(str, wrapped))
        yield from map(str.encode, texts * 2)
    if value.endswith(b".0Z"):
        stamp = value[:-3]
        yield from (stamp + b"Z", stamp[2:] + b"Z", stamp + b".999Z", stamp + b".0+0100") * 2
    if value.startswith(b"<GUID="):
        *parts, text = value.split(b";")
        missing = (f"<GUID={NO_GUID}>".encode(), f"<SID={NO_SID}>".encode())
        for part in (*parts, *missing):
            yield from (text, part, part + b";" + text, part + b";CN=x")


def odd_term(rng, name, held):
    value = rng.choice(ANY_SYNTAX if rng.random() < 0.15 else list(respellings(held)))
    forms = (
        *["={}"] * 6,
        *(">={}", "<={}", ">={}", "<={}", "={}*", "=*{}", "=*{}*", "=*"),
        *(f":{BIT_AND}:={{}}", f":{BIT_OR}:={{}}"),
    )
    return f"({name}{rng.choice(forms).format(escape(value))})"


@pytest.mark.parametrize(
    ("user", "root", "rounds"),
    [(None, BASE_DN, 400), (RESTRICTED, BASE_DN, 120), (None, awkward.CONFIG_DN, 100)],
    ids=["system", "restricted", "config"],
)
def test_odd_spellings(user, root, rounds, shared_dc, rng):
    everything = Search(root, controls=("extended_dn:1:1",))
    held = {}
    for entry in dc_pair(shared_dc).stock.ask(everything).entries:
        for name, values in entry.attributes:
            held.setdefault(name, set()).update(value for value in values if len(value) < 300)
    held = {name: sorted(values) for name, values in sorted(held.items()) if values}
    assert len(held) > 60

    pair = dc_pair(shared_dc, user)
    for _ in seeds.rounds(rounds):
        name = rng.choice(list(held))
        term = odd_term(rng, name, rng.choice(held[name]))
        pair.check(Search(root, SUB, rng.choice((term, term, negation(term))), (), for_stock=True))
    pair.assert_meaningful()
    # Terms on confidential attributes always go to stock, and a newer Samba provisions more.
    left = fallbacks(pair.grown)
    secret = left.pop("fallback:secret", 0)
    assert sum(left.values()) < (pair.asked - secret) // 2, pair.grown


@pytest.mark.parametrize("user", [None, RESTRICTED])
def test_odd_terms_that_need_no_fallback(user, shared_dc):
    """Samba itself looks for password policies by the SIDs of missing groups."""
    pair = dc_pair(shared_dc, user)
    terms = (
        *("(mail=)", "(description=)", "(mail>=)", "(displayName=\\20*)", "(sn=*\\20*a)"),
        *(equals("member", f"<SID={NO_SID}>"), equals("member", f"<GUID={NO_GUID}>")),
        equals("member", f"<SID={NO_SID}>;{nested('ann')}"),
    )
    for term in terms:
        pair.check_all(Search(BASE_DN, SUB, shape, ()) for shape in (term, negation(term)))
    found = pair.check(Search(awkward.NEST_OU, SUB, "(objectClass=user)", ("msDS-ResultantPSO",)))
    assert any(entry.attributes for entry in found.entries)
