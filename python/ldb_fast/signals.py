# SPDX-License-Identifier: LGPL-3.0-or-later
"""Stopping a program so that it tidies up: servers, scratch folders, a half-done enable."""

from __future__ import annotations

import math
import signal
import sys
import time
from types import FrameType

_TIDYING_SECONDS = 20


def unwind_on_signals() -> None:
    """Makes SIGTERM and SIGHUP unwind as Ctrl-C does, and lets no second signal cut that short."""
    stopped = -math.inf

    def stop(number: int, frame: FrameType | None) -> None:
        nonlocal stopped
        if time.monotonic() < stopped + _TIDYING_SECONDS:
            return
        stopped = time.monotonic()
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        sys.exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
