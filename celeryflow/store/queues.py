"""Queries on queued steps, for resending and rerouting their messages."""

from collections.abc import Collection
from string.templatelib import Template
from typing import NamedTuple

from celeryflow.domain.state import Step
from celeryflow.store.compiler import LOCK_OR_SKIP, as_filter, one_of
from celeryflow.store.statement import Queries, Statement
from celeryflow.store.steps import STEP, STEP_WITH_RUN, StepWithRun, make_step, make_step_with_run, match_step

_QUEUED = t"FROM celeryflow_steps s WHERE s.state = 'queued'"
# This and get_heads cost a few index probes for each queue, whatever its length.
_QUEUE_NAMES = t"""queues (name) AS (
    SELECT (SELECT s.queue {_QUEUED} AND s.queue > '' ORDER BY s.queue LIMIT 1)
    UNION ALL SELECT (SELECT s.queue {_QUEUED} AND s.queue > name ORDER BY s.queue LIMIT 1)
    FROM queues WHERE name IS NOT NULL)"""


class QueueHead(NamedTuple):
    """The oldest message of one priority rank in a queue."""

    queue: str
    priority_rank: int
    sent_at: float
    queued_at: float
    flow: str


class QueueQueries(Queries):
    def list_names(self) -> Statement[str]:
        return self._select(str, t"WITH RECURSIVE {_QUEUE_NAMES} SELECT name FROM queues WHERE name IS NOT NULL")

    def get_heads(self, flows: Collection[str]) -> Statement[QueueHead]:
        ranks = t"SELECT s.priority_rank {_QUEUED} AND s.queue = name"
        head = t"""{_QUEUED} AND s.queue = name AND s.priority_rank = n AND s.flow {one_of(flows)}
            ORDER BY s.sent_at LIMIT 1"""
        query = t"""WITH RECURSIVE {_QUEUE_NAMES}, ranks (name, n) AS (
                SELECT name, ({ranks} ORDER BY s.priority_rank LIMIT 1) FROM queues WHERE name IS NOT NULL
                UNION ALL SELECT name, ({ranks} AND s.priority_rank > n ORDER BY s.priority_rank LIMIT 1)
                FROM ranks WHERE n IS NOT NULL)
            SELECT name, n, (SELECT s.sent_at {head}), (SELECT s.state_entered_at {head}), (SELECT s.flow {head})
            FROM ranks WHERE (SELECT 1 {head}) IS NOT NULL"""
        return self._select(QueueHead, query)

    def has_step_older_than(self, queue: str, cutoff: float) -> Statement[bool]:
        return self._select(bool, t"SELECT 1 {_QUEUED} AND queue = {queue} AND state_entered_at < {cutoff} LIMIT 1")

    def resend_in_queue(
        self, queue: str, rank: int, flows: Collection[str], cutoff: float, now: float, limit: int
    ) -> Statement[StepWithRun]:
        """Probes do not pass through a worker's own queue, so an assigned step is resent with exponential backoff."""
        selected = t"""state = 'queued' AND queue = {queue} AND priority_rank = {rank} AND flow {one_of(flows)} AND (
            assigned_worker IS NULL OR sent_at - state_entered_at < {cutoff} - sent_at OR sent_at < {cutoff - 60})"""
        return self._resend(selected, cutoff, now, limit)

    def resend_in_runs(self, run_ids: Collection[int], cutoff: float, now: float, limit: int) -> Statement[StepWithRun]:
        return self._resend(t"run_id {one_of(run_ids)} AND {as_filter(t"state = 'queued'")}", cutoff, now, limit)

    def _resend(self, selected: Template, cutoff: float, now: float, limit: int) -> Statement[StepWithRun]:
        """A resent lane leaves its chord, which may have been lost with the message."""
        query = t"""UPDATE celeryflow_steps SET sent_at = {now}, chord_id = NULL WHERE (run_id, node, lane) IN (
                SELECT run_id, node, lane FROM celeryflow_steps WHERE {selected} AND sent_at <= {cutoff}
                LIMIT {limit} {LOCK_OR_SKIP})
            RETURNING {STEP_WITH_RUN}"""
        return self._modify(make_step_with_run, query)

    def find_with_site(self, queue: str) -> Statement[Step]:
        return self._select(make_step, t"SELECT {STEP} {_QUEUED} AND queue = {queue} AND site IS NOT NULL")

    def move(self, step: Step, queue: str, dispatch_id: str, now: float) -> Statement[StepWithRun]:
        """The new dispatch id makes the message in the old queue obsolete."""
        is_unchanged = as_filter(t"state = 'queued' AND queue = {step.queue} AND admission_key IS NULL")
        query = t"""UPDATE celeryflow_steps SET queue = {queue}, dispatch_id = {dispatch_id}, sent_at = {now}
            WHERE {match_step(step.id)} AND EXISTS (
                SELECT 1 FROM celeryflow_steps WHERE {match_step(step.id)} AND {is_unchanged} {LOCK_OR_SKIP})
            RETURNING {STEP_WITH_RUN}"""
        return self._modify(make_step_with_run, query)
