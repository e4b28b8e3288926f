"""The second of a step's two transactions: record how its attempt ended, if it still holds the token."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from celeryflow.domain.completion import AttemptEnded, ShardProgress, resolve_shard
from celeryflow.domain.error_signatures import compute_error_signature
from celeryflow.domain.outcomes import Failed, Fenced, Lost, Outcome, Skipped, Split, Succeeded, Suspended, Yielded
from celeryflow.domain.state import HistoryRecord, Shard, Step, StepKey
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.execution.attempt import Attempt, make_failure
from celeryflow.engine.execution.database_failures import LOST_COMMITS, make_lost_outcome
from celeryflow.engine.runs.conditions import add_notifications
from celeryflow.model.specs import NodeSpec

_FAILED_CLAIM_DELAY_SECONDS = 1.0


class Completion(NamedTuple):
    attempt: Attempt
    outcome: Outcome


# Adds claims to the transaction, and may return a callback for after its commit.
type SuccessorClaimer = Callable[[UnitOfWork, Sequence[Completion]], Callable[[], None] | None]


def complete_attempts(
    engine: Engine, completions: Sequence[Completion], *, claim_successors: SuccessorClaimer | None = None
) -> list[Step | None]:
    """Return each step as it was committed, or None if its attempt was fenced.

    It is idempotent: after an ambiguous commit, a repetition finds the tokens gone.
    """
    with UnitOfWork(engine) as unit:
        unit.publishes_before_commit = True
        steps = apply_completions(unit, completions)
        applied = [each for each, step in zip(completions, steps, strict=True) if step]
        on_commit = claim_successors(unit, applied) if claim_successors and applied else None
    if on_commit:
        on_commit()
    for index, completion in enumerate(completions):
        run_id = completion.attempt.step.run_id
        if unit.has_conflict(run_id) or (run_id not in unit.runs and len(completions) > 1):
            completion.attempt.snapshot = None
            [steps[index]] = complete_attempts(engine, [completion], claim_successors=claim_successors)
    return steps


def apply_completions(unit: UnitOfWork, completions: Sequence[Completion]) -> list[Step | None]:
    """A batch skips the runs that are locked, since repairs lock runs in an order that it cannot follow."""
    counts = Counter(attempt.step.run_id for attempt, _ in completions)
    steps: list[Step | None] = [None] * len(completions)
    steps_to_lock: dict[int, list[StepKey]] = {}
    for index, (attempt, outcome) in enumerate(completions):
        claimed = attempt.step
        snapshot = (
            None if attempt.notifications or attempt.connection or counts[claimed.run_id] > 1 else attempt.snapshot
        )
        if snapshot and (run := unit.apply_unlocked(snapshot, claimed, _make_event(attempt, outcome))):
            steps[index] = run.snapshot.steps[claimed.key]
            continue
        children = () if claimed.is_lane else attempt.spec.children[claimed.node]
        steps_to_lock.setdefault(claimed.run_id, []).extend([claimed.key, *map(StepKey, children)])
    if steps_to_lock:
        unit.lock_runs(steps_to_lock, skip_locked=len(completions) > 1)
    for index, (attempt, outcome) in enumerate(completions):
        if attempt.step.run_id in steps_to_lock and (run := unit.runs.get(attempt.step.run_id)):
            steps[index] = _apply_under_lock(unit, run, attempt, outcome)
    return steps


def end_attempt(unit: UnitOfWork, run: LockedRun, event: AttemptEnded) -> None:
    """Write the shards that the attempt leaves behind, and apply the event."""
    step, outcome = run.snapshot.steps[event.step], event.outcome
    if isinstance(outcome, Split):
        # A large split commits its shards in chunks, and a failover can lose some while the token survives.
        saved_count = sum(outcome.shard_counts.values()) - len(outcome.unsaved_shards)
        if saved_count and unit.tx.shards.count_added(step).one != saved_count:
            event = event._replace(outcome=LOST_COMMITS)
        elif outcome.unsaved_shards or not saved_count:
            unit.tx.shards.add(step, outcome.unsaved_shards)
    elif step.is_lane and not isinstance(outcome, Suspended):
        event = event._replace(shard_progress=_release_shards(unit, step, run.snapshot.options[step.node], outcome))
    run.apply(event)


def commit_with_node(attempt: Attempt, record: Callable[[UnitOfWork], bool]) -> Outcome | None:
    """Commit what was written through ctx.connection together with `record`, which returns False if it is fenced.

    If that fails, return the outcome to record instead. If the commit did succeed, that outcome is fenced.
    """
    connection = attempt.connection
    assert connection
    try:
        connection.seal()
        with UnitOfWork(attempt.engine, connection=connection.driver, sees_commit=True) as unit:
            is_recorded = record(unit)
        attempt.disconnect(commit=is_recorded)
    except Exception as error:
        outcome = (
            make_lost_outcome(attempt, error) if connection.is_lost(error) else make_failure(error, retryable=True)
        )
        attempt.disconnect(commit=False)
        return outcome
    if not is_recorded:
        return Fenced()
    unit.run_post_commit_hooks()
    return None


def save_shard_outcomes(
    unit: UnitOfWork, lane: Step, options: NodeSpec, outcomes: Sequence[tuple[Shard, Outcome]]
) -> None:
    """The caller has checked the lane's token, and holds the lock on its step."""
    if results := [
        (shard.number, shard.attempt, each.result) for shard, each in outcomes if isinstance(each, Succeeded)
    ]:
        unit.tx.shards.save_results(lane, results)
    for shard, outcome in outcomes if len(results) < len(outcomes) else ():
        if isinstance(outcome, Failed | Lost | Skipped):
            update = resolve_shard(shard, outcome, options, unit.engine.random.random())
            error = None if isinstance(outcome, Skipped) else outcome.error
            signature = (
                None if isinstance(outcome, Skipped) else compute_error_signature(outcome.error, outcome.traceback)
            )
            unit.tx.shards.save_update(lane, shard.attempt, update, error, signature, unit.now)
        if isinstance(outcome, Failed | Lost):
            identity = lane.node, shard.number, lane.generation, shard.attempt
            details = outcome.error, outcome.traceback, lane.worker, lane.chord_id and f"{lane.chord_id}-{lane.lane}"
            unit.record_history(
                HistoryRecord(lane.run_id, lane.flow, "attempt", outcome.kind, unit.now, None, *identity, *details)
            )


def _make_event(attempt: Attempt, outcome: Outcome) -> AttemptEnded:
    wait_state = (
        json.dumps(attempt.wait_state.records) if attempt.wait_state and not isinstance(outcome, Succeeded) else None
    )
    return AttemptEnded(attempt.step.key, outcome, wait_state, attempt.run.notification_count)


def _apply_under_lock(unit: UnitOfWork, run: LockedRun, attempt: Attempt, outcome: Outcome) -> Step | None:
    claimed = attempt.step
    if not run.find_claimed(claimed):
        unit.tx.steps.delete_revoked(claimed.token)
        if claimed.admission_key:
            unit.request_admission()
        return None
    end_attempt(unit, run, _make_event(attempt, outcome))
    if attempt.notifications and isinstance(outcome, Succeeded | Split):
        add_notifications(unit, attempt.notifications, f"{run.row.flow}/{run.row.key}")
    return run.snapshot.steps[claimed.key]


def _release_shards(unit: UnitOfWork, lane: Step, options: NodeSpec, outcome: Outcome) -> ShardProgress:
    queries = unit.tx.shards
    if isinstance(outcome, Yielded):
        save_shard_outcomes(unit, lane, options, outcome.unsaved_outcomes)
        queries.release(lane)
    else:
        # The lane itself failed. A single shard is charged with that; a batch is not, but is retried shard by shard.
        if len(claimed := queries.find_claimed(lane).rows) == 1:
            save_shard_outcomes(unit, lane, options, [(claimed[0], outcome)])
        if isinstance(outcome, Failed) and not claimed:  # it could not claim shards, so an immediate retry would spin
            return ShardProgress(next_retry_at=unit.now + _FAILED_CLAIM_DELAY_SECONDS, retry_reason=outcome.error)
        queries.release(lane, retry_at=unit.now)
    pending_number, next_retry_at = queries.get_remaining_work(lane).one
    if pending_number is not None or next_retry_at is not None:
        return ShardProgress(pending_number is not None, next_retry_at)
    for number, error, signature, failed_count, shard_count in queries.summarize_failures(lane):
        return ShardProgress(
            failure_summary=f"{failed_count:,} of {shard_count:,} shards failed. Shard {number}: {error}",
            error_signature=signature,
        )
    return ShardProgress()
