"""The parts of a run's report that several commands print."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from celeryflow.api.display import get_masked_item, get_masked_params
from celeryflow.api.flows import CeleryFlow
from celeryflow.api.run import Run
from celeryflow.api.status import NodeStatus, Shards
from celeryflow.cli.formatting import format_command_for_run, format_count, format_remedy, get_first_line
from celeryflow.cli.json_output import format_json
from celeryflow.cli.output import Unmasked, make_text, print_line, print_warning
from celeryflow.domain.causes import Cause
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.diagnostics.status import list_live_workers

MAX_NODES = 40
_MAX_FAILURES = 3


def print_failures(run: Run, nodes: Sequence[NodeStatus]) -> None:
    if not (failed_nodes := [node for node in nodes if node.state == "failed"]):
        return
    attempts = {entry.node: entry for entry in run.history() if entry.kind == "attempt" and entry.what == "failed"}
    for node in failed_nodes[:_MAX_FAILURES]:
        print_line(make_text(f"{node.name} failed", "bold red"))
        if node.shards:
            _print_failed_shards(run, node.name, node.shards)
        entry = attempts.get(node.name)
        traceback = entry.traceback if entry and entry.generation == node.generation else None
        print_line(make_text(textwrap.indent((traceback or node.error or "").rstrip(), "  ")))
        print_line()
    if (omitted_count := len(failed_nodes) - _MAX_FAILURES) > 0:
        command = format_command_for_run("history", run, "--tracebacks")
        print_line(f"… and {format_count(omitted_count, 'more failed node')}: ", command)


def _print_failed_shards(run: Run, node: str, shards: Shards) -> None:
    for shard in shards.failures(_MAX_FAILURES):
        item = get_first_line(format_json(get_masked_item(shards, shard.index)), 80)
        print_line(make_text(f"  Shard {shard.index}, item {item}: {get_first_line(shard.error)}"))
    if (omitted_count := shards.failed - _MAX_FAILURES) > 0:
        command = format_command_for_run("shards", run, node, "--failed")
        print_line(f"  … and {format_count(omitted_count, 'more failed shard')}: ", command)


def warn_if_no_worker(flows: CeleryFlow, run: Run | None = None) -> None:
    """For a command that has queued work."""
    if list_live_workers(flows.runtime.engine):
        return
    if not flows.runtime.is_embedded:
        print_warning("No worker is running, so this waits. Start one: `celery worker`.")
    else:
        alternative = () if run is None else (", or ", format_command_for_run("run", run), " for this run")
        print_line("No worker is running yet: start `celeryflow dev`", *alternative, ".")


def serialize_run_name(run: Run) -> dict[str, Any]:
    return {"flow": run.flow, "key": Unmasked(run.key)}


def serialize_run(engine: Engine, run: Run, nodes: Iterable[NodeStatus]) -> dict[str, Any]:
    period, pruned = run.period, run.pruned
    return {
        **serialize_run_name(run),
        **{name: getattr(run, name) for name in ("state", "stale", "error", "generation")},
        "period": period and {"start": period.start, "end": period.end},
        "partition": run.partition,
        "params": None if pruned else get_masked_params(engine, run),
        "created_at": run.created_at,
        "ended_at": run.ended_at,
        "pruned": pruned,
        "nodes": {node.name: _serialize_node(node) for node in nodes},
        "why": serialize_causes(run.why().causes),
    }


def serialize_causes(causes: Iterable[Cause]) -> list[dict[str, Any]]:
    return [
        vars(cause) | {"key": cause.key and Unmasked(cause.key), "remedy": format_remedy(cause)} for cause in causes
    ]


def _serialize_node(node: NodeStatus) -> dict[str, Any]:
    shards = None if node.shards is None else {"total": node.shards.total} | dict(node.shards.counts.items())
    return {name: value for name, value in vars(node).items() if name != "name"} | {"shards": shards}
