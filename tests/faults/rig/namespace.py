# SPDX-License-Identifier: LGPL-3.0-or-later
"""Private mounts, and perhaps a private network, that end with the test however it ends."""

import ctypes
import os
import subprocess
from pathlib import Path

_KINDS = {"mnt": "--mount", "net": "--net", "uts": "--uts"}


class Namespace:
    """A `cat` holds the namespaces, until the pipe to it closes. `launcher` may run it."""

    def __init__(self, network=False, launcher=()):
        kinds = list(_KINDS.values()) if network else ["--mount"]
        self._holder = subprocess.Popen(
            ["unshare", *kinds, *launcher, "cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._holder.stdin.write(b".")
        assert self._holder.stdout.read(1) == b".", "unshare failed; run this as root"
        self.pid = self._holder.pid
        # Entering a mount namespace would leave a chroot, so --root goes back into it.
        self.prefix = ["nsenter", f"--target={self.pid}", *kinds, "--root", "--wd"]

    def run(self, *command):
        done = subprocess.run([*self.prefix, *map(str, command)], capture_output=True, text=True)
        assert done.returncode == 0, f"{command}: {done.stderr}"

    def mount_memory(self, folder, size="256m"):
        self.run("mount", "-t", "tmpfs", "-o", f"size={size},mode=1777", "tmpfs", folder)

    def bind(self, source, target, *options):
        self.run("mount", "--bind", *options, source, target)

    def outside(self, path):
        """Returns the path by which this process reaches a path inside."""
        return Path(f"/proc/{self.pid}/root{path}")

    def close(self):
        self._holder.kill()
        self._holder.communicate()


def enter(pid):
    """Moves this process, which has one thread, into a holder's namespaces."""
    libc = ctypes.CDLL(None, use_errno=True)
    root = os.open(f"/proc/{pid}/root", os.O_RDONLY)
    for kind in reversed(_KINDS):
        with open(f"/proc/{pid}/ns/{kind}") as file:
            if libc.setns(file.fileno(), 0) != 0:
                raise OSError(ctypes.get_errno(), f"cannot enter the {kind} namespace of {pid}")
    os.fchdir(root)
    os.chroot(".")
    os.close(root)
