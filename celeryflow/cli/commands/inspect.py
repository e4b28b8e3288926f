"""The commands show, why, result and shards, which inspect one run."""

from collections.abc import Sequence

import click

from celeryflow.api.display import get_masked_item, get_masked_params, get_masked_result
from celeryflow.api.status import NodeStatus
from celeryflow.cli import formatting
from celeryflow.cli.arguments import RunSelector, get_display_timezone, pass_selector
from celeryflow.cli.common import json_option, paging_options
from celeryflow.cli.exits import CliError
from celeryflow.cli.formatting import format_causes, format_datetime, format_elapsed, format_state, get_first_line
from celeryflow.cli.json_output import format_json, print_json
from celeryflow.cli.output import (
    Unmasked,
    make_text,
    make_truncated_text,
    print_line,
    print_page_footer,
    print_renderable,
    print_table,
    print_warning,
    sanitize_text,
)
from celeryflow.cli.run_report import MAX_NODES, print_failures, serialize_causes, serialize_run


@click.command("show")
@click.option("--all", "shows_all", is_flag=True, help=f"Show every node, not only the {MAX_NODES} most relevant.")
@json_option
@pass_selector("[KEY]")
def show_run(selector: RunSelector, shows_all: bool, as_json: bool) -> None:
    """Show a run, by default the latest: its nodes, its failures, and what blocks it."""
    run = selector.run
    nodes = list(run.nodes.values())
    if as_json:
        edges = [{"source": source, "target": target, "state": state} for (source, target), state in run.edges.items()]
        print_json(serialize_run(selector.engine, run, nodes) | {"edges": edges})
        return
    print_line(formatting.format_run_name(run), "  ", format_state(run.state, stale=run.stale), ", pruned" * run.pruned)
    for label, value in _format_run_fields(selector, nodes).items():
        if value:
            print_line(make_text(f"{label:<8}", "dim"), make_text(value))
    print_line()
    print_renderable(
        formatting.build_node_table(nodes, selector.engine.get_datetime(), None if shows_all else MAX_NODES)
    )
    if len(nodes) > MAX_NODES and not shows_all:
        print_line(make_text(f"… and {len(nodes) - MAX_NODES:,} more, which --all shows.", "dim"))
    if causes := run.why().causes:
        print_line()
        print_failures(run, nodes)
        for line in format_causes(causes, reported=run):
            print_line(line)


def _format_run_fields(selector: RunSelector, nodes: Sequence[NodeStatus]) -> dict[str, object]:
    run, timezone = selector.run, get_display_timezone(selector.flows, selector.flow_name)
    period, created_at, ended_at, now = run.period, run.created_at, run.ended_at, selector.engine.get_datetime()
    params = None if run.pruned else get_masked_params(selector.engine, run)
    end_time = ended_at and f"{format_datetime(ended_at, timezone)} {timezone}"
    return {
        "Period": period and f"{period.start:%Y-%m-%d %H:%M} to {period.end:%Y-%m-%d %H:%M}",
        "Created": f"{format_datetime(created_at, timezone)} {timezone}, {format_elapsed(created_at, now)} ago",
        "Ended": ended_at and f"{end_time}, after {format_elapsed(created_at, ended_at)}",
        "Reruns": str(run.generation - 1 or ""),
        "Params": get_first_line(format_json(params), 500) if params else None,
        "Nodes": formatting.format_state_counts(nodes),
    }


@click.command("why")
@click.option("--all", "shows_all", is_flag=True, help=f"Show every cause, not only {formatting.MAX_CAUSES}.")
@json_option
@pass_selector("[KEY]")
def show_causes(selector: RunSelector, shows_all: bool, as_json: bool) -> None:
    """Trace what a run waits for, across flows, to the root causes, and print the remedy for each."""
    diagnosis = selector.run.why()
    if as_json:
        print_json(vars(diagnosis) | {"key": Unmasked(diagnosis.key), "causes": serialize_causes(diagnosis.causes)})
        return
    print_line(make_text(Unmasked(str(diagnosis).partition("\n")[0])))
    for line in format_causes(diagnosis.causes, None if shows_all else formatting.MAX_CAUSES):
        print_line(line)


@click.command("result")
@json_option
@pass_selector("[KEY] [NODE]")
def show_result(selector: RunSelector, node: str | None, as_json: bool) -> None:
    """Print a node's result: a string unchanged, and other values as JSON. NODE defaults to the only end node."""
    run = selector.run
    result = get_masked_result(selector.engine, run, node)
    if run.stale:
        command = formatting.format_command_for_run("why", run)
        print_warning(f"{run} is stale: a run that it used was rerun. See ", command, ".")
    if isinstance(result, str) and not as_json:
        click.echo(sanitize_text(result))
    else:
        print_json(result)


@click.command("shards")
@click.option("--failed", "only_failed", is_flag=True, help="Only the shards that failed.")
@paging_options(50)
@json_option
@pass_selector("KEY NODE")
def list_shards(selector: RunSelector, node: str, only_failed: bool, limit: int, offset: int, as_json: bool) -> None:
    """List a node's shards, with their items, states and errors."""
    run = selector.run
    shards = run.nodes[selector.spec.check_node_name(node, run.key)].shards
    if shards is None:
        raise CliError(f"Node {node!r} of {run} has no shards. Name a node that was declared with split().")
    page = shards.failures(offset + limit)[offset:] if only_failed else shards[offset : offset + limit]
    items = {shard.index: get_masked_item(shards, shard.index) for shard in page}
    total_count = shards.failed if only_failed else shards.total
    if as_json:
        names = "index", "state", "attempts", "error", "site"
        print_json([{name: getattr(shard, name) for name in names} | {"item": items[shard.index]} for shard in page])
    elif page:
        rows = (
            (
                *(shard.index, format_state(shard.state), shard.attempts, shard.site),
                get_first_line(format_json(items[shard.index]), 40),
                make_truncated_text(get_first_line(shard.error)),
            )
            for shard in page
        )
        print_table([">Shard", "State", ">Attempts", "Site", "Item", "Error"], rows)
    elif not total_count:
        print_line(f"{node} has no {'failed ' * only_failed}shards.")
    print_page_footer("Shards", offset, len(page), total_count, as_json=as_json)
