# SPDX-License-Identifier: LGPL-3.0-or-later
"""Running the test suites that Debian ships with Samba, against a host's DC."""

import re
import sys
import tempfile

from ldb_fast.lab.dc import ADMIN_PASSWORD, DOMAIN, REALM

from .host import ADMIN

# These take the server on their command line.
_PROGRAMS = ("complex_expressions", "ldap_spn", "ldap_upn_sam_account")
_OUTCOME = re.compile(r"^(success|successful|failure|error|skip|xfail): (.*?)(?: \[.*)?$", re.M)


def run_module(host, module):
    """Returns the names and outcomes of the tests of one module in samba.tests."""
    name = f"samba.tests.{module}"
    command = [sys.executable, "-m", "samba.subunit.run", name]
    if module in _PROGRAMS:
        command[2:] = [name, host.name, ADMIN]
    return _outcomes(host.run(*command, check=False, env=_environment(host)))


def run_smbtorture(host, group):
    """Returns the names and outcomes of the tests of one of smbtorture's groups."""
    options = [
        *(ADMIN, f"--workgroup={DOMAIN}", f"--basedir={tempfile.mkdtemp(dir=host.folder)}"),
        f"--option=torture:ldap_userdn=Administrator@{REALM}",
        f"--option=torture:ldap_secret={ADMIN_PASSWORD}",
        "--format=subunit",
    ]
    if group == "ldap.session-expiry":
        options.append(f"--realm={REALM}")
    share = f"//{host.name}.{REALM.lower()}/ipc$"
    return _outcomes(host.run("smbtorture", share, *options, group, check=False))


def _outcomes(done):
    """A test that fails, and then fails to tidy up, has two."""
    return sorted(
        (name, "success" if outcome == "successful" else outcome)
        for outcome, name in _OUTCOME.findall(done.stdout)
    )


def _environment(host):
    """What Samba's selftest would have set."""
    login = {
        "SERVER": host.name,
        "SERVER_IP": host.address,
        "NETBIOSNAME": host.name.upper(),
        "USERNAME": "Administrator",
        "PASSWORD": ADMIN_PASSWORD,
    }
    return {
        **login,
        **{f"DC_{name}": value for name, value in login.items()},
        "DOMAIN": DOMAIN,
        "REALM": REALM,
        "DNSNAME": REALM.lower(),
        "SMB_CONF_PATH": host.configfile,
        "SERVERCONFFILE": host.configfile,
        "CONFIGURATION": f"--configfile={host.configfile}",
        "SELFTEST_PREFIX": str(host.folder),
        "TMPDIR": tempfile.mkdtemp(dir=host.folder),
        "SAMBA_SELFTEST": "1",
        "TEST_ENV": "ad_dc",
    }
