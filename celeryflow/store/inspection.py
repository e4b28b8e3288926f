"""Read-only queries on one run. The API, the command line and the dashboard reach them as `Engine.inspection`."""

from collections.abc import Collection
from string.templatelib import Template

from celeryflow.domain.reports import FailureGroup, LogChunk, RelatedRun, RunInputs, ShardRow
from celeryflow.domain.state import HistoryRecord, RunRow, Step
from celeryflow.states import EdgeState
from celeryflow.store.compiler import as_filter, list_columns, one_of
from celeryflow.store.history import RECORD
from celeryflow.store.shards import match_unsucceeded
from celeryflow.store.statement import Queries, Statement, as_tuple
from celeryflow.store.steps import STEP, make_step

# An active run is shown as running while a worker has one of its steps, or is about to.
PUBLIC_STATE = t"""CASE WHEN r.state <> 'active' THEN r.state WHEN EXISTS (
    SELECT 1 FROM celeryflow_steps s WHERE s.run_id = r.id AND s.state IN ('queued', 'running', 'retrying'))
    THEN 'running' ELSE 'waiting' END"""

_SELECT_SHARDS = t"SELECT {list_columns(ShardRow)} FROM celeryflow_shards"
_LOG_CHUNK = list_columns(LogChunk)
_SHARD_SIGNATURE = t"coalesce(error_signature, 'No exception')"


def _from_attempts(run_id: int, node: str) -> Template:
    return t"FROM celeryflow_history WHERE run_id = {run_id} AND node = {node} AND kind = 'attempt'"


def _from_logs(run_id: int, node: str, shard: int | None) -> Template:
    of_shard = t"" if shard is None else t"AND shard = {shard}"
    return t"FROM celeryflow_logs WHERE run_id = {run_id} AND node = {node} {of_shard}"


def _from_upstream_conditions(run: RunRow) -> Template:
    return t"""FROM (SELECT upstream_flow, upstream_key, min(CAST(is_met AS integer)) AS is_met
        FROM celeryflow_wait_conditions WHERE run_id = {run.id} AND {as_filter(t"upstream_flow <> ''")}
        GROUP BY upstream_flow, upstream_key) AS c"""


def _from_downstream_conditions(run: RunRow) -> Template:
    return t"""FROM celeryflow_wait_conditions
        WHERE upstream_flow IS NOT NULL AND upstream_flow = {run.flow} AND upstream_key = {run.key}"""


def _from_shard_history(run_id: int, node: str | None) -> Template:
    return (
        t"FROM celeryflow_history WHERE run_id = {run_id} AND shard IS NOT NULL {t'AND node = {node}' if node else t''}"
    )


class InspectionQueries(Queries):
    def get_state(self, flow: str, key: str) -> Statement[str]:
        return self._select(str, t"SELECT {PUBLIC_STATE} FROM celeryflow_runs r WHERE flow = {flow} AND key = {key}")

    def get_stored_state(self, flow: str, key: str) -> Statement[tuple[str, float]]:
        """Return the state, which may be "active", and the creation time."""
        return self._select(
            as_tuple, t"SELECT state, created_at FROM celeryflow_runs WHERE flow = {flow} AND key = {key}"
        )

    def find_existing_keys(self, flow: str, keys: Collection[str]) -> Statement[str]:
        return self._select(str, t"SELECT key FROM celeryflow_runs WHERE flow = {flow} AND key {one_of(keys)}")

    def get_inputs(self, run_ids: Collection[int]) -> Statement[RunInputs]:
        query = t"SELECT id, key, params, start_arguments FROM celeryflow_runs WHERE id {one_of(run_ids)}"
        return self._select(RunInputs, query)

    def get_edges(self, run_id: int) -> Statement[tuple[str, str, EdgeState]]:
        query = t"SELECT source, target, state FROM celeryflow_edges WHERE run_id = {run_id}"
        return self._select(lambda source, target, state: (source, target, EdgeState(state)), query)

    def get_steps(self, run_id: int, node: str | None = None) -> Statement[Step]:
        of_node = t"" if node is None else t"AND node = {node}"
        return self._select(
            make_step, t"SELECT {STEP} FROM celeryflow_steps WHERE run_id = {run_id} {of_node} ORDER BY node, lane"
        )

    def get_result(self, flow: str, key: str, node: str) -> Statement[tuple[int, str, str | None]]:
        """Return the run's id and definition and the node's result, if the node has succeeded."""
        query = t"""SELECT run_id, (SELECT definition FROM celeryflow_runs WHERE id = run_id), result
            FROM celeryflow_steps
            WHERE run_id = (SELECT id FROM celeryflow_runs WHERE flow = {flow} AND key = {key} AND NOT pruned)
            AND node = {node} AND lane = 0 AND state = 'succeeded'"""
        return self._select(as_tuple, query)

    def count_unsucceeded_shards(self, node: Step) -> Statement[tuple[str, int]]:
        query = t"SELECT state, count(*) FROM celeryflow_shards WHERE {match_unsucceeded(node.run_id, node.node)}"
        return self._select(as_tuple, t"{query} GROUP BY state")

    def get_shards(self, node: Step, start: int, limit: int) -> Statement[ShardRow]:
        selected = t"run_id = {node.run_id} AND node = {node.node} AND number >= {start}"
        return self._select(ShardRow, t"{_SELECT_SHARDS} WHERE {selected} ORDER BY number LIMIT {limit}")

    def get_failed_shards(
        self, node: Step, limit: int, *, offset: int = 0, signature: str | None = None
    ) -> Statement[ShardRow]:
        selected = t"{match_unsucceeded(node.run_id, node.node)} AND state = 'failed'"
        if signature is not None:
            selected += t" AND {_SHARD_SIGNATURE} = {signature}"
        return self._select(
            ShardRow, t"{_SELECT_SHARDS} WHERE {selected} ORDER BY number LIMIT {limit} OFFSET {offset}"
        )

    def group_failed_shards(self, node: Step) -> Statement[FailureGroup]:
        query = t"""SELECT {_SHARD_SIGNATURE}, count(*), min(number) FROM celeryflow_shards
            WHERE {match_unsucceeded(node.run_id, node.node)} AND state = 'failed' GROUP BY 1 ORDER BY 2 DESC, 3"""
        return self._select(FailureGroup, query)

    def get_tracebacks(self, node: Step, shards: Collection[int]) -> Statement[tuple[int, str | None]]:
        """Return the traceback of the latest failed attempt of each shard."""
        latest = (
            t"SELECT max(id) {_from_shard_history(node.run_id, node.node)} AND shard {one_of(shards)} GROUP BY shard"
        )
        return self._select(as_tuple, t"SELECT shard, traceback FROM celeryflow_history WHERE id IN ({latest})")

    def get_attempts(self, run_id: int, node: str, limit: int, offset: int) -> Statement[HistoryRecord]:
        """Return a page of the stored attempts of a node and its shards, newest first."""
        query = t"SELECT {RECORD} {_from_attempts(run_id, node)} ORDER BY id DESC LIMIT {limit} OFFSET {offset}"
        return self._select(HistoryRecord, query)

    def count_attempts(self, run_id: int, node: str) -> Statement[int]:
        return self._select(int, t"SELECT count(*) {_from_attempts(run_id, node)}")

    def get_timed_records(self, run_ids: Collection[int], nodes: Collection[str]) -> Statement[HistoryRecord]:
        """Return the attempts, waits and intervals of these nodes, without their tracebacks."""
        query = t"""SELECT run_id, flow, kind, what, at, until, node, shard, generation, attempt, detail
            FROM celeryflow_history WHERE run_id {one_of(run_ids)} AND node {one_of(nodes)} AND shard IS NULL
            AND kind <> 'action' ORDER BY id"""
        return self._select(HistoryRecord, query)

    def get_steps_of_nodes(self, run_ids: Collection[int], nodes: Collection[str]) -> Statement[Step]:
        selected = t"run_id {one_of(run_ids)} AND {as_filter(t'node {one_of(nodes)}')}"
        return self._select(make_step, t"SELECT {STEP} FROM celeryflow_steps WHERE {selected} ORDER BY lane")

    def get_history(self, run_id: int) -> Statement[HistoryRecord]:
        return self._select(
            HistoryRecord,
            t"SELECT {RECORD} FROM celeryflow_history WHERE run_id = {run_id} AND kind <> 'interval' ORDER BY id",
        )

    def get_bounded_history(self, run_id: int, node: str | None, shard_limit: int) -> Statement[HistoryRecord]:
        """A million shards may fail, each with a traceback, so only the latest attempts of shards are read."""
        query = t"""SELECT {RECORD} FROM (
            SELECT * FROM celeryflow_history WHERE run_id = {run_id} AND shard IS NULL AND kind <> 'interval'
            UNION ALL SELECT * FROM (
                SELECT * {_from_shard_history(run_id, node)} ORDER BY id DESC LIMIT {shard_limit}) AS latest
            ) AS selected ORDER BY id"""
        return self._select(HistoryRecord, query)

    def count_shard_attempts(self, run_id: int) -> Statement[int]:
        return self._select(int, t"SELECT count(*) {_from_shard_history(run_id, None)}")

    def get_split_start(self, run_id: int, node: str) -> Statement[float]:
        query = t"SELECT at FROM celeryflow_history WHERE run_id = {run_id} AND node = {node} AND what = 'split'"
        return self._select(float, t"{query} ORDER BY id DESC LIMIT 1")

    def get_logs_before(
        self, run_id: int, node: str, shard: int | None, before: int, limit: int
    ) -> Statement[LogChunk]:
        query = (
            t"SELECT {_LOG_CHUNK} {_from_logs(run_id, node, shard)} AND id < {before} ORDER BY id DESC LIMIT {limit}"
        )
        return self._select(LogChunk, query)

    def get_logs_after(self, run_id: int, node: str, shard: int | None, after: int, limit: int) -> Statement[LogChunk]:
        query = t"SELECT {_LOG_CHUNK} {_from_logs(run_id, node, shard)} AND id > {after} ORDER BY id LIMIT {limit}"
        return self._select(LogChunk, query)

    def measure_log(self, run_id: int, node: str, shard: int | None) -> Statement[int]:
        """Return its size in characters."""
        return self._select(int, t"SELECT coalesce(sum(length(text)), 0) {_from_logs(run_id, node, shard)}")

    def list_log_ids(self, run_id: int) -> Statement[tuple[int, str]]:
        """Return each chunk's id and node."""
        return self._select(as_tuple, t"SELECT id, node FROM celeryflow_logs WHERE run_id = {run_id}")

    def get_logs(self, ids: Collection[int]) -> Statement[LogChunk]:
        return self._select(LogChunk, t"SELECT {_LOG_CHUNK} FROM celeryflow_logs WHERE id {one_of(ids)} ORDER BY id")

    def list_upstream_runs(self, run: RunRow, limit: int, offset: int = 0) -> Statement[RelatedRun]:
        """Those that the run still waits for come first."""
        query = t"""SELECT upstream_flow, upstream_key,
            CASE WHEN r.id IS NULL THEN 'missing' ELSE {PUBLIC_STATE} END, r.stale
            {_from_upstream_conditions(run)}
            LEFT JOIN celeryflow_runs r ON r.flow = c.upstream_flow AND r.key = c.upstream_key
            ORDER BY is_met, upstream_flow, upstream_key LIMIT {limit} OFFSET {offset}"""
        return self._select(RelatedRun, query)

    def list_downstream_runs(self, run: RunRow, limit: int, offset: int = 0) -> Statement[RelatedRun]:
        query = t"""SELECT r.flow, r.key, {PUBLIC_STATE}, r.stale FROM celeryflow_runs r
            WHERE id IN (SELECT run_id {_from_downstream_conditions(run)})
            ORDER BY r.flow, r.sort_time, r.id LIMIT {limit} OFFSET {offset}"""
        return self._select(RelatedRun, query)

    def count_related_runs(self, run: RunRow) -> Statement[tuple[int, int]]:
        """Return the number of upstream runs and of downstream runs."""
        query = t"""SELECT (SELECT count(*) {_from_upstream_conditions(run)}),
            (SELECT count(DISTINCT run_id) {_from_downstream_conditions(run)})"""
        return self._select(as_tuple, query)
