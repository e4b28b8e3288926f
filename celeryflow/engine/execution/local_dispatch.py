"""dispatch="local": the completing transaction claims a successor, which then runs without a message."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from celeryflow.domain.outcomes import Succeeded
from celeryflow.domain.state import Step, StepId, StepState
from celeryflow.engine.core.ports import Message
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.effects import send_messages
from celeryflow.engine.execution.attempt import Attempt, ExecutionEngine
from celeryflow.engine.execution.claim import (
    ClaimRequest,
    claim_steps,
    generate_token,
    list_nodes_to_prefetch,
    make_claim_row,
)
from celeryflow.engine.execution.complete import Completion

_TIME_SLICE_SECONDS = 0.25  # then the task returns, so that other work or a shutdown gets the worker
_MESSAGE_COST_SECONDS = 0.0005
_MAX_WITHHELD_COUNT = 32
_MAX_WITHHOLD_SECONDS = 0.005


class LocalDispatcher:
    """It withholds the messages of short steps, which stay queued and unclaimed, and sends them if a step is slow."""

    def __init__(self, engine: ExecutionEngine, request: ClaimRequest, packed: Sequence[Message]) -> None:
        self._engine, self._request = engine, request
        self._deadline = time.monotonic() + _TIME_SLICE_SECONDS
        self._claimed: Attempt | None = None
        self._siblings: deque[Message] = deque()  # of the current run
        self._packed = deque(packed)  # of other runs
        self._results: dict[str, str | None] = {}

    def record_duration(self, step: Step, seconds: float) -> None:
        """One slow attempt may be noise, so it takes two before a short node counts as long."""
        key, durations = (step.flow, step.node), self._engine.node_durations
        durations[key] = min(seconds, durations.get(key, seconds) * 4 + _MESSAGE_COST_SECONDS / 2)

    def guard_withheld(self, step: Step) -> AbstractContextManager[object] | None:
        """Call before `step` executes, and enter the result while it does."""
        if self._siblings or self._packed:
            if self._is_short(step.flow, step.node):
                return self._engine.timers.call_if_slower(_MAX_WITHHOLD_SECONDS, self._send_withheld)
            self._send_withheld()
        return None

    def take_next(self) -> Attempt | None:
        attempt, self._claimed = self._claimed, None
        if attempt is None and self._siblings:
            self._send_withheld()
        while attempt is None and self._packed and time.monotonic() < self._deadline:
            [attempt], self._results = claim_steps(self._engine, [self._make_request(self._packed.popleft())]), {}
        if attempt is None:
            self._send_withheld()
        return attempt

    def claim_successors(self, unit: UnitOfWork, completions: Sequence[Completion]) -> Callable[[], None] | None:
        """Claim the step to execute next. The dispatcher itself changes only once the transaction has committed."""
        [(previous, outcome)], engine, tx = completions, self._engine, unit.tx
        run, code = unit.runs[previous.run.id], engine.catalog.get_code(previous.run.flow)
        if previous.step.is_lane or previous.options.time_limit or not previous.code or not code or self._claimed:
            return None
        if time.monotonic() > self._deadline or unit.config.is_paused(run.row.flow):
            return None
        if run.spec is not previous.spec:  # the run was upgraded during the attempt
            return None
        unit.flush()
        eligible = [each for each in unit.work.messages if self._is_eligible(each, previous)]
        if not (candidates := [*self._siblings, *eligible]):
            return None
        successor, others = candidates[0], eligible if self._siblings else eligible[1:]
        # A node that has never run here is withheld too, or this process might never measure it.
        short = [each for each in others if self._is_short(each.flow, each.node, default=True)]
        withheld = [*self._siblings][1:] + (short if self._is_short(successor.flow, successor.node) else [])
        del withheld[_MAX_WITHHELD_COUNT:]
        unit.work.messages = [each for each in unit.work.messages if each is not successor and each not in withheld]

        run_id, options = run.row.id, run.snapshot.options[successor.node]
        row = make_claim_row(self._make_request(successor), generate_token(engine), options, unit.now)
        claimed = tx.steps.claim([row], unit.now, engine.settings.lease, unit.config.version)
        # Earlier results are still valid only if each completion since has found the run's version unchanged.
        results = {**self._results, **previous.inputs} if unit.is_unverified(run_id) else {}
        if isinstance(outcome, Succeeded):
            results[previous.step.node] = outcome.result
        parents = code.nodes[successor.node].parents
        unread = [StepId(run_id, name) for name in parents - results.keys()]
        inputs = tx.steps.get_results(unread) if unread else ()
        owns_run = run.row.in_progress_step_count == 1 + len(withheld)
        names = list_nodes_to_prefetch(run.spec, successor.node, run.snapshot.steps) if owns_run else ()
        ids = [StepId(run_id, name) for name in names]
        pending = tx.steps.get_pending(ids, 1 + len(withheld)) if ids else ()

        def on_commit() -> None:
            has_conflict, step = unit.has_conflict(run_id), claimed.first
            unsent = withheld if step else [successor, *withheld]
            self._siblings = deque(each for each in unsent if not has_conflict or each in self._siblings)
            if step:
                results.update((node, result) for _, node, result in inputs)
                self._results, snapshot = results if self._siblings and not has_conflict else {}, run.snapshot
                attempt = self._claimed = Attempt.create(engine, snapshot, step)
                attempt.inputs = {name: results[name] for name in parents & results.keys()}
                attempt.run_inputs = previous.run_inputs
                if owns_run and not has_conflict:
                    snapshot.steps = {
                        key: each for key, each in snapshot.steps.items() if each.state is StepState.PENDING
                    }
                    snapshot.steps |= {each.key: each for each in pending}
                    attempt.use_snapshot(snapshot)

        return on_commit

    def _make_request(self, message: Message) -> ClaimRequest:
        worker, host_dispatch_id = self._request.worker, self._request.dispatch_id
        return ClaimRequest(
            message.flow, message.node, message.run_id, 0, message.dispatch_id, worker, host_dispatch_id
        )

    def _is_eligible(self, message: Message, previous: Attempt) -> bool:
        catalog = self._engine.catalog
        options = catalog.get_options(previous.spec)
        if options[message.node].sharded or message.time_limit or message.queue != previous.step.queue:
            return False
        return catalog.get_node_code(previous.spec, message.node, self._engine.config) is not None

    def _is_short(self, flow: str, node: str, *, default: bool = False) -> bool:
        duration = self._engine.node_durations.get((flow, node))
        return default if duration is None else duration < _MESSAGE_COST_SECONDS

    def _send_withheld(self) -> None:
        if messages := [*self._siblings, *self._packed]:
            self._siblings.clear()
            self._packed.clear()
            send_messages(self._engine, messages)
