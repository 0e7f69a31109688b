# SPDX-License-Identifier: LGPL-3.0-or-later
"""The progress of a build or a check, on standard error."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ldb_fast.plugin import Progress
from ldb_fast.terminal import ProgressLine


@contextlib.contextmanager
def showing_progress() -> Iterator[Progress]:
    with ProgressLine() as line:
        yield lambda path, entries, fraction: line.show(
            f"{entries:,} entries of {Path(path).name}", fraction
        )
