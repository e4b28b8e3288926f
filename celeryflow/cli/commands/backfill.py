"""The command backfill."""

import sys
from collections import Counter
from collections.abc import Mapping

import click

from celeryflow.api.backfill import Backfill
from celeryflow.api.flow import Flow
from celeryflow.api.flows import CeleryFlow
from celeryflow.cli.arguments import get_flow, partition_option, split_leading_time
from celeryflow.cli.common import by_option, dry_run_option, json_option, pass_flows
from celeryflow.cli.exits import Exit
from celeryflow.cli.formatting import format_count
from celeryflow.cli.json_output import print_json
from celeryflow.cli.output import print_line, print_table, stderr_console
from celeryflow.cli.progress import open_progress_bar
from celeryflow.cli.run_report import warn_if_no_worker
from celeryflow.domain.causes import format_command


@click.command("backfill")
@click.argument("arguments", nargs=-1, metavar="FLOW FIRST [LAST]")
@click.option("--upstream", is_flag=True, help="Also create the missing runs that they need.")
@click.option("--cancel", "cancelled_id", metavar="ID", help="Cancel the unfinished runs of this backfill instead.")
@partition_option
@dry_run_option
@by_option
@json_option
@pass_flows
def run_backfill(
    flows: CeleryFlow,
    arguments: tuple[str, ...],
    upstream: bool,
    cancelled_id: str | None,
    partition: dict[str, str],
    dry_run: bool,
    by: str | None,
    as_json: bool,
) -> None:
    """Create the runs from FIRST to LAST, inclusive, below live work in priority. Existing runs are not changed.

    A date is its whole day, and 2027-01 its whole month. With --partition it creates only that partition's runs, also
    in periods whose partitions were listed before that value existed.
    """
    if cancelled_id is not None:
        if arguments or dry_run or upstream or partition:
            raise click.UsageError("--cancel takes the backfill's id and nothing else.")
        _cancel_backfill(flows, cancelled_id, by, as_json)
        return
    first, remaining = split_leading_time(arguments[1:])
    last, extra = split_leading_time(remaining) if remaining else (first, [])
    if not first or extra:
        raise click.UsageError("Give FLOW FIRST [LAST], such as: close 2027-01-01 2027-01-31.")
    flow, started_ids = get_flow(flows, arguments[0]), list[str]()
    try:
        with open_progress_bar(flow.name, "periods") as on_progress:
            backfill = flow.backfill(
                first,
                last,
                upstream,
                dry_run,
                partition=partition,
                by=by,
                progress=on_progress,
                began=started_ids.append,
            )
    except KeyboardInterrupt:
        if started_ids and not dry_run:
            print_line(
                "Interrupted. The runs created so far continue. Repeat this command to create the rest, ",
                f"or cancel them with {format_command('backfill', '--cancel', started_ids[0])}.",
                console=stderr_console,
            )
        sys.exit(Exit.INTERRUPTED)
    rows = _summarize_by_flow(backfill)
    if as_json:
        print_json(
            {"id": None if dry_run else backfill.id, "dry_run": dry_run, "created": backfill.created, "flows": rows}
        )
    elif not rows:
        condition = "exists, is due and has that partition" if partition else "exists and is due"
        print_line(
            f"{flow.name} has no period in that range that {condition}. See {format_command('plan', flow.name)}."
        )
    else:
        print_table(["Flow", "First", "Last", ">New", ">Existing"], (list(row.values()) for row in rows))
        print_line(f"{'Would create' if dry_run else 'Created'} {format_count(backfill.created, 'run')}.")
        _report_cancelled_runs(flows, flow, first, last, partition)
        if backfill.created and not dry_run:
            print_line(f"List them with {format_command('runs', '--backfill', backfill.id)}.")
            print_line(f"Cancel them with {format_command('backfill', '--cancel', backfill.id)}.")
            warn_if_no_worker(flows)


def _cancel_backfill(flows: CeleryFlow, backfill_id: str, by: str | None, as_json: bool) -> None:
    run_count = flows.cancel_backfill(backfill_id, by=by)
    if as_json:
        print_json({"id": backfill_id, "cancelled": run_count})
    elif run_count:
        print_line(f"Cancelled the backfill {backfill_id} and its {format_count(run_count, 'unfinished run')}.")
        command = format_command("retry", "--all", "--backfill", backfill_id, "--state", "cancelled")
        print_line(f"Continue them with {command}.")
    else:
        print_line(f"The backfill {backfill_id} has no unfinished runs, so none was cancelled.")


def _report_cancelled_runs(flows: CeleryFlow, flow: Flow, first: str, last: str, partition: Mapping[str, str]) -> None:
    """They exist, so repeating a cancelled backfill does not continue them."""
    if run_count := len(flows.search(flow, "cancelled", partition=partition, first=first, last=last)):
        filters = ["--state", "cancelled", "--from", first, "--to", last]
        filters += (f"--partition={name}={value}" for name, value in partition.items())
        command = format_command("retry", flow.name, "--all", *filters)
        print_line(f"The range has {format_count(run_count, 'cancelled run')}. Continue them with {command}.")


def _summarize_by_flow(backfill: Backfill) -> list[dict[str, object]]:
    counts: Counter[tuple[str, bool]] = Counter()
    first_keys: dict[str, str] = {}
    last_keys: dict[str, str] = {}
    for run in backfill:
        counts[run.flow, run.is_new] += 1
        first_keys[run.flow] = min(run.key, first_keys.get(run.flow, run.key))
        last_keys[run.flow] = max(run.key, last_keys.get(run.flow, run.key))
    return [
        {
            "flow": flow,
            "first": key,
            "last": last_keys[flow],
            "new": counts[flow, True],
            "existing": counts[flow, False],
        }
        for flow, key in first_keys.items()
    ]
