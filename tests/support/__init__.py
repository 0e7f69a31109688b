# SPDX-License-Identifier: LGPL-3.0-or-later
"""Helpers that the test suites share."""
