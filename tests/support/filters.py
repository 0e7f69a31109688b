# SPDX-License-Identifier: LGPL-3.0-or-later
"""Filters as trees, so that a failing one can be cut down, and terms for each kind of value."""

from dataclasses import dataclass

BIT_AND = "1.2.840.113556.1.4.803"
BIT_OR = "1.2.840.113556.1.4.804"
IN_CHAIN = "1.2.840.113556.1.4.1941"


@dataclass(frozen=True)
class Term:
    """Filter text that is not taken apart. `for_stock` marks one that may fall back."""

    text: str
    for_stock: bool = False

    def __str__(self):
        return self.text

    def simpler(self):
        return ()


@dataclass(frozen=True)
class Branch:
    operator: str
    parts: tuple

    def __str__(self):
        return f"({self.operator}{''.join(map(str, self.parts))})"

    @property
    def for_stock(self):
        return any(part.for_stock for part in self.parts)

    def simpler(self):
        """Yields smaller filters, the smallest first."""
        parts = self.parts
        if len(parts) > 8:
            half = len(parts) // 2
            yield from (Branch(self.operator, kept) for kept in (parts[:half], parts[half:]))
            return
        yield from parts
        for at, part in enumerate(parts):
            if len(parts) > 2:
                yield Branch(self.operator, parts[:at] + parts[at + 1 :])
            for smaller in part.simpler():
                yield Branch(self.operator, (*parts[:at], smaller, *parts[at + 1 :]))


def as_filter(value):
    return Term(value) if isinstance(value, str) else value


def all_of(*parts):
    return Branch("&", tuple(map(as_filter, parts)))


def any_of(*parts):
    return Branch("|", tuple(map(as_filter, parts)))


def negation(part):
    return Branch("!", (as_filter(part),))


def random_tree(rng, term, depth=3):
    """Combines the results of `term()` with AND, OR and NOT."""
    roll = rng.random()
    if depth == 0 or roll < 0.4:
        return term()
    if roll < 0.52:
        return negation(random_tree(rng, term, depth - 1))
    parts = [random_tree(rng, term, depth - 1) for _ in range(rng.choice((1, 2, 2, 2, 3, 4)))]
    return all_of(*parts) if roll < 0.8 else any_of(*parts)


def escape(value):
    """Spells text or bytes as a filter value."""
    data = value.encode() if isinstance(value, str) else value
    plain = b"-.,=@:<>_"
    return "".join(
        chr(byte) if bytes([byte]).isalnum() or byte in plain else f"\\{byte:02x}" for byte in data
    )


def equals(attribute, value):
    return f"({attribute}={escape(value)})"


def in_chain(attribute, dn):
    return f"({attribute}:{IN_CHAIN}:={escape(dn)})"


def recase(rng, text):
    """Returns the text, often in another case. Only letters with a one-to-one fold change."""
    change = rng.choice((None, None, str.upper, str.lower, str.swapcase))
    if change is None:
        return text
    return "".join(change(letter) if len(change(letter)) == 1 else letter for letter in text)


def text_term(rng, attribute, value):
    """Returns a term that the text `value` matches, or nearly matches."""
    value = recase(rng, value)
    roll = rng.random()
    if roll < 0.1:
        return f"({attribute}=*)"
    if roll < 0.45 or not value:
        near = (value + "x", value[:-1], f" {value}  ", value.replace(" ", "  "))
        return equals(attribute, rng.choice(near) if rng.random() < 0.3 else value)
    if roll < 0.53:
        return f"({attribute}{rng.choice('<>')}={escape(value)})"
    return substring_term(rng, attribute, value)


def substring_term(rng, attribute, value):
    """Returns a prefix, suffix, infix or many-part pattern cut from text or bytes."""
    size = rng.choice((1, 2, 3, 3, 4, 5, 8, len(value), rng.randint(1, len(value))))
    start = rng.randint(0, max(0, len(value) - size))
    head, middle, tail = map(escape, (value[:size], value[start : start + size], value[-size:]))
    first, last = escape(value[:1]), escape(value[-1:])
    patterns = (
        *[f"{head}*"] * 3,
        *[f"*{middle}*"] * 3,
        f"*{tail}",
        f"{head}*{tail}",
        f"{first}*{middle}*{last}",
        f"*{middle}*{tail}*",
        f"*{tail}*{head}*",
    )
    return f"({attribute}={rng.choice(patterns)})"


def number_term(rng, attribute, value, bits=True):
    """Returns an equality, range, presence or bit test near the integer `value`."""
    roll = rng.random()
    if roll < 0.1:
        return f"({attribute}=*)"
    if roll < 0.35 and bits:
        mask = rng.choice((0, 1, 2, 6, 512, 0x80000000, 0x80000002, value & 0xFFFFFFFF))
        return f"({attribute}:{rng.choice((BIT_AND, BIT_OR))}:={mask})"
    near = value + rng.choice((0, 0, 0, 1, -1, 7, -40))
    near = max(-(2**63), min(2**63 - 1, near))
    return f"({attribute}{rng.choice(('=', '=', '>=', '<='))}{near})"


def too_deep(term):
    for _ in range(35):
        term = negation(all_of(term))
    return Term(str(term), for_stock=True)
