# SPDX-License-Identifier: LGPL-3.0-or-later
"""Verdicts outlive connections and writes, and go only to callers with the same inputs."""

from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward
from support.answers import BASE, SUB, Search
from support.awkward import DENIED_OU, RESTRICTED, nested
from support.callers import samba_client
from support.filters import all_of, in_chain
from support.pair import both_servers, dc_pair, ldap_pair

LISTING = Search(BASE_DN, SUB, "(mail=guarded*)", ("mail", "cn", "memberOf"))


def probes(pair, search):
    before = pair.grown["acl_probes"]
    answer = pair.check(search, "acl_memo_searches")
    return pair.grown["acl_probes"] - before, len(answer.entries)


def test_a_new_connection_has_the_verdicts_of_its_token_alone(own_dc):
    dc = own_dc()
    with both_servers(dc) as servers:

        def connect(user):
            return ldap_pair(dc, servers, samba_client, user)

        asked, shown = probes(connect(READER), LISTING)
        assert asked > 20
        # One probe asks whether aclread checks this connection at all.
        assert probes(connect(READER), LISTING) == (1, shown)
        asked, fewer = probes(connect(RESTRICTED), LISTING)
        assert asked > 20 and 0 < fewer < shown

        old, admin = connect(READER), connect("Administrator").fast.db
        probes(old, LISTING)
        awkward.change(admin, nested("ann"), "description", "changes nobody's access")
        assert probes(old, LISTING) == (0, shown)

        reader = admin.search(BASE_DN, SUB, f"(sAMAccountName={READER})", [])[0].dn
        group = awkward.add_group(admin, nested("denied"), str(reader))
        awkward.add_aces(admin, DENIED_OU, f"(D;;LC;;;{awkward.sid_of(admin, group)})")
        assert probes(old, LISTING)[1] == shown
        assert probes(connect(READER), LISTING)[1] < shown


def test_a_password_that_became_secret_is_not_read_on_an_older_verdict(own_dc):
    """aclread reads dSHeuristics once for each connection, to see if userPassword is secret."""
    dc = own_dc()
    read = Search(nested("ann"), BASE, attrs=("userPassword",))
    with both_servers(dc) as servers:
        admin = ldap_pair(dc, servers, samba_client, "Administrator").fast.db
        awkward.change(admin, nested("ann"), "userPassword", "in the clear")
        old = ldap_pair(dc, servers, samba_client, READER)
        assert old.check(read, "acl_memo_searches").entries[0].values("userPassword")
        awkward.change(admin, awkward.DIRECTORY_SERVICE_DN, "dSHeuristics", "000000001")
        old.check(read)
        new = ldap_pair(dc, servers, samba_client, READER)
        assert not new.check(read, "acl_memo_searches").entries[0].values("userPassword")


def test_one_candidate_is_judged_from_its_own_links(own_dc):
    """Not by reading all the members of the group, whose memberOf is hidden or not."""
    dc = own_dc()
    db = dc_pair(dc).fast.db
    people = [person.dn for person in awkward.PEOPLE.people]
    crowd = awkward.add_group(db, nested("crowd"), nested("left"), *people)
    sid, guid = awkward.sid_of(db, awkward.user_dn(RESTRICTED)), awkward.schema_guid(db, "memberOf")
    db.transaction_start()
    for number, dn in enumerate(people):
        awkward.add_aces(db, dn, f"(OD;;RP;{guid};;{sid})(A;;RC;;;S-1-5-21-1-2-3-{number})")
    db.transaction_commit()
    search = Search(BASE_DN, SUB, all_of("(sAMAccountName=ann)", in_chain("memberOf", crowd)), ())
    asked, shown = probes(dc_pair(dc, RESTRICTED), search)
    assert shown == 1 and asked < len(people) // 3
