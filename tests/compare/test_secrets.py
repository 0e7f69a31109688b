# SPDX-License-Identifier: LGPL-3.0-or-later
"""What a caller may not read or test for, and what may never reach our files."""

from pathlib import Path

import ldb
import pytest

import ldb_fast
from ldb_fast import plugin
from ldb_fast.lab.dc import BASE_DN
from ldb_fast.lab.directory import READER
from support import awkward
from support.answers import BASE, ONE, SUB, Search
from support.awkward import CONFIDENTIAL, DENIED_OU, HIDDEN_OU, KEYHOLDER, RESTRICTED
from support.dc_searches import SECRETS
from support.filters import BIT_AND, all_of, any_of, equals, negation
from support.health import assert_sound, derived_folders, files_holding, indexed, memory_of, status
from support.pair import dc_pair, enabled

GUESSES = (
    *("(mail=guarded2@example.com)", "(mail=guarded*)", "(mail=*ded2@*)", "(mail=*)", "(mail>=g)"),
    *("(telephoneNumber=*992)", "(uidNumber=902)", "(uidNumber>=900)", "(uidNumber<=905)"),
    equals("memberOf", awkward.nested("right")),
)


def test_a_denied_attribute_matches_nothing(shared_dc):
    reader, restricted = dc_pair(shared_dc, READER), dc_pair(shared_dc, RESTRICTED)
    for guess in GUESSES:
        search = Search(DENIED_OU, ONE, guess, awkward.DENIED_ATTRIBUTES)
        assert reader.check(search).entries
        assert not restricted.check(search, "acl_memo_searches").entries
        assert len(restricted.check(search.but(filter=negation(guess))).entries) == 3
        shapes = (
            *(guess, negation(negation(guess)), any_of(guess, "(cn=guarded5)")),
            all_of("(cn=guarded*)", negation(all_of(guess, "(objectClass=user)"))),
        )
        for shape in shapes:
            for page_size in (None, 7):
                restricted.check(
                    search.but(base=BASE_DN, scope=SUB, filter=shape, page_size=page_size)
                )
    # Older releases let bit tests through on attributes that the caller cannot read.
    for term in (f"(userAccountControl:{BIT_AND}:=2)", "(userAccountControl=546)"):
        restricted.check_all(Search(DENIED_OU, ONE, shape) for shape in (term, negation(term)))


def test_the_children_of_a_hidden_unit(shared_dc):
    pair = dc_pair(shared_dc, RESTRICTED)
    child, inner = f"CN=guarded0,{HIDDEN_OU}", f"OU=Inner,{HIDDEN_OU}"
    assert not pair.check(Search(HIDDEN_OU, ONE)).entries
    assert len(pair.check(Search(HIDDEN_OU, SUB, "(cn=guarded*)")).entries) == 3
    # A hidden base looks missing, unless something below it shows.
    for base in (child, inner):
        for scope in (BASE, ONE, SUB):
            for expression in ("(objectClass=*)", "(cn=nobody)"):
                for page_size in (None, 2):
                    found = pair.check(Search(base, scope, expression, page_size=page_size))
                    assert found.entries or found.code == ldb.ERR_NO_SUCH_OBJECT


@pytest.mark.parametrize("user", [None, *awkward.USERS])
def test_secret_and_confidential_attributes(user, shared_dc):
    pair = dc_pair(shared_dc, user)
    for attrs in (SECRETS, ("*", *SECRETS), None, ("*",), (CONFIDENTIAL.upper(), "canonicalName")):
        for _cold_then_warm in range(2):
            pair.check(Search(BASE_DN, SUB, "(|(cn=guarded*)(cn=reader))", attrs))
    login = pair.check(Search(awkward.user_dn(RESTRICTED), BASE, attrs=SECRETS)).entries[0]
    assert bool(login.values("unicodePwd")) == (user is None)

    guess = f"({CONFIDENTIAL}={awkward.CONFIDENTIAL_VALUE[:4]}*)"
    found = pair.check_falls_back(Search(DENIED_OU, ONE, guess), "secret")
    assert bool(found.entries) == (user in (None, KEYHOLDER, "Administrator"))
    for term in (guess, "(unicodePwd=*)", "(supplementalCredentials=*)"):
        for shape in (term, negation(term), all_of("(cn=re*)", term)):
            pair.check_falls_back(Search(BASE_DN, SUB, shape, ("cn",)), "secret")


def test_no_derived_file_holds_a_secret(own_dc, other_process):
    dc = own_dc(settings={"ldb_fast:index": f"{CONFIDENTIAL} unicodePwd"})
    pair = dc_pair(dc)
    awkward.add_login(pair.fast.db, awkward.user_dn("late"), "late")
    found = pair.check(Search(BASE_DN, SUB, "(objectClass=user)", ("*", *SECRETS)))
    secrets = [value for entry in found.entries for name in SECRETS for value in entry.values(name)]
    # The partition holds the passwords encrypted, and that form must stay out too.
    partition = Path(dc.sam_path + ".d") / f"{BASE_DN.upper()}.ldb"
    raw = ldb.Ldb(str(partition), options=["modules:", "ldb_fast:mode=off"])
    secrets += [bytes(m["unicodePwd"][0]) for m in raw.search(BASE_DN, SUB, "(unicodePwd=*)")]
    assert len(secrets) > 20
    # Samba lets users read this one, but it holds a private key.
    key = b"a PKCS #12 file with a private key"
    awkward.change(pair.fast.db, awkward.user_dn("late"), "userPKCS12", key)
    for attrs in (None, ("userPKCS12",)):
        found = pair.check(Search(awkward.user_dn("late"), BASE, attrs=attrs))
        assert found.entries[0].values("userPKCS12") == (key,)
    secrets.append(key)

    folders = derived_folders(dc)
    assert other_process(files_holding, folders, [b"guarded2@example.com"])
    assert other_process(files_holding, folders, secrets) == []


def test_derived_files_are_for_the_owner_alone(copy_dc, awkward_template):
    """They lie outside the private folder, which may be all that guards sam.ldb."""
    dc = copy_dc(awkward_template())
    Path(dc.sam_path).chmod(0o664)
    pair = dc_pair(enabled(dc))
    pair.check(Search(BASE_DN, SUB, "(cn=user7)"))
    memory = memory_of(dc.sam_path)
    assert memory.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in memory.iterdir()} == {0o600}

    assert plugin.is_attached(pair.fast.db)
    Path(dc.sam_path + ".fast").chmod(0o664)
    assert not plugin.is_attached(ldb_fast.connect(dc.sam_path, dc.configfile))


def test_an_attribute_that_becomes_confidential(own_dc, other_process):
    name, value = "employeeNumber", "payroll-4711-zq"
    settings = {"ldb_fast:index": name, "dsdb:schema update allowed": "yes"}
    dc = own_dc(settings=settings)
    system, reader = dc_pair(dc), dc_pair(dc, READER)
    db = system.fast.db
    awkward.change(db, awkward.nested("ann"), name, value)
    guess = Search(BASE_DN, SUB, f"({name}=payroll*)", (name,))
    listing = Search(awkward.NEST_OU, SUB, "(objectClass=user)", ("cn", name))
    folders = derived_folders(dc)

    def shown():
        return any(
            entry.values(name) for entry in reader.check(listing, "acl_memo_searches").entries
        )

    def set_flags(flags):
        awkward.change(db, str(awkward.schema_entry(db, name).dn), "searchFlags", str(flags))

    assert shown() and reader.check(guess).entries
    assert other_process(files_holding, folders, [value.encode()])

    set_flags(128)
    assert other_process(files_holding, folders, [value.encode()]) == []
    assert not reader.check_falls_back(guess, "store").entries
    ldb_fast.reindex(dc.sam_path, dc.configfile, if_needed=True)
    assert not shown()
    assert not reader.check_falls_back(guess, "secret").entries
    assert system.check_falls_back(guess, "secret").entries
    system.check(listing)
    assert name.lower() not in indexed(dc)
    assert other_process(files_holding, folders, [value.encode()]) == []

    set_flags(0)
    ldb_fast.reindex(dc.sam_path, dc.configfile, if_needed=True)
    assert shown() and reader.check(guess).entries
    assert_sound(dc.sam_path, dc.configfile)


def test_index_settings(own_dc):
    dc = own_dc(
        settings={
            "ldb_fast:index": f"title {CONFIDENTIAL} unicodePwd",
            "ldb_fast:infix index": "department ntPwdHistory",
            "ldb_fast:no index": "mail member",
        }
    )
    pair = dc_pair(dc)
    for number, person in enumerate(awkward.PEOPLE.people[:8]):
        for name in ("title", "department"):
            awkward.change(pair.fast.db, person.dn, name, f"Head of {number}th floor")

    assert {"title", "department"} <= indexed(dc)
    assert not {"mail", "member", "unicodepwd", "ntpwdhistory", CONFIDENTIAL.lower()} & indexed(dc)
    refused = status(dc)["refused_indexes"]
    assert {row["attribute"] for row in refused if row["reason"]} == {
        *(CONFIDENTIAL, "unicodePwd", "ntPwdHistory")
    }
    narrowed = {
        "(title=head of 3*)": True,
        "(department=*3TH*)": True,
        "(mail=odd1@example.com)": False,
        equals("member", awkward.nested("cy")): False,
    }
    for expression, by_index in narrowed.items():
        before = pair.grown["entries_read"]
        found = pair.check(Search(BASE_DN, SUB, expression, ("cn",)))
        assert found.entries and (pair.grown["entries_read"] - before < 20) == by_index, expression
    pair.check(Search(awkward.nested("ann"), BASE, attrs=("tokenGroups",)))
    assert_sound(dc.sam_path, dc.configfile)
