"""Actions on one run."""

from typing import Any, Literal

from pydantic import StrictBool

from celeryflow.api.flows import CeleryFlow
from celeryflow.api.run import Run
from celeryflow.engine.operations import repair
from celeryflow.engine.operations.config import record_action
from celeryflow.engine.runs.keys import get_run
from celeryflow.engine.runs.versions import list_removed_flows
from celeryflow.errors import NotFound
from celeryflow.web.actions import get_own_flow, list_run_page
from celeryflow.web.views import JsonObject, Offset
from celeryflow.web.views.run import list_awaited_names
from celeryflow.web.views.values import format_count

_OMITTED = object()


def start_run(
    app: CeleryFlow,
    by: str,
    flow: str,
    /,
    at: str | None = None,
    key: str | None = None,
    params: JsonObject | None = None,
    partition: JsonObject | None = None,
    needs: JsonObject | None = None,
    immediate: StrictBool = False,
) -> JsonObject:
    run = get_own_flow(app, flow).start(
        at, key=key, params=params, partition=partition, needs=needs, immediate=immediate
    )
    if run.is_new:
        engine = app.runtime.engine
        record_action(engine, "request", "over HTTP", by, flow=flow, run_id=get_run(engine, flow, run.key).id)
    summary = f"Started {run}." if run.is_new else f"Nothing was started: {run} exists already."
    return {"flow": flow, "key": run.key, "is_new": run.is_new, "state": str(run.state), "summary": summary}


def notify_run(app: CeleryFlow, by: str, flow: str, /, key: str, name: str, payload: Any = None) -> JsonObject:
    engine, run = app.runtime.engine, get_own_flow(app, flow).get(key)
    awaited_names = list_awaited_names(engine, get_run(engine, flow, run.key)) if run else []
    if name in awaited_names:
        summary = f"Sent {name!r} to {run}, which was waiting for it."
    elif run is None:
        summary = f"Stored {name!r}, but {flow}/{key} does not exist yet."
    elif run.state.ended:
        summary = f"Stored {name!r}, but {run} has ended."
    elif any(cause.kind == "poll" and (cause.flow, cause.key) == (flow, run.key) for cause in run.why()):
        summary = f"Stored {name!r}. The polling nodes of {run} check again now."
    else:
        others = f" It waits for {', '.join(map(repr, awaited_names))}." if awaited_names else ""
        summary = f"Stored {name!r}, but no node of {run} is waiting for it.{others}"
    app[flow].notify(key, name, payload, by=by)
    return {"was_awaited": name in awaited_names, "summary": summary}


def retry_run(
    app: CeleryFlow, by: str, flow: str, /, key: str, dry_run: StrictBool = False, upgrade: StrictBool = False
) -> JsonObject:
    run = _get_own_run(app, flow, key)
    nodes = run.retry_failed(by=by, dry_run=dry_run, upgrade=upgrade)
    if not nodes:
        return {"nodes": nodes, "summary": f"Nothing to retry: {run} has no failed or cancelled node."}
    return {"nodes": nodes, "summary": f"{'Will retry' if dry_run else 'Retried'} {_format_nodes(nodes)} of {run}."}


def rerun_run(
    app: CeleryFlow,
    by: str,
    flow: str,
    /,
    key: str,
    node: str | None = None,
    cascade: StrictBool = False,
    upgrade: StrictBool = False,
    dry_run: StrictBool = False,
    offset: Offset = 0,
) -> JsonObject:
    run = _get_own_run(app, flow, key)
    affected = [(each.flow, each.key) for each in run.rerun(node, cascade, dry_run, by=by, upgrade=upgrade)]
    summary = f"{'Will rerun' if dry_run else 'Restarted'} {run}{f' from {node}' if node else ''}."
    summary += _describe_dependants(len(affected) - 1, cascade=cascade, dry_run=dry_run)
    return {"count": len(affected), "runs": list_run_page(affected, offset), "summary": summary}


def upgrade_run(app: CeleryFlow, by: str, flow: str, /, key: str, dry_run: StrictBool = False) -> JsonObject:
    run = _get_own_run(app, flow, key)
    nodes = run.upgrade(dry_run=dry_run, by=by)
    effect = f"New or starting again: {_format_nodes(nodes)}." if nodes else "No node starts again."
    return {"nodes": nodes, "summary": f"{'Will move' if dry_run else 'Moved'} {run} to the deployed graph. {effect}"}


def cancel_run(app: CeleryFlow, by: str, flow: str, /, key: str, dry_run: StrictBool = False) -> JsonObject:
    engine = app.runtime.engine
    is_removed = flow not in app and flow in list_removed_flows(engine)
    run = Run(app.runtime, flow, get_run(engine, flow, key).key) if is_removed else _get_own_run(app, flow, key)
    unfinished = [node for node in run.nodes.values() if not node.state.ended]
    if not (not run.state.ended if dry_run else run.cancel(by=by)):
        return {"cancelled": False, "summary": f"Nothing to cancel: {run} has ended as {run.state}."}
    summary = (
        f"{'Will cancel' if dry_run else 'Cancelled'} {run}, with {format_count(len(unfinished), 'unfinished node')}."
    )
    if running := [node.name for node in unfinished if node.state == "running"]:
        summary += f" Running now: {_format_nodes(running)}. "
        if app.runtime.engine.dispatcher.is_single_process:
            summary += "In embedded mode a synchronous node continues until it returns, and its result is discarded."
        else:
            summary += (
                "A prefork worker interrupts a node. On other pools a synchronous node continues until it returns."
            )
    return {"cancelled": True, "summary": summary}


def accept_run(app: CeleryFlow, by: str, flow: str, /, key: str, cascade: StrictBool = False) -> JsonObject:
    run = _get_own_run(app, flow, key)
    count = len(run.accept(cascade, by=by))
    summary = f"Accepted {format_count(count, 'stale run')}." if count else f"Nothing to accept: {run} is not stale."
    return {"count": count, "summary": summary}


def mark_node(
    app: CeleryFlow,
    by: str,
    flow: str,
    /,
    key: str,
    node: str,
    state: Literal["succeeded", "skipped", "failed"],
    result: Any = _OMITTED,
    dry_run: StrictBool = False,
) -> JsonObject:
    """A succeeded node keeps its result unless `result` is given, which may be null."""
    run, engine = _get_own_run(app, flow, key), app.runtime.get_started_engine()
    row = get_run(engine, flow, run.key)
    old_state = run.nodes[engine.catalog.get_spec(flow, row.definition).check_node_name(node, run.key)].state
    if old_state == state == "succeeded" and result is _OMITTED:
        return {"summary": f"Nothing to mark: {node} has succeeded already. To replace its result, give a new one."}
    value = None if result is _OMITTED else result
    affected = repair.mark(engine, flow, run.key, node, state, value, by, dry_run=dry_run)
    summary = f"{'Will mark' if dry_run else 'Marked'} {node} as {state}; it {'is' if dry_run else 'was'} {old_state}."
    if old_state == "succeeded":
        summary += f" Its result is {'replaced' if state == 'succeeded' else 'discarded'}."
    if old_state.ended:
        summary += (
            f" Its descendants are reset.{_describe_dependants(len(affected) - 1, cascade=False, dry_run=dry_run)}"
        )
    return {"summary": summary}


def _get_own_run(app: CeleryFlow, flow: str, key: str) -> Run:
    run = get_own_flow(app, flow).get(key)
    if run is None:
        raise NotFound(f"There is no run {flow}/{key}.")
    return run


def _describe_dependants(count: int, *, cascade: bool, dry_run: bool) -> str:
    if not count:
        return " No other run used it."
    effect = (
        ("will be rerun" if dry_run else "restarted too")
        if cascade
        else "will become stale"
        if dry_run
        else "became stale"
    )
    return f" {format_count(count, 'other run')} used it, and {effect}."


def _format_nodes(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 5 else format_count(len(names), "node")
