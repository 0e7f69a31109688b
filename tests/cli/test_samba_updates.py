# SPDX-License-Identifier: LGPL-3.0-or-later
"""After an update of Samba, the indexes only narrow until its new build is accepted.

An update is a private copy of the distribution's modules or libraries, with some bytes changed.
"""

import dataclasses
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import ldb
import pytest
import samba

import ldb_fast
from ldb_fast import marker
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward
from support.answers import BASE, SUB, Search
from support.callers import OpenLdapCaller
from support.pair import dc_pair, enabled, ldap_pair

STOCK_MODULES, BUILD = os.environ["LDB_MODULES_PATH"].split(":")
SEALED = f"CN=sealed,CN=Users,{BASE_DN}"
CLUB = f"CN=club,CN=Users,{BASE_DN}"
BYPASSES = {"paged", "acl_memo", "operational", "direct", "sorted"}

# aclread no longer lets anyone test that objectGUID is present.
STRICTER_ACLREAD = {"aclread.so": (b"\0objectGUID\0", b"\0objectGUIX\0")}
# operational no longer gives canonicalName.
STRICTER_OPERATIONAL = {"operational.so": (b"\0canonicalName\0", b"\0canonicalNamX\0")}
# partition words its referrals differently.
OTHER_REFERRALS = {"partition.so": (b"%s://%s/%s%s", b"%s://%s:%s%s")}
REWORDED = {"aclread.so": (b"version mismatch", b"version conflict")}
# libldbsamba no longer lets anyone follow nested groups.
STRICTER_IN_CHAIN = {"libldbsamba-": (b"1.2.840.113556.1.4.1941", b"1.2.840.113556.1.4.1949")}
# libldb no longer lets anyone test for any of several bits.
STRICTER_LIBLDB = {"libldb.so": (b"1.2.840.113556.1.4.804", b"1.2.840.113556.1.4.809")}


@pytest.fixture(scope="module")
def site(copy_dc_for_module, tdb_template):
    """An enabled DC that accepts the installed modules alone. READER can only list SEALED."""
    dc = copy_dc_for_module(tdb_template)
    db = dc.open()
    (reader,) = db.search(BASE_DN, SUB, f"(sAMAccountName={READER})", [])
    awkward.add_user(db, SEALED, "sealed")
    sid = awkward.sid_of(db, reader.dn)
    awkward.add_aces(db, SEALED, f"(D;;RP;;;{sid})")
    (member,) = db.search(BASE_DN, SUB, "(cn=user11)", [])
    awkward.add_group(db, CLUB, str(member.dn))
    awkward.add_aces(db, member.dn, f"(OD;;RP;{awkward.schema_guid(db, 'objectGUID')};;{sid})")
    code = ldb_fast.status(enabled(dc).sam_path)["samba_code"]
    dc.configure({"ldb_fast:accepted code": " ".join(code)})
    return dc


@pytest.fixture
def path(site):
    """The site's sam.ldb. What a test accepts is forgotten after it."""
    before = marker.read(Path(site.sam_path))
    yield site.sam_path
    marker.write(before)


@pytest.fixture
def update(tmp_path):
    """`update({file: (old, new)})` gives the environment of a Samba with those bytes changed.

    A library is named by the start of its file's name.
    """

    def make(changes):
        modules, libraries = tmp_path / "modules", tmp_path / "libraries"
        modules.mkdir()
        libraries.mkdir()
        for module in Path(STOCK_MODULES).glob("*.so"):
            shutil.copy(module, modules)
        for name, (old, new) in changes.items():
            original = installed(name)
            image = original.read_bytes()
            assert old in image
            copy = (libraries if name.startswith("lib") else modules) / original.name
            copy.write_bytes(image.replace(old, new))
        return {"LDB_MODULES_PATH": f"{modules}:{BUILD}", "LD_LIBRARY_PATH": str(libraries)}

    return make


@functools.cache
def linked_libraries():
    names = ("samba_dsdb.so", "aclread.so", "ldbsamba_extensions.so", "tdb.so", "mdb.so")
    listing = subprocess.check_output(["ldd", *names], cwd=STOCK_MODULES, text=True)
    return [Path(found) for found in re.findall(r"=> (/\S+)", listing)]


def installed(name):
    if not name.startswith("lib"):
        return Path(STOCK_MODULES, name)
    return next(path for path in linked_libraries() if path.name.startswith(name))


def build_id(name):
    notes = subprocess.check_output(["readelf", "-n", installed(name)], text=True)
    return bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])


def left_out(report):
    return {out["module"]: out["reason"] for out in report["left_out"]}


def test_a_fix_in_a_bypassed_module_holds_over_ldap(site, update):
    env = update(STRICTER_ACLREAD | STRICTER_OPERATIONAL)
    probe = Search(SEALED, BASE, "(objectGUID=*)", ())
    name = Search(BASE_DN, BASE, attrs=("canonicalName",))
    with site.serve(env=env) as fast, site.serve(fast=False, env=env) as stock:
        pair = ldap_pair(site, (stock, fast), OpenLdapCaller, READER)
        pair.only_narrows = True
        assert not pair.check(probe).entries
        assert not pair.check(name).entries[0].values("canonicalName")
        for expression in ("(objectGUID=*)", "(!(objectGUID=*))", "(sAMAccountName=*e*)"):
            search = Search(f"CN=Users,{BASE_DN}", SUB, expression)
            assert pair.check(search).entries
            assert pair.check(search.but(page_size=5)).entries
    assert pair.grown["narrowed_searches"]
    assert not pair.grown["acl_memo_searches"]
    assert not pair.grown["operational_searches"]
    assert not pair.grown["direct_searches"] + pair.grown["routed_searches"]

    # Before the update, both answers were different.
    db = ldb_fast.connect(site.sam_path, fast=False, user=READER)
    assert ldb_fast.search(db, SEALED, BASE, probe.filter, untrusted=True)
    assert "canonicalName" in db.search(BASE_DN, BASE, attrs=["canonicalName"])[0]


@pytest.mark.parametrize(
    ("change", "expression"),
    [
        (STRICTER_ACLREAD, "(&(cn=user11*)(objectGUID=*))"),
        (STRICTER_IN_CHAIN, f"(&(cn=user1*)(memberOf:1.2.840.113556.1.4.1941:={CLUB}))"),
        (STRICTER_LIBLDB, "(&(cn=user11*)(userAccountControl:1.2.840.113556.1.4.804:=512))"),
    ],
    ids=["aclread", "libldbsamba", "libldb"],
)
def test_a_fix_applies_to_a_narrowed_search_with_no_step(site, update, change, expression):
    search = Search(BASE_DN, SUB, expression, ("cn",))
    before = dc_pair(site, READER).check(search)
    env = update(change)
    with site.serve(env=env) as fast, site.serve(fast=False, env=env) as stock:
        pair = ldap_pair(site, (stock, fast), OpenLdapCaller, READER)
        pair.only_narrows = True
        after = pair.check(search, "narrowed_searches")
    assert len(after.entries) < len(before.entries)


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (STRICTER_ACLREAD, r"objectGUID=\*.*only ldb-fast returns"),
        (STRICTER_OPERATIONAL, "canonicalName of .* differs"),
        (OTHER_REFERRALS, "unlike stock's answer"),
        (STRICTER_IN_CHAIN, "1941.* unlike stock's answer"),
    ],
    ids=["aclread", "operational", "partition", "libldbsamba"],
)
def test_a_change_that_we_would_undo_is_refused(cli, path, update, change, difference):
    env = update(change)
    assert re.search(difference, cli.refusal("accept", "-H", path, "--as-user", READER, env=env))
    report = cli.json("status", "-H", path, env=env)
    assert report["level"] == "narrow"
    assert left_out(report) == dict.fromkeys(BYPASSES, "code")
    assert not {*BYPASSES, "route"} & set(report["modules"])


def test_a_harmless_change_is_accepted(cli, site, path, update):
    env = update(REWORDED)
    cli("enable", "-H", path, env=env)
    lines = cli("status", "-H", path, env=env).stdout.splitlines()
    assert lines[0] == f"OK: {path}: accelerating"
    assert re.fullmatch(f"note: the indexes only narrow .* ldb-fast accept -H {path}", lines[1])

    def levels_told(code):
        """By status, by Prometheus and by explain."""
        metrics = cli("status", "-H", path, "--prometheus", env=env, code=code).stdout
        return {
            cli.json("status", "-H", path, env=env, code=code)["level"],
            *re.findall(r'^ldb_fast_level{.*level="(\w+)"} 1.0$', metrics, re.M),
            cli.json("explain", "-H", path, "(sn=x*)", env=env)["level"],
        }

    db = ldb_fast.connect(path)
    with site.serve(env=env) as server:

        def bypassed():
            client = OpenLdapCaller(site, server, READER)
            before = ldb_fast.counters(db)["acl_memo_searches"]
            assert client.ask(Search(BASE_DN, SUB, "(sAMAccountName=*e*)", ("cn",))).entries
            return ldb_fast.counters(db)["acl_memo_searches"] > before

        assert not bypassed()
        assert levels_told(0) == {"narrow"}
        sequence = db.sequence_number(ldb.SEQ_HIGHEST_SEQ)
        said = cli("accept", "-H", path, env=env).stdout
        assert db.sequence_number(ldb.SEQ_HIGHEST_SEQ) == sequence
        assert bypassed()
        # The server still has the connections that it made as it started.
        assert said.endswith("installed or accepted; restart samba\n")
        assert levels_told(1) == {"narrow"}
        assert cli.json("status", "-H", path, env=env, code=1)["restart_needed"]

    cli("enable", "-H", path, env=env)
    with site.serve(env=env):
        assert levels_told(0) == {"full"}
    report = cli.json("status", "-H", path, env=env)
    assert f"accepted {report['samba_code'][0]}\n" in said
    assert set(report["modules"]) > BYPASSES
    assert report["notes"] == []


def test_a_running_server_keeps_its_level_under_an_update(cli, site, path, update):
    with site.serve():
        report = cli.json("status", "-H", path, env=update(REWORDED))
    assert report["level"] == "full"
    assert report["notes"][0].startswith("once samba restarts, the indexes only narrow")


def test_the_benchmark_runs_at_the_dcs_level(cli, path, update):
    command = ("bench", "-H", path, "--rows", "base")
    env = update(REWORDED)
    assert "narrow level" in cli(*command, env=env).stdout
    assert "narrow level" not in cli(*command).stdout
    assert "full level" in cli(*command, "--level", "full", env=env).stdout


@pytest.mark.parametrize(
    "name",
    [
        *("rootdse.so", "extended_dn_in.so", "partition.so", "libldb.so", "libldb-key-value"),
        *("libldb-tdb-int", "libldb-mdb-int", "libldbsamba-", "libdsdb-module", "libsamdb.so"),
        *("libsamdb-common", "libsamba-security-"),
    ],
)
def test_another_build_of_any_part_is_noticed(cli, path, update, name):
    env = update({name: (build_id(name), build_id(name)[::-1])})
    assert cli.json("status", "-H", path, env=env)["level"] == "narrow"


def test_the_same_bytes_elsewhere_are_the_same_build(cli, path, update):
    same = (b"ELF", b"ELF")
    env = update({"aclread.so": same, "libldbsamba-": same})
    assert cli.json("status", "-H", path, env=env)["level"] == "full"


def test_files_with_no_build_id_are_told_apart(cli, path, update):
    env = update({})
    module = Path(env["LDB_MODULES_PATH"].split(":")[0], "aclread.so")

    def code():
        (name,) = cli.json("status", "-H", path, env=env)["samba_code"]
        return name

    codes = [code()]
    subprocess.run(["objcopy", "--remove-section=.note.gnu.build-id", module], check=True)
    codes.append(code())
    image = bytearray(module.read_bytes().replace(*REWORDED["aclread.so"]))
    module.write_bytes(image)
    codes.append(code())
    # The loader overwrites this section, so the change is in no page of the process.
    sections = subprocess.check_output(["readelf", "-SW", module], text=True)
    image[int(re.search(r"\.init_array +\S+ +\S+ +(\S+)", sections)[1], 16)] ^= 1
    module.write_bytes(image)
    codes.append(code())
    assert len(set(codes)) == 4


def test_a_reviewed_package_needs_no_step(cli, site, tmp_path):
    query = ["dpkg-query", "-W", "-f", "${Version} ${Architecture}", "samba-dsdb-modules"]
    package = subprocess.check_output(query, text=True)
    reviewed = Path(__file__).parents[2] / "lib/ldb-fast/samba/reviewed.inc"
    expected = ("full", package) if f'"{package}"' in reviewed.read_text() else ("narrow", None)
    config = tmp_path / "smb.conf"
    config.write_text(f"{Path(site.configfile).read_text()}ldb_fast:accepted code =\n")
    report = cli.json("status", "-H", site.sam_path, "--configfile", config)
    assert (report["level"], report["reviewed"]) == expected


def test_names_that_an_earlier_release_accepted_match_nothing(cli, path, update):
    names = "direct:8e5dd8ecf7ffc4bb aclread:75fa1ea8956e4070 operational:f635e6f1178a4b56"
    marker.write(dataclasses.replace(marker.read(Path(path)), accepted=names))
    report = cli.json("status", "-H", path, env=update(REWORDED))
    assert (report["accelerating"], report["level"]) == (True, "narrow")


def test_an_administrator_proves_nothing(cli, path):
    assert "ordinary user" in cli.refusal("accept", "-H", path, "--as-user", "Administrator")


def test_a_skipped_module_is_not_left_out(cli, site, update, tmp_path):
    config = tmp_path / "smb.conf"
    config.write_text(
        f"{Path(site.configfile).read_text()}ldb_fast:skip modules = acl_memo direct sorted\n"
    )
    report = cli.json("status", "-H", site.sam_path, "--configfile", config, env=update(REWORDED))
    assert set(left_out(report)) == {"paged", "operational"}


def test_a_new_module_in_sambas_stack_is_a_warning(cli, path, update):
    rename = (b"\0dns_notify\0", b"\0dns_notifX\0")
    env = update(dict.fromkeys(["samba_dsdb.so", "dns_notify.so"], rename))
    report = cli.json("status", "-H", path, env=env, code=1)
    assert left_out(report) == dict.fromkeys([*BYPASSES, "lazy_lock", "recall"], "stack")
    assert report["accelerating"]
    assert not {*BYPASSES, "acl_tap", "route"} & set(report["modules"])
    assert "nothing to accept" in cli.refusal("accept", "-H", path, env=env)


def test_a_secret_that_is_new_to_samba_leaves_the_index(cli, dc, update):
    enabled(dc)
    env = update({"libldbsamba-": (b"\0priorSecret\0", b"\0displayName\0")})

    def is_indexed():
        partitions = cli.json("status", "-H", dc.sam_path, env=env)["partitions"]
        return any("displayName" in partition["indexed"] for partition in partitions)

    assert is_indexed()
    cli("reindex", "-H", dc.sam_path, "--if-needed", env=env)
    assert not is_indexed()


def test_an_added_module_is_a_warning(cli, dc):
    enabled(dc)
    db = ldb.Ldb(dc.sam_path, 0, ["modules:", "ldb_fast:mode=off"])
    change = {"dn": ldb.Dn(db, "@MODULES"), "@LIST": "asq,samba_dsdb"}
    db.modify(ldb.Message.from_dict(db, change, ldb.FLAG_MOD_REPLACE))
    report = cli.json("status", "-H", dc.sam_path, code=1)
    assert left_out(report) == dict.fromkeys([*BYPASSES, "lazy_lock", "recall"], "stack")
    assert any("@MODULES" in problem for problem in report["problems"])


@pytest.fixture
def newer_series():
    """The environment of a plug-in that knows only the series before the installed one."""
    return {
        "LDB_MODULES_PATH": f"{STOCK_MODULES}:{Path(BUILD).with_name('modules-testing')}",
        "LDB_FAST_TEST_NEWEST_SERIES": str(int(samba.version.split(".")[1]) - 1),
    }


@pytest.mark.parametrize("kind", ["path", "plain_file"])
def test_a_newer_series_stays_on_stock_until_it_is_accepted(cli, request, newer_series, kind):
    path = request.getfixturevalue(kind)
    assert "ldb-fast accept" in cli("enable", "-H", path, env=newer_series).stdout
    meter = ldb_fast.connect(path)

    def answers_fast():
        before = ldb_fast.counters(meter)
        search = ["ldbsearch", "-H", path, "-b", BASE_DN, "(sn=*)", "sn"]
        done = subprocess.run(search, env=os.environ | newer_series, capture_output=True, text=True)
        assert "sn: " in done.stdout
        assert done.stderr == ""
        return ldb_fast.counters(meter) != before

    assert not answers_fast()
    assert not cli.json("status", "-H", path, env=newer_series, code=1)["accelerating"]
    series = ".".join(samba.version.split(".")[:2])
    assert f"accepted series:{series}" in cli("accept", "-H", path, env=newer_series).stdout
    cli("status", "-H", path, env=newer_series)
    assert answers_fast()
