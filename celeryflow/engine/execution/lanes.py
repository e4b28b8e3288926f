"""Executes one time slice of a lane: it claims, runs and records batches of shards for about a second."""

import time
from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any

from celeryflow.domain.completion import ShardsReleased
from celeryflow.domain.outcomes import Failed, Fenced, Outcome, Succeeded, Yielded
from celeryflow.domain.state import Shard
from celeryflow.engine.core.engine import log, retry_while_unavailable
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.execution import invoke
from celeryflow.engine.execution.attempt import Attempt, clear_frames, make_failure
from celeryflow.engine.execution.complete import commit_with_node, save_shard_outcomes
from celeryflow.engine.execution.database_failures import retry_write
from celeryflow.engine.execution.time_limits import BodyTimer
from celeryflow.engine.runs.conditions import add_notifications
from celeryflow.store.failures import RunLost, StatementRejected

TIME_SLICE_SECONDS = 1.0
_LIMITED_TIME_SLICE_SECONDS = 0.2  # others may be waiting for the lane's slot
_TARGET_BATCH_SECONDS = 0.02
_MAX_BATCH_SECONDS = 0.1
_MAX_BATCH_SIZE = 2_000
_MAX_BATCH_BYTES = 4 << 20
_BATCH_GROWTH_FACTOR = 8
_RETRY_TIMEOUT_SECONDS = 3600
_IMMUTABLE_TYPES = (type(None), bool, int, float, str)


class LaneExecutor:
    def __init__(self, attempt: Attempt, timer: BodyTimer) -> None:
        assert attempt.code
        assert attempt.code.shard
        self._attempt, self._timer, self._call, self._codecs = attempt, timer, attempt.code.shard, attempt.code.codecs
        self._unstarted: deque[Shard] = deque()
        self._unsaved: list[tuple[Shard, Outcome]] = []
        self._result_description = f"The result of a shard of {attempt.step.node!r}"
        self._shared_arguments: dict[str, Any] | None = None

    def execute(self) -> Outcome:
        try:
            return self._execute_batches()
        except StatementRejected as error:
            return make_failure(error, retryable=True)

    def _execute_batches(self) -> Outcome:
        attempt, options, batch_size = self._attempt, self._attempt.options, 1
        deadline = time.monotonic() + (
            _LIMITED_TIME_SLICE_SECONDS if options.limit or options.resources else TIME_SLICE_SECONDS
        )
        while time.monotonic() < deadline:
            batch = retry_write(attempt, partial(self._save_and_claim, batch_size), _RETRY_TIMEOUT_SECONDS)
            if batch is None:
                return Fenced()
            self._unstarted, self._unsaved = deque(batch), []
            if not batch:
                break
            started_at = time.monotonic()
            with attempt.engine.timers.call_if_slower(_MAX_BATCH_SECONDS, self._release_shards):
                if not self._execute_batch(started_at + _MAX_BATCH_SECONDS):
                    return Fenced()
            if self._unstarted:
                retry_while_unavailable(self._release_shards, _RETRY_TIMEOUT_SECONDS)
            size_by_time = int(_TARGET_BATCH_SECONDS / ((time.monotonic() - started_at) / len(batch) + 1e-9))
            size_by_bytes = _MAX_BATCH_BYTES // (sum(len(shard.item) for shard in batch) // len(batch) + 1)
            batch_size = max(1, min(batch_size * _BATCH_GROWTH_FACTOR, size_by_time, size_by_bytes, _MAX_BATCH_SIZE))
        return Yielded(self._unsaved)

    def _save_and_claim(self, batch_size: int) -> list[Shard] | None:
        """Record the last batch and claim the next. Return None if the lane has lost its token."""
        lane = self._attempt.step
        with UnitOfWork(self._attempt.engine) as unit:
            if not self._lock_lane(unit):
                return None
            save_shard_outcomes(unit, lane, self._attempt.options, self._unsaved)
            batch = (
                unit.tx.shards.claim(lane, batch_size).rows or unit.tx.shards.claim(lane, 1, retry_due_by=unit.now).rows
            )
        return sorted(batch, key=lambda shard: shard.number)

    def _lock_lane(self, unit: UnitOfWork) -> bool:
        # No shard of a batch starts later than _MAX_BATCH_SECONDS from now, so each gets its whole time limit.
        time_limit = self._attempt.options.time_limit
        deadline = unit.now + _MAX_BATCH_SECONDS + time_limit if time_limit else None
        return bool(unit.tx.steps.set_deadline(self._attempt.step, deadline).first)

    def _execute_batch(self, deadline: float) -> bool:
        """Return False if the lane has lost its token."""
        attempt = self._attempt
        while True:
            try:
                shard = attempt.shard = self._unstarted.popleft()
            except IndexError:  # the timer's thread may have released the rest
                return True
            outcome = invoke.execute_body(attempt, self._run_shard, self._timer)
            is_committed = False
            if attempt.connection is not None or attempt.notifications:
                outcome = self._commit_shard(shard, outcome)
                is_committed = type(outcome) is Succeeded  # recording it again could outlast a failover that loses it
            if type(outcome) is Fenced:
                return False
            if type(outcome) is Failed:  # the lane's task continues, so Celery will not log it
                names = shard.number, attempt.run.flow, attempt.run.key, attempt.step.node
                log.error("Shard %d of %s/%s, node %s, failed\n%s", *names, outcome.traceback or outcome.error)
                clear_frames(outcome)
            if not is_committed:
                self._unsaved.append((shard, outcome))
            if time.monotonic() > deadline:
                return True

    def _run_shard(self) -> Outcome:
        attempt, call, shared = self._attempt, self._call, self._shared_arguments
        assert attempt.shard
        # Params and mutable arguments are decoded for each shard, or one could change what the next receives.
        vars(attempt).pop("params", None)
        arguments = invoke.decode_arguments(attempt, call) if shared is None else dict(shared)
        if shared is None and all(isinstance(value, _IMMUTABLE_TYPES) for value in arguments.values()):
            self._shared_arguments = dict(arguments)
        if call.input_name:
            arguments[call.input_name] = self._codecs.item.decode(attempt.shard.item, call.input_type)
        result, max_size = invoke.call_function(attempt, call, arguments), attempt.engine.settings.max_value_size
        return Succeeded(self._codecs.shard_result.encode(result, self._result_description, max_size))

    def _commit_shard(self, shard: Shard, outcome: Outcome) -> Outcome:
        """A shard that wrote or notified commits at once, together with its success."""
        attempt = self._attempt
        notifications, attempt.notifications = attempt.notifications, []
        if not isinstance(outcome, Succeeded):
            attempt.disconnect(commit=False)
            return outcome

        def record(unit: UnitOfWork) -> bool:
            # The shard's claim is checked too, since a failover can lose it and keep the lane's token.
            if (
                self._lock_lane(unit)
                and unit.tx.shards.save_result_if_claimed(attempt.step, shard, outcome.result).first
            ):
                add_notifications(unit, notifications, f"{attempt.run.flow}/{attempt.run.key}")
                return True
            return False

        def commit() -> Outcome:
            with UnitOfWork(attempt.engine) as unit:
                return outcome if record(unit) else Fenced()

        if attempt.connection is not None:
            return commit_with_node(attempt, record) or outcome
        return retry_while_unavailable(commit, _RETRY_TIMEOUT_SECONDS)

    def _release_shards(self) -> None:
        """A shard is slow: record those before it, and release those after it to other lanes."""
        claimed, numbers = self._attempt.step, []
        with suppress(IndexError):
            while True:  # from the end, so that all follow any that the lane's thread takes meanwhile
                numbers.append(self._unstarted.pop().number)
        outcomes = self._unsaved.copy()
        if not numbers and not outcomes:
            return
        with suppress(RunLost), UnitOfWork(self._attempt.engine) as unit:
            run = unit.lock_run(claimed.run_id, [claimed.key])
            if (lane := run.find_claimed(claimed)) is None:
                return
            save_shard_outcomes(unit, lane, self._attempt.options, outcomes)
            if numbers:
                unit.tx.shards.release(lane, start=numbers[-1])
                run.apply(ShardsReleased(lane.key))
        del self._unsaved[: len(outcomes)]
