# SPDX-License-Identifier: LGPL-3.0-or-later
"""Two directories that differ only in what the caller can't read must cost them the same."""

from ldb_fast.lab.dc import BASE_DN
from support import awkward, instructions
from support.answers import BASE, SUB, Search
from support.filters import all_of, any_of, equals, in_chain, negation
from support.pair import dc_pair, enabled

SHARE, INSTRUCTIONS = 0.03, 10_000
# These go by a keyed hash. Those of other values fall in other places, at random, and may split
# the block that all the guesses are looked for in.
SHARES = {"equality that stock indexes": 0.15, "DNs": 0.15}

GUESSER = "guesser"
OPEN, DENIED, HIDDEN = (f"OU={name},{BASE_DN}" for name in ("Open", "Denied", "Hidden"))
SECRETS = ("mail", "displayName", "uidNumber", "memberUid", "member", "memberOf")
PEOPLE = 12


def club(word):
    return f"CN={word},{DENIED}"


def person(number):
    return f"CN=p{number},{(OPEN, DENIED, HIDDEN)[number % 3]}"


def fill(dc):
    db = dc.open(["ldb:nosync=yes"])
    sid = awkward.sid_of(db, awkward.add_login(db, awkward.user_dn(GUESSER), GUESSER))
    denials = "".join(f"(OD;;RP;{awkward.schema_guid(db, name)};;{sid})" for name in SECRETS)
    for unit in (OPEN, DENIED, HIDDEN):
        awkward.add_ou(db, unit)
    awkward.add_aces(db, HIDDEN, f"(D;;LC;;;{sid})")
    for number in range(PEOPLE):
        values = {"mail": f"m{number}@x", "displayName": f"M {number}", "uidNumber": "5000"}
        awkward.add_user(db, person(number), f"p{number}", **values)
    for word in ("ka", "zy"):
        awkward.add_group(db, club(word))
    for number in range(20):
        db.add({"dn": f"CN=contact{number},{HIDDEN}", "objectClass": "contact"})
    for dn in (club("ka"), club("zy"), *map(person, range(1, PEOPLE, 3))):
        awkward.add_aces(db, dn, denials)


def hide(dc, word, number):
    db = dc_pair(dc).fast.db
    people = [person(n) for n in range(PEOPLE) if n % 3]
    for n, dn in enumerate(people):
        awkward.change(db, dn, "mail", f"{word}{word}{n}@x")
        awkward.change(db, dn, "displayName", f"{word} {n}")
        awkward.change(db, dn, "uidNumber", str(number + n))
        if dn.endswith(HIDDEN):
            awkward.change(db, dn, "gidNumber", str(number))
    awkward.change(db, club("ka"), "memberUid", [f"{word}{n:03}" for n in range(1000)])
    awkward.change(db, person(0), "otherMailbox", [f"v{n:03}" for n in range(100)])
    for values in ([f"v{n:03}{word}{'x' * (n * 7 % 23)}" for n in range(100)], []):
        awkward.change(db, person(2), "otherMailbox", values)
    for name in ("ka", "zy"):
        awkward.change(db, club(name), "member", people if name == word else [])
    for n, contact in enumerate(db.search(HIDDEN, SUB, "(objectClass=contact)", [])):
        db.rename(contact.dn, f"CN={word}{n},{HIDDEN}")


def guesses():
    """Right for the first directory, or for neither but near its values."""

    def many(term):
        return any_of(*(term.format(n) for n in range(100)))

    filters = {
        "equality": many("(memberUid=ka{:03})"),
        "equality that stock indexes": many("(mail=kaka9{})"),
        "values that were removed": many("(otherMailbox=v{:03}m)"),
        "DNs": many(f"(distinguishedName=CN=ka9{{}},{HIDDEN})"),
        "one prefix": any_of(*["(memberUid=ka*)"] * 8),
        "prefixes": many("(mail=kaka{}*)"),
        "names of hidden entries": many("(cn=ka{}*)"),
        "ranges": many("(uidNumber<=1{:03})"),
        "infixes": many("(mail=*aka{}*)"),
        "infixes without grams": any_of(*["(memberUid=*a0*)"] * 8),
        "bits": any_of(*["(gidNumber:1.2.840.113556.1.4.803:=1024)"] * 100),
        "links": any_of(*(equals("member", person(n)) for n in range(PEOPLE))),
        "links back": equals("memberOf", club("ka")),
        "nested groups": in_chain("memberOf", club("ka")),
        "nested groups back": in_chain("member", person(1)),
        "a negation": all_of("(sAMAccountName=p1)", negation("(mail=ka*)")),
    }
    found = {name: Search(BASE_DN, SUB, str(tree), ()) for name, tree in filters.items()}
    found["one entry"] = Search(person(0), BASE, str(filters["equality"]), ())
    everyone = Search(BASE_DN, SUB, "(objectClass=user)", ("cn",))
    for name in ("mail", "uidNumber"):
        found[f"sorted by {name}"] = everyone.but(controls=(f"server_sort:1:0:{name}",))
    view = ("server_sort:1:0:displayName", "vlv:1:2:2:1:0")
    found["a view"] = everyone.but(controls=view)
    return found


def test_no_search_costs_more_for_what_is_hidden(templates, tmp_path):
    dc = enabled(templates.filled("guessed", "tdb", fill).copy(tmp_path / "dc"))
    named = guesses()

    def count(word, number):
        hide(dc, word, number)
        pair = dc_pair(dc, GUESSER)
        for name, search in named.items():
            # Stock ends a walk at the first hidden entry.
            (pair.fast.ask if "nested" in name else pair.check)(search)
        # The first search of each kind finds what the caller can read, and the second has it.
        return instructions.count(dc, GUESSER, [*named.values()] * 2, tmp_path / word)

    first, second = count("ka", 1040), count("zy", 8200)
    counts = list(zip([*named] * 2, first, second, strict=True))
    assert not [
        (name, one, other)
        for name, one, other in counts
        if abs(one - other) > SHARES.get(name, SHARE) * one + INSTRUCTIONS
    ]


def test_a_guess_at_a_removed_member_costs_the_same(templates, tmp_path):
    """One small group is not worth a mask, so its links are compared."""
    dc = enabled(templates.filled("guessed", "tdb", fill).copy(tmp_path / "dc"))
    db = dc_pair(dc).fast.db
    right, wrong = ("ka" * 25, "zy" * 25)
    former = [f"CN={right}{n},{HIDDEN}" for n in range(20)]
    for dn in former:
        db.add({"dn": dn, "objectClass": "contact"})
    group = awkward.add_group(db, f"CN=left,{OPEN}", *former, kind=awkward.DISTRIBUTION)
    awkward.change(db, group, "member", [])

    def guess(word):
        terms = (equals("member", f"CN={word}x{n},{HIDDEN}") for n in range(100))
        return Search(group, BASE, str(any_of(*terms)), ())

    # The first searches also do what a process does only once.
    searches = [Search(OPEN, SUB, "(cn=left)", ()), *map(guess, (wrong, right) * 3)]
    for search in searches:
        dc_pair(dc, GUESSER).check(search)
    *_, first, second = instructions.count(dc, GUESSER, searches, tmp_path / "counts")
    assert abs(first - second) <= SHARE * first + INSTRUCTIONS
