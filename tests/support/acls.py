# SPDX-License-Identifier: LGPL-3.0-or-later
"""Random access rules on a small tree, and the comparison that runs while they change.

Entries that differ in one input of the access check must often agree in all the others, or a
memo that forgot that input would never be caught. So many entries get the very same descriptor,
whatever their class and parent, and the callers are among the entries.

`python3 -m support.acls DC_FOLDER ROUNDS` runs the comparison in a process of its own. It exits
with FOUND_A_DIFFERENCE when the answers differ.
"""

import sys

from samba import auth
from samba.dcerpc import security
from samba.ndr import ndr_pack

import ldb_fast
from ldb_fast.lab.dc import BASE_DN, Dc

from . import awkward, filters, seeds
from .answers import BASE, ONE, SUB, Search
from .cursors import Cursors
from .filters import Term
from .pair import NO_REPAIR, DifferentAnswer, dc_pair

FOUND_A_DIFFERENCE = 42

ROOT = f"OU=Rules,{BASE_DN}"
UNITS = [f"OU=u{number},{ROOT}" for number in range(3)]
UNITS += [f"OU=inner,{unit}" for unit in UNITS[:2]]
LOGINS = {name: f"CN={name},{UNITS[at]}" for at, name in enumerate(("alice", "bob", "carol"))}
INNER_GROUP, OUTER_GROUP = f"CN=inner group,{UNITS[0]}", f"CN=outer group,{UNITS[3]}"
CLASSES = ("user", "group", "contact", "inetOrgPerson")
ATTRIBUTES = ("mail", "telephoneNumber", "description", "displayName")

_LEAVES = [f"CN={kind}{at},{unit}" for at, unit in enumerate(UNITS) for kind in CLASSES]
_LEAVES += [*LOGINS.values(), INNER_GROUP, OUTER_GROUP]
_GUARDED = (*ATTRIBUTES, "member", "objectClass", "objectGUID", "name", "groupType", "objectSid")
_ASKED = (*_GUARDED, "cn", "*", "nTSecurityDescriptor", "canonicalName", awkward.CONFIDENTIAL)
_SESSION_FLAGS = (
    auth.AUTH_SESSION_INFO_DEFAULT_GROUPS
    | auth.AUTH_SESSION_INFO_AUTHENTICATED
    | auth.AUTH_SESSION_INFO_SIMPLE_PRIVILEGES
)


def fill(dc):
    dc.configure({"ldb:nosync": "yes"})
    db = dc.open()
    for dn in (ROOT, *UNITS):
        awkward.add_ou(db, dn)
    # So that anonymous callers start with something to see. Over LDAP they are not in Everyone.
    awkward.add_aces(db, BASE_DN, "(A;;LC;;;AN)")
    awkward.add_aces(db, ROOT, "(A;CI;RPLC;;;AN)")
    for at, unit in enumerate(UNITS):
        for kind in CLASSES:
            db.add({"dn": f"CN={kind}{at},{unit}", "objectClass": kind})
    for name, dn in LOGINS.items():
        awkward.add_login(db, dn, name)
    awkward.add_group(db, INNER_GROUP, LOGINS["alice"])
    awkward.add_group(db, OUTER_GROUP, INNER_GROUP, LOGINS["bob"])
    for number, dn in enumerate(_LEAVES):
        for name in ATTRIBUTES:
            awkward.change(db, dn, name, f"{name[0]}{number % 3}-{number:02}")
        if "contact" not in dn:
            awkward.change(db, dn, awkward.CONFIDENTIAL, f"c{number % 3}-{number:02}")
    set_list_object_mode(db, False)


def set_list_object_mode(db, on):
    """The seventh digit lets anonymous callers search."""
    awkward.change(db, awkward.DIRECTORY_SERVICE_DN, "dSHeuristics", f"00{int(on)}0002")


class Rules:
    """Rewrites the tree's descriptors through a system context."""

    def __init__(self, rng, db):
        self.rng = rng
        self.db = db
        self.list_object_mode = False
        self.domain = security.dom_sid(db.get_domain_sid())
        self.sids = [awkward.sid_of(db, dn) for dn in (*LOGINS.values(), INNER_GROUP, OUTER_GROUP)]
        self.attributes = [awkward.schema_guid(db, n) for n in (*_GUARDED, awkward.CONFIDENTIAL)]
        self.sets = [awkward.schema_guid(db, name, "attributeSecurityGUID") for name in ATTRIBUTES]
        self.classes = [awkward.schema_guid(db, name) for name in CLASSES]

    def edit(self):
        rng = self.rng
        roll = rng.random()
        if roll < 0.15:
            self.list_object_mode = not self.list_object_mode
            set_list_object_mode(self.db, self.list_object_mode)
        elif roll < 0.55:
            self._set([rng.choice((ROOT, *UNITS))], self._unit_descriptor())
        elif roll < 0.65:
            self._set(rng.sample(_LEAVES, 6), self._descriptor("", self._aces(0, 2)))
        else:
            grant = rng.choice(("", "(A;;RPLCLORC;;;WD)", "(A;;RPLORC;;;AU)", "(A;;LORC;;;AU)"))
            shared = self._descriptor("P", self._aces(2, 5) + grant)
            self._set(rng.sample(_LEAVES, len(_LEAVES) * 2 // 3), shared)

    def _unit_descriptor(self):
        rng = self.rng
        rights = rng.choice(("RPLCLORC", "RPLCLORC", "RPLORC", "RP"))
        grant = f"(A;{rng.choice(('', 'CI'))};{rights};;;{rng.choice(('WD', 'AU'))})"
        grant += rng.choice(("", "(A;CI;RPLC;;;AN)"))
        return self._descriptor(rng.choice(("P", "P", "")), self._aces(0, 3, inherit=True) + grant)

    def _descriptor(self, flags, aces):
        owner = self.rng.choice(("DA", *self.sids))
        return f"O:{owner}G:DUD:{flags}{aces or '(A;;RC;;;DA)'}S:P(AU;SA;WP;;;WD)"

    def _aces(self, least, most, inherit=False):
        return "".join(self._ace(inherit) for _ in range(self.rng.randint(least, most)))

    def _ace(self, inherit):
        rng = self.rng
        kind = rng.choice("AD")
        flags = rng.choice(("", "CI", "CI", "CIIO", "CINP")) if inherit else ""
        trustee = rng.choice((*self.sids, "PS", "PS", "PS", "AU", "AU", "WD", "AN", "OW", "CO"))
        targets = rng.choice(((), self.attributes, self.attributes, self.sets, self.classes))
        if not targets:
            rights = rng.choice(("RP", "RP", "LC", "LO", "RC", "CR", "RPCR", "LCLO", "GR"))
            return f"({kind};{flags};{rights};;;{trustee})"
        only_for = rng.choice(self.classes) if flags and rng.random() < 0.4 else ""
        rights = rng.choice(("RP", "RP", "RPCR"))
        return f"(O{kind};{flags};{rights};{rng.choice(targets)};{only_for};{trustee})"

    def _set(self, dns, sddl):
        packed = ndr_pack(security.descriptor.from_sddl(sddl, self.domain))
        self.db.transaction_start()
        for dn in dns:
            awkward.change(self.db, dn, "nTSecurityDescriptor", packed, controls=["sd_flags:1:15"])
        self.db.transaction_commit()


def random_search(rng):
    scope = rng.choice((BASE, ONE, SUB, SUB, SUB))
    base = rng.choice(_LEAVES if scope == BASE else (ROOT, ROOT, ROOT, *UNITS))
    tree = Term("(objectClass=*)")
    if rng.random() < 0.6:
        tree = filters.random_tree(rng, lambda: _term(rng), depth=2)
    attrs = None if rng.random() < 0.1 else tuple(rng.sample(_ASKED, rng.randint(0, 5)))
    controls = ()
    if attrs is None or "nTSecurityDescriptor" in attrs or "*" in attrs:
        controls = rng.choice(((), *((f"sd_flags:1:{flags}",) for flags in (1, 4, 7, 8))))
    page_size = rng.choice((None, None, None, None, 4))
    return Search(base, scope, tree, attrs, controls, page_size)


def _term(rng):
    name = rng.choice(ATTRIBUTES)
    terms = (
        *(f"({name}={name[0]}{rng.randrange(3)}*)", f"({name}=*)", f"({name}=*-1*)"),
        *(f"({name}={name[0]}0-{3 * rng.randrange(8):02})", f"({name}>={name[0]}1)"),
        *(f"(objectClass={rng.choice(CLASSES)})", "(objectGUID=*)", "(name=*)", "(objectSid=*)"),
        *(f"(groupType:{filters.BIT_AND}:=2)", filters.equals("member", LOGINS["alice"])),
        *("(name=user*)", "(isDeleted=TRUE)", "(anr=d1)"),
    )
    if rng.random() < 0.04:
        return Term(f"({awkward.CONFIDENTIAL}=c1*)", for_stock=True)
    return Term(rng.choice(terms))


class Trial:
    """One context on each side, whose session is swapped as the trial goes."""

    def __init__(self, dc, rng, options=()):
        self.rng = rng
        self.pair = dc_pair(dc, "alice", options)
        self.editor = ldb_fast.connect(dc.sam_path, dc.configfile, options=[NO_REPAIR])
        self.rules = Rules(rng, self.editor)

    def become(self, name):
        """Gives both contexts a new session: of a login, or "anonymous"."""
        for db in (self.pair.stock.db, self.pair.fast.db):
            dn = LOGINS.get(name, LOGINS["carol"])
            session = auth.user_session(
                self.editor, lp_ctx=self.editor.lp, dn=dn, session_info_flags=_SESSION_FLAGS
            )
            if name == "anonymous":
                sids = (security.SID_NT_ANONYMOUS, security.SID_WORLD, security.SID_NT_NETWORK)
                session.security_token.sids = list(map(security.dom_sid, sids))
                session.security_token.num_sids = len(sids)
            db.set_session_info(session)
        self.pair.label = f"{name}, on a context that was opened as alice"

    def round(self):
        """Any write empties the memo, so most of the searches come between writes."""
        rng, pair = self.rng, self.pair
        self.rules.edit()
        for _ in range(2):
            pair.check_all(random_search(rng) for _ in range(4))
            for flags in rng.sample((4, 8), 2):
                controls = (f"sd_flags:1:{flags}",)
                pair.check(Search(ROOT, SUB, attrs=("nTSecurityDescriptor",), controls=controls))
            listing = Search(ROOT, SUB, attrs=ATTRIBUTES)
            pair.check(listing)
            self.become(rng.choice((*LOGINS, *LOGINS, "anonymous")))
            pair.check(listing)
        if rng.random() < 0.3:
            self.edit_between_pages()

    def edit_between_pages(self):
        # Sorting is by what the caller can read, and no rule here singles out cn; but a rule
        # can hide all attributes, so the filter keeps only entries whose cn is readable.
        search = Search(ROOT, SUB, "(cn=*)", ("cn", *ATTRIBUTES), ("server_sort:1:0:cn",))
        cursors = Cursors(self.pair, search, 7)
        cursors.turn()
        while cursors.more:
            self.rules.edit()
            cursors.turn()
        cursors.finish()


def main(folder, rounds):
    trial = Trial(Dc(folder), seeds.stream("access rules"))
    trial.pair.keep = None
    try:
        for _ in range(int(rounds)):
            trial.round()
    except DifferentAnswer as found:
        print(found)
        return FOUND_A_DIFFERENCE
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
