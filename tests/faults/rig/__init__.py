# SPDX-License-Identifier: LGPL-3.0-or-later
"""What the quick fault tests and the long ones in tests/torture share."""
