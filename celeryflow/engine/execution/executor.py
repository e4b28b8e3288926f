"""Executes one Celery task: claim its step, run the body, and complete the attempt."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from celeryflow.domain.outcomes import Fenced, Outcome, Split, Succeeded
from celeryflow.domain.state import Step
from celeryflow.engine.core.ports import Message
from celeryflow.engine.execution import invoke
from celeryflow.engine.execution.attempt import Attempt, ExecutionEngine, make_failure
from celeryflow.engine.execution.claim import ClaimRequest, claim_steps
from celeryflow.engine.execution.complete import Completion, apply_completions, commit_with_node, complete_attempts
from celeryflow.engine.execution.database_failures import LOST_COMMITS, retry_write
from celeryflow.engine.execution.lanes import LaneExecutor
from celeryflow.engine.execution.local_dispatch import LocalDispatcher
from celeryflow.engine.execution.time_limits import BodyTimer
from celeryflow.states import ENDED_STATES
from celeryflow.store.failures import StatementRejected

COMPLETION_RETRY_TIMEOUT_SECONDS = 24 * 3600

type Tracer = Callable[[Attempt, Callable[[], Outcome]], object]


class TaskExecutor:
    """With dispatch="local", the task also executes successors, and the steps that are `packed` into its message.

    `trace` runs each of those so that Celery shows it as a task of its own.
    """

    def __init__(
        self,
        engine: ExecutionEngine,
        request: ClaimRequest,
        trace: Tracer = lambda attempt, execute: execute(),
        packed: Sequence[Message] = (),
    ) -> None:
        self._engine, self._request, self._trace = engine, request, trace
        self._dispatcher = LocalDispatcher(engine, request, packed)
        self.has_ended_chord_member = False

    def execute(self) -> Outcome | None:
        """Return the outcome of the step that the message named, or None if there was nothing to claim."""
        [attempt] = claim_steps(self._engine, [self._request])
        outcome = self._execute_attempt(attempt) if attempt else None
        while attempt := self._dispatcher.take_next():
            self._trace(attempt, partial(self._execute_attempt, attempt))
        return outcome

    def _execute_attempt(self, attempt: Attempt) -> Outcome:
        started_at = time.monotonic()
        try:
            outcome = self._run_body(attempt) if attempt.code else attempt.create_deferral()
            if attempt.spec.dispatch == "local":
                self._dispatcher.record_duration(attempt.step, time.monotonic() - started_at)
            if attempt.connection is not None and isinstance(outcome, Succeeded | Split):
                completions = [Completion(attempt, outcome)]
                failure = commit_with_node(attempt, lambda unit: all(apply_completions(unit, completions)))
                if failure is None:
                    return outcome
                outcome = failure
        finally:
            attempt.disconnect(commit=False)
        if isinstance(outcome, Fenced):  # if it still holds its token, a failover has lost another of its commits
            outcome = LOST_COMMITS
        try:
            step = self._complete(attempt, outcome)
        except StatementRejected as error:
            step = self._complete(attempt, outcome := make_failure(error, retryable=True))
        self.has_ended_chord_member = bool(step and step.is_lane and step.chord_id and step.state in ENDED_STATES)
        return outcome if step else Fenced()

    def _run_body(self, attempt: Attempt) -> Outcome:
        with ExitStack() as stack:
            for instrument in self._engine.instruments:
                stack.enter_context(instrument(attempt))
            if guard := self._dispatcher.guard_withheld(attempt.step):
                stack.enter_context(guard)
            timer = stack.enter_context(BodyTimer(attempt))
            if attempt.step.is_lane:
                attempt.outcome = LaneExecutor(attempt, timer).execute()
            else:
                attempt.outcome = invoke.execute_body(attempt, partial(invoke.run_node, attempt), timer)
        return attempt.outcome

    def _complete(self, attempt: Attempt, outcome: Outcome) -> Step | None:
        claim_successors = self._dispatcher.claim_successors if attempt.spec.dispatch == "local" else None
        complete = partial(
            complete_attempts, self._engine, [Completion(attempt, outcome)], claim_successors=claim_successors
        )
        return retry_write(attempt, complete, COMPLETION_RETRY_TIMEOUT_SECONDS)[0]
