# SPDX-License-Identifier: LGPL-3.0-or-later
"""What a DC's clients do: log in, get tickets, resolve names, read an entry and replicate.

Each method takes a job, and returns the call to time. That call returns another, which
is for after the clock stops and gives what the client learnt.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import socket
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import ldap
from samba import NTSTATUSError, WERRORError
from samba.dcerpc import dns
from samba.ndr import ndr_pack, ndr_unpack

from ldb_fast.lab.dc import BASE_DN, DOMAIN, LDAP_PORT, REALM, Server
from ldb_fast.lab.directory import READER, USER_PASSWORD, principal
from ldb_fast.lab.logons import BRANCH
from ldb_fast.lab.process import last_line
from ldb_fast.lab.services import DNS_PORT, HOST_NAME

from . import ccache, rpc
from .clients import LdapClient
from .query import Query
from .results import BenchError
from .rows import CONTACT
from .testbed import bind

_PATIENCE = 60
_AGGREGATE = f"CN=Aggregate,CN=Schema,CN=Configuration,{BASE_DN}"
# What Python's ldap3 asks for, unless it is told not to read the schema.
_SCHEMA_ATTRS = [
    *("objectClasses", "attributeTypes", "ldapSyntaxes", "matchingRules", "matchingRuleUse"),
    *("dITContentRules", "dITStructureRules", "nameForms", "createTimestamp", "modifyTimestamp"),
    "*",
]
_KRB5_CONF = f"""\
[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_canonicalize_hostname = false
rdns = false
[realms]
{REALM} = {{
kdc = {{address}}
}}
[domain_realm]
.{REALM.lower()} = {REALM}
"""


def _ber(tag: int, *parts: bytes) -> bytes:
    return bytes([tag, sum(map(len, parts))]) + b"".join(parts)


# A base search of the root entry for (&(DnsDomain=REALM)(NtVer=6)), and its attribute Netlogon.
_PING = _ber(
    0x30,
    _ber(0x02, b"\1"),
    _ber(
        0x63,
        _ber(0x04),
        *(_ber(tag, b"\0") for tag in (0x0A, 0x0A, 0x02, 0x02, 0x01)),
        _ber(
            0xA0,
            _ber(0xA3, _ber(0x04, b"DnsDomain"), _ber(0x04, REALM.lower().encode())),
            _ber(0xA3, _ber(0x04, b"NtVer"), _ber(0x04, b"\6\0\0\0")),
        ),
        _ber(0x30, _ber(0x04, b"Netlogon")),
    ),
)


@dataclass(frozen=True)
class Outcome:
    """What a client learnt, in a form that is equal on two copies of a DC."""

    status: str
    details: object = None


OK, NO_SUCH_NAME = "success", "NXDOMAIN"

Call = Callable[[], Callable[[], Outcome]]


class JobError(Exception):
    """A client was refused, or got no answer."""


class Clients:
    """The clients of one server. They keep their files in `folder`."""

    def __init__(self, server: Server, folder: Path) -> None:
        self._server = server
        self._folder = folder
        self._numbers = itertools.count()
        self._config = folder / "krb5.conf"
        self._config.write_text(_KRB5_CONF.replace("{address}", server.address))
        self._tickets: dict[str, Path] = {}
        self._known_to_smbd: set[str] = set()
        self._tokens: dict[tuple[str, str], list[bytes]] = {}

    def web_login(self, user: str) -> Call:
        """Connects, binds, finds the user's entry and unbinds."""
        query = Query(BASE_DN, account(user), CONTACT)

        def call() -> Callable[[], Outcome]:
            with contextlib.closing(bind(self._server, user)) as client:
                reply = client.prepare(query)()

            def outcome() -> Outcome:
                answer = client.answer(query, reply)
                token = self._token("simple", user, lambda: bind(self._server, user).connection)
                return Outcome(_found(answer.code, len(answer.entries)), (answer, token))

            return outcome

        return call

    def tls_login(self, user: str) -> Call:
        """A web login over LDAPS."""
        return self._login("tls", user, lambda: self._bind_over_tls(user))

    def gssapi_login(self, user: str) -> Call:
        """A web login with a ticket for LDAP, which the client holds already."""
        cache = self._with_ldap_ticket(user)
        return self._login("gssapi", user, lambda: self._bind_by_ticket(cache))

    def schema_login(self, user: str) -> Call:
        """A web login that first reads the root entry and the schema, as ldap3 does."""

        def connect() -> ldap.ldapobject.LDAPObject:
            connection = bind(self._server, user).connection
            connection.search_s("", ldap.SCOPE_BASE, attrlist=["*", "+"])
            _read_schema(connection)
            return connection

        return self._login("simple", user, connect)

    def schema(self, _: None) -> Call:
        connection = self._reader.connection
        return _learning(lambda: _read_schema(connection))

    def read(self, query: Query) -> Call:
        """Searches on a connection that stays open."""
        return _search(self._reader, query)

    def read_catalog(self, query: Query) -> Call:
        return _search(self._catalog_reader, query)

    def ping(self, _: None) -> Call:
        """Asks over CLDAP which site the client is in, as a member does to choose its DC."""

        def outcome(reply: bytes) -> Outcome:
            return Outcome(OK if BRANCH.encode() in reply else "a reply with no site", reply)

        return lambda: functools.partial(outcome, self._over_udp(LDAP_PORT, _PING))

    def sam_logon(self, user: str) -> Call:
        with _rpc_errors():
            return _learning(self._member.sam_logon(user))

    def lsa_lookup(self, user: str) -> Call:
        with _rpc_errors():
            return _learning(self._member.look_up(user))

    def site_name(self, _: None) -> Call:
        with _rpc_errors():
            return _learning(self._member.locate())

    def samr_visit(self, user: str) -> Call:
        return _learning(rpc.samr_visit(self._server, user))

    def replication_poll(self, _: None) -> Call:
        with _rpc_errors():
            return _learning(self._partner.poll())

    def replication_start(self, _: None) -> Call:
        with _rpc_errors():
            return _learning(self._partner.first_objects())

    def kinit(self, user: str) -> Call:
        """The PAC is encrypted, so its groups are read from a session that the ticket opens."""
        cache = self._new_cache()

        def outcome() -> Outcome:
            tickets = ccache.tickets(cache)
            token = self._token("kinit", user, lambda: self._bind_by_ticket(cache))
            return Outcome(OK, (tickets, token))

        def call() -> Callable[[], Outcome]:
            self._run("kinit", user, cache=cache, stdin=f"{USER_PASSWORD}\n")
            return outcome

        return call

    def service_ticket(self, job: tuple[str, str]) -> Call:
        """Takes a user, who has logged on already, and a service's name."""
        user, service = job
        cache = self._new_cache()
        cache.write_bytes(self._logged_on(user).read_bytes())

        def call() -> Callable[[], Outcome]:
            said = self._run("kvno", service, cache=cache)
            return lambda: Outcome(OK, (said, ccache.tickets(cache)))

        return call

    def resolve(self, name: str) -> Call:
        """Asks for an address over UDP."""
        question, query = dns.name_question(), dns.name_packet()
        question.name = name
        question.question_type, question.question_class = dns.DNS_QTYPE_A, dns.DNS_QCLASS_IN
        query.qdcount, query.questions = 1, [question]
        request = ndr_pack(query)

        def outcome(packet: bytes) -> Outcome:
            reply = ndr_unpack(dns.name_packet, packet)
            code = reply.operation & dns.DNS_RCODE
            status = NO_SUCH_NAME if code == dns.DNS_RCODE_NXDOMAIN else f"response code {code}"
            return Outcome(OK if reply.ancount else status, packet)

        return lambda: functools.partial(outcome, self._over_udp(DNS_PORT, request))

    def ntlm_logon(self, user: str) -> Call:
        """Opens a session with smbd, connects to IPC$ and leaves.

        A user's first logon is off the clock, since winbindd then allocates Unix ids.
        """
        command = (
            *("smbclient", f"//{self._server.address}/IPC$", "--command=exit"),
            *(f"--configfile={os.devnull}", "--use-kerberos=off"),
            f"--user={DOMAIN}/{user}%{USER_PASSWORD}",
        )
        if user not in self._known_to_smbd:
            self._run(*command)
            self._known_to_smbd.add(user)

        def call() -> Callable[[], Outcome]:
            said = self._run(*command)
            return lambda: Outcome(OK, said)

        return call

    def tls_bind(self, user: str) -> Call:
        return self._bind_and_unbind("tls", user, lambda: self._bind_over_tls(user))

    def gssapi_bind(self, user: str) -> Call:
        """The client holds its ticket for LDAP already."""
        cache = self._with_ldap_ticket(user)
        return self._bind_and_unbind("gssapi", user, lambda: self._bind_by_ticket(cache))

    def _login(
        self, method: str, user: str, connect: Callable[[], ldap.ldapobject.LDAPObject]
    ) -> Call:
        def call() -> Callable[[], Outcome]:
            connection = connect()
            connection.set_option(ldap.OPT_REFERRALS, 0)
            found = connection.search_s(BASE_DN, ldap.SCOPE_SUBTREE, account(user), list(CONTACT))
            connection.unbind_s()
            status = _found(0, sum(dn is not None for dn, _ in found))
            return lambda: Outcome(status, (found, self._token(method, user, connect)))

        return call

    def _over_udp(self, port: int, request: bytes) -> bytes:
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.settimeout(_PATIENCE)
            udp.connect((self._server.address, port))
            udp.send(request)
            return udp.recv(4096)

    def _bind_and_unbind(
        self, method: str, user: str, connect: Callable[[], ldap.ldapobject.LDAPObject]
    ) -> Call:
        def call() -> Callable[[], Outcome]:
            connect().unbind_s()
            return lambda: Outcome(OK, self._token(method, user, connect))

        return call

    @functools.cached_property
    def _reader(self) -> LdapClient:
        return bind(self._server, READER)

    @functools.cached_property
    def _catalog_reader(self) -> LdapClient:
        return bind(self._server, READER, catalog=True)

    @functools.cached_property
    def _member(self) -> rpc.Member:
        return rpc.Member(self._server, self._folder)

    @functools.cached_property
    def _partner(self) -> rpc.Partner:
        return rpc.Partner(self._server)

    def _token(
        self, method: str, user: str, connect: Callable[[], ldap.ldapobject.LDAPObject]
    ) -> list[bytes]:
        """Returns the SIDs of a session, which are read once for each user and method."""
        if (method, user) not in self._tokens:
            connection = connect()
            ((_, found),) = connection.search_s("", ldap.SCOPE_BASE, attrlist=["tokenGroups"])
            connection.unbind_s()
            self._tokens[method, user] = found["tokenGroups"]
        return self._tokens[method, user]

    def _bind_over_tls(self, user: str) -> ldap.ldapobject.LDAPObject:
        connection = ldap.initialize(f"ldaps://{self._server.address}")
        # The certificate is one that Samba signed itself, for a name that does not resolve.
        connection.set_option(ldap.OPT_X_TLS_REQUIRE_CERT, ldap.OPT_X_TLS_NEVER)
        connection.set_option(ldap.OPT_X_TLS_NEWCTX, 0)
        connection.simple_bind_s(principal(user), USER_PASSWORD)
        return connection

    def _bind_by_ticket(self, cache: Path) -> ldap.ldapobject.LDAPObject:
        # The URI only names the service, since the socket is connected already.
        tcp = socket.create_connection((self._server.address, LDAP_PORT))
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = ldap.initialize(f"ldap://{HOST_NAME}", fileno=tcp.detach())
        connection.set_option(ldap.OPT_X_SASL_NOCANON, 1)
        with _variables(self._kerberos(cache)):
            connection.sasl_non_interactive_bind_s("GSSAPI")
        return connection

    def _logged_on(self, user: str) -> Path:
        if user not in self._tickets:
            cache = self._new_cache()
            self._run("kinit", user, cache=cache, stdin=f"{USER_PASSWORD}\n")
            self._tickets[user] = cache
        return self._tickets[user]

    def _with_ldap_ticket(self, user: str) -> Path:
        cache = self._logged_on(user)
        self._run("kvno", f"ldap/{HOST_NAME}", cache=cache)
        return cache

    def _new_cache(self) -> Path:
        return self._folder / f"tickets{next(self._numbers)}"

    def _kerberos(self, cache: Path) -> dict[str, str]:
        return {"KRB5_CONFIG": str(self._config), "KRB5CCNAME": f"FILE:{cache}"}

    def _run(self, *command: str, cache: Path | None = None, stdin: str = "") -> str:
        env = {"PATH": os.environ.get("PATH", os.defpath)}
        if cache is not None:
            env |= self._kerberos(cache)
        try:
            done = subprocess.run(
                command, env=env, input=stdin, capture_output=True, text=True, timeout=_PATIENCE
            )
        except FileNotFoundError as error:
            raise BenchError(f"{command[0]}: not found; install its package") from error
        except subprocess.TimeoutExpired as error:
            raise JobError(f"{command[0]} got no answer") from error
        if done.returncode != 0:
            raise JobError(last_line(done.stdout + done.stderr))
        return done.stdout


def account(user: str) -> str:
    """Returns the filter that an application finds a user by."""
    return f"(&(objectClass=user)(sAMAccountName={user}))"


def _search(client: LdapClient, query: Query) -> Call:
    search = client.prepare(query)

    def call() -> Callable[[], Outcome]:
        reply = search()

        def outcome() -> Outcome:
            answer = client.answer(query, reply)
            return Outcome(_found(answer.code, len(answer.entries)), answer)

        return outcome

    return call


def _read_schema(connection: ldap.ldapobject.LDAPObject) -> object:
    return connection.search_s(
        _AGGREGATE, ldap.SCOPE_BASE, "(objectClass=subschema)", _SCHEMA_ATTRS
    )


def _learning(ask: Callable[[], object]) -> Call:
    """For a client that raises an error unless it succeeds."""

    def call() -> Callable[[], Outcome]:
        with _rpc_errors():
            learnt = ask()
        return lambda: Outcome(OK, learnt)

    return call


@contextlib.contextmanager
def _rpc_errors() -> Iterator[None]:
    try:
        yield
    except (NTSTATUSError, WERRORError) as error:
        raise JobError(error.args[1]) from error


def _found(code: int, entries: int) -> str:
    return OK if (code, entries) == (0, 1) else f"result code {code} and {entries} entries"


@contextlib.contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    """The GSSAPI library takes its settings from this process's environment."""
    earlier = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(earlier)
