"""The state machine of a run: a node ends, its edges resolve, and its successors become ready or end in turn."""

import json
from collections.abc import Collection, Iterable
from copy import replace
from functools import partial
from random import Random
from typing import Protocol

from celeryflow.domain.conditions import Condition, RetryDelay, UnsatisfiableNeed
from celeryflow.domain.constraints import (
    SHARED,
    AdmissionKey,
    describe_unknown_limit,
    encode_admission_key,
    needs_slot,
)
from celeryflow.domain.effects import (
    AddCondition,
    ClearAlerts,
    DeleteNodeConditions,
    EmitEvent,
    RevokeAttempt,
    SendMessage,
    SetEdge,
)
from celeryflow.domain.error_signatures import compute_error_signature
from celeryflow.domain.snapshot import MissingSteps, RunDraft, RunSnapshot, Transition
from celeryflow.domain.state import IN_PROGRESS, LaneTimes, Step, StepState
from celeryflow.model.specs import EdgeKind
from celeryflow.states import ENDED_STATES, EdgeState

# Exceeds any difference between priorities, so that a backfill runs after all live work.
BACKFILL_RANK_OFFSET = 10_000


class RunEvent(Protocol):
    def apply(self, draft: RunDraft, /) -> None: ...


def apply_event(snapshot: RunSnapshot, event: RunEvent, now: float, random: Random) -> Transition | MissingSteps:
    """Compute the rows and effects that follow from `event`. `random` supplies dispatch ids and retry jitter."""
    draft = RunDraft(snapshot, now, random)
    try:
        event.apply(draft)
        _propagate_edges(draft)
    except MissingSteps as missing:
        return missing.with_traceback(None)
    if not draft.run.unfinished_node_count and draft.run.state == "active":
        end_run(draft, "failed" if draft.run.error else "succeeded")
    return draft.to_transition()


def evaluate_join(draft: RunDraft, step: Step) -> None:
    """Activate or end a pending node whose incoming edges are all resolved."""
    satisfied_count, edge_count = step.satisfied_edge_count, len(draft.spec.incoming[step.node])
    if step.blocked_edge_count:
        end_node(draft, step, StepState.UPSTREAM_FAILED)
    elif satisfied_count < edge_count and not (satisfied_count and draft.spec.nodes[step.node].join == "any"):
        end_node(draft, step, StepState.SKIPPED)
    elif step.error:  # set by an unsatisfiable need
        _fail_without_attempt(draft, step, step.error)
    elif step.unmet_condition_count or draft.run.unmet_condition_count:
        step.state, step.state_entered_at = StepState.WAITING, draft.now
    else:
        enqueue_step(draft, step)


def enqueue_step(draft: RunDraft, step: Step, *, chord_id: str | None = None) -> None:
    """Queue a ready step, or park it for admission. The chord `chord_id` delivers its message, if one is given."""
    snapshot, run = draft.snapshot, draft.run
    options, config = snapshot.options[step.node], snapshot.config
    if options.limit and options.limit not in config.limits and not step.is_lane and snapshot.is_own_flow:
        _fail_without_attempt(draft, step, describe_unknown_limit(options.limit))
        return
    step.dispatch_id, step.state_entered_at = chord_id or draft.generate_id(), draft.now
    step.priority_rank = (BACKFILL_RANK_OFFSET if run.backfill_id else 0) - options.priority
    if not step.is_lane:
        step.site = options.site
    run_needs_admission = not snapshot.is_admitted and (draft.spec.max_active_runs or run.backfill_id)
    if (
        run_needs_admission
        or needs_slot(step.key, options)
        or options.queue in config.caps
        or config.is_paused(run.flow)
    ):
        park_step(draft, step)
        return
    step.state, step.sent_at, step.queue = StepState.QUEUED, draft.now, config.resolve_queue(options.queue, step.site)
    if not chord_id:
        draft.effects.append(SendMessage(step.key, step.dispatch_id))


def park_step(draft: RunDraft, step: Step) -> None:
    snapshot = draft.snapshot
    options, config = snapshot.options[step.node], snapshot.config
    limit, resources = (options.limit, options.resources) if needs_slot(step.key, options) else (None, ())
    max_active_runs = None if snapshot.is_admitted else draft.spec.max_active_runs
    key = AdmissionKey(
        step.flow if max_active_runs or config.is_paused(step.flow) else SHARED,
        limit,
        options.queue,
        step.site,
        resources,
        max_active_runs,
        is_backfill=bool(draft.run.backfill_id) and not snapshot.is_admitted,
        app_label=config.get_app_label(step.flow) if resources else "",
        lost_slot_race=bool(limit) and step.state == StepState.QUEUED,
    )
    step.state, step.admission_key, step.assigned_worker = StepState.PARKED, encode_admission_key(key), None


def suspend_step(draft: RunDraft, step: Step, condition: Condition) -> None:
    step.state = StepState.RETRYING if isinstance(condition, RetryDelay) else StepState.WAITING
    step.state_entered_at = draft.now
    add_condition(draft, replace(condition, step=step.key))


def add_condition(draft: RunDraft, condition: Condition) -> None:
    draft.effects.append(AddCondition(condition))
    if not condition.is_met:
        (draft.get_step(condition.step) if condition.step else draft.run).unmet_condition_count += 1


def add_dependencies(draft: RunDraft, dependencies: Iterable[Condition | UnsatisfiableNeed]) -> None:
    """An unsatisfiable need fails its node, or for a whole flow the root nodes, as soon as the node is reached."""
    for dependency in dependencies:
        if isinstance(dependency, Condition):
            add_condition(draft, dependency)
            continue
        for step in draft.get_nodes([dependency.node] if dependency.node else draft.spec.roots):
            if step.state == StepState.PENDING:
                step.error = dependency.error
            elif step.state == StepState.WAITING:
                _fail_without_attempt(draft, step, dependency.error)


def release_claim(step: Step) -> None:
    step.token = step.admission_key = step.assigned_worker = step.lease_expires_at = step.deadline = None


def revoke_attempt(draft: RunDraft, step: Step) -> None:
    """Fence an attempt that may still be executing."""
    if step.token:
        draft.effects.append(RevokeAttempt(replace(step)))
    release_claim(step)


def abort_step(draft: RunDraft, step: Step) -> None:
    """Stop a node's attempt, lanes and waits. The caller then sets its new state."""
    if step.state == StepState.RUNNING:
        record_attempt(draft, step, "cancelled")
    else:
        record_interval(draft, step)
    revoke_attempt(draft, step)
    if step.state == StepState.SHARDING:
        for lane in draft.get_lanes(step.node):
            if lane.state not in ENDED_STATES:
                record_interval(draft, lane)
                revoke_attempt(draft, lane)
                lane.state, lane.unmet_condition_count, lane.ended_at = StepState.CANCELLED, 0, draft.now
        archive_lane_times(draft, step.node)
    if step.unmet_condition_count or step.state == StepState.SHARDING:
        draft.effects.append(DeleteNodeConditions([step.node]))
        step.unmet_condition_count = 0


def record_attempt(draft: RunDraft, step: Step, what: str, **details: str | None) -> None:
    started_at, queued_at = step.started_at or draft.now, step.state_entered_at
    if queued_at and queued_at < started_at:
        draft.record_history("wait", "queue", step, at=queued_at, until=started_at, detail=step.queue)
    details |= {"actor": step.worker, "task_id": step.dispatch_id}
    draft.record_history("attempt", what, step, at=started_at, until=step.ended_at or draft.now, **details)


def record_interval(draft: RunDraft, step: Step) -> None:
    """Record the time in a state that `step` is leaving, where no attempt or met condition records it."""
    entered_at, record = step.state_entered_at, partial(draft.record_history, "interval", step=step)
    if step.is_lane:
        step.lane_times = json.dumps(LaneTimes.measure(step, draft.now))
    elif step.state == StepState.RUNNING and step.started_at:
        record("queued", at=entered_at or step.started_at, until=step.started_at)
        record("running", at=step.started_at, until=draft.now)
    elif step.state in IN_PROGRESS - {StepState.SHARDING} and entered_at and entered_at < draft.now:
        record("queued" if step.state == StepState.QUEUED else "waiting", at=entered_at, until=draft.now)


def archive_lane_times(draft: RunDraft, node: str) -> None:
    """Move the totals of a split's ended lanes to the history, since a retry deletes the lanes."""
    for lane in draft.get_lanes(node):
        if lane.lane_times:
            draft.record_history("interval", "lane", lane, at=lane.ended_at or draft.now, detail=lane.lane_times)
            lane.lane_times = None


def end_node(
    draft: RunDraft,
    step: Step,
    state: StepState,
    *,
    error: str | None = None,
    error_signature: str | None = None,
    selected_targets: Collection[str] = (),
) -> None:
    run, spec = draft.run, draft.spec
    if step.unmet_condition_count:
        abort_step(draft, step)
    step.state, step.ended_at, step.error = state, draft.now, error
    run.unfinished_node_count -= 1
    draft.ended.append((step, selected_targets))
    if state == StepState.FAILED:
        if not run.error:
            run.error = f"{step.node}: {error}"
            run.error_signature = f"{step.node}: {error_signature or compute_error_signature(error or '')}"
        draft.effects.append(EmitEvent("node_failed", run.flow, {"key": run.key, "node": step.node, "message": error}))
        if spec.fail_fast:
            cancel_nodes(draft, spec.nodes.keys() - spec.failure_handlers - spec.get_with_descendants([step.node]))


def cancel_nodes(draft: RunDraft, names: Collection[str]) -> None:
    for step in draft.get_nodes(names):
        if step.state not in ENDED_STATES:
            abort_step(draft, step)
            end_node(draft, step, StepState.CANCELLED)


def end_run(draft: RunDraft, state: str) -> None:
    run = draft.run
    run.state, run.ended_at, run.deadline = state, draft.now, None
    if run.unmet_condition_count:  # the count stays above zero, which makes a retry wait again
        draft.effects.append(DeleteNodeConditions([None]))
    if run.deadline_missed:
        draft.effects.append(ClearAlerts())
    draft.effects.append(EmitEvent(f"run_{state}", run.flow, {"key": run.key, "message": run.error}))


def count_edge(target: Step, state: EdgeState) -> None:
    target.unresolved_edge_count -= state != EdgeState.UNCHECKED
    target.satisfied_edge_count += state == EdgeState.SATISFIED
    target.blocked_edge_count += state == EdgeState.BLOCKED


def _fail_without_attempt(draft: RunDraft, step: Step, error: str) -> None:
    end_node(draft, step, StepState.FAILED, error=error)
    draft.record_history("attempt", "failed", step, until=draft.now, detail=error)


def _propagate_edges(draft: RunDraft) -> None:
    """Resolve the outgoing edges of ended nodes breadth first, so that each level's steps are requested together."""
    resolved_count = 0
    while level := draft.ended[resolved_count:]:
        resolved_count += len(level)
        edges = [(edge, step, selected) for step, selected in level for edge in draft.spec.outgoing[step.node]]
        targets = draft.get_nodes([edge.target for edge, _, _ in edges])
        for (edge, source, selected), target in zip(edges, targets, strict=True):
            state = resolve_edge(edge.kind, source.state, is_selected=edge.target in selected)
            draft.effects.append(SetEdge(edge.source, edge.target, state))
            count_edge(target, state)
            if not target.unresolved_edge_count and target.state == StepState.PENDING:
                evaluate_join(draft, target)


def resolve_edge(kind: EdgeKind, source_state: StepState, *, is_selected: bool) -> EdgeState:
    if kind == "always":
        return EdgeState.SATISFIED
    if kind == "failed":
        has_failed = source_state in (StepState.FAILED, StepState.UPSTREAM_FAILED)
        return EdgeState.SATISFIED if has_failed else EdgeState.UNSATISFIED
    if source_state == StepState.SUCCEEDED:
        return EdgeState.SATISFIED if kind == "plain" or is_selected else EdgeState.UNSATISFIED
    return EdgeState.UNSATISFIED if source_state == StepState.SKIPPED else EdgeState.BLOCKED
