"""A flow: its nodes are declared on it, and its runs are started and found through it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Unpack, overload

from celeryflow.api.actor import resolve_actor
from celeryflow.api.backfill import Backfill
from celeryflow.api.node import Node, Split
from celeryflow.api.run import Run
from celeryflow.api.status import HistoryEntry
from celeryflow.domain.reports import RunSummary
from celeryflow.engine.diagnostics.search import parse_period_range
from celeryflow.engine.execution.callbacks import make_synchronous
from celeryflow.engine.operations import config
from celeryflow.engine.operations.backfill import ProgressCallback, create_backfill
from celeryflow.engine.runs import keys
from celeryflow.engine.runs.conditions import make_notification, send_notification
from celeryflow.engine.runs.create import StartRequest, start_runs
from celeryflow.engine.runs.params import encode_params, to_mapping
from celeryflow.errors import InvalidInput
from celeryflow.model.code import FlowCode
from celeryflow.model.declarations import FlowDeclaration, NodeDeclaration, NodeOptions, SplitOptions
from celeryflow.model.names import suggest_names
from celeryflow.periods import When
from celeryflow.runtime.app_runtime import AppRuntime
from celeryflow.states import RunState
lazy from celeryflow.engine.diagnostics.plan import PlannedRun, plan_runs

_PAGE_SIZE = 1_000
_START_ARGUMENTS = StartRequest._fields


class Flow:
    def __init__(self, runtime: AppRuntime, declaration: FlowDeclaration, declare_flow: Callable[..., Flow]) -> None:
        self._runtime, self._declaration, self._declare_flow = runtime, declaration, declare_flow

    @property
    def name(self) -> str:
        return self._declaration.name

    @property
    def code(self) -> FlowCode:
        """The checked definition."""
        return self._runtime.get_code(self.name)

    @overload
    def node[**P, R](self, function: Callable[P, R], /, **options: Unpack[NodeOptions]) -> Node[P, R]: ...
    @overload
    def node[**P, R](self, /, **options: Unpack[NodeOptions]) -> Callable[[Callable[P, R]], Node[P, R]]: ...
    def node(self, function: Callable[..., Any] | None = None, /, **options: Unpack[NodeOptions]) -> Any:
        """Make a function a node. A parameter named like another node receives that node's result."""
        declare = partial(self._declare_node, Node, options)
        return declare if function is None else declare(function)

    @overload
    def split[**P, R](self, function: Callable[P, R], /, **options: Unpack[SplitOptions]) -> Split[P, R]: ...
    @overload
    def split[**P, R](self, /, **options: Unpack[SplitOptions]) -> Callable[[Callable[P, R]], Split[P, R]]: ...
    def split(self, function: Callable[..., Any] | None = None, /, **options: Unpack[SplitOptions]) -> Any:
        """Make a function that yields items a sharded node. Give it a @shard, and perhaps a @merge."""
        declare = partial(self._declare_node, Split, options)
        return declare if function is None else declare(function)

    def start(
        self,
        at: When | None = None,
        *,
        key: str | None = None,
        params: object = None,
        partition: Mapping[str, Any] | None = None,
        needs: Mapping[Any, Any] | None = None,
        connection: object = None,
        immediate: bool = False,
    ) -> Run:
        """The run for this period or key, created now unless it exists.

        With `connection` it joins that SQLAlchemy or Django transaction, and happens only if that commits.
        With covers="previous", the default period is the latest that is due, and a period that has not closed waits
        until it is due, unless `immediate`.
        """
        return self._start_runs([StartRequest(at, key, params, partition, needs, immediate)], connection)[0]

    def start_many(self, starts: Iterable[Mapping[str, Any]], *, connection: object = None) -> list[Run]:
        """Each entry holds the arguments of one start(). They all happen, in one transaction, or none does."""
        return self._start_runs([_parse_start_request(each) for each in starts], connection)

    def get(self, key: When, *, partition: Mapping[str, Any] | None = None) -> Run | None:
        """The run with this key, or for the period that holds this time."""
        engine = self._runtime.engine
        key = keys.resolve_key(engine.catalog.get_view(self.name), key, engine.get_datetime(), partition)
        exists = engine.inspection.get_stored_state(self.name, key).first
        return Run(self._runtime, self.name, key) if exists else None

    def runs(
        self,
        state: RunState | str | None = None,
        *,
        first: When | None = None,
        last: When | None = None,
        partition: Mapping[str, Any] | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[Run]:
        """Oldest period first. `state` may also be "stale"; `first` and `last` are inclusive."""
        found = self.summaries(
            state, first=first, last=last, partition=partition, limit=limit, newest_first=newest_first
        )
        return [Run(self._runtime, self.name, each.key) for each in found]

    def summaries(
        self,
        state: RunState | str | None = None,
        *,
        first: When | None = None,
        last: When | None = None,
        partition: Mapping[str, Any] | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> Iterator[RunSummary]:
        """Like runs(), as rows read in bulk: for listings."""
        engine = self._runtime.engine
        if state not in (None, *RunState, "stale", "active"):
            raise InvalidInput(f"No run has the state {state!r}. {suggest_names(state, [*RunState, 'stale'])}")
        partition_filter = keys.make_partition_filter(self.code.spec, partition)
        suffix = "/".join(partition_filter.split("/")[:2])  # the query matches only the first dimension
        start, end = parse_period_range(self.code.timeline, first, last, engine.get_datetime())
        list_runs = partial(engine.reports.list_runs, state=state, start=start, end=end, suffix=suffix)
        after, remaining_count = None, sys.maxsize if limit is None else limit
        while (page_size := min(remaining_count, _PAGE_SIZE)) > 0:
            page: list[RunSummary] = list_runs(self.name, page_size, newest_first=newest_first, after=after).rows
            matching = [row for row in page if keys.matches_partition(row.key, partition_filter)]
            yield from matching
            if len(page) < page_size:
                return
            after, remaining_count = (page[-1].sort_time, page[-1].id), remaining_count - len(matching)

    def plan(self, count: int = 10, *, after: When | None = None) -> list[PlannedRun]:
        """The runs of the next `count` periods that are due from now, or from `after`, and the keys each will need."""
        return plan_runs(self._runtime.engine, self.code, count, after)

    def backfill(
        self,
        first: When,
        last: When | None = None,
        upstream: bool = False,
        dry_run: bool = False,
        *,
        partition: Mapping[str, Any] | None = None,
        params: object = None,
        by: str | None = None,
        progress: ProgressCallback = lambda done, total: None,
        began: Callable[[str], object] = lambda backfill_id: None,
    ) -> Backfill:
        """Create the runs from `first` to `last`, inclusive, below live work in priority.

        `upstream` also creates the missing runs that they need. `partition` creates only the runs with those values,
        also in periods that were listed before those values existed. `params` apply to this flow's new runs.
        `progress` receives the completed and total period counts; `began` receives the backfill's id before any run
        is created.
        """
        engine = self._runtime.engine if dry_run else self._runtime.get_started_engine()
        result = create_backfill(
            engine,
            self.code,
            first,
            first if last is None else last,
            resolve_actor(by),
            partition=partition,
            params=params,
            upstream=upstream,
            dry_run=dry_run,
            on_progress=make_synchronous(progress),
            on_start=make_synchronous(began),
        )
        return Backfill(self._runtime, result)

    def notify(
        self, key: When, name: str, payload: Any = None, *, connection: object = None, by: str | None = None
    ) -> None:
        """Send a notification to a run, which need not be waiting or even exist yet. A later one replaces it."""
        engine = self._runtime.get_started_engine()
        notification = make_notification(engine, self.name, key, name, payload)
        self._runtime.driver.write(
            engine, partial(send_notification, engine, notification, resolve_actor(by)), connection
        )

    def set_params(self, params: object = None, /, *, by: str | None = None, **more: Any) -> None:
        """Replace the params of future runs. Those passed to start() take precedence."""
        engine = self._runtime.engine
        merged = to_mapping(self.name, {} if params is None else params) | more
        text = encode_params(self.code, merged, engine.settings.max_value_size, partial=True)
        config.set_setting(engine, "params", self.name, text, resolve_actor(by), "set params")

    def pause(self, *, by: str | None = None) -> None:
        """Runs are still created and running nodes finish, but no node starts."""
        config.set_setting(self._runtime.engine, "pause", self.name, "paused", resolve_actor(by), "pause")

    def resume(self, *, by: str | None = None) -> None:
        config.set_setting(self._runtime.get_started_engine(), "pause", self.name, None, resolve_actor(by), "resume")

    @property
    def paused(self) -> bool:
        return self._runtime.engine.get_config().is_paused(self.name)

    def history(self, limit: int = 100) -> list[HistoryEntry]:
        """Operators' latest actions on this flow and on the whole installation, oldest first."""
        records = self._runtime.engine.reports.get_flow_history(self.name, limit).rows
        return [HistoryEntry.from_record(record) for record in reversed(records)]

    def __repr__(self) -> str:
        return f"<Flow {self.name}>"

    def _declare_node(
        self, kind: type[Node[..., Any]], options: Mapping[str, Any], function: Callable[..., Any]
    ) -> Any:
        options = dict(options)
        if isinstance(options.get("after"), Iterator):
            options["after"] = list(options["after"])
        name = options.get("name") or getattr(function, "__name__", repr(function))
        declaration = NodeDeclaration(name, function, options, sharded=kind is Split)
        self._runtime.declare_node(self._declaration, declaration)
        return kind(function, declaration, partial(self._runtime.invalidate_code, self.name))

    def _start_runs(self, requests: Sequence[StartRequest], connection: object) -> list[Run]:
        engine = self._runtime.get_started_engine()
        start = partial(start_runs, engine, self.code)

        def start_with_same_keys(started: list[tuple[str, bool]]) -> None:
            start([each._replace(at=None, key=key) for each, (key, _) in zip(requests, started, strict=True)])

        started = self._runtime.driver.write(engine, partial(start, requests), connection, start_with_same_keys)
        return [Run(self._runtime, self.name, key, is_new) for key, is_new in started]


def declare_companion(flow: Flow, name: str) -> Flow:
    """For recipes: declare another flow in the app of `flow`, with the same `keep`."""
    return flow._declare_flow(name, keep=flow._declaration.options.get("keep"))


def _parse_start_request(arguments: Mapping[str, Any]) -> StartRequest:
    if not isinstance(arguments, Mapping):
        raise InvalidInput(f"start_many() takes dicts such as {{'key': 'order-17'}}; got {arguments!r:.80}.")
    for name in arguments:
        if name not in _START_ARGUMENTS:
            raise InvalidInput(f"start() has no argument {name!r}. {suggest_names(name, _START_ARGUMENTS)}")
    return StartRequest(**arguments)
