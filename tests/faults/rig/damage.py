# SPDX-License-Identifier: LGPL-3.0-or-later
"""Ways to spoil derived files, and trials that do so at random."""

import os
from pathlib import Path

from .site import assert_fast, wait_until_fast, was_fast

PAGE = 4096
FILES = ("store", "store-lock", "cache", "control", "top")


def files(site, kind):
    """Returns the derived files of one kind. On a DC, there may be one for each partition."""
    if kind == "cache":
        found = site.memory.iterdir()
    else:
        found = site.derived.glob(f"*.{kind}" if kind.startswith("store") else f"{kind}*")
    paths = sorted(found)
    assert paths, f"there is no {kind} file"
    return paths


def overwrite(path):
    """Keeps the first two pages, by which LMDB knows its file."""
    with open(path, "r+b") as file:
        file.seek(2 * PAGE)
        file.write(b"\x5a" * (os.path.getsize(path) - 2 * PAGE))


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


def trial(site, kind, spoil, rng):
    """Spoils files under a client, which like a later one must go on reading and writing."""
    with site.client() as early:
        assert_fast(early)
        generation = early.write()
        assert_fast(early)
        for path in files(site, kind):
            spoil(path, rng)
        with site.client() as late:
            for client in rng.sample((early, late), 2):
                client.compare()
                generation += 1
                assert client.write() == generation
                client.compare()
            if kind.startswith("store") and not was_fast(late.compare()):
                assert "index is" in early.output() + late.output(), "no repair would start"
            # A flipped bit in the control file can be the off switch, which enable clears.
            late.admin("enable")
            late.admin("reindex")
            wait_until_fast(early)
            assert late.admin("verify")["ok"]


def alter_in_place(site, old, new):
    """Changes the database's bytes and nothing else, so that no stamp can show it."""
    before = site.data_file.stat()
    content = site.data_file.read_bytes()
    assert old in content
    assert len(old) == len(new)
    with site.data_file.open("r+b") as file:
        file.write(content.replace(old, new))
    os.utime(site.data_file, ns=(before.st_atime_ns, before.st_mtime_ns))
