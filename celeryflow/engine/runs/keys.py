"""Converts what callers pass to a run's key, period and partition."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from celeryflow.domain.state import RunRow
from celeryflow.engine.core.activation import request_reconciliation
from celeryflow.engine.core.catalog import FlowView
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.errors import InvalidInput, InvalidState, NotFound
from celeryflow.model.code import FlowCode
from celeryflow.model.names import check_key, format_partition_suffix, suggest_names
from celeryflow.model.partitions import Partition, combine_partition_values, parse_partition_values
from celeryflow.model.specs import FlowSpec
from celeryflow.periods import Period, When
from celeryflow.store.outbox import OutboxKind


def get_run(engine: Engine, flow: str, key: str) -> RunRow:
    row = engine.database.runs.get_by_key(flow, key).first
    if row is None:
        raise NotFound(f"There is no run {flow}/{key}. If it was started with connection=, commit first.")
    return row


def parse_key(
    view: FlowView, when: When, now: datetime, partition: Mapping[str, Any] | None = None
) -> tuple[Period, Partition]:
    """`when` is a time or a key, and may end in a partition, as in '2027-01-02/fund=A'."""
    assert view.timeline
    given = dict(partition or {})
    if isinstance(when, str):
        parts = check_key(when.strip(), "key or time").split("/")
        when = strip_partition(when)
        given |= {name: unquote(value) for name, is_pair, value in (part.partition("=") for part in parts) if is_pair}
    names = view.spec.partition_names
    if given and given.keys() != set(names):
        declared = f"the partitions {', '.join(names)}" if names else "no partitions"
        raise InvalidInput(f"Flow {view.spec.name!r} has {declared}; got {', '.join(given)}.")
    return view.timeline.parse_period(when, now), {name: given[name] for name in names if given}


def strip_partition(when: str) -> str:
    return "/".join(part for part in when.strip().split("/") if "=" not in part)


def resolve_key(view: FlowView, when: When, now: datetime, partition: Mapping[str, Any] | None = None) -> str:
    if view.timeline is None:
        return check_key(when)
    period, partition = parse_key(view, when, now, partition)
    require_partition(view, period, partition)
    return period.key + format_partition_suffix(partition)


def require_partition(view: FlowView, period: Period, partition: Mapping[str, Any]) -> None:
    if view.spec.partitions and not partition:
        example = {name: values[0] if values else name.upper() for name, values in view.spec.partitions}
        raise InvalidInput(
            f"Flow {view.spec.name!r} has a run for each {' and '.join(example)}. Say which, "
            f"with a key such as {period.key}{format_partition_suffix(example)} or with partition={example}."
        )


def make_partition_filter(spec: FlowSpec, partition: Mapping[str, Any] | None) -> str:
    """Return the values of some or all of a flow's partitions, formatted as in a key."""
    if not isinstance(partition, Mapping | None):
        raise InvalidInput(f"partition= takes a dict, such as {{'fund': 'A'}}; got {partition!r:.80}.")
    for name in partition or ():
        if name not in spec.partition_names:
            raise InvalidInput(
                f"Flow {spec.name!r} has no partition {name!r}. {suggest_names(name, spec.partition_names)}"
            )
    return format_partition_suffix(partition or {})


def matches_partition(key: str, partition_filter: str) -> bool:
    return set(partition_filter.split("/")[1:]) <= set(key.split("/")[1:])


def filter_partitions(partitions: Mapping[str, Partition], partition_filter: str) -> dict[str, Partition]:
    if partition_filter in partitions:
        return {partition_filter: partitions[partition_filter]}
    return {suffix: each for suffix, each in partitions.items() if matches_partition(suffix, partition_filter)}


def get_partitions(
    engine: Engine,
    code: FlowCode,
    period: Period,
    *,
    requested: str = "",
    store: bool = True,
    connection: object = None,
    view: FlowView | None = None,
) -> dict[str, Partition]:
    """Return a period's partitions by key suffix. Dynamic partitions are stored when they are first computed.

    The current definition is consulted only if none matches the filter `requested`, which adds a value that came late.
    `connection` is the caller's transaction, which may be what created that value.
    """
    view = view or engine.catalog.get_view(code.spec.name)
    spec, partitions = view.get_period_spec(period), None
    if not spec.has_dynamic_partitions:
        partitions = _compute_partitions(code, spec, view.deployed_spec, period)
        if not requested or filter_partitions(partitions, requested):
            return partitions
    if (stored := get_stored_partitions(engine, spec.name, period.key)) is not None:
        partitions = (partitions or {}) | stored
    if partitions is not None and (not requested or filter_partitions(partitions, requested)):
        return partitions
    deployed = view.deployed_spec
    computed = _compute_partitions(code, spec if partitions is None else deployed, deployed, period)
    added = filter_partitions(computed, requested) if requested else {}
    if not store or (requested and not added):
        return computed if partitions is None else partitions | added
    due = view.timeline.get_due_time(period) if view.timeline else None
    if partitions is None and requested and due and due > engine.get_datetime():
        return computed  # an early run must not exclude the values that appear before the period is due
    with UnitOfWork(engine, connection=connection) as unit:
        unit.tx.system.lock(f"partitions:{spec.name}")
        stored = dict(unit.tx.reports.get_partitions(spec.name, [period.key])).get(period.key)
        # For a static list, only the late values are stored.
        members = computed if stored is None and partitions is None else (stored or {}) | added
        unit.tx.flows.set_partitions(spec.name, period, members)
        unit.add_outbox_entry(spec.name, OutboxKind.WAKE_DEPENDANTS, period.key)
        if added and (stored is not None or partitions is not None):
            request_reconciliation(unit.tx, spec.name, [(period.start.timestamp(), period.end.timestamp())], unit.now)
    return (partitions or {}) | members


def get_stored_partitions(engine: Engine, flow: str, period_key: str) -> dict[str, Partition] | None:
    return dict(engine.reports.get_partitions(flow, [period_key])).get(period_key)


def _compute_partitions(code: FlowCode, spec: FlowSpec, deployed: FlowSpec, period: Period) -> dict[str, Partition]:
    """Use the lists of `spec`. If its function for a dimension was replaced by a list, use that list."""

    def list_values(name: str) -> Sequence[Any]:
        if (values := dict(deployed.partitions).get(name)) is not None:
            return values
        if name not in code.partition_values:
            raise InvalidState(
                f"The deployed version of flow {spec.name!r} computes the partition {name!r} with a function that this "
                "process lacks. Restart this process with that version."
            )
        return parse_partition_values(name, code.partition_values[name](period))

    return combine_partition_values({name: values or list_values(name) for name, values in spec.partitions})
