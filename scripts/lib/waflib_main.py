# SPDX-License-Identifier: LGPL-3.0-or-later
"""Starts waf from the waflib in the folder named first. PyPI's has no command of its own."""

import os
import sys

folder = sys.argv.pop(1)
sys.path.insert(0, folder)

from waflib import Context, Scripting  # noqa: E402

Scripting.waf_entry_point(os.getcwd(), Context.WAFVERSION, folder)
