"""The stored record of which handlers exist, so that an event depends on no process's own imports.

A subscription is named "<flow>:<delivery kind>". Workers that have the handler renew it. Without renewal it becomes
inactive, and still collects events until RETENTION_SECONDS have passed.
"""

import json
from collections import defaultdict
from collections.abc import Collection

from celeryflow.engine.core.engine import SUBSCRIPTION, Engine, log
from celeryflow.store.events import DORMANT_DUE_AT
from celeryflow.store.outbox import NewOutboxEntry
from celeryflow.store.system import SettingRow
from celeryflow.store.transaction import Store

RETENTION_SECONDS = 7 * 86_400.0
SYNC_INTERVAL_SECONDS = 10.0

_INACTIVE_AFTER_SECONDS = 60.0
_ACTIVE, _INACTIVE = "active", "inactive"


def sync_subscriptions(engine: Engine) -> None:
    """Store or renew this worker's subscriptions, and deactivate or delete the expired ones of its flows."""
    own = {f"{flow}:{kind}" for flow in engine.catalog.names for kind in engine.handlers}
    now = engine.clock.now()
    with engine.database.transaction() as tx:
        tx.system.lock(SUBSCRIPTION)
        stored = {row.name: row for row in _read_rows(tx, engine.catalog.names)}
        others = [row for row in stored.values() if row.name not in own]
        if added := own - stored.keys():
            _copy_pending_deliveries(tx, added, now)
        if own:
            tx.system.save_settings(SUBSCRIPTION, own, _ACTIVE, now)
            tx.events.resume_deliveries(own, now)
        if absent := [row for row in others if row.value == _INACTIVE or _is_older(row, _INACTIVE_AFTER_SECONDS, now)]:
            tx.system.save_settings(SUBSCRIPTION, [row.name for row in absent if row.value == _ACTIVE], _INACTIVE, now)
            tx.events.suspend_deliveries([row.name for row in absent], now)
        if expired := [row.name for row in others if row.value == _INACTIVE and _is_older(row, RETENTION_SECONDS, now)]:
            tx.system.delete_settings(SUBSCRIPTION, expired)
            event_count = len(tx.events.discard_deliveries(expired).rows)
            log.warning("Discarded %d events: no worker has had the handlers %s for 7 days.", event_count, expired)
        if added or expired:
            tx.system.bump_config_version()


def get_due_times(tx: Store, flows: Collection[str], now: float) -> dict[tuple[str, str], dict[str, float]]:
    """Map (flow, event name) to the `due_at` of a new delivery, by the kind of each subscribed handler."""
    due_times: defaultdict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for row in _read_rows(tx, flows):
        flow, _, kind = row.name.partition(":")
        due_times[flow, kind.split(":")[1]][kind] = now if row.value == _ACTIVE else DORMANT_DUE_AT
    return due_times


def get_inactive_kinds(engine: Engine) -> set[str]:
    rows = _read_rows(engine.database, engine.catalog.names)
    active = {row.name.partition(":")[2] for row in rows if row.value == _ACTIVE}
    return {row.name.partition(":")[2] for row in rows} - active


def _copy_pending_deliveries(tx: Store, added: Collection[str], now: float) -> None:
    """A new handler may be a failing one that was fixed and renamed, so it also gets the events still pending."""
    copied = set()
    for row in tx.events.list_active_deliveries({name.partition(":")[0] for name in added}):
        payload = json.loads(row.payload)
        for name in added:
            if name.startswith(f"{row.flow}:event:{payload['name']}:") and (name, payload["event_id"]) not in copied:
                copied.add((name, payload["event_id"]))
                text = json.dumps(payload | {"failure_count": 0, "error": None})
                tx.outbox.add([NewOutboxEntry(0, row.flow, name.partition(":")[2], text, now)])


def _read_rows(tx: Store, flows: Collection[str]) -> list[SettingRow]:
    return [row for row in tx.system.list_settings(SUBSCRIPTION) if row.name.partition(":")[0] in flows]


def _is_older(row: SettingRow, seconds: float, now: float) -> bool:
    return row.updated_at < now - seconds
