"""Backfills and pauses."""

from pydantic import StrictBool

from celeryflow.api.flows import CeleryFlow
from celeryflow.domain.config import ALL_FLOWS
from celeryflow.model.names import check_key
from celeryflow.web.actions import get_own_flow, list_run_page
from celeryflow.web.views import JsonObject, Offset
from celeryflow.web.views.values import format_count


def create_backfill(
    app: CeleryFlow,
    by: str,
    flow: str,
    /,
    first: str,
    last: str,
    upstream: StrictBool = False,
    dry_run: StrictBool = False,
    partition: JsonObject | None = None,
    params: JsonObject | None = None,
    offset: Offset = 0,
) -> JsonObject:
    backfill = get_own_flow(app, flow).backfill(
        first, last, upstream, dry_run, partition=partition, params=params, by=by
    )
    if backfill.created:
        summary = f"{'Will create' if dry_run else 'Created'} {format_count(backfill.created, 'run')}."
    else:
        summary = "Nothing to create." if backfill else "Nothing to create: no period in this range is due."
    if existing_count := len(backfill) - backfill.created:
        summary += f" Existing runs are not changed: {existing_count:,}."
        cancelled = app.search(flow, "cancelled", partition=partition, first=first, last=last)
        if cancelled_count := len(cancelled):
            summary += f" Cancelled among them: {cancelled_count:,}. Retry those on the Runs page."
    runs = list_run_page(((run.flow, run.key) for run in backfill if run.is_new), offset)
    return {"id": backfill.id, "count": backfill.created, "runs": runs, "summary": summary}


def cancel_backfill(app: CeleryFlow, by: str, /, id: str, dry_run: StrictBool = False) -> JsonObject:
    backfill_id = check_key(id, "backfill id")
    if dry_run:
        count = app.runtime.engine.reports.count_active_in_backfill(backfill_id).one
    else:
        count = app.cancel_backfill(backfill_id, by=by)
    if not count:
        return {"cancelled": 0, "summary": f"Nothing to cancel: the backfill {id} has no unfinished run."}
    summary = f"{'Will cancel' if dry_run else 'Cancelled'} {format_count(count, 'run')} of the backfill {id}."
    return {"cancelled": count, "summary": summary}


def pause_flow(app: CeleryFlow, by: str, flow: str = ALL_FLOWS, /) -> JsonObject:
    """Without `flow`, pause all flows."""
    paused_by = app.runtime.engine.get_config().paused.get(flow)
    (get_own_flow(app, flow) if flow else app).pause(by=by)
    name = flow or "all flows"
    return {"summary": f"{paused_by} had paused {name} already." if paused_by else f"Paused {name}."}


def resume_flow(app: CeleryFlow, by: str, flow: str = ALL_FLOWS, /) -> JsonObject:
    """Without `flow`, end the pause of all flows."""
    paused = app.runtime.engine.get_config().paused
    (get_own_flow(app, flow) if flow else app).resume(by=by)
    name = flow or "all flows"
    summary = f"Resumed {name}." if flow in paused else f"There was no pause of {name}."
    if flow and ALL_FLOWS in paused:
        summary += " No node starts until the pause of all flows is ended too."
    elif not flow and (others := paused.keys() - {ALL_FLOWS}):
        summary += f" {format_count(len(others), 'flow')} paused individually will stay paused."
    return {"summary": summary}
