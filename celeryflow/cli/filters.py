"""The search options of `runs`, and of the repair commands with --all."""

from typing import Any

import click

from celeryflow.api.flows import CeleryFlow
from celeryflow.cli.common import Command
from celeryflow.domain.search import RunFilter
from celeryflow.engine.diagnostics.search import STATES, build_run_filter

# By the parameters of build_run_filter. Commands add --key and --partition themselves, since those also select one run.
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "state": ("--state", {"type": click.Choice(STATES), "help": "Only runs in this state."}),
    "error": ("--error", {"metavar": "TEXT", "help": "Only runs whose error contains this."}),
    "ended_after": ("--ended-after", {"metavar": "TIME", "help": "Only runs that ended at or after this."}),
    "ended_before": ("--ended-before", {"metavar": "TIME", "help": "Only runs that ended before this."}),
    "first": ("--from", {"metavar": "KEY", "help": "Only this period, date or time, and later ones."}),
    "last": ("--to", {"metavar": "KEY", "help": "Only this period, date or time, and earlier ones."}),
    "backfill": ("--backfill", {"metavar": "ID", "help": "Only the runs of this backfill."}),
}
FILTER_FLAGS = {parameter: flag for parameter, (flag, _) in _OPTIONS.items()}


def filter_options(command: Command) -> Command:
    for parameter, (flag, attributes) in reversed(_OPTIONS.items()):
        command = click.option(flag, parameter, **attributes)(command)
    return command


def parse_filter(flows: CeleryFlow, flow_name: str | None, **filters: Any) -> RunFilter:
    if flow_name is None and (filters["first"] is not None or filters["last"] is not None):
        raise click.UsageError("--from and --to need a FLOW.")
    return build_run_filter(flows.runtime.engine, flows.runtime.timezone, flow=flow_name, **filters)
