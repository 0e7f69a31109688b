# SPDX-License-Identifier: LGPL-3.0-or-later
"""The check of the layers, which ./run lint makes, can fail in each way that it should."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "lib" / "layers.py"
PLAN, STORE = "lib/ldb-fast/plan/a.c", "lib/ldb-fast/store/b.c"


def check(top, files):
    for name, included in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f'#include "{included}"\n')
    return subprocess.run([sys.executable, SCRIPT, top], capture_output=True, text=True)


def test_includes_that_point_down(tmp_path):
    files = {PLAN: "ldb-fast/store/b.h", "modules/x/x.c": "ldb-fast/plan/a.h"}
    assert check(tmp_path, files).returncode == 0


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({STORE: "ldb-fast/plan/a.h"}, "store/b: includes plan/a"),
        ({PLAN: "modules/modules.h"}, "plan/a: includes modules/modules"),
        ({"modules/x/x.c": "modules/y/y.h"}, "modules/x/x: includes modules/y/y"),
        ({PLAN: "ldb-fast/plan/c.h", "lib/ldb-fast/plan/c.h": "ldb-fast/plan/a.h"}, "each other"),
        ({"lib/ldb-fast/new/a.c": "ldb-fast/util/b.h"}, "new/: is in no layer"),
    ],
)
def test_a_fault_is_named(tmp_path, files, message):
    done = check(tmp_path, files)
    assert done.returncode == 1 and message in done.stderr
