"""The commands retry, rerun, upgrade, accept, mark and cancel, on one run."""

from collections.abc import Sequence
from typing import Any

import click

from celeryflow.api.display import get_masked_result
from celeryflow.api.run import Run
from celeryflow.cli.arguments import RunSelector, pass_selector
from celeryflow.cli.commands.bulk import pass_selector_or_apply_to_all
from celeryflow.cli.common import by_option, dry_run_option, json_option
from celeryflow.cli.exits import CliError
from celeryflow.cli.formatting import format_command_for_run, format_count, format_names, format_run_name, format_state
from celeryflow.cli.json_output import print_json
from celeryflow.cli.output import Unmasked, make_text, print_line
from celeryflow.cli.params import parse_value
from celeryflow.cli.run_report import serialize_run_name, warn_if_no_worker
from celeryflow.domain.search import BulkAction
from celeryflow.engine.operations.repair import list_dependants
from celeryflow.engine.runs.versions import list_deployed_specs
from celeryflow.model.compatibility import list_changed_nodes
from celeryflow.states import NodeState

_MAX_LISTED_RUNS = 20
_BECOME_STALE = "be stale until rerun or accepted"

_upgrade_option = click.option("--upgrade", is_flag=True, help="Move the run to the deployed graph first.")


@click.command("retry")
@_upgrade_option
@dry_run_option
@by_option
@json_option
@pass_selector_or_apply_to_all(BulkAction.RETRY)
def retry_run(selector: RunSelector, upgrade: bool, dry_run: bool, by: str | None, as_json: bool) -> None:
    """Resume the nodes of a run that failed or were cancelled. Of shards, only those that failed run again."""
    run = selector.run
    nodes = run.retry_failed(by=by, dry_run=dry_run, upgrade=upgrade)
    if as_json:
        _print_result_json(run, nodes=nodes, dry_run=dry_run)
    elif not nodes:
        print_line(f"Nothing in {run} has failed. To rerun it, use ", format_command_for_run("rerun", run), ".")
    else:
        print_line("Would retry " if dry_run else "Retrying ", format_run_name(run), f": {format_names(nodes)}")
        if not dry_run:
            warn_if_no_worker(selector.flows, run)


@click.command("rerun")
@click.option("--node", metavar="NODE", help="Rerun only this node and its descendants.")
@click.option("--cascade", is_flag=True, help="Also rerun every run that used this one, in order.")
@_upgrade_option
@dry_run_option
@by_option
@json_option
@pass_selector_or_apply_to_all(BulkAction.RERUN)
def rerun_run(
    selector: RunSelector, node: str | None, cascade: bool, upgrade: bool, dry_run: bool, by: str | None, as_json: bool
) -> None:
    """Rerun a run. The runs that used it become stale, or with --cascade are rerun too."""
    run, spec = selector.run, selector.spec
    dependants, changed = run.rerun(node, cascade, dry_run, by=by, upgrade=upgrade)[1:], set[str]()
    if upgrade:
        previous, spec = spec, list_deployed_specs(selector.engine, selector.engine.database, run.flow)[0]
        changed = list_changed_nodes(previous, spec, set(previous.nodes))
    reset_names = spec.nodes if node is None else spec.get_with_descendants([node, *changed])
    nodes = [name for name in spec.nodes if name in reset_names]
    if as_json:
        _print_result_json(run, nodes=nodes, affected=_serialize_names(dependants), cascade=cascade, dry_run=dry_run)
        return
    print_line("Would rerun " if dry_run else "Rerunning ", format_run_name(run), f": {format_names(nodes)}")
    if manual := [name for name in nodes if spec.nodes[name].rerun == "manual" and name != node]:
        print_line(f'With rerun="manual", these wait for an operator if they have run before: {format_names(manual)}')
    _print_dependants(dependants, "be rerun too" if cascade else _BECOME_STALE, dry_run)
    if not dry_run:
        warn_if_no_worker(selector.flows, run)


@click.command("upgrade")
@dry_run_option
@by_option
@json_option
@pass_selector_or_apply_to_all(BulkAction.UPGRADE)
def upgrade_run(selector: RunSelector, dry_run: bool, by: str | None, as_json: bool) -> None:
    """Move an unfinished run to the deployed graph. A node keeps its result if its inputs are unchanged."""
    run = selector.run
    nodes = run.upgrade(dry_run=dry_run, by=by)
    if as_json:
        _print_result_json(run, nodes=nodes, dry_run=dry_run)
        return
    effect = f"These nodes are new or start again: {format_names(nodes)}" if nodes else "No node starts again."
    print_line("Would upgrade " if dry_run else "Upgraded ", format_run_name(run), f". {effect}")


@click.command("accept")
@click.option("--cascade", is_flag=True, help="Also accept the runs that are stale only because this one is.")
@dry_run_option
@by_option
@json_option
@pass_selector_or_apply_to_all(BulkAction.ACCEPT)
def accept_run(selector: RunSelector, cascade: bool, dry_run: bool, by: str | None, as_json: bool) -> None:
    """Keep a stale run's results, and release the runs that wait for it."""
    run = selector.run
    accepted = [run] * run.stale if dry_run else run.accept(cascade, by=by)
    if as_json:
        _print_result_json(run, accepted=_serialize_names(accepted), dry_run=dry_run)
    elif accepted:
        others = " and the runs that are stale only because of it" * (cascade and dry_run)
        print_line("Would accept " if dry_run else "Accepted ", Unmasked(format_names(accepted)), others)
    else:
        print_line(format_run_name(run), " is not stale, so there is nothing to accept.")


@click.command("mark")
@click.option("--result", metavar="VALUE", help="The node's result: JSON or a string.")
@dry_run_option
@by_option
@json_option
@pass_selector("KEY NODE STATE")
def mark_node(
    selector: RunSelector, node: str, state: Any, result: str | None, dry_run: bool, by: str | None, as_json: bool
) -> None:
    """End a node as succeeded, skipped or failed. Its descendants continue, and are reset if it had ended."""
    if state not in (NodeState.SUCCEEDED, NodeState.SKIPPED, NodeState.FAILED):
        raise click.BadParameter(f"{state!r} is not succeeded, skipped or failed.", param_hint="STATE")
    run, value = selector.run, None if result is None else parse_value(result, "--result")
    dependants = [
        Run(selector.flows.runtime, *each) for each in list_dependants(selector.engine, run.flow, run.key, node)
    ]
    descendants, nodes = selector.spec.get_with_descendants([node]) - {node}, dict(run.nodes.items())
    clears_result = result is None and state == nodes[node].state == NodeState.SUCCEEDED
    if clears_result and get_masked_result(selector.engine, run, node) is not None:
        raise CliError(
            f"Node {node!r} has succeeded with a result. To replace it, give --result VALUE or --result null."
        )
    reset_names = [name for name, status in nodes.items() if name in descendants and status.state != "pending"]
    if not nodes[node].state.ended:
        dependants, reset_names = [], []
    if not dry_run:
        run.mark(node, state, value, by=by)
    if as_json:
        affected = _serialize_names(dependants)
        _print_result_json(run, node=node, marked=state, nodes=reset_names, affected=affected, dry_run=dry_run)
        return
    print_line(f"{'Would mark' if dry_run else 'Marked'} {node} of ", format_run_name(run), f" as {state}.")
    if reset_names:
        print_line(f"These nodes {'would be' if dry_run else 'are'} reset: {format_names(reset_names)}")
    _print_dependants(dependants, _BECOME_STALE, dry_run)
    if not dry_run and not run.state.ended:
        warn_if_no_worker(selector.flows, run)


@click.command("cancel")
@dry_run_option
@by_option
@json_option
@pass_selector_or_apply_to_all(BulkAction.CANCEL)
def cancel_run(selector: RunSelector, dry_run: bool, by: str | None, as_json: bool) -> None:
    """End a run and interrupt its running nodes. `retry` resumes it."""
    run = selector.run
    running_nodes = [node.name for node in run.nodes.values() if node.state == NodeState.RUNNING]
    is_cancelled = not run.state.ended if dry_run else run.cancel(by=by)
    if as_json:
        _print_result_json(run, cancelled=is_cancelled, running_nodes=running_nodes, dry_run=dry_run)
    elif not is_cancelled:
        print_line(format_run_name(run), " had ended already: ", format_state(run.state))
    else:
        print_line("Would cancel " if dry_run else "Cancelled ", format_run_name(run))
        if running_nodes:
            print_line(
                f"Running now: {format_names(running_nodes)}. Only the prefork pool can interrupt a sync node. "
                "In other pools and in embedded mode it runs to its end, and its result is discarded."
            )


def _print_result_json(run: Run, **fields: object) -> None:
    print_json(serialize_run_name(run) | {"state": run.state, **fields})


def _serialize_names(runs: Sequence[Run]) -> list[dict[str, Any]]:
    return [serialize_run_name(run) for run in runs]


def _print_dependants(dependants: Sequence[Run], effect: str, dry_run: bool) -> None:
    if not dependants:
        return
    print_line(f"{format_count(len(dependants), 'run')} used it, and {'would' if dry_run else 'will'} {effect}:")
    for dependant in dependants[:_MAX_LISTED_RUNS]:
        print_line(make_text(Unmasked(f"  {dependant}")))
    if len(dependants) > _MAX_LISTED_RUNS:
        print_line(f"  … and {len(dependants) - _MAX_LISTED_RUNS:,} more, which --json lists.")
