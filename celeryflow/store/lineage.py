"""Queries that follow conditions from run to run: what used a result, what is stale, and what waits for what."""

from collections.abc import Collection
from string.templatelib import Template
from typing import Any, NamedTuple

from celeryflow.domain.conditions import Condition, Dependency
from celeryflow.domain.state import RunRow
from celeryflow.store.compiler import as_filter, one_of
from celeryflow.store.conditions import CONDITION, IS_UPSTREAM, UPSTREAM_STATE, make_condition
from celeryflow.store.statement import Queries, Statement

_ON_RUN = t"c.kind <> 'partitions'"
# An outer join and scalar subqueries leave the planner only one way along a chain, whatever its statistics say.
_CONDITIONS_OF_CHAIN = t"chain LEFT JOIN celeryflow_wait_conditions c ON c.run_id = chain.id"
# A pending node has not reached its conditions yet, so they block nothing.
_IS_BLOCKING = t"""coalesce(c.is_met, TRUE) = FALSE AND (coalesce(c.node, '') = '' OR (
    SELECT state FROM celeryflow_steps s
    WHERE s.run_id = c.run_id AND s.node = c.node AND s.lane = c.lane) <> 'pending')"""


class Wait(NamedTuple):
    """A condition that blocks a run. The other fields describe its upstream run, if that exists."""

    condition: Condition
    upstream_id: int | None
    definition: str
    state: str
    stale: bool
    deadline_missed: bool
    needed_state: str | None  # of the run, or of the node that is needed


class StaleUse(NamedTuple):
    run_id: int
    upstream_flow: str | None  # None for a changed input, whose reason is `detail`
    upstream_key: str | None
    detail: str | None
    is_upstream_stale: bool


def _make_wait(*values: Any) -> Wait:
    return Wait(make_condition(*values[:-6]), *values[-6:])


def _select_upstream(value: Template) -> Template:
    return t"(SELECT {value} FROM celeryflow_runs u WHERE {IS_UPSTREAM})"


def _match_uses(flow: str, key: str) -> Template:
    return t"upstream_flow IS NOT NULL AND upstream_flow = {flow} AND upstream_key = {key} AND is_met = TRUE"


_SELECT_WAITS = t"""SELECT {CONDITION}, u.id, u.definition, u.state, u.stale, u.deadline_missed, {UPSTREAM_STATE}
    FROM {_CONDITIONS_OF_CHAIN} LEFT JOIN celeryflow_runs u ON u.id = {_select_upstream(t"u.id")} AND {_ON_RUN}
    WHERE {_IS_BLOCKING}"""


class LineageQueries(Queries):
    def lock(self, *, shared: bool) -> None:
        """Meeting a dependency shares this lock. Discarding results takes it exclusively, and so sees every use."""
        function = t"pg_advisory_xact_lock_shared" if shared else t"pg_advisory_xact_lock"
        self._execute_on_postgres(t"SELECT {function}(hashtext('celeryflow'), hashtext('lineage'))")

    def find_uses_of(self, run: RunRow) -> Statement[Dependency]:
        query = (
            t"SELECT {CONDITION} FROM celeryflow_wait_conditions c WHERE {_match_uses(run.flow, run.key)} AND {_ON_RUN}"
        )
        return self._select(make_condition, t"{query} ORDER BY c.run_id")

    def find_uses_by(self, run_id: int, upstream_flow: str) -> Statement[Dependency]:
        query = t"""SELECT {CONDITION} FROM celeryflow_wait_conditions c
            WHERE c.run_id = {run_id} AND c.is_met = TRUE AND {as_filter(t"c.upstream_flow = {upstream_flow}")}
            ORDER BY {_select_upstream(t"u.sort_time")}, c.upstream_key"""
        return self._select(make_condition, query)

    def find_blocked_nodes(self, stale: Dependency) -> Statement[str]:
        """Return the nodes of the dependency's run that already wait for its upstream to be rerun."""
        same_upstream = t"""upstream_flow = {stale.upstream_flow} AND upstream_key = {stale.upstream_key}
            AND coalesce(upstream_node, '') = {stale.upstream_node or ""}"""
        query = t"""SELECT node FROM celeryflow_wait_conditions
            WHERE run_id = {stale.run_id} AND is_met = FALSE AND kind = 'redo' AND {as_filter(same_upstream)}"""
        return self._select(str, query)

    def accept_uses_by(self, run_id: int) -> None:
        self._execute(t"UPDATE celeryflow_wait_conditions SET is_stale = FALSE WHERE run_id = {run_id} AND is_stale")

    def accept_uses_of(self, run: RunRow) -> Statement[int]:
        query = t"UPDATE celeryflow_wait_conditions SET is_stale = FALSE WHERE {_match_uses(run.flow, run.key)}"
        return self._modify(int, t"{query} AND is_stale RETURNING run_id")

    def has_stale_use(self, run_id: int) -> Statement[bool]:
        return self._select(
            bool, t"SELECT 1 FROM celeryflow_wait_conditions WHERE run_id = {run_id} AND is_stale LIMIT 1"
        )

    def trace_staleness(self, run_ids: Collection[int]) -> Statement[StaleUse]:
        """Return the stale uses of these runs, and transitively of the stale runs that they used."""
        stale_uses = t"FROM {_CONDITIONS_OF_CHAIN} WHERE coalesce(c.is_stale, FALSE)"
        query = t"""WITH RECURSIVE chain (id) AS (
                SELECT id FROM celeryflow_runs WHERE id {one_of(run_ids)}
                UNION SELECT {_select_upstream(t"CASE WHEN u.stale THEN u.id END")} {stale_uses})
            SELECT c.run_id, c.upstream_flow, c.upstream_key, c.detail, {_select_upstream(t"u.stale")} {stale_uses}"""
        return self._select(StaleUse, query)

    def get_waits(self, run_ids: Collection[int]) -> Statement[Wait]:
        chain = t"WITH chain (id) AS (SELECT id FROM celeryflow_runs WHERE id {one_of(run_ids)})"
        return self._select(_make_wait, t"{chain} {_SELECT_WAITS}")

    def trace_waits(self, run_id: int) -> Statement[Wait]:
        """Return the waits of a run, and transitively of the active runs that it waits for."""
        query = t"""WITH RECURSIVE chain (id) AS (
                SELECT CAST({run_id} AS bigint)
                UNION SELECT {_select_upstream(t"CASE WHEN u.state = 'active' THEN u.id END")}
                FROM {_CONDITIONS_OF_CHAIN} WHERE {_IS_BLOCKING} AND coalesce({_ON_RUN}, FALSE))
            {_SELECT_WAITS}"""
        return self._select(_make_wait, query)

    def has_waited_for_late_run(self, run: RunRow, flows: Collection[str]) -> Statement[bool]:
        query = t"""SELECT 1 FROM celeryflow_wait_conditions c WHERE c.run_id = {run.id} AND c.is_met = TRUE AND
            {_select_upstream(t"u.deadline_missed AND u.ended_at > {run.created_at} AND u.flow {one_of(flows)}")}
            LIMIT 1"""
        return self._select(bool, query)
