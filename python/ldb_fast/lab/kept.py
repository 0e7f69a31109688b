# SPDX-License-Identifier: LGPL-3.0-or-later
"""A generated DC in a folder, made once and taken up again by later runs."""

from __future__ import annotations

import dataclasses
import json
import os
from pathlib import Path

from .dc import Dc
from .directory import Directory, Progress
from .process import LabError

# Written last, so that a folder whose loading was interrupted is never taken up.
_DESCRIPTION = "directory.json"


def find(folder: str | os.PathLike[str]) -> tuple[Dc, Directory] | None:
    """Returns the DC that `generate` left in a folder, or None if there is none."""
    description = Path(folder) / _DESCRIPTION
    try:
        return Dc(folder), Directory(**json.loads(description.read_text()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise LabError(f"{description}: damaged; remove {folder} and run again") from error


def generate(
    folder: str | os.PathLike[str],
    directory: Directory,
    backend: str = "tdb",
    progress: Progress | None = None,
) -> Dc:
    """Provisions a DC in a new or empty folder, and loads the directory into it."""
    dc = Dc.provision(folder, backend)
    directory.load(dc, progress)
    (dc.directory / _DESCRIPTION).write_text(json.dumps(dataclasses.asdict(directory)) + "\n")
    return dc
