# SPDX-License-Identifier: LGPL-3.0-or-later
"""Throwaway domain controllers and generated directories, for tests and benchmarks."""
