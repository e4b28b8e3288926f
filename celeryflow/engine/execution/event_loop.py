"""The process's one asyncio event loop, on which all of the users' coroutines run.

It runs in a daemon thread from first use until the process exits, so a module-level client stays bound to a live loop.
Callers block until their coroutine ends. The coroutine sees a copy of their context variables.
"""

import asyncio
import inspect
import os
import site
import sys
import threading
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from types import FrameType
from typing import Any, Self

from celeryflow.engine.core.engine import log
from celeryflow.engine.execution import compat
from celeryflow.engine.execution.shared_objects import is_shared_object
from celeryflow.store.database import Database

CANCELLATION_TIMEOUT_SECONDS = 5.0

_LIBRARY_DIRECTORIES = (*site.getsitepackages(), site.getusersitepackages())
_current_scope: ContextVar[TaskScope | None] = ContextVar("celeryflow_task_scope", default=None)
current_group: ContextVar[CoroutineGroup | None] = ContextVar("celeryflow_coroutine_group", default=None)


def run_coroutine[T](awaitable: Awaitable[T], *, timeout: float | None = None) -> T:
    """Await `awaitable` on the process's loop, then cancel the tasks that it left. See `TaskScope.run`."""
    with TaskScope() as scope:
        return scope.run(awaitable, timeout=timeout)


def resolve_awaitable(value: Any, *, timeout: float | None = None) -> Any:
    """Return the result of a callback that may be async. It may also return a coroutine that it forgot to await."""
    if inspect.isawaitable(value):
        value = run_coroutine(value, timeout=timeout)
        while inspect.iscoroutine(value):
            value = run_coroutine(value, timeout=timeout)
    return value


def iterate_async[T](items: AsyncIterable[T]) -> Iterator[T]:
    """Yield from `items` within one `TaskScope`."""
    iterator, exhausted = aiter(items), object()
    with TaskScope() as scope:
        item: Any
        while (item := scope.run(anext(iterator, exhausted))) is not exhausted:
            try:
                yield item
            except GeneratorExit:
                if inspect.isasyncgen(iterator):
                    scope.run(iterator.aclose(), timeout=CANCELLATION_TIMEOUT_SECONDS)
                raise


def call_blocking[T](function: Callable[[], T]) -> T:
    """Call `function`, which may wait for another coroutine. On the loop's thread, the loop runs meanwhile."""
    if isinstance(compat.find_running_loop(), _ProcessLoop):
        return run_coroutine(asyncio.to_thread(function))
    return function()


def call_writer[T](database: Database, write: Callable[[], T]) -> T:
    """Call `write`. On SQLite it may wait for the one write lock, which an async node can hold across an await."""
    return call_blocking(write) if database.is_sqlite else write()


class CoroutineGroup:
    """The coroutines that are being waited for in contexts whose `current_group` is this."""

    def __init__(self) -> None:
        self.jobs: set[_Job[Any]] = set()
        self.is_cancelled = False

    def cancel(self) -> None:
        self.is_cancelled = True
        for job in self.jobs.copy():
            job.cancel()


class LoopLock:
    """A lock for synchronous code in the loop's tasks. The loop runs while a task waits. Any thread may release it."""

    def __init__(self) -> None:
        self._owner: tuple[_ProcessLoop, TaskScope | None] | None = None

    def acquire(self) -> bool:
        """Return False without waiting if called off the loop, or if the owner cannot resume before the caller has."""
        loop = compat.find_running_loop()
        if not isinstance(loop, _ProcessLoop):
            return False
        if (owner := self._owner) and owner[0] is loop:
            if owner[1] in (*loop.blocked_scopes, _current_scope.get()):
                return False
            loop.run_nested(lambda: self._owner is None, None)
        self._owner = loop, _current_scope.get()
        return True

    def release(self) -> None:
        owner, self._owner = self._owner, None
        if owner:
            owner[0].call_soon_threadsafe(lambda: None)  # wakes `run_nested`


class TaskScope:
    """Runs coroutines in one context and, on exit, cancels the tasks that they created.

    The background tasks of shared clients are exempt: those that an installed library or a shared object created.
    """

    def __init__(self) -> None:
        self._loop = _holder.get_loop()
        self._context = copy_context()
        self._context.run(_current_scope.set, self)
        self._tasks: dict[asyncio.Future[Any], object] = {}  # unfinished task -> the object whose method created it
        self._globals: dict[str, Any] = {}  # of the first coroutine's module

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._tasks:
            _Job(self._loop, self._cancel_tasks(), Context()).wait(2 * CANCELLATION_TIMEOUT_SECONDS)

    def run[T](self, awaitable: Awaitable[T], *, timeout: float | None = None) -> T:
        """Block until `awaitable` ends, and return its result or raise its exception.

        After `timeout` seconds, cancel it and raise TimeoutError. An exception that a signal handler raises in the
        calling thread cancels it too. Either way its `finally` blocks get CANCELLATION_TIMEOUT_SECONDS to run.
        """
        if not self._globals and inspect.iscoroutine(awaitable) and awaitable.cr_frame:
            self._globals = awaitable.cr_frame.f_globals
        group = current_group.get() or CoroutineGroup()
        job = _Job(self._loop, awaitable, self._context)
        try:
            group.jobs.add(job)
            if group.is_cancelled:
                job.cancel()
            if not job.wait(timeout):
                raise TimeoutError(f"The coroutine exceeded timeout={timeout:g}s and was cancelled.")
        except BaseException as error:
            job.cancel()
            if not job.wait(CANCELLATION_TIMEOUT_SECONDS):
                error.add_note("The coroutine ignored cancellation or is in a blocking call, and is still running.")
                raise
            if isinstance(job.error, asyncio.CancelledError):
                raise error from job.error  # its traceback shows the line that was awaiting
            raise
        finally:
            group.jobs.discard(job)
        return job.get_result()

    def add_task(self, task: asyncio.Future[Any], creator: FrameType) -> None:
        package = creator.f_globals.get("__name__", "").partition(".")[0]
        is_own_package = package == self._globals.get("__name__", "").partition(".")[0]
        if is_own_package or not creator.f_code.co_filename.startswith(_LIBRARY_DIRECTORIES):
            self._tasks[task] = creator.f_locals.get("self")
            task.add_done_callback(self._tasks.pop)

    async def _cancel_tasks(self) -> None:
        deadline = time.monotonic() + CANCELLATION_TIMEOUT_SECONDS
        while tasks := [task for task, owner in self._tasks.items() if not is_shared_object(owner, self._globals)]:
            for task in tasks:
                task.cancel()
            if time.monotonic() >= deadline:
                log.warning("Tasks ignored cancellation for %gs: %r", CANCELLATION_TIMEOUT_SECONDS, tasks)
                return
            await asyncio.wait(tasks, timeout=deadline - time.monotonic())


class _Job[T]:
    """One awaitable that was submitted to the loop, from any thread."""

    _result: T
    _task: asyncio.Task[None]
    _is_cancelled = False

    def __init__(self, loop: _ProcessLoop, awaitable: Awaitable[T], context: Context) -> None:
        self.error: BaseException | None = None
        self._loop, self._done = loop, threading.Event()
        loop.call_soon_threadsafe(self._start, awaitable, context)

    def wait(self, timeout: float | None) -> bool:
        if compat.find_running_loop() is self._loop:
            self._loop.run_nested(self._done.is_set, timeout)
            return self._done.is_set()
        return self._done.wait(timeout)

    def cancel(self) -> None:
        if not self._is_cancelled:  # a second cancellation would interrupt its `finally` blocks
            self._is_cancelled = True
            self._loop.call_soon_threadsafe(lambda: self._task.cancel())

    def get_result(self) -> T:
        if self.error is None:
            return self._result
        try:
            raise self.error
        finally:
            self.error = None  # the traceback refers to this frame

    def _start(self, awaitable: Awaitable[T], context: Context) -> None:
        # An eager start enters the `try` of `_run` before any cancellation can arrive.
        self._task = asyncio.Task(self._run(awaitable), loop=self._loop, context=context, eager_start=True)
        self._task.add_done_callback(lambda _: self._done.set())

    async def _run(self, awaitable: Awaitable[T]) -> None:
        try:
            self._result = await awaitable
        except BaseException as error:
            self.error = error


class _ProcessLoop(asyncio.EventLoop):
    def __init__(self) -> None:
        super().__init__()
        self.blocked_scopes: list[TaskScope | None] = []  # those of the tasks that are inside `run_nested`

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task: asyncio.Task[Any] = super().create_task(coro, **options)
        if scope := task.get_context().get(_current_scope) if not task.done() else None:
            creator = sys._getframe(1)
            while creator.f_back and creator.f_globals.get("__package__") == "asyncio":
                creator = creator.f_back
            scope.add_task(task, creator)
        return task

    def run_until_process_exit(self) -> None:
        compat.isolate_greenlets()
        while True:
            # asyncio also stores these two on the task that raised them, so whoever awaits it sees them.
            with suppress(SystemExit, KeyboardInterrupt):
                self.run_forever()

    def run_nested(self, is_done: Callable[[], bool], timeout: float | None) -> None:
        """Run the loop from synchronous code inside one of its tasks, as `ctx.wait_until` is in an async node."""
        self.blocked_scopes.append(_current_scope.get())
        try:
            compat.run_reentrantly(self, is_done, timeout)
        finally:
            self.blocked_scopes.pop()


class _LoopHolder:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # A forked child keeps its parent's loop referenced: closing it would unregister the parent's sockets.
        self._inherited_loops: list[_ProcessLoop | None] = []
        self._loop: _ProcessLoop | None = None

    def get_loop(self) -> _ProcessLoop:
        with self._lock:
            if self._loop is None:
                loop = _ProcessLoop()
                thread = threading.Thread(target=loop.run_until_process_exit, name="celeryflow-event-loop", daemon=True)
                Context().run(thread.start)  # it inherits nothing from the attempt that happens to be first
                self._loop = loop
            return self._loop

    def reset_after_fork(self) -> None:
        self._inherited_loops.append(self._loop)
        self._lock, self._loop = threading.Lock(), None


_holder = _LoopHolder()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_holder.reset_after_fork)
