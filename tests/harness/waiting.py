# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests wait on conditions, never for a fixed time."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], timeout: float = 60, pause: float = 0.2) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"not within {timeout} s: {inspect.getsource(condition).strip()}")
        time.sleep(pause)
    return value
