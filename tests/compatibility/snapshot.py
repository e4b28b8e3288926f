"""Reads everything that application.py has stored, through the Python API, as JSON-compatible data."""

from celeryflow import InvalidState

RUN_FIELDS = "state error stale pruned generation partition created_at ended_at"
NODE_FIELDS = "state attempts generation error started_at ended_at worker task_id"
SHARD_FIELDS = "index state attempts error item result site"
HISTORY_FIELDS = "kind what at until node shard generation attempt detail traceback by task_id"
CAUSE_FIELDS = "kind flow key node subject"  # the text of `message` and `remedy` may change


def format_value(value):
    """Text and integers as they are, and any other value as its repr, which includes its type."""
    if isinstance(value, str):
        return str(value)
    return value if isinstance(value, int | None) else ascii(value)


def read_fields(instance, field_names):
    return {name: format_value(getattr(instance, name)) for name in field_names.split()}


def read_if_available(read):
    try:
        return ascii(read())
    except InvalidState:
        return "InvalidState"


def read_node(run, node):
    return read_fields(node, NODE_FIELDS) | {
        "result": read_if_available(lambda: run.result(node.name)),
        "shards": [read_fields(shard, SHARD_FIELDS) for shard in node.shards or ()],
    }


def read_run(run):
    return read_fields(run, RUN_FIELDS) | {
        "period": run.period and [run.period.start.isoformat(), run.period.end.isoformat()],
        "params": read_if_available(lambda: run.params),
        "nodes": {} if run.pruned else {name: read_node(run, node) for name, node in run.nodes.items()},
        "edges": {f"{source} -> {target}": str(state) for (source, target), state in run.edges.items()},
        "history": [read_fields(entry, HISTORY_FIELDS) for entry in run.history()],
        "causes": sorted((read_fields(cause, CAUSE_FIELDS) for cause in run.why()), key=str),
    }


def read_snapshot(flows):
    return {
        "runs": {str(run): read_run(run) for flow in flows for run in flow.runs()},
        "paused": [flow.name for flow in flows if flow.paused],
        "actions": {
            name: [read_fields(entry, HISTORY_FIELDS) for entry in flows[name].history()]
            for name in ("paused", "backfilled", "configured")
        },
        "limits": [read_fields(limit, "name size waiting") | {"held": len(limit.holders)} for limit in flows.limits()],
        "queues": [read_fields(queue, "name depth running parked cap") for queue in flows.queues()],
        "sites": [read_fields(site, "name state served_by fallback depth parked") for site in flows.sites()],
    }
