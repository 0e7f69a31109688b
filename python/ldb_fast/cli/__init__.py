# SPDX-License-Identifier: LGPL-3.0-or-later
"""The `ldb-fast` command: argument parsing and printing, on top of the API."""
