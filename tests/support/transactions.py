# SPDX-License-Identifier: LGPL-3.0-or-later
"""One seeded run of transactions, with searches inside them, made on two copies of a DC."""

import functools
import random
from collections import Counter

import ldb
from samba import auth
from samba.samdb import SamDB

import ldb_fast
from ldb_fast import database, plugin
from ldb_fast.lab.dc import BASE_DN

from . import awkward, dc_writes, scans, schemas, seeds
from .answers import BASE, ONE, SUB, Answer, Search, difference
from .callers import LdbCaller
from .filters import equals
from .identities import identities
from .pair import NO_REPAIR, DifferentAnswer, fallbacks

# All that the writes change, except for times and made-up account names: each copy has its own.
STORED = (
    *("cn", "mail", "displayName", "sn", "givenName", "description", "proxyAddresses", "uidNumber"),
    *("userAccountControl", "groupType", "member", "memberOf", "manager", "directReports"),
    *("seeAlso", "isDeleted", "lastKnownParent", "objectGUID", "objectSid"),
    *("distinguishedName", "nTSecurityDescriptor", "uSNChanged", "doorPin"),
)
_LISTS = (
    *(STORED, STORED, STORED, (), ("mail", "canonicalName", "parentGUID"), ("tokenGroups",)),
    ("msDS-KeyVersionNumber", "msDS-UserPasswordExpiryTimeComputed", "msDS-ResultantPSO"),
)
_CONTROLS = ((), (), ("extended_dn:1:1",), ("show_recycled:1",), ("show_deleted:1",))
_INDEXED = ("(objectClass=group)", "(&(objectClass=contact)(!(mail=*)))", "(|(sn=mat)(sn=Zoë))")
_SCANNED = (
    *("(mail=*at*)", "(cn=n*)", "(uidNumber<=77)", "(&(manager=*)(!(description=*)))"),
    *("(isDeleted=TRUE)", "(groupType:1.2.840.113556.1.4.803:=8)", "(memberOf=*)"),
)
_EVERYTHING = Search(BASE_DN, SUB, attrs=STORED, controls=("show_recycled:1", "extended_dn:1:1"))

ENDINGS = ("commit", "cancel", "prepare and cancel", "nested")


class _Writer(SamDB):
    """Gives new entries seeded GUIDs, and notes the DNs that it writes."""

    def __init__(self, rng, *arguments, **keywords):
        super().__init__(*arguments, global_schema=False, **keywords)
        self.rng, self.named = rng, []

    def add(self, entry):
        self.named.append(entry["dn"])
        super().add({**entry, "objectGUID": self.rng.randbytes(16)}, ["relax:0"])

    def modify(self, message, controls=None):
        self.named.append(str(message.dn))
        super().modify(message, controls)

    def rename(self, old, new):
        self.named += [old, new]
        super().rename(old, new)

    def delete(self, dn):
        self.named.append(dn)
        super().delete(dn)


class Run:
    """`steps` lists what was done, each with its answer."""

    def __init__(self, dc, seed, fast, options=()):
        self.rng = random.Random(seed)
        self.fast = fast
        self.system = auth.system_session()
        loadparm = database.find(dc.sam_path, dc.configfile).config.loadparm
        options = [NO_REPAIR if fast else database.STOCK, *options]
        connect = functools.partial(
            _Writer, self.rng, dc.sam_path, lp=loadparm, session_info=self.system, options=options
        )
        self.db = scans.watched(connect, dc.sam_path, dc.configfile)
        connect = functools.partial(ldb_fast.connect, dc.sam_path, dc.configfile, options=options)
        self.other = scans.watched(connect, dc.sam_path, dc.configfile)
        flags = auth.AUTH_SESSION_INFO_DEFAULT_GROUPS | auth.AUTH_SESSION_INFO_AUTHENTICATED
        user = awkward.user_dn(awkward.RESTRICTED)
        self.restricted = auth.user_session(self.db, loadparm, dn=user, session_info_flags=flags)
        self.restricted_sid = awkward.sid_of(self.db, user)
        self.steps = []
        self.inside = Counter()
        """What searches added to the counters inside transactions."""

    def ask(self, search, as_user=False):
        """Searches inside the open transaction. Returns what that counted."""
        grown = Counter()
        self._ask(self.db, search, as_user, grown)
        return grown

    def transaction(self, ending, writes=4, last=None):
        """Makes random writes, and then `last(rng, db)`. It goes on after one that fails."""
        rng, db = self.rng, self.db
        db.named, known = [], self._ours()
        if rng.random() < 0.5 and self.fast:
            plugin.ask(db, "drop-cache")
        db.transaction_start()
        asked = self._search_around(known, self.inside)
        work = rng.choices((*dc_writes.WRITES, self._deny, self._deny), k=writes)
        for write in [*work, last] if last else work:
            if ending == "nested":
                db.transaction_start()
            self._do(write, rng, db)
            if ending == "nested":
                self._do(rng.choice((db.transaction_commit, db.transaction_cancel)))
            known = list(dict.fromkeys(known + self._ours()))
            asked += self._search_around(known, self.inside)
            asked += self._search_scopes(known)
        self._end(rng.choice(("commit", "cancel")) if ending == "nested" else ending)

        # The other connection has only the cache and the store to be misled by.
        grown = Counter()
        for search, as_user in asked:
            self._ask(rng.choice((db, self.other)), search, as_user, grown)
        self._ask(self.other, _EVERYTHING, False, grown)
        assert not self.fast or (grown["scoped_searches"] and not fallbacks(grown)), grown

    def _end(self, ending):
        if ending == "commit":
            self._do(self.db.transaction_commit)
        elif ending == "cancel" or self._do(self.db.transaction_prepare_commit) == 0:
            self._do(self.db.transaction_cancel)

    def _ours(self):
        return identities(self.db, BASE_DN, SUB, "(!(isCriticalSystemObject=TRUE))")[-170:]

    def _deny(self, rng, db):
        dn = dc_writes.pick(rng, db, rng.choice(("user", "organizationalUnit")))
        awkward.add_aces(db, dn, f"(D;CI;{rng.choice(('RP', 'LC'))};;;{self.restricted_sid})")

    def _do(self, function, *arguments):
        try:
            function(*arguments)
            code = 0
        except ldb.LdbError as error:
            code = error.args[0]
        self.steps.append((function.__name__, Answer(code)))
        return code

    def _search_around(self, known, grown):
        """Asks for what was written, what lies below or links to it, and for bystanders."""
        rng = self.rng
        written = [entry for entry in known if entry.dn.endswith(tuple(self.db.named[-3:]))]
        linked = [entry for entry in known if entry.dn.endswith(awkward.NEST_OU)]
        asked = []
        for pool in (written, written, written, written, linked, linked, known, known):
            entry = rng.choice(pool or known)
            base = rng.choice((entry.dn, entry.dn, *entry.in_one_way()[::3]))
            search = Search(base, BASE, attrs=rng.choice(_LISTS), controls=rng.choice(_CONTROLS))
            if rng.random() < 0.2:
                term = rng.choice((equals("objectGUID", entry.guid), equals("member", entry.dn)))
                search = search.but(base=BASE_DN, scope=SUB, filter=term, attrs=STORED)
            elif rng.random() < 0.1:
                search = search.but(scope=ONE, attrs=STORED)
            asked.append((search, rng.random() < 0.25))
            self._ask(self.db, *asked[-1], grown)
        return asked

    def _search_scopes(self, known):
        """Asks for sets that the writes join and leave. Stock's indexes give theirs in order."""
        rng = self.rng
        entry = rng.choice([e for e in known if e.dn.endswith(tuple(self.db.named))] or known)
        parent = str(ldb.Dn(self.db, entry.dn).parent())
        text = rng.choice(dc_writes.TEXT)
        indexed = (
            Search(parent, ONE),
            Search(rng.choice(self.db.named or [parent]), ONE),
            Search(rng.choice((parent, BASE_DN)), SUB, rng.choice(_INDEXED)),
            Search(BASE_DN, SUB, equals("objectSid", entry.sid or known[0].guid)),
            Search(BASE_DN, SUB, equals(rng.choice(("displayName", "proxyAddresses")), text)),
        )
        scanned = Search(rng.choice((parent, BASE_DN)), SUB, rng.choice(_SCANNED))
        asked = []
        for search in (*rng.sample(indexed, 3), scanned):
            whole = search.but(attrs=STORED, controls=rng.choice(_CONTROLS))
            answer = self._ask(self.db, whole, False, self.inside)
            if search is not scanned:
                self.steps.append((f"the order of that search(): {answer.dns}", Answer()))
            asked.append((whole, False))
        return asked

    def _ask(self, db, search, as_user, grown):
        before = Counter(ldb_fast.counters(db) if self.fast else {})
        if as_user:
            db.set_session_info(self.restricted)
        answer = LdbCaller(db, untrusted=as_user).ask(search)
        if as_user:
            db.set_session_info(self.system)
        grown += Counter(ldb_fast.counters(db) if self.fast else {}) - before
        self.steps.append((f"{search}{' as a user' * as_user}", answer))
        return answer


def change_schema(_rng, db):
    db.add(schemas.attribute("doorPin", schemas.IA5, flags=0))


def assert_same_steps(stock, fast):
    """Compares the steps since the last call."""
    for number, (ours, theirs) in enumerate(zip(fast.steps, stock.steps, strict=False)):
        found = difference(theirs[1], ours[1]) if ours[0] == theirs[0] else f"stock: {theirs[0]}"
        if found is not None:
            done = [(name, a.code) for name, a in fast.steps[:number] if "search(" not in name]
            lines = (found, f"in {ours[0]}", f"after {done}", seeds.rerun_command())
            raise DifferentAnswer("\n  ".join(lines))
    assert len(stock.steps) == len(fast.steps)
    stock.steps, fast.steps = [], []
