# SPDX-License-Identifier: LGPL-3.0-or-later
"""The pages of a DC's stores, in the layout of LMDB 0.9 on a 64-bit machine."""

import mmap
import struct

from .health import memory_of

_MAIN_ROOT_AND_COMMIT = struct.Struct("128x Q 8x Q")
_TREE_ROOT = struct.Struct("40x Q")


def store_pages(dc):
    """Maps each store's name and page number to that page."""
    contents = {path.name: path.read_bytes() for path in memory_of(dc.sam_path).glob("*.store")}
    return {
        (name, at // mmap.PAGESIZE): content[at : at + mmap.PAGESIZE]
        for name, content in contents.items()
        for at in range(0, len(content), mmap.PAGESIZE)
    }


def tree_roots(pages, tree):
    """Maps each store's name to the root of a tree, which moves whenever the tree changes."""
    roots = {}
    for name in {name for name, _ in pages}:
        headers = (_MAIN_ROOT_AND_COMMIT.unpack_from(pages[name, number]) for number in (0, 1))
        main = pages[name, max(headers, key=lambda header: header[1])[0]]
        (roots[name],) = _TREE_ROOT.unpack_from(main, main.rindex(tree) + len(tree))
    return roots
