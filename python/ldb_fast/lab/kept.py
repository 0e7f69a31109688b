# SPDX-License-Identifier: LGPL-3.0-or-later
"""A generated DC in a folder, made once and taken up again by later runs."""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from .company import Company
from .dc import Dc
from .directory import Directory, Progress
from .process import LabError

# Written last, so that a folder whose loading was interrupted is never taken up.
_DESCRIPTION = "directory.json"

KINDS = {kind.kind: kind for kind in (Directory, Company)}


def find(folder: str | os.PathLike[str]) -> tuple[Dc, Directory] | None:
    """Returns the DC that `generate` left in a folder, or None if there is none."""
    description = Path(folder) / _DESCRIPTION
    try:
        fields = json.loads(description.read_text())
        return Dc(folder), KINDS[fields.pop("kind", Directory.kind)](**fields)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise LabError(f"{description}: damaged; remove {folder} and run again") from error


def generate(
    folder: str | os.PathLike[str],
    directory: Directory,
    backend: str = "tdb",
    progress: Progress | None = None,
) -> Dc:
    """Provisions a DC in a new or empty folder, and loads the directory into it."""
    dc = Dc.provision(folder, backend, dns_backend=directory.dns_backend)
    directory.load(dc, progress)
    _describe(dc, directory)
    return dc


def variant(dc: Dc, directory: Directory, name: str, change: Callable[[Dc], None]) -> Dc:
    """Returns a copy of a DC on which `change` has run. It is kept inside the DC's folder."""
    folder = dc.directory / name
    if find(folder) is None:
        if folder.exists():
            shutil.rmtree(folder)
        copy = dc.copy(folder)
        change(copy)
        _describe(copy, directory)
    return Dc(folder)


def _describe(dc: Dc, directory: Directory) -> None:
    fields = {"kind": directory.kind, **dataclasses.asdict(directory)}
    (dc.directory / _DESCRIPTION).write_text(json.dumps(fields) + "\n")
