# SPDX-License-Identifier: LGPL-3.0-or-later
"""explain, and its reading of filters."""

import random
import re

import ldb
import pytest

import ldb_fast
from ldb_fast import filters
from ldb_fast.lab.directory import BASE_DN, LONE_OU, READER, READER_DN, principal


@pytest.fixture
def explain(cli, shared_dc):
    return lambda *arguments: cli.json("explain", "-H", shared_dc.sam_path, *arguments)


def test_the_plan_is_a_tree_with_counts(cli, shared_dc):
    text = cli("explain", "-H", shared_dc.sam_path, "(&(objectClass=user)(|(sn=S7)(sn=S8)))").stdout
    assert re.search(r"PLAN +METHOD +ESTIMATED +ACTUAL", text)
    assert re.search(r"[|`]- \(sn=S7\) +\w.* 1 +1\n", text)
    assert re.search(r"\(objectClass=user\) +equality +>\d+ +2\n", text)
    assert re.search(r"2 candidates, 2 read \(\d from the cache\), 2 matched", text)
    assert "2 entries returned to system" in text


def test_sambas_own_lookups_are_shown_only_on_request(cli, shared_dc):
    command = ("explain", "-H", shared_dc.sam_path, "(sn=S7)", "--as-user", READER)
    usual, everything = cli(*command).stdout, cli(*command, "--all").stdout
    assert everything.count("search of") > usual.count("search of") == 1
    assert "(sn=S7)" in usual


def test_anr_is_shown_as_one_union(cli, shared_dc):
    text = cli("explain", "-H", shared_dc.sam_path, "(anr=G12)").stdout
    assert text.count("- OR ") == 1
    assert re.search(r"\(givenName=G12\*\) +prefix +[1-9]", text)


def test_base_scope_and_attributes_in_any_order(explain):
    assert explain("(objectClass=*)", "-b", LONE_OU, "cn", "--scope", "one", "sn")["returned"] == 1
    assert explain("objectClass=*", "-b", LONE_OU)["returned"] == 2


def test_controls_are_sent(explain):
    assert explain("(isDeleted=TRUE)")["returned"] == 0
    assert explain("(isDeleted=TRUE)", "--controls", "show_deleted:1,extended_dn:1:1")["returned"]


@pytest.mark.parametrize("name", [READER, READER_DN, f"lab\\{READER}", f"LAB/{READER}"])
def test_a_user_gets_their_own_access(explain, hidden_ou, name):
    hidden = ("(objectClass=*)", "-b", hidden_ou, "--scope", "one")
    assert explain(*hidden)["returned"] > 0
    assert explain(*hidden, "--as-user", name)["returned"] == 0


def test_a_name_at_the_realm_needs_no_principal_name(explain):
    assert explain("(sn=S7)", "--as-user", "Administrator@LAB.example.com")["returned"] == 1


def test_an_attribute_that_does_not_exist_is_named(cli, shared_dc):
    wanted = ("(|(emial=x)(anr=S7)(SN=x))", "*", "member;range=0-1", "phone", "1.1", "dn")
    text = cli("explain", "-H", shared_dc.sam_path, *wanted).stdout
    assert re.findall(r"(\S+): no such attribute", text) == ["emial", "phone"]
    assert "hint" not in text


def test_access_is_named_when_it_kept_an_index_unread(cli, shared_dc):
    prefixes = "(|" + "".join(f"(mail=x{n}*)" for n in range(12)) + ")"
    command = ("explain", "-H", shared_dc.sam_path, "-b", f"CN=Builtin,{BASE_DN}", prefixes)
    assert "access" not in cli(*command).stdout
    text = cli(*command, "--as-user", READER).stdout
    assert "hint: mail has an index, but this user's access shaped the plan" in text
    assert re.search(r"\(mail=x11\*\) +access check", text)
    assert "no index" not in text


def test_a_warning_for_every_entry_is_printed_once(cli, shared_dc):
    (line,) = cli("explain", "-H", shared_dc.sam_path, "(cn:1.2.3:=x)").stderr.splitlines()
    assert re.fullmatch(r".*unknown extended rule_id 1.2.3 \(\d{3} times\)", line)


def test_a_fallback_gives_its_reason_and_remedy(cli, stale_file):
    text = cli("explain", "-H", stale_file, "(mail=late@x)").stdout
    assert "answered by stock (store" in text
    assert "ldb-fast reindex" in text
    assert "1 entry returned" in text


def test_a_missing_index_is_named(cli, shared_dc):
    text = cli("explain", "-H", shared_dc.sam_path, "(carLicense=X1)").stdout
    assert re.search(r"hint: .*carLicense", text)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["(cn=x"], "character 6"),
        (["(cn=x)", "-b", "IT"], "is not a DN"),
        (["(cn=x)", "-b", f"OU=Gone,{BASE_DN}"], "check the base"),
        (["(cn=x)", "--as-user", principal("nobody")], "no such user"),
        (["(cn=x)", "--as-user", f"OTHER\\{READER}"], "no such user"),
        (["(cn=x)", "--controls", "show_everything"], "show_everything"),
    ],
)
def test_refusals(cli, shared_dc, arguments, complaint):
    assert complaint in cli.refusal("explain", "-H", shared_dc.sam_path, *arguments)


@pytest.mark.parametrize(
    "marked",
    [
        "^",
        "(^)",
        "(cn=x^",
        "(cn^)",
        "(cn^>x)",
        "(cn^;lang-fr=x)",
        "(cn=*^*)",
        "(!^ (cn=x))",
        "(^=x)",
        "(cn=x)^)",
        "(cn=x)^(sn=y)",
        "(&^)",
        "(&(cn=x)^sn=y)",
        "(&(cn=x)(sn=y)^",
        "(!(cn=x)^(sn=y))",
        "(cn=a^(b))",
        "(cn=a^\\,b)",
        "cn=x^)",
        "^'(cn=x)'",
    ],
)
def test_a_fault_is_found_where_it_is(marked):
    with pytest.raises(ldb_fast.FilterError) as caught:
        filters.check(marked.replace("^", ""))
    assert caught.value.position == marked.index("^") + 1


@pytest.mark.parametrize(
    "text",
    [
        " (& (cn=x) (!(sn=é*y*)) ) ",
        "(cn=)",
        "(cn=a\\28b\\29 & c)",
        "(member:1.2.840.113556.1.4.1941:=CN=x,DC=y)",
        "(|(a>=1)(a<=2)(a~=3))",
        "(!" * 5000 + "(a=b)" + ")" * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_a_good_filter_is_taken_and_one_bracket_more_is_not(text):
    filters.check(text)
    with pytest.raises(ldb_fast.FilterError):
        filters.check(text + ")")


def test_ldb_can_parse_whatever_is_taken(tmp_path):
    db = ldb.Ldb(str(tmp_path / "empty.ldb"))
    rng = random.Random(1)
    pieces = [
        "(",
        ")",
        "(&",
        "(|",
        "(!",
        "(a=b)",
        "(a=b)",
        ")",
        "a",
        "=",
        "*",
        " ",
        "\\2a",
        ">=",
        ";",
    ]
    taken = 0
    for _ in range(30_000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        try:
            filters.check(text)
        except ldb_fast.FilterError:
            continue
        assert len(db.search(expression=text)) == 0, text
        taken += 1
    assert taken > 500
