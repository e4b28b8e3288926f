"""Queries on the shards of a node. A lane changes them only while it holds the lock on its own step."""

from collections.abc import Sequence
from string.templatelib import Template

from celeryflow.domain.completion import ShardUpdate
from celeryflow.domain.outcomes import NewShard
from celeryflow.domain.state import Shard, Step
from celeryflow.store.compiler import LOCK_OR_SKIP, as_filter, as_table, by_dialect
from celeryflow.store.statement import Queries, Statement, as_scalar, as_tuple

_SHARD = t"number, attempt, failure_count, lost_attempt_count"


def match_unsucceeded(run_id: int, node: str) -> Template:
    """It repeats the condition of the partial index, so that either planner can use that index."""
    return t"run_id = {run_id} AND node = {node} AND state <> 'succeeded'"


def _match_lane(lane: Step, state: Template) -> Template:
    return t"{match_unsucceeded(lane.run_id, lane.node)} AND state = {state} AND site = {lane.site or ''}"


def _match_claim(lane: Step, number: int, attempt: int) -> Template:
    is_claimed = as_filter(t"attempt = {attempt} AND lane = {lane.lane} AND state = 'running'")
    return t"run_id = {lane.run_id} AND node = {lane.node} AND number = {number} AND {is_claimed}"


class ShardQueries(Queries):
    def add(self, node: Step, shards: Sequence[NewShard]) -> None:
        """Replace all shards from the first of these on: they are from an earlier attempt, or an ambiguous commit."""
        self.delete(node.run_id, node.node, shards[0][0] if shards else 0)
        self._execute(t"""
            INSERT INTO celeryflow_shards (run_id, node, number, site, state, item, due_at)
            SELECT {node.run_id}, {node.node}, number, site, 'pending', item, {node.started_at}
            FROM {as_table("number integer, site text, item text", shards)} AS k""")

    def count_added(self, node: Step) -> Statement[int]:
        """Count the shards that the node's current attempt has added. Their `due_at` is its start time."""
        selected = t"run_id = {node.run_id} AND node = {node.node} AND due_at = {node.started_at}"
        return self._select(int, t"SELECT count(*) FROM celeryflow_shards WHERE {selected}")

    def delete(self, run_id: int, node: str, start: int = 0) -> None:
        self._execute(t"DELETE FROM celeryflow_shards WHERE run_id = {run_id} AND node = {node} AND number >= {start}")

    def claim(self, lane: Step, limit: int, *, retry_due_by: float | None = None) -> Statement[Shard]:
        """Claim pending shards, or with `retry_due_by` those whose retry is due."""
        selected = _match_lane(lane, t"'pending'")
        if retry_due_by is not None:
            selected = t"{_match_lane(lane, t"'retrying'")} AND due_at <= {retry_due_by}"
        batch = t"FROM celeryflow_shards WHERE {selected} ORDER BY number LIMIT {limit} {LOCK_OR_SKIP}"
        by_address = by_dialect(
            postgres=t"ctid = ANY(ARRAY(SELECT ctid {batch}))", sqlite=t"rowid IN (SELECT rowid {batch})"
        )
        query = t"UPDATE celeryflow_shards SET state = 'running', lane = {lane.lane} WHERE {by_address}"
        return self._modify(Shard, t"{query} RETURNING {_SHARD}, item")

    def save_results(self, lane: Step, results: Sequence[tuple[int, int, str | None]]) -> None:
        """Matching the attempt makes this idempotent. The rows exist: an upsert just guarantees a lookup by key."""
        self._execute(t"""
            INSERT INTO celeryflow_shards (run_id, node, number, attempt, lane, result, state, site, item)
            SELECT {lane.run_id}, {lane.node}, number, attempt, {lane.lane}, result, 'succeeded', '', ''
            FROM {as_table("number integer, attempt integer, result text", results)} AS k WHERE TRUE
            ON CONFLICT (run_id, node, number) DO UPDATE SET state = 'succeeded', result = excluded.result, error = NULL
            WHERE celeryflow_shards.attempt = excluded.attempt AND celeryflow_shards.lane = excluded.lane
            AND celeryflow_shards.state = 'running'""")

    def save_result_if_claimed(self, lane: Step, shard: Shard, result: str | None) -> Statement[bool]:
        query = t"UPDATE celeryflow_shards SET state = 'succeeded', result = {result}, error = NULL"
        return self._modify(bool, t"{query} WHERE {_match_claim(lane, shard.number, shard.attempt)} RETURNING 1")

    def save_update(
        self, lane: Step, attempt: int, update: ShardUpdate, error: str | None, signature: str | None, now: float
    ) -> None:
        shard = update.shard
        self._execute(t"""
            UPDATE celeryflow_shards SET state = {update.state}, attempt = {shard.attempt}, error = {error},
                failure_count = {shard.failure_count}, lost_attempt_count = {shard.lost_attempt_count},
                error_signature = {signature}, due_at = {now + update.delay}
            WHERE {_match_claim(lane, shard.number, attempt)}""")

    def find_claimed(self, lane: Step) -> Statement[Shard]:
        claimed = t"{_match_lane(lane, t"'running'")} AND lane = {lane.lane}"
        return self._select(Shard, t"SELECT {_SHARD} FROM celeryflow_shards WHERE {claimed}")

    def release(self, lane: Step, *, start: int = 0, retry_at: float | None = None) -> None:
        """Return the lane's shards from `start` on to pending, or with `retry_at` have each retried on its own."""
        self._execute(t"""
            UPDATE celeryflow_shards SET state = {"pending" if retry_at is None else "retrying"}, due_at = {retry_at}
            WHERE {_match_lane(lane, t"'running'")} AND lane = {lane.lane} AND number >= {start}""")

    def get_remaining_work(self, lane: Step) -> Statement[tuple[int | None, float | None]]:
        """Return the number of the next pending shard, and the time of the next retry."""
        query = t"""SELECT
            (SELECT number FROM celeryflow_shards WHERE {_match_lane(lane, t"'pending'")} ORDER BY number LIMIT 1),
            (SELECT min(due_at) FROM celeryflow_shards WHERE {_match_lane(lane, t"'retrying'")})"""
        return self._select(as_tuple, query)

    def summarize_failures(self, lane: Step) -> Statement[tuple[int, str, str | None, int, int]]:
        """Return the first failed shard's number, error and signature, the count of failed shards, and the total."""
        of_node = t"run_id = {lane.run_id} AND node = {lane.node} AND lane = 0"
        query = t"""SELECT number, error, error_signature, count(*) OVER (),
                (SELECT shard_count FROM celeryflow_steps WHERE {of_node})
            FROM celeryflow_shards WHERE {match_unsucceeded(lane.run_id, lane.node)} AND state = 'failed'
            ORDER BY number LIMIT 1"""
        return self._select(as_tuple, query)

    def reset_unsucceeded(self, run_id: int, node: str) -> None:
        self._execute(t"""
            UPDATE celeryflow_shards SET attempt = attempt + CASE WHEN state = 'failed' THEN 1 ELSE 0 END,
                state = 'pending', failure_count = 0, lost_attempt_count = 0
            WHERE {match_unsucceeded(run_id, node)} AND state IN ('failed', 'retrying', 'running')""")

    def count_pending_by_site(self, run_id: int, node: str) -> Statement[tuple[str, int]]:
        pending = t"{match_unsucceeded(run_id, node)} AND state = 'pending'"
        return self._select(as_tuple, t"SELECT site, count(*) FROM celeryflow_shards WHERE {pending} GROUP BY site")

    def get_results(self, node: Step, start: int, end: int) -> Statement[str | None]:
        """Return no rows if the node is in another generation, so that a rerun cannot mix two in one reading."""
        of_node = t"run_id = {node.run_id} AND node = {node.node}"
        query = t"""SELECT result FROM celeryflow_shards WHERE {of_node} AND number >= {start} AND number < {end}
            AND (SELECT generation FROM celeryflow_steps WHERE {of_node} AND lane = 0) = {node.generation}
            ORDER BY number"""
        return self._select(as_scalar, query)
