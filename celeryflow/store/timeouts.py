"""A caller's deadline for database responses, which takes precedence over stall detection."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_GRACE_SECONDS = 0.6
_MIN_TIMEOUT_SECONDS = 2.0  # a poll with timeout=0 must still be able to connect and read

_deadline: ContextVar[float] = ContextVar("celeryflow_response_deadline", default=math.inf)


@contextmanager
def limit_response_time(timeout_seconds: float) -> Iterator[None]:
    """Once `timeout_seconds` have passed, a connection that sends nothing for `_GRACE_SECONDS` raises Unavailable.

    An earlier deadline of an enclosing block still applies.
    """
    token = _deadline.set(min(_deadline.get(), time.monotonic() + max(timeout_seconds, _MIN_TIMEOUT_SECONDS)))
    try:
        yield
    finally:
        _deadline.reset(token)


def get_response_deadline(waiting_since: float) -> float:
    """Return the monotonic time at which a wait that began at `waiting_since` must fail. It may be infinite."""
    return max(_deadline.get(), waiting_since) + _GRACE_SECONDS
