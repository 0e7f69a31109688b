# SPDX-License-Identifier: LGPL-3.0-or-later
"""Samba's own suites end alike on a DC without the plug-in and on one under LDB_FAST=verify.

Some of their tests need Samba's selftest environment, and fail on both.
"""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest

from torture.suites import run_module, run_smbtorture

_TOOL = "computer contact dsacl forest fsmo ou passwordsettings schema sites"

SUITES = {
    "smbtorture": (
        run_smbtorture,
        "ldap.basic ldap.sort ldap.cldap ldap.netlogon-udp ldap.netlogon-tcp ldap.schema "
        "ldap.uptodatevector ldap.nested-search ldap.session-expiry local.ldb "
        "local.registry dsdb",
    ),
    "database": (
        run_module,
        "dsdb dsdb_api dsdb_dns dsdb_schema_attributes samdb_api auth core common "
        "encrypted_secrets password_hash_fl2008",
    ),
    "ldap": (
        run_module,
        "complex_expressions ldap_raw ldap_spn ldap_upn_sam_account sid_strings dcerpc.sam",
    ),
    "samba-tool": (run_module, " ".join(f"samba_tool.{name}" for name in _TOOL.split())),
}


@pytest.mark.parametrize(
    ("backend", "suite"),
    [*(("tdb", name) for name in SUITES), ("mdb", "smbtorture"), ("mdb", "database")],
)
def test_the_same_outcomes(new_host, report, backend, suite):
    run, names = SUITES[suite]
    if run is run_module and find_spec("samba.tests") is None:
        pytest.skip("Debian 13 does not ship samba.tests")
    stock, fast = new_host(backend, build=None), new_host(backend)
    forced = {"LDB_FAST": "verify", "LDB_FAST_DIR": str(fast.folder / "derived")}
    fast.env |= forced

    def run_all(host):
        host.configure({"dsdb:schema update allowed": "yes", "tls enabled": "yes"})
        with host.serve():
            return {name: run(host, name) for name in names.split()}

    with ThreadPoolExecutor() as pool:
        expected, got = pool.map(run_all, (stock, fast))
    for name, outcomes in expected.items():
        assert outcomes, f"{name} ran no test"
        assert got[name] == outcomes, name
    outcomes = [outcome for tests in expected.values() for _, outcome in tests]
    assert outcomes.count("success") > 0.8 * len(outcomes)

    fast.assert_no_mismatch()
    counts = fast.client(env=forced).counters()
    assert (counts["mismatches"], counts["crashes"]) == (0, 0)
    answered = counts["base_searches"] + counts["scoped_searches"]
    left = {name[9:]: count for name, count in counts.items() if count and "fallback:" in name}
    assert answered > 500, dict(counts)
    report(
        f"{len(outcomes)} tests, {outcomes.count('success')} pass on both; {answered} backend "
        f"searches of the DC took the fast path, {counts['checks']} requests were run both "
        f"ways; left to stock: {left}"
    )
