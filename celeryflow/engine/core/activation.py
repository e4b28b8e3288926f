"""Makes a definition a flow's current one, and extends the flow's history with it."""

import json
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from celeryflow.domain.reports import FlowRow
from celeryflow.engine.core.flow_view import SpecLoader, load_history
from celeryflow.errors import DefinitionError
from celeryflow.model.history import FlowHistory, RunExtent, infer_history
from celeryflow.model.specs import FlowSpec
from celeryflow.store.deployments import encode_history
from celeryflow.store.outbox import NewOutboxEntry, OutboxKind
from celeryflow.store.transaction import Store, Transaction

# A run that is created concurrently with a change resolves its needs by the old history, so a second pass follows.
_RECONCILIATION_DELAYS_SECONDS = (0.0, 60.0)


class Activation(NamedTuple):
    history: FlowHistory | None  # None without periods
    cursor: float | None
    previous: FlowHistory | None = None


def lock_schedule(tx: Transaction, flow: str) -> None:
    """Serialize changes of a flow's history with each other, and with the scheduler's creation of its runs."""
    tx.system.lock(f"schedule:{flow}")


def check_key_format(store: Store, spec: FlowSpec, current: FlowSpec) -> None:
    """Reject a change that would give the keys of existing runs another meaning."""
    if spec.key_format == current.key_format or not store.runs.exists_in_flow(spec.name).first:
        return
    (old_period, old_names), (new_period, new_names) = current.key_format, spec.key_format
    subject, old, new = "period and zone", old_period, new_period
    if old == new:
        subject, old, new = "partitions", ", ".join(old_names), ", ".join(new_names)
    raise DefinitionError(
        f"Flow {spec.name!r} has runs with the {subject} {old or 'none'}, and now declares {new or 'none'}. "
        "Their keys would change meaning: change it back, or give the flow a new name."
    )


def plan_activation(store: Store, spec: FlowSpec, row: FlowRow | None, get_spec: SpecLoader, now: float) -> Activation:
    """Compute what deploying `spec` would change. Nothing is written."""
    if row:
        check_key_format(store, spec, get_spec(row.definition))
    if spec.timeline is None:
        return Activation(None, None)
    timeline = spec.build_timeline()
    previous = load_history(row, get_spec) if row and row.timeline == timeline.identity else None
    if row and previous and (runs := read_run_extent(store, spec.name, now)):
        history, cursor = previous, row.scheduled_until
        if row.history is None:
            history, cursor = _infer_history(store, row, get_spec, now, runs)
        return Activation(*history.deploy(spec, now, cursor, runs), previous)
    # Without runs there is nothing to preserve, except the time at which a schedule without `since` began.
    cursor, first_cursor = row.scheduled_until if row and previous else None, timeline.get_initial_cursor()
    if row and previous and row.history is None and previous.current.timeline == spec.timeline:
        cursor = _repair_cursor(row, previous.current, now)
    elif first_cursor or cursor is None or (previous and previous.current.build_timeline().since):
        cursor = first_cursor.timestamp() if first_cursor else now
    return Activation(FlowHistory.create(spec), cursor if timeline.scheduled else None, previous)


def activate(tx: Transaction, spec: FlowSpec, row: FlowRow | None, get_spec: SpecLoader, now: float) -> None:
    """The caller holds `lock_schedule`, and bumps the config version."""
    history, cursor, previous = plan_activation(tx, spec, row, get_spec, now)
    tx.flows.set_definition(spec, encode_history(history) if history else None, cursor, now)
    if row and history and previous:
        # The periods behind a cursor that moves back are new, so they have missed no deadline.
        if cursor is not None and cursor < (row.scheduled_until or inf):
            tx.flows.set_alerted_until(spec.name, now)
        request_reconciliation(tx, spec.name, history.iterate_differences(previous), now, active_only=not row.history)


def request_reconciliation(
    tx: Transaction, flow: str, ranges: Iterable[tuple[float, float]], now: float, *, active_only: bool = False
) -> None:
    """Have the sweeper adjust the runs that need periods of `flow` within these ranges of time."""
    payloads = [json.dumps({"start": start, "end": end, "active_only": active_only}) for start, end in ranges]
    entries = [
        NewOutboxEntry(0, flow, OutboxKind.RECONCILE, payload, now + delay)
        for payload in payloads
        for delay in _RECONCILIATION_DELAYS_SECONDS
    ]
    if entries:
        tx.outbox.add(entries)


def read_run_extent(store: Store, flow: str, now: float) -> RunExtent | None:
    """Return None if the flow has no runs."""
    first, _ = store.reports.get_sort_time_range(flow).one
    if first is None:
        return None
    last_started = store.deployments.find_last_period_start(flow, now).one
    return RunExtent(first, last_started, lambda start: store.deployments.list_period_starts(flow, start).rows)


def _infer_history(
    store: Store, row: FlowRow, get_spec: SpecLoader, now: float, runs: RunExtent
) -> tuple[FlowHistory, float | None]:
    """Version 0.1.0 stored no history. The cursor never moves into the past, so no run is created for it."""
    current, cursor = get_spec(row.definition), row.scheduled_until
    changes = [
        (previous, start, get_spec(digest))
        for previous, start, digest in store.deployments.list_definition_changes(row.name)
    ]
    # The current definition was deployed after the last scheduled run, at the latest by `now`.
    history, _ = infer_history(changes).deploy(current, min(now, cursor or now), None, runs)
    return history, _repair_cursor(row, current, now)


def _repair_cursor(row: FlowRow, current: FlowSpec, now: float) -> float | None:
    """Version 0.1.0 left the cursor in the future when a future `since` was corrected."""
    cursor, since = row.scheduled_until, current.build_timeline().since
    return min(cursor, now) if cursor is not None and (since is None or cursor >= since.timestamp()) else cursor
