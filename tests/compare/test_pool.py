# SPDX-License-Identifier: LGPL-3.0-or-later
"""LDAP and RPC connections that are served by a context which another client has had.

Each server is one process, so a new connection gets the context that was given back last.
"""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import ldap
import ldb
import pytest
from ldap.controls import SimplePagedResultsControl
from samba import NTSTATUSError, drs_utils
from samba.dcerpc import drsuapi, lsa, netlogon, samr, security

import ldb_fast
from faults.rig.waiting import wait_until
from ldb_fast.lab.dc import ADMIN_PASSWORD, BASE_DN, DOMAIN
from ldb_fast.lab.directory import USER_PASSWORD, principal
from support import acls, awkward, schemas, seeds
from support.answers import BASE, SUB, Search
from support.callers import over_rpc, samba_client
from support.health import assert_sound
from support.pair import NO_REPAIR, both_servers, enabled, ldap_pair

ALICE, BOB = acls.LOGINS["alice"], acls.LOGINS["bob"]
ADMIN = "Administrator"
CATALOG_PORT = 3268
SERVICES = ("ldap", "rpc")
ANY_ACCESS = security.SEC_FLAG_MAXIMUM_ALLOWED
NARROW = {"ldb_fast:accepted code": "none"}


class Site:
    """A stock and an ldb-fast server on one DC, whose files this process changes."""

    def __init__(self, dc, servers, users=(ADMIN, *acls.LOGINS), leases=2):
        """`leases` are those of one login: at the narrow level, a bind gets none."""
        self.dc, self.servers, self.users, self.leases = dc, servers, users, leases
        self.stock, self.fast = servers
        self.db = ldb_fast.connect(dc.sam_path, dc.configfile, options=[NO_REPAIR])
        # A user's first bind writes, which only the ldb-fast server may do.
        for user in users:
            bind(self.fast, user).unbind_s()

    def reuses(self):
        return ldb_fast.counters(self.db)["reused_contexts"]

    def fill_pool(self):
        """Leaves idle contexts that have read the present state."""

        def is_reused():
            before = self.reuses()
            bind(self.fast, self.users[-1]).unbind_s()
            return self.reuses() == before + self.leases

        wait_until(is_reused, "a login that finds its leases open")

    def visit(self, user, ask):
        """Asserts that `ask(connection)` is the same on a new connection to each."""
        with connected(self.stock, user) as stock, connected(self.fast, user) as fast:
            return compare(ask, stock, fast)


def bind(server, user, port=389):
    connection = ldap.initialize(f"ldap://{server.address}:{port}")
    connection.set_option(ldap.OPT_REFERRALS, 0)
    if user is not None:
        password = ADMIN_PASSWORD if user == ADMIN else USER_PASSWORD
        connection.simple_bind_s(principal(user), password)
    return connection


@contextlib.contextmanager
def connected(*arguments):
    connection = bind(*arguments)
    try:
        yield connection
    finally:
        connection.unbind_s()


def outcome(ask, connection):
    try:
        return ask(connection)
    except ldap.LDAPError as error:
        code, text = error.args[0]["result"], error.args[0].get("info")
        assert code > 0, f"the connection failed: {error}"
        # For a base that is not there, acl_memo gives aclread's code but not its words.
        return code, None if code == ldb.ERR_NO_SUCH_OBJECT else text


def compare(ask, stock, fast):
    expected = outcome(ask, stock)
    assert outcome(ask, fast) == expected
    return expected


def read(dn, *attrs):
    return lambda connection: connection.search_s(dn, BASE, attrlist=attrs)[0][1]


@pytest.fixture(scope="module")
def template(templates):
    return templates.filled("rules", "tdb", acls.fill)


@pytest.fixture(scope="module")
def site(copy_dc_for_module, template):
    dc = enabled(copy_dc_for_module(template, schemas.ALLOWED))
    with both_servers(dc, SERVICES) as servers:
        yield Site(dc, servers)


@pytest.fixture(scope="module")
def narrow_site(copy_dc_for_module, template):
    dc = enabled(copy_dc_for_module(template, schemas.ALLOWED | NARROW))
    with both_servers(dc, SERVICES) as servers:
        yield Site(dc, servers, leases=1)


@pytest.fixture(params=["site", "narrow_site"])
def either_site(request):
    return request.getfixturevalue(request.param)


def set_heuristics(db, text):
    awkward.change(db, awkward.DIRECTORY_SERVICE_DN, "dSHeuristics", text)


def assert_only_new_connections_follow(site, user, ask, change):
    """The old ones do as stock's do, and the pool holds contexts from before the change."""
    site.fill_pool()
    with connected(site.stock, user) as stock, connected(site.fast, user) as fast:
        before = compare(ask, stock, fast)
        site.fill_pool()
        change()
        assert site.visit(user, ask) != before
        compare(ask, stock, fast)
    site.fill_pool()
    assert site.visit(user, ask) != before


def test_each_client_is_itself(either_site):
    site = either_site
    site.fill_pool()
    before = site.reuses()
    tokens = [site.visit(user, read("", "tokenGroups")) for user in (ADMIN, "alice", None, "bob")]
    assert len({str(token) for token in tokens}) == 4
    secrets = [site.visit(user, read(BOB, awkward.CONFIDENTIAL)) for user in (ADMIN, "alice", None)]
    assert list(map(bool, secrets)) == [True, False, False]
    assert site.reuses() == before + 2 + 5 * site.leases


def test_a_second_bind_and_a_failed_one(site):
    def ask(connection):
        secret = read(BOB, awkward.CONFIDENTIAL)
        seen = [secret(connection)]
        for name, password in (("alice", USER_PASSWORD), (ADMIN, ""), (ADMIN, ADMIN_PASSWORD)):
            with contextlib.suppress(ldap.LDAPError):
                connection.simple_bind_s(principal(name), password)
            seen.append(outcome(secret, connection))
        return seen

    site.fill_pool()
    assert list(map(bool, site.visit(ADMIN, ask))) == [True, False, False, True]


def test_the_root_entry_and_errors(either_site):
    site = either_site

    def root(connection):
        return read("", "*", "supportedSASLMechanisms")(connection) | {"currentTime": None}

    site.fill_pool()
    assert site.visit(None, root)["supportedSASLMechanisms"]
    for base in (f"CN=nobody,{BASE_DN}", "no DN", "DC=elsewhere", "<GUID=nonsense>"):
        assert site.visit("alice", read(base, "cn"))[0] > 0


def test_the_catalog_has_contexts_of_its_own(site):
    def find(connection):
        return connection.search_s("", SUB, "(sAMAccountName=bob)", ["cn"])

    def write(connection):
        return connection.modify_s(BOB, [(ldap.MOD_REPLACE, "info", b"x")])

    for _ in range(3):
        site.fill_pool()
        before = site.reuses()
        with (
            connected(site.stock, ADMIN, CATALOG_PORT) as stock,
            connected(site.fast, ADMIN, CATALOG_PORT) as fast,
        ):
            assert compare(find, stock, fast)[0][0] == BOB
            assert compare(write, stock, fast)[0] == ldb.ERR_UNWILLING_TO_PERFORM
    assert site.reuses() == before + 2


def test_a_cursor_ends_with_its_connection(site):
    def page(connection, cookie):
        control = SimplePagedResultsControl(True, 2, cookie)
        request = connection.search_ext(acls.ROOT, SUB, attrlist=["cn"], serverctrls=[control])
        return connection.result3(request)[3][0].cookie

    def resume_as_another(server):
        with connected(server, ADMIN) as first:
            cookie = page(first, b"")
        assert cookie
        with connected(server, "alice") as second:
            return outcome(lambda connection: page(connection, cookie), second)[0]

    site.fill_pool()
    assert set(map(resume_as_another, site.servers)) == {ldb.ERR_UNWILLING_TO_PERFORM}


def test_anonymous_clients_are_shut_out(either_site):
    site = either_site
    try:
        assert_only_new_connections_follow(
            site, None, read(BOB, "cn"), lambda: set_heuristics(site.db, "0000000")
        )
    finally:
        acls.set_list_object_mode(site.db, False)


def test_user_password_becomes_a_secret(site):
    awkward.change(site.db, BOB, "userPassword", "in the clear")
    try:
        assert_only_new_connections_follow(
            site, ADMIN, read(BOB, "userPassword"), lambda: set_heuristics(site.db, "000000201")
        )
    finally:
        acls.set_list_object_mode(site.db, False)


def test_another_attribute_becomes_a_secret(site):
    def change():
        ldif = "dn: @KLUDGEACL\nchangetype: modify\nadd: passwordAttribute\npasswordAttribute: info"
        command = ["ldbmodify", "-H", site.dc.sam_path, "-o", "modules:"]
        subprocess.run(command, input=f"{ldif}\n", text=True, check=True, capture_output=True)

    awkward.change(site.db, BOB, "info", "private")
    assert_only_new_connections_follow(site, ADMIN, read(BOB, "info"), change)


def test_the_domain_changes_its_level(site):
    def change():
        awkward.change(site.db, BASE_DN, "msDS-Behavior-Version", "3")

    assert_only_new_connections_follow(site, "alice", read("", "domainFunctionality"), change)


def test_other_writes_leave_the_pool_alone(site):
    site.fill_pool()
    before = site.reuses()
    for text in ("one", "two"):
        awkward.change(site.db, BOB, "comment", text)
        assert site.visit("alice", read(BOB, "comment")) == {"comment": [text.encode()]}
    assert site.reuses() == before + 4


def test_many_users_between_changes(either_site, rng):
    site = either_site
    rules = acls.Rules(rng, site.db)
    members = {acls.INNER_GROUP: {ALICE}, acls.OUTER_GROUP: {BOB}}
    confidential = set()

    def change_group():
        group, user = rng.choice(list(members)), rng.choice(list(acls.LOGINS.values()))
        (awkward.unlink if user in members[group] else awkward.link)(site.db, group, user)
        members[group] ^= {user}

    def change_heuristics():
        digits = (rng.choice("01"), rng.choice("022"), rng.choice("01"))
        set_heuristics(site.db, "00{}000{}0{}".format(*digits))

    def change_schema():
        confidential.symmetric_difference_update({"carLicense"})
        schemas.set_flags(site.db, "carLicense", schemas.CONFIDENTIAL * len(confidential))
        ldb_fast.reindex(site.dc.sam_path, site.dc.configfile)

    awkward.change(site.db, BOB, "carLicense", "B-0B 1")
    changes = [rules.edit, rules.edit, change_group, change_heuristics]
    listing = Search(acls.ROOT, SUB, attrs=(*acls.ATTRIBUTES, "carLicense", "userPassword"))
    before, visits, with_entries = site.reuses(), 0, 0
    for turn in seeds.rounds(7):
        change_schema() if turn % 10 == 5 else rng.choice(changes)()
        for user in rng.sample([*acls.LOGINS, ADMIN, None], 4):
            pair = ldap_pair(site.dc, site.servers, samba_client, user)
            pair.only_narrows = site.leases == 1
            pair.check_all([listing, acls.random_search(rng), acls.random_search(rng)])
            visits += 1
            with_entries += pair.with_entries
    assert site.reuses() - before > visits * site.leases // 4 and with_entries > visits // 2
    assert_sound(site.dc.sam_path, site.dc.configfile)


def open_account(pipe, name):
    handle = pipe.Connect2(None, ANY_ACCESS)
    domain = pipe.OpenDomain(handle, ANY_ACCESS, pipe.LookupDomain(handle, lsa.String(DOMAIN)))
    return pipe.OpenUser(domain, ANY_ACCESS, pipe.LookupNames(domain, [lsa.String(name)])[0].ids[0])


def rpc_as(dc, server, user, interface):
    return over_rpc(dc, server, interface, user, ADMIN_PASSWORD if user == ADMIN else USER_PASSWORD)


def test_each_rpc_client_is_itself(either_site):
    site = either_site

    def visit(server, user):
        pipe = rpc_as(site.dc, server, user, samr.samr)
        comment = pipe.QueryUserInfo(open_account(pipe, "bob"), samr.UserGeneralInformation).comment

        pipe = rpc_as(site.dc, server, user, drsuapi.drsuapi)
        request, name = drsuapi.DsNameRequest1(), drsuapi.DsNameString()
        name.str = f"{DOMAIN}\\bob"
        request.format_offered = drsuapi.DRSUAPI_DS_NAME_FORMAT_NT4_ACCOUNT
        request.format_desired = drsuapi.DRSUAPI_DS_NAME_FORMAT_FQDN_1779
        request.count, request.names = 1, [name]
        _, cracked = pipe.DsCrackNames(drs_utils.drs_DsBind(pipe)[0], 1, request)

        place = rpc_as(site.dc, server, user, netlogon.netlogon).netr_DsRGetSiteName("")
        return comment.string, cracked.array[0].result_name, place

    for user in (ADMIN, "alice", ADMIN):
        awkward.change(site.db, BOB, "comment", user)
        site.fill_pool()
        before = site.reuses()
        found = visit(site.fast, user)
        assert found == visit(site.stock, user) and found[:2] == (user, BOB)
        assert (site.reuses() > before) == (site.leases == 2)


# It takes the place of resolve_oids, and keeps what the last client asked about in its context.
REMEMBERING_MODULE = r"""
#include <ldb_module.h>
#include <string.h>

static int search(struct ldb_module *module, struct ldb_request *req)
{
	const char *kept = ldb_module_get_private(module);
	char *filter = ldb_filter_from_tree(module, req->op.search.tree);

	if (strstr(filter, "recall") != NULL) {
		ldb_set_errstring(ldb_module_get_ctx(module), kept == NULL ? "nothing" : kept);
		return LDB_ERR_UNWILLING_TO_PERFORM;
	}
	if (strstr(filter, "private") != NULL) {
		ldb_module_set_private(module, filter);
	}
	return ldb_next_request(module, req);
}

int ldb_init_module(const char *version)
{
	static const struct ldb_module_ops ops = {.name = "resolve_oids", .search = search};

	return ldb_register_module(&ops);
}
"""


@pytest.fixture(scope="module")
def remembering_samba(tmp_path_factory):
    """The environment of a Samba that has that module."""
    folder = tmp_path_factory.mktemp("modules")
    stock, build = os.environ["LDB_MODULES_PATH"].split(":")
    for module in Path(stock).glob("*.so"):
        if module.name != "resolve_oids.so":
            (folder / module.name).symlink_to(module)
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "ldb"], text=True).split()
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "resolve_oids.so", *flags]
    subprocess.run(command, input=REMEMBERING_MODULE, text=True, check=True)
    return {"LDB_MODULES_PATH": f"{folder}:{build}"}


@pytest.mark.parametrize("accepted", [False, True], ids=["unreviewed", "wrongly-accepted"])
def test_what_a_new_build_keeps_stays_with_its_client(
    copy_dc, template, remembering_samba, accepted
):
    """Once that build is accepted it does cross, which shows that this test would see it."""

    def recall(connection):
        return outcome(lambda c: c.search_s(BOB, BASE, "(info=recall)"), connection)[1]

    # Samba marks the search that it makes for a compare as its own.
    ways = (
        lambda c: c.search_s(BOB, BASE, "(info=private)"),
        lambda c: c.compare_s(BOB, "info", b"private"),
    )
    dc = enabled(copy_dc(template, {"ldb_fast:accepted code": "any" if accepted else "build:0"}))
    with dc.serve(env=remembering_samba) as server:
        site = Site(dc, (None, server), leases=1 + accepted)
        for first, second in (("alice", "bob"), ("alice", "alice"), (None, None), (None, "bob")):
            for way in ways:
                site.fill_pool()
                with connected(server, first) as connection:
                    way(connection)
                with connected(server, second) as connection:
                    assert ("private" in recall(connection)) == accepted
        with connected(server, None) as connection:
            ways[0](connection)
            assert "private" in recall(connection)


def test_a_stack_that_fails_to_open_late_serves_nothing(narrow_site):
    """It is opened for the first request, when the server can no longer refuse the client."""
    site = narrow_site

    def set_features(change):
        ldif = f"dn: @SAMBA_DSDB\nchangetype: modify\n{change}: requiredFeatures\n"
        ldif += "requiredFeatures: unknown\n"
        command = ["ldbmodify", "-H", site.dc.sam_path, "-o", "modules:"]
        subprocess.run(command, input=ldif, text=True, check=True, capture_output=True)

    site.fill_pool()
    before, connection = site.reuses(), bind(site.fast, None)
    with pytest.raises(ldap.INVALID_CREDENTIALS):
        connection.simple_bind_s(principal("nobody"), "x")
    assert site.reuses() == before + 1
    set_features("add")
    try:
        for ask in (read("@MODULES"), lambda c: c.delete_s(BOB), read(""), read("@MODULES")):
            assert outcome(ask, connection)[0] == ldb.ERR_OPERATIONS_ERROR
    finally:
        set_features("delete")
    assert site.visit(ADMIN, read(BOB, "cn"))


@pytest.mark.parametrize("settings", [{}, NARROW], ids=["full", "narrow"])
def test_writes_and_whom_they_are_logged_for(copy_dc, template, settings):
    """Each server has a copy of its own, since both write."""
    new, moved = f"CN=new,{acls.ROOT}", f"CN=Moved,{acls.UNITS[0]}"
    steps = (
        lambda c: c.add_s(new, [("objectClass", b"contact")]),
        lambda c: c.modify_s(new, [(ldap.MOD_ADD, "info", b"a")]),
        lambda c: c.modify_s(new, [(ldap.MOD_ADD, "noSuchAttribute", b"a")]),
        lambda c: c.compare_s(new, "info", b"a"),
        lambda c: c.rename_s(new, "CN=Moved", acls.UNITS[0]),
        read(moved, "info", "name"),
        lambda c: c.modify_s(ALICE, [(ldap.MOD_REPLACE, "info", b"mine")]),
        lambda c: c.delete_s(acls.ROOT),
        lambda c: c.delete_s(moved),
        lambda c: c.modify_s("", [(ldap.MOD_ADD, "schemaUpdateNow", b"1")]),
    )

    def rename_over_rpc(dc, server, user):
        pipe, info = rpc_as(dc, server, user, samr.samr), samr.UserInfo8()
        info.full_name.string = f"Named by {user}"
        try:
            return pipe.SetUserInfo(open_account(pipe, "bob"), samr.UserFullNameInformation, info)
        except NTSTATUSError as error:
            return error.args[0]

    def audited(server):
        lines = (line.strip() for line in server.log.read_text().splitlines())
        changes = (json.loads(line).get("dsdbChange") for line in lines if line.startswith("{"))
        return [
            (each["dn"], each["operation"], each["status"], each["userSid"])
            for each in filter(None, changes)
            if (each["remoteAddress"] or "").startswith("ipv4:127.")
        ]

    logging = {"log level": "0 dsdb_json_audit:5"}
    stock_dc, dc = copy_dc(template, logging), enabled(copy_dc(template, logging | settings))
    with stock_dc.serve(False, services=SERVICES) as stock, dc.serve(services=SERVICES) as fast:
        site = Site(dc, (stock, fast), leases=1 if settings else 2)
        for user in (None, "alice", ADMIN):
            site.fill_pool()
            with connected(stock, user) as theirs, connected(fast, user) as ours:
                results = [compare(step, theirs, ours) for step in steps]
        assert results[5] == {"info": [b"a"], "name": [b"Moved"]}
        over_ldap = len(audited(fast))
        site.fill_pool()
        ldb_fast.reset_top(dc.sam_path, dc.configfile)
        for user in ("alice", ADMIN, "bob"):
            assert rename_over_rpc(dc, fast, user) == rename_over_rpc(stock_dc, stock, user)
        assert audited(fast) == audited(stock)
        assert len({sid for *_, sid in audited(fast)[over_ldap:]}) >= 2
        assert len({sid for *_, sid in audited(fast)}) >= 2

        named = {row["name"] for row in ldb_fast.top(dc.sam_path, dc.configfile)["accounts"]}
        assert f"{DOMAIN}/bob" in named

        site.fill_pool()
        ldb_fast.reset_top(dc.sam_path, dc.configfile)
        for user, count in (("bob", 40), ("alice", 20)):
            with connected(fast, user) as connection:
                for _ in range(count):
                    read(BOB, "cn")(connection)
        top = ldb_fast.top(dc.sam_path, dc.configfile)
    calls = {
        key: {row["name"]: row["calls"] for row in top[key]} for key in ("accounts", "services")
    }
    # libldb reads the root entry as it connects.
    assert calls["accounts"][f"{DOMAIN}/bob"] == 40 + 1
    assert calls["accounts"][f"{DOMAIN}/alice"] == 20 + 1
    assert calls["services"]["LDAP"] >= 60
    assert_sound(dc.sam_path, dc.configfile)


def test_on_mdb(own_dc):
    dc, user = own_dc("mdb"), awkward.user_dn(awkward.RESTRICTED)
    with both_servers(dc) as servers:
        site = Site(dc, servers, [ADMIN])
        site.fill_pool()
        before = site.reuses()
        awkward.change(site.db, user, "userPassword", "in the clear")
        assert site.visit(ADMIN, read(user, "userPassword"))
        assert site.reuses() == before + 2
        assert_only_new_connections_follow(
            site, ADMIN, read(user, "userPassword"), lambda: set_heuristics(site.db, "000000001")
        )


def test_the_switches(copy_dc, template):
    def logins_reuse(site):
        before = site.reuses()
        for _ in range(3):
            with connected(site.fast, "alice") as connection:
                assert read(BOB, "cn")(connection)
        return site.reuses() > before

    dc = enabled(copy_dc(template))
    with dc.serve(settings={"ldb_fast:skip modules": "pool"}) as server:
        assert not logins_reuse(Site(dc, (None, server)))
    with dc.serve() as server:
        site = Site(dc, (None, server))
        assert logins_reuse(site)
        ldb_fast.enable(dc.sam_path, dc.configfile, shadow=True)
        assert not logins_reuse(site)
        ldb_fast.enable(dc.sam_path, dc.configfile)
        assert logins_reuse(site)
