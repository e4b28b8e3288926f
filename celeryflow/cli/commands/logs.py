"""The command logs."""

import time
from collections.abc import Iterator
from itertools import batched

import click

from celeryflow.cli.arguments import RunSelector, pass_selector
from celeryflow.cli.common import json_option
from celeryflow.cli.json_output import print_json
from celeryflow.cli.output import print_warning, sanitize_text
from celeryflow.domain.reports import LogChunk
from celeryflow.engine.runs.keys import get_run

_PAGE_SIZE = 500
_POLL_SECONDS = 0.5


@click.command("logs")
@click.option("--node", help="Only this node's lines.")
@click.option("--shard", type=click.IntRange(0, 1 << 30), help="Only this shard's lines.")
@click.option("--attempt", type=click.IntRange(1), help="Only this attempt's lines.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run has ended.")
@json_option
@pass_selector("[KEY]")
def show_logs(
    selector: RunSelector, node: str | None, shard: int | None, attempt: int | None, follow: bool, as_json: bool
) -> None:
    """Print the logs of a run's nodes, attempt by attempt. KEY defaults to the latest run."""
    if node is not None:
        selector.spec.check_node_name(node, selector.key)
    chunks = (
        chunk
        for chunk in _iterate_chunks(selector, node, follow)
        if shard in (None, chunk.shard) and attempt in (None, chunk.attempt)
    )
    if as_json:
        print_json(list(chunks))
        return
    heading = None
    for chunk in chunks:
        if heading != (heading := _format_heading(chunk)):
            click.secho(heading, bold=True)
        click.echo(sanitize_text(chunk.text), nl=False)
    if heading is None:
        run = selector.run
        print_warning(f"Run {run} was pruned, with its logs." if run.pruned else "No such lines were logged.")


def _iterate_chunks(selector: RunSelector, node: str | None, follow: bool) -> Iterator[LogChunk]:
    engine, run = selector.engine, selector.run
    run_id, printed_ids = get_run(engine, run.flow, run.key).id, set[int]()
    while True:
        is_last_poll = not follow or run.state.ended
        # Ids are not committed in order, so the highest one is no valid cursor.
        rows = engine.inspection.list_log_ids(run_id)
        new_ids = sorted(chunk_id for chunk_id, name in rows if chunk_id not in printed_ids and node in (None, name))
        printed_ids.update(new_ids)
        for ids in batched(new_ids, _PAGE_SIZE, strict=False):
            yield from engine.inspection.get_logs(ids)
        if is_last_poll:
            return
        time.sleep(_POLL_SECONDS)


def _format_heading(chunk: LogChunk) -> str:
    shard = "" if chunk.shard is None else f", shard {chunk.shard}"
    generation = f", generation {chunk.generation}" if chunk.generation > 1 else ""
    return f"== {chunk.node}{shard}{generation}, attempt {chunk.attempt} =="
