"""Parses the arguments that name a flow, a run or a time."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import click

from celeryflow.api.flow import Flow
from celeryflow.api.flows import CeleryFlow
from celeryflow.api.run import Run
from celeryflow.cli.common import Command, pass_flows
from celeryflow.cli.exits import CliError
from celeryflow.domain.causes import format_command
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.runs import keys
from celeryflow.model.specs import FlowSpec

_DATE_AND_TIME = re.compile(r"\d{4}\S+ \d\d?:\d\d\S*")


def get_flow(flows: CeleryFlow, name: str) -> Flow:
    if name not in flows:
        flows.runtime.engine.catalog.get_view(name)  # raises NotFound unless another app has the flow
        raise CliError(
            f"The flow {name!r} was removed, or belongs to another app on this database. Give that app's module to -A."
        )
    return flows[name]


def get_display_timezone(flows: CeleryFlow, flow_name: str) -> tzinfo:
    """Times are displayed in the time zone of the flow's keys."""
    timeline = flows.runtime.engine.catalog.get_view(flow_name).timeline
    return ZoneInfo(timeline.timezone if timeline else flows.runtime.timezone)


@dataclass
class RunSelector:
    """A flow, possibly of another app, and the arguments that select one of its runs."""

    flows: CeleryFlow
    flow_name: str
    key_or_time: str | None
    partition: Mapping[str, str] | None = None

    @property
    def flow(self) -> Flow:
        return get_flow(self.flows, self.flow_name)

    @property
    def engine(self) -> Engine:
        return self.flows.runtime.engine

    @cached_property
    def key(self) -> str:
        """The run need not exist. Without `key_or_time`, it is the latest run's key."""
        name = self.flow_name
        if self.key_or_time is not None:
            view = self.engine.catalog.get_view(name)
            return keys.resolve_key(view, self.key_or_time, self.engine.get_datetime(), self.partition)
        for latest in self.flow.runs(partition=self.partition, limit=1, newest_first=True):
            return latest.key
        raise CliError(f"The flow {name!r} has no runs yet. Start one with {format_command('run', name)}.")

    @cached_property
    def run(self) -> Run:
        if not self.engine.inspection.get_stored_state(self.flow_name, self.key).first:
            advice = self._describe_missing_period() or f"{format_command('runs', self.flow_name)} lists the latest."
            raise CliError(f"There is no run {self.flow_name}/{self.key}. {advice}")
        return Run(self.flows.runtime, self.flow_name, self.key)

    @property
    def spec(self) -> FlowSpec:
        """The definition that the run started with."""
        row = keys.get_run(self.engine, self.flow_name, self.run.key)
        return self.engine.catalog.get_spec(self.flow_name, row.definition)

    def require_single_period(self) -> None:
        """A day of an hourly flow would otherwise select only its first hour."""
        if (timeline := self.engine.catalog.get_view(self.flow_name).timeline) and self.key_or_time:
            time, first_period = keys.strip_partition(self.key_or_time), timeline.from_run_key(self.key)
            if timeline.parse_range(time, time, self.engine.get_datetime())[1] > first_period.end:
                command = format_command("runs", self.flow_name, "--from", time, "--to", time)
                raise CliError(f"{time} spans several periods. Name one, such as {self.key}; {command} lists them.")

    def _describe_missing_period(self) -> str | None:
        if (timeline := self.engine.catalog.get_view(self.flow_name).timeline) is None:
            return None
        period = timeline.from_run_key(self.key)
        if reason := timeline.get_exclusion_reason(period):
            return f"Its period does not exist: {reason}."
        due = timeline.get_due_time(period)
        return f"It is due at {due.isoformat(' ', 'minutes')}." if due and due > self.engine.get_datetime() else None


def parse_pairs(ctx: click.Context, option: click.Parameter, arguments: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, separator, value in (argument.partition("=") for argument in arguments):
        if not (name and separator):
            raise click.BadParameter("write it as NAME=VALUE.")
        if name in values:
            raise click.BadParameter(f"{name!r} is given twice.")
        values[name] = value
    return values


partition_option = click.option(
    "--partition", multiple=True, callback=parse_pairs, metavar="NAME=VALUE", help="A partition, such as fund=A."
)
key_option = functools.partial(click.option, "--at", "--key", "key", metavar="KEY")
KEY_HELP = "A key or a time: 20270102, 2027-01-02 10:05, today."


def pass_selector(usage: str) -> Callable[[Command], Command]:
    """Pass a RunSelector, and the arguments after the key by name. `usage` is like "KEY NAME [PAYLOAD]"."""

    def decorate(command: Command) -> Command:
        @click.argument("arguments", nargs=-1, metavar=f"FLOW {usage}")
        @key_option(help=KEY_HELP)
        @partition_option
        @pass_flows
        @functools.wraps(command)
        def call_with_selector(
            flows: CeleryFlow, arguments: Sequence[str], key: str | None, partition: dict[str, str], **options: Any
        ) -> Any:
            selector, named_arguments = parse_selector(flows, usage, arguments, key, partition)
            return command(selector, **named_arguments, **options)

        return call_with_selector

    return decorate


def parse_selector(
    flows: CeleryFlow, usage: str, arguments: Sequence[str], key: str | None, partition: Mapping[str, str]
) -> tuple[RunSelector, dict[str, str | None]]:
    key_metavar, *metavars = usage.split()
    flow_name, key, remaining = _split_run_name(arguments, key)
    values = dict(zip(metavars, remaining, strict=False)) | {key_metavar: key}
    for metavar in (key_metavar, *metavars):
        if values.get(metavar) is None and not metavar.startswith("["):
            raise click.UsageError(f"Missing argument '{metavar}'.")
    if len(remaining) > len(metavars):
        raise click.UsageError(f"Got unexpected extra argument ({remaining[len(metavars)]!r}).")
    selector = RunSelector(flows, flow_name, key, partition or None)
    if key_metavar == "KEY":  # the commands that change a run require it
        selector.require_single_period()
    return selector, {metavar.strip("[]").lower(): values.get(metavar) for metavar in metavars}


def _split_run_name(arguments: Sequence[str], key_option: str | None) -> tuple[str, str | None, list[str]]:
    """A run is FLOW KEY, or FLOW/KEY as it is printed."""
    if not arguments:
        raise click.UsageError("Missing argument 'FLOW'.")
    (flow_name, separator, key), remaining = arguments[0].partition("/"), list(arguments[1:])
    if separator and key_option is not None:
        raise click.UsageError("The key is given twice: after the flow, and as an option.")
    if separator or key_option is not None or not remaining:
        return flow_name, key if separator else key_option, remaining
    return flow_name, *split_leading_time(remaining)


def split_leading_time(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """Return the first key or time, and the remaining arguments. 2027-01-02 10:05 needs no quotes."""
    length = 2 if _DATE_AND_TIME.fullmatch(" ".join(arguments[:2])) else 1
    return " ".join(arguments[:length]), list(arguments[length:])
