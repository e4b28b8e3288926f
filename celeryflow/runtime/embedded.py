"""A Celery worker inside this process, on an in-memory broker."""

import atexit
import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import psutil
from celery import Celery
from celery.backends.cache import CacheBackend
from celery.concurrency.thread import TaskPool
from celery.worker import WorkController
from kombu import Queue

from celeryflow.engine.core.engine import Engine
from celeryflow.engine.maintenance.leases import LeaseManager
from celeryflow.engine.maintenance.queue_monitor import resend_all
from celeryflow.errors import Unavailable
from celeryflow.runtime import compat, memory_transport
from celeryflow.runtime.dispatch import CeleryDispatcher

DEFAULT_CONCURRENCY = 8
_HOSTNAME_PREFIX = "embedded@"


class _Pool(TaskPool):  # type: ignore[misc]
    task_join_will_block = False  # Celery keeps this for the whole process, which here is the user's

    def on_apply(self, target: Any, *args: Any, **options: Any) -> Any:
        return super().on_apply(partial(target, app=self.app), *args, **options)


class EmbeddedDispatcher(CeleryDispatcher):
    """All queues map to one, and nothing is sent until this process hosts the worker."""

    is_single_process = True
    connected = False

    def get_queue(self, name: str) -> Queue:
        return self.app.amqp.default_queue


class EmbeddedWorker:
    def __init__(self, user_app: Celery | None, get_top_priority: Callable[[], int]) -> None:
        self._stopping_threads: set[threading.Thread] = set()
        self._thread: threading.Thread | None = None
        self._worker: Any = None
        self._lock = threading.Lock()
        self.app = Celery(f"embedded-{os.urandom(4).hex()}", set_as_current=False)
        if user_app is not None:
            self.app.Task = self.app.subclass_with_self(user_app.Task)
        self.app.conf.update(
            broker_url=memory_transport.URL,
            broker_read_url=memory_transport.URL,  # CELERY_BROKER_URL overrides broker_url, but not these two
            broker_write_url=memory_transport.URL,
            broker_transport_options={
                "stopping_threads": self._stopping_threads,
                "has_pending_work": self._has_pending_work,
            },
            task_default_queue=self.app.main,
            task_ignore_result=True,
            worker_enable_remote_control=True,
            worker_prefetch_multiplier=1,
        )
        self.dispatcher = EmbeddedDispatcher(self.app, partial(CacheBackend, backend="memory"), get_top_priority)

    def start(self, engine: Engine, concurrency: int = DEFAULT_CONCURRENCY, *, events: bool = False) -> None:
        with self._lock:
            if self._thread is not None:
                return
            self.dispatcher.connected = True
            ready = threading.Event()
            self.app.finalize()
            self._worker = WorkController(
                app=self.app,
                hostname=f"{_HOSTNAME_PREFIX}{os.getpid()}",
                pool_cls=_Pool,
                concurrency=concurrency,
                ready_callback=lambda _: ready.set(),
                task_events=events,
                without_gossip=True,
                without_heartbeat=not events,
                without_mingle=True,
            )
            self._wake_on_acknowledgement()
            self._thread = threading.Thread(target=self._worker.start, name="celeryflow-embedded", daemon=True)
            self._thread.start()
            atexit.register(self.stop)
            if not ready.wait(30):
                raise Unavailable("The embedded worker did not start. Its log says why.")
            _recover_previous_process(engine)

    def stop(self) -> None:
        """Running nodes finish first. The rest stay queued in the database."""
        with self._lock:
            if self._thread is None:
                return
            atexit.unregister(self.stop)
            self.dispatcher.connected = False
            self._stopping_threads.add(self._thread)
            memory_transport.wake_consumers()
            self._thread.join()
            self._thread = self._worker = None
            memory_transport.Channel.queues.pop(self.app.main, None)

    def _has_pending_work(self) -> bool:
        if threading.current_thread() is not self._thread:
            return False
        return bool(self._stopping_threads or compat.has_pending_operations(self._worker.consumer))

    def _wake_on_acknowledgement(self) -> None:
        """Pool threads leave their acknowledgements for the worker's loop, which may be waiting for a message."""
        consumer = self._worker.consumer
        call_soon = consumer.call_soon

        def call_soon_and_wake(*args: Any, **options: Any) -> Any:
            try:
                return call_soon(*args, **options)
            finally:
                memory_transport.wake_consumers()

        consumer.call_soon = call_soon_and_wake


def _recover_previous_process(engine: Engine) -> None:
    """The previous process's messages are lost. If it was killed, its leases need not expire first."""
    resend_all(engine)
    for worker in engine.get_config().workers:
        pid = worker.name.removeprefix(_HOSTNAME_PREFIX)
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            LeaseManager(engine, worker.id, worker.name).unregister(has_crashed=True)
