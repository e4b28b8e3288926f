"""`time_limit` covers a body's execution, not the wait to claim it or to record its outcome.

The database cannot tell the two apart during an outage. So the executing process publishes the running body's deadline
in shared memory, and its worker's main process revokes the attempt only if that deadline has passed.
"""

import struct
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Self, cast
lazy from multiprocessing.shared_memory import SharedMemory

from celeryflow.domain.outcomes import Outcome
from celeryflow.engine.core.messages import get_time_limit
from celeryflow.engine.execution.attempt import Attempt

_DEADLINE = struct.Struct("d")
_NO_BODY_RUNNING = 0.0


class BodyTimer:
    """Enforces the time limit, if there is one, of each body that an attempt executes."""

    def __init__(self, attempt: Attempt) -> None:
        self._engine, self._token = attempt.engine, attempt.step.token
        self.time_limit = get_time_limit(attempt.step, attempt.options)

    def __enter__(self) -> Self:
        if self.time_limit:
            self._memory = _open_memory(self._token, create=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self.time_limit:
            self._memory.close()
            with suppress(FileNotFoundError):
                self._memory.unlink()

    def run_body(self, body: Callable[[], Outcome]) -> Outcome:
        if not self.time_limit:
            return body()
        buffer = cast(memoryview, self._memory.buf)
        _DEADLINE.pack_into(buffer, 0, self._engine.clock.now() + self.time_limit)
        try:
            with self._engine.interrupt_after(self.time_limit):
                return body()
        finally:
            _DEADLINE.pack_into(buffer, 0, _NO_BODY_RUNNING)


def is_body_overdue(token: str | None, now: float) -> bool:
    """Whether the attempt with `token` is executing, on this machine, a body whose deadline is before `now`."""
    # ValueError: the segment exists, but has no size yet.
    with suppress(FileNotFoundError, ValueError), closing(_open_memory(token)) as memory:
        (deadline,) = _DEADLINE.unpack_from(cast(memoryview, memory.buf))
        return bool(_NO_BODY_RUNNING < deadline < now)
    return False


def delete_body_deadline(token: str | None) -> None:
    """Free the shared memory of an attempt that can no longer complete, in case its process was killed."""
    with suppress(OSError, ValueError), closing(_open_memory(token)) as memory:
        memory.unlink()


def _open_memory(token: str | None, *, create: bool = False) -> SharedMemory:
    return SharedMemory(f"cf-{token}", create=create, size=_DEADLINE.size, track=False)  # macOS allows 31 characters
