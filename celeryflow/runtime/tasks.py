"""The Celery tasks: one for each node, beat's tick, and the probe."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from traceback import walk_stack
from typing import Any

from celery import Celery, Task
from celery.concurrency import solo, thread
from celery.exceptions import WorkerTerminate
from celery.utils.imports import symbol_by_name

from celeryflow.engine.maintenance import queue_monitor, scheduler
from celeryflow.errors import Unavailable
from celeryflow.runtime.compat import ChordlessContextMixin
from celeryflow.runtime.dispatch import PROBE_TASK
from celeryflow.runtime.host import TaskHost
lazy from celeryflow.runtime.task_handler import handle_task

TICK_TASK = "celeryflow.tick"

# The database is the record, so whatever would make Celery repeat or store these tasks is switched off.
_TASK_OPTIONS: dict[str, Any] = {
    "shared": False,
    "bind": True,
    "acks_late": False,
    "autoretry_for": (),
    "ignore_result": True,
    "reject_on_worker_lost": False,
    "retry_on_worker_lost": False,
    "store_errors_even_if_ignored": False,
    "track_started": False,
}


def register_maintenance_tasks(app: Celery, host: TaskHost) -> None:
    def send_to_tick_queue(task: Task, *args: Any, **options: Any) -> Any:
        """Set here, since a beat that keeps its schedule in a database stores only a queue's name."""
        return host.dispatcher.send_tick(partial(super(type(task), task).apply_async, *args, **options))

    @app.task(name=TICK_TASK, apply_async=send_to_tick_queue, **_TASK_OPTIONS)  # type: ignore[untyped-decorator]
    def tick(task: Task) -> None:
        with suppress(Unavailable):  # the heartbeat reports that, and the next tick catches up
            if scheduler.tick(host.engine):
                task.apply_async()

    @app.task(name=PROBE_TASK, **_TASK_OPTIONS)  # type: ignore[untyped-decorator]
    def probe(task: Task, flow: str, queue: str, priority_rank: int, sent_at: float) -> None:
        with suppress(Unavailable):
            queue_monitor.handle_probe(host.engine, flow, queue, priority_rank, sent_at)


def register_node(app: Celery, host: TaskHost, flow: str, node: str, *, sharded: bool) -> None:
    def run(task: Task, run_id: int, dispatch_id: str, lane: int = 0, packed: Sequence[Sequence[Any]] = ()) -> str:
        return handle_task(app, task, host, (flow, node, run_id, lane, dispatch_id), packed)

    # The task's base class, and so its Request, is known only once the app is finalized.
    options = {
        **_TASK_OPTIONS,
        "Request": property(lambda task: _make_request_class(super(type(task), task).Request, host)),
    }
    if sharded:
        options["backend"] = property(lambda task: host.dispatcher.chord_app.backend)
    # A spawned pool process imports the module of every task.
    app.task(name=f"{flow}.{node}", celeryflow_flow=flow, __module__=_get_importing_module(), **options)(run)


def _get_importing_module() -> str:
    """The name of the innermost module whose top-level code is executing."""
    frames = (frame for frame, _ in walk_stack(sys._getframe()) if frame.f_code.co_name == "<module>")
    return next((frame.f_globals.get("__name__", __name__) for frame in frames), __name__)


def _make_request_class(base: Any, host: TaskHost) -> type:
    class Request(ChordlessContextMixin, symbol_by_name(base)):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options)
            self.request_dict["celeryflow"] = host.worker_id, bool(self.eventer and self.eventer.enabled)

        def cancel(self, pool: Any, signal: Any = None, emit_retry: bool = True) -> None:
            """Called by a cold shutdown. The solo and threads pools would raise `NotImplementedError`."""
            if isinstance(pool, solo.TaskPool):
                raise WorkerTerminate(1)  # the signal handler runs inside the node
            if not isinstance(pool, thread.TaskPool):
                super().cancel(pool, signal, emit_retry=False)

    return Request
