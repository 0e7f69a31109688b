# SPDX-License-Identifier: LGPL-3.0-or-later
"""DCs that are built once and copied for each test."""

import fcntl
import shutil
from pathlib import Path

from ldb_fast.lab.dc import Dc


class Templates:
    """A folder of named DCs. Several test runs may use it at once."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def get(self, name, build):
        """Returns the DC called `name`, after `build(directory)` if it is not there yet."""
        directory = self.folder / name
        finished = self.folder / f"{name}.finished"
        with open(self.folder / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                shutil.rmtree(directory, ignore_errors=True)
                build(directory)
                finished.touch()
        return Dc(directory)

    def provisioned(self, backend):
        """Returns a DC as `samba-tool domain provision` leaves it."""
        return self.get(backend, lambda directory: Dc.provision(directory, backend))

    def filled(self, name, backend, fill):
        """Returns a provisioned DC on which `fill(dc)` has run."""
        empty = self.provisioned(backend)
        return self.get(f"{name}-{backend}", lambda directory: fill(empty.copy(directory)))
