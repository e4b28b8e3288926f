"""Beat's tick creates the runs that are due. A stored cursor makes lost or duplicated ticks harmless."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from celeryflow.domain.causes import SCHEDULER
from celeryflow.engine.core import job_heartbeats
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.flow_errors import JOB_WAIT_SECONDS, SCHEDULING, FlowJob, get_alert_id
from celeryflow.engine.core.flow_view import FlowView
from celeryflow.engine.maintenance import deadlines
from celeryflow.engine.runs.create import ConfigChanged, NewRun, create_runs, make_period_runs
from celeryflow.engine.runs.keys import get_partitions
from celeryflow.model.code import FlowCode
from celeryflow.periods import Period

_BATCH_SIZE = 200
_TICK_SECONDS = 2.0


def tick(engine: Engine) -> bool:
    """Return True if more runs are due than one tick creates."""
    now, deadline = engine.clock.now(), time.monotonic() + _TICK_SECONDS
    job, remaining = FlowJob(engine, SCHEDULING), list_scheduled_flows(engine)
    # The first round reaches every flow. Later ones continue those that are behind, and wait longer for slow ones.
    is_first_round, has_more = True, False
    while remaining and time.monotonic() < deadline:
        codes, remaining, has_more = remaining, [], False
        wait_seconds = JOB_WAIT_SECONDS if is_first_round else _TICK_SECONDS
        for code in codes:
            is_behind = job.run(code.spec.name, partial(_create_due_runs, engine, code, now), wait_seconds=wait_seconds)
            has_more |= bool(is_behind)
            if is_behind or (is_first_round and code.spec.name in job.pending_flows):
                remaining.append(code)
        is_first_round = False
    job_heartbeats.record_heartbeat(engine, "tick", now)
    if not has_more:
        with engine.database.transaction(durable=False) as tx:
            tx.system.clear_alert(get_alert_id(engine, SCHEDULER))
    return has_more


def list_scheduled_flows(engine: Engine) -> list[FlowCode]:
    """A period that was due is created even after the schedule's removal, so every version of a flow counts."""

    def has_schedule(code: FlowCode) -> bool:
        history = engine.catalog.get_view(code.spec.name).history
        specs = [code.spec, *(segment.spec for segment in (history.segments if history else ()))]
        return any(spec and spec.timeline and spec.timeline["schedule"] for spec in specs)

    return list(filter(has_schedule, engine.catalog.list_codes()))


def _create_due_runs(engine: Engine, code: FlowCode, now: float) -> bool:
    """Return True if more runs are due."""
    engine.catalog.register([code])
    calendar_error = engine.catalog.publish_calendar(code)
    try:
        has_more = _create_batch(engine, code, now)
    except ConfigChanged:  # the flow's history may have changed
        has_more = True
    if calendar_error:
        raise calendar_error
    return has_more


def _create_batch(engine: Engine, code: FlowCode, now: float) -> bool:
    config, row = engine.get_config(), engine.reports.list_flows([code.spec.name]).one
    view = engine.catalog.get_view(code.spec.name)
    spec = view.deployed_spec
    # The functions of dynamic partitions are code, so that flow is left to a tick on a worker of the current version.
    if row.scheduled_until is None or (spec.has_dynamic_partitions and spec.digest != code.spec.digest):
        return False
    runs: list[NewRun] = []
    cursor = None
    try:
        for fired_at, period in _iterate_due_periods(view, row.scheduled_until, now):
            if len(runs) >= _BATCH_SIZE and fired_at != cursor:
                return True
            # A run that is already late has been reported as uncreated, so its own deadline counts from now.
            due_at = now if spec.deadline and fired_at + spec.deadline <= now else fired_at
            runs += make_period_runs(period, get_partitions(engine, code, period), due_at)
            cursor = fired_at
    finally:  # a calendar or partitions function that raises for one period does not block the earlier ones
        if cursor is not None:
            deadlines.report_uncreated(engine, row)
            create_runs(engine, code, runs, config, verify_config=True, is_scheduled=True)
            engine.database.flows.advance_cursor(row, cursor)
    return False


def _iterate_due_periods(view: FlowView, after: float, now: float) -> Iterator[tuple[float, Period]]:
    assert view.timeline
    start, end = datetime.fromtimestamp(after, UTC), datetime.fromtimestamp(now, UTC)
    firings = view.timeline.iterate_firings(start)
    if view.deployed_spec.catchup == "latest":
        firings = filter(None, [view.timeline.find_latest_firing(start, end)])
    for firing, period in firings:
        if firing > end:
            return
        yield firing.timestamp(), period
