"""The partitions of past and future periods, as the flow's history and its stored lists define them."""

from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from celeryflow.domain.conditions import Dependency, PartitionList, PreviousRun
from celeryflow.engine.core.flow_view import FlowView
from celeryflow.model.history import to_datetime
from celeryflow.model.partitions import Partition, combine_partition_values
from celeryflow.model.specs import FlowSpec
from celeryflow.periods import Period
from celeryflow.store.transaction import Store

type RequiredValues = Mapping[str, Sequence[str]]  # by dimension; one that is omitted matches all values


class PartitionReader:
    """It caches what it reads, so it must not outlive a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._late: dict[tuple[str, ...], dict[str, dict[str, Partition]]] = {}

    def select_static(self, view: FlowView, periods: Sequence[Period], match: RequiredValues) -> dict[str, list[str]]:
        """Return the matching key suffixes by period key, for periods whose partitions are lists."""
        flow, keys = view.spec.name, [period.key for period in periods]
        if not view.spec.partitions or not keys:
            return {key: [""] for key in keys}
        if (cache_key := (flow, *keys)) not in self._late:
            self._late[cache_key] = dict(self._store.reports.get_partitions(flow, keys))
        specs = {period.key: view.get_period_spec(period) for period in periods}
        distinct = {spec.digest: spec for spec in specs.values()}
        declared = {digest: select_suffixes(spec, match) for digest, spec in distinct.items()}
        selected = {key: declared[spec.digest] for key, spec in specs.items()}
        for key, late in self._late[cache_key].items():
            selected[key] = list(dict.fromkeys([*selected[key], *select_matching(late, match)]))
        return selected

    def find_previous_in_partition(self, view: FlowView, suffix: str, before: float) -> list[Dependency]:
        """A sequential run follows the last period that had its partition, which may be one that has no list yet."""
        flow, timeline = view.spec.name, view.timeline
        assert timeline
        assert view.history
        stored_key = self._store.flows.find_last_period_with(flow, suffix, before).first
        last = timeline.from_key(stored_key) if stored_key else None
        for start, end, spec in reversed(list(view.history.iterate_ranges())):
            start, end = max(start, last.end.timestamp() if last else start), min(end, before)
            if spec is None or start >= end:
                continue
            if spec.has_dynamic_partitions:
                stored_keys = set(self._store.flows.list_periods_with_partitions(flow, max(start, 0), end))
                period = timeline.find_last_ended_by(to_datetime(end))
                while period and period.key in stored_keys:
                    period = timeline.find_previous(period)
                if period and period.start.timestamp() >= start:
                    return [PartitionList(flow, period.key)]
            elif has_partition(spec, suffix):
                period = timeline.find_last_ended_by(to_datetime(end))
                last = period if period and period.start.timestamp() >= start else last
        return [PreviousRun(flow, last.key + suffix)] if last else []


def has_partition(spec: FlowSpec, suffix: str) -> bool:
    """Return whether the lists of `spec` contain the partition with this key suffix."""
    values = {name: unquote(value) for name, _, value in (pair.partition("=") for pair in suffix.split("/")[1:])}
    return all(values.get(name, "") in map(str, listed or ()) for name, listed in spec.partitions)


def select_suffixes(spec: FlowSpec, match: RequiredValues) -> list[str]:
    """For a dimension whose values depend on the period, those of `match` are assumed to exist."""
    selected = {}
    for name, values in spec.partitions:
        available = dict.fromkeys(match.get(name, ()) if values is None else map(str, values))
        selected[name] = [value for value in match.get(name, list(available)) if value in available]
    return list(combine_partition_values(selected))


def select_matching(partitions: Mapping[str, Partition], match: RequiredValues) -> list[str]:
    return [
        suffix
        for suffix, partition in partitions.items()
        if all(str(partition.get(name)) in allowed for name, allowed in match.items())
    ]
