"""The body of a node's Celery task. It runs the executor, and reports to Celery, its chords and Flower."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from celery import Celery, Task
from celery.app.trace import trace_task

from celeryflow.domain.outcomes import Failed, Outcome
from celeryflow.engine.core.engine import log
from celeryflow.engine.core.ports import Message
from celeryflow.engine.execution.attempt import Attempt, clear_frames
from celeryflow.engine.execution.claim import ClaimRequest
from celeryflow.engine.execution.executor import TaskExecutor
from celeryflow.runtime.dispatch import ISOLATION_HEADER
from celeryflow.runtime.host import TaskHost
from celeryflow.runtime.isolation_lock import IsolationLock

type StepAddress = tuple[str, str, int, int, str]  # flow, node, run id, lane, dispatch id

_EVENT_FLUSH_DELAY_SECONDS = 0.1

# Set while a locally dispatched successor is traced: its task calls this instead of claiming a step.
_execute_successor: ContextVar[Callable[[], Outcome] | None] = ContextVar("execute_successor", default=None)
_event_dispatcher: ContextVar[Any] = ContextVar("event_dispatcher", default=None)
_last_outcome: ContextVar[Outcome | None] = ContextVar("last_outcome", default=None)
_isolation_lock = IsolationLock()


def handle_task(app: Celery, task: Task, host: TaskHost, address: StepAddress, packed: Sequence[Sequence[Any]]) -> str:
    if execute := _execute_successor.get():
        _execute_successor.set(None)
        return _report_outcome(execute())
    flow, node = address[:2]
    request = task.request_stack.stack[0]  # the tracer's, also under a base class that pushes its own
    chord, request.chord = request.chord, None
    worker_id, sends_events = getattr(request, "celeryflow", (host.worker_id, False))
    tracer = _SuccessorTracer(app, host, request, sends_events)
    packed_messages = [Message(flow, key, run_id, node, 0, *rest) for key, run_id, *rest in packed]
    executor = TaskExecutor(host.engine, ClaimRequest(*address, worker_id), tracer.trace, packed_messages)
    try:
        with _isolation_lock.hold(exclusive=ISOLATION_HEADER in (request.headers or ())) as is_acquired:
            outcome = executor.execute() if is_acquired else None  # an unclaimed step is resent after a probe
    finally:
        tracer.flush_events()
    if executor.has_ended_chord_member:  # the chord counts neither a lane that yields nor a duplicate message
        request.chord = chord
    return _report_outcome(outcome)


def _report_outcome(outcome: Outcome | None) -> str:
    """A failure is raised only after it has been recorded, for Flower and the user's signal handlers."""
    clear_frames(_last_outcome.get())  # Celery has finished with its exception by now
    _last_outcome.set(outcome if isinstance(outcome, Failed) else None)
    if isinstance(outcome, Failed) and isinstance(outcome.exception, Exception):
        raise outcome.exception
    return "nothing to claim" if outcome is None else outcome.kind


class _SuccessorTracer:
    """Runs a successor as a Celery task of its own, with its signals and events, though it had no message."""

    def __init__(self, app: Celery, host: TaskHost, host_request: Any, sends_events: bool) -> None:
        self._app, self._host, self._host_request, self._sends_events = app, host, host_request, sends_events
        self._dispatcher: Any = None

    def trace(self, attempt: Attempt, execute: Callable[[], Outcome]) -> None:
        step, parent = attempt.step, self._host_request
        task, task_id = self._app.tasks[f"{step.flow}.{step.node}"], step.dispatch_id
        ancestry = {"root_id": parent.root_id, "parent_id": parent.id}
        request = {"id": task_id, "hostname": parent.hostname, "delivery_info": parent.delivery_info, **ancestry}
        arguments = (step.run_id, task_id, 0)
        _execute_successor.set(execute)
        try:
            if not self._sends_events:
                trace_task(task, task_id, arguments, {}, request, app=self._app)
                return
            started_at, label = time.monotonic(), f"{step.flow}/{attempt.run.key}"
            self._send_event(
                "task-received", uuid=task_id, name=task.name, args=label, kwargs="", retries=0, **ancestry
            )
            self._send_event("task-started", uuid=task_id)
            with self._host.engine.timers.call_if_slower(_EVENT_FLUSH_DELAY_SECONDS, self.flush_events):
                result, failure, *_ = trace_task(task, task_id, arguments, {}, request, app=self._app)
            if failure:
                self._send_event(
                    "task-failed", uuid=task_id, exception=repr(failure.retval), traceback=result.traceback
                )
            else:
                runtime = time.monotonic() - started_at
                self._send_event("task-succeeded", uuid=task_id, result=repr(result), runtime=runtime)
        finally:
            _execute_successor.set(None)

    def flush_events(self) -> None:
        if self._dispatcher is not None:
            with suppress(Exception):
                self._dispatcher.flush(errors=False)

    def _send_event(self, event: str, **fields: Any) -> None:
        try:
            self._dispatcher = _event_dispatcher.get() or self._app.events.Dispatcher(
                self._app.connection_for_write(transport_options={"max_retries": 0}),
                hostname=self._host_request.hostname,
                buffer_group=["task"],
                buffer_limit=300,
            )
            _event_dispatcher.set(self._dispatcher)
            self._dispatcher.send(event, **fields)
        except Exception:  # events only feed monitoring
            log.debug("A task event was not sent", exc_info=True)
            self._sends_events = False
            _event_dispatcher.set(None)
