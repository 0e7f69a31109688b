# SPDX-License-Identifier: LGPL-3.0-or-later
"""Random searches for the files that `plain` writes."""

from . import filters, plain
from .answers import BASE, ONE, SUB, Search
from .filters import Term, equals, escape, recase

_ASKED = (*plain.VALUES, "objectGUID", "distinguishedName", "dn", "name", "absent", "*", "1.1", "+")


def random_search(rng, layout, dns):
    base, for_stock = _base(rng, dns)
    for_stock |= any(_ends_like(dn, base) for dn in dns)
    scope = rng.choice((BASE, ONE, ONE, SUB, SUB, SUB, SUB))
    tree = filters.random_tree(rng, lambda: _term(rng, layout, dns), 1 if scope == BASE else 3)
    attrs = None
    if rng.random() < 0.75:
        attrs = tuple(recase(rng, name) for name in rng.choices(_ASKED, k=rng.randint(0, 5)))
    controls = ()
    if rng.random() < 0.04:
        critical = rng.randint(0, 1)
        controls = (f"local_oid:1.3.6.1.4.1.99999.1:{critical}",)
        for_stock |= bool(critical)
    elif "server_sort" in layout.modules and rng.random() < 0.2:
        controls = (f"server_sort:1:{rng.randint(0, 1)}:objectGUID",)
        attrs = attrs and (*attrs, "objectGUID")
    return Search(base, scope, tree, attrs, controls, for_stock=for_stock)


def _base(rng, dns):
    """Returns a base, and whether stock may be the one to search from it."""
    dn = rng.choice(dns) if rng.random() < 0.5 else min(rng.sample(dns, 8), key=len)
    roll = rng.random()
    if roll < 0.3 and plain.ROOT in dns:
        return plain.ROOT, False
    if roll < 0.85:
        return dn, "\\" in dn
    if roll < 0.92:
        # These have no case-insensitive syntax, so in another case they name another entry.
        exact = any(name in dn.lower() for name in ("uid=", "xou="))
        return recase(rng, dn), exact or "\\" in dn or not dn.isascii()
    others = (f"cn=nobody,{dn}", dn.partition(",")[2], dn.replace(",", ", "), "", "dc=com")
    return rng.choice((*others, "@BASEINFO", "@ATTRIBUTES")), True


def _ends_like(dn, base):
    """Stock may count such a DN as within the base, though it is not."""
    head = dn.lower().removesuffix(base.lower())
    return 0 < len(head) < len(dn) and (not head.endswith(",") or head.endswith("\\,"))


def _term(rng, layout, dns):
    roll = rng.random()
    if roll < 0.55:
        name = rng.choice((*plain.TEXT_ATTRIBUTES, "objectClass"))
        value = rng.choice(plain.VALUES[name]).decode()[:700]
        return Term(filters.text_term(rng, recase(rng, name), value))
    if roll < 0.8:
        name = rng.choice(plain.NUMBER_ATTRIBUTES)
        value = int(rng.choice(plain.VALUES[name]))
        return Term(filters.number_term(rng, name, value, bits=layout.attributes))
    if roll < 0.88:
        return _bytes_term(rng, plain.BINARY_ATTRIBUTE, for_stock=False)
    if roll < 0.95:
        return Term(rng.choice(("(absent=1)", "(absent=*)", "(dn=*)", "(distinguishedName=*)")))
    if roll < 0.975:
        return _bytes_term(rng, rng.choice(plain.ODD_ATTRIBUTES), for_stock=True)
    dn = rng.choice(dns)
    odd = (
        *(equals("dn", dn), equals("distinguishedName", dn), "(dn=nonsense)", "(dn=*a*)"),
        *("(cn~=abc)", "(uidNumber=seven)", "(uidNumber>=1x)", "(cn=a\\00b)", "(mail=\\ff*)"),
        *("(cn:1.2.3:=a)", f"(sn:{filters.BIT_AND}:=1)", f"(uidNumber:{filters.BIT_OR}:=x)"),
        *("(uidNumber=1*)", "(@IDXATTR=cn)", str(filters.too_deep("(cn=a)"))),
    )
    return Term(rng.choice(odd), for_stock=True)


def _bytes_term(rng, name, for_stock):
    value = rng.choice(plain.VALUES[name])
    for_stock |= b"\0" in value
    if value and rng.random() < 0.4:
        return Term(filters.substring_term(rng, name, value), for_stock)
    operator = rng.choice(("=", "=", "=", ">=", "<="))
    return Term(f"({name}{operator}{escape(value)})", for_stock)
