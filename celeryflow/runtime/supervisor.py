"""A worker's background threads, which need no pool slot: heartbeat, attempt monitor, sweeper, event handlers."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

import psutil
from celery import Celery, signals
from celery.concurrency import prefork
from celery.worker import state

from celeryflow.domain.config import WorkerProfile, format_site_queue
from celeryflow.engine.core.engine import log
from celeryflow.engine.execution.attempt_scope import stop_attempts
from celeryflow.engine.execution.claim import ClaimRequest
from celeryflow.engine.execution.executor import TaskExecutor
from celeryflow.engine.maintenance.event_dispatcher import EventDispatcher
from celeryflow.engine.maintenance.leases import LeaseManager
from celeryflow.engine.maintenance.sweeper import Sweeper
from celeryflow.errors import ConfigurationError, DefinitionError, InvalidInput, SchemaMismatch, Unavailable
from celeryflow.model.names import check_name
from celeryflow.model.resources import parse_resources
from celeryflow.runtime import django, interruption
from celeryflow.runtime.conflicts import find_conflicts
from celeryflow.runtime.consumer import configure_consumer
from celeryflow.runtime.dispatch import KILL_GRACE_SECONDS, format_worker_queue
from celeryflow.runtime.host import TaskHost
from celeryflow.runtime.routing import get_tick_queue
from celeryflow.runtime.task_handler import StepAddress

_POLL_SECONDS = 0.4
_HEARTBEAT_SECONDS = 2.0
_UNKNOWN_TASK_POLL_SECONDS = 0.1
_MAX_UNKNOWN_TASKS = 10_000  # any beyond these are resent after a probe


def read_declared_site() -> str | None:
    site = os.environ.get("CELERYFLOW_SITE")
    return check_name(site, "a site in CELERYFLOW_SITE", ConfigurationError) if site else None


def read_declared_resources() -> dict[str, float]:
    try:
        declared = dict(parse_resources(os.environ.get("CELERYFLOW_RESOURCES", "")))
    except InvalidInput as error:
        raise ConfigurationError(f"CELERYFLOW_RESOURCES must look like cpu=8,memory=32GB,gpu=1. {error}") from None
    return {"cpu": float(os.cpu_count() or 1), "memory": float(psutil.virtual_memory().total)} | declared


class _AllTasks:
    def __contains__(self, dispatch_id: object) -> bool:
        return True


class WorkerSupervisor:
    """Created before the pool forks, and started after."""

    def __init__(self, host: TaskHost, worker: Any) -> None:
        self._host, self._worker, self._engine = host, worker, host.engine
        self._site, self._resources = read_declared_site(), read_declared_resources()
        self._codes = self._engine.catalog.list_codes()
        self._definitions = {code.spec.name: code.spec.digest for code in self._codes}
        self._has_own_queue = any(node.resources for code in self._codes for node in code.spec.nodes.values())
        host.worker_id = f"{worker.hostname}#{os.urandom(4).hex()}"
        self._leases = LeaseManager(self._engine, host.worker_id, worker.hostname)
        self._stopped, self._is_closing = threading.Event(), False
        self._event_dispatcher = EventDispatcher(self._engine, self._stopped)
        self._threads: list[threading.Thread] = []
        self._profile: WorkerProfile | None = None
        self._next_heartbeat_at = self._last_active_at = self._accepted_count = 0.0
        self._interrupt_times: dict[str, float] = {}
        self._unknown_tasks: deque[StepAddress] = deque(maxlen=_MAX_UNKNOWN_TASKS)
        self._is_registered = False
        with suppress(Unavailable):  # the user's other tasks need no database, so the worker starts without it
            self._register_flows()
        self._engine.database.close()
        if not self._engine.dispatcher.is_single_process:
            self._check_supported(worker.app)
            self._add_queues(worker.app)
            interruption.install_handler()

    def start(self) -> None:
        sweeper = Sweeper(self._engine, self._host.worker_id, lambda: self._leases.may_expire_leases)
        loops: dict[str, Callable[[], float]] = {
            "heartbeat": self._send_heartbeat,  # alone in its thread, since the others may wait for a run's lock
            "pool": self._check_attempts,
            "unknown-tasks": self._defer_unknown_task,
            "events": self._event_dispatcher.poll,
        }
        # For tests that must show that nothing relies on the sweeper.
        if not os.environ.get("CELERYFLOW_NO_SWEEPER"):
            loops["sweeper"] = sweeper.sweep
        with suppress(Unavailable):
            self._send_heartbeat()
        configure_consumer(self._worker.consumer)
        signals.task_unknown.connect(self._on_unknown_task)
        for name, job in loops.items():
            self._threads.append(
                threading.Thread(target=self._run_periodically, args=[job], name=f"celeryflow-{name}", daemon=True)
            )
            self._threads[-1].start()

    def begin_shutdown(self) -> None:
        """The heartbeat continues, since running tasks finish after this."""
        self._is_closing = True

    def stop(self) -> None:
        if self._stopped.is_set():
            return
        self._stopped.set()
        signals.task_unknown.disconnect(self._on_unknown_task)
        for thread in self._threads:
            thread.join(5)
        self._event_dispatcher.join(5)
        with suppress(Unavailable):
            self._leases.unregister()

    def _register_flows(self) -> None:
        self._engine.catalog.register(self._codes, again=True)
        self._event_dispatcher.sync_subscriptions()
        self._is_registered = True

    def _retry_registration(self) -> None:
        """The database was unavailable at start-up. An error that would have prevented it stops the worker now."""
        try:
            self._register_flows()
        except (DefinitionError, SchemaMismatch) as error:
            log.critical("%s The worker shuts down.", error)
            state.should_stop = 1
            self._stopped.set()

    def _check_supported(self, app: Celery) -> None:
        for conflict in find_conflicts(app, [code.spec for code in self._codes]):
            if conflict.prevents_start:
                raise ConfigurationError(f"{conflict.message} {conflict.remedy}")
        with suppress(Unavailable):
            self._host.redis_connection.check_writable()

    def _add_queues(self, app: Celery) -> None:
        queues, dispatcher = app.amqp.queues, self._host.dispatcher
        names = [format_site_queue(name, self._site) for name in queues.consume_from if self._site]
        if self._has_own_queue:
            names.append(format_worker_queue(self._worker.hostname))
        for queue in (*map(dispatcher.get_queue, names), get_tick_queue(app)):
            queues.select_add(queue)

    def _run_periodically(self, job: Callable[[], float]) -> None:
        delay, has_warned = 0.0, False
        while not self._stopped.wait(delay):
            try:
                with django.recycle_connections():  # a calendar or a handler may use the ORM
                    delay, has_warned = job(), False
            except Unavailable as error:
                if not has_warned:
                    log.warning("%s Trying again.", error)
                delay, has_warned = 0.5, True
            except Exception:
                log.exception("%s failed; trying again", threading.current_thread().name)
                delay = 5.0

    def _check_attempts(self) -> float:
        revoked_tasks = self._leases.check_attempts(self._list_live_tasks, is_shutting_down=self._is_shutting_down())
        self._interrupt_tasks(revoked_tasks)
        return min(_POLL_SECONDS, self._engine.settings.lease / 8)

    def _is_shutting_down(self) -> bool:
        """Celery's signal handlers set `state` before the bootstep is closed."""
        return self._is_closing or state.should_stop is not None or state.should_terminate is not None

    def _list_live_tasks(self) -> Container[str]:
        """Without its broker, a worker is not told which tasks its pool starts."""
        return _AllTasks() if self._worker.consumer.connection is None else self._get_node_requests()

    def _send_heartbeat(self) -> float:
        lease = self._engine.settings.lease
        try:
            if not self._is_registered:
                self._retry_registration()
            self._send_heartbeat_if_due(lease)
        except Unavailable:
            self._leases.record_disconnect()
            raise
        return min(_POLL_SECONDS, lease / 8)

    def _send_heartbeat_if_due(self, lease: float) -> None:
        busy_slot_count, accepted_count = len(state.active_requests), state.all_total_count[0]
        if busy_slot_count or accepted_count != self._accepted_count:
            self._accepted_count, self._last_active_at = accepted_count, self._engine.clock.now()
        profile = WorkerProfile(
            self._list_queues(),
            self._get_slot_count(),
            self._site,
            self._resources,
            self._definitions,
            self._has_own_queue,
        )
        if profile != self._profile or time.monotonic() >= self._next_heartbeat_at:
            usage = {"load": psutil.cpu_percent() / 100, "memory": psutil.virtual_memory().percent / 100}
            self._leases.send_heartbeat(
                profile, busy_slot_count=busy_slot_count, last_active_at=self._last_active_at, **usage
            )
            self._profile, self._next_heartbeat_at = profile, time.monotonic() + min(_HEARTBEAT_SECONDS, lease / 10)

    def _list_queues(self) -> list[str]:
        if self._is_closing:
            return []
        if self._engine.dispatcher.is_single_process:
            return ["*"]
        consumer = getattr(self._worker.consumer, "task_consumer", None)
        names = [queue.name for queue in consumer.queues] if consumer else self._worker.app.amqp.queues.consume_from
        return sorted(name for name in names if not name.startswith("celeryflow."))

    def _get_slot_count(self) -> int:
        with suppress(AttributeError):
            return int(self._worker.pool.num_processes or 1)
        return int(self._worker.concurrency)

    def _get_child_pid(self, request: Any) -> int | None:
        """The process that runs a task, on a pool that has processes."""
        return request.worker_pid if request and isinstance(self._worker.pool, prefork.TaskPool) else None

    def _get_node_requests(self) -> dict[str, Any]:
        """This worker's node tasks, by dispatch_id. The running ones come last, so they replace their duplicates."""
        while True:
            with suppress(RuntimeError):  # other threads change these sets
                requests = [*state.reserved_requests, *state.active_requests]
                break
        nodes = (each for each in requests if hasattr(each.task, "celeryflow_flow") and each.args[1:])
        return {each.args[1]: each for each in nodes if not _has_died(self._get_child_pid(each))}

    def _interrupt_tasks(self, revoked_tasks: set[str]) -> None:
        """Raise inside the node, then kill it. Other pools than prefork stop only its coroutines and processes."""
        now, requests = time.monotonic(), self._get_node_requests() if revoked_tasks else {}
        self._interrupt_times = {
            dispatch_id: self._interrupt_times.get(dispatch_id, now) for dispatch_id in revoked_tasks
        }
        for dispatch_id, interrupted_at in self._interrupt_times.items():
            stop_attempts(dispatch_id)
            child_pid = self._get_child_pid(requests.get(dispatch_id))
            if child_pid:
                with suppress(ProcessLookupError):
                    os.kill(
                        child_pid, signal.SIGKILL if now - interrupted_at > KILL_GRACE_SECONDS else interruption.SIGNAL
                    )

    def _on_unknown_task(self, sender: Any, name: str, message: Any, **_: object) -> None:
        """Celery drops a task that it does not know. If it is a node of a newer deployment, defer it."""
        flow, _dot, node = name.rpartition(".")
        if sender.app is not self._worker.app or not flow:
            return
        match message.payload:
            case [[int(run_id), str(dispatch_id), int(lane), *_], *_]:
                self._unknown_tasks.append((flow, node, run_id, lane, dispatch_id))

    def _defer_unknown_task(self) -> float:
        """This needs the database, so it must not run on the consumer's loop."""
        if not self._unknown_tasks:
            return _UNKNOWN_TASK_POLL_SECONDS
        TaskExecutor(self._engine, ClaimRequest(*self._unknown_tasks.popleft(), self._host.worker_id)).execute()
        return 0.0


def _has_died(child_pid: int | None) -> bool:
    """The pool itself may take five seconds to notice."""
    try:
        return bool(child_pid) and psutil.Process(child_pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
