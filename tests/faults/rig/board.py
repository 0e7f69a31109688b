# SPDX-License-Identifier: LGPL-3.0-or-later
"""How writers and readers in a loop learn of each other. It has no lock for a victim to hold."""

import os
import time

_LONGEST_RUN = 1800


class Board:
    """The file has one byte for each generation that a writer has seen committed."""

    def __init__(self, path):
        self.path = path
        self.deadline = time.monotonic() + _LONGEST_RUN
        path.touch()

    def announce(self, generation):
        with self.path.open("r+b", buffering=0) as file:
            os.pwrite(file.fileno(), b".", generation - 1)

    def latest(self):
        return self.path.stat().st_size

    def is_open(self):
        return time.monotonic() < self.deadline and not self.path.with_suffix(".closed").exists()

    def close(self):
        self.path.with_suffix(".closed").touch()
