"""What one execution of a node's or shard's body has started, and the registry through which it is stopped."""

import time
from typing import Any, Self

from celeryflow.engine.execution import child_processes, event_loop

# A prefork pool signals its own soft limit. That signal must arrive inside the body, not while the outcome is recorded.
_POOL_SIGNAL_GRACE_SECONDS = 0.25

_active_scopes: set[AttemptScope] = set()


class AttemptScope:
    """On exit, kills the processes that the body left running."""

    def __init__(self, dispatch_id: str | None, node_globals: dict[str, Any], time_limit: float | None) -> None:
        """`dispatch_id` identifies the Celery task that executes the attempt."""
        self.dispatch_id = dispatch_id
        self._deadline = time.monotonic() + time_limit + _POOL_SIGNAL_GRACE_SECONDS if time_limit else None
        self._processes = child_processes.ProcessTracker(node_globals, self._deadline)
        self._coroutines = event_loop.CoroutineGroup()
        self._is_stopped = False

    def __enter__(self) -> Self:
        child_processes.install_hooks()
        self._tracker_token = child_processes.current_tracker.set(self._processes)
        self._group_token = event_loop.current_group.set(self._coroutines)
        _active_scopes.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _active_scopes.discard(self)
        event_loop.current_group.reset(self._group_token)
        child_processes.current_tracker.reset(self._tracker_token)
        self._processes.close()

    def get_remaining_seconds(self) -> float | None:
        return None if self._deadline is None else max(0.0, self._deadline - time.monotonic())

    def stop(self) -> None:
        """Cancel the body's coroutines and kill its processes. Any thread may call this."""
        if not self._is_stopped:
            self._is_stopped = True
            self._coroutines.cancel()
            self._processes.stop()


def stop_attempts(dispatch_id: str) -> None:
    """Stop the attempts that the Celery task `dispatch_id` is executing in this process."""
    for scope in _active_scopes.copy():
        if scope.dispatch_id == dispatch_id:
            scope.stop()
