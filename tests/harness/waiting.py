# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests wait on conditions, never for a fixed time."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

LONGEST_PAUSE = 1.5


def wait_until(condition: Callable[[], T | None], timeout: float = 60, pause: float = 0.2) -> T:
    """Returns the first true value of `condition`."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        if waited > timeout:
            raise TimeoutError(f"not within {timeout} s: {inspect.getsource(condition).strip()}")
        # Each look takes CPU time from an emulated guest, so a long wait looks less often.
        time.sleep(max(pause, min(waited / 5, LONGEST_PAUSE)))
    return value
