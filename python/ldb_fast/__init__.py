# SPDX-License-Identifier: LGPL-3.0-or-later
"""Enable, watch and measure ldb-fast. Everything that the command does is here.

A `url` is the path of a DC's sam.ldb or of a plain ldb file; None is smb.conf's DC.
Failures raise `Error`, with one line that names the thing, the cause and the next step.
"""

import pkgutil

# In a source tree, the C extension is in the build folder's copy of this package.
__path__ = pkgutil.extend_path(__path__, __name__)

from ._native import VERSION, Error, search
from .accepting import accept
from .admin import disable, drop_cache, enable, reindex, reset_counters, verify
from .connection import connect
from .explaining import explain
from .filters import FilterError
from .health import Health, status
from .plugin import about, counters
from .shapes import reset_top, top

__version__ = VERSION

__all__ = [
    "Error",
    "FilterError",
    "Health",
    "about",
    "accept",
    "connect",
    "counters",
    "disable",
    "drop_cache",
    "enable",
    "explain",
    "reindex",
    "reset_counters",
    "reset_top",
    "search",
    "status",
    "top",
    "verify",
]
