# SPDX-License-Identifier: LGPL-3.0-or-later
"""The seeded files of tests/compare, with more rounds and with every case."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import seeds

TESTS = Path(__file__).parent.parent
SEEDED = sorted(path for path in TESTS.glob("compare/test_*.py") if "seeds." in path.read_text())
FACTOR = 3


@pytest.mark.parametrize("path", SEEDED, ids=lambda path: path.stem)
def test_a_long_run(path, templates):
    """In a process of its own, since the scale is read at import."""
    changes = {
        seeds.VARIABLE: f"{FACTOR * seeds.FACTOR}:{seeds.SEED + 1}",
        "LDB_FAST_TEST_TEMPLATES": str(templates.folder),
    }
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", path]
    done = subprocess.run(
        command, cwd=TESTS.parent, env=os.environ | changes, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
