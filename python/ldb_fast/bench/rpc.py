# SPDX-License-Identifier: LGPL-3.0-or-later
"""A DC's clients over RPC: a member server, another DC, and a user who only visits.

Each method returns the call to time. That call returns what the client learnt.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

import ldap
from samba import credentials, drs_utils
from samba.dcerpc import drsuapi, lsa, misc, netlogon, ntlmssp, samr, security
from samba.ndr import ndr_pack, ndr_unpack
from samba.param import LoadParm

from ldb_fast.lab.dc import ADMIN_PASSWORD, BASE_DN, DOMAIN, REALM, Server
from ldb_fast.lab.directory import USER_PASSWORD

from .testbed import bind

MEMBER = "pc0"
FIRST_OBJECTS = 1000

_CHALLENGE = b"01234567"
_PARTNER = "11111111-2222-3333-4444-555555555555"


def _settings() -> LoadParm:
    """Samba's clients read no smb.conf of this machine's."""
    settings = LoadParm(filename_for_non_global_lp=os.devnull)
    names = {"realm": REALM, "workgroup": DOMAIN, "netbios name": MEMBER}
    # Without an interface, the library warns at each connection.
    for name, value in (names | {"interfaces": "127.0.0.1/8"}).items():
        settings.set(name, value)
    return settings


def _credentials(account: str, password: str) -> credentials.Credentials:
    made = credentials.Credentials()
    made.set_conf(_settings())
    made.set_kerberos_state(credentials.DONT_USE_KERBEROS)
    made.set_workstation(MEMBER)
    made.set_username(account)
    made.set_password(password)
    return made


class Member:
    """A file or RADIUS server, which asks over its secure channel as winbindd does."""

    def __init__(self, server: Server, folder: os.PathLike[str]) -> None:
        self._server = server
        self._settings = _settings()
        for name in ("private dir", "lock directory"):
            self._settings.set(name, os.fspath(folder))
        self._account = _credentials(f"{MEMBER}$", USER_PASSWORD)
        self._account.set_secure_channel_type(misc.SEC_CHAN_WKSTA)
        self._netlogon = self._connect(netlogon.netlogon)

    def sam_logon(self, user: str) -> Callable[[], object]:
        """Has the DC check an NTLMv2 response. Learns the user's SIDs."""
        pipe, logon = self._netlogon, _network_logon(user)
        level = netlogon.NetlogonNetworkTransitiveInformation

        def call() -> object:
            info, _, _ = pipe.netr_LogonSamLogonEx(
                None, MEMBER, level, logon, netlogon.NetlogonValidationSamInfo4, 0
            )
            groups = [group.rid for group in info.base.groups.rids or ()]
            return info.base.rid, groups, [str(extra.sid) for extra in info.sids or ()]

        return call

    def look_up(self, user: str) -> Callable[[], object]:
        """Turns a name into its SID, and that back into the name."""
        pipe, level = self._lsa, lsa.LSA_LOOKUP_NAMES_ALL
        rest = (level, 0, lsa.LSA_LOOKUP_OPTION_SEARCH_ISOLATED_NAMES, lsa.LSA_CLIENT_REVISION_2)

        def call() -> object:
            name = lsa.String(f"{DOMAIN}\\{user}")
            _, found, _ = pipe.LookupNames4([name], lsa.TransSidArray3(), *rest)
            pointer, sids = lsa.SidPtr(), lsa.SidArray()
            pointer.sid = found.sids[0].sid
            sids.sids, sids.num_sids = [pointer], 1
            _, names, _ = pipe.LookupSids3(sids, lsa.TransNameArray2(), *rest)
            return str(pointer.sid), names.names[0].name.string

        return call

    def locate(self) -> Callable[[], object]:
        """Asks which site it is in. The DC opens its database for each such call."""
        return lambda: self._netlogon.netr_DsRGetSiteName(MEMBER)

    @cached_property
    def _lsa(self) -> Any:
        return self._connect(lsa.lsarpc)

    def _connect(self, interface: Callable[..., Any]) -> Any:
        binding = f"ncacn_ip_tcp:{self._server.address}[schannel,seal]"
        return interface(binding, self._settings, self._account)


def samr_visit(server: Server, user: str) -> Callable[[], object]:
    """Connects as the user, reads their account and groups, and leaves."""
    binding = f"ncacn_ip_tcp:{server.address}[seal]"
    settings, account = _settings(), _credentials(user, USER_PASSWORD)
    access = security.SEC_FLAG_MAXIMUM_ALLOWED

    def call() -> object:
        pipe = samr.samr(binding, settings, account)
        handle = pipe.Connect2(None, access)
        domain = pipe.OpenDomain(handle, access, pipe.LookupDomain(handle, lsa.String(DOMAIN)))
        rids, _ = pipe.LookupNames(domain, [lsa.String(user)])
        opened = pipe.OpenUser(domain, access, rids.ids[0])
        name = pipe.QueryUserInfo(opened, samr.UserGeneralInformation).full_name.string
        return rids.ids[0], name, [group.rid for group in pipe.GetGroupsForUser(opened).rids]

    return call


def _network_logon(user: str) -> netlogon.netr_NetworkInfo:
    pairs = []
    for kind, value in (
        (ntlmssp.MsvAvNbDomainName, DOMAIN),
        (ntlmssp.MsvAvNbComputerName, MEMBER),
        (ntlmssp.MsvAvEOL, None),
    ):
        pairs.append(ntlmssp.AV_PAIR())
        pairs[-1].AvId = kind
        if value is not None:
            pairs[-1].Value = value
    target = ntlmssp.AV_PAIR_LIST()
    target.count, target.pair = len(pairs), pairs
    response = _credentials(user, USER_PASSWORD).get_ntlm_response(
        flags=credentials.CLI_CRED_NTLMv2_AUTH, challenge=_CHALLENGE, target_info=ndr_pack(target)
    )["nt_response"]

    logon = netlogon.netr_NetworkInfo()
    logon.challenge = list(_CHALLENGE)
    logon.nt.length, logon.nt.data = len(response), list(response)
    logon.identity_info.domain_name.string = DOMAIN
    logon.identity_info.account_name.string = user
    logon.identity_info.workstation.string = MEMBER
    return logon


class Partner:
    """Replicates the domain, with the administrator's rights."""

    def __init__(self, server: Server) -> None:
        self._server = server
        binding = f"ncacn_ip_tcp:{server.address}[seal]"
        administrator = _credentials("Administrator", ADMIN_PASSWORD)
        self._pipe = drsuapi.drsuapi(binding, _settings(), administrator)
        self._handle, _ = drs_utils.drs_DsBind(self._pipe)

    def poll(self) -> Callable[[], object]:
        """Asks for changes when it has them all."""
        return self._changes_since(*self._present_state())

    def first_objects(self) -> Callable[[], object]:
        """Begins a full replication."""
        return self._changes_since(0, misc.GUID())

    def _present_state(self) -> tuple[int, misc.GUID]:
        connection = bind(self._server).connection
        names = ["highestCommittedUSN", "dsServiceName"]
        ((_, root),) = connection.search_s("", ldap.SCOPE_BASE, attrlist=names)
        service = root["dsServiceName"][0].decode()
        ((_, dc),) = connection.search_s(service, ldap.SCOPE_BASE, attrlist=["invocationId"])
        connection.unbind_s()
        return int(root["highestCommittedUSN"][0]), ndr_unpack(misc.GUID, dc["invocationId"][0])

    def _changes_since(self, usn: int, invocation: misc.GUID) -> Callable[[], object]:
        request = drsuapi.DsGetNCChangesRequest8()
        request.destination_dsa_guid = misc.GUID(_PARTNER)
        request.source_dsa_invocation_id = invocation
        request.naming_context = drsuapi.DsReplicaObjectIdentifier()
        request.naming_context.dn = BASE_DN
        request.highwatermark.tmp_highest_usn = request.highwatermark.highest_usn = usn
        request.replica_flags = drsuapi.DRSUAPI_DRS_WRIT_REP | drsuapi.DRSUAPI_DRS_PER_SYNC
        request.max_object_count, request.max_ndr_size = FIRST_OBJECTS, 1 << 26

        def call() -> object:
            _, changes = self._pipe.DsGetNCChanges(self._handle, 8, request)
            objects, each = [], changes.first_object
            while each is not None:
                objects.append(
                    (each.object.identifier.dn, each.object.attribute_ctr.num_attributes)
                )
                each = each.next_object
            return objects, changes.linked_attributes_count, changes.more_data

        return call
