"""Tracking the processes that an attempt starts, so that they end with it.

The standard library has no hook for this, so its functions that start a process are wrapped. Outside an attempt they
act as before. Inside one, a child gets a marker in its environment, by which its descendants are found even after
they have lost their parent or left its process group.
"""

import itertools
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar
from functools import cache, partial, wraps
from multiprocessing.process import BaseProcess
from typing import Any, Literal

lazy import psutil

from celeryflow.engine.execution.shared_objects import is_called_by_shared_object
lazy from celeryflow.engine.execution import process_reaper

# "shared" is a process of a module-level client; "cleanup" is one started while an interruption unwinds the body.
type ProcessKind = Literal["own", "shared", "cleanup"]

_INTERRUPTION_TYPES = ("SoftTimeLimitExceeded", "CancelledError", "AttemptStopped")
_PID_REUSE_SECONDS = 5.0  # a process id that was in use this recently is not one of the attempt's
_POPEN_ENV_INDEX = 10

current_tracker: ContextVar[ProcessTracker | None] = ContextVar("celeryflow_process_tracker", default=None)
_tracker_ids = itertools.count()


class AttemptStopped(BaseException):
    """Raised in a node that tries to start a process after its attempt was stopped."""


class ProcessTracker:
    """The processes of one attempt. It makes no system call until the first one starts."""

    def __init__(self, node_globals: dict[str, Any], deadline: float | None) -> None:
        """At `deadline`, a time.monotonic() value, it stops itself."""
        self.node_globals, self._deadline = node_globals, deadline
        self.is_closed = self._is_stopped = False
        self._id = next(_tracker_ids)
        self._children: list[tuple[ProcessKind, psutil.Process]] = []
        self._earlier_pids: set[int] | None = None
        self._first_start_time = 0.0
        self._timer: threading.Timer | None = None

    def stop(self) -> None:
        """Kill the processes and refuse new ones, since the attempt's result will be discarded."""
        self._is_stopped = True
        self._kill("own", "shared")

    def close(self) -> None:
        self.is_closed = True
        if self._timer:
            self._timer.cancel()
        self._kill("own", "cleanup")

    @contextmanager
    def track_start(self) -> Iterator[tuple[str, Callable[[int], None]]]:
        """Surround the start of a process. Yields its marker, and a function to call with its id."""
        kind: ProcessKind = "shared" if is_called_by_shared_object(self.node_globals) else "own"
        if type(sys.exception()).__name__ in _INTERRUPTION_TYPES:
            kind = "cleanup"
        elif self._is_stopped:
            raise AttemptStopped("The attempt was cancelled or exceeded its time_limit, and cannot start a process.")
        token = current_tracker.set(None)  # one wrapped function may call another
        try:
            if self._earlier_pids is None:
                self._begin_tracking()
            yield self._get_marker(kind), partial(self._add_child, kind)
        finally:
            current_tracker.reset(token)

    def add_descendants(self, pid: int) -> None:
        """Call before signalling child `pid`: an orphan that has cleared its environment cannot be found later."""
        for kind, process in self._children.copy():
            if process.pid == pid:
                with suppress(psutil.Error):
                    self._children += [(kind, descendant) for descendant in process.children(recursive=True)]

    def _begin_tracking(self) -> None:
        _reaper.start()
        self._first_start_time, self._earlier_pids = time.monotonic(), set(psutil.pids())
        if self._deadline is not None:
            self._timer = threading.Timer(self._deadline - time.monotonic(), self.stop)
            self._timer.daemon = True
            self._timer.start()

    def _add_child(self, kind: ProcessKind, pid: int) -> None:
        with suppress(psutil.Error):
            self._children.append((kind, psutil.Process(pid)))
        _reaper.add_process(pid)
        if self._is_stopped:  # stop() may have run while the process was starting
            self.stop()

    def _get_marker(self, kind: ProcessKind) -> str:
        return f"{_reaper.marker_prefix}{self._id}:{kind}"

    def _kill(self, *kinds: ProcessKind) -> None:
        if self._earlier_pids is not None:
            is_recent = time.monotonic() - self._first_start_time < _PID_REUSE_SECONDS
            roots = [process for kind, process in self._children if kind in kinds]
            markers = tuple(map(self._get_marker, kinds))
            process_reaper.kill_processes(roots, markers, self._earlier_pids if is_recent else ())


class _Reaper:
    """The helper process that kills the children of this process if it dies. It starts with the first child."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self.reset_after_fork()

    def reset_after_fork(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()  # or the parent's reaper would wait for this process too
        self._process, self._lock = None, threading.Lock()
        self.marker_prefix = f"{os.urandom(8).hex()}:"

    def start(self) -> None:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", process_reaper.__file__, self.marker_prefix],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    bufsize=0,
                    start_new_session=True,  # it must survive a signal to the worker's process group
                )

    def add_process(self, pid: int) -> None:
        if self._process and self._process.stdin:
            with self._lock, suppress(BrokenPipeError):
                self._process.stdin.write(b"%d\n" % pid)


_reaper = _Reaper()


@cache
def install_hooks() -> None:
    _wrap(subprocess.Popen, "__init__", _init_popen)
    _wrap(subprocess.Popen, "send_signal", _send_signal)
    _wrap(BaseProcess, "start", _start_multiprocessing_process)
    _wrap(threading.Thread, "start", _start_thread)
    _wrap(ThreadPoolExecutor, "submit", _submit_to_thread_pool)
    if os.name == "posix":
        _wrap(os, "system", _run_system_command)
        _wrap(os, "fork", _fork)
        _wrap(os, "posix_spawn", _posix_spawn)
        _wrap(os, "posix_spawnp", _posix_spawn)
        os.register_at_fork(after_in_child=_reaper.reset_after_fork)


def _wrap(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        tracker = current_tracker.get()
        if tracker is None or tracker.is_closed:
            return original(*args, **kwargs)
        return replacement(tracker, original, *args, **kwargs)

    setattr(owner, name, call)


def _add_marker(environment: Any, marker: str) -> dict[Any, Any]:
    return {**(os.environ if environment is None else environment), process_reaper.MARKER_VARIABLE: marker}


def _init_popen(tracker: ProcessTracker, original: Any, popen: Any, /, *args: Any, **kwargs: Any) -> None:
    with tracker.track_start() as (marker, add_child):
        if len(args) <= _POPEN_ENV_INDEX:
            kwargs["env"] = _add_marker(kwargs.get("env"), marker)
        original(popen, *args, **kwargs)
        add_child(popen.pid)


def _send_signal(tracker: ProcessTracker, original: Any, popen: Any, sig: int) -> None:
    tracker.add_descendants(popen.pid)
    original(popen, sig)


def _run_system_command(tracker: ProcessTracker, original: Any, command: Any) -> int:
    """Unlike the C function, Popen lets signal handlers run while it waits. Returns the same wait status."""
    return_code = subprocess.call(os.fspath(command), shell=True, close_fds=False)
    return -return_code if return_code < 0 else return_code << 8


def _posix_spawn(tracker: ProcessTracker, original: Any, path: Any, argv: Any, env: Any, /, **kwargs: Any) -> int:
    with tracker.track_start() as (marker, add_child):
        pid: int = original(path, argv, _add_marker(env, marker), **kwargs)
        add_child(pid)
    return pid


def _fork(tracker: ProcessTracker, original: Any) -> int:
    with tracker.track_start() as (marker, add_child):
        pid: int = original()
        if pid:
            add_child(pid)
        else:
            os.environ[process_reaper.MARKER_VARIABLE] = marker
            tracker.is_closed, tracker._earlier_pids = True, None  # only the parent kills
    return pid


def _start_multiprocessing_process(tracker: ProcessTracker, original: Any, process: Any) -> None:
    if is_called_by_shared_object(tracker.node_globals):  # a module-level pool breaks for good if a worker dies
        Context().run(original, process)
        return
    with tracker.track_start() as (_, add_child):
        original(process)
        add_child(process.pid)


def _start_thread(tracker: ProcessTracker, original: Any, thread: Any) -> None:
    def run_once() -> None:
        del thread.run
        _call_with_tracker(tracker, run)

    run, thread.run = thread.run, run_once
    original(thread)


def _submit_to_thread_pool(
    tracker: ProcessTracker, original: Any, executor: Any, function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    # The pool's threads may serve other attempts, so the tracker goes with the function and not with a new thread.
    submit = partial(original, executor, _call_with_tracker, tracker, partial(function, *args, **kwargs))
    return _call_with_tracker(None, submit)


def _call_with_tracker[T](tracker: ProcessTracker | None, function: Callable[[], T]) -> T:
    token = current_tracker.set(tracker)
    try:
        return function()
    finally:
        current_tracker.reset(token)
