# SPDX-License-Identifier: LGPL-3.0-or-later
"""Ways to log on to one DC: OpenLDAP's client library, Samba's NTLM, and MIT's kinit."""

import contextlib
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import ldap
from samba import gensec
from samba.credentials import DONT_USE_KERBEROS, MUST_USE_KERBEROS, SPECIFIED, Credentials
from samba.dcerpc import security
from samba.ndr import ndr_unpack
from samba.param import LoadParm

from ldb_fast.lab.dc import DOMAIN, REALM
from ldb_fast.lab.directory import USER_PASSWORD

from .tickets import read_ticket

METHODS = ("simple", "ntlm", "kerberos")
SERVICES = {"web": "HTTP/web.lab.example.com", "nas": "cifs/nas.lab.example.com"}
"""Accounts that have USER_PASSWORD, and their principals."""

_PATIENCE = 120
_FIRST_KDC_ERROR = -1765328384
_PREAUTH_REQUIRED = 25


@dataclass
class Logon:
    """All that a client learns."""

    ldap_error: tuple | None = None
    """The result code, and the text."""
    kdc_errors: list = field(default_factory=list)
    token: list | None = None
    tickets: dict = field(default_factory=dict)

    @property
    def refusal(self):
        """Is None, the code after "data" in the LDAP server's text, or the KDC's number."""
        if self.token is not None:
            return None
        if self.ldap_error is None:
            return next(code for code in self.kdc_errors if code != _PREAUTH_REQUIRED)
        found = re.search(r"data (\w+),", self.ldap_error[1])
        return found[1] if found else self.ldap_error


@dataclass(frozen=True)
class Workstation:
    """Talks to the DC of this address and name alone, and looks up no names."""

    address: str
    host: str

    def log_on(self, method, name, password=USER_PASSWORD):
        """A name with no domain in it is an account's."""
        return getattr(self, f"_{method}")(name, password)

    def _simple(self, name, password):
        name = name if re.search(r"[@=\\]", name) else f"{name}@{REALM.lower()}"
        return self._bind(Logon(), lambda connection: connection.simple_bind_s(name, password))

    def _ntlm(self, name, password):
        credentials = ntlm_credentials(name, password)
        return self._bind(Logon(), lambda connection: self._sasl(connection, credentials, "NTLM"))

    def _kerberos(self, name, password):
        logon = Logon()
        with self.kerberos_files() as folder:
            cache = folder / "cache"
            enterprise = ["-E"] if "@" in name else []
            steps = (
                ["kinit", *enterprise, name],
                ["kvno", f"ldap/{self.host}", *SERVICES.values()],
            )
            for command in steps:
                done = subprocess.run(
                    command,
                    env=os.environ | {"KRB5_TRACE": "/dev/stdout"},
                    input=f"{password}\n",
                    capture_output=True,
                    text=True,
                    timeout=_PATIENCE,
                )
                codes = re.findall(r"(?:error from KDC|TGS request result): (-\d+)", done.stdout)
                logon.kdc_errors += [int(code) - _FIRST_KDC_ERROR for code in codes]
                if done.returncode != 0:
                    assert set(logon.kdc_errors) - {_PREAUTH_REQUIRED}, done.stdout + done.stderr
                    return logon
            for account, service in SERVICES.items():
                logon.tickets[account] = read_ticket(cache, service, account, USER_PASSWORD)
            credentials = _credentials(MUST_USE_KERBEROS)
            credentials.set_named_ccache(f"FILE:{cache}", SPECIFIED, client_settings())
            return self._bind(logon, lambda link: self._sasl(link, credentials, "GSS-SPNEGO"))

    @contextlib.contextmanager
    def kerberos_files(self):
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "krb5.conf")
            config.write_text(
                f"[libdefaults]\ndefault_realm = {REALM}\nudp_preference_limit = 1\n"
                "dns_lookup_kdc = false\ndns_lookup_realm = false\n"
                "dns_canonicalize_hostname = false\nrdns = false\n"
                f"[realms]\n{REALM} = {{\nkdc = {self.address}\n}}\n"
            )
            with mock.patch.dict(
                os.environ, KRB5_CONFIG=str(config), KRB5CCNAME=f"FILE:{folder}/cache"
            ):
                yield Path(folder)

    def _sasl(self, connection, credentials, mechanism):
        client = gensec.Security.start_client(
            {"lp_ctx": client_settings(), "target_hostname": self.host}
        )
        client.set_credentials(credentials)
        client.set_target_service("ldap")
        client.start_mech_by_sasl_name(mechanism)
        reply = b""
        # The reply is bytes for as long as the bind is in progress.
        while isinstance(reply, bytes):
            reply = connection.sasl_bind_s("", mechanism, client.update(reply)[1])

    def _bind(self, logon, bind):
        connection = ldap.initialize(f"ldap://{self.address}")
        connection.set_option(ldap.OPT_TIMEOUT, _PATIENCE)
        try:
            bind(connection)
        except ldap.LDAPError as error:
            details = error.args[0]
            assert details["result"] > 0, f"the connection failed: {error}"
            logon.ldap_error = (details["result"], details.get("info", ""))
        else:
            ((_, root),) = connection.search_s("", ldap.SCOPE_BASE, attrlist=["tokenGroups"])
            logon.token = [str(ndr_unpack(security.dom_sid, sid)) for sid in root["tokenGroups"]]
        finally:
            connection.unbind_s()
        return logon


def client_settings():
    settings = LoadParm(filename_for_non_global_lp=os.devnull)
    for name, value in {"realm": REALM, "workgroup": DOMAIN, "netbios name": "DESK"}.items():
        settings.set(name, value)
    return settings


def ntlm_credentials(name, password):
    credentials = _credentials(DONT_USE_KERBEROS)
    credentials.set_domain(DOMAIN)
    credentials.set_username(name)
    credentials.set_password(password)
    return credentials


def _credentials(kerberos):
    credentials = Credentials()
    credentials.set_conf(client_settings())
    credentials.set_workstation("DESK")
    credentials.set_kerberos_state(kerberos)
    return credentials
