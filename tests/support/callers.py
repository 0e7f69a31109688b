# SPDX-License-Identifier: LGPL-3.0-or-later
"""Ways to put a Search to a database: through libldb, or with OpenLDAP's client library."""

import base64

import ldap
import ldb
from ldap.controls import LDAPControl, SimplePagedResultsControl
from samba.credentials import DONT_USE_KERBEROS, Credentials
from samba.param import LoadParm
from samba.samdb import SamDB

import ldb_fast
from ldb_fast.lab.directory import USER_PASSWORD, principal

from . import scans
from .answers import Answer, Entry

# More pages than any directory here has entries: the cursor is going round in circles.
_MOST_PAGES = 10_000


class Caller:
    def page(self, search, size, cookie=b""):
        """Sends one request, with the paging control unless `size` is None."""
        raise NotImplementedError

    def ask(self, search):
        answer = self.page(search, search.page_size)
        while answer.code == 0 and answer.cookie:
            assert len(answer.pages) < _MOST_PAGES, f"the pages never end: {search}"
            answer.extend(self.page(search, search.page_size, answer.cookie))
        return answer


class LdbCaller(Caller):
    """An ldb context, on a file or on an ldap:// URL."""

    def __init__(self, db, untrusted=False):
        self.db = db
        self.untrusted = untrusted
        self.kept = []
        """Stock reads a page's response controls again for the next, even if Python freed them."""

    def send(self, *arguments):
        if self.untrusted:
            return ldb_fast.search(self.db, *arguments, untrusted=True)
        return self.db.search(*arguments)

    def page(self, search, size, cookie=b""):
        controls = list(search.controls)
        if size is not None:
            resume = ":" + base64.b64encode(cookie).decode() if cookie else ""
            controls.append(f"paged_results:1:{size}{resume}")
        attrs = None if search.attrs is None else list(search.attrs)
        arguments = (search.base, search.scope, str(search.filter), attrs, controls or None)
        scans_before = scans.log.scans
        try:
            result = self.send(*arguments)
        except ldb.LdbError as error:
            return Answer(code=error.args[0], error=error.args[1])
        if size is not None:
            self.kept.append(result.controls)
        answer = Answer(0, list(map(Entry.from_message, result.msgs)), list(result.referals or ()))
        answer.in_hash_order = scans.log.scans > scans_before
        for control in map(str, result.controls or ()):
            name, _critical, *fields = control.split(":")
            if name == "paged_results":
                answer.cookie = base64.b64decode(fields[0]) if fields else b""
                answer.pages.append((bool(answer.cookie), None))
            elif name == "vlv_resp":
                answer.controls.append((name, *fields[:-1]))
                answer.view = fields[-1]
            elif name == "dirsync":
                # Bytes 8 to 15 of the cookie are the time of the request.
                state = base64.b64decode(fields[-1])
                answer.controls.append((name, *fields[:-1], state[:8] + state[16:]))
            else:
                answer.controls.append(control)
        return answer


def samba_client(dc, server, user):
    """Binds with Samba's LDAP client, which can send every control. None is anonymous."""
    lp = LoadParm(filename_for_non_global_lp=dc.configfile)
    credentials = Credentials()
    credentials.guess(lp)
    credentials.set_kerberos_state(DONT_USE_KERBEROS)
    if user is None:
        credentials.set_anonymous()
    else:
        credentials.set_bind_dn(principal(user))
        credentials.set_password(_password(dc, user))
    return LdbCaller(SamDB(server.uri, lp=lp, credentials=credentials, global_schema=False))


class OpenLdapCaller(Caller):
    """What most applications use. Unlike Samba's client, it shows the paging size estimate."""

    def __init__(self, dc, server, user, size_limit=0):
        self.size_limit = size_limit
        self.connection = ldap.initialize(server.uri)
        self.connection.set_option(ldap.OPT_REFERRALS, 0)
        self.connection.simple_bind_s(principal(user), _password(dc, user))

    def page(self, search, size, cookie=b""):
        controls = list(map(_encode, search.controls))
        if size is not None:
            controls.append(SimplePagedResultsControl(True, size, cookie))
        attrs = None if search.attrs is None else list(search.attrs)
        request = self.connection.search_ext(
            *(search.base, search.scope, str(search.filter), attrs),
            serverctrls=controls,
            sizelimit=self.size_limit,
        )
        try:
            _, rows, _, replies = self.connection.result3(request, resp_ctrl_classes=_DECODERS)
        except ldap.LDAPError as error:
            code = error.args[0]["result"]
            assert code > 0, f"the connection failed: {error}"
            return Answer(code=code)
        answer = Answer()
        for dn, found in rows:
            if dn is None:
                answer.referrals.extend(found)
            else:
                attributes = tuple((name, tuple(values)) for name, values in found.items())
                answer.entries.append(Entry(dn, attributes))
        for reply in replies:
            if isinstance(reply, SimplePagedResultsControl):
                answer.cookie = reply.cookie
                answer.pages.append((bool(reply.cookie), reply.size))
            elif reply.controlType == _VLV:
                # It ends in the context id, which like a cookie is each server's own.
                answer.controls.append((_VLV, reply.encodedControlValue[:-4]))
            else:
                answer.controls.append((reply.controlType, reply.encodedControlValue))
        return answer


def _password(dc, user):
    return dc.admin_password if user == "Administrator" else USER_PASSWORD


_VLV = "2.16.840.1.113730.3.4.10"
_DECODERS = {
    SimplePagedResultsControl.controlType: SimplePagedResultsControl,
    "1.2.840.113556.1.4.474": LDAPControl,  # sort
    "1.2.840.113556.1.4.1504": LDAPControl,  # ASQ
    _VLV: LDAPControl,
}


def _encode(control):
    """Turns ldb's notation for a control into BER."""

    def tagged(tag, *parts):
        return bytes([tag, sum(map(len, parts))]) + b"".join(parts)

    def number(text):
        length = int(text).bit_length() // 8 + 1
        return tagged(0x02, int(text).to_bytes(length, "big", signed=True))

    name, critical, *fields = control.split(":")
    match name:
        case "show_deleted":
            oid, value = "1.2.840.113556.1.4.417", None
        case "local_oid":
            oid, critical, value = critical, fields[0], None
        case "extended_dn":
            oid, value = "1.2.840.113556.1.4.529", tagged(0x30, number(fields[0]))
        case "asq":
            oid, value = "1.2.840.113556.1.4.1504", tagged(0x30, tagged(0x04, fields[0].encode()))
        case "server_sort":
            reverse = tagged(0x81, b"\xff") if fields[0] == "1" else b""
            key = tagged(0x30, tagged(0x04, fields[1].encode()), reverse)
            oid, value = "1.2.840.113556.1.4.473", tagged(0x30, key)
        case "vlv":
            before, after, offset, count = map(number, fields)
            oid = "2.16.840.1.113730.3.4.9"
            value = tagged(0x30, before, after, tagged(0xA0, offset, count))
        case _:
            raise ValueError(f"{control}: no encoding is written for this control; add one")
    return LDAPControl(oid, critical == "1", encodedControlValue=value)


def over_rpc(dc, server, interface, name, password):
    """A sealed connection by NTLM. With no name, it is the DC's own account."""
    lp = LoadParm(filename_for_non_global_lp=dc.configfile)
    creds = Credentials()
    creds.guess(lp)
    creds.set_kerberos_state(DONT_USE_KERBEROS)
    if name is None:
        creds.set_machine_account(lp)
    else:
        creds.set_username(name)
        creds.set_password(password)
    return interface(f"ncacn_ip_tcp:{server.address}[seal]", lp, creds)
