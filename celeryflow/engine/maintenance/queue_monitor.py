"""Detects lost messages, and queues that no worker serves.

A step that stays queued may be behind a backlog, or its message may be lost. A probe task tells which: it passes
through the same queue, and whatever was sent before it and is still unclaimed afterwards is resent.
"""

import json

from celeryflow.domain.causes import Cause
from celeryflow.domain.config import Worker, parse_site_queue
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.flow_errors import recording_errors
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.diagnostics.status import list_live_workers
from celeryflow.engine.diagnostics.step_causes import get_worker_remedy
from celeryflow.engine.effects import resend_in_queue
from celeryflow.engine.maintenance.deadlines import raise_alert
from celeryflow.store.outbox import OutboxKind
from celeryflow.store.queues import QueueHead

_PROBE_AFTER_SECONDS = 2.0
_CLAIM_GRACE_SECONDS = 1.0
_ALERT_PREFIX = "no_worker:"


def resend_all(engine: Engine) -> None:
    """Call when the broker is known to have lost its messages."""
    now = engine.clock.now()
    for head in engine.database.queues.get_heads(engine.catalog.names):
        resend_in_queue(engine, head.queue, head.priority_rank, now)


def handle_probe(engine: Engine, flow: str, queue: str, priority_rank: int, sent_at: float) -> None:
    with UnitOfWork(engine, durable=False) as unit:
        payload = json.dumps([queue, priority_rank, sent_at])
        unit.add_outbox_entry(flow, OutboxKind.RESEND_IN_QUEUE, payload, delay=_CLAIM_GRACE_SECONDS)
    engine.locks.release(_get_probe_lock(flow, queue, priority_rank))


def check_queues(engine: Engine) -> None:
    now = engine.clock.now()
    heads = [
        each
        for each in engine.database.queues.get_heads(engine.catalog.names)
        if each.queued_at < now - _PROBE_AFTER_SECONDS
    ]
    workers = list_live_workers(engine) if heads else []
    _report_unserved(engine, [head for head in heads if _is_unserved(head, workers, now - engine.settings.lease)])
    for head in heads:
        age = now - head.sent_at
        if age < _PROBE_AFTER_SECONDS or not any(worker.serves(head.queue) for worker in workers):
            continue
        # The probe may be lost too, so it is repeated, at intervals that grow with the age of the queue's head.
        if engine.locks.acquire(_get_probe_lock(head.flow, head.queue, head.priority_rank), min(max(age / 2, 3), 60)):
            with recording_errors(engine, head.flow, "Probing a queue"):
                engine.dispatcher.send_probe(head.flow, head.queue, head.priority_rank, now)


def _get_probe_lock(flow: str, queue: str, priority_rank: int) -> str:
    return f"probe:{flow}:{queue}:{priority_rank}"


def _is_unserved(head: QueueHead, workers: list[Worker], cutoff: float) -> bool:
    """Return whether work has waited since `cutoff`, and no worker of its queue has been active since."""
    return head.queued_at < cutoff and all(each.last_active_at < cutoff for each in workers if each.serves(head.queue))


def _report_unserved(engine: Engine, heads: list[QueueHead]) -> None:
    database = engine.database
    reported = {
        alert.removeprefix(_ALERT_PREFIX) for alert in database.system.list_alerts() if alert.startswith(_ALERT_PREFIX)
    }
    for head in heads:
        if head.queue not in reported:
            message = f"The queue {head.queue!r} has work, but no worker takes it."
            remedy = get_worker_remedy(head.queue, parse_site_queue(head.queue)[1])
            cause = Cause("no_worker", message, remedy, head.flow, subject=head.queue)
            with UnitOfWork(engine) as unit:
                raise_alert(unit, "queue_unserved", cause, 0, flow=head.flow, key=None, message=str(cause))
    for queue in reported - {head.queue for head in heads}:
        # Its steps may belong to another app, whose flows this sweeper does not see.
        if not database.queues.has_step_older_than(queue, engine.clock.now() - engine.settings.lease).first:
            database.system.clear_alert(_ALERT_PREFIX + queue)
