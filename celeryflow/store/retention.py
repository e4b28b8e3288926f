"""Queries that reduce old runs to tombstones."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from celeryflow.store.compiler import LOCK_OR_SKIP, one_of
from celeryflow.store.statement import Queries, Statement, as_tuple

# The tables in which a run can have any number of rows, with their primary keys.
_UNBOUNDED_TABLES = (
    (t"celeryflow_shards", t"run_id, node, number"),
    (t"celeryflow_history", t"id"),
    (t"celeryflow_logs", t"id"),
)
_HAS_ROWS = sum(
    (t" OR (SELECT 1 FROM {name} WHERE run_id = r.id LIMIT 1) = 1" for name, _ in _UNBOUNDED_TABLES), t"FALSE"
)


class RetentionCandidate(NamedTuple):
    id: int
    sort_time: float
    partition_suffix: str
    state: str
    ended_at: float | None
    pruned: bool
    has_undeleted_rows: bool | None


class RetentionQueries(Queries):
    def list_candidates(self, flow: str, before: tuple[float, int], limit: int) -> Statement[RetentionCandidate]:
        query = t"""SELECT id, sort_time, partition_suffix, state, ended_at, pruned, pruned AND ({_HAS_ROWS})
            FROM celeryflow_runs r WHERE flow = {flow} AND (sort_time, id) < ({before[0]}, {before[1]})
            ORDER BY sort_time DESC, id DESC LIMIT {limit}"""
        return self._select(RetentionCandidate, query)

    def find_prunable(self, ids: Collection[int], cutoff: float, *, lock: bool) -> Statement[tuple[int, str]]:
        """Keep a run on which another depends that is active or stale, or that failed and may yet be retried."""
        query = t"""SELECT id, key FROM celeryflow_runs r
            WHERE r.id {one_of(ids)} AND r.state <> 'active' AND NOT r.pruned AND NOT r.stale AND r.ended_at < {cutoff}
            AND NOT EXISTS (SELECT 1 FROM celeryflow_wait_conditions c JOIN celeryflow_runs d ON d.id = c.run_id
                WHERE c.upstream_flow IS NOT NULL AND c.upstream_flow = r.flow AND c.upstream_key = r.key AND (
                    d.state = 'active' OR d.stale OR (d.state <> 'succeeded' AND NOT d.pruned
                    AND d.ended_at >= {cutoff})))
            {LOCK_OR_SKIP if lock else t""}"""
        return self._select(as_tuple, query)

    def write_tombstones(self, flow: str, keys: Mapping[int, str]) -> None:
        ids = one_of(keys.keys())
        self._execute(t"UPDATE celeryflow_runs SET pruned = TRUE, version = 0, params = NULL WHERE id {ids}")
        self._execute(t"DELETE FROM celeryflow_notifications WHERE flow = {flow} AND key {one_of(keys.values())}")
        self._execute(t"DELETE FROM celeryflow_steps WHERE run_id {ids} AND (state = 'succeeded' OR lane > 0)")
        self._execute(t"DELETE FROM celeryflow_edges WHERE run_id {ids}")
        self._execute(t"DELETE FROM celeryflow_wait_conditions WHERE run_id {ids}")

    def delete_rows(self, ids: Collection[int], limit: int) -> bool:
        """Delete up to `limit` shards, history records and log chunks each. Return whether more may remain."""
        queries = (
            t"""DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table}
                WHERE run_id {one_of(ids)} LIMIT {limit})
            RETURNING 1"""
            for table, key in _UNBOUNDED_TABLES
        )
        return any(len(self._modify(bool, query).rows) == limit for query in queries)
