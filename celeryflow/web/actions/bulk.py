"""Retry, rerun, cancel or accept all runs that match a search."""

from collections.abc import Callable

from pydantic import StrictBool

from celeryflow.api.flows import CeleryFlow
from celeryflow.domain.search import BulkAction
from celeryflow.engine.operations.bulk import apply_bulk_action, preview_bulk_action
from celeryflow.errors import InvalidInput
from celeryflow.web.actions import get_own_flow
from celeryflow.web.views import JsonObject
from celeryflow.web.views.search import SearchFilters
from celeryflow.web.views.values import format_count

_PAST_TENSES = {
    "upgrade": "Upgraded",
    "retry": "Retried",
    "rerun": "Restarted",
    "cancel": "Cancelled",
    "accept": "Accepted",
}


def apply_to_runs(
    app: CeleryFlow,
    by: str,
    on_progress: Callable[[int, int], object],
    /,
    action: BulkAction,
    filters: SearchFilters,
    runs: list[tuple[str, str]] | None = None,
    cascade: StrictBool = False,
    upgrade: StrictBool = False,
    dry_run: StrictBool = False,
) -> JsonObject:
    """`filters` is required, so that only an explicit {} selects every run. `runs` restricts it to a selection."""
    if cascade and action not in (BulkAction.RERUN, BulkAction.ACCEPT):
        raise InvalidInput(f"cascade applies to rerun and accept; got action={action.value!r}.")
    if filters.flow is not None:
        get_own_flow(app, filters.flow)
    run_filter = filters.build(app, runs)
    if dry_run:
        preview = preview_bulk_action(app.runtime.engine, run_filter, action, cascade=cascade, upgrade=upgrade)
        count, counts, summary = preview.run_count, preview.run_counts, f"Will {action} "
        dependants = format_count(preview.dependant_count, "other run")
        note = (
            preview.dependant_count
            and f" Up to {dependants} used them, and will {'be rerun' if cascade else 'become stale'}."
        )
    else:
        engine = app.runtime.get_started_engine()
        result = apply_bulk_action(
            engine, run_filter, action, by, cascade=cascade, upgrade=upgrade, on_progress=on_progress
        )
        count, counts, summary = result.run_count, result.run_counts, f"{_PAST_TENSES[action]} "
        note = result.skipped_count and f" Skipped {format_count(result.skipped_count, 'run')} that changed meanwhile."
    summary = f"{summary}{format_count(count, 'run')}." if count else f"Nothing to {action} among the selected runs."
    return {"count": count, "counts": dict(counts), "summary": summary + (note or "")}
