"""Waiting on a condition instead of on the clock."""

import time
from collections.abc import Callable


def wait_until[T](predicate: Callable[[], T], timeout: float = 30, *, waiting_for: str | None = None) -> T:
    """Return the predicate's first true value, or raise TimeoutError."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    delay = 0.002
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"Waited {timeout:g} s for {waiting_for or 'a condition'}; its last value was {value!r}."
            )
        time.sleep(delay)
        delay = min(delay * 1.5, 0.05)
    return value
