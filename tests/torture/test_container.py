# SPDX-License-Identifier: LGPL-3.0-or-later
"""A whole DC as Docker and Podman run it: on an overlay root, with 64 MB in /dev/shm."""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import ldb_fast
from faults.rig.site import assert_fast, wait_until_fast
from ldb_fast.lab.dc import BASE_DN, REALM
from ldb_fast.lab.directory import READER, USER_PASSWORD, Directory, add_all, loading
from torture.host import DNS_DOMAIN, Host

SECONDS = 600
PAUSE = 2
USERS = 3000

# The test's own folders may be on other file systems than /, so each is mounted by itself.
_ENTER_OVERLAY = """
set -e
layers=$1 folder=$2 source=$3 build=$4
shift 4
overlay() {
    mkdir -p "$layers/$2/upper" "$layers/$2/work" "$layers/merged$1"
    mount -t overlay -o "lowerdir=$1,upperdir=$layers/$2/upper,workdir=$layers/$2/work" \
        overlay "$layers/merged$1"
}
overlay / root
overlay "$folder" samba
for place in /dev /proc /sys "$source" "$build"; do
    mkdir -p "$layers/merged$place"
    mount --rbind "$place" "$layers/merged$place"
done
exec chroot "$layers/merged" "$@"
"""


class Container(Host):
    def __init__(self, folder, number):
        places = (f"{folder}.layers", folder, Path(__file__).parents[2])
        script = ("sh", "-c", _ENTER_OVERLAY, "sh", *places, os.environ["LDB_FAST_BUILD"])
        super().__init__(folder, number, launcher=script)
        self.marker = self.namespace.outside(f"{self.path}.fast")
        self.reboot("64m")


def add_people(session, first):
    entries = [person.entry() for person in Directory(users=USERS).people[first:]]
    dc = SimpleNamespace(open=lambda options: ldb_fast.connect(*session.where, options=options))
    with loading(dc, entries) as db:
        add_all(db, entries)


def test_ten_minutes_of_logons(new_host, directory, report):
    host = new_host("tdb", kind=Container)
    for path in ("/", host.path):
        assert host.run("stat", "-f", "-c", "%T", path).stdout == "overlayfs\n"
    host.client(build=None).call(add_people, directory.users)
    host.run("ldb-fast", "enable")
    # A container starts with nothing in /dev/shm.
    host.reboot("64m")

    def status():
        done = host.run("ldb-fast", "status", "--json", check=False)
        found = json.loads(done.stdout)
        assert (done.returncode, found["problems"]) == (0, [])
        assert found["memory"]["tmpfs_free"] >= 8 << 20
        return found

    def log_on(turn):
        host.run("kinit", f"{READER}@{REALM}", stdin=USER_PASSWORD)
        name = f"user{turn * 7 % USERS}"
        found = host.run(
            *("ldapsearch", "-Y", "GSSAPI", "-N", "-H", f"ldap://{host.name}.{DNS_DOMAIN}"),
            *("-b", BASE_DN, f"(proxyAddresses=smtp:{name}@example.org)", "cn"),
        )
        assert f"cn: {name}\n" in found.stdout

    with host.serve():
        writer = host.client()
        wait_until_fast(writer)
        host.wait_for_repair()
        first, turn = status(), 0
        deadline = time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            turn += 1
            log_on(turn)
            if turn % 20 == 0:
                writer.write()
                status()
            time.sleep(PAUSE)
        last = status()
    grown = {name: count - first["counters"][name] for name, count in last["counters"].items()}
    assert grown["crashes"] == grown["repairs_started"] == 0
    assert last["fallbacks"]["store"] == first["fallbacks"]["store"]
    assert grown["scoped_searches"] > turn
    assert last["cache_counters"]["hits"] > first["cache_counters"]["hits"]
    assert_fast(writer)
    host.assert_sound()
    report(f"{turn} logons and binds; {last['memory']['used'] >> 20} MB of /dev/shm in use")
