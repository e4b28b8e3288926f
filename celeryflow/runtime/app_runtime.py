"""The composition root: one app's flows and settings, and the engine that is built from them at first use."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial

from celery import Celery

from celeryflow.domain.placement import Placement
from celeryflow.engine import effects
from celeryflow.engine.core.catalog import Catalog
from celeryflow.engine.core.handlers import EventHandler
from celeryflow.engine.core.isolation import InlineIsolator, Isolator, ThreadIsolator
from celeryflow.engine.core.ports import Clock, Dispatcher, Locks, Timers
from celeryflow.engine.execution import log_capture
from celeryflow.engine.execution.attempt import Attempt, ExecutionEngine
from celeryflow.errors import ConfigurationError, DefinitionError, InvalidState
from celeryflow.model.build import build_flow
from celeryflow.model.code import FlowCode
from celeryflow.model.declarations import FlowDeclaration, NodeDeclaration
from celeryflow.runtime import django, hooks, redirected_output, routing, tasks, tracing
from celeryflow.runtime.dispatch import CeleryDispatcher
from celeryflow.runtime.driver import EngineDriver
from celeryflow.runtime.local_ports import DatabaseClock, ProcessLocks, SystemClock, ThreadTimers
from celeryflow.runtime.locks import RedisLocks
from celeryflow.runtime.redis_connection import RedisConnection
from celeryflow.runtime.soft_limits import interrupt_after
from celeryflow.settings import EMBEDDED_DATABASE, Settings
from celeryflow.store.database import Database
lazy from celeryflow.runtime.chord_backend import CountingBackend
lazy from celeryflow.runtime.embedded import EmbeddedWorker


class AppRuntime:
    def __init__(
        self,
        app: Celery | None,
        database: str | None,
        redis: str | None,
        settings: Settings,
        placement: Placement,
        make_context: Callable[[Attempt], object],
    ) -> None:
        self.app, self.settings = app, settings
        self._database, self._redis, self._placement, self._make_context = database, redis, placement, make_context
        self.declarations: dict[str, FlowDeclaration] = {}
        self.handlers: dict[str, EventHandler] = {}
        self.worker_id = "unknown"
        self.is_embedded, self.hosts_worker = app is None, True
        self.driver, self._is_engine_replaced = EngineDriver(), False
        self._duplicate_names: set[str] = set()
        self._codes: dict[str, FlowCode] = {}
        self._engine: ExecutionEngine | None = None
        self._engine_lock = threading.RLock()
        if app is not None:
            if any(step.__name__ == "CeleryFlowStep" for step in app.steps["worker"] if isinstance(step, type)):
                raise ConfigurationError("This Celery app has a CeleryFlow already. Add all flows to that one.")
            hooks.attach_to_app(app, self, settings.tick)

    def declare_flow(self, declaration: FlowDeclaration) -> None:
        if self.declarations.setdefault(declaration.name, declaration) is not declaration:
            self._duplicate_names.add(declaration.name)
            self._codes.pop(declaration.name, None)

    def declare_node(self, flow: FlowDeclaration, node: NodeDeclaration) -> None:
        flow.nodes.append(node)
        self.invalidate_code(flow.name)
        for app in filter(None, (self.app, self.embedded.app if "embedded" in vars(self) else None)):
            tasks.register_node(app, self, flow.name, node.name, sharded=node.sharded)

    def invalidate_code(self, flow: str) -> None:
        self._codes.pop(flow, None)
        vars(self).pop("top_priority", None)

    def get_code(self, name: str) -> FlowCode:
        try:
            return self._codes[name]
        except KeyError:
            if name in self._duplicate_names:
                raise DefinitionError(f"Two flows are named {name!r}. Rename one.") from None
        return self._codes.setdefault(name, build_flow(self.declarations[name], self))

    def check_tasks(self) -> None:
        for flow in self.declarations.values():
            for node in self.get_code(flow.name).spec.nodes if self.app else ():
                if not hasattr(self.app and self.app.tasks[f"{flow.name}.{node}"], "celeryflow_flow"):
                    raise DefinitionError(
                        f"The app has another task named '{flow.name}.{node}'. Rename it or the node."
                    )

    @property
    def timezone(self) -> str:
        return str(self.app.timezone) if self.app else "UTC"

    def get_task_queue(self, task_name: str) -> str:
        return routing.get_default_queue_name(self.app, task_name) if self.app else "celery"

    @cached_property
    def top_priority(self) -> int:
        flows = self.declarations.values()
        options = [flow.options for flow in flows] + [node.options for flow in flows for node in flow.nodes]
        declared = (each.get("priority") for each in options)
        return max((priority for priority in declared if isinstance(priority, int)), default=0)

    @property
    def engine(self) -> ExecutionEngine:
        self.driver.apply_committed_writes()
        if self._engine is None:
            with self._engine_lock:
                self._engine = self._engine or self._connect()
        return self._engine

    @cached_property
    def dispatcher(self) -> CeleryDispatcher:
        if self.is_embedded:
            return self.embedded.dispatcher
        connection = self.redis_connection
        return CeleryDispatcher(self.app, lambda app: CountingBackend(app, connection), lambda: self.top_priority)

    @property
    def database_url(self) -> str:
        url = self._database or _get_setting("CELERYFLOW_DATABASE")
        if self.is_embedded:  # never the database of a real cluster, whose work this worker would take
            return url if url and url.startswith("sqlite") else EMBEDDED_DATABASE
        if not url:
            raise ConfigurationError(
                "celeryflow has no database. Pass database='postgresql://...' to CeleryFlow or set "
                "CELERYFLOW_DATABASE. To try it without servers, use `celeryflow dev` or --embedded."
            )
        return django.resolve_database_url(url)

    @cached_property
    def redis_connection(self) -> RedisConnection:
        assert self.app
        return RedisConnection(self.app, self._redis or _get_setting("CELERYFLOW_REDIS"))

    def use_database(self, url: str) -> None:
        self.close()
        self._database = url

    def embed(self, database: str | None, *, hosts_worker: bool) -> None:
        if database is not None and not database.startswith("sqlite"):
            raise ConfigurationError("Embedded mode keeps its runs in SQLite. Give a URL such as sqlite:///flows.db.")
        if self._engine is not None and not (self.is_embedded and database is None):
            self.close()
        vars(self).pop("dispatcher", None)
        self.is_embedded, self.hosts_worker, self._database = True, hosts_worker, database or self._database

    @cached_property
    def embedded(self) -> EmbeddedWorker:
        worker = EmbeddedWorker(self.app, lambda: self.top_priority)
        hooks.attach_to_app(worker.app, self, self.settings.tick)
        for flow in self.declarations.values():
            for node in flow.nodes:
                tasks.register_node(worker.app, self, flow.name, node.name, sharded=node.sharded)
        return worker

    def get_started_engine(self) -> ExecutionEngine:
        """For a call that creates or awaits work. In embedded mode, the first such call starts the worker."""
        engine = self.engine
        if self.is_embedded and self.hosts_worker and not engine.dispatcher.connected:
            self.embedded.start(engine)
        return engine

    def build_engine(
        self,
        database: Database,
        dispatcher: Dispatcher,
        locks: Locks,
        clock: Clock,
        timers: Timers,
        isolator: Isolator | None = None,
    ) -> ExecutionEngine:
        log_capture.install_hook()
        redirected_output.install_line_buffering()
        return ExecutionEngine(
            database=database,
            catalog=Catalog(database, clock, self.declarations.keys(), self.get_code, isolator or InlineIsolator()),
            dispatcher=dispatcher,
            locks=locks,
            clock=clock,
            timers=timers,
            settings=self.settings,
            placement=self._placement,
            handlers=self.handlers,
            publish_before_commit=effects.publish_before_commit,
            post_commit_hooks=[effects.run_post_commit_work, tracing.trace_ended_runs],
            make_context=self._make_context,
            instruments=[log_capture.LogCapture, tracing.trace_attempt],
        )

    @contextmanager
    def use_engine(self, engine: ExecutionEngine, driver: EngineDriver) -> Iterator[None]:
        if self._is_engine_replaced:
            raise InvalidState("These flows are being simulated already. Leave that simulation first.")
        previous = self._engine, self.driver
        self._engine, self.driver, self._is_engine_replaced = engine, driver, True
        try:
            yield
        finally:
            (self._engine, self.driver), self._is_engine_replaced = previous, False

    def close(self) -> None:
        if "embedded" in vars(self):
            self.embedded.stop()
        if "dispatcher" in vars(self):
            self.dispatcher.close()
        engine, self._engine = self._engine, None
        if engine is not None:
            engine.database.close()

    def _connect(self) -> ExecutionEngine:
        database = Database(self.database_url)
        clock = SystemClock() if database.is_sqlite else DatabaseClock(lambda: database.server.get_time().one)
        isolator, timers = ThreadIsolator(self.settings.lease, django.recycle_connections), ThreadTimers()
        if self.is_embedded:
            return self.build_engine(database, self.dispatcher, ProcessLocks(clock.now), clock, timers, isolator)
        redis = RedisLocks(self.redis_connection)
        engine = self.build_engine(database, self.dispatcher, redis, clock, timers, isolator)
        engine.notifier, engine.interrupt_after = redis, partial(interrupt_after, timers)
        return engine


def _get_setting(name: str) -> str | None:
    return os.environ.get(name) or django.get_setting(name)
