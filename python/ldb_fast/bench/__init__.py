# SPDX-License-Identifier: LGPL-3.0-or-later
"""Benchmarks of stock against ldb-fast. Scripts start from `ldb_fast.bench.api`."""
