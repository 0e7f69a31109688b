# SPDX-License-Identifier: LGPL-3.0-or-later
"""One module a suite. Each returns a Table."""
