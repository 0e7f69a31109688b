# SPDX-License-Identifier: LGPL-3.0-or-later
"""Reading searches. Real servers wrote the files in logs/, at log level 5."""

import gzip
from pathlib import Path

import pytest

from ldb_fast.bench import querylog
from ldb_fast.bench.query import BASE, ONE_LEVEL, Query
from ldb_fast.bench.results import BenchError
from ldb_fast.lab.dc import BASE_DN

LOGS = sorted((Path(__file__).parent / "logs").iterdir())

SENT = [
    Query("", "(objectClass=*)", scope=BASE),
    Query(BASE_DN, "(&(objectClass=user)(sAMAccountName=user7))"),
    Query(BASE_DN, "(&(objectClass=user)(sAMAccountName=user8))"),
    Query(f"OU=IT,{BASE_DN}", "(objectClass=user)", scope=ONE_LEVEL),
    Query(BASE_DN, r"(displayName=Zo\C3\AB\20[x]\20basedn:\20[y*)"),
    Query(BASE_DN, f"(member:1.2.840.113556.1.4.1941:=CN=user7,OU=Dept7,{BASE_DN})"),
    Query(f"OU=No where,{BASE_DN}", "(anr=G1)"),
    # Samba splits this one over two lines.
    Query(BASE_DN, f"(|{''.join(f'(cn=user{n})' for n in range(400))})"),
]


@pytest.fixture
def read(tmp_path):
    def read(*contents):
        suffixes = [".gz" * content.startswith(b"\x1f\x8b") for content in contents]
        paths = [tmp_path / f"log.{n}{suffix}" for n, suffix in enumerate(suffixes)]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return querylog.read(paths, BASE_DN)

    return read


@pytest.mark.parametrize("log", LOGS, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda data: data, id="as written"),
        pytest.param(gzip.compress, id="gzipped"),
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(lambda data: data.decode().encode("utf-16"), id="UTF-16"),
        pytest.param(
            lambda data: gzip.compress(f"\ufeff{data.decode()}".encode("utf-16-be")),
            id="big-endian and gzipped",
        ),
        pytest.param(lambda data: bytes(5000) + data, id="truncated under the server"),
        pytest.param(lambda data: b"  \xff\xfe caf\xe9\n  (cn=stray)\n" + data, id="noise"),
    ],
)
def test_every_search_is_read(read, log, saved):
    found = read(saved(log.read_bytes()))
    assert found.queries == SENT
    assert set(found.skipped) == {querylog.NOT_A_SEARCH}


@pytest.mark.parametrize("log", LOGS, ids=lambda path: path.stem)
def test_a_search_cut_by_rotation_is_counted(read, log):
    data = log.read_bytes()
    cut = data.index(b"filter: [(anr=G1)]") + 12
    found = read(data[:cut], gzip.compress(data[cut:]))
    assert found.queries == [query for query in SENT if "anr" not in query.filter]
    assert found.skipped[querylog.CUT_SHORT] == 2


def test_a_cut_archive_gives_what_it_holds(read):
    found = read(gzip.compress(LOGS[0].read_bytes())[:-900])
    assert found.queries == SENT[:-1]
    assert found.skipped[querylog.BROKEN_ARCHIVE] == 1


def test_a_list_of_filters(read):
    lines = "\ufeff(cn=a b)\r\n\n# comment\n  mail=x* \n(&(cn=a)\n(cn=a)junk\nhello\n"
    found = read(lines.encode() + b"(sn=caf\xe9)\n(sn=last)")
    assert found.queries == [Query(BASE_DN, f) for f in ("(cn=a b)", "(mail=x*)", "(sn=last)")]
    assert found.skipped == {querylog.MALFORMED: 2, querylog.NOT_A_SEARCH: 1, querylog.NOT_TEXT: 1}


def test_a_filter_over_several_lines_is_one(read):
    found = read(b"(&\r\n  (cn=a)\n\n# or\n  (|(sn=b)\n(sn=c))\n)\n(cn=next)\n(!\n (cn=d))")
    wanted = ("(&(cn=a)(|(sn=b)(sn=c)))", "(cn=next)", "(!(cn=d))")
    assert found.queries == [Query(BASE_DN, f) for f in wanted]
    assert not found.skipped


def test_what_is_skipped_has_its_line_numbers(read, tmp_path):
    found = read(b"(cn=a)\n(&\n  (cn=part)\n  (sn=b\n)\n(cn=b)\nhello\n", b"(cn=c)\n" + b"?\n" * 20)
    assert [query.filter for query in found.queries] == ["(cn=a)", "(cn=b)", "(cn=c)"]
    assert [note.replace(f"{tmp_path}/", "") for note in found.notes()] == [
        "Lines skipped, not a search: 21 (log.0:7; log.1:2, 3, 4, 5, 6, 7, 8, 9, 10, ...).",
        "Lines skipped, malformed filter: 4 (log.0:2, 3, 4, 5).",
    ]


def test_useless_files_are_refused(read, tmp_path):
    with pytest.raises(BenchError, match=r"no searches found.*log level = 5"):
        read(b"", bytes(range(256)))
    with pytest.raises(BenchError, match="absent: No such file"):
        querylog.read([tmp_path / "absent"])


def test_shapes_hold_no_values():
    assert list(dict.fromkeys(map(querylog.shape, SENT))) == [
        "base (objectclass=*)",
        "sub (&(objectclass=user)(samaccountname=?))",
        "one (objectclass=user)",
        "sub (displayname=?*)",
        "sub (member:1.2.840.113556.1.4.1941:=?)",
        "sub (anr=?)",
        "sub (|(cn=?)...)",
    ]
