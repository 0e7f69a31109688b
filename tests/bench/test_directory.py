# SPDX-License-Identifier: LGPL-3.0-or-later
"""The generator, and the DC that it is loaded into."""

import socket

import ldb
import pytest

from ldb_fast.bench.clients import ask
from ldb_fast.bench.query import Query
from ldb_fast.bench.testbed import bind
from ldb_fast.lab.dc import LDAP_PORT, Dc
from ldb_fast.lab.directory import LONE_OU, READER_DN, Directory, write_plain
from ldb_fast.lab.process import LabError


def test_the_seed_decides_everything():
    def entries(seed):
        return list(Directory(300, seed=seed).entries())

    assert entries(7) == entries(7)
    assert entries(7) != entries(8)


def test_the_reference_directory_has_the_stated_shape():
    directory = Directory()
    people = {person.dn for person in directory.people}
    assert len(people) == len({person.mailbox for person in directory.people}) == 10_000
    assert len({dn.partition(",")[2] for dn in people}) == 20
    assert [len(people.intersection(team.members)) for team in directory.teams] == [50] * 200
    assert [team.members[50:] for team in directory.teams[:4]] == [
        (),
        (directory.teams[0].dn,),
        (),
        (directory.teams[2].dn,),
    ]
    assert len(set(directory.big_group.members)) == 5_000


@pytest.mark.parametrize("keyed_by", ["dn", "guid"])
def test_plain_file_has_1300_entries_under_the_chosen_keys(tmp_path, keyed_by):
    path = tmp_path / "plain.ldb"
    write_plain(path, keyed_by)
    assert len(ldb.Ldb(str(path)).search(attrs=[])) == 1300
    assert (b"DN=CN=USER7," in path.read_bytes()) == (keyed_by == "dn")


def test_two_servers_share_the_files_and_stop_on_ctrl_c(dc):
    with (
        pytest.raises(KeyboardInterrupt),
        dc.serve(fast=False) as first,
        dc.serve(fast=False, model="prefork") as second,
    ):
        for server in (first, second):
            answer = ask(bind(server), Query(LONE_OU, "(objectClass=user)"))
            assert [dn for dn, _ in answer.entries] == [READER_DN]
        assert len(second.pids()) > 1
        raise KeyboardInterrupt
    for server in (first, second):
        assert server.pids() == []
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((server.address, LDAP_PORT))


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "mine").write_text("precious")
    with pytest.raises(LabError, match="is not empty"):
        Dc.provision(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_the_backend_is_recognised(dc, mdb_dc):
    assert (dc.backend, mdb_dc.backend) == ("tdb", "mdb")
