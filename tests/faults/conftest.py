# SPDX-License-Identifier: LGPL-3.0-or-later
"""Faults, each of which must end in stock's answers and an intact database."""

from faults.rig.fixtures import new_site, rng  # noqa: F401
