"""The overview of all flows: what needs attention, each flow's recent runs, and the dependencies between flows."""

import math
from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from statistics import median

from celeryflow.api.flows import CeleryFlow
from celeryflow.domain.config import ALL_FLOWS
from celeryflow.domain.reports import RelatedRun, RunSummary
from celeryflow.domain.search import FoundRun
from celeryflow.engine.core import job_heartbeats
from celeryflow.engine.core.catalog import FlowView
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.flow_errors import read_isolated
from celeryflow.engine.diagnostics.attention import get_attention, get_heartbeat_timeout
from celeryflow.engine.diagnostics.status import list_live_workers
from celeryflow.web.views import JsonObject, Offset
from celeryflow.web.views.periods import get_absent_state, list_periods

_CONCERNS_PER_PAGE = 20
_RECENT_CELL_COUNT = 36
_MAX_RECENT_RUNS = 3_000
_DURATION_SAMPLE_SIZE = 20
_LOOKAHEAD_FIRING_COUNT = 5
_STATES_BY_SEVERITY = ["failed", "cancelled", "stale", "missing", "running", "waiting", "not_due", "succeeded"]


def list_flow_names(app: CeleryFlow) -> list[str]:
    """Return this app's flows, then those of other apps on its database."""
    stored_names = [row.name for row in app.runtime.engine.reports.list_flows()]
    return list(dict.fromkeys([*(flow.name for flow in app), *stored_names]))


def get_overview(app: CeleryFlow, *, offset: Offset = 0) -> JsonObject:
    engine, names = app.runtime.engine, list_flow_names(app)

    def get_recent(name: str) -> list[JsonObject]:
        return read_isolated(engine, name, "recent periods", lambda: _list_recent_cells(engine, name), [])

    return {
        "attention": asdict(get_attention(engine, names, _CONCERNS_PER_PAGE, offset)),
        "health": get_health(app),
        "paused_by": engine.get_config().paused.get(ALL_FLOWS),
        "flows": [describe_flow(app, name) | {"recent": get_recent(name)} for name in names],
    }


def get_dependencies(app: CeleryFlow) -> JsonObject:
    engine, names = app.runtime.engine, list_flow_names(app)
    needs = [
        {**asdict(need), "needed_by": name, "needed_by_node": node or None}
        for name in names
        for node, need in engine.catalog.get_view(name).spec.all_needs
    ]
    return {"flows": [describe_flow(app, name) for name in names], "needs": needs}


def describe_flow(app: CeleryFlow, name: str) -> JsonObject:
    engine = app.runtime.engine
    view, paused = engine.catalog.get_view(name), engine.get_config().paused
    with engine.database.transaction(writes=False) as tx:
        counts, stale_count = tx.reports.count_unsucceeded(name), tx.reports.count_runs(name, "stale")
        latest = tx.reports.get_latest_durations(name, _DURATION_SAMPLE_SIZE)
    durations = [seconds for seconds in latest if seconds is not None]
    duration = durations and {"median": median(durations), "longest": max(durations), "latest": durations[::-1]}
    return {
        "name": name,
        "local": name in app,
        "timeline": view.spec.timeline,
        "sequential": view.spec.sequential,
        "partitions": view.spec.partition_names,
        "nodes": len(view.spec.nodes),
        "paused_by": paused.get(name),
        "all_paused_by": paused.get(ALL_FLOWS),
        "next": read_isolated(engine, name, "next run", lambda: _find_next_run(engine, view), None),
        "counts": {row.state: row.run_count for row in counts} | {"stale": stale_count.one},
        "duration": duration or None,
    }


def get_health(app: CeleryFlow) -> JsonObject:
    engine = app.runtime.engine
    now, workers = engine.clock.now(), list_live_workers(engine)

    def describe_heartbeat(job: job_heartbeats.Job) -> JsonObject:
        last = job_heartbeats.get_last_heartbeat(engine, job)
        return {"at": last, "ok": bool(last and now - last <= get_heartbeat_timeout(engine, job))}

    is_scheduled = any(flow.code.timeline and flow.code.timeline.scheduled for flow in app)
    return {
        "beat": describe_heartbeat("tick") | {"needed": is_scheduled},
        "sweeper": describe_heartbeat("sweep"),
        "workers": len(workers),
        "slots": sum(worker.profile.slots for worker in workers),
        "busy": sum(worker.busy_slot_count for worker in workers),
        "queues": [
            {"name": queue, "queued": count, "since": since, "served": any(each.serves(queue) for each in workers)}
            for queue, count, since in engine.reports.get_queue_depths()
        ],
    }


def get_display_state(run: RunSummary | RelatedRun | FoundRun) -> str:
    return "stale" if run.stale and run.state == "succeeded" else run.state


def _find_next_run(engine: Engine, view: FlowView) -> JsonObject | None:
    """Return the next firing whose run has not been started manually."""
    timeline, now = view.timeline, engine.get_datetime()
    firings = list(islice(timeline.iterate_firings(now), _LOOKAHEAD_FIRING_COUNT)) if timeline else []
    keys = [period.key for _, period in firings]
    existing_keys = engine.inspection.find_existing_keys(view.spec.name, keys).rows if keys else []
    return next(
        ({"at": due.timestamp(), "key": period.key} for due, period in firings if period.key not in existing_keys), None
    )


def _list_recent_cells(engine: Engine, flow: str) -> list[JsonObject]:
    """Return the newest periods or runs, oldest first. A period with partitions has their most severe state."""
    view = engine.catalog.get_view(flow)
    if view.timeline is None:
        runs = engine.reports.list_runs(flow, _RECENT_CELL_COUNT).rows
        return [{"key": run.key, "state": get_display_state(run), "runs": 1} for run in reversed(runs)]
    periods = list_periods(engine, view, _RECENT_CELL_COUNT)
    if not periods:
        return []
    runs = engine.reports.list_runs(flow, _MAX_RECENT_RUNS, start=periods[-1].start.timestamp()).rows
    if len(runs) == _MAX_RECENT_RUNS:  # periods that were not read are omitted, rather than shown as missing
        oldest = datetime.fromtimestamp(runs[-1].sort_time, UTC)
        periods = [period for period in periods if period.start > oldest] or periods[:1]
    states_by_period: dict[str, Counter[str]] = {period.key: Counter() for period in periods}
    for run in runs:
        if (period_key := run.key.partition("/")[0]) in states_by_period:
            states_by_period[period_key][get_display_state(run)] += 1
    expected_counts = _count_expected_runs(engine, view, list(states_by_period))
    cells = []
    for period in reversed(periods):
        states = states_by_period[period.key]
        if (run_count := states.total()) < min(expected_counts.get(period.key, 1), _MAX_RECENT_RUNS):
            states[get_absent_state(engine, view, period)] += 1
        if states:  # empty for a period that has no partition values
            cells.append({"key": period.key, "state": min(states, key=_STATES_BY_SEVERITY.index), "runs": run_count})
    return cells


def _count_expected_runs(engine: Engine, view: FlowView, period_keys: list[str]) -> dict[str, int]:
    if view.spec.has_dynamic_partitions:
        return {key: len(partitions) for key, partitions in engine.reports.get_partitions(view.spec.name, period_keys)}
    return dict.fromkeys(period_keys, math.prod(len(values or ()) for _, values in view.spec.partitions))
