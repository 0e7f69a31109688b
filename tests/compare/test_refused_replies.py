# SPDX-License-Identifier: LGPL-3.0-or-later
"""A caller refuses a reply, as the LDAP server does at its limit of 256 MB."""

import base64
import ctypes
from ctypes import POINTER, c_char_p, c_int, c_void_p

import ldb
import pytest

from ldb_fast.lab.dc import BASE_DN
from support.answers import SUB, Search
from support.pair import dc_pair

PEOPLE = Search(BASE_DN, SUB, "(objectClass=user)", ("cn",))
CALLBACK = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
ENTRY, REFERRAL, DONE = range(3)


class Context(ctypes.Structure):
    """pyldb's object."""

    _fields_ = (("head", c_void_p * 2), ("mem_ctx", c_void_p), ("ldb", c_void_p))


class Reply(ctypes.Structure):
    _fields_ = (("error", c_int), ("type", c_int))


class Request(ctypes.Structure):
    """Before the handle: the operation, its arguments, controls, context and callback."""

    _fields_ = (
        *(("head", c_void_p * 9), ("timeout", c_int), ("starttime", ctypes.c_long)),
        ("handle", c_void_p),
    )


def refuse(db, control, kind, accepted):
    """Searches as an LDAP client, and refuses a reply of one kind. Returns the result code."""
    # This keeps the GIL, which the context's debug callback needs.
    library = ctypes.PyDLL("libldb.so.2")
    library.ldb_parse_control_strings.restype = library.ldb_dn_new.restype = c_void_p
    context = c_void_p(Context.from_address(id(db)).ldb)
    seen = []

    @CALLBACK
    def callback(request, address):
        reply = Reply.from_address(address)
        seen.append(reply.type)
        if reply.error or reply.type == DONE:
            return library.ldb_request_done(c_void_p(request), reply.error)
        # The LDAP server completes the request when it refuses an entry, but not a referral.
        if seen.count(kind) > accepted and kind == REFERRAL:
            return ldb.ERR_SIZE_LIMIT_EXCEEDED
        if seen.count(kind) > accepted:
            return library.ldb_request_done(c_void_p(request), ldb.ERR_SIZE_LIMIT_EXCEEDED)
        return 0

    strings = (c_char_p * 2)(control and control.encode())
    request = POINTER(Request)()
    assert not library.ldb_build_search_req(
        *(ctypes.byref(request), context, context),
        c_void_p(library.ldb_dn_new(context, context, BASE_DN.encode())),
        *(SUB, PEOPLE.filter.encode(), (c_char_p * 2)(b"cn")),
        c_void_p(library.ldb_parse_control_strings(context, context, strings)),
        *(None, callback, None),
    )
    library.ldb_req_mark_untrusted(request)
    code = library.ldb_request(context, request)
    code = code or library.ldb_wait(c_void_p(request.contents.handle), 0)
    ctypes.PyDLL("libtalloc.so.2")._talloc_free(request, b"test")
    return code


@pytest.mark.parametrize("options", [[], ["ldb_fast:check sample=1"]], ids=["plain", "checked"])
def test_the_callers_own_error_comes_back(shared_dc, options):
    pair = dc_pair(shared_dc, options=options)
    for caller in (pair.stock, pair.fast):
        cookie = base64.b64encode(caller.page(PEOPLE, 5).cookie).decode()
        cases = (
            *((None, ENTRY, 2), (None, ENTRY, 70), (None, REFERRAL, 0)),
            ("paged_results:1:9", ENTRY, 2),
            (f"paged_results:1:9:{cookie}", ENTRY, 2),
        )
        with pair.counting() as grown:
            for case in cases:
                assert refuse(caller.db, *case) == ldb.ERR_SIZE_LIMIT_EXCEEDED, case
    assert grown["paged_batches"] >= 2
    pair.check(PEOPLE)
