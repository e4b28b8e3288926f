"""The commands run, start and wait."""

import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, redirect_stdout
from typing import Any

import click

from celeryflow.api.display import get_masked_result
from celeryflow.api.run import Run
from celeryflow.api.status import NodeStatus
from celeryflow.cli import formatting
from celeryflow.cli.arguments import RunSelector, pass_selector
from celeryflow.cli.common import Command, json_option
from celeryflow.cli.embedded import concurrency_option, host_worker
from celeryflow.cli.exits import Exit
from celeryflow.cli.formatting import format_command_for_run, format_run_name, format_state
from celeryflow.cli.json_output import format_json, print_json
from celeryflow.cli.output import make_text, print_line, print_renderable, stderr_console, stdout_console
from celeryflow.cli.params import params_options, parse_params
from celeryflow.cli.run_report import MAX_NODES, print_failures, serialize_run, serialize_run_name, warn_if_no_worker
from celeryflow.durations import parse_duration
lazy from celeryflow.cli.progress import RunProgress, follow_run

_MAX_RESULTS = 10
_MAX_RESULT_LENGTH = 500


def _parse_needs(ctx: click.Context, option: click.Parameter, arguments: Sequence[str]) -> dict[str, list[str]]:
    needs: dict[str, list[str]] = {}
    for flow, separator, key in (argument.partition("=") for argument in arguments):
        if not separator:
            raise click.BadParameter("write it as FLOW=KEY.")
        needs.setdefault(flow, []).append(key)
    return needs


def _start_options(command: Command) -> Command:
    needs_help = "A run to wait for, instead of the runs that are computed for that flow. Repeatable."
    needs_option = click.option("--needs", multiple=True, callback=_parse_needs, metavar="FLOW=KEY", help=needs_help)
    immediate_help = "Start a period that has not closed now, instead of when it is due."
    return params_options(needs_option(click.option("--immediate", is_flag=True, help=immediate_help)(command)))


_timeout_option = click.option(
    "--timeout",
    metavar="DURATION",
    callback=lambda ctx, option, text: math.inf if text is None else parse_duration(text, "--timeout"),
    help="Stop following after this duration, such as 90s, and exit with 124.",
)


@click.command("run")
@_start_options
@_timeout_option
@concurrency_option
@json_option
@pass_selector("[KEY]")
def start_and_follow_run(
    selector: RunSelector, timeout: float, concurrency: int, as_json: bool, **options: Any
) -> None:
    """Start a run, or find the one with this key, and follow it to its end. Exits with 1 unless it succeeds.

    KEY is a key or a time; the default is the current period or a new key. In embedded mode the worker runs here.
    """
    runtime = selector.flows.runtime
    if not runtime.is_embedded:
        runtime.dispatcher.ping()
    run = _start_selected_run(selector, **options)
    if not as_json:
        _print_start(run)
    selector = RunSelector(selector.flows, run.flow, run.key)
    _follow_and_exit(selector, timeout, as_json, concurrency if runtime.is_embedded else None)


@click.command("start")
@_start_options
@json_option
@pass_selector("[KEY]")
def start_run(selector: RunSelector, as_json: bool, **options: Any) -> None:
    """Start a run and return immediately. Starting it again changes nothing.

    KEY is a key or a time; the default is the current period or a new key.
    """
    run = _start_selected_run(selector, **options)
    if as_json:
        print_json(serialize_run_name(run) | {"is_new": run.is_new, "state": run.state})
        return
    _print_start(run)
    if not run.state.ended:
        warn_if_no_worker(selector.flows, run)


@click.command("wait")
@_timeout_option
@json_option
@pass_selector("[KEY]")
def wait_for_run(selector: RunSelector, timeout: float, as_json: bool) -> None:
    """Follow a run, by default the latest, to its end. Exits with 1 unless it succeeds."""
    _follow_and_exit(selector, timeout, as_json, None)


def _start_selected_run(
    selector: RunSelector,
    params_json: str | None,
    param_pairs: Mapping[str, str],
    needs: Mapping[str, list[str]],
    immediate: bool,
) -> Run:
    params = parse_params(selector.flow, params_json, param_pairs)
    return selector.flow.start(
        key=selector.key_or_time, partition=selector.partition, params=params, needs=needs, immediate=immediate
    )


def _print_start(run: Run) -> None:
    if run.is_new:
        print_line("Started ", format_run_name(run))
    else:
        print_line(format_run_name(run), " exists already: ", format_state(run.state, stale=run.stale))


def _follow_and_exit(selector: RunSelector, timeout: float, as_json: bool, thread_count: int | None) -> None:
    """With a `thread_count`, this process hosts the worker."""
    engine, run = selector.engine, selector.run
    try:
        with ExitStack() as stack:
            if as_json:
                stack.enter_context(redirect_stdout(sys.stderr))  # the output of nodes
            if thread_count and not run.state.ended:
                stack.enter_context(host_worker(selector.flows, thread_count))
            progress = follow_run(engine, run, timeout, quiet=as_json)
    except KeyboardInterrupt:
        _print_resume_hint(run, is_hosted=bool(thread_count))
        sys.exit(Exit.INTERRUPTED)
    if thread_count and not progress.state.ended:  # the nodes that were running have finished since
        progress = follow_run(engine, run, 0, quiet=True)
    if as_json:
        end_nodes = _list_succeeded_end_nodes(selector, progress)
        results = {node.name: get_masked_result(engine, run, node.name) for node in end_nodes}
        print_json(serialize_run(engine, run, progress.nodes) | {"results": results})
    else:
        _print_report(selector, progress)
    if not progress.state.ended:
        _print_resume_hint(run, is_hosted=bool(thread_count))
    sys.exit(0 if progress.state == "succeeded" else Exit.FAILED if progress.state.ended else Exit.TIMED_OUT)


def _print_resume_hint(run: Run, *, is_hosted: bool) -> None:
    status, verb = ("is kept. Continue", "run") if is_hosted else ("continues. Follow", "wait")
    resume, cancel = format_command_for_run(verb, run), format_command_for_run("cancel", run)
    print_line(f"The run {status} it with ", resume, ", or cancel it with ", cancel, ".", console=stderr_console)


def _print_report(selector: RunSelector, progress: RunProgress) -> None:
    run = selector.run
    if stdout_console.is_terminal:
        print_renderable(formatting.build_node_table(progress.nodes, progress.now, MAX_NODES))
        print_line()
    print_failures(run, progress.nodes)
    elapsed = formatting.format_elapsed(run.created_at, run.ended_at or progress.now)
    summary = (
        f" {'after' if progress.state.ended else 'for'} {elapsed}: {formatting.format_state_counts(progress.nodes)}"
    )
    print_line(format_state(progress.state, stale=run.stale), make_text(summary))
    _print_results(selector, _list_succeeded_end_nodes(selector, progress))
    for line in formatting.format_causes(run.why().causes, reported=run):
        print_line(line)


def _print_results(selector: RunSelector, end_nodes: Sequence[NodeStatus]) -> None:
    run = selector.run
    for node in end_nodes[:_MAX_RESULTS]:
        label = make_text(f"{node.name}: ", "bold")
        if _has_large_result(selector, node):
            print_line(label, "see ", format_command_for_run("result", run, node.name))
        elif (result := get_masked_result(selector.engine, run, node.name)) is not None:
            print_line(label, make_text(formatting.get_first_line(format_json(result), _MAX_RESULT_LENGTH)))
    if (omitted_count := len(end_nodes) - _MAX_RESULTS) > 0:
        omitted = formatting.format_count(omitted_count, "more end node")
        print_line(make_text(f"… and {omitted}, which --json prints.", "dim"))


def _has_large_result(selector: RunSelector, node: NodeStatus) -> bool:
    """Without a merge, a split's result is the list of all its shards' results."""
    code = selector.engine.catalog.get_code(selector.flow_name)
    is_merged = code and node.name in code.nodes and code.nodes[node.name].merge
    return not is_merged and len(node.shards or ()) > _MAX_RESULT_LENGTH


def _list_succeeded_end_nodes(selector: RunSelector, progress: RunProgress) -> list[NodeStatus]:
    """A pruned run has none, since its results are deleted."""
    children, pruned = selector.spec.children, selector.run.pruned
    return [node for node in progress.nodes if node.state == "succeeded" and not children[node.name] and not pruned]
