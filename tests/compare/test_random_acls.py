# SPDX-License-Identifier: LGPL-3.0-or-later
"""Random access rules, and the proof that this comparison would catch a faulty memo."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import ldb_fast
from support import acls, seeds
from support.callers import samba_client
from support.health import assert_sound
from support.pair import NARROW, NO_REPAIR, both_servers, enabled, ldap_pair

MEMO_INPUTS = ("token", "descriptor", "class", "attribute", "self", "sd_flags", "parent", "state")


@pytest.fixture
def rules_dc(templates, copy_dc):
    return enabled(copy_dc(templates.filled("rules", "tdb", acls.fill)))


def test_rules_that_change_between_requests_and_pages(rules_dc, rng):
    trial = acls.Trial(rules_dc, rng)
    for _ in seeds.rounds(20):
        trial.round()
    trial.pair.assert_meaningful()
    assert trial.pair.grown["acl_memo_searches"] >= trial.pair.asked // 2
    assert_sound(rules_dc.sam_path, rules_dc.configfile)


def test_the_same_where_the_indexes_only_narrow(rules_dc, rng):
    trial = acls.Trial(rules_dc, rng, [NARROW])
    for _ in seeds.rounds(10):
        trial.round()
    trial.pair.assert_meaningful()
    assert not trial.pair.grown["acl_memo_searches"]


def test_rules_over_ldap(rules_dc, rng):
    editor = ldb_fast.connect(rules_dc.sam_path, rules_dc.configfile, options=[NO_REPAIR])
    rules = acls.Rules(rng, editor)
    with both_servers(rules_dc) as servers:
        pairs = [
            ldap_pair(rules_dc, servers, samba_client, user) for user in ("alice", "bob", None)
        ]
        for _ in seeds.rounds(6):
            rules.edit()
            for pair in pairs:
                pair.check_all(acls.random_search(rng) for _ in range(5))
    for pair in pairs:
        assert pair.with_entries and pair.grown["acl_memo_searches"], pair.label


def run_on_testing_build(dc, rounds, omit):
    *stock, build = os.environ["LDB_MODULES_PATH"].split(":")
    testing = Path(build).with_name("modules-testing")
    assert (testing / "ldb_fast.so").exists(), f"{testing}: no testing build; run ./run build"
    changes = {
        "LDB_MODULES_PATH": ":".join([*stock, str(testing)]),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "LDB_FAST_TEST_OMIT": omit,
    }
    environment = {name: value for name, value in (os.environ | changes).items() if value}
    command = [sys.executable, "-m", "support.acls", dc.directory, str(rounds)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("omit", seeds.cases(*MEMO_INPUTS))
def test_a_memo_that_forgets_an_input_is_caught(omit, rules_dc):
    done = run_on_testing_build(rules_dc, 60, omit)
    assert done.returncode == acls.FOUND_A_DIFFERENCE, done.stdout + done.stderr


def test_the_testing_build_passes_when_it_forgets_nothing(rules_dc):
    done = run_on_testing_build(rules_dc, 3 * seeds.FACTOR, "")
    assert done.returncode == 0, done.stdout + done.stderr
