# SPDX-License-Identifier: LGPL-3.0-or-later
"""Ways to spoil derived files, and trials that do so at random."""

import os
import time
from pathlib import Path

from .client import DiedError
from .site import assert_fast, wait_until_fast, was_fast

PAGE = 4096
# A process looks for deaths and short files this often, in seconds.
LOOK_INTERVAL = 0.25
FILES = ("store", "store-lock", "cache", "control", "top")


def files(site, kind):
    """Returns the derived files of one kind. On a DC, there may be one for each partition."""
    paths = sorted(site.derived.glob(f"{kind}*" if kind == "top" else f"*{kind}"))
    assert paths, f"there is no {kind} file"
    return paths


def overwrite(path):
    """Keeps the first two pages, by which LMDB knows its file."""
    with open(path, "r+b") as file:
        file.seek(2 * PAGE)
        file.write(b"\x5a" * (os.path.getsize(path) - 2 * PAGE))


def empty_branches(path):
    """Leaves each of LMDB's branch pages with no entries, on which LMDB aborts."""
    with open(path, "r+b", buffering=0) as file:
        for page in range(2 * PAGE, os.path.getsize(path), PAGE):
            if os.pread(file.fileno(), 2, page + 10) == b"\x01\0":
                os.pwrite(file.fileno(), b"\x10\0", page + 12)


def truncate(path, rng):
    size = os.path.getsize(path)
    os.truncate(path, rng.choice((0, rng.randrange(size), rng.randrange(size) // PAGE * PAGE)))


def flip_bits(path, rng):
    """Aims at bytes that are not zero, and at the starts of pages, where the structure is."""
    content = Path(path).read_bytes()
    pages = [at for at in range(0, len(content), PAGE) if content[at : at + PAGE].strip(b"\0")]
    with open(path, "r+b", buffering=0) as file:
        for _ in range(rng.choice((1, 4, 40)) if pages else 0):
            start = rng.choice(pages)
            page = content[start : start + PAGE]
            used = [at for at, byte in enumerate(page) if byte]
            at = rng.choice(used) if rng.random() < 0.6 else rng.randrange(min(160, len(page)))
            os.pwrite(file.fileno(), bytes([page[at] ^ 1 << rng.randrange(8)]), start + at)


def let_processes_look():
    time.sleep(LOOK_INTERVAL + 0.02)


def _read_and_write(client):
    client.compare()
    before = client.generation()
    assert client.write() == before + 1
    client.compare()


def trial(site, kind, spoil, rng):
    """Damages files under an idle client. Returns how many of it and a later one died."""
    with site.client() as early, site.client() as late:
        assert_fast(early)
        early.write()
        assert_fast(early)
        for path in files(site, kind):
            spoil(path, rng)
        survivors = [early, late]

        def attempt(client, work):
            let_processes_look()
            try:
                work(client)
            except DiedError:
                assert kind.startswith("store"), client.output()
                survivors.remove(client)
                assert survivors, f"one damage cost two crashes\n{site.output()}"

        for client in rng.sample(survivors, 2):
            attempt(client, _read_and_write)
        let_processes_look()
        if kind.startswith("store") and not was_fast(survivors[0].compare()):
            assert "index is" in early.output() + late.output(), "no repair would start"
        # This is the first to read a DC's other partitions, so the one crash may come now.
        attempt(survivors[0], lambda client: client.admin("enable"))
        survivor = survivors[0]
        let_processes_look()
        # A flipped bit in the control file can be the off switch, which enable clears.
        survivor.admin("enable")
        survivor.admin("reindex")
        wait_until_fast(survivor)
        assert survivor.admin("verify")["ok"]
        return 2 - len(survivors)


def alter_in_place(site, old, new):
    """Changes the database's bytes and nothing else, so that no stamp can show it."""
    before = site.data_file.stat()
    content = site.data_file.read_bytes()
    assert old in content
    assert len(old) == len(new)
    with site.data_file.open("r+b") as file:
        file.write(content.replace(old, new))
    os.utime(site.data_file, ns=(before.st_atime_ns, before.st_mtime_ns))
