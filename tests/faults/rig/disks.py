# SPDX-License-Identifier: LGPL-3.0-or-later
"""Real file systems on loop devices. The test run's own mount namespace holds them."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

_MKFS = {
    "btrfs": ["mkfs.btrfs", "--mixed"],
    # Otherwise the kernel goes on writing for a while after the mount.
    "ext4": ["mkfs.ext4", "-E", "lazy_itable_init=0,lazy_journal_init=0"],
}


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.stderr}"


@contextlib.contextmanager
def mounted(folder, kind):
    """Mounts a new file system of 32 MB on a folder, and yields its image."""
    if not os.path.exists("/dev/loop-control"):
        pytest.skip("this machine has no loop devices")
    image = Path(f"{folder}.img")
    with image.open("wb") as file:
        file.truncate(32 << 20)
    _run(*_MKFS[kind], image)
    # This loads the kernel's module, if it has one.
    done = subprocess.run(["mount", "-t", kind, "-o", "loop,noatime", image, folder], check=False)
    if kind not in Path("/proc/filesystems").read_text().split():
        pytest.skip(f"this kernel has no {kind}")
    done.check_returncode()
    try:
        yield image
    finally:
        _run("umount", "--lazy", folder)


@contextlib.contextmanager
def frozen(folder):
    _run("fsfreeze", "--freeze", folder)
    try:
        yield
    finally:
        _run("fsfreeze", "--unfreeze", folder)


def write_back(folder):
    _run("sync", "--file-system", folder)


def fill(folder):
    """Takes all the room, and returns the file whose removal gives it back."""
    ballast = Path(folder, "ballast")
    with ballast.open("wb", buffering=0) as file:
        # btrfs finds more room once what it has reserved is written.
        for size in (1 << 16, 1 << 12, 1 << 12):
            with contextlib.suppress(OSError):
                while file.write(bytes(size)):
                    pass
            write_back(folder)
    return ballast
