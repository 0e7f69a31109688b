# SPDX-License-Identifier: LGPL-3.0-or-later
"""The state of a database's derived data."""

import errno
import os
from pathlib import Path

import ldb_fast
from ldb_fast import folder, marker


def assert_sound(url, configfile=None):
    """Asserts that every store is current and agrees with the database."""
    report = ldb_fast.verify(url, configfile)
    assert report["ok"], report
    assert {partition["state"] for partition in report["partitions"]} == {"current"}, report


def states(url, configfile=None):
    return {partition["state"] for partition in ldb_fast.status(url, configfile)["partitions"]}


def status(dc):
    return ldb_fast.status(dc.sam_path, dc.configfile)


def indexed(dc):
    """Returns the attributes that any partition indexes, in lower case."""
    return {name.lower() for partition in status(dc)["partitions"] for name in partition["indexed"]}


def cache_total(dc, figure):
    caches = [partition["cache"] for partition in status(dc)["partitions"]]
    return sum(cache[figure] for cache in caches if cache is not None)


def memory_of(path):
    """Returns an enabled database's folder on tmpfs."""
    (memory,) = folder.in_memory(marker.read(Path(path)))
    return memory


def derived_folders(dc):
    return [dc.directory / "cache", memory_of(dc.sam_path)]


def files_holding(folders, values):
    """Returns the files in which any of the values appears, in either case.

    Call it in another process: closing a file drops this one's locks on it.
    """
    paths = [path for place in folders for path in Path(place).rglob("*") if path.is_file()]
    contents = ((str(path), _written_part(path).lower()) for path in paths)
    return [path for path, content in contents if any(v.lower() in content for v in values)]


def _written_part(path):
    """Most of a cache segment is holes."""
    parts = []
    with path.open("rb", buffering=0) as file:
        end = 0
        while (start := _next_data(file, end)) is not None:
            end = file.seek(start, os.SEEK_HOLE)
            parts.append(os.pread(file.fileno(), end - start, start))
    # A value may begin or end with zeros that lie in a hole.
    return bytes(4096).join([b"", *parts, b""])


def _next_data(file, offset):
    try:
        return file.seek(offset, os.SEEK_DATA)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return None
