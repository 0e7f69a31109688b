# SPDX-License-Identifier: LGPL-3.0-or-later
"""pblock/report.py, on the lines that a profiling build writes."""

import subprocess
import sys
from pathlib import Path

REPORT = Path(__file__).parents[2] / "pblock" / "report.py"


def report(folder, text):
    path = folder / "profile"
    path.write_text(text)
    return subprocess.run([sys.executable, REPORT, path], capture_output=True, text=True)


def test_fields_are_grouped_by_the_blocks_that_set_them(tmp_path):
    text = 3 * "48 wanted:2:1 plan:0:1 page:0:0\n" + "88 wanted:0:0 plan:0:0 page:5:2\n"
    lines = [" ".join(line.split()) for line in report(tmp_path, text).stdout.splitlines()]
    assert lines[0] == "4 blocks of 58 bytes on average"
    assert "plan 0 3 0.0% 75.0%" in lines
    assert "page 5 2 25.0% 25.0%" in lines
    assert lines[-2:] == ["75.0% 48 wanted plan", "25.0% 88 page"]


def test_other_files_are_refused(tmp_path):
    assert "no block was counted" in report(tmp_path, "").stderr
    assert "profile:2: not a line" in report(tmp_path, "48 plan:0:1\n48 plan:0\n").stderr
