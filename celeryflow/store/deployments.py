"""Queries on the history of flows, and on the runs that a deployment affects."""

import json
from collections.abc import Collection, Sequence
from math import inf

from celeryflow.domain.state import UNBOUNDED_TIME, RunRow, StartArguments
from celeryflow.model.history import FlowHistory
from celeryflow.store.compiler import as_filter, by_dialect, list_columns, one_of
from celeryflow.store.runs import IS_ACTIVE
from celeryflow.store.statement import Queries, Statement, as_scalar, as_tuple

_HAS_NOT_ENDED = t"s.state NOT IN ('succeeded', 'failed', 'skipped', 'upstream_failed', 'cancelled')"


def encode_history(history: FlowHistory) -> str:
    return json.dumps([[None if start == -inf else start, spec and spec.digest] for start, spec in history.segments])


def decode_history(text: str) -> Sequence[tuple[float, str | None]]:
    """Return the start and the definition's digest of each segment."""
    return [(-inf if start is None else start, digest) for start, digest in json.loads(text)]


class DeploymentQueries(Queries):
    def get_first_seen(self, digest: str) -> Statement[float]:
        return self._select(float, t"SELECT first_seen FROM celeryflow_definitions WHERE digest = {digest}")

    def sort_newest_first(self, digests: Collection[str]) -> Statement[str]:
        query = t"SELECT digest FROM celeryflow_definitions WHERE digest {one_of(digests)} ORDER BY first_seen DESC"
        return self._select(str, query)

    def find_last_period_start(self, flow: str, until: float) -> Statement[float | None]:
        query = t"SELECT max(sort_time) FROM celeryflow_runs WHERE flow = {flow} AND sort_time <= {until}"
        return self._select(as_scalar, query)

    def list_period_starts(self, flow: str, start: float) -> Statement[float]:
        query = t"""SELECT DISTINCT sort_time FROM celeryflow_runs
            WHERE flow = {flow} AND sort_time >= {max(start, -UNBOUNDED_TIME)} ORDER BY sort_time"""
        return self._select(float, query)

    def list_definition_changes(self, flow: str) -> Statement[tuple[float | None, float, str]]:
        """Return the previous period's start, the start and the digest of each period whose first run has another
        definition than that of the previous period.
        """
        query = t"""SELECT previous_start, sort_time, definition FROM (
                SELECT sort_time, definition, lag(sort_time) OVER periods AS previous_start,
                    lag(definition, 1, '') OVER periods AS previous_definition
                FROM celeryflow_runs WHERE id IN (
                    SELECT min(id) FROM celeryflow_runs WHERE flow = {flow} GROUP BY sort_time)
                WINDOW periods AS (ORDER BY sort_time)) AS first_runs
            WHERE definition <> previous_definition ORDER BY sort_time"""
        return self._select(as_tuple, query)

    def list_runs_after(self, flow: str, after: Sequence[float], limit: int) -> Statement[RunRow]:
        query = t"""SELECT {list_columns(RunRow)} FROM celeryflow_runs
            WHERE flow = {flow} AND (sort_time, id) > ({after[0]}, {int(after[1])})
            ORDER BY sort_time, id LIMIT {limit}"""
        return self._select(RunRow, query)

    def list_active_definitions(self, flows: Collection[str]) -> Statement[tuple[str, str]]:
        query = t"SELECT DISTINCT flow, definition FROM celeryflow_runs WHERE flow {one_of(flows)} AND {IS_ACTIVE}"
        return self._select(as_tuple, t"{query} ORDER BY flow, definition")

    def list_stale_definitions(self) -> Statement[tuple[str, str]]:
        return self._select(as_tuple, t"SELECT DISTINCT flow, definition FROM celeryflow_runs WHERE stale")

    def list_unfinished_nodes(self, flow: str, digest: str, nodes: Collection[str]) -> Statement[tuple[int, str, str]]:
        """Return the run id, run key and name of those of `nodes` that have not ended, oldest run first."""
        is_given = t"s.run_id = r.id AND s.node {one_of(nodes)} AND s.lane = 0"
        steps = by_dialect(  # fixes the join order, so that no statistics can lead to a scan of all steps
            postgres=t"LATERAL (SELECT node, state FROM celeryflow_steps s WHERE {is_given} OFFSET 0) s",
            sqlite=t"celeryflow_steps s ON {is_given}",
        )
        query = t"""SELECT r.id, r.key, s.node FROM (SELECT id, key, sort_time FROM celeryflow_runs
                WHERE flow = {flow} AND {IS_ACTIVE} AND definition = {digest}) AS r
            CROSS JOIN {steps}
            WHERE {as_filter(_HAS_NOT_ENDED)} ORDER BY r.sort_time, r.id"""
        return self._select(as_tuple, query)

    def list_deferred_nodes(self, flow: str, digest: str) -> Statement[tuple[int, str, str]]:
        """Return the run id, run key and name of the nodes that a worker has deferred for lack of code."""
        query = t"""SELECT r.id, r.key, c.node FROM (SELECT id, key, sort_time FROM celeryflow_runs
                WHERE flow = {flow} AND {IS_ACTIVE} AND definition = {digest}) AS r
            JOIN celeryflow_wait_conditions c ON c.run_id = r.id AND c.is_met = FALSE
            WHERE c.kind = 'code' ORDER BY r.sort_time, r.id"""
        return self._select(as_tuple, query)

    def set_start_arguments(self, run_id: int, arguments: StartArguments) -> None:
        self._execute(t"UPDATE celeryflow_runs SET start_arguments = {arguments.to_json()} WHERE id = {run_id}")

    def replace_graph(self, run_id: int, digest: str, removed_nodes: Collection[str]) -> None:
        """The caller then adds the new steps and all edges."""
        self._execute(t"UPDATE celeryflow_runs SET definition = {digest} WHERE id = {run_id}")
        self._execute(t"DELETE FROM celeryflow_steps WHERE run_id = {run_id} AND node {one_of(removed_nodes)}")
        self._execute(t"DELETE FROM celeryflow_edges WHERE run_id = {run_id}")
