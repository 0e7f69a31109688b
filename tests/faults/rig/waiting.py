# SPDX-License-Identifier: LGPL-3.0-or-later
"""Waiting for what another process does. The limits are for hangs, and measure no speed."""

import time

PATIENCE = 120


def wait_until(condition, what, seconds=PATIENCE, pause=0.05):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
    return value
