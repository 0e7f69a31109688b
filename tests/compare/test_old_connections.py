# SPDX-License-Identifier: LGPL-3.0-or-later
"""Connections that outlive a change made by another, in their own process or in another.

The contexts of a server share one schema, and only the one that reloads it gets its handlers.
"""

import subprocess
from pathlib import Path

import ldb
import pytest

import ldb_fast
from support import acls, awkward, schemas, seeds
from support.answers import BASE, SUB, Search
from support.callers import samba_client
from support.health import assert_sound, status
from support.pair import NO_REPAIR, both_servers, enabled, ldap_pair

BOB, CAROL = acls.LOGINS["bob"], acls.LOGINS["carol"]


@pytest.fixture
def dc(templates, copy_dc):
    return enabled(copy_dc(templates.filled("rules", "tdb", acls.fill), schemas.ALLOWED))


def connect(dc, servers, user):
    return ldap_pair(dc, servers, samba_client, user)


def have_reloaded_by(pair):
    """In each server, the first connection to search after a change reloads the schema."""
    for caller in (pair.stock, pair.fast):
        caller.ask(Search(acls.ROOT, BASE))


def deny(db, dn, attribute, user):
    guid, sid = awkward.schema_guid(db, attribute), awkward.sid_of(db, acls.LOGINS[user])
    awkward.add_aces(db, dn, f"(OD;;RP;{guid};;{sid})")


def found(pair, expression):
    return [entry.dn for entry in pair.check(Search(acls.ROOT, SUB, expression, ("cn",))).entries]


@pytest.mark.parametrize("syntax", seeds.cases("UNICODE", "IA5", "INTEGER"))
def test_an_attribute_that_is_newer_than_the_connection(dc, syntax):
    with both_servers(dc) as servers:
        old, old_writer, admin = (
            connect(dc, servers, user) for user in ("alice", "Administrator", "Administrator")
        )
        assert found(old, "(cn=bob)") == [BOB]
        db = admin.fast.db
        schemas.add_attribute(db, "doorPin", getattr(schemas, syntax))
        ldb_fast.reindex(dc.sam_path, dc.configfile, if_needed=True)
        deny(db, BOB, "doorPin", "alice")
        awkward.change(db, BOB, "doorPin", "4711")
        awkward.change(db, CAROL, "doorPin", "4712")
        have_reloaded_by(admin)

        for pair in (old, connect(dc, servers, "alice")):
            assert not pair.check(Search(BOB, BASE, "(doorPin=4711)", ("cn",))).entries
            assert found(pair, "(&(sAMAccountName=bob)(doorPin=4711))") == []
            assert found(pair, "(doorPin=4711)") == []
            assert found(pair, "(doorPin=4712)") == [CAROL]
            assert found(pair, "(doorPin=*)") == [CAROL]
            assert found(pair, "(doorPin>=4700)") == [CAROL]
            assert found(pair, "(&(cn=bob)(!(doorPin=4711)))") == [BOB]
        assert found(admin, "(doorPin=4711)") == [BOB]

        awkward.change(old_writer.fast.db, acls.LOGINS["alice"], "doorPin", "4713")
        awkward.change(old_writer.fast.db, BOB, "description", "written by an old connection")
        assert found(old, "(description=written*)") == [BOB]
        assert_sound(dc.sam_path, dc.configfile)
        assert "doorPin" in status(dc)["partitions"][-1]["indexed"]


def edit_schema_file(dc, dn, flags):
    """Behind Samba's back, so that nothing reloads the schema."""
    (path,) = Path(f"{dc.sam_path}.d").glob("CN*SCHEMA*.ldb")
    ldif = f"dn: {dn}\nchangetype: modify\nreplace: searchFlags\nsearchFlags: {flags}\n"
    subprocess.run(["ldbmodify", "-H", path], input=ldif.encode(), check=True, capture_output=True)
    ldb_fast.reindex(dc.sam_path, dc.configfile)


def test_a_reload_by_another_connection_makes_an_attribute_confidential(dc):
    read = Search(BOB, BASE, attrs=("carLicense",))
    with both_servers(dc) as servers:
        old, admin = connect(dc, servers, "alice"), connect(dc, servers, "Administrator")
        db = admin.fast.db
        awkward.change(db, BOB, "carLicense", "B-0B 1")
        schemas.reload(db)
        have_reloaded_by(admin)
        edit_schema_file(dc, awkward.schema_entry(db, "carLicense").dn, schemas.CONFIDENTIAL)
        assert old.check(read, "acl_memo_searches").entries[0].values("carLicense")

        schemas.reload(db)
        have_reloaded_by(admin)
        assert not old.check(read, "acl_memo_searches").entries[0].values("carLicense")


class Changes:
    """Random changes, each made either in the ldb-fast server or in this process."""

    def __init__(self, dc, rng, admin):
        self.dc = dc
        self.rng = rng
        self.admin = admin
        self.local = ldb_fast.connect(dc.sam_path, dc.configfile, options=[NO_REPAIR])
        self.rules = acls.Rules(rng, self.local)
        self.flags = {}
        """Of each attribute that was added."""

    def make(self, kind):
        db = self.rules.db = self.rng.choice((self.local, self.admin.fast.db))
        getattr(self, kind)(db)
        # Otherwise one of the old connections does, and it is the same one in both servers.
        if db is not self.local or self.rng.random() < 0.5:
            have_reloaded_by(self.admin)

    def access(self, db):
        """Descriptors, and dSHeuristics. Some would shut the administrator out."""
        self.rules.db = self.local
        self.rules.edit()

    def list_object_mode(self, db):
        self.rules.list_object_mode = not self.rules.list_object_mode
        acls.set_list_object_mode(db, self.rules.list_object_mode)

    def denial(self, db):
        attribute = self.rng.choice((*acls.ATTRIBUTES, *self.flags))
        self.as_far_as_allowed(deny, db, self.login(), attribute, self.rng.choice(("alice", "bob")))

    def membership(self, db):
        group = self.rng.choice((acls.INNER_GROUP, acls.OUTER_GROUP))
        members = self.rng.sample(list(acls.LOGINS.values()), 2)
        self.as_far_as_allowed(awkward.change, db, group, "member", members)

    def new_attribute(self, db):
        name = f"extra{len(self.flags)}"
        self.flags[name] = self.rng.choice((schemas.INDEXED, schemas.INDEXED, 0))
        syntax = self.rng.choice((schemas.IA5, schemas.UNICODE))
        schemas.add_attribute(db, name, syntax, self.flags[name])
        self.rebuild()
        self.rules.attributes += [awkward.schema_guid(db, name)] * 3
        for number, dn in enumerate(acls.LOGINS.values()):
            awkward.change(self.local, dn, name, f"Value {number}")
        deny(self.local, self.login(), name, "alice")

    def confidentiality(self, db):
        name = self.rng.choice(list(self.flags))
        self.flags[name] ^= schemas.CONFIDENTIAL
        schemas.set_flags(db, name, self.flags[name])
        self.rebuild()

    def rebuild(self):
        ldb_fast.reindex(self.dc.sam_path, self.dc.configfile, if_needed=True)

    def login(self):
        return self.rng.choice(list(acls.LOGINS.values()))

    def as_far_as_allowed(self, write, db, *arguments):
        try:
            write(db, *arguments)
        except (ldb.LdbError, IndexError, KeyError):
            write(self.local, *arguments)

    def searches(self):
        for name, flags in self.flags.items():
            secret = bool(flags & schemas.CONFIDENTIAL)
            yield Search(acls.ROOT, SUB, "(objectClass=user)", (name,))
            for term in (f"Value {self.rng.randrange(3)}", "value 1", "Val*", "*"):
                for form in ("({}={})", "(&(cn=bob)({}={}))", "(&(objectClass=user)(!({}={})))"):
                    yield Search(acls.ROOT, SUB, form.format(name, term), ("cn",), for_stock=secret)


def test_long_lived_connections_through_random_changes(dc, rng):
    cheap = ["access", "access", "list_object_mode", "denial", "membership"]
    with both_servers(dc) as servers:
        changes = Changes(dc, rng, connect(dc, servers, "Administrator"))
        pairs = [connect(dc, servers, user) for user in ("alice", "bob")]
        for turn in seeds.rounds(2):
            of_schema = "confidentiality" if turn % 3 == 1 else "new_attribute"
            for kind in (of_schema, *rng.sample(cheap, 4)):
                changes.make(kind)
                for pair in pairs:
                    pair.check_all(changes.searches())
                    pair.check_all(acls.random_search(rng) for _ in range(4))
            pairs[2:] = [connect(dc, servers, "alice")]
    for pair in pairs[:2]:
        assert pair.with_entries and pair.grown["acl_memo_searches"], pair.label
    assert_sound(dc.sam_path, dc.configfile)
