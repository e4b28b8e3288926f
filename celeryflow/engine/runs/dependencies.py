"""Converts a run's needs to conditions on the runs of other flows and periods."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from celeryflow.domain.conditions import (
    Condition,
    Dependency,
    Need,
    NewestRun,
    NotDue,
    PartitionList,
    PreviousRun,
    UnsatisfiableNeed,
)
from celeryflow.domain.state import UNBOUNDED_TIME, StartArguments, StepKey
from celeryflow.engine.core.catalog import Catalog, FlowView
from celeryflow.engine.runs.partitions import PartitionReader, has_partition, select_suffixes
from celeryflow.errors import CeleryFlowError, InvalidState, Unavailable
from celeryflow.model.names import ANY_KEY, format_partition_suffix
from celeryflow.model.specs import FlowSpec, NeedSpec
from celeryflow.periods import Match, Period, Window
from celeryflow.settings import MAX_NEEDED_RUNS

_get_window = cache(Window)


class DependencyResolver(NamedTuple):
    """Describes a run, which need not exist yet."""

    catalog: Catalog
    partitions: PartitionReader
    spec: FlowSpec
    period: Period | None
    suffix: str
    arguments: StartArguments
    created_at: float
    previews: Mapping[str, FlowView] | None = None  # by flow; they replace the deployed views

    def resolve_each_need(
        self, nodes: Collection[str | None] | None = None
    ) -> Iterator[list[Dependency] | UnsatisfiableNeed]:
        """Resolve the needs of `nodes`, in which None stands for the whole run. By default, resolve all."""
        if self.spec.sequential and (nodes is None or None in nodes):
            yield self._resolve_previous()
        for name, need in self.spec.all_needs:
            if nodes is None or (name or None) in nodes:
                try:
                    yield self._resolve_need(StepKey(name) if name else None, need)
                except Unavailable:
                    raise
                except CeleryFlowError as error:
                    yield UnsatisfiableNeed(name or None, f"Its need for {need.flow!r} cannot be met: {error}")

    def resolve(self, nodes: Collection[str | None] | None = None) -> list[Condition | UnsatisfiableNeed]:
        resolved: list[Condition | UnsatisfiableNeed] = []
        for each in self.resolve_each_need(nodes):
            resolved += each if isinstance(each, list) else [each]
        if self.arguments.waits_until_due and self.period and (nodes is None or None in nodes):
            timeline = self._get_view(self.spec.name).timeline
            resolved.append(
                NotDue(due_at=((timeline and timeline.get_due_time(self.period)) or self.period.end).timestamp())
            )
        return resolved

    def _get_view(self, flow: str) -> FlowView:
        return (self.previews or {}).get(flow) or self.catalog.get_view(flow)

    def _resolve_previous(self) -> list[Dependency]:
        view = self._get_view(self.spec.name)
        previous = view.timeline.find_previous(self.period) if view.timeline and self.period else None
        if previous is None or self.period is None:
            return []
        spec = view.get_period_spec(previous)
        if spec.has_dynamic_partitions:
            return [PartitionList(spec.name, previous.key)]
        if has_partition(spec, self.suffix):
            return [PreviousRun(spec.name, previous.key + self.suffix)]
        return self.partitions.find_previous_in_partition(view, self.suffix, self.period.start.timestamp())

    def _resolve_need(self, step: StepKey | None, need: NeedSpec) -> list[Dependency]:
        upstream = self._get_view(need.flow)
        common: dict[str, Any] = {
            "step": step,
            "upstream_node": need.node,
            "accepts_any_end_state": need.state == "ended",
        }
        match = Match.from_dict(need.match).get_required_values(self.arguments.partition, upstream.spec.partition_names)
        explicit_keys = self.arguments.needs.get(need.flow)
        if explicit_keys is None and need.pick == "newest":
            if (window := self._compute_newest_window(need, upstream)) is None:
                return []
            common["start"], common["end"] = window
            spec = upstream.history.get_spec(window[1] - 1) if upstream.history else upstream.spec
            suffixes = select_suffixes(spec, match)
            _check_matched_values(need, match, suffixes)
            return [NewestRun(need.flow, ANY_KEY, suffix=each, **common) for each in suffixes]
        if explicit_keys is None:
            run_keys, periods = [], self._list_periods(need, upstream)
        elif upstream.timeline and upstream.spec.partitions:
            run_keys = [key for key in explicit_keys if "/" in key]
            periods = [upstream.timeline.from_key(key) for key in explicit_keys if "/" not in key]
        else:
            run_keys, periods = list(explicit_keys), []
        dynamic = [period for period in periods if upstream.get_period_spec(period).has_dynamic_partitions]
        static = self.partitions.select_static(upstream, sorted(set(periods) - set(dynamic)), match)
        if static and not dynamic:
            _check_matched_values(need, match, chain.from_iterable(static.values()))
        if sum(map(len, static.values())) > MAX_NEEDED_RUNS:
            raise InvalidState(
                f"it resolves to more than {MAX_NEEDED_RUNS:,} runs. Add an intermediate flow with a longer period."
            )
        run_keys += (key + suffix for key, suffixes in static.items() for suffix in suffixes)
        return [
            *(Need(need.flow, key, **common) for key in run_keys),
            *(PartitionList(need.flow, each.key, match=match, optional=need.optional, **common) for each in dynamic),
        ]

    def _list_periods(self, need: NeedSpec, upstream: FlowView) -> list[Period]:
        own = self._get_view(self.spec.name).timeline
        if not (own and self.period and upstream.timeline):
            if need.optional:
                return []
            raise InvalidState(f"one of the two has no periods. Start it with needs={{{need.flow!r}: [key]}}.")
        resolved = _get_window(need.shift, need.span).resolve(own, self.period, upstream.timeline)
        is_truncated = resolved.is_truncated and need.pick in ("all", "first")
        if not need.optional and (is_truncated or not resolved.periods):
            problem = (
                f"the window reaches before that flow's since={upstream.timeline.since:%Y-%m-%d %H:%M}"
                if resolved.is_truncated
                else f"it finds no period of that flow for {self.period.key}"
            )
            raise InvalidState(f"{problem}. Set optional=True if that is expected, or change shift, span or since.")
        return {"first": resolved.periods[:1], "last": resolved.periods[-1:]}.get(need.pick, resolved.periods)

    def _compute_newest_window(self, need: NeedSpec, upstream: FlowView) -> tuple[float, float] | None:
        """Return the range of upstream sort times, or None for an optional need that selects no period."""
        own, timeline, period = self._get_view(self.spec.name).timeline, upstream.timeline, self.period
        if need.shift:  # the upstream need not have a period there: on a Monday, "-1d" selects Friday's run
            period = (
                _get_window(need.shift).get_shifted_period(own, period, timeline)
                if own and period and timeline
                else None
            )
        is_before_since = period and timeline and timeline.since and timeline.since >= period.end
        if (is_before_since or (need.shift and period is None)) and not self._list_periods(need, upstream):
            return None
        end = period.end.timestamp() if period else self.created_at + 0.001 if timeline else UNBOUNDED_TIME
        if need.max_age is None:
            return -UNBOUNDED_TIME, end
        start = (period.start.timestamp() if period else self.created_at) - need.max_age
        return timeline.get_containing_period(
            datetime.fromtimestamp(start, UTC)
        ).start.timestamp() if timeline else start, end


def _check_matched_values(need: NeedSpec, match: Mapping[str, list[str]], suffixes: Iterable[str]) -> None:
    """A value may be absent from some periods of the window, but not from all."""
    if match and not need.optional:
        available = {f"/{pair}" for suffix in set(suffixes) for pair in suffix.split("/")}
        for name, values in match.items():
            if absent := [value for value in values if format_partition_suffix({name: value}) not in available]:
                raise InvalidState(f"that flow has no partition {name}={min(absent)}. Map it with match=, or add it.")
