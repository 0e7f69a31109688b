# SPDX-License-Identifier: LGPL-3.0-or-later
"""The comparison with stock that `accept` runs in a process of its own."""
