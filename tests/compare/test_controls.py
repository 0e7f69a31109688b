# SPDX-License-Identifier: LGPL-3.0-or-later
"""Controls that the random searches do not send, or do not send often enough."""

import base64

import ldb
import pytest

from ldb_fast.lab.dc import BASE_DN
from support import awkward
from support.answers import BASE, ONE, SUB, Search
from support.awkward import RESTRICTED, nested
from support.callers import OpenLdapCaller, samba_client
from support.dc_searches import PHANTOM_ROOT
from support.filters import equals
from support.pair import dc_pair, ldap_pair

STAFF = awkward.PEOPLE.big_group.dn


@pytest.fixture(scope="module", params=["system", RESTRICTED, "Administrator over LDAP"])
def pair(request, shared_dc):
    user, _, wire = request.param.partition(" ")
    if wire:
        return ldap_pair(shared_dc, request.getfixturevalue("shared_servers"), samba_client, user)
    return dc_pair(shared_dc, None if user == "system" else user)


def test_links_and_tombstones(pair):
    attrs = ("member", "memberOf", "seeAlso", "lastKnownParent", "isDeleted", "parentGUID")
    expressions = (
        *("(member=*)", "(!(member=*))", "(isDeleted=TRUE)", "(cn=gone*)", "(seeAlso=*)"),
        *(equals("member", nested("ann")), equals("memberOf", nested("former"))),
        equals("seeAlso", f"CN=after move,{awkward.ODD_OU}"),
    )
    for control in ("extended_dn:1:0", "show_deleted:1", "show_recycled:1", "reveal_internals:0"):
        for expression in expressions:
            pair.check(Search(BASE_DN, SUB, expression, attrs, (control,)))
    assert nested("former") not in pair.check(Search(BASE_DN, SUB, expressions[5])).dns
    assert pair.check(Search(BASE_DN, SUB, expressions[-1])).dns == [nested("ann")]
    # The link's stored text still names the old place.
    pair.check(Search(BASE_DN, SUB, equals("seeAlso", nested("before move")), for_stock=True))


def test_descriptor_flags(pair):
    for flags in range(16):
        for attrs in (("nTSecurityDescriptor",), ("*",), None, (), ("cn",)):
            search = Search(awkward.DENIED_OU, SUB, attrs=attrs, controls=(f"sd_flags:1:{flags}",))
            assert len(pair.check(search).entries) == 4


def test_attribute_scoped_queries(pair):
    with_hidden_members = (nested("right"), nested("both ways"))
    for group in (STAFF, nested("left"), nested("former"), *with_hidden_members):
        for expression in ("(objectClass=*)", "(mail=*)", "(!(uidNumber>=901))"):
            search = Search(group, BASE, expression, ("cn", "mail"), ("asq:1:member",))
            if pair.fast.untrusted and group in with_hidden_members:
                # Stock gives this error twice, which makes libldb abort.
                assert pair.fast.ask(search).code == ldb.ERR_NO_SUCH_OBJECT
            else:
                pair.check(search)
    assert len(pair.check(Search(STAFF, BASE, attrs=("cn",), controls=("asq:1:member",))).dns) == 30
    for control in ("asq:1:memberOf", "asq:1:noSuchAttribute"):
        pair.check(Search(nested("ann"), BASE, attrs=("cn",), controls=(control,)))
    pair.check(Search(STAFF, SUB, attrs=("cn",), controls=("asq:1:member",), for_stock=True))


def test_ranges(pair):
    for span in ("0-9", "10-*", "0-1499", "29-29", "29-*", "30-*", "31-40", "5-2", "x"):
        for others in ((), ("member",), ("*",), ("cn", "primaryGroupToken")):
            pair.check(Search(STAFF, BASE, attrs=(f"member;range={span}", *others)))
    found = pair.check(Search(BASE_DN, SUB, "(cn=staff)", ("member;range=0-9",)))
    assert len(found.entries[0].values("member;range=0-9")) == 10


def test_virtual_list_view(pair):
    people = Search(BASE_DN, SUB, "(sAMAccountType=805306368)", ("sAMAccountName", "mail"))
    for reverse in (0, 1):
        sort = f"server_sort:1:{reverse}:sAMAccountName"
        for window in ("0:4:1:0", "3:3:20:0", "2:2:50:100", "5:5:999:0", "1:2:>=user3", "1:1:>=zz"):
            found = pair.check(people.but(controls=(sort, f"vlv:1:{window}")))
            assert found.entries
    pair.check(people.but(controls=("vlv:1:0:4:1:0",)))


def test_sorting(pair):
    for key in ("sAMAccountName", "uidNumber", "mail", "noSuchAttribute"):
        for reverse in (0, 1):
            control = f"server_sort:1:{reverse}:{key}"
            assert pair.check(
                Search(BASE_DN, SUB, "(objectClass=user)", (key,), (control,))
            ).entries
    unasked = Search(BASE_DN, SUB, "(mail=*)", ("sn",), ("server_sort:1:0:sAMAccountName",))
    assert pair.check(unasked).dns == pair.fast.ask(unasked).dns


@pytest.mark.parametrize("user", [RESTRICTED, "Administrator"])
def test_an_extended_dn_of_no_known_type(user, shared_dc, shared_servers):
    """Stock fails at the first DN among the values. An entry sent before that kills the server."""
    pair = ldap_pair(shared_dc, shared_servers, OpenLdapCaller, user)
    search = Search(awkward.NEST_OU, SUB, attrs=("cn", "member"))
    for kind in (2, -1, 2**31 - 1):
        for key in ("cn", "whenCreated"):
            for reverse in (0, 1):
                controls = (f"extended_dn:1:{kind}", f"server_sort:1:{reverse}:{key}")
                assert pair.check(search.but(controls=controls)).code != 0
    assert pair.check(search).entries


def test_referrals_and_other_partitions(pair):
    for controls in ((), ("domain_scope:1",), ("search_options:1:1",), (PHANTOM_ROOT,)):
        for base in (BASE_DN, awkward.CONFIG_DN, "DC=example,DC=com", ""):
            for scope in (ONE, SUB):
                search = Search(
                    base, scope, "(|(cn=Sites)(cn=Users)(cn=Schema))", ("cn",), controls
                )
                pair.check(search.but(for_stock=not base.endswith(BASE_DN)))
                # Samba uses up the search options, and a fallback needs them again.
                pair.check(search.but(filter="(whenChanged<=yesterday)", for_stock=True))
    assert pair.check(Search(BASE_DN, SUB, "(cn=Users)")).referrals
    everywhere = Search(BASE_DN, SUB, "(|(cn=Sites)(cn=ann))", controls=(PHANTOM_ROOT,))
    assert len(pair.check(everywhere).entries) == 2


def test_the_root_dse(pair):
    """It lists the supported controls, so a private one of ours would show here."""
    attrs = ("supportedControl", "supportedCapabilities", "namingContexts", "highestCommittedUSN")
    found = pair.check(Search("", BASE, attrs=(*attrs, "tokenGroups"), for_stock=True))
    assert found.entries[0].values("supportedControl")


def test_dirsync(pair):
    for flags in (0, 1):
        for expression in ("(mail=guarded*)", "(!(uidNumber>=901))", "(isDeleted=TRUE)"):
            for attrs in (("mail", "member", "unicodePwd", awkward.CONFIDENTIAL), ("parentGUID",)):
                control = f"dirsync:1:{flags}:0"
                pair.check(Search(BASE_DN, SUB, expression, attrs, (control,), for_stock=True))
    first = Search(BASE_DN, SUB, "(cn=guarded*)", None, ("dirsync:1:1:0",), for_stock=True)
    found = pair.check(first)
    assert found.entries
    state = found.controls[0][-1]
    cookie = base64.b64encode(state[:8] + bytes(8) + state[8:]).decode()
    assert not pair.check(first.but(controls=(f"dirsync:1:1:0:{cookie}",))).entries


@pytest.mark.parametrize("wire", [False, True], ids=["system", "LDAP"])
def test_unknown_controls(wire, shared_dc, shared_servers):
    """Samba's own client cannot send one."""
    pair = (
        ldap_pair(shared_dc, shared_servers, OpenLdapCaller, RESTRICTED)
        if wire
        else dc_pair(shared_dc)
    )
    for scope in (BASE, SUB):
        search = Search(awkward.NEST_OU, scope, attrs=("cn",))
        assert pair.check(search.but(controls=("local_oid:1.3.6.1.4.1.99999.1:0",))).entries
        for page_size in (None, 5):
            critical = ("local_oid:1.3.6.1.4.1.99999.1:1",)
            refused = search.but(controls=critical, page_size=page_size, for_stock=True)
            assert pair.check(refused).code != 0
