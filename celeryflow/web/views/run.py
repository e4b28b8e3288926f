"""One run: its state, graph, causes, related runs and history."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from functools import partial

from celeryflow.api.flows import CeleryFlow
from celeryflow.api.run import Run
from celeryflow.api.status import HistoryEntry, NodeStatus, build_history
from celeryflow.domain.conditions import Notification
from celeryflow.domain.reports import RelatedRun
from celeryflow.domain.state import HistoryRecord, RunRow
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.diagnostics.step_causes import get_wait_kind
from celeryflow.engine.runs.keys import get_run
from celeryflow.engine.runs.params import get_params_codec
from celeryflow.engine.runs.versions import list_deployed_specs, list_removed_flows
from celeryflow.web.views import JsonObject, Offset
from celeryflow.web.views.flows import get_display_state
from celeryflow.web.views.values import describe_value

_RELATED_RUNS_PER_PAGE = 60
_ITEMS_PER_PAGE = 20
_MAX_HISTORY_ENTRIES, _MAX_HISTORY_NODES = 600, 40


def get_run_details(
    app: CeleryFlow,
    flow: str,
    *,
    key: str,
    causes_offset: Offset = 0,
    actions_offset: Offset = 0,
    needs_offset: Offset = 0,
    needed_by_offset: Offset = 0,
) -> JsonObject:
    engine = app.runtime.engine
    row, run = get_run(engine, flow, key), Run(app.runtime, flow, key)
    spec, why, period = engine.catalog.get_spec(flow, row.definition), run.why(), run.period
    with engine.database.transaction(writes=False) as tx:
        inputs, edges = tx.inspection.get_inputs([row.id]), tx.inspection.get_edges(row.id)
        records = tx.inspection.get_bounded_history(row.id, None, _MAX_HISTORY_ENTRIES)
        shard_attempt_count = tx.inspection.count_shard_attempts(row.id)
        upstream = tx.inspection.list_upstream_runs(row, _RELATED_RUNS_PER_PAGE, needs_offset)
        downstream = tx.inspection.list_downstream_runs(row, _RELATED_RUNS_PER_PAGE, needed_by_offset)
        upstream_count, downstream_count = tx.inspection.count_related_runs(row).one
    edge_states = {(source, target): state for source, target, state in edges}
    entries, nodes = read_history(engine, row, records), list(run.nodes.values())
    actions = [entry for entry in reversed(entries) if entry.kind == "action"]
    selected = _select_history(entries, nodes, engine.get_datetime())
    params, codec = inputs.one.params, get_params_codec(engine.catalog.get_code(flow))
    return {
        "flow": flow,
        "key": key,
        "local": flow in app,
        "removed": flow not in app and flow in list_removed_flows(engine),
        "outdated": list_deployed_specs(engine, engine.database, flow)[0].digest != row.definition,
        "state": why.state,
        "stale": bool(row.stale),
        "late": bool(row.deadline_missed),
        "pruned": bool(row.pruned),
        "generation": row.generation,
        "error": row.error,
        "created_at": row.created_at,
        "ended_at": row.ended_at,
        "deadline": row.deadline,
        "period": period and {"start": period.start.isoformat(), "end": period.end.isoformat()},
        "params": describe_value(codec.decode_masked(params)) if params else None,
        "why": {
            "through": why.through,
            "causes": [asdict(cause) for cause in why.causes[causes_offset:][:_ITEMS_PER_PAGE]],
            "total": len(why.causes),
        },
        "awaited": list_awaited_names(engine, row),
        "nodes": [describe_node(status) for status in nodes],
        "edges": [[e.source, e.target, e.kind, edge_states.get((e.source, e.target))] for e in spec.edges],
        "history": [describe_entry(entry) for entry in selected],
        "history_left_out": len(entries) - len(selected) + max(0, shard_attempt_count.one - _MAX_HISTORY_ENTRIES),
        "actions": [describe_entry(entry) for entry in actions[actions_offset:][:_ITEMS_PER_PAGE]],
        "actions_total": len(actions),
        "needs": [_describe_related_run(each) for each in upstream],
        "needs_total": upstream_count,
        "needed_by": [_describe_related_run(each) for each in downstream],
        "needed_by_total": downstream_count,
    }


def list_awaited_names(engine: Engine, row: RunRow) -> list[str]:
    """Return the names of the notifications for which the run's nodes are waiting."""
    conditions = engine.database.conditions.get_unmet(row.id)
    return sorted({each.name for each in conditions if isinstance(each, Notification)})


def read_history(engine: Engine, row: RunRow, records: Iterable[HistoryRecord]) -> list[HistoryEntry]:
    return build_history(engine, row, partial(get_wait_kind, engine, row), records)


def describe_node(status: NodeStatus) -> JsonObject:
    data: JsonObject = {"name": status.name, "state": str(status.state), "attempts": status.attempts}
    if status.started_at:
        data |= {"started_at": _to_timestamp(status.started_at), "ended_at": _to_timestamp(status.ended_at)}
    if status.shards:
        counts = {str(state): count for state, count in status.shards.counts.items() if count}
        data["shards"] = {"total": status.shards.total, **counts}
    return data


def describe_entry(entry: HistoryEntry) -> JsonObject:
    names = "kind", "what", "node", "shard", "generation", "attempt", "detail", "by", "task_id"
    times = {"at": _to_timestamp(entry.at), "until": _to_timestamp(entry.until)}
    return {name: getattr(entry, name) for name in names} | times


def _select_history(entries: list[HistoryEntry], nodes: list[NodeStatus], now: datetime) -> list[HistoryEntry]:
    """Return the actions, and the entries of the nodes that did not succeed or ran longest."""
    running_seconds: defaultdict[str | None, float] = defaultdict(float)
    for entry in entries:
        if entry.kind != "action" and entry.shard is None:
            seconds = ((entry.until or now) - entry.at).total_seconds()
            running_seconds[entry.node] += seconds if entry.kind == "attempt" else 0
    ranked = [status for status in nodes if status.name in running_seconds]
    ranked.sort(key=lambda each: (each.state != "failed", each.state == "succeeded", -running_seconds[each.name]))
    names = {status.name for status in ranked[:_MAX_HISTORY_NODES]}
    actions = [entry for entry in entries if entry.kind == "action"]
    node_entries = [entry for entry in entries if entry.kind != "action" and entry.node in names]
    node_entries.sort(key=lambda entry: entry.shard is None)  # those of shards are dropped first
    return sorted(actions[-_MAX_HISTORY_ENTRIES:] + node_entries[-_MAX_HISTORY_ENTRIES:], key=lambda entry: entry.at)


def _describe_related_run(run: RelatedRun) -> JsonObject:
    return {"flow": run.flow, "key": run.key, "state": get_display_state(run)}


def _to_timestamp(value: datetime | None) -> float | None:
    return None if value is None else value.timestamp()
