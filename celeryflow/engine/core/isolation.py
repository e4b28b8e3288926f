"""Keeps a flow's callback that blocks (calendar, partitions, params validator) from blocking the other flows."""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol
lazy from asyncio import CancelledError

from celeryflow import durations
from celeryflow.errors import Unavailable


class CallPending(Exception):
    """The call has not returned yet. It continues in the background."""


class CallFailed(Exception):
    """The call raised `__cause__`, or exceeded the timeout. The message says which."""

    is_repeat = False  # whether an earlier CallFailed reported the same blocked call

    @classmethod
    def from_error(cls, error: BaseException) -> CallFailed:
        failure = cls(format_error(error))
        failure.__cause__ = error
        return failure


class Isolator(Protocol):
    def call[T](self, key: Hashable, function: Callable[[], T], *, wait_seconds: float) -> T:
        """Return `function()`, or raise CallPending, CallFailed or Unavailable. Calls with one `key` do not overlap."""


class InlineIsolator:
    """Calls in the current thread and without a timeout, as deterministic simulations need."""

    def call[T](self, key: Hashable, function: Callable[[], T], *, wait_seconds: float = 0) -> T:
        try:
            return function()
        except Unavailable:
            raise
        except (Exception, SystemExit, CancelledError) as error:
            raise CallFailed(format_error(error)) from error


@dataclass
class _Call:
    thread: threading.Thread
    future: Future[Any]
    timeout_count: int  # of the consecutive earlier calls with the same key
    started_at: float = field(default_factory=time.monotonic)
    is_reported: bool = False


class ThreadIsolator:
    """Calls in a daemon thread. A thread cannot be stopped, so one that exceeds `timeout` is abandoned.

    The call is then repeated with exponential backoff, which keeps the number of abandoned threads small.
    """

    def __init__(self, timeout: float, thread_context: Callable[[], AbstractContextManager[object]]) -> None:
        self._timeout, self._thread_context = timeout, thread_context
        self._calls: dict[Hashable, _Call] = {}

    def call[T](self, key: Hashable, function: Callable[[], T], *, wait_seconds: float) -> T:
        timeout_count = 0
        if previous := self._calls.get(key):
            previous.thread.join(max(0, previous.started_at + wait_seconds - time.monotonic()))
            if previous.thread.is_alive():  # false also in a forked child
                self._raise_unless_retry_is_due(previous)
                timeout_count = previous.timeout_count + 1
            elif previous.future.done() and isinstance(error := previous.future.exception(), CallFailed):
                self._calls.pop(key, None)
                raise error
        future: Future[T] = Future()
        thread = threading.Thread(target=self._run, args=[function, future], name="celeryflow-callback", daemon=True)
        thread.start()
        self._calls[key] = _Call(thread, future, timeout_count)
        thread.join(wait_seconds)
        if not future.done():
            raise CallPending
        self._calls.pop(key, None)
        return future.result()

    def _raise_unless_retry_is_due(self, call: _Call) -> None:
        elapsed = time.monotonic() - call.started_at
        if elapsed < self._timeout and not call.timeout_count:
            raise CallPending
        if elapsed < self._timeout * 2 ** (call.timeout_count + 1) or not call.is_reported:
            frame = sys._current_frames().get(call.thread.ident or 0)
            location = f" at {frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""
            failure = CallFailed(f"blocked{location} for more than lease={durations.format_duration(self._timeout)}")
            failure.is_repeat, call.is_reported = call.is_reported, True
            raise failure

    def _run[T](self, function: Callable[[], T], future: Future[T]) -> None:
        try:
            with self._thread_context():
                result = function()
        except Unavailable as error:
            future.set_exception(error)
        except BaseException as error:
            future.set_exception(CallFailed.from_error(error))
        else:
            future.set_result(result)


def format_error(error: BaseException) -> str:
    """Return "Type: message", also if `str(error)` raises."""
    return "".join(traceback.format_exception_only(error)).strip().removesuffix(".")
