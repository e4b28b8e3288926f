"""Delivers each event to each subscribed handler, at least once."""

import json
import threading
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from celeryflow import durations
from celeryflow.domain.causes import Cause
from celeryflow.domain.retries import compute_backoff
from celeryflow.engine.core.engine import Engine, log
from celeryflow.engine.core.handlers import describe_handler
from celeryflow.engine.core.isolation import format_error
from celeryflow.engine.execution.event_loop import resolve_awaitable
from celeryflow.engine.maintenance import subscriptions
from celeryflow.store.outbox import NewOutboxEntry, OutboxEntry
from celeryflow.store.statement import sanitize_text
from celeryflow.values.display import mask_passwords

EVENTS = (
    "run_succeeded",
    "run_failed",
    "run_cancelled",
    "run_stale",
    "node_failed",
    "deadline_missed",
    "queue_unserved",
    "site_failed_over",
    "flow_error",
)

UNROUTED = "event"  # the outbox kind of an event that has no delivery rows yet

# Another worker claims a delivery again this long after its handler's timeout.
_LEASE_MARGIN_SECONDS = 5.0
_MAX_RETRY_DELAY_SECONDS = 600.0
_MAX_ERROR_LENGTH = 300


@dataclass(frozen=True)
class EventRecord:
    name: str
    flow: str
    at: datetime
    key: str | None = None
    node: str | None = None
    message: str | None = None
    cause: Cause | None = None


class Delivery:
    """One event for one handler, claimed by this process."""

    def __init__(self, engine: Engine, row: OutboxEntry) -> None:
        self._engine, self._row = engine, row
        self._payload: dict[str, Any] = json.loads(row.payload)
        self.handler = engine.handlers[row.kind]
        self.identity = row.kind, self._payload["event_id"]

    def call_handler(self) -> BaseException | None:
        """Return the exception that the handler raised, if any."""
        try:
            resolve_awaitable(self.handler.function(self._build_record()), timeout=self.handler.timeout)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise  # Ctrl-C during a simulation
            return error
        return None

    def record_success(self) -> None:
        with self._engine.database.transaction(durable=False) as tx:
            tx.events.delete_delivery(self._row.id)

    def record_timeout(self) -> None:
        self.record_failure(
            TimeoutError(f"The call exceeded timeout={durations.format_duration(self.handler.timeout)}.")
        )

    def record_failure(self, error: BaseException) -> None:
        log.error("The %s failed, and will be called again", describe_handler(self._row.kind), exc_info=error)
        failure_count = self._payload.get("failure_count", 0) + 1
        message = sanitize_text(mask_passwords(format_error(error)), _MAX_ERROR_LENGTH)
        payload = json.dumps(self._payload | {"failure_count": failure_count, "error": message})
        due_at = self._engine.clock.now() + compute_backoff(
            base_delay=1.0, failure_count=failure_count, max_delay=_MAX_RETRY_DELAY_SECONDS
        )
        self._engine.database.events.reschedule_delivery(self._row.id, payload, due_at)

    def _build_record(self) -> EventRecord:
        payload = self._payload
        return EventRecord(
            name=payload["name"],
            flow=self._row.flow,
            at=datetime.fromtimestamp(payload["at"], UTC),
            key=payload.get("key"),
            node=payload.get("node"),
            message=payload.get("message"),
            cause=Cause(**payload["cause"]) if payload.get("cause") else None,
        )


def get_due_kinds(engine: Engine) -> set[str]:
    """Return the outbox kinds with due rows, among UNROUTED and those of this process's handlers."""
    return set(
        engine.database.events.list_due_kinds(engine.catalog.names, [UNROUTED, *engine.handlers], engine.clock.now())
    )


def fan_out_events(engine: Engine, limit: int) -> int:
    """Replace up to `limit` unrouted events with one delivery for each subscription. Return their number."""
    now, flows = engine.clock.now(), engine.catalog.names
    with engine.database.transaction(durable=False) as tx:
        rows = sorted(tx.events.take_unrouted(flows, now, limit))
        due_times = subscriptions.get_due_times(tx, flows, now)
        for row in rows:
            payload = json.loads(row.payload) | {"event_id": uuid.uuid4().hex}
            due_by_kind = due_times.get((row.flow, payload["name"]), {})
            kinds = _select_pending_kinds(list(due_by_kind), payload.pop("pending_handlers", []))
            tx.outbox.add([NewOutboxEntry(0, row.flow, kind, json.dumps(payload), due_by_kind[kind]) for kind in kinds])
    return len(rows)


def _select_pending_kinds(kinds: list[str], failed_handlers: list[str]) -> list[str]:
    """Version 0.1.0 stored an event's failed handlers as "<index>:<qualname>". If one is unknown, select all kinds."""
    suffixes = [f".{name.partition(':')[2]}" for name in failed_handlers]
    matches = [{kind for kind in kinds if kind.partition("#")[0].endswith(suffix)} for suffix in suffixes]
    return sorted(set[str]().union(*matches)) if matches and all(matches) else kinds


def claim_delivery(engine: Engine, kind: str) -> Delivery | None:
    now = engine.clock.now()
    until = now + engine.handlers[kind].timeout + _LEASE_MARGIN_SECONDS
    with engine.database.transaction(durable=False) as tx:
        claimed = tx.events.claim_delivery(engine.catalog.names, kind, now, until)
    return Delivery(engine, claimed.first) if claimed.first else None


def deliver_events(engine: Engine, limit: int) -> int:
    """Call handlers in the current thread, as a simulation needs. Return the number of rows processed."""
    due_kinds = get_due_kinds(engine)
    if UNROUTED in due_kinds:
        subscriptions.sync_subscriptions(engine)
        return fan_out_events(engine, limit)
    row_count = 0
    for kind in [kind for kind in engine.handlers if kind in due_kinds]:
        while row_count < limit and (delivery := claim_delivery(engine, kind)):
            if (error := delivery.call_handler()) is None:
                delivery.record_success()
            else:
                delivery.record_failure(error)
            row_count += 1
    return row_count
