#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-3.0-or-later
"""Shows which fields of the pblock are used together, from the file that profile.h describes."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Profile:
    """Totals over all blocks. A group is the fields that were set in one block."""

    gets: Counter[str] = field(default_factory=Counter)
    sets: Counter[str] = field(default_factory=Counter)
    read_in: Counter[str] = field(default_factory=Counter)
    set_in: Counter[str] = field(default_factory=Counter)
    groups: Counter[tuple[str, ...]] = field(default_factory=Counter)
    group_bytes: Counter[tuple[str, ...]] = field(default_factory=Counter)

    def add(self, line: str) -> None:
        size, *fields = line.split()
        group = []
        for name, gets, sets in (text.split(":") for text in fields):
            self.gets[name] += int(gets)
            self.sets[name] += int(sets)
            self.read_in[name] += int(gets) > 0
            self.set_in[name] += int(sets) > 0
            if int(sets) > 0:
                group.append(name)
        self.groups[tuple(group)] += 1
        self.group_bytes[tuple(group)] += int(size)

    def lines(self) -> Iterable[str]:
        blocks = self.groups.total()
        yield f"{blocks:,} blocks of {self.group_bytes.total() / blocks:.0f} bytes on average"
        yield ""
        yield f"{'field':14}{'gets':>12}{'sets':>12}{'read in':>9}{'set in':>9}"
        for name in self.gets:
            counts = f"{self.gets[name]:12,}{self.sets[name]:12,}"
            shares = f"{self.read_in[name] / blocks:9.1%}{self.set_in[name] / blocks:9.1%}"
            yield f"{name:14}{counts}{shares}"
        yield ""
        yield f"{'blocks':>7}{'bytes':>7}  set together"
        for group, count in self.groups.most_common():
            names = " ".join(group) or "(nothing)"
            yield f"{count / blocks:7.1%}{self.group_bytes[group] / count:7.0f}  {names}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=argparse.FileType(), help="as LDB_FAST_PBLOCK_PROFILE named")
    source = parser.parse_args().file
    profile = Profile()
    for number, line in enumerate(source, 1):
        try:
            profile.add(line)
        except ValueError:
            sys.exit(f"{source.name}:{number}: not a line of a pblock profile")
    if not profile.groups:
        sys.exit(f"{source.name}: no block was counted; run: ./run build profile")
    print("\n".join(profile.lines()))


if __name__ == "__main__":
    main()
