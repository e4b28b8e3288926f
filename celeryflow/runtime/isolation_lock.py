"""Running one attempt alone in its process, so that a crash of the process can be attributed to it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Bounds how long a task holds a pool slot, or blocks other nodes, without running.
_ACQUIRE_TIMEOUT_SECONDS = 10.0


class IsolationLock:
    """A readers-writer lock that prefers the writer."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._holder_count = 0
        self._exclusive_request_count = 0  # waiting or holding

    @contextmanager
    def hold(self, *, exclusive: bool) -> Iterator[bool]:
        """Yields False if the lock was not acquired within the timeout."""
        with self._condition:
            self._exclusive_request_count += exclusive
            is_acquired = self._condition.wait_for(
                lambda: not (self._holder_count if exclusive else self._exclusive_request_count),
                _ACQUIRE_TIMEOUT_SECONDS,
            )
            self._holder_count += is_acquired
        try:
            yield is_acquired
        finally:
            with self._condition:
                self._holder_count -= is_acquired
                self._exclusive_request_count -= exclusive
                self._condition.notify_all()
