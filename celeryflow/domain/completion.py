"""The events that end an attempt, of a node or of a lane."""

import json
from collections.abc import Mapping
from copy import replace
from typing import NamedTuple

from celeryflow.domain import transitions
from celeryflow.domain.conditions import Dependency, MissingCode, Notification, Poll, RetryDelay
from celeryflow.domain.effects import CheckDependencies, SetResult, StartChord
from celeryflow.domain.error_signatures import compute_error_signature
from celeryflow.domain.outcomes import Failed, LossKind, Lost, Outcome, Skipped, Split, Succeeded, Suspended, Yielded
from celeryflow.domain.retries import compute_outage_delay, compute_retry_delay
from celeryflow.domain.snapshot import RunDraft
from celeryflow.domain.state import LaneTimes, Shard, Step, StepKey, StepState
from celeryflow.domain.wait_state import reset_waits_for_retry
from celeryflow.model.specs import NodeSpec
from celeryflow.settings import MAX_LANES, MAX_LOST_ATTEMPTS
from celeryflow.states import ENDED_STATES

_DEFAULT_LANE_COUNT = 2  # for a queue without registered workers


class ShardProgress(NamedTuple):
    """The shards of a lane's node and site, after the lane has recorded its own."""

    has_pending: bool = False
    next_retry_at: float | None = None
    failure_summary: str | None = None
    retry_reason: str = "a shard failed"
    error_signature: str | None = None  # of the first failed shard


class AttemptEnded(NamedTuple):
    """The caller has checked that the attempt holds the step's token."""

    step: StepKey
    outcome: Outcome
    wait_state: str | None = None  # None leaves it unchanged
    notification_count: int | None = None  # the run's, when the step was claimed
    shard_progress: ShardProgress = ShardProgress()
    may_be_executing: bool = False

    def apply(self, draft: RunDraft) -> None:
        step, outcome = draft.get_step(self.step), self.outcome
        if self.may_be_executing:
            transitions.revoke_attempt(draft, step)
        if step.is_lane or isinstance(outcome, Suspended):
            transitions.record_interval(draft, step)
        transitions.release_claim(step)
        step.wait_state = self.wait_state or step.wait_state
        if isinstance(outcome, Lost):
            step.worker_crash_count += outcome.is_worker_crash
        elif not isinstance(outcome, Suspended):
            step.worker_crash_count = 0
        match outcome:
            case Succeeded(result, selected_targets):
                draft.effects.append(SetResult(step.node, result))
                transitions.end_node(draft, step, StepState.SUCCEEDED, selected_targets=selected_targets)
            case Suspended(Notification() | Poll()) if self.notification_count != draft.run.notification_count:
                transitions.enqueue_step(draft, step)  # a notification arrived during the attempt
            case Suspended(condition):
                if isinstance(condition, MissingCode):
                    step.started_at = None
                elif isinstance(condition, Dependency):
                    draft.effects.append(CheckDependencies())
                transitions.suspend_step(draft, step, condition)
            case _ if step.is_lane:
                if not isinstance(outcome, Yielded):
                    step.chord_id = None  # its chord may have counted the failure
                _end_time_slice(draft, step, self.shard_progress)
            case Skipped():
                transitions.end_node(draft, step, StepState.SKIPPED)
            case Split(shard_counts):
                transitions.record_attempt(draft, step, outcome.kind)
                step.shard_count, step.failure_count, step.wait_state = sum(shard_counts.values()), 0, None
                create_lanes(draft, step, shard_counts)
            case Failed() | Lost():
                _retry_or_fail(draft, step, outcome)


class ShardsReleased(NamedTuple):
    """Restart the lanes that had found no shard. Their chord has counted them, so they return outside it."""

    lane: StepKey

    def apply(self, draft: RunDraft) -> None:
        site = draft.get_step(self.lane).site
        for lane in draft.get_lanes(self.lane.node):
            if lane.state == StepState.SUCCEEDED and lane.site == site:
                lane.chord_id = lane.ended_at = None
                transitions.enqueue_step(draft, lane)


class ShardUpdate(NamedTuple):
    shard: Shard
    state: StepState
    delay: float = 0.0


def resolve_shard(claimed: Shard, outcome: Failed | Lost | Skipped, options: NodeSpec, jitter: float) -> ShardUpdate:
    """Return the state of a shard whose attempt did not succeed."""
    shard = replace(claimed)
    if isinstance(outcome, Skipped):
        return ShardUpdate(shard, StepState.SKIPPED)
    delay = _count_failure(shard, outcome, options, jitter)
    return ShardUpdate(shard, StepState.FAILED) if delay is None else ShardUpdate(shard, StepState.RETRYING, delay)


def create_lanes(draft: RunDraft, node: Step, pending_counts: Mapping[str, int]) -> None:
    """Start lanes for a node's pending shards, which are counted by site."""
    if not (sites := _assign_lane_sites(draft, draft.snapshot.options[node.node], pending_counts)):
        transitions.enqueue_step(draft, node)
        return
    node.state, node.chord_id = StepState.SHARDING, draft.generate_id()
    template = Step(node.run_id, node.node, 0, node.flow, generation=node.generation, chord_id=node.chord_id)
    template.lane_times = json.dumps(LaneTimes(draft.now))
    lanes = [replace(template, lane=number, site=site or None) for number, site in enumerate(sites, 1)]
    draft.replace_lanes(node.node, lanes)
    for lane in lanes:
        transitions.enqueue_step(draft, lane)
    draft.effects.append(StartChord(lanes[0], len(lanes)))


def _assign_lane_sites(draft: RunDraft, options: NodeSpec, pending_counts: Mapping[str, int]) -> list[str]:
    """Every site gets one lane, and the rest are assigned round-robin."""
    config, lane_counts = draft.snapshot.config, {}
    for site, shard_count in pending_counts.items():
        slot_count = config.count_slots(config.resolve_queue(options.queue, site))
        lane_counts[site] = min(shard_count, options.parallelism or slot_count or _DEFAULT_LANE_COUNT)
    rounds = range(max(lane_counts.values(), default=0))
    sites = [site for index in rounds for site, lane_count in lane_counts.items() if index < lane_count]
    return sites[: max(len(lane_counts), options.parallelism or MAX_LANES)]


def _count_failure(unit: Step | Shard, outcome: Failed | Lost, options: NodeSpec, jitter: float) -> float | None:
    """Update the counters of a node or a shard. Return the delay before its next attempt, or None if it has none."""
    if isinstance(outcome, Failed):
        unit.failure_count += 1
        delay = compute_retry_delay(options, unit.failure_count, jitter) if outcome.retryable else None
    elif outcome.loss_kind == LossKind.CHARGED:
        unit.lost_attempt_count += 1
        delay = unit.lost_attempt_count - 1.0 if unit.lost_attempt_count <= MAX_LOST_ATTEMPTS else None
    else:
        delay = (
            compute_outage_delay(unit.attempt - unit.failure_count, jitter)
            if outcome.loss_kind == LossKind.OUTAGE
            else 0.0
        )
    unit.attempt += delay is not None
    return delay


def _retry_or_fail(draft: RunDraft, step: Step, outcome: Failed | Lost) -> None:
    transitions.record_attempt(draft, step, outcome.kind, detail=outcome.error, traceback=outcome.traceback)
    delay = _count_failure(step, outcome, draft.snapshot.options[step.node], draft.random.random())
    if delay is None:
        signature = compute_error_signature(outcome.error, outcome.traceback)
        transitions.end_node(draft, step, StepState.FAILED, error=outcome.error, error_signature=signature)
        return
    step.started_at = None
    if isinstance(outcome, Failed):
        step.wait_state = reset_waits_for_retry(step.wait_state)
    if delay:
        step.error = outcome.error
        transitions.suspend_step(draft, step, RetryDelay(outcome.error, due_at=draft.now + delay))
    else:
        transitions.enqueue_step(draft, step)


def _end_time_slice(draft: RunDraft, lane: Step, progress: ShardProgress) -> None:
    retry_at = progress.next_retry_at
    if progress.has_pending or (retry_at is not None and retry_at <= draft.now):
        transitions.enqueue_step(draft, lane)
    elif retry_at is not None:
        transitions.suspend_step(draft, lane, RetryDelay(progress.retry_reason, due_at=retry_at))
    else:
        lane.state, lane.ended_at = StepState.SUCCEEDED, draft.now
        lanes = draft.get_lanes(lane.node)
        if any(each.state not in ENDED_STATES for each in lanes):
            return
        node = draft.get_step(StepKey(lane.node))
        if progress.failure_summary:
            transitions.archive_lane_times(draft, lane.node)
            transitions.end_node(
                draft, node, StepState.FAILED, error=progress.failure_summary, error_signature=progress.error_signature
            )
        else:  # an intact chord sends its body, the merge, when this lane's task returns
            is_intact = all(each.chord_id for each in lanes)
            transitions.enqueue_step(draft, node, chord_id=node.chord_id if is_intact else None)
