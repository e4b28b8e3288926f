"""The commands check, db, doctor and prune."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import click

from celeryflow.cli.app_loader import load_flows
from celeryflow.cli.app_options import app_options, get_app_name, get_app_options
from celeryflow.cli.common import dry_run_option, json_option, pass_flows
from celeryflow.cli.exits import CliError, Exit
from celeryflow.cli.json_output import print_json
from celeryflow.cli.output import make_text, print_line
from celeryflow.errors import CeleryFlowError
lazy from celeryflow.api.doctor import diagnose
lazy from celeryflow.api.flow import Flow
lazy from celeryflow.api.flows import CeleryFlow
lazy from celeryflow.cli.formatting import format_count, format_names, format_state_symbol
lazy from celeryflow.engine.diagnostics.deployment import HORIZON, ScheduleChange, group_by_cause, preview_deployment
lazy from celeryflow.engine.operations.schema import check_schema, upgrade_schema
lazy from celeryflow.engine.runs.versions import REMOVED_FLOW
lazy from celeryflow.runtime.standalone_database import open_database

_FINDING_STYLES = {"ok": "green", "warning": "yellow", "problem": "bold red"}


class _CheckResult(NamedTuple):
    what: str
    ok: bool
    message: str


@click.command("check")
@click.option("--servers", is_flag=True, help="Also connect to the servers, and preview deploying this code.")
@json_option
@pass_flows
def check_app(flows: CeleryFlow, servers: bool, as_json: bool) -> None:
    """Check every flow's definition. Exits with 1 if a check fails. It changes nothing."""
    results = [_run_check(flow.name, partial(_check_flow, flow)) for flow in flows]
    checks = {"all flows": _check_all_flows} if all(result.ok for result in results) else {}
    if servers:
        checks["database"] = _check_database
    if servers and not flows.runtime.is_embedded:
        checks |= {"broker": _check_broker, "Redis": _check_redis}
    results += (_run_check(name, partial(check, flows)) for name, check in checks.items())
    if servers and all(result.ok for result in results if result.what not in ("broker", "Redis")):
        results += _check_deployment(flows)
    is_ok = all(result.ok for result in results)
    if as_json:
        print_json({"ok": is_ok, "checks": [result._asdict() for result in results]})
    else:
        width = max(len(result.what) for result in results)
        for result in results:
            symbol = format_state_symbol("succeeded" if result.ok else "failed")
            print_line(symbol, make_text(f" {result.what:<{width}}  ", "bold"), result.message)
    sys.exit(0 if is_ok else Exit.FAILED)


def _run_check(name: str, check: Callable[[], str]) -> _CheckResult:
    try:
        return _CheckResult(name, True, check())
    except CeleryFlowError as error:
        return _CheckResult(name, False, str(error))


def _check_flow(flow: Flow) -> str:
    return format_count(len(flow.code.spec.nodes), "node")


def _check_all_flows(flows: CeleryFlow) -> str:
    if not list(flows):
        raise CeleryFlowError('There are none. Declare one with flows.flow("name"), in a module that the app imports.')
    flows.check()
    return "their needs and task names are consistent"


def _check_database(flows: CeleryFlow) -> str:
    with open_database(flows.runtime.database_url) as database:
        return database.url if check_schema(database) else f"{database.url}, whose tables are created at first use"


def _check_deployment(flows: CeleryFlow) -> list[_CheckResult]:
    """List the runs that this code would strand, and the periods and partitions that it would add or remove."""
    with open_database(flows.runtime.database_url) as database:
        if check_schema(database) is None:
            return []
    try:
        preview = preview_deployment(flows.runtime.engine)
    except CeleryFlowError as error:
        return [_CheckResult("deployment", False, str(error))]
    results = [_CheckResult("deployment", True, _describe_change(change)) for change in preview.changes]
    for (flow, node, reason), runs in group_by_cause(preview.stranded).items():
        keys = format_names([run.key for run in runs])
        remedy = "Cancel them" if reason == REMOVED_FLOW else "Upgrade them after the deployment"
        message = (
            f"{format_count(len(runs), 'run')} of {flow} would be stranded at node {node!r}, since this code {reason}: "
            f"{keys}. {remedy}, or keep an old worker until they have ended."
        )
        results.append(_CheckResult("deployment", False, message))
    return results or [_CheckResult("deployment", True, "it strands no run and changes no period")]


def _describe_change(change: ScheduleChange) -> str:
    differences = (
        ("adds", "period", change.added_periods),
        ("removes", "period", change.removed_periods),
        ("adds", "partition", change.added_partitions),
        ("removes", "partition", change.removed_partitions),
    )
    parts = (
        f"{verb} {format_count(len(keys), noun)} ({format_names(keys)})" for verb, noun, keys in differences if keys
    )
    return f"{change.flow}, up to {HORIZON.days} days from now: {'; '.join(parts)}"


def _check_broker(flows: CeleryFlow) -> str:
    dispatcher = flows.runtime.dispatcher
    dispatcher.ping()
    return str(dispatcher.app.conf.broker_write_url)


def _check_redis(flows: CeleryFlow) -> str:
    flows.runtime.redis_connection.check_writable()
    return flows.runtime.redis_connection.url


@click.group("db")
def database_group() -> None:
    """Manage celeryflow's tables."""


@database_group.command("upgrade")
@json_option
@app_options
def upgrade_database(as_json: bool) -> None:
    """Create the tables, or migrate them to this version. With --database or CELERYFLOW_DATABASE it needs no -A."""
    url = get_app_options().get("database") or os.environ.get("CELERYFLOW_DATABASE")
    if get_app_name():
        url = load_flows().runtime.database_url
    if not url:
        raise CliError("No database is specified. Give -A MODULE or --database URL, or set CELERYFLOW_DATABASE.")
    with open_database(url) as database:
        previous_revision, revision = upgrade_schema(database)
    if as_json:
        print_json({"database": database.url, "before": previous_revision, "version": revision})
    else:
        outcome = {None: "Created", revision: "There is nothing to upgrade in"}.get(previous_revision, "Upgraded")
        print_line(f"{outcome} the tables of {database.url}: they are version {revision}.")


@click.command("doctor")
@json_option
@pass_flows
def diagnose_deployment(flows: CeleryFlow, as_json: bool) -> None:
    """Diagnose a deployment.

    Checks the database and its tables, the broker, Redis, Celery's settings, the workers, the last sweep and tick,
    and the queues. Exits with 1 if there is a problem, and with 0 if there are only warnings.
    """
    findings = diagnose(flows)
    if as_json:
        print_json(findings)
    else:
        for finding in findings:
            status = make_text(f"{finding.status:9}", _FINDING_STYLES[finding.status])
            print_line(status, f"{finding.check:10}", finding.message)
            if finding.remedy:
                print_line(" " * 19, finding.remedy)
    if any(finding.status == "problem" for finding in findings):
        sys.exit(Exit.FAILED)


@click.command("prune")
@click.argument("flow", required=False)
@click.option("--keep", metavar="DURATION", help="Keep runs that ended within this duration, such as 90d, not keep=.")
@dry_run_option
@json_option
@pass_flows
def prune_runs(flows: CeleryFlow, flow: str | None, keep: str | None, dry_run: bool, as_json: bool) -> None:
    """Reduce old runs, of FLOW or of every flow, to tombstones.

    A tombstone keeps the key and the state, so the run never starts again and needs on it still resolve. Its params,
    results, shards, history and logs are deleted permanently.
    """
    run_counts = flows.prune(keep, flow=flow, dry_run=dry_run)
    if as_json:
        print_json({"dry_run": dry_run, "runs": run_counts})
        return
    for name, run_count in run_counts.items():
        print_line(f"{name}: {'would prune' if dry_run else 'pruned'} {format_count(run_count, 'run')}.")
