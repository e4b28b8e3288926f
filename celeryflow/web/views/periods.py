"""The periods of a flow that are displayed, whether or not they have runs."""

from datetime import UTC, datetime

from celeryflow.engine.core.catalog import FlowView
from celeryflow.engine.core.engine import Engine
from celeryflow.periods import Period

_TICK_GRACE_SECONDS = 30.0  # a tick may take this long to create a run that has become due


def list_periods(
    engine: Engine, view: FlowView, limit: int, *, start: float | None = None, end: float | None = None
) -> list[Period]:
    """Return the periods that start in [start, end), newest first.

    Without bounds, they extend from the newest run, or the present if there is a schedule, back to `since` or the
    oldest run.
    """
    timeline = view.timeline
    assert timeline
    oldest, newest = engine.reports.get_sort_time_range(view.spec.name).one
    now = engine.clock.now()
    latest = now if newest is None else max(now, newest) if timeline.scheduled or start is not None else newest
    last_period = timeline.get_containing_period(datetime.fromtimestamp(latest if end is None else end - 1, UTC))
    if start is None:
        start = timeline.since.timestamp() if timeline.since else oldest
    if start is None:
        start = last_period.start.timestamp() if timeline.scheduled else float("inf")
    periods: list[Period] = []
    period = timeline.find_last_ended_by(last_period.end)
    while period and period.start.timestamp() >= start and len(periods) < limit:
        periods.append(period)
        period = timeline.find_previous(period)
    return periods


def get_absent_state(engine: Engine, view: FlowView, period: Period) -> str:
    """Return the state of a period that has no run."""
    assert view.timeline
    due = view.timeline.get_due_time(period) or period.start
    return "not_due" if due.timestamp() + _TICK_GRACE_SECONDS > engine.clock.now() else "missing"
