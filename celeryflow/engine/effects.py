"""Post-commit work: sending messages, processing outbox entries, and admission. The sweeper repeats what is lost."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import partial

from celeryflow.engine.core.engine import Engine, log
from celeryflow.engine.core.flow_errors import JOB_WAIT_SECONDS, record_error
from celeryflow.engine.core.isolation import CallFailed, CallPending, InlineIsolator
from celeryflow.engine.core.messages import build_stored_message, pack_messages
from celeryflow.engine.core.ports import Message, PostCommitWork
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.runs import admission, conditions, reconciliation, results, supersession
from celeryflow.errors import Unavailable
from celeryflow.store.failures import StatementRejected
from celeryflow.store.outbox import OutboxEntry, OutboxKind
from celeryflow.store.queues import QueueQueries
from celeryflow.store.statement import Statement
from celeryflow.store.steps import StepWithRun

_RESEND_DELAY_SECONDS = 1.0
_RESEND_BATCH_SIZE = 1_000
_OUTBOX_LEASE_SECONDS = 5.0
_MAX_MESSAGES_BEFORE_COMMIT = 4
_OUTBOX_JOB = "Processing the outbox"

# Processing an entry can add another. Those are queued here, so that a long chain of runs does not recurse.
_pending_entries: ContextVar[deque[tuple[Engine, OutboxEntry]] | None] = ContextVar("celeryflow_outbox", default=None)


def publish_before_commit(engine: Engine, work: PostCommitWork) -> None:
    """Use the time in which the database flushes. If the commit fails, these messages find nothing to claim."""
    results.notify_waiting_callers(engine, work)
    if 0 < len(work.messages) <= _MAX_MESSAGES_BEFORE_COMMIT and not work.chords:
        try:
            engine.dispatcher.send(work.messages)
            work.messages = []
        except Unavailable as error:
            work.broker_error = str(error)


def run_post_commit_work(engine: Engine, work: PostCommitWork) -> None:
    try:
        if work.broker_error:  # a second try would make the caller wait for a second timeout
            _defer_messages(engine, work.messages, work.broker_error)
        elif work.messages or work.chords:
            messages = pack_messages(work.messages, engine.config) if work.packs_messages else work.messages
            send_messages(engine, messages, work.chords)
        results.notify_waiting_callers(engine, work)
        if entries := [entry for added in work.outbox_entries for entry in added]:
            _process_entries(engine, entries)
        if work.admission_requests:
            admission.admit_steps(engine, work.admission_requests)
    except (Unavailable, StatementRejected) as error:
        log.warning("%s The change is committed, and a worker will continue from it.", error)


def send_messages(engine: Engine, messages: Sequence[Message], chords: Sequence[tuple[Message, int]] = ()) -> None:
    try:
        remaining = messages
        for merge, lane_count in chords:
            engine.dispatcher.send_chord(merge, lane_count, [each for each in remaining if each.merge == merge])
            remaining = [each for each in remaining if each.merge != merge]
        if remaining:
            engine.dispatcher.send(remaining)
    except Unavailable as error:
        _defer_messages(engine, messages, str(error))


def resend_in_queue(engine: Engine, queue: str, priority_rank: int, cutoff: float) -> None:
    """Resend the messages that were sent to `queue` until `cutoff`, and whose steps are still unclaimed."""
    flows = engine.catalog.names
    _resend(engine, cutoff, lambda queries, *args: queries.resend_in_queue(queue, priority_rank, flows, *args))


def process_due_entries(engine: Engine, limit: int) -> int:
    now = engine.clock.now()
    entries = engine.database.outbox.claim_due(engine.catalog.names, now, now + _OUTBOX_LEASE_SECONDS, limit)
    for entry in entries:
        code = engine.catalog.get_code(entry.flow)
        # Only such a flow calls its calendar from here, to find the previous period of a partition.
        calls_calendar = code and code.spec.has_calendar and code.spec.sequential and code.partition_values
        isolator = engine.catalog.isolator if calls_calendar else InlineIsolator()
        try:
            isolator.call(
                (entry.flow, _OUTBOX_JOB), partial(_process_entries, engine, [entry]), wait_seconds=JOB_WAIT_SECONDS
            )
        except CallPending:
            continue  # the entry is due again when its lease expires
        except CallFailed as failure:
            record_error(engine, entry.flow, _OUTBOX_JOB, failure)
    return len(entries)


def _process_entries(engine: Engine, entries: Iterable[OutboxEntry]) -> None:
    pending = deque((engine, entry) for entry in entries)
    if (outer := _pending_entries.get()) is not None:
        outer += pending
        return
    with _pending_entries.set(pending):
        while pending:
            engine, entry = pending.popleft()
            _process_entry(engine, entry)
            with engine.database.transaction(durable=False) as tx:
                tx.outbox.delete(entry)


def _process_entry(engine: Engine, entry: OutboxEntry) -> None:
    match entry.kind:
        case OutboxKind.WAKE_DEPENDANTS:
            conditions.wake_dependants(engine, entry.flow, entry.payload)
        case OutboxKind.CHECK_DEPENDENCIES:
            conditions.check_dependencies(engine, json.loads(entry.payload))
        case OutboxKind.DELIVER_NOTIFICATION:
            conditions.deliver_notification(engine, entry.flow, *json.loads(entry.payload))
        case OutboxKind.RECONCILE:
            reconciliation.reconcile_dependants(engine, entry.flow, entry.payload)
        case OutboxKind.SUPERSEDE:
            supersession.supersede_older_runs(engine, int(entry.payload))
        case OutboxKind.RESEND_IN_QUEUE:
            resend_in_queue(engine, *json.loads(entry.payload))
        case OutboxKind.SEND:
            cutoff, run_ids = json.loads(entry.payload)
            _resend(engine, cutoff, lambda queries, *args: queries.resend_in_runs(run_ids, *args))


def _defer_messages(engine: Engine, messages: Sequence[Message], error: str) -> None:
    log.warning("%s The work is recorded, and will be sent when the broker is back.", error)
    with UnitOfWork(engine) as unit:
        unit.now += 0.001  # not before the time with which `_resend` has stamped them
        unit.defer_messages(
            [each for message in messages for each in (message, *message.packed)], _RESEND_DELAY_SECONDS
        )


def _resend(
    engine: Engine, cutoff: float, stamp: Callable[[QueueQueries, float, float, int], Statement[StepWithRun]]
) -> None:
    while True:
        with UnitOfWork(engine, durable=False) as unit:
            unit.now = max(unit.now, cutoff + 0.001)
            rows = stamp(unit.tx.queues, cutoff, unit.now, _RESEND_BATCH_SIZE).rows
            unit.work.messages += sorted(
                (build_stored_message(engine, row) for row in rows), key=lambda each: each.run_id
            )
        if len(rows) < _RESEND_BATCH_SIZE:
            return
