"""One node of a run: its result, its attempts, and its failed shards by error signature."""

from itertools import islice

from celeryflow.api.flows import CeleryFlow
from celeryflow.api.run import Run
from celeryflow.api.status import HistoryEntry
from celeryflow.domain.state import RunRow, Step
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.runs.keys import get_run
from celeryflow.engine.runs.results import get_codecs, read_shard_result_texts
from celeryflow.web.views import JsonObject, Offset
from celeryflow.web.views.run import describe_entry, describe_node, read_history
from celeryflow.web.views.values import describe_value, format_value

_ITEMS_PER_PAGE = 20
_MAX_ITEM_LENGTH = 500


def get_node_details(
    app: CeleryFlow,
    flow: str,
    *,
    key: str,
    node: str,
    history_offset: Offset = 0,
    groups_offset: Offset = 0,
    signature: str | None = None,
    shards_offset: Offset = 0,
) -> JsonObject:
    """`signature` restricts `failed_shards` to one of the `failure_groups`."""
    engine = app.runtime.engine
    row = get_run(engine, flow, key)
    spec = engine.catalog.get_spec(flow, row.definition)
    status = Run(app.runtime, flow, key).nodes[spec.check_node_name(node, key)]
    options, step = engine.catalog.get_options(spec)[node], engine.inspection.get_steps(row.id, node).first
    attempts, attempt_count = _list_attempts(engine, row, node, history_offset)
    groups = engine.inspection.group_failed_shards(step).rows if step and status.shards else []
    page = groups[groups_offset:][:_ITEMS_PER_PAGE]
    first_numbers = [group.first_number for group in page]
    tracebacks = dict(engine.inspection.get_tracebacks(step, first_numbers)) if step and page else {}
    return {
        **describe_node(status),
        "error": status.error,
        "worker": status.worker,
        "task_id": status.task_id,
        "options": {name: getattr(options, name) for name in ("queue", "max_retries", "time_limit", "limit", "site")},
        "result": step and _describe_result(engine, row, step),
        "history": [describe_entry(entry) | {"traceback": entry.traceback} for entry in reversed(attempts)],
        "history_total": attempt_count,
        "failure_groups": [
            {"signature": signature, "count": count, "first_shard": number, "traceback": tracebacks.get(number)}
            for signature, count, number in page
        ],
        "failure_groups_total": len(groups),
        "failed_shards": _list_failed_shards(engine, step, signature, shards_offset) if step and groups else [],
    }


def _list_attempts(engine: Engine, row: RunRow, node: str, offset: int) -> tuple[list[HistoryEntry], int]:
    """Return a page of attempts, newest first, and their total. A running or succeeded one has no stored record."""
    current = [entry for entry in read_history(engine, row, ()) if entry.node == node and entry.kind == "attempt"]
    attempts = current[offset:]
    limit, stored_offset = _ITEMS_PER_PAGE - len(attempts), max(0, offset - len(current))
    attempts += map(HistoryEntry.from_record, engine.inspection.get_attempts(row.id, node, limit, stored_offset))
    return attempts, len(current) + engine.inspection.count_attempts(row.id, node).one


def _describe_result(engine: Engine, row: RunRow, step: Step) -> JsonObject | None:
    if not (stored := engine.inspection.get_result(row.flow, row.key, step.node).first):
        return None
    codec, text = get_codecs(engine, row.flow, step.node).result, stored[2]
    if text is not None:
        return describe_value(codec.decode_masked(text))
    texts = list(islice(read_shard_result_texts(engine, step), _ITEMS_PER_PAGE + 1))  # the list has no size limit
    results = codec.decode_masked(f"[{','.join(texts[:_ITEMS_PER_PAGE])}]")
    return describe_value(results, is_complete=len(texts) <= _ITEMS_PER_PAGE)


def _list_failed_shards(engine: Engine, step: Step, signature: str | None, offset: int) -> list[JsonObject]:
    codec = get_codecs(engine, step.flow, step.node).item
    return [
        {
            "index": shard.number,
            "attempts": shard.attempt,
            "error": shard.error,
            "item": _truncate(format_value(codec.decode_masked(shard.item))),
        }
        for shard in engine.inspection.get_failed_shards(step, _ITEMS_PER_PAGE, offset=offset, signature=signature)
    ]


def _truncate(text: str) -> str:
    return text if len(text) <= _MAX_ITEM_LENGTH else f"{text[: _MAX_ITEM_LENGTH - 1]}…"
