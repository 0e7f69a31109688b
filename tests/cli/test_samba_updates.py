# SPDX-License-Identifier: LGPL-3.0-or-later
"""After an update of Samba, a bypass stays out until its new code is accepted.

An update is a private copy of the distribution's modules, with some bytes changed.
"""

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
from support.pair import enabled, ldap_pair

STOCK_MODULES, BUILD = os.environ["LDB_MODULES_PATH"].split(":")
SEALED = f"CN=sealed,CN=Users,{BASE_DN}"
BYPASSES = {"paged": "paged_results.so", "acl_memo": "aclread.so", "operational": "operational.so"}
# These rest on the code of those three, and of most other modules.
WIDE = dict.fromkeys(("direct", "sorted"), "code")
GUARDED = {*BYPASSES, *WIDE}

# aclread no longer lets anyone test that objectGUID is present.
STRICTER_ACLREAD = {"aclread.so": (b"\0objectGUID\0", b"\0objectGUIX\0")}
# operational no longer gives canonicalName.
STRICTER_OPERATIONAL = {"operational.so": (b"\0canonicalName\0", b"\0canonicalNamX\0")}
# partition words its referrals differently.
OTHER_REFERRALS = {"partition.so": (b"%s://%s/%s%s", b"%s://%s:%s%s")}
REWORDED = dict.fromkeys(BYPASSES.values(), (b"version mismatch", b"version conflict"))


@pytest.fixture(scope="module")
def site(copy_dc_for_module, tdb_template):
    """An enabled DC that accepts the installed modules alone. READER can only list SEALED."""
    dc = copy_dc_for_module(tdb_template)
    db = dc.open()
    (reader,) = db.search(BASE_DN, SUB, f"(sAMAccountName={READER})", [])
    awkward.add_user(db, SEALED, "sealed")
    awkward.add_aces(db, SEALED, f"(D;;RP;;;{awkward.sid_of(db, reader.dn)})")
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
    """`update({file: (old, new)})` gives the environment of a Samba with those bytes changed."""

    def make(changes):
        folder = tmp_path / "modules"
        folder.mkdir()
        for module in Path(STOCK_MODULES).glob("*.so"):
            shutil.copy(module, folder)
        for name, (old, new) in changes.items():
            image = (folder / name).read_bytes()
            assert old in image
            (folder / name).write_bytes(image.replace(old, new))
        return {"LDB_MODULES_PATH": f"{folder}:{BUILD}"}

    return make


def left_out(report):
    return {out["module"]: out["reason"] for out in report["left_out"]}


def test_a_fix_in_a_bypassed_module_holds_over_ldap(site, update):
    env = update(STRICTER_ACLREAD | STRICTER_OPERATIONAL)
    probe = Search(SEALED, BASE, "(objectGUID=*)", ())
    name = Search(BASE_DN, BASE, attrs=("canonicalName",))
    with site.serve(env=env) as fast, site.serve(fast=False, env=env) as stock:
        pair = ldap_pair(site, (stock, fast), OpenLdapCaller, READER)
        assert not pair.check(probe).entries
        assert not pair.check(name).entries[0].values("canonicalName")
        for expression in ("(objectGUID=*)", "(!(objectGUID=*))", "(sAMAccountName=*e*)"):
            search = Search(f"CN=Users,{BASE_DN}", SUB, expression)
            assert pair.check(search).entries
            assert pair.check(search.but(page_size=5)).entries
    assert pair.grown["scoped_searches"]
    assert not pair.grown["acl_memo_searches"] + pair.grown["acl_probes"]
    assert not pair.grown["operational_searches"]
    assert not pair.grown["direct_searches"] + pair.grown["routed_searches"]

    # Before the update, both answers were different.
    db = ldb_fast.connect(site.sam_path, fast=False, user=READER)
    assert ldb_fast.search(db, SEALED, BASE, probe.filter, untrusted=True)
    assert "canonicalName" in db.search(BASE_DN, BASE, attrs=["canonicalName"])[0]


@pytest.mark.parametrize(
    ("change", "module", "difference"),
    [
        (STRICTER_ACLREAD, "acl_memo", r"objectGUID=\*.*only ldb-fast returns"),
        (STRICTER_OPERATIONAL, "operational", "canonicalName of .* differs"),
        (OTHER_REFERRALS, "direct", "unlike stock's answer"),
    ],
    ids=["aclread", "operational", "partition"],
)
def test_a_change_that_we_would_undo_is_refused(cli, path, update, change, module, difference):
    env = update(change)
    assert re.search(difference, cli.refusal("accept", "-H", path, "--as-user", READER, env=env))
    report = cli.json("status", "-H", path, env=env, code=1)
    assert left_out(report) == {module: "code", **WIDE}
    assert set(report["modules"]) & GUARDED == GUARDED - {module, *WIDE}
    assert "route" not in report["modules"]


def test_a_harmless_change_is_accepted(cli, site, path, update):
    env = update(REWORDED)
    cli("enable", "-H", path, env=env)
    (problem,) = cli.json("status", "-H", path, env=env, code=1)["problems"]
    assert problem.endswith(f"run: ldb-fast accept -H {path}")
    metrics = cli("status", "-H", path, "--prometheus", env=env, code=1).stdout
    assert re.search(r'^ldb_fast_modules_left_out{.*reason="code"} 5$', metrics, re.M)

    db = ldb_fast.connect(path)
    with site.serve(env=env) as server:

        def bypassed():
            client = OpenLdapCaller(site, server, READER)
            before = ldb_fast.counters(db)["acl_memo_searches"]
            assert client.ask(Search(BASE_DN, SUB, "(sAMAccountName=*e*)", ("cn",))).entries
            return ldb_fast.counters(db)["acl_memo_searches"] > before

        assert not bypassed()
        sequence = db.sequence_number(ldb.SEQ_HIGHEST_SEQ)
        accepted = cli.json("accept", "-H", path, env=env)
        assert db.sequence_number(ldb.SEQ_HIGHEST_SEQ) == sequence
        assert bypassed()

    cli("enable", "-H", path, env=env)
    report = cli.json("status", "-H", path, env=env)
    assert report["samba_code"] == accepted["code"]
    assert set(report["modules"]) > GUARDED


@pytest.mark.parametrize("name", ["extended_dn_in", "show_deleted", "encrypted_secrets"])
def test_a_change_in_any_module_on_the_way_leaves_the_direct_path_out(cli, path, update, name):
    env = update({f"{name}.so": (b"version mismatch", b"version conflict")})
    assert left_out(cli.json("status", "-H", path, env=env, code=1)) == WIDE


def test_an_administrator_proves_nothing(cli, path):
    assert "ordinary user" in cli.refusal("accept", "-H", path, "--as-user", "Administrator")


def test_a_skipped_module_is_no_warning(cli, site, update, tmp_path):
    config = tmp_path / "smb.conf"
    config.write_text(
        f"{Path(site.configfile).read_text()}ldb_fast:skip modules = acl_memo direct sorted\n"
    )
    env = update(STRICTER_ACLREAD)
    report = cli.json("status", "-H", site.sam_path, "--configfile", config, env=env)
    assert not {"acl_memo", "acl_tap", "direct", "route"} & set(report["modules"])


def test_another_build_id_changes_nothing(cli, path, update):
    changes = {}
    for name in BYPASSES.values():
        notes = subprocess.check_output(["readelf", "-n", f"{STOCK_MODULES}/{name}"], text=True)
        build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])
        changes[name] = (build_id, build_id[::-1])
    assert set(cli.json("status", "-H", path, env=update(changes))["modules"]) > GUARDED


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only there do calls count by name")
def test_relinking_for_another_release_changes_nothing(cli, enabled_file, tmp_path):
    """A release's number is in its symbol versions, and they decide the order of the PLT."""
    names = [f"step{n}" for n in range(20)]
    (tmp_path / "steps.c").write_text(
        "".join(f"int {name}(void) {{ return 0; }}" for name in names)
    )
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "ldb"], text=True).split()
    ldb_fast.connect(enabled_file).add({"dn": "@MODULES", "@LIST": "aclread"})
    compile_ = ["cc", "-O2", "-shared", "-fPIC", "-Wl,--version-script=versions"]

    def build(release, order):
        folder = tmp_path / f"{release}-{order[0]}"
        folder.mkdir()
        (tmp_path / "versions").write_text(f"SAMBA_{release}_DEBIAN {{ global: *; }};")
        (tmp_path / "module.c").write_text(
            "#include <stdint.h>\n#include <time.h>\n#include <ldb_module.h>\n"
            + "".join(f"int {name}(void);" for name in names)
            + 'static const struct ldb_module_ops ops = {.name = "aclread"};'
            + "int ldb_init_module(const char *version) {"
            + "".join(f"{name}();" for name in order)
            + "return ldb_register_module(&ops); }"
        )
        steps, module = folder / "libsteps.so", folder / "aclread.so"
        subprocess.run([*compile_, "steps.c", "-o", steps], cwd=tmp_path, check=True)
        subprocess.run(
            [*compile_, "module.c", steps, *flags, "-o", module], cwd=tmp_path, check=True
        )
        # The first module of a name is the one that counts.
        env = {"LDB_MODULES_PATH": f"{folder}:{STOCK_MODULES}:{BUILD}"}
        (code,) = cli.json("status", "-H", enabled_file, env=env)["samba_code"]
        relocations = subprocess.check_output(["readelf", "-rW", module], text=True)
        return code, re.findall(r"step\d+", relocations)

    code, plt = build("4.22.9", names)
    next_code, next_plt = build("4.22.10", names)
    assert next_plt != plt
    assert next_code == code
    assert build("4.22.9", [names[1], names[0], *names[2:]])[0] != code


def test_a_new_module_in_sambas_stack_is_a_warning(cli, path, update):
    rename = (b"\0dns_notify\0", b"\0dns_notifX\0")
    env = update(dict.fromkeys(["samba_dsdb.so", "dns_notify.so"], rename))
    report = cli.json("status", "-H", path, env=env, code=1)
    assert left_out(report) == dict.fromkeys([*GUARDED, "lazy_lock"], "stack")
    assert report["accelerating"]
    assert not {*GUARDED, "acl_tap", "route"} & set(report["modules"])
    assert "nothing to accept" in cli.refusal("accept", "-H", path, env=env)


def test_a_secret_that_is_new_to_samba_leaves_the_index(cli, dc, tmp_path):
    enabled(dc)
    maps = Path("/proc/self/maps").read_text()
    library = Path(re.search(r"/\S+/libldbsamba-\S+", maps)[0])
    image = library.read_bytes().replace(b"\0priorSecret\0", b"\0displayName\0")
    (tmp_path / library.name).write_bytes(image)
    env = {"LD_LIBRARY_PATH": str(tmp_path)}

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
    assert left_out(report) == dict.fromkeys([*GUARDED, "lazy_lock"], "stack")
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
