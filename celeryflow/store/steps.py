"""Queries on steps: claiming, loading and saving them, and their leases."""

from collections.abc import Collection, Sequence
from string.templatelib import Template
from typing import Any, NamedTuple

from celeryflow.domain.constraints import KeyRange
from celeryflow.domain.state import Step, StepId, StepState
from celeryflow.store.compiler import (
    LOCK,
    LOCK_OR_SKIP,
    Fragment,
    as_filter,
    as_table,
    by_dialect,
    declare_columns,
    list_columns,
    one_of,
)
from celeryflow.store.runs import has_version
from celeryflow.store.statement import Queries, Statement, as_scalar, as_tuple
from celeryflow.store.system import CONFIG_VERSION

STEP = list_columns(Step)
# A step with the key and definition of its run, which is all that its message needs.
STEP_WITH_RUN = t"""{STEP}, (SELECT key FROM celeryflow_runs WHERE id = run_id),
    (SELECT definition FROM celeryflow_runs WHERE id = run_id)"""
HAS_SLOT = t"admission_key IS NOT NULL AND state <> 'parked'"

_IS_GIVEN_STEP = t"s.run_id = k.run_id AND s.node = k.node AND s.lane = k.lane"
_STATES = {state.value: state for state in StepState}
_JOINED_STEP, _RETURNED_STEP = list_columns(Step, "s"), list_columns(Step, "celeryflow_steps")
_SAVED_COLUMNS = f"{declare_columns(Step)}, sort_time float8, result text"
_ASSIGNMENTS = Template(", ".join(f"{name} = excluded.{name}" for name in list(Step.__annotations__)[4:]))


class StepWithRun(NamedTuple):
    step: Step
    run_key: str
    definition: str


class ClaimRow(NamedTuple):
    run_id: int
    node: str
    lane: int
    dispatch_id: str
    token: str
    worker: str
    host_dispatch_id: str
    deadline: float | None


class SlotRequirement(NamedTuple):
    admission_keys: KeyRange  # the step must have been admitted under one of these
    limit_size: int | None


_CLAIM_COLUMNS = declare_columns(ClaimRow)


def make_step(*values: Any) -> Step:
    step = Step(*values)
    step.state = _STATES[step.state]
    return step


def make_step_with_run(*values: Any) -> StepWithRun:
    return StepWithRun(make_step(*values[:-2]), *values[-2:])


def match_step(step: StepId) -> Template:
    return t"run_id = {step.run_id} AND node = {step.node} AND lane = {step.lane}"


def match_keys(keys: KeyRange) -> Template:
    return t"admission_key > {keys.lower} AND admission_key < {keys.upper}"


def _look_up(ids: Sequence[StepId], lock: Fragment | Template = t"") -> Template:
    """Join `ids` to the steps `s`, with one probe of the primary key each, whatever the statistics say."""
    join = by_dialect(
        postgres=t"LATERAL (SELECT * FROM celeryflow_steps s WHERE {_IS_GIVEN_STEP} OFFSET 0 {lock}) s",
        sqlite=t"celeryflow_steps s ON {_IS_GIVEN_STEP}",
    )
    return t"{as_table('run_id bigint, node text, lane integer', ids)} AS k CROSS JOIN {join}"


class StepQueries(Queries):
    def create(self, flow: str, runs: Sequence[tuple[int, float]], nodes: Sequence[tuple[str, int]]) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_steps (run_id, node, lane, flow, sort_time, state, unresolved_edge_count)
            SELECT r.id, node, 0, {flow}, r.sort_time, 'pending', edge_count
            FROM {as_table("id bigint, sort_time float8", runs)} AS r
            CROSS JOIN {as_table("node text, edge_count integer", nodes)} AS n""")

    def claim(
        self,
        claims: Sequence[ClaimRow],
        now: float,
        lease: float,
        config_version: float,
        *,
        slot: SlotRequirement | None = None,
        skip_locked: bool = False,
    ) -> Statement[Step]:
        """Move queued steps to running, omitting those whose dispatch id is obsolete or that have no slot.

        A step that already has the claim's token is returned too, so a claim can be repeated after an ambiguous commit.
        """
        is_admitted = t"admission_key IS NULL" if slot is None else match_keys(slot.admission_keys)
        if slot and slot.limit_size is not None:
            in_limit = match_keys(slot.admission_keys)
            is_admitted = t"""{is_admitted} AND {slot.limit_size} >
                (SELECT count(*) FROM celeryflow_revoked_attempts WHERE {in_limit})
                + (SELECT count(*) FILTER (WHERE state = 'running') FROM celeryflow_steps
                WHERE {HAS_SLOT} AND {in_limit})"""
        if skip_locked:
            is_admitted += t" AND (SELECT 1 FROM celeryflow_steps s WHERE {_IS_GIVEN_STEP} {LOCK_OR_SKIP}) IS NOT NULL"
        query = t"""
            UPDATE celeryflow_steps SET state = 'running', token = k.token, worker = k.worker, has_run = TRUE,
                host_dispatch_id = k.host_dispatch_id, deadline = k.deadline, started_at = {now},
                lease_expires_at = {now + lease}
            FROM {as_table(_CLAIM_COLUMNS, claims)} AS k
            WHERE celeryflow_steps.run_id = k.run_id AND celeryflow_steps.node = k.node
            AND celeryflow_steps.lane = k.lane
            AND (celeryflow_steps.token = k.token OR (state = 'queued' AND celeryflow_steps.dispatch_id = k.dispatch_id
                AND {is_admitted} AND {CONFIG_VERSION} = {config_version}))
            RETURNING {_RETURNED_STEP}"""
        return self._modify(make_step, query)

    def save(self, rows: Sequence[Sequence[object]], version: int | None) -> None:
        """Each row has a step's values, its run's sort time, and a result, or None to keep the stored one."""
        self._execute(t"""
            INSERT INTO celeryflow_steps ({STEP}, sort_time, result)
            SELECT * FROM {as_table(_SAVED_COLUMNS, rows)} AS k WHERE {has_version(version)}
            ON CONFLICT (run_id, node, lane)
            DO UPDATE SET {_ASSIGNMENTS}, result = coalesce(excluded.result, celeryflow_steps.result)""")

    def clear_results(self, run_id: int, nodes: Collection[str]) -> None:
        self._execute(
            t"UPDATE celeryflow_steps SET result = NULL WHERE run_id = {run_id} AND node {one_of(nodes)} AND lane = 0"
        )

    def delete_lanes(self, run_id: int, node: str) -> None:
        self._execute(t"DELETE FROM celeryflow_steps WHERE run_id = {run_id} AND node = {node} AND lane > 0")

    def lock(self, ids: Sequence[StepId]) -> Statement[Step]:
        """Claims and admission change a step without its run's lock, so a writer locks the step as well."""
        return self._select(make_step, t"SELECT {_JOINED_STEP} FROM {_look_up(ids, LOCK)}")

    def lock_lanes(self, run_id: int, node: str | None) -> Statement[Step]:
        of_node = t"AND node = {node}" if node else t""
        query = t"SELECT {STEP} FROM celeryflow_steps WHERE run_id = {run_id} {of_node} AND lane > 0 {LOCK}"
        return self._select(make_step, query)

    def get_pending(self, ids: Sequence[StepId], max_in_progress_count: int) -> Statement[Step]:
        """A pending step changes only under its run's lock, so it stays valid for as long as the run's version."""
        query = t"""SELECT {_JOINED_STEP} FROM {_look_up(ids)} WHERE {as_filter(t"s.state = 'pending'")}
            AND (SELECT in_progress_step_count FROM celeryflow_runs WHERE id = k.run_id) <= {max_in_progress_count}"""
        return self._select(make_step, query)

    def get_results(self, ids: Sequence[StepId]) -> Statement[tuple[int, str, str | None]]:
        """Return the run id, node and result of those that have succeeded."""
        query = t"SELECT s.run_id, s.node, s.result FROM {_look_up(ids)} WHERE s.state = 'succeeded'"
        return self._select(as_tuple, query)

    def get_kept_result(self, step: StepId) -> Statement[str | None]:
        """A node with rerun="manual" keeps its last result while it waits for an operator."""
        query = t"""SELECT result FROM celeryflow_steps s WHERE {match_step(step)} AND EXISTS (
            SELECT 1 FROM celeryflow_wait_conditions c
            WHERE c.run_id = s.run_id AND c.node = s.node AND kind = 'operator')"""
        return self._select(as_scalar, query)

    def holds_token(self, step: Step) -> Statement[bool]:
        query = t"SELECT 1 FROM celeryflow_steps WHERE {match_step(step.id)} AND token = {step.token}"
        return self._select(bool, query)

    def set_deadline(self, step: Step, deadline: float | None) -> Statement[bool]:
        """Return a row if the attempt holds the token, which the row lock then guarantees until the commit."""
        query = t"""UPDATE celeryflow_steps SET deadline = {deadline}
            WHERE {match_step(step.id)} AND token = {step.token} RETURNING 1"""
        return self._modify(bool, query)

    def find_running(self, worker_id: str) -> Statement[Step]:
        query = t"SELECT {STEP} FROM celeryflow_steps WHERE state = 'running' AND worker = {worker_id}"
        return self._select(make_step, query)

    def find_expired(self, flows: Collection[str], now: float, limit: int) -> Statement[Step]:
        query = t"""SELECT {STEP} FROM celeryflow_steps WHERE state = 'running' AND flow {one_of(flows)}
            AND lease_expires_at < {now} LIMIT {limit}"""
        return self._select(make_step, query)

    def renew_leases(self, worker_id: str, expires_at: float) -> None:
        self._execute(t"""
            UPDATE celeryflow_steps SET lease_expires_at = {expires_at} WHERE (run_id, node, lane) IN (
                SELECT run_id, node, lane FROM celeryflow_steps WHERE state = 'running' AND worker = {worker_id}
                {LOCK_OR_SKIP})""")
        self._execute(
            t"UPDATE celeryflow_revoked_attempts SET lease_expires_at = {expires_at} WHERE worker = {worker_id}"
        )

    def add_revoked(self, step: Step) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_revoked_attempts
                (token, run_id, node, worker, host_dispatch_id, admission_key, assigned_worker, lease_expires_at)
            VALUES ({step.token}, {step.run_id}, {step.node}, {step.worker}, {step.host_dispatch_id},
                {step.admission_key}, {step.assigned_worker}, {step.lease_expires_at})""")

    def find_revoked(self, worker_id: str | None = None) -> Statement[tuple[str, str]]:
        """Return the token and host dispatch id of each revoked attempt, by default on any worker."""
        on_worker = t"WHERE worker = {worker_id}" if worker_id else t""
        return self._select(as_tuple, t"SELECT token, host_dispatch_id FROM celeryflow_revoked_attempts {on_worker}")

    def delete_revoked(self, token: str | None) -> Statement[bool]:
        """Return whether the attempt held a slot."""
        query = t"DELETE FROM celeryflow_revoked_attempts WHERE token = {token} RETURNING admission_key IS NOT NULL"
        return self._modify(bool, query)

    def delete_expired_revoked(self, now: float) -> None:
        expired = t"FROM celeryflow_revoked_attempts WHERE lease_expires_at < {now}"
        if self._select(bool, t"SELECT 1 {expired} LIMIT 1").first:  # an idle sweeper writes nothing
            self._execute(t"DELETE {expired}")
