"""The real engine, with simulated ports."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from celeryflow import durations
from celeryflow.api.context import Context
from celeryflow.api.flows import CeleryFlow
from celeryflow.api.run import Run
from celeryflow.domain.config import WorkerProfile
from celeryflow.domain.reports import FlowRow
from celeryflow.durations import Duration
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.flow_errors import expire_errors
from celeryflow.engine.core.isolation import CallFailed, InlineIsolator
from celeryflow.engine.effects import process_due_entries
from celeryflow.engine.execution.claim import ClaimRequest
from celeryflow.engine.execution.compat import hide_running_loop
from celeryflow.engine.execution.event_loop import call_blocking
from celeryflow.engine.execution.executor import TaskExecutor
from celeryflow.engine.maintenance import deadlines, events, queue_monitor
from celeryflow.engine.maintenance import scheduler as scheduling
from celeryflow.engine.maintenance.subscriptions import sync_subscriptions
from celeryflow.engine.runs import admission, keys
from celeryflow.engine.runs.conditions import fire_timers
from celeryflow.engine.runs.create import NewRun, make_period_runs
from celeryflow.errors import InvalidInput, NotFound
from celeryflow.model.code import FlowCode
from celeryflow.model.declarations import Named, get_name
from celeryflow.model.names import check_key, suggest_names
from celeryflow.periods import Timeline, When
from celeryflow.runtime import django
from celeryflow.runtime.local_ports import ProcessLocks
from celeryflow.store.database import Database
from celeryflow.testing import doubles
from celeryflow.testing.driver import SimulationDriver
from celeryflow.testing.ports import HeapDispatcher, ManualClock, NoTimers

_BATCH_SIZE = 1_000
_WORKER_ID = "simulation"


class Simulation:
    def __init__(self, app: CeleryFlow, foreign: CeleryFlow, now: float, database: Database) -> None:
        self._clock, self._broker = ManualClock(now), HeapDispatcher()
        locks = ProcessLocks(self._clock.now)
        self.engine = app.runtime.build_engine(database, self._broker, locks, self._clock, NoTimers())
        self._foreign = foreign.runtime.build_engine(database, self._broker, locks, self._clock, NoTimers())
        self._app, self._stubs = app, doubles.Stubs()
        self.engine.instruments = [*self.engine.instruments, self._stubs.substitute_body]

    @property
    def now(self) -> datetime:
        return self.engine.get_datetime()

    def drain(self, *, scheduler: bool = True) -> None:
        """Tick, then run everything that is ready."""
        call_blocking(partial(self._drain, scheduler))

    def advance(self, duration: Duration, *, scheduler: bool = True) -> None:
        """Let time pass: tick, fire timers and drain at each time that has something due."""
        end = self._clock.seconds + durations.parse_duration(duration, "The time to advance")
        self.drain(scheduler=scheduler)
        while self._clock.seconds < end:
            self._clock.seconds = min([end, *self._list_due_times(scheduler)])
            self.drain(scheduler=scheduler)

    def stub(
        self,
        node: Named | str,
        result: Any = None,
        *,
        raises: BaseException | type[BaseException] | None = None,
        call: Callable[[Context], object] | None = None,
        times: int | None = None,
    ) -> doubles.Stub:
        """Instead of running a node ("flow.node"), return `result`, raise, or `call` a function of the context.

        After `times` attempts the real node runs again.
        """
        if sum(given is not None for given in (result, raises, call)) > 1:
            raise InvalidInput("A stub takes one of result=, raises= and call=.")

        def run_stub(ctx: Context) -> object:
            if raises is not None:
                raise raises
            return call(ctx) if call else result

        stub = self._stubs[self._resolve_node(node)] = doubles.Stub(run_stub, times)
        return stub

    def stand_in(
        self,
        flow: Named | str,
        at: When,
        results: Mapping[Any, Any] | None = None,
        *,
        last: When | None = None,
        partition: Mapping[str, Any] | None = None,
        error: str | None = None,
    ) -> list[Run]:
        """Make runs succeed with these `results` by node, or fail with `error`, without running or needing anything.

        `at` is a key or a time; as in a backfill, a bare date is the whole day, and `last` extends the range.
        """
        name = get_name(flow)
        engine = self._foreign if name in self._foreign.catalog.names else self.engine
        if (code := engine.catalog.get_code(name)) is None:
            known = suggest_names(name, [*engine.catalog.names, *self._foreign.catalog.names])
            raise NotFound(f"There is no flow {name!r}. {known} Describe another app's with simulate(foreign=...).")
        requested = _list_runs_in_range(engine, code, at, last or at, partition or {})
        by_name = {get_name(node): result for node, result in (results or {}).items()}
        doubles.stand_in(engine, code, requested, by_name, error)
        return [Run(self._app.runtime, name, run.key) for run in requested]

    def set_up(self) -> None:
        for engine in (self._foreign, self.engine):
            engine.catalog.register(engine.catalog.list_codes())
        self._app.check()
        sync_subscriptions(self.engine)
        with engine.database.transaction() as tx:
            tx.system.register_worker(_WORKER_ID, _WORKER_ID, WorkerProfile(["*"], slots=1), 0, 1e18)
        queue_monitor.resend_all(engine)

    def tear_down(self) -> None:
        with self.engine.database.transaction() as tx:
            tx.system.delete_worker(_WORKER_ID)

    @hide_running_loop()  # an async test's loop would stop a node from running its own, or from using Django's ORM
    def _drain(self, scheduler: bool) -> None:
        while scheduler and scheduling.tick(self.engine):
            pass
        while self._run_messages() + self._sweep():
            pass
        expire_errors(self.engine)

    def _resolve_node(self, node: Named | str) -> tuple[str, str]:
        flows = self._app.runtime.declarations.values()
        nodes = {f"{flow.name}.{each.name}": (flow.name, each) for flow in flows for each in flow.nodes}
        for name, (flow, declared) in nodes.items():
            if node == name or getattr(node, "declaration", None) is declared:
                return flow, declared.name
        raise NotFound(
            f'There is no node {get_name(node)!r}. Give the node, or "flow.node". {suggest_names(node, nodes)}'
        )

    def _run_messages(self) -> int:
        count = 0
        while message := self._broker.pop_message():
            request = ClaimRequest(
                message.flow, message.node, message.run_id, message.lane, message.dispatch_id, _WORKER_ID
            )
            executor = TaskExecutor(self.engine, request)
            executor.execute()
            if executor.has_ended_chord_member:
                self._broker.end_chord_member(message)
            count += 1
        return count

    def _sweep(self) -> int:
        """Work precedes deadlines, so that a run which can finish at this instant is not late."""
        engine = self.engine
        self._app.runtime.driver.apply_committed_writes()
        admission.admit_if_any_parked(engine)
        if found := process_due_entries(engine, _BATCH_SIZE) + fire_timers(engine, _BATCH_SIZE) + self._run_messages():
            return found
        deadlines.report_all_uncreated(engine)
        return deadlines.report_late_runs(engine, _BATCH_SIZE) + events.deliver_events(engine, _BATCH_SIZE)

    def _list_due_times(self, scheduler: bool) -> Iterator[float]:
        engine, now = self.engine, self._clock.seconds
        times = [engine.database.outbox.get_next_due_time(now).first]
        names = [code.spec.name for code in scheduling.list_scheduled_flows(engine)]

        def add_schedule_times(row: FlowRow) -> None:
            timeline = engine.catalog.get_view(row.name).timeline
            if scheduler and timeline and (firing := next(timeline.iterate_firings(self.now), None)):
                times.append(firing[0].timestamp())
            if uncreated := deadlines.get_uncreated_deadline(engine, row):
                times.append(uncreated[0])

        for row in engine.reports.list_flows(names):
            with suppress(CallFailed):  # the tick and the deadline check report a calendar that raises
                InlineIsolator().call(row.name, partial(add_schedule_times, row))
        return (each for each in times if each is not None and each > now)


@contextmanager
def simulate(
    flows: CeleryFlow,
    now: When | None = None,
    database: str | None = None,
    *,
    foreign: Mapping[str, Mapping[str, Any]] | None = None,
) -> Iterator[Simulation]:
    """Run these flows on a fresh SQLite file, or on `database`, with no broker and no worker.

    A `now` without a zone is in the Celery app's. `foreign` gives the options of other apps' flows that these need,
    as in {"ledger": {"period": "5min", "nodes": ["balance"]}}; their runs come only from stand_in().
    """
    django.import_flows()
    with ExitStack() as stack:
        url = database or f"sqlite:///{Path(stack.enter_context(tempfile.TemporaryDirectory()), 'flows.db')}"
        store = Database(django.resolve_database_url(url), is_temporary=database is None)
        stack.callback(store.close)
        simulation = Simulation(
            flows,
            doubles.make_foreign_app(foreign or {}, flows),
            _parse_start_time(now, flows.runtime.timezone),
            store,
        )
        driver = SimulationDriver(simulation.drain, postpones_writes=not database)
        stack.enter_context(flows.runtime.use_engine(simulation.engine, driver))
        simulation.set_up()
        stack.callback(simulation.tear_down)
        yield simulation


def _list_runs_in_range(
    engine: Engine, code: FlowCode, first: When, last: When, partition: Mapping[str, Any]
) -> list[NewRun]:
    if (timeline := engine.catalog.get_view(code.spec.name).timeline) is None:
        return [NewRun(check_key(first))]
    found = [
        run
        for period in timeline.iterate_periods(*timeline.parse_range(first, last, engine.get_datetime()))
        for run in make_period_runs(period, keys.get_partitions(engine, code, period), None)
        if all(str(run.arguments.partition.get(name)) == str(value) for name, value in partition.items())
    ]
    if not found:
        detail = f" and the partition {dict(partition)}" if partition else ""
        raise InvalidInput(f"Flow {code.spec.name!r} has no run for {first}{detail}. Name a period that exists.")
    return found


def _parse_start_time(now: When | None, timezone: str) -> float:
    if now is None:
        return time.time()
    try:
        exact = datetime.fromisoformat(now) if isinstance(now, str) else now
    except ValueError:
        raise InvalidInput(f"now={now!r} is not a time such as '2027-01-02T10:00+08:00'.") from None
    minute = Timeline("minute", timezone).parse_period(exact, datetime.now(UTC)).start.timestamp()
    return minute + (exact.second + exact.microsecond / 1e6 if isinstance(exact, datetime) else 0)
