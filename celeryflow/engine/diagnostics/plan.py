"""Implements plan(): the next runs and what each will need. Nothing is created."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from celeryflow.domain.conditions import Dependency, NewestRun
from celeryflow.domain.state import StartArguments
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.runs.dependencies import DependencyResolver
from celeryflow.engine.runs.keys import get_partitions
from celeryflow.engine.runs.partitions import PartitionReader
from celeryflow.errors import InvalidInput
from celeryflow.model.code import FlowCode
from celeryflow.periods import Period, Timeline, When

MAX_PLANNED = 10_000


@dataclass(frozen=True)
class PlannedNeed:
    """`kind` is "need", "previous", "newest" (no keys yet) or "partitions" (keys of periods, whose values change)."""

    kind: str
    flow: str
    keys: Sequence[str]
    node: str | None = None  # the node that waits; None for the whole run
    upstream_node: str | None = None

    def __str__(self) -> str:
        keys = self.keys
        subject = ", ".join(keys) if len(keys) <= 3 else f"{keys[0]} to {keys[-1]} ({len(keys):,})"
        subject = {"newest": "its newest run", "partitions": f"the partitions of {subject}"}.get(self.kind, subject)
        upstream = f"{self.flow}.{self.upstream_node}" if self.upstream_node else self.flow
        return f"{upstream}: {subject}{f' (for {self.node})' if self.node else ''}"


@dataclass(frozen=True)
class PlannedRun:
    flow: str
    key: str
    period: Period
    due: datetime | None  # None without a schedule
    deadline: datetime | None
    needs: Sequence[PlannedNeed]
    problems: Sequence[str]  # needs that cannot be met, each of which will fail a node


def plan_runs(engine: Engine, code: FlowCode, count: int, after: When | None) -> list[PlannedRun]:
    """The plan is that of this process's definition, as if it were deployed now."""
    view, now, partitions = engine.catalog.preview_view(code), engine.get_datetime(), PartitionReader(engine.database)
    spec, timeline = view.spec, view.timeline
    if timeline is None:
        raise InvalidInput(f"Flow {spec.name!r} has no periods, so it has no runs to plan. Use start().")
    if type(count) is not int or not 1 <= count <= MAX_PLANNED:
        raise InvalidInput(f"count is a number of periods, from 1 to {MAX_PLANNED:,}; got {count!r}.")
    start, planned = now if after is None else timeline.parse_range(after, after, now)[0], []
    for due, period in islice(_iterate_periods(timeline, start), count):
        deadline = due + timedelta(seconds=spec.deadline) if due and spec.deadline else None
        for suffix, partition in get_partitions(engine, code, period, store=False, view=view).items():
            resolver = DependencyResolver(
                engine.catalog,
                partitions,
                spec,
                period,
                suffix,
                StartArguments(partition),
                now.timestamp(),
                {spec.name: view},
            )
            resolved = list(resolver.resolve_each_need())
            needs = [_summarize_need(each) for each in resolved if each and isinstance(each, list)]
            problems = [each.error for each in resolved if not isinstance(each, list)]
            planned.append(PlannedRun(spec.name, period.key + suffix, period, due, deadline, needs, problems))
    return planned


def _iterate_periods(timeline: Timeline, start: datetime) -> Iterator[tuple[datetime | None, Period]]:
    if timeline.scheduled:
        return timeline.iterate_firings(start - timedelta(microseconds=1))
    start = max(start, timeline.since or start)
    return ((None, period) for period in timeline.iterate_periods(start, start + timedelta(days=36_500)))


def _summarize_need(dependencies: Sequence[Dependency]) -> PlannedNeed:
    first, keys = dependencies[0], [each.upstream_key for each in dependencies if each.upstream_key]
    kind = "newest" if isinstance(first, NewestRun) else first.kind
    return PlannedNeed(kind, first.upstream_flow, keys, first.node, first.upstream_node)
