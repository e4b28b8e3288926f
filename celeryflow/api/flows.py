"""CeleryFlow: the flows of one Celery app."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, Unpack

from celery import Celery

from celeryflow import durations
from celeryflow.api.actor import resolve_actor
from celeryflow.api.capacity import CapacityControls
from celeryflow.api.context import Context
from celeryflow.api.flow import Flow
from celeryflow.api.run import Run
from celeryflow.api.search import RunSearch
from celeryflow.domain.config import ALL_FLOWS
from celeryflow.domain.placement import Placement, least_loaded
from celeryflow.durations import Duration
from celeryflow.engine.core.catalog import check_needs
from celeryflow.engine.core.handlers import EventHandler, build_delivery_kind
from celeryflow.engine.diagnostics.search import build_run_filter
from celeryflow.engine.execution.callbacks import make_flow_callbacks_synchronous, make_synchronous
from celeryflow.engine.maintenance.events import EVENTS, EventRecord
from celeryflow.engine.maintenance.retention import prune_runs
from celeryflow.engine.operations import config
from celeryflow.engine.operations.backfill import cancel_backfill
from celeryflow.errors import ConfigurationError, DefinitionError, NotFound, Unavailable
from celeryflow.model.declarations import FlowDeclaration, FlowOptions
from celeryflow.model.names import check_name, suggest_names
from celeryflow.model.specs import FlowSpec
from celeryflow.periods import When
from celeryflow.runtime import django
from celeryflow.runtime.app_runtime import AppRuntime
from celeryflow.settings import DEFAULT_MAX_VALUE_SIZE, Settings
from celeryflow.states import RunState


@dataclass(frozen=True)
class Event(EventRecord):
    """A handler's argument. `run` is None where the event is about no run, or about one that was never created."""

    run: Run | None = field(default=None, compare=False)

    def __str__(self) -> str:
        subject = f"{self.flow}/{self.key}" if self.key and not self.cause else None
        return " ".join(filter(None, [f"{self.name}:", subject, self.message]))


class CeleryFlow(CapacityControls):
    def __init__(
        self,
        app: Celery | None = None,
        database: str | None = None,
        redis: str | None = None,
        *,
        lease: Duration = "30s",
        tick: Duration = "5s",
        keep: Duration | None = None,
        max_value_size: int = DEFAULT_MAX_VALUE_SIZE,
        limits: Mapping[str, int] | None = None,
        site_fallbacks: Mapping[str, str] | None = None,
        placement: Placement = least_loaded,
    ) -> None:
        """Without an app, flows run embedded: on a SQLite file, with a worker inside this process.

        `limits` are initial sizes; a size that was set at run time takes precedence.
        """
        if app is not None and not isinstance(app, Celery):
            raise ConfigurationError(f"CeleryFlow's first argument is your Celery app; got a {type(app).__name__}.")
        if app is None and database and not database.startswith("sqlite"):
            raise ConfigurationError(
                "Without a Celery app, flows run embedded on SQLite. Pass the app, to use PostgreSQL."
            )
        settings = Settings(
            lease=_parse_min_duration(lease, "lease", 1.0),
            tick=_parse_min_duration(tick, "tick", 0.05),
            keep=None if keep is None else _parse_min_duration(keep, "keep", 1.0),
            max_value_size=max_value_size,
            limits={
                check_name(name, "a limit"): int(config.check_size(size, 0)) for name, size in (limits or {}).items()
            },
            site_fallbacks={
                check_name(a, "a site"): check_name(b, "a site") for a, b in (site_fallbacks or {}).items()
            },
        )
        if type(max_value_size) is not int or not 0 < max_value_size <= 256 << 20:
            raise ConfigurationError(f"max_value_size is a number of bytes, up to 256 MiB; got {max_value_size!r}.")
        if not callable(placement):
            raise ConfigurationError(f"placement is a function, such as celeryflow.best_fit; got {placement!r}.")
        placement = make_synchronous(placement)
        self._flows: dict[str, Flow] = {}
        self.runtime = AppRuntime(
            app, database, redis, settings, placement, lambda attempt: Context(self.runtime, attempt)
        )
        if app is not None:
            app.celeryflow = self  # how the command line and Flower find the flows

    @property
    def app(self) -> Celery | None:
        return self.runtime.app

    def flow(self, name: str, **options: Unpack[FlowOptions]) -> Flow:
        """Declare a flow. It is checked by check(), or at its first use."""
        declaration = FlowDeclaration(name, make_flow_callbacks_synchronous(options))
        self.runtime.declare_flow(declaration)
        flow = Flow(self.runtime, declaration, self.flow)
        self._flows.setdefault(name, flow)
        return flow

    def __getitem__(self, name: str) -> Flow:
        if name not in self._flows:
            raise NotFound(f"There is no flow {name!r}. {suggest_names(name, self._flows)}")
        return self._flows[name]

    def __iter__(self) -> Iterator[Flow]:
        return iter(self._flows.values())

    def __contains__(self, name: object) -> bool:
        return name in self._flows

    def check(self) -> None:
        """Raise DefinitionError for anything that cannot work. Only needs on another app's flows use the database."""
        self.runtime.check_tasks()
        check_needs([flow.code.spec for flow in self], self._get_spec)

    def on[Handler: Callable[[Event], object]](
        self, event: str, *, timeout: Duration = "60s"
    ) -> Callable[[Handler], Handler]:
        """Call a handler at least once for each such event. If it raises or exceeds `timeout`, it is retried."""
        if event not in EVENTS:
            raise DefinitionError(f"There is no event {event!r}. {suggest_names(event, EVENTS)}")
        timeout_seconds = _parse_min_duration(timeout, "timeout", 0.05)

        def register(handler: Handler) -> Handler:
            def deliver(record: EventRecord) -> object:
                with django.recycle_connections():
                    return handler(Event(**vars(record), run=self._find_run(record)))

            handlers = self.runtime.handlers
            handlers[build_delivery_kind(event, handler, handlers)] = EventHandler(event, deliver, timeout_seconds)
            return handler

        return register

    def search(
        self,
        flow: Flow | str | None = None,
        state: RunState | str | None = None,
        key: str | None = None,
        error: str | None = None,
        ended_after: When | None = None,
        ended_before: When | None = None,
        partition: Mapping[str, Any] | None = None,
        *,
        first: When | None = None,
        last: When | None = None,
        backfill: str | None = None,
    ) -> RunSearch:
        """Return the runs of `flow`, or of all this app's flows, that match every filter, newest first.

        `key` is a prefix and `error` a substring. `state` may also be "stale" or "active". `first` and `last` are an
        inclusive range of the periods of `flow`, and `backfill` is a backfill's id.
        """
        run_filter = build_run_filter(
            self.runtime.engine,
            self.runtime.timezone,
            flow=flow.name if isinstance(flow, Flow) else flow,
            state=state,
            key=key,
            error=error,
            ended_after=ended_after,
            ended_before=ended_before,
            partition=partition,
            first=first,
            last=last,
            backfill=backfill,
        )
        return RunSearch(self.runtime, run_filter)

    def pause(self, *, by: str | None = None) -> None:
        """Pause every flow on this database: runs are still created, but no node starts."""
        config.set_setting(self.runtime.engine, "pause", ALL_FLOWS, "paused", resolve_actor(by), "pause")

    def resume(self, *, by: str | None = None) -> None:
        """Undo pause(). A flow that was paused by itself stays paused."""
        config.set_setting(self.runtime.get_started_engine(), "pause", ALL_FLOWS, None, resolve_actor(by), "resume")

    def cancel_backfill(self, backfill_id: str, *, by: str | None = None) -> int:
        return cancel_backfill(self.runtime.engine, backfill_id, resolve_actor(by))

    def prune(self, keep: Duration | None = None, *, flow: str | None = None, dry_run: bool = False) -> dict[str, int]:
        """Reduce runs that ended longer ago than `keep` to tombstones. Return their number by flow."""
        max_age = None if keep is None else durations.parse_duration(keep, "keep")
        codes = [each.code for each in (self if flow is None else [self[flow]])]
        ages = {
            code.spec.name: code.keep or self.runtime.settings.keep if max_age is None else max_age for code in codes
        }
        if all(age is None for age in ages.values()):
            raise ConfigurationError(
                "Specify how long to keep runs, such as keep='90d', here or on CeleryFlow or the flow."
            )
        return {
            code.spec.name: sum(prune_runs(self.runtime.engine, code, age, dry_run=dry_run))
            for code in codes
            if (age := ages[code.spec.name]) is not None
        }

    def embed(self, database: str | None = None, *, hosts_worker: bool = True) -> Self:
        """Switch to embedded mode. Without `hosts_worker`, work is left to another process, such as `dev`."""
        self.runtime.embed(database, hosts_worker=hosts_worker)
        return self

    def close(self) -> None:
        """Stop the embedded worker, if there is one, and close all connections."""
        self.runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def _get_spec(self, name: str) -> FlowSpec:
        if name in self._flows:
            return self._flows[name].code.spec
        try:
            return self.runtime.engine.catalog.get_view(name).spec
        except (ConfigurationError, Unavailable) as error:
            raise NotFound(f"This app has no flow {name!r}. {suggest_names(name, self._flows)} {error}") from None

    def _find_run(self, record: EventRecord) -> Run | None:
        flow, key = record.flow, record.key
        exists = key and self.runtime.engine.inspection.get_stored_state(flow, key).first
        return Run(self.runtime, flow, key) if key and exists else None


def _parse_min_duration(duration: Duration, name: str, minimum: float) -> float:
    seconds = durations.parse_duration(duration, name)
    if seconds < minimum:
        raise ConfigurationError(f"{name} must be at least {durations.format_duration(minimum)}; got {duration!r}.")
    return seconds
