"""Queries on parked steps, and on the slots that they wait for."""

from collections.abc import Collection
from string.templatelib import Template
from typing import NamedTuple

from celeryflow.domain.constraints import Grant, KeyRange
from celeryflow.domain.state import StepId
from celeryflow.store.compiler import LOCK_OR_SKIP, as_filter, list_columns, one_of
from celeryflow.store.statement import Queries, Statement, as_tuple
from celeryflow.store.steps import HAS_SLOT, STEP_WITH_RUN, StepWithRun, make_step_with_run, match_keys, match_step


class ParkedStep(NamedTuple):
    """Sorts in the order of admission."""

    priority_rank: int
    sort_time: float
    run_id: int
    node: str
    lane: int
    flow: str
    admission_key: str
    state_entered_at: float


class SlotHolder(NamedTuple):
    state: str  # queued, running, or stopping for a revoked attempt
    admission_key: str
    assigned_worker: str | None
    run_id: int
    node: str
    lane: int
    flow: str
    queue: str | None
    worker: str | None
    held_since: float | None


class SlotUsage(NamedTuple):
    state: str
    admission_key: str
    assigned_worker: str | None
    priority_rank: int
    slow_queue: str | None  # the queue, if these steps have been delayed in it
    step_count: int


_SELECT_PARKED = t"SELECT {list_columns(ParkedStep)} FROM celeryflow_steps"


def _match_still_parked(step: ParkedStep) -> Template:
    """A locked step is skipped: waiting for it while holding the locks of others could deadlock."""
    by_key = match_step(StepId(step.run_id, step.node, step.lane))
    is_parked = as_filter(t"state = 'parked' AND admission_key = {step.admission_key}")
    return t"{by_key} AND EXISTS (SELECT 1 FROM celeryflow_steps WHERE {by_key} AND {is_parked} {LOCK_OR_SKIP})"


class ConstraintQueries(Queries):
    def list_wait_queues(self, keys: KeyRange) -> Statement[str]:
        """It costs one index probe for each key. With min(), a planner without statistics would read every step."""

        def select_next(after: object) -> Template:
            return t"""(SELECT admission_key FROM celeryflow_steps WHERE state = 'parked'
                AND admission_key > {after} AND admission_key < {keys.upper} ORDER BY admission_key LIMIT 1)"""

        query = t"""WITH RECURSIVE found (name) AS (
                SELECT {select_next(keys.lower)} UNION ALL SELECT {select_next(t"name")} FROM found
                WHERE name IS NOT NULL)
            SELECT name FROM found WHERE name IS NOT NULL"""
        return self._select(str, query)

    def has_parked_steps(self) -> Statement[bool]:
        return self._select(
            bool, t"SELECT 1 FROM celeryflow_steps WHERE state = 'parked' ORDER BY admission_key LIMIT 1"
        )

    def get_head(self, key: str, limit: int, flows: Collection[str] | None = None) -> Statement[ParkedStep]:
        of_flows = t"" if flows is None else t"AND flow {one_of(flows)}"
        query = t"""{_SELECT_PARKED} WHERE state = 'parked' AND admission_key = {key} {of_flows}
            ORDER BY priority_rank, sort_time, run_id LIMIT {limit}"""
        return self._select(ParkedStep, query)

    def find_parked_in_runs(self, run_ids: Collection[int]) -> Statement[ParkedStep]:
        query = t"{_SELECT_PARKED} WHERE run_id {one_of(run_ids)} AND {as_filter(t"state = 'parked'")}"
        return self._select(ParkedStep, query)

    def count_parked_by_key(self) -> Statement[tuple[str, int]]:
        query = t"SELECT admission_key, count(*) FROM celeryflow_steps WHERE state = 'parked' GROUP BY admission_key"
        return self._select(as_tuple, query)

    def list_slot_holders(self) -> Statement[SlotHolder]:
        query = t"""SELECT state, admission_key, assigned_worker, run_id, node, lane, flow, queue, worker,
                CASE state WHEN 'queued' THEN state_entered_at ELSE started_at END FROM celeryflow_steps
                WHERE {HAS_SLOT}
            UNION ALL SELECT 'stopping', admission_key, assigned_worker, run_id, node, 0, '', NULL, worker, NULL
            FROM celeryflow_revoked_attempts WHERE admission_key IS NOT NULL"""
        return self._select(SlotHolder, query)

    def get_slot_usage(self, keys: KeyRange, slow_before: float) -> Statement[SlotUsage]:
        query = t"""SELECT state, admission_key, assigned_worker, priority_rank,
                CASE WHEN state_entered_at < {slow_before} THEN queue END, count(*)
            FROM celeryflow_steps WHERE {HAS_SLOT} AND {match_keys(keys)} GROUP BY 1, 2, 3, 4, 5
            UNION ALL SELECT 'stopping', admission_key, assigned_worker, 0, NULL, 1
            FROM celeryflow_revoked_attempts WHERE {match_keys(keys)}"""
        return self._select(SlotUsage, query)

    def count_queued_by_rank(self, queue: str, limit: int) -> Statement[tuple[int, int]]:
        query = t"""SELECT priority_rank, count(*) FROM (
                SELECT priority_rank FROM celeryflow_steps WHERE state = 'queued' AND queue = {queue}
                ORDER BY priority_rank LIMIT {limit}) AS queued
            GROUP BY priority_rank"""
        return self._select(as_tuple, query)

    def count_running_by_queue(self) -> Statement[tuple[str, int]]:
        return self._select(
            as_tuple, t"SELECT queue, count(*) FROM celeryflow_steps WHERE state = 'running' GROUP BY queue"
        )

    def admit(self, step: ParkedStep, grant: Grant, now: float, *, takes_slot: bool) -> Statement[StepWithRun]:
        query = t"""UPDATE celeryflow_steps SET state = 'queued', queue = {grant.queue},
            assigned_worker = {grant.worker},
                admission_key = {step.admission_key if takes_slot else None}, state_entered_at = {now}, sent_at = {now}
            WHERE {_match_still_parked(step)} RETURNING {STEP_WITH_RUN}"""
        return self._modify(make_step_with_run, query)

    def change_key(self, step: ParkedStep, key: str, now: float) -> Statement[bool]:
        query = t"""UPDATE celeryflow_steps SET admission_key = {key}, state_entered_at = {now}
            WHERE {_match_still_parked(step)} RETURNING 1"""
        return self._modify(bool, query)

    def list_run_slots(self, flows: Collection[str]) -> Statement[tuple[str, int]]:
        return self._select(as_tuple, t"SELECT flow, run_id FROM celeryflow_run_slots WHERE flow {one_of(flows)}")

    def acquire_run_slot(self, run_id: int, flow: str) -> None:
        self._execute(
            t"INSERT INTO celeryflow_run_slots (run_id, flow) VALUES ({run_id}, {flow}) ON CONFLICT DO NOTHING"
        )

    def release_idle_run_slots(self, run_ids: Collection[int]) -> None:
        self._execute(t"""
            DELETE FROM celeryflow_run_slots WHERE run_id {one_of(run_ids)} AND (
                SELECT 1 FROM celeryflow_steps s WHERE s.run_id = celeryflow_run_slots.run_id
                AND {as_filter(t"state IN ('parked', 'queued', 'running', 'retrying')")} LIMIT 1) IS NULL""")
