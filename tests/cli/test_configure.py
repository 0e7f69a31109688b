# SPDX-License-Identifier: LGPL-3.0-or-later
"""A Samba that ldb-fast cannot serve stops the build, with the cause."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import samba

TOP = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (samba.version, "4.16.11", "Samba 4.16.11: is not supported"),
        ("/libldb.so", "/libldb-private-samba.so", "--private-libraries='!ldb'"),
        ("/libldb.so", "/samba/libldb.so", "is not the libldb that Samba uses"),
    ],
)
def test_configure_refuses(tmp_path, old, new, cause):
    """What Python says of Samba is edited, since the machine has only the one."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\n{sys.executable} "$@" | sed "s,{old},{new},g"\n')
    python.chmod(0o755)
    done = subprocess.run(
        [TOP / "run", "waf", "configure", f"--python={python}"],
        env=os.environ | {"LDB_FAST_BUILD": str(tmp_path / "build")},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0
    assert cause in done.stderr
