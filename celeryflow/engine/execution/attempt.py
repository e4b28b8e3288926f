"""One claimed attempt at a step, and the engine that executes attempts."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from celeryflow import durations, values
from celeryflow.domain.conditions import MissingCode
from celeryflow.domain.outcomes import Failed, Outcome, Suspended
from celeryflow.domain.reports import RunInputs
from celeryflow.domain.retries import compute_backoff
from celeryflow.domain.snapshot import RunSnapshot
from celeryflow.domain.state import RunRow, Shard, StartArguments, Step
from celeryflow.domain.wait_state import WaitState
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.execution.attempt_scope import AttemptScope
from celeryflow.engine.execution.event_loop import LoopLock
from celeryflow.engine.execution.exceptions import format_traceback, make_reportable, summarize_exception
from celeryflow.engine.runs.conditions import NewNotification
from celeryflow.engine.runs.params import decode_params
from celeryflow.errors import InvalidState
from celeryflow.model.code import NodeCode
from celeryflow.model.specs import FlowSpec, NodeSpec
from celeryflow.periods import Period
from celeryflow.store.statement import sanitize_text
lazy from celeryflow.store.alchemy import NodeConnection

# A dataclass evaluates its annotations, which would import SQLAlchemy. It does not evaluate an alias.
type _LazyNodeConnection = NodeConnection

# ctx.connection blocks the event loop, so an async node must not wait there for a row that another one has locked.
_async_transaction_lock = LoopLock()


@dataclass(kw_only=True)
class ExecutionEngine(Engine):
    make_context: Callable[[Attempt], object]
    instruments: list[Callable[[Attempt], AbstractContextManager[object]]] = field(default_factory=list)
    interrupt_after: Callable[[float], AbstractContextManager[object]] = nullcontext  # raises inside a body
    node_durations: dict[tuple[str, str], float] = field(default_factory=dict)  # recent seconds, by flow and node


class Interrupt(BaseException):
    """Exits a node's body. It is not an Exception, so that the node's `except Exception` does not catch it."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def make_failure(error: BaseException, *, retryable: bool, causes: Sequence[BaseException] = ()) -> Failed:
    """`causes` are the members of the group `error` that the summary names instead of the group."""
    summaries = dict.fromkeys(map(summarize_exception, causes or [error]))
    summary = sanitize_text(values.mask_passwords("; ".join(summaries)[:100_000]), 2_000)
    traceback = sanitize_text(values.mask_passwords(format_traceback(error)[-200_000:]), 20_000)
    return Failed(summary, traceback, make_reportable(causes[0] if len(causes) == 1 else error, summary), retryable)


def make_timeout(node: str, time_limit: float, attempt_number: int | None, traceback: str | None = None) -> Failed:
    message = f"Node {node!r} exceeded time_limit={durations.format_duration(time_limit)}"
    message += f"{f' on attempt {attempt_number}' if attempt_number else ''}. Increase time_limit or split the node."
    return Failed(f"TimeLimitExceeded: {message}", traceback, TimeoutError(message), retryable=True)


def clear_frames(outcome: Outcome | None) -> None:
    """An exception's frames refer back to it, so all that they hold would wait for a full garbage collection."""
    if isinstance(outcome, Failed) and (error := outcome.exception) is not None:
        error.__traceback__ = error.__context__ = error.__cause__ = None


@dataclass
class Attempt:
    engine: ExecutionEngine
    run: RunRow
    spec: FlowSpec
    step: Step  # as it was claimed
    options: NodeSpec
    code: NodeCode | None  # None if this process has no code for the node that is compatible with the run
    inputs: dict[str, str | None] = field(default_factory=dict)  # the parents' encoded results
    run_inputs: RunInputs | None = None
    snapshot: RunSnapshot | None = None  # prefetched, so that the completion may need no reads
    shard: Shard | None = None  # the one that a lane is executing
    notifications: list[NewNotification] = field(default_factory=list)
    wait_state: WaitState | None = None  # None until the body waits
    suspension: Suspended | None = None  # of an unmet wait, in case the body swallows its Interrupt
    scope: AttemptScope | None = None  # of the latest execution of the body
    connection: _LazyNodeConnection | None = None
    outcome: Outcome | None = None  # set before the instruments exit
    is_interrupted: bool = False
    _sharing: ExitStack | None = None
    _holds_transaction_lock = False

    @classmethod
    def create(cls, engine: ExecutionEngine, snapshot: RunSnapshot, step: Step) -> Self:
        code = engine.catalog.get_node_code(snapshot.spec, step.node, snapshot.config)
        return cls(engine, snapshot.run, snapshot.spec, step, snapshot.options[step.node], code)

    def use_snapshot(self, snapshot: RunSnapshot) -> None:
        snapshot.steps[self.step.key], snapshot.is_admitted = self.step, True
        self.snapshot = snapshot

    @cached_property
    def params(self) -> Any:
        return decode_params(self.engine.catalog.get_code(self.run.flow), self._get_run_inputs().params)

    @cached_property
    def partition(self) -> dict[str, Any]:
        return (
            StartArguments.from_json(self._get_run_inputs().start_arguments).partition
            if self.run.partition_suffix
            else {}
        )

    @cached_property
    def period(self) -> Period | None:
        code = self.engine.catalog.get_code(self.run.flow)  # every version has the same keys, so this needs no query
        return code.timeline.from_key(self.run.period_key) if code and code.timeline else None

    def holds_token(self) -> bool:
        return bool(self.engine.database.steps.holds_token(self.step).first)

    def get_wait_state(self) -> WaitState:
        self.wait_state = self.wait_state or WaitState(self.step.wait_state)
        return self.wait_state

    def create_deferral(self) -> Suspended:
        """Leave a node for which this worker has no compatible code to another worker."""
        failure_count = (self.get_wait_state().count_deferral() + 1) // 2
        delay = compute_backoff(base_delay=0.05, failure_count=failure_count, max_delay=15.0)
        return Suspended(MissingCode(self.step.worker or "", due_at=self.engine.clock.now() + delay))

    def connect(self) -> NodeConnection:
        """The transaction begins at first use, so it is as short as the node allows."""
        if not self.options.transactional:
            raise InvalidState(f"Node {self.step.node!r} uses ctx.connection. Give it transactional=True.")
        if self.connection is None and _async_transaction_lock.acquire():
            if self._sharing is None or self.connection is not None:  # it ended or connected during the wait
                _async_transaction_lock.release()
            else:
                self._holds_transaction_lock = True
        if self._sharing is None:
            raise InvalidState(f"ctx.connection was used after the attempt of node {self.step.node!r} had ended.")
        if self.connection is None:
            self.connection = NodeConnection(self.engine.database.sqlalchemy, self.step.token)
        return self.connection

    def share_connection(self) -> None:
        """Call before the body: it may connect in another context, such as an asyncio task's."""
        if self.options.transactional and self._sharing is None:
            self._sharing = ExitStack()
            self._sharing.enter_context(
                self.engine.database.share_driver(lambda: self.connection and self.connection.driver)
            )

    def disconnect(self, *, commit: bool) -> None:
        connection, self.connection = self.connection, None
        sharing, self._sharing = self._sharing, None
        if sharing is not None:
            sharing.close()
        try:
            if connection is not None:
                connection.finish(commit=commit)
        finally:
            if self._holds_transaction_lock:
                self._holds_transaction_lock = False
                _async_transaction_lock.release()

    def _get_run_inputs(self) -> RunInputs:
        self.run_inputs = self.run_inputs or self.engine.inspection.get_inputs([self.run.id]).one
        return self.run_inputs
