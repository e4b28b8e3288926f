"""Read-only queries on many runs. The API, the command line and the dashboard reach them as `Engine.reports`."""

import json
from collections.abc import Collection

from celeryflow.domain.reports import EventBacklog, FlowRow, QueueDepth, RunSummary, StateCount
from celeryflow.domain.state import UNBOUNDED_TIME, HistoryRecord, Step
from celeryflow.model.partitions import Partition
from celeryflow.store.compiler import as_filter, one_of
from celeryflow.store.history import RECORD
from celeryflow.store.identifiers import SERVER_EPOCH
from celeryflow.store.inspection import PUBLIC_STATE
from celeryflow.store.outbox import IS_EVENT
from celeryflow.store.runs import IS_ACTIVE
from celeryflow.store.statement import Queries, Statement, as_scalar, as_tuple
from celeryflow.store.steps import STEP, make_step

_FLOW = t"name, definition, timeline, scheduled_until, alerted_until, history"
_SELECT_SUMMARIES = (
    t"SELECT key, {PUBLIC_STATE}, stale, sort_time, created_at, ended_at, error, id FROM celeryflow_runs r"
)
# From the first start of a node, so that the time before it does not count.
_DURATION = t"ended_at - (SELECT min(started_at) FROM celeryflow_steps WHERE run_id = r.id)"
STATE_FILTERS = {
    None: t"TRUE",
    "stale": t"stale",
    "active": IS_ACTIVE,
    "succeeded": t"state = 'succeeded'",
    "failed": t"state <> 'succeeded' AND state = 'failed'",
    "cancelled": t"state <> 'succeeded' AND state = 'cancelled'",
    "running": t"{IS_ACTIVE} AND {PUBLIC_STATE} = 'running'",
    "waiting": t"{IS_ACTIVE} AND {PUBLIC_STATE} = 'waiting'",
}


class ReportQueries(Queries):
    def list_flows(self, names: Collection[str] | None = None) -> Statement[FlowRow]:
        selected = t"" if names is None else t"WHERE name {one_of(names)}"
        return self._select(FlowRow, t"SELECT {_FLOW}, {SERVER_EPOCH} FROM celeryflow_flows {selected} ORDER BY name")

    def get_partitions(self, flow: str, periods: Collection[str]) -> Statement[tuple[str, dict[str, Partition]]]:
        """Return each period's key, and its partitions by key suffix."""
        query = t"SELECT period, members FROM celeryflow_partitions WHERE flow = {flow} AND period {one_of(periods)}"
        return self._select(lambda period, members: (period, json.loads(members)), query)

    def list_runs(
        self,
        flow: str,
        limit: int,
        *,
        state: str | None = None,
        start: float = -UNBOUNDED_TIME,
        end: float = UNBOUNDED_TIME,
        suffix: str = "",
        newest_first: bool = True,
        after: tuple[float, int] | None = None,
    ) -> Statement[RunSummary]:
        """`after` is the sort time and id of the previous page's last run. `suffix` is like "/fund=A"."""
        direction, operator = (t"DESC", t"<") if newest_first else (t"ASC", t">")
        selected = t"flow = {flow} AND sort_time >= {start} AND sort_time < {end} AND {STATE_FILTERS[state]}"
        if after:
            selected += t" AND (sort_time, id) {operator} ({after[0]}, {after[1]})"
        if suffix:
            selected += t" AND replace(partition_suffix || '/', {f'{suffix}/'}, '') <> partition_suffix || '/'"
        order = t"ORDER BY sort_time {direction}, id {direction}"
        return self._select(RunSummary, t"{_SELECT_SUMMARIES} WHERE {selected} {order} LIMIT {limit}")

    def get_runs(self, flow: str, keys: Collection[str]) -> Statement[RunSummary]:
        return self._select(RunSummary, t"{_SELECT_SUMMARIES} WHERE flow = {flow} AND key {one_of(keys)}")

    def list_run_ids(self, flow: str, state: str, limit: int) -> Statement[tuple[int, bool]]:
        """Return each run's id and whether it has missed its deadline, oldest first."""
        query = t"SELECT id, deadline_missed FROM celeryflow_runs r WHERE flow = {flow} AND {STATE_FILTERS[state]}"
        return self._select(as_tuple, t"{query} ORDER BY sort_time, id LIMIT {limit}")

    def list_failures(self, flow: str, since: float, limit: int) -> Statement[tuple[int, str | None]]:
        """Return the id and error signature of the runs that have failed since then, newest first."""
        query = t"""SELECT id, error_signature FROM celeryflow_runs WHERE flow = {flow} AND {STATE_FILTERS["failed"]}
            AND {as_filter(t"ended_at > {since}")} ORDER BY sort_time DESC, id DESC LIMIT {limit}"""
        return self._select(as_tuple, query)

    def get_error_signatures(self, ids: Collection[int]) -> Statement[tuple[int, str | None]]:
        return self._select(as_tuple, t"SELECT id, error_signature FROM celeryflow_runs WHERE id {one_of(ids)}")

    def count_runs(self, flow: str, state: str, limit: int = 1 << 62) -> Statement[int]:
        selected = t"SELECT 1 FROM celeryflow_runs r WHERE flow = {flow} AND {STATE_FILTERS[state]} LIMIT {limit}"
        return self._select(int, t"SELECT count(*) FROM ({selected}) AS selected")

    def count_unsucceeded(self, flow: str) -> Statement[StateCount]:
        """Ended runs accumulate for years, so they are only counted, from the index."""
        query = t"""SELECT public_state, count(*), min(created_at), sum(CAST(deadline_missed AS integer)) FROM (
                SELECT {PUBLIC_STATE} AS public_state, created_at, deadline_missed FROM celeryflow_runs r
                WHERE flow = {flow} AND {IS_ACTIVE}) AS r GROUP BY public_state
            UNION ALL SELECT state, count(*), NULL, 0 FROM celeryflow_runs
            WHERE flow = {flow} AND state <> 'succeeded' AND state > 'active' GROUP BY state"""
        return self._select(StateCount, query)

    def get_sort_time_range(self, flow: str) -> Statement[tuple[float | None, float | None]]:
        ordered = t"SELECT sort_time FROM celeryflow_runs WHERE flow = {flow} ORDER BY sort_time"
        return self._select(as_tuple, t"SELECT ({ordered} LIMIT 1), ({ordered} DESC LIMIT 1)")

    def get_durations(self, ids: Collection[int]) -> Statement[tuple[int, float | None]]:
        query = t"SELECT id, {_DURATION} FROM celeryflow_runs r WHERE id {one_of(ids)} AND ended_at IS NOT NULL"
        return self._select(as_tuple, query)

    def get_latest_durations(self, flow: str, limit: int) -> Statement[float | None]:
        query = t"""SELECT {_DURATION} FROM (SELECT id, ended_at FROM celeryflow_runs
            WHERE flow = {flow} AND state = 'succeeded' ORDER BY sort_time DESC, id DESC LIMIT {limit}) AS r"""
        return self._select(as_scalar, query)

    def get_node_states(self, ids: Collection[int], nodes: Collection[str]) -> Statement[tuple[int, str, str]]:
        selected = t"run_id {one_of(ids)} AND node {one_of(nodes)} AND lane = 0"
        return self._select(as_tuple, t"SELECT run_id, node, state FROM celeryflow_steps WHERE {selected}")

    def find_steps(self, run_ids: Collection[int], states: Collection[str]) -> Statement[Step]:
        selected = t"run_id {one_of(run_ids)} AND {as_filter(t'state {one_of(states)}')}"
        return self._select(make_step, t"SELECT {STEP} FROM celeryflow_steps WHERE {selected}")

    def summarize_blocked_steps(self, run_ids: Collection[int]) -> Statement[tuple[int, str, str | None, str | None]]:
        query = t"""SELECT DISTINCT run_id, state, queue, admission_key FROM celeryflow_steps
            WHERE run_id {one_of(run_ids)} AND {as_filter(t"state IN ('parked', 'queued', 'failed')")}"""
        return self._select(as_tuple, query)

    def find_pruned(self, ids: Collection[int]) -> Statement[int]:
        return self._select(int, t"SELECT id FROM celeryflow_runs WHERE id {one_of(ids)} AND pruned")

    def get_newest_run_id(self) -> Statement[int]:
        return self._select(int, t"SELECT coalesce((SELECT id FROM celeryflow_runs ORDER BY id DESC LIMIT 1), 0)")

    def count_created_by_flow(self, after_id: int, until_id: int) -> Statement[tuple[str, int]]:
        query = t"SELECT flow, count(*) FROM celeryflow_runs WHERE id > {after_id} AND id <= {until_id} GROUP BY flow"
        return self._select(as_tuple, query)

    def count_lost_attempts_by_flow(self, since: float) -> Statement[tuple[str, int]]:
        query = t"SELECT flow, count(*) FROM celeryflow_history WHERE what = 'lost' AND at > {since} GROUP BY flow"
        return self._select(as_tuple, query)

    def count_active_by_backfill(self, flow: str) -> Statement[tuple[str, int]]:
        """For each backfill with an unfinished run of `flow`, count its unfinished runs in all flows."""
        query = t"""SELECT backfill_id, count(*) FROM celeryflow_runs WHERE backfill_id IS NOT NULL AND state = 'active'
            GROUP BY backfill_id HAVING count(*) FILTER (WHERE flow = {flow}) > 0 ORDER BY min(id)"""
        return self._select(as_tuple, query)

    def count_active_in_backfill(self, backfill_id: str) -> Statement[int]:
        selected = t"backfill_id IS NOT NULL AND backfill_id = {backfill_id} AND state = 'active'"
        return self._select(int, t"SELECT count(*) FROM celeryflow_runs WHERE {selected}")

    def find_backfill_records(self, backfill_id: str) -> Statement[HistoryRecord]:
        """Return the actions that created a backfill. Their `detail` starts with its id."""
        has_id = t"what = 'backfill' AND substr(detail, 1, {len(backfill_id) + 1}) = {f'{backfill_id}:'}"
        query = t"SELECT {RECORD} FROM celeryflow_history WHERE run_id = 0 AND {as_filter(has_id)} ORDER BY id"
        return self._select(HistoryRecord, query)

    def get_queue_depths(self) -> Statement[QueueDepth]:
        query = (
            t"SELECT queue, count(*), min(state_entered_at) FROM celeryflow_steps WHERE state = 'queued' GROUP BY queue"
        )
        return self._select(QueueDepth, query)

    def get_flow_history(self, flow: str, limit: int, offset: int = 0) -> Statement[HistoryRecord]:
        """Return the latest actions on this flow and on all flows, newest first."""
        query = t"SELECT {RECORD} FROM celeryflow_history WHERE run_id = 0 AND flow IN ({flow}, '') ORDER BY id DESC"
        return self._select(HistoryRecord, t"{query} LIMIT {limit} OFFSET {offset}")

    def count_flow_history(self, flow: str) -> Statement[int]:
        return self._select(int, t"SELECT count(*) FROM celeryflow_history WHERE run_id = 0 AND flow IN ({flow}, '')")

    def list_event_backlogs(self, flows: Collection[str]) -> Statement[EventBacklog]:
        query = t"""SELECT kind, event_count, (SELECT payload FROM celeryflow_outbox WHERE id = oldest_id) FROM (
                SELECT kind, count(*) AS event_count, min(id) AS oldest_id FROM celeryflow_outbox
                WHERE flow {one_of(flows)} AND {IS_EVENT} GROUP BY kind) AS totals ORDER BY kind"""
        return self._select(EventBacklog, query)
