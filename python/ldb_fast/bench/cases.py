# SPDX-License-Identifier: LGPL-3.0-or-later
"""Random searches for a reshaped directory, leaning to those that stock answers quickly."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import Person
from ldb_fast.lab.reshaping import COMMON_TEXT, Reshaping

from .query import BASE, ONE_LEVEL, SUBTREE, Query
from .rows import BIT_AND, CHAIN, CONTACT, NAME, SSSD_USER
from .sides import NEW_CONNECTION, NEW_TOKEN, OPEN, Caller

_SCOPES = {BASE: "base", ONE_LEVEL: "one", SUBTREE: "sub"}
_ATTRS = (NAME, NAME, CONTACT, SSSD_USER, ("*",), ("1.1",), ("member",), ("canonicalName",))
_CLASSES = ("user", "person", "group", "contact", "organizationalUnit", "*")
_CONNECTIONS = (OPEN, OPEN, OPEN, NEW_CONNECTION, NEW_TOKEN, NEW_TOKEN)

CONFIDENTIAL_TERM = "(!(unixUserPassword=x))"
LONG_VALUE = "x" * 200_000


def many_chains(groups: Sequence[str], rng: random.Random) -> str:
    terms = (f"(memberOf:{CHAIN}:={group})" for group in rng.choices(groups, k=200))
    return f"(|{''.join(terms)})"


@dataclass(frozen=True)
class Case:
    number: int
    caller: Caller
    query: Query

    @classmethod
    def draw(cls, shape: Reshaping, seed: int, number: int) -> Case:
        """A case depends on its own number, and not on those before it."""
        rng = random.Random(f"case {seed} {number}")
        user = rng.choice(list(shape.callers))
        caller = Caller(rng.choice(_CONNECTIONS), user, catalog=rng.random() < 0.2)
        return cls(number, caller, _Draw(shape, rng, user).query())

    def __str__(self) -> str:
        query = self.query
        paging = f", in pages of {query.page_size}" if query.page_size else ""
        order = f", sorted by {query.sort_by}" if query.sort_by else ""
        expression = query.filter.replace(LONG_VALUE, f"<{len(LONG_VALUE):,} times x>")
        return (
            f"{self.caller}{paging}{order}: -b '{query.base}' "
            f"-s {_SCOPES[query.scope]} '{expression}' {' '.join(query.attrs)}"
        )


class _Draw:
    def __init__(self, shape: Reshaping, rng: random.Random, caller: str) -> None:
        self._shape = shape
        self._rng = rng
        self._caller = caller
        self._subject = rng.choice(shape.people)

    def query(self) -> Query:
        """Only a search that stock narrows by an index or a scope may walk nested groups."""
        rng = self._rng
        roll = rng.random()
        if roll < 0.06:
            base, scope, expression = BASE_DN, SUBTREE, self._large_filter()
        elif roll < 0.4:
            base, scope = rng.choice((BASE_DN, self._container())), SUBTREE
            expression = f"(&{self._indexed_term()}{self._tree(2, chains=True)})"
        elif roll < 0.7:
            base, scope, expression = self._container(), ONE_LEVEL, self._tree(2, chains=True)
        elif roll < 0.85:
            base, scope, expression = self._entry(), BASE, self._tree(2, chains=True)
        else:
            base, scope = rng.choice((BASE_DN, self._container())), SUBTREE
            expression = self._tree(3, chains=False)
        if rng.random() < 0.03:
            base = f"OU=Gone,{base}"
        page_size = rng.choice((0, 0, 0, 0, 20, 1000))
        sort_by = "name" if rng.random() < 0.1 else None
        return Query(base, expression, rng.choice(_ATTRS), scope, page_size, sort_by)

    def _large_filter(self) -> str:
        """Its second term is costly to plan, and stock's index leaves an entry at most."""
        rng = self._rng
        name = rng.choice(("nobody", self._subject.name))
        attribute = rng.choice(("sn", "mail", "description", "title"))
        pattern = rng.choice(("{}", "{}*", "*{}*")).format(LONG_VALUE)
        prefixes = "".join(f"(mail={self._person().mailbox}*)" for _ in range(200))
        terms = [f"({attribute}={pattern})", f"(|{prefixes})"]
        if name == "nobody":
            terms.append(many_chains(self._shape.teams, rng))
        return f"(&(sAMAccountName={name}){rng.choice(terms)})"

    def _tree(self, depth: int, *, chains: bool) -> str:
        rng = self._rng
        roll = rng.random()
        if depth == 0 or roll < 0.45:
            return self._chain_term() if chains and rng.random() < 0.2 else self._term()
        if roll < 0.55:
            return f"(!{self._tree(depth - 1, chains=chains)})"
        parts = (self._tree(depth - 1, chains=chains) for _ in range(rng.choice((2, 2, 3, 5))))
        return f"({rng.choice('&|')}{''.join(parts)})"

    def _indexed_term(self) -> str:
        person = self._subject
        names = (
            f"(sAMAccountName={self._person().name})" for _ in range(self._rng.choice((2, 40)))
        )
        return self._rng.choice(
            (
                f"(sAMAccountName={person.name})",
                f"(sAMAccountName={self._caller})",
                f"(cn={self._group().partition(',')[0].removeprefix('CN=')})",
                f"(givenName={person.given_name})",
                f"(|{''.join(names)})",
            )
        )

    def _chain_term(self) -> str:
        if self._rng.random() < 0.6:
            return f"(memberOf:{CHAIN}:={self._group()})"
        return f"(member:{CHAIN}:={self._entry()})"

    def _term(self) -> str:
        rng, person = self._rng, self._person()
        attribute, value = rng.choice(
            (
                *(("cn", person.name), ("sn", person.surname), ("mail", person.mail)),
                *(("givenName", person.given_name), ("displayName", person.given_name)),
                *(("description", COMMON_TEXT), ("sn", COMMON_TEXT), ("telephoneNumber", "+1 555")),
            )
        )
        start = value[: rng.choice((1, 2, 4, len(value)))]
        text = (value, value, "*", f"{start}*", f"{start}*", f"*{start}*", f"*{value[-3:]}")
        return rng.choice(
            (
                *(f"({attribute}={rng.choice(text)})" for _ in range(5)),
                *(f"(anr={start})", f"(objectClass={rng.choice(_CLASSES)})"),
                *("(objectCategory=person)", "(memberOf=*)", "(member=*)"),
                *(f"(memberOf={self._group()})", f"(member={self._entry()})"),
                f"(uidNumber{rng.choice(('=', '>=', '<='))}{person.uid_number})",
                f"(userAccountControl:{BIT_AND}:={rng.choice((2, 512))})",
                f"(whenChanged>={rng.choice((2000, 2099))}0101000000.0Z)",
                f"(distinguishedName={self._entry()})",
                rng.choice(("(title=zz)", "(title=z*)", "(!(title=*))", CONFIDENTIAL_TERM)),
                rng.choice(("(member=bob)", "(uidNumber=bob)", "(memberOf=*x*)", "(noSuch=1)")),
            )
        )

    def _person(self) -> Person:
        """Is often the same one, so that the terms of a filter can agree."""
        return self._subject if self._rng.random() < 0.5 else self._rng.choice(self._shape.people)

    def _group(self) -> str:
        return self._rng.choice(self._rng.choice((self._shape.groups, self._shape.teams)))

    def _entry(self) -> str:
        caller = self._shape.callers[self._caller]
        return self._rng.choice((self._person().dn, self._person().dn, caller, self._group()))

    def _container(self) -> str:
        shape, rng = self._shape, self._rng
        own = self._subject.dn.partition(",")[2]
        return rng.choice((own, own, rng.choice(shape.departments), rng.choice(shape.containers)))
