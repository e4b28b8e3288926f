"""The commands list, runs and plan."""

from datetime import datetime
from typing import Any

import click
from rich.text import Text

from celeryflow.api.flow import Flow
from celeryflow.api.flows import CeleryFlow
from celeryflow.api.status import to_datetime
from celeryflow.cli.arguments import get_display_timezone, get_flow, partition_option
from celeryflow.cli.common import json_option, paging_options, pass_flows
from celeryflow.cli.filters import filter_options, parse_filter
from celeryflow.cli.formatting import format_elapsed, format_state, format_state_symbol, get_first_line
from celeryflow.cli.json_output import print_json
from celeryflow.cli.output import Unmasked, make_text, make_truncated_text, print_line, print_page_footer, print_table
from celeryflow.domain.causes import format_command
from celeryflow.domain.config import ALL_FLOWS, RuntimeConfig
from celeryflow.domain.reports import RunSummary
from celeryflow.domain.search import FoundRun
from celeryflow.engine.diagnostics import search
from celeryflow.engine.diagnostics.status import FlowSummary, summarize_flows

_RECENT_RUN_COUNT = 10


@click.command("list")
@json_option
@pass_flows
def list_flows(flows: CeleryFlow, as_json: bool) -> None:
    """List the flows, with their latest runs (the newest on the right) and their failed, stale and unfinished runs."""
    engine = flows.runtime.engine
    summaries = summarize_flows(engine, [flow.name for flow in flows], _RECENT_RUN_COUNT)
    now, config = engine.get_datetime(), engine.get_config()
    if as_json:
        print_json([_serialize_flow(flow, summaries[flow.name], now, config) for flow in flows])
    elif not summaries:
        print_line('There are no flows. Declare one with flows.flow("name"), in a module that the app imports.')
    else:
        rows = [
            (
                flow.name,
                flow.code.timeline.period if flow.code.timeline else "",
                len(flow.code.spec.nodes),
                (due := _get_next_due_time(flow, now)) and f"in {format_elapsed(now, due)}",
                Text.assemble(*(format_state_symbol(run.state) for run in reversed(summaries[flow.name].recent))),
                _format_flow_status(flow, summaries[flow.name], config),
            )
            for flow in flows
        ]
        print_table(["Flow", "Period", ">Nodes", "Next", "Recent", "Now"], rows)


def _get_next_due_time(flow: Flow, now: datetime) -> datetime | None:
    firing = next(flow.code.timeline.iterate_firings(now), None) if flow.code.timeline else None
    return firing[0] if firing else None


def _format_flow_status(flow: Flow, summary: FlowSummary, config: RuntimeConfig) -> Text:
    pauses = {flow.name: "paused", ALL_FLOWS: "all flows paused"}
    counts = [
        (summary.failed, "failed", "bold red"),
        (summary.stale, "stale", "yellow"),
        (summary.unfinished, "unfinished", ""),
    ]
    parts = [make_text(label, "bold yellow") for name, label in pauses.items() if name in config.paused]
    return Text(", ").join(parts + [make_text(f"{count:,} {label}", style) for count, label, style in counts if count])


def _serialize_flow(flow: Flow, summary: FlowSummary, now: datetime, config: RuntimeConfig) -> dict[str, Any]:
    spec = flow.code.spec
    return {
        "flow": flow.name,
        **{name: (spec.timeline or {}).get(name) for name in ("period", "timezone", "schedule")},
        "nodes": list(spec.nodes),
        "partitions": spec.partition_names,
        "next_due": _get_next_due_time(flow, now),
        "paused": config.is_paused(flow.name),
        **summary._asdict(),
        "recent": [_serialize_run_summary(flow.name, run) for run in summary.recent],
    }


@click.command("runs")
@click.argument("flow", required=False)
@click.option("--key", metavar="PREFIX", help="Only runs whose key starts with this.")
@filter_options
@partition_option
@paging_options(20)
@click.option("--count", "prints_count", is_flag=True, help="Print only the number of matching runs.")
@json_option
@pass_flows
def list_runs(
    flows: CeleryFlow, flow: str | None, limit: int, offset: int, prints_count: bool, as_json: bool, **filters: Any
) -> None:
    """List the runs of a flow, or of all flows, that match every filter. The newest period comes first."""
    engine, run_filter = flows.runtime.engine, parse_filter(flows, flow, **filters)
    if prints_count:
        print_json(search.count_runs(engine, run_filter))
        return
    runs = search.list_runs(engine, run_filter, limit, offset=offset)
    total_count = search.count_runs(engine, run_filter) if offset or len(runs) == limit else len(runs)
    if as_json:
        print_json([_serialize_run_summary(run.flow, run) for run in runs])
    elif runs:
        now = engine.get_datetime()
        rows = (_format_run_row(run, now, includes_flow=flow is None) for run in runs)
        print_table(["Key" if flow else "Run", "State", ">Created", ">Duration", "Error"], rows)
    elif not total_count:
        advice = f"No runs yet. Start one with {format_command('run', flow or 'FLOW')}."
        print_line("No run matches." if any(filters.values()) else advice)
    print_page_footer("Runs", offset, len(runs), total_count, as_json=as_json)


def _format_run_row(run: FoundRun, now: datetime, *, includes_flow: bool) -> tuple[object, ...]:
    return (
        Unmasked(f"{run.flow}/{run.key}" if includes_flow else run.key),
        format_state(run.state, stale=bool(run.stale)),
        f"{format_elapsed(to_datetime(run.created_at), now)} ago",
        run.ended_at and format_elapsed(to_datetime(run.created_at), to_datetime(run.ended_at)),
        make_truncated_text(get_first_line(run.error)),
    )


def _serialize_run_summary(flow: str, run: RunSummary | FoundRun) -> dict[str, Any]:
    return {
        "flow": flow,
        "key": Unmasked(run.key),
        "state": run.state,
        "stale": bool(run.stale),
        "created_at": to_datetime(run.created_at),
        "ended_at": to_datetime(run.ended_at),
        "error": run.error,
    }


@click.command("plan")
@click.argument("flow")
@click.option("--from", "after", metavar="TIME", help="Start at this past or future time.  [default: now]")
@click.option("-n", "--limit", type=int, default=10, metavar="N", help="The next N periods.  [default: 10]")
@json_option
@pass_flows
def list_planned_runs(flows: CeleryFlow, flow: str, after: str | None, limit: int, as_json: bool) -> None:
    """List a flow's upcoming runs, when each is due, and the runs that each will need. It creates nothing."""
    planned_runs = get_flow(flows, flow).plan(limit, after=after)
    if as_json:
        print_json(planned_runs)
    elif not planned_runs:
        print_line(f"{flow} has no upcoming periods.")
    else:
        timezone = get_display_timezone(flows, flow)
        rows = [
            (
                run.key,
                run.due and f"{run.due.astimezone(timezone):%a %Y-%m-%d %H:%M}",
                Text("\n").join([*map(make_text, run.needs), *(make_text(problem, "red") for problem in run.problems)]),
            )
            for run in planned_runs
        ]
        print_table(["Key", f"Due ({timezone})", "Needs"], rows)
