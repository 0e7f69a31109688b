# SPDX-License-Identifier: LGPL-3.0-or-later
"""Virtual list views: where a window lies, and what happens between two windows."""

import base64
import contextlib
import types

import ldb
import pytest

import ldb_fast
from ldb_fast.lab.dc import BASE_DN
from support import awkward, seeds
from support.answers import BASE, ONE, SUB, Search, difference
from support.awkward import RESTRICTED
from support.callers import samba_client
from support.dc_writes import write_at_random
from support.pair import dc_pair, fallbacks, ldap_pair

PEOPLE = Search(BASE_DN, SUB, "(&(objectClass=user)(cn=user*))", ("sAMAccountName", "mail"))
COUNT = awkward.PEOPLE.users


class View:
    """One view, open on stock and on ldb-fast at once."""

    def __init__(self, pair, search=PEOPLE, key="sAMAccountName", reverse=0):
        self.pair, self.search = pair, search
        self.sort = f"server_sort:1:{reverse}:{key}"
        self.ids = ["", ""]

    def show(self, window, search=None, is_ours=True):
        """Asks both for a window, and returns stock's."""
        search = search or self.search
        asked = [
            search.but(controls=(*search.controls, self.sort, f"vlv:1:{window}{':' * bool(i)}{i}"))
            for i in self.ids
        ]
        expected = self.pair.stock.ask(asked[0])
        with self.pair.counting() as grown:
            got = self.pair.fast.ask(asked[1])
        assert difference(expected, got) is None, (difference(expected, got), str(asked[0]))
        assert expected.dns == got.dns, str(asked[0])
        if is_ours and expected.entries:
            assert grown["paged_batches"] and not fallbacks(grown), (grown, str(asked[1]))
        if expected.code == 0:
            self.ids = [expected.view, got.view]
        return expected


def random_window(rng):
    counts = (0, 0, 1, 3, 7, COUNT, -1, -4, 2**30)
    numbers = (0, 0, 1, 1, 2, 17, COUNT - 1, COUNT, COUNT + 1, 1000, -1, -3, rng.randrange(200))
    value = rng.choice(("a", "user", "USER1", "user17", "user170", "user59", "zz", "é"))
    place = rng.choice((f">={value}", *[f"{rng.choice(numbers)}:{rng.choice(numbers)}"] * 3))
    return f"{rng.choice(counts)}:{rng.choice(counts)}:{place}"


@pytest.fixture(params=["system", "LDAP"])
def pair(request, shared_dc):
    if request.param == "system":
        return dc_pair(shared_dc)
    return ldap_pair(shared_dc, request.getfixturevalue("shared_servers"), samba_client, RESTRICTED)


def test_random_windows(pair, rng):
    shown = 0
    for expression in (PEOPLE.filter, "(cn=user7)", "(|(cn=user7)(cn=user8))", "(cn=nobody)"):
        for _ in seeds.rounds(3):
            view = View(pair, PEOPLE.but(filter=expression), reverse=rng.randrange(2))
            shown += sum(bool(view.show(random_window(rng)).entries) for _ in range(12))
    assert shown > 40


def test_numbers_that_overflow(pair):
    top, bottom = 2**31 - 1, -(2**31)
    few = PEOPLE.but(filter="(|(cn=user7)(cn=user8)(cn=user9)(cn=user10))")
    assert View(pair, few).show(f"{-top}:1:2:0").entries
    view = View(pair, few)
    offsets = ("1:0", "3:0", "-2:0", f"{top}:0", f"{bottom}:0", f"{bottom + 1}:0", ">=user8")
    for place in (*offsets, f"{top - 1}:{top}", f"2:{bottom}", f"{bottom}:{top}"):
        for before in (1, top, -top, bottom):
            for after in (1, top, -top, bottom):
                view.show(f"{before}:{after}:{place}")


def test_a_later_window_keeps_the_list_and_the_controls(pair):
    view = View(pair, PEOPLE.but(controls=("extended_dn:1:1",)))
    assert view.show("0:2:1:0").referrals
    other = Search(awkward.NEST_OU, BASE, "(cn=nobody)", ("cn", "tokenGroups", "canonicalName"))
    found = view.show("1:1:9:0", other)
    assert len(found.entries) == 3 and "<GUID=" in found.dns[0] and not found.referrals


def test_views_that_samba_sorts_or_refuses(pair):
    staff = Search(awkward.PEOPLE.big_group.dn, BASE, attrs=("cn",), controls=("asq:1:member",))
    assert View(pair, staff, "cn").show("0:5:2:0", is_ours=False).entries
    assert View(pair, key="canonicalName").show("0:5:2:0").entries
    for key in ("objectGUID", "objectguid"):
        View(pair, key=key).show("0:5:2:0")
    assert View(pair, PEOPLE.but(base=f"OU=Gone,{BASE_DN}")).show("0:5:2:0").code


def test_windows_lose_the_controls_after_an_unknown_one(shared_dc):
    search = PEOPLE.but(controls=("local_oid:1.2.3.4:0", "extended_dn:1:1"))
    assert "<GUID=" not in View(dc_pair(shared_dc, RESTRICTED), search).show("0:5:2:0").dns[0]


def test_a_view_with_dirsync_fails_and_does_not_crash(shared_dc, shared_servers):
    """rootdse blanks a control that dirsync added to the view. Stock crashes on its failure."""
    catalogue = types.SimpleNamespace(uri=f"ldap://{shared_servers[1].address}:3268")
    caller = samba_client(shared_dc, catalogue, "Administrator")
    controls = ("server_sort:1:0:cn", "dirsync:1:1:1000")
    opened = caller.ask(PEOPLE.but(controls=(*controls, "vlv:1:-5:0:1:0")))
    assert opened.view
    for _ in range(2):
        assert caller.ask(PEOPLE.but(controls=(*controls, f"vlv:1:0:3:1:0:{opened.view}"))).code
    assert caller.ask(PEOPLE).entries


def test_a_context_id_serves_once(pair):
    view = View(pair)
    view.show("0:1:1:0")
    used = view.ids
    view.show("0:1:3:0")
    for ids, code in (
        (used, ldb.ERR_UNSUPPORTED_CRITICAL_EXTENSION),
        ([base64.b64encode(b"abc").decode()] * 2, ldb.ERR_UNWILLING_TO_PERFORM),
    ):
        view.ids = ids
        assert view.show("0:1:5:0").code == code


def test_only_five_views_stay_open(shared_dc):
    """Which one stock ends depends on the clock, but it is the oldest once a second has passed."""
    caller = dc_pair(shared_dc).fast

    def show(context=""):
        controls = ("server_sort:1:0:cn", f"vlv:1:0:1:1:0{':' * bool(context)}{context}")
        return caller.ask(PEOPLE.but(controls=controls))

    contexts = [show().view for _ in range(7)]
    assert [show(context).code == 0 for context in contexts] == [False] * 2 + [True] * 5


def test_a_value_among_entries_that_lack_one(shared_dc):
    """Stock crashes on these, which come last in both directions."""
    caller = dc_pair(shared_dc).fast
    search = Search(BASE_DN, ONE, "(|(ou=Nest)(ou=Hidden)(cn=*))", ("ou",))
    for reverse, beyond in ((0, "~"), (1, "!")):
        controls = (f"server_sort:1:{reverse}:ou", f"vlv:1:1:0:>={beyond}")
        found = caller.ask(search.but(controls=controls))
        assert [bool(entry.values("ou")) for entry in found.entries] == [True, False]
        assert int(found.controls[-1][1]) == 3


@pytest.mark.parametrize("user", [None, RESTRICTED])
def test_entries_that_change_between_windows(user, own_dc, rng):
    dc = own_dc()
    pair = dc_pair(dc, user)
    view = View(pair)
    dns = view.show(f"0:{COUNT}:1:0").dns
    pair.meter = writer = ldb_fast.connect(dc.sam_path, dc.configfile)
    writer.delete(dns[3])
    writer.rename(dns[4], f"CN=hidden now,{awkward.HIDDEN_OU}")
    writer.rename(dns[5], awkward.nested("no longer matching"))
    found = view.show("0:4:3:0")
    assert len(found.entries) == 5 and awkward.nested("no longer matching") in found.dns
    before = pair.grown["paged_batches"]
    for _ in seeds.rounds(4):
        write_at_random(rng, writer)
        for _ in range(5):
            # A window that starts with entries that have gone is read one entry at a time.
            view.show(random_window(rng), is_ours=False)
    assert pair.grown["paged_batches"] > before + 4 and not fallbacks(pair.grown)

    # An open view outlives ldb-fast, and a new one is Samba's.
    ldb_fast.disable(dc.sam_path, dc.configfile)
    pair.counting = contextlib.nullcontext
    for each in (view, View(pair), view):
        assert each.show("0:9:20:0", is_ours=False).entries
