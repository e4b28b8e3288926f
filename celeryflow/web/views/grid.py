"""A page of one flow: its periods or runs as columns, and its nodes or partitions as rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from functools import cache
from itertools import islice

from celeryflow.api.flows import CeleryFlow
from celeryflow.api.run import Run
from celeryflow.domain.reports import RunSummary
from celeryflow.domain.search import FoundRun, RunFilter, RunPosition
from celeryflow.domain.state import UNBOUNDED_TIME, HistoryRecord
from celeryflow.engine.diagnostics.search import count_runs, list_runs
from celeryflow.engine.runs.keys import make_partition_filter, matches_partition
from celeryflow.engine.runs.partitions import select_suffixes
from celeryflow.errors import InvalidInput
from celeryflow.model.names import format_partition_suffix, suggest_names
from celeryflow.periods import Period, Timeline
from celeryflow.states import RunState
from celeryflow.web.views import JsonObject, Offset
from celeryflow.web.views.flows import describe_flow, get_display_state
from celeryflow.web.views.periods import get_absent_state, list_periods
from celeryflow.web.views.search import parse_partition

_ROWS_PER_PAGE = 50
_ACTIONS_PER_PAGE = 10
_MAX_COLUMNS = 200
_STATES = [*RunState, "stale", "missing"]
_MAX_SCANNED_KEYS = 2_000  # for one page of missing runs
_MAX_CAUSES = 5
_PUBLIC_NODE_STATES = {"parked": "waiting", "sharding": "running"}


def get_grid(
    app: CeleryFlow,
    flow: str,
    *,
    state: str | None = None,
    partition: str | None = None,
    first: str | None = None,
    last: str | None = None,
    before: str | None = None,
    limit: int = 48,
    row: int = 0,
    actions_offset: Offset = 0,
) -> JsonObject:
    """`before` is the previous page's `older`, and `row` is the index of the first node or partition."""
    if state is not None and state not in _STATES:
        raise InvalidInput(f"No run has the state {state!r}. {suggest_names(state, _STATES)}")
    if not 1 <= limit <= _MAX_COLUMNS or row < 0:
        raise InvalidInput(f"limit must be from 1 to {_MAX_COLUMNS}, and row must not be negative.")
    builder = _GridBuilder(app, flow, partition, limit, row)
    builder.set_bounds(first, last, before)
    reports = app.runtime.engine.reports
    return {
        "flow": describe_flow(app, flow),
        **builder.build(state),
        "run_count": None if state == "missing" else count_runs(app.runtime.engine, builder.make_filter(state)),
        "oldest_unfinished": _explain_oldest_unfinished(app, flow),
        "backfills": [
            {"id": backfill_id, "unfinished": run_count}
            | next(map(_describe_action, reports.find_backfill_records(backfill_id)), {})
            for backfill_id, run_count in reports.count_active_by_backfill(flow)
        ],
        "actions": list(map(_describe_action, reports.get_flow_history(flow, _ACTIONS_PER_PAGE, actions_offset))),
        "actions_total": reports.count_flow_history(flow).one,
    }


def _describe_action(record: HistoryRecord) -> JsonObject:
    return {"what": record.what, "at": record.at, "detail": record.detail, "by": record.actor, "flow": record.flow}


def _explain_oldest_unfinished(app: CeleryFlow, flow: str) -> JsonObject | None:
    """Return None unless it is blocked."""
    oldest = app.runtime.engine.reports.list_runs(flow, 1, state="active", newest_first=False).first
    if oldest is None:
        return None
    causes = [asdict(cause) for cause in Run(app.runtime, flow, oldest.key).why() if not cause.is_progress]
    return {"key": oldest.key, "causes": causes[:_MAX_CAUSES], "total": len(causes)} if causes else None


class _GridBuilder:
    def __init__(self, app: CeleryFlow, flow: str, partition: str | None, limit: int, row: int) -> None:
        self._engine, self._flow, self._limit, self._row = app.runtime.engine, flow, limit, row
        self._reports, self._view = self._engine.reports, self._engine.catalog.get_view(flow)
        self._start: float | None = None
        self._end: float | None = None
        self._cursor = UNBOUNDED_TIME, 0
        spec, requested = self._view.spec, parse_partition(partition) if partition else {}
        make_partition_filter(spec, requested)  # rejects an unknown name
        for name, values in spec.partitions:
            if values is not None and name in requested and requested[name] not in map(str, values):
                suggestion = suggest_names(requested[name], map(str, values))
                raise InvalidInput(f"The partition {name!r} has no value {requested[name]!r:.80}. {suggestion}")
        self._pairs = {n: format_partition_suffix({n: requested[n]}) for n in spec.partition_names if n in requested}
        self._partition_filter = "".join(self._pairs.values())

    def set_bounds(self, first: str | None, last: str | None, before: str | None) -> None:
        timeline, now = self._view.timeline, self._engine.get_datetime()
        if timeline:
            self._start = timeline.parse_period(first, now).start.timestamp() if first else None
            self._end = timeline.parse_range(first or last, last, now)[1].timestamp() if last else None
        elif first or last:  # such runs are sorted by their creation time
            days = Timeline("day", "UTC")
            self._start = days.parse_range(first, first, now)[0].timestamp() if first else None
            self._end = days.parse_range(first or last, last, now)[1].timestamp() if last else None
        if before:
            try:
                sort_time, _, run_id = before.partition("_")
                self._cursor = float(sort_time), int(run_id)
                if not (0 <= self._cursor[1] < 1 << 62 and -3e9 < self._cursor[0] < 2e11):
                    raise ValueError
            except ValueError:
                raise InvalidInput(f"before={before!r:.40} is not the `older` of an earlier page.") from None

    def build(self, state: str | None) -> JsonObject:
        if state == "missing":
            return self._build_node_grid(*self._find_missing() if self._view.timeline else ([], None))
        if state or self._view.timeline is None:
            return self._build_node_grid(*self._list_runs(state))
        periods = self._list_periods(self._limit + 1)
        older = _format_cursor(periods[-2]) if len(periods) > self._limit else None
        periods = periods[: self._limit]
        if len(self._pairs) < len(self._view.spec.partitions):
            return self._build_partition_grid(periods, older)
        cells = self._get_cells([(period, self._partition_filter) for period in periods])
        if self._view.spec.partitions:
            # A period lacks the run if it lists the value, or if it lists none yet and another period has the value.
            list_suffixes = self._load_suffixes(periods)
            if any(map(list_suffixes, periods)):
                list_suffixes = self._load_suffixes(periods, [self._partition_filter])
            cells = [cell for cell, period in zip(cells, periods, strict=True) if "id" in cell or list_suffixes(period)]
        return self._build_node_grid(cells, older)

    def _list_periods(self, limit: int) -> list[Period]:
        end = min(self._cursor[0], UNBOUNDED_TIME if self._end is None else self._end)
        return list_periods(
            self._engine, self._view, limit, start=self._start, end=None if end == UNBOUNDED_TIME else end
        )

    def make_filter(self, state: str | None) -> RunFilter:
        return RunFilter(
            (self._flow,),
            state,
            min_sort_time=-UNBOUNDED_TIME if self._start is None else self._start,
            max_sort_time=UNBOUNDED_TIME if self._end is None else self._end,
            partition_suffix=self._partition_filter,
        )

    def _list_runs(self, state: str | None) -> tuple[list[JsonObject], str | None]:
        runs = list_runs(self._engine, self.make_filter(state), self._limit + 1, after=RunPosition(*self._cursor))
        older = f"{runs[-2].sort_time!r}_{runs[-2].id}" if len(runs) > self._limit else None
        return [_describe_run(run) for run in runs[: self._limit]], older

    def _find_missing(self) -> tuple[list[JsonObject], str | None]:
        periods = self._list_periods(_MAX_SCANNED_KEYS // 2 + 1)
        # A period whose dynamic partitions were never computed is missing as a whole.
        iterate_suffixes = self._load_suffixes(periods, default=[] if self._pairs else [""])
        candidates, scanned_count = list[tuple[Period, str]](), 0
        for period in periods[: _MAX_SCANNED_KEYS // 2]:
            if len(candidates) >= _MAX_SCANNED_KEYS:
                break
            candidates += [(period, suffix) for suffix in islice(iterate_suffixes(period), _MAX_SCANNED_KEYS)]
            scanned_count += 1
        missing = [cell for cell in self._get_cells(candidates) if cell["state"] == "missing"]
        if len(missing) > self._limit:  # a page ends with a whole period
            last_start = missing[self._limit - 1]["start"]
            return [cell for cell in missing if cell["start"] >= last_start], f"{last_start!r}_0"
        return missing, _format_cursor(periods[scanned_count - 1]) if scanned_count < len(periods) else None

    def _load_suffixes(self, periods: list[Period], default: Sequence[str] = ()) -> Callable[[Period], Collection[str]]:
        """Return a function from a period to the key suffixes of its partitions that match the filter."""
        view, keys = self._view, [period.key for period in periods]
        stored = dict(self._reports.get_partitions(self._flow, keys)) if view.spec.partitions else {}
        specs = {spec.digest: spec for spec in map(view.get_period_spec, periods) if not spec.has_dynamic_partitions}
        listed = {
            digest: dict.fromkeys(filter(self._matches, select_suffixes(spec, {}))) for digest, spec in specs.items()
        }

        def list_suffixes(period: Period) -> Collection[str]:
            declared = listed.get(view.get_period_spec(period).digest)
            added = dict.fromkeys(filter(self._matches, stored.get(period.key, default if declared is None else ())))
            return (declared or {}) | added if added else declared or {}

        return list_suffixes

    def _matches(self, key: str) -> bool:
        return matches_partition(key, self._partition_filter)

    def _get_cells(self, addresses: list[tuple[Period, str]]) -> list[JsonObject]:
        keys = [period.key + suffix for period, suffix in addresses]
        runs = {run.key: run for run in self._reports.get_runs(self._flow, keys)}
        get_state = cache(lambda period: get_absent_state(self._engine, self._view, period))
        return [
            _describe_run(runs[key])
            if key in runs
            else {"key": key, "state": get_state(period), "start": period.start.timestamp()}
            for key, (period, _) in zip(keys, addresses, strict=True)
        ]

    def _build_node_grid(self, columns: list[JsonObject], older: str | None) -> JsonObject:
        all_nodes, ids = list(self._view.spec.nodes), [column["id"] for column in columns if "id" in column]
        nodes = all_nodes[self._row : self._row + _ROWS_PER_PAGE]
        with self._engine.database.transaction(writes=False) as tx:
            steps, duration_rows = tx.reports.get_node_states(ids, nodes), tx.reports.get_durations(ids)
            pruned = tx.reports.find_pruned(ids)
        states = {(run_id, node): _PUBLIC_NODE_STATES.get(state, state) for run_id, node, state in steps}
        durations, pruned_ids = dict(duration_rows), set(pruned)
        for column in columns:
            run_id = column.pop("id", None)
            default = "succeeded" if run_id in pruned_ids else None  # pruning deletes only the nodes that succeeded
            cells = [states.get((run_id, node), default) for node in nodes]
            column |= {"duration": durations.get(run_id), "cells": cells}
        return self._make_page("nodes", nodes, len(all_nodes), columns, older)

    def _build_partition_grid(self, periods: list[Period], older: str | None) -> JsonObject:
        by_period = dict(zip(periods, map(self._load_suffixes(periods), periods), strict=True))
        all_suffixes = list(dict.fromkeys(suffix for suffixes in by_period.values() for suffix in suffixes))
        suffixes = all_suffixes[self._row : self._row + _ROWS_PER_PAGE]
        addresses = [(each, s) for each in periods for s in suffixes if s in by_period[each]]
        states = {cell["key"]: cell["state"] for cell in self._get_cells(addresses)}
        columns = [
            {"key": each.key, "start": each.start.timestamp(), "cells": [states.get(each.key + s) for s in suffixes]}
            for each in periods
        ]
        return self._make_page("partitions", [suffix[1:] for suffix in suffixes], len(all_suffixes), columns, older)

    def _make_page(
        self, row_kind: str, rows: list[str], row_count: int, columns: list[JsonObject], older: str | None
    ) -> JsonObject:
        next_row = self._row + _ROWS_PER_PAGE if row_count > self._row + _ROWS_PER_PAGE else None
        page = {"rows_are": row_kind, "rows": rows, "row_count": row_count, "next_row": next_row}
        return page | {"columns": columns[::-1], "older": older}


def _describe_run(run: RunSummary | FoundRun) -> JsonObject:
    return {"key": run.key, "state": get_display_state(run), "start": run.sort_time, "error": run.error, "id": run.id}


def _format_cursor(period: Period) -> str:
    return f"{period.start.timestamp()!r}_0"
