# SPDX-License-Identifier: LGPL-3.0-or-later
"""Checks that the plug-in's includes point only downwards, and make no circle among files."""

from __future__ import annotations

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the top down. A folder may include any below it. A module is above them all.
LAYERS = (
    *("admin", "maintain", "check", "plan", "access", "request"),
    *("pin", "folder", "session", "process", "snapshot"),
    *("store", "stats", "cache", "value", "stock", "fault", "samba", "shm"),
    *("pblock", "util", "memory", "inject"),
)


def unit_of(name: str) -> str:
    """A source file and its header are one unit, named as an include names them."""
    return name.removeprefix("lib/").removeprefix("ldb-fast/").rpartition(".")[0]


def read_includes(top: Path) -> dict[str, set[str]]:
    units: dict[str, set[str]] = {}
    for folder in ("lib", "modules", "pblock"):
        for path in sorted((top / folder).rglob("*.[ch]")):
            unit = unit_of(str(path.relative_to(top)))
            included = re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
            units.setdefault(unit, set()).update(set(map(unit_of, included)) - {unit})
    return units


def is_allowed(unit: str, included: str) -> bool:
    upper, lower = Path(unit).parent, Path(included).parent
    if upper == lower:
        return True
    if lower.parts[0] == "modules":
        return upper.parts[0] == "modules" and included == "modules/modules"
    return upper.parts[0] == "modules" or LAYERS.index(upper.name) < LAYERS.index(lower.name)


def faults(units: dict[str, set[str]]) -> Iterator[str]:
    strays = {unit.partition("/")[0] for unit in units} - {*LAYERS, "modules"}
    for folder in sorted(strays):
        yield f"{folder}/: is in no layer; add it to LAYERS in scripts/lib/layers.py"
    if strays:
        return
    for unit, includes in units.items():
        for included in sorted(includes):
            if not is_allowed(unit, included):
                yield f"{unit}: includes {included}, which is not below it; move what they share"
    try:
        graphlib.TopologicalSorter(units).prepare()
    except graphlib.CycleError as error:
        yield f"{' <- '.join(error.args[1])}: these include each other; split one of them"


def main(top: str) -> int:
    found = list(faults(read_includes(Path(top))))
    for fault in found:
        print(fault, file=sys.stderr)
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
