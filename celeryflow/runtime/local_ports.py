"""The ports that need no server of their own."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from celeryflow.engine.core.engine import log
from celeryflow.errors import Unavailable

_CLOCK_SYNC_SECONDS = 10
_TIMER_RESOLUTION_SECONDS = 0.005
_TIMER_POLLS_BEFORE_IDLE = 100


class DatabaseClock:
    """The server's time, extrapolated with the monotonic clock, so that no worker's own clock matters."""

    def __init__(self, query_time: Callable[[], float]) -> None:
        self._query_time = query_time
        self._offset = time.time() - time.monotonic()
        self._next_sync_at = 0.0

    def now(self) -> float:
        if time.monotonic() > self._next_sync_at:
            self._next_sync_at = time.monotonic() + _CLOCK_SYNC_SECONDS
            try:
                self._synchronize()
            except Unavailable:
                self._next_sync_at = time.monotonic() + 1
        return time.monotonic() + self._offset

    def _synchronize(self) -> None:
        self._query_time()  # the time to connect would distort the measurement
        sent_at = time.monotonic()
        server_time = self._query_time()
        # The server read its clock between the request and the response, which bounds the offset.
        self._offset = min(max(self._offset, server_time - time.monotonic()), server_time - sent_at)


class SystemClock:
    def now(self) -> float:
        return time.time()


class ProcessLocks:
    """For a single process, where the database's write lock already guards each key."""

    def __init__(self, get_time: Callable[[], float]) -> None:
        self._get_time = get_time
        self._leases: dict[str, tuple[str, float]] = {}

    def lock_keys(self, flow: str, keys: Sequence[str]) -> AbstractContextManager[object]:
        return nullcontext()

    def acquire(self, name: str, seconds: float | None, holder: str = "") -> bool:
        current_holder, expires_at = self._leases.get(name, ("", 0))
        if expires_at > self._get_time() and not (holder and holder == current_holder):
            return False
        self._leases[name] = (holder, self._get_time() + (seconds or float("inf")))
        return True

    def release(self, name: str) -> None:
        self._leases.pop(name, None)


class ThreadTimers:
    """One thread in each process polls all timers, so starting one needs no system call."""

    def __init__(self) -> None:
        self._pid = 0

    def call_if_slower(self, seconds: float, callback: Callable[[], None]) -> AbstractContextManager[object]:
        if self._pid != os.getpid():
            self._pending: set[_Timer] = set()
            self._has_timers = threading.Event()
            self._pid = os.getpid()
            threading.Thread(target=self._poll_timers, name="celeryflow-timers", daemon=True).start()
        timer = _Timer(time.monotonic() + seconds, callback, self._pending)
        self._pending.add(timer)
        if not self._has_timers.is_set():
            self._has_timers.set()
        return timer

    def _poll_timers(self) -> None:
        while True:
            for _ in range(_TIMER_POLLS_BEFORE_IDLE):
                time.sleep(_TIMER_RESOLUTION_SECONDS)
                for timer in self._pending.copy():
                    timer.fire_if_due()
            self._has_timers.clear()
            if not self._pending:
                self._has_timers.wait()


class _Timer:
    def __init__(self, due_at: float, callback: Callable[[], None], pending: set[_Timer]) -> None:
        self._due_at, self._callback, self._pending = due_at, callback, pending
        self._lock = threading.Lock()

    def fire_if_due(self) -> None:
        with self._lock:
            if self in self._pending and time.monotonic() >= self._due_at:
                self._pending.discard(self)
                try:
                    self._callback()
                except Exception:
                    log.exception("A timer's callback failed")

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._pending.discard(self)
