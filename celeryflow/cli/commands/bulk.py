"""The option --all of retry, rerun, upgrade, accept and cancel."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from celeryflow.api.actor import resolve_actor
from celeryflow.api.flows import CeleryFlow
from celeryflow.cli.arguments import KEY_HELP, key_option, parse_selector, partition_option
from celeryflow.cli.common import Command, pass_flows
from celeryflow.cli.exits import Exit
from celeryflow.cli.filters import FILTER_FLAGS, filter_options, parse_filter
from celeryflow.cli.formatting import format_count, format_names
from celeryflow.cli.json_output import print_json
from celeryflow.cli.output import print_line, stderr_console
from celeryflow.cli.run_report import warn_if_no_worker
from celeryflow.domain.search import BulkAction, RunFilter
from celeryflow.engine.diagnostics.search import count_runs
from celeryflow.engine.operations.bulk import BulkPreview, BulkResult, apply_bulk_action, preview_bulk_action
from celeryflow.errors import Unavailable
lazy from celeryflow.cli.progress import open_progress_bar

_PAST_TENSES = {
    "retry": "Retried",
    "rerun": "Reran",
    "upgrade": "Upgraded",
    "cancel": "Cancelled",
    "accept": "Accepted",
}


def pass_selector_or_apply_to_all(action: BulkAction) -> Callable[[Command], Command]:
    """Pass a RunSelector to the command, or with --all apply `action` to the matching runs instead of calling it."""

    def decorate(command: Command) -> Command:
        @click.argument("arguments", nargs=-1, metavar="FLOW KEY | --all [FLOW]")
        @key_option(help=f"{KEY_HELP} With --all, a prefix of the key.")
        @partition_option
        @click.option("--all", "applies_to_all", is_flag=True, help="Act on every run that matches the filters below.")
        @filter_options
        @click.option("-y", "--yes", "is_confirmed", is_flag=True, help="With --all, do not ask in a terminal.")
        @pass_flows
        @functools.wraps(command)
        def dispatch_command(
            flows: CeleryFlow,
            arguments: Sequence[str],
            key: str | None,
            partition: dict[str, str],
            applies_to_all: bool,
            is_confirmed: bool,
            **options: Any,
        ) -> None:
            filters = {parameter: options.pop(parameter) for parameter in FILTER_FLAGS}
            if not applies_to_all:
                if flags := [FILTER_FLAGS[parameter] for parameter, value in filters.items() if value is not None]:
                    raise click.UsageError(f"{flags[0]} selects many runs, so it needs --all.")
                command(parse_selector(flows, "KEY", arguments, key, partition)[0], **options)
                return
            if len(arguments) > 1 or (arguments and "/" in arguments[0]):
                raise click.UsageError("--all takes a FLOW but no KEY. Select keys with --key PREFIX.")
            flow_name = arguments[0] if arguments else None
            run_filter = parse_filter(flows, flow_name, key=key, partition=partition, **filters)
            _apply_to_all(flows, run_filter, action, is_confirmed, **options)

        return dispatch_command

    return decorate


def _apply_to_all(
    flows: CeleryFlow,
    run_filter: RunFilter,
    action: BulkAction,
    is_confirmed: bool,
    *,
    dry_run: bool,
    by: str | None,
    as_json: bool,
    node: str | None = None,
    cascade: bool = False,
    upgrade: bool = False,
) -> None:
    engine, actor = flows.runtime.engine, resolve_actor(by)
    matched_count = count_runs(engine, run_filter)
    fields: dict[str, object] = {"action": action, "dry_run": dry_run, "matched": matched_count}
    if dry_run or (_is_interactive() and not is_confirmed):
        preview = preview_bulk_action(engine, run_filter, action, node=node, cascade=cascade, upgrade=upgrade)
        description = _describe_preview(action, preview, matched_count, cascade)
        if dry_run and as_json:
            counts = {"changed": preview.run_count, "flows": preview.run_counts, "dependants": preview.dependant_count}
            print_json(fields | counts)
        elif dry_run:
            print_line(description)
        elif preview.run_count:
            click.confirm(f"{description} Continue?", abort=True, err=True)
    if dry_run:
        return
    try:
        with open_progress_bar(action.capitalize(), "runs") as on_progress:
            result = apply_bulk_action(
                engine, run_filter, action, actor, node=node, cascade=cascade, upgrade=upgrade, on_progress=on_progress
            )
    except (KeyboardInterrupt, Unavailable) as error:
        print_line("Interrupted. Completed batches are kept: repeat this command to continue.", console=stderr_console)
        if isinstance(error, Unavailable):
            raise
        sys.exit(Exit.INTERRUPTED)
    if as_json:
        print_json(fields | {"changed": result.run_count, "flows": result.run_counts, "skipped": result.skipped_count})
    else:
        _print_result(flows, action, result, matched_count)


def _is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _print_result(flows: CeleryFlow, action: BulkAction, result: BulkResult, matched_count: int) -> None:
    print_line(_describe_counts(_PAST_TENSES[action], action, result.run_counts, matched_count))
    if result.skipped_count:
        print_line(f"Skipped {format_count(result.skipped_count, 'run')} that no longer matched.")
    if result.is_low_priority:
        print_line("They run as a backfill, below live work in priority.")
    if result.run_count and action in (BulkAction.RETRY, BulkAction.RERUN):
        warn_if_no_worker(flows)


def _describe_preview(action: BulkAction, preview: BulkPreview, matched_count: int, cascade: bool) -> str:
    description = _describe_counts(f"Would {action}", action, preview.run_counts, matched_count)
    if preview.dependant_count:
        dependants = format_count(preview.dependant_count, "other run")
        description += f" Up to {dependants} used them, and would {'be rerun too' if cascade else 'become stale'}."
    return description


def _describe_counts(verb: str, action: BulkAction, run_counts: Mapping[str, int], matched_count: int) -> str:
    matched = format_count(matched_count, "matching run")
    if not run_counts:
        return f"There is nothing to {action} in the {matched}." if matched_count else "No run matches."
    by_flow = format_names([f"{count:,} of {flow}" for flow, count in run_counts.items()])
    return f"{verb} {sum(run_counts.values()):,} of {matched}: {by_flow}."
