"""Creates runs: one for each flow and key, ever."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, NamedTuple

from celeryflow.domain.conditions import Condition, UnsatisfiableNeed
from celeryflow.domain.config import RuntimeConfig
from celeryflow.domain.constraints import describe_unknown_limit
from celeryflow.domain.lifecycle import RunCreated
from celeryflow.domain.state import RunRow, StartArguments, Step
from celeryflow.engine.core.activation import lock_schedule
from celeryflow.engine.core.catalog import FlowView
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.runs import keys
from celeryflow.engine.runs.dependencies import DependencyResolver
from celeryflow.engine.runs.params import decode_default_params, encode_params, find_differences, to_mapping
from celeryflow.engine.runs.partitions import PartitionReader
from celeryflow.engine.runs.unscheduled import add_late_period, release_early_run
from celeryflow.errors import ConfigurationError, InvalidInput, RunConflict
from celeryflow.model.code import FlowCode
from celeryflow.model.declarations import get_name
from celeryflow.model.history import BEGINNING
from celeryflow.model.names import check_key, format_partition_suffix, suggest_names
from celeryflow.model.partitions import Partition
from celeryflow.model.specs import FlowSpec
from celeryflow.periods import Period, When
from celeryflow.store.outbox import OutboxKind
from celeryflow.store.runs import NewRunRow

_BATCH_ROW_COUNT = 10_000  # bounds memory, however many runs a transaction creates


class ConfigChanged(Exception):
    """The stored config version is not the one with which the runs were prepared, so none was created."""


class StartRequest(NamedTuple):
    """The arguments of start()."""

    at: When | None = None
    key: str | None = None
    params: object = None
    partition: Mapping[str, Any] | None = None
    needs: Mapping[Any, Sequence[When] | When] | None = None
    immediate: bool = False


@dataclass(frozen=True)
class NewRun:
    key: str
    period: Period | None = None
    arguments: StartArguments = field(default_factory=StartArguments)
    params: Mapping[str, Any] | None = None  # those that were given explicitly
    due_at: float | None = None  # its deadline counts from here; None for no deadline
    has_random_key: bool = False


def start_runs(
    engine: Engine, code: FlowCode, requests: Sequence[StartRequest], connection: object = None
) -> list[tuple[str, bool]]:
    """Return each run's key, and whether this call created it."""

    def start(config: RuntimeConfig, driver: object, *, verify_config: bool) -> list[tuple[str, bool]]:
        spec = engine.catalog.get_spec_for_new_runs(code, config)
        if unset_limits := spec.limits - config.limits.keys():
            raise ConfigurationError(describe_unknown_limit(min(unset_limits)))
        runs = [_validate_request(engine, code, request, driver) for request in requests]
        ids = create_runs(engine, code, runs, config, connection=driver, verify_config=verify_config)
        for run, request in zip(runs, requests, strict=True):
            if request.immediate and run.period and run.key not in ids:
                release_early_run(engine, spec.name, run.key, driver)
        return [(run.key, ids.pop(run.key, None) is not None) for run in runs]  # a repeated key is new only once

    with engine.database.borrow(connection) as driver:
        if engine.config.version >= 0:
            # The config rarely changes, so the cached one is verified along with the first write.
            with suppress(ConfigChanged, ConfigurationError, InvalidInput):
                return start(engine.config, driver, verify_config=True)
        return start(engine.get_config(), driver, verify_config=False)


def make_period_runs(period: Period, partitions: Mapping[str, Partition], due_at: float | None) -> list[NewRun]:
    return [
        NewRun(period.key + suffix, period, StartArguments(each), due_at=due_at) for suffix, each in partitions.items()
    ]


def create_runs(
    engine: Engine,
    code: FlowCode,
    requested: Sequence[NewRun],
    config: RuntimeConfig,
    *,
    backfill_id: str | None = None,
    connection: object = None,
    verify_config: bool = False,
    is_scheduled: bool = False,
) -> dict[str, int]:
    """Create those that do not exist, in one transaction. Return their ids by key."""
    spec = engine.catalog.get_spec_for_new_runs(code, config)
    # A consistent insertion order prevents deadlocks on the unique key.
    distinct = sorted({run.key: run for run in reversed(requested)}.values(), key=lambda run: run.key)
    defaults = decode_default_params(code, config.params.get(spec.name))
    params = _encode_params_by_key(engine, code, distinct, defaults)
    distinct = [run for run in distinct if run.key in params]
    batch_size = max(1, _BATCH_ROW_COUNT // (len(spec.nodes) + len(spec.edges)))
    contended_keys, ids = [run.key for run in distinct if not run.has_random_key], dict[str, int]()
    with engine.locks.lock_keys(spec.name, contended_keys), UnitOfWork(engine, connection=connection) as unit:
        unit.config, unit.publishes_before_commit = config, len(distinct) == 1 and connection is None
        if is_scheduled:
            lock_schedule(unit.tx, spec.name)
        config_version = unit.tx.system.get_config_version() if verify_config else None
        stored_digest = unit.tx.flows.find_newest_definition([spec.digest])
        for batch in batched(distinct, batch_size, strict=False):
            ids |= _insert_runs(unit, spec, batch, params, backfill_id)
        if config_version and config_version.one != config.version:
            raise ConfigChanged
        if not stored_digest.first and connection is None:  # a failover can lose a definition that was registered
            unit.tx.flows.add_definition(spec, unit.now)
        if len(ids) < len(requested):
            _reject_conflicts(unit, code, [run for run in requested if run.params is not None], defaults)
        indexes = {run.key: index for index, run in enumerate(requested)}
        unit.work.messages.sort(key=lambda message: indexes[message.key])
        unit.work.packs_messages = spec.dispatch == "local"
    if not stored_digest.first:
        engine.catalog.register([code], again=True)
    return ids


def _encode_params_by_key(
    engine: Engine, code: FlowCode, runs: Sequence[NewRun], defaults: dict[str, Any]
) -> dict[str, str | None]:
    """An existing run can be requested without its required params. It is then omitted."""
    params = {}
    for run in runs:
        try:
            params[run.key] = encode_params(code, defaults | dict(run.params or {}), engine.settings.max_value_size)
        except InvalidInput:
            if run.params is not None or not engine.inspection.get_stored_state(code.spec.name, run.key).first:
                raise
    return params


def _insert_runs(
    unit: UnitOfWork, spec: FlowSpec, runs: Sequence[NewRun], params: Mapping[str, str | None], backfill_id: str | None
) -> dict[str, int]:
    tx, rows = unit.tx, {run.key: _make_row(spec, run, backfill_id, unit.now) for run in runs}
    values = [
        NewRunRow(run.key, row.sort_time, row.partition_suffix, params[run.key], run.arguments.to_json(), row.deadline)
        for run, row in zip(runs, rows.values(), strict=True)
    ]
    inserted = tx.runs.create(rows[runs[0].key], values)
    if unit.publishes_before_commit:
        tx.runs.lock_start(spec.name, runs[0].key)
    if not (ids := dict(inserted.rows)):
        return ids
    edge_counts = [(name, len(edges)) for name, edges in spec.incoming.items()]
    tx.steps.create(spec.name, [(run_id, rows[key].sort_time) for key, run_id in ids.items()], edge_counts)
    if spec.edges:
        tx.runs.create_edges(ids.values(), [(edge.source, edge.target) for edge in spec.edges])
    partitions = PartitionReader(tx)
    for new in (run for run in runs if run.key in ids):
        rows[new.key].id = ids[new.key]
        _activate_run(unit, rows[new.key], new, partitions)
    unit.flush()
    unit.runs.clear()
    return ids


def _make_row(spec: FlowSpec, run: NewRun, backfill_id: str | None, now: float) -> RunRow:
    sort_time, suffix = (
        run.period.start.timestamp() if run.period else now,
        format_partition_suffix(run.arguments.partition),
    )
    row = RunRow(0, spec.name, run.key, spec.digest, sort_time, suffix, backfill_id, now)
    row.unfinished_node_count = len(spec.nodes)
    row.deadline = run.due_at + spec.deadline if spec.deadline and run.due_at is not None else None
    return row


def _activate_run(unit: UnitOfWork, row: RunRow, new: NewRun, partitions: PartitionReader) -> None:
    run = unit.add_run(row)
    spec = run.spec
    names = {*spec.roots, *(name for name, _ in spec.all_needs if name)}
    run.add_steps(Step(row.id, name, 0, row.flow, unresolved_edge_count=len(spec.incoming[name])) for name in names)
    dependencies: Sequence[Condition | UnsatisfiableNeed] = ()
    if spec.sequential or spec.all_needs or new.arguments.waits_until_due:
        run_arguments = new.period, row.partition_suffix, new.arguments, unit.now
        dependencies = DependencyResolver(unit.engine.catalog, partitions, spec, *run_arguments).resolve()
    run.apply(RunCreated(dependencies))
    if run.row.unfinished_node_count < len(spec.nodes):  # no dependant can see this run yet, or wait for its commit
        unit.add_outbox_entry(row.flow, OutboxKind.WAKE_DEPENDANTS, row.key)


def _reject_conflicts(unit: UnitOfWork, code: FlowCode, runs: Sequence[NewRun], defaults: dict[str, Any]) -> None:
    """Only the params that a caller gave are compared, since defaults change."""
    if not runs:
        return
    inputs = {each.key: each for each in unit.tx.runs.get_inputs_by_keys(code.spec.name, {run.key for run in runs})}
    for run in runs:
        stored, requested = inputs[run.key].params, dict(run.params or {})
        given_names = StartArguments.from_json(inputs[run.key].start_arguments).given_params
        if stored is None and given_names:  # pruned, so nothing is left to compare
            continue
        encoded = encode_params(code, defaults | requested, unit.engine.settings.max_value_size)
        if encoded != stored and (names := find_differences(code, encoded, stored, {*given_names, *requested})):
            raise RunConflict(
                f"Run {code.spec.name}/{run.key} exists with other params (they differ in {', '.join(names)}). "
                "There is one run for a key: omit params to get that run, or use another key."
            )


def _validate_request(engine: Engine, code: FlowCode, request: StartRequest, connection: object) -> NewRun:
    spec, timeline, now = code.spec, code.timeline, engine.get_datetime()
    for name, example in (("needs", "{'ledger': ['20270102']}"), ("partition", "{'fund': 'A'}")):
        if not isinstance(given := getattr(request, name), Mapping | None):
            raise InvalidInput(f"{name}= takes a dict, such as {example}; got {given!r:.80}.")
    params = None if request.params is None else to_mapping(spec.name, request.params)
    needs = _resolve_explicit_needs(engine, code, request.needs or {})
    if timeline is None:
        if request.at is not None or request.partition:
            raise InvalidInput(f"Flow {spec.name!r} has no period, so at= and partition= do not apply. Use key=.")
        key = uuid.uuid4().hex if request.key is None else check_key(request.key)
        arguments = StartArguments({}, needs, list(params or ()))
        return NewRun(key, None, arguments, params, now.timestamp(), request.key is None)
    if request.at is not None and request.key is not None:
        raise InvalidInput("at= and key= both name the period. Give one of them.")
    view = engine.catalog.get_view(spec.name)
    assert view.timeline
    timeline, is_retrospective = view.timeline, view.timeline.covers == "previous"
    if (when := request.key if request.at is None else request.at) is None:
        latest = timeline.find_latest_firing(BEGINNING, now) if is_retrospective else None
        when = latest[1].key if latest else now
    period, partition = keys.parse_key(view, when, now, request.partition)
    if (reason := timeline.get_exclusion_reason(period)) and (connection or not add_late_period(engine, code, period)):
        raise InvalidInput(f"Flow {spec.name!r} has no period {period.key}: {reason}. Start one that exists.")
    keys.require_partition(view, period, partition)
    suffix = format_partition_suffix(partition)
    if spec.partitions:
        partitions = keys.get_partitions(engine, code, period, requested=suffix, connection=connection)
        if suffix not in partitions:
            available = suggest_names("", (other[1:] for other in partitions))
            raise InvalidInput(f"Flow {spec.name!r} has no partition {suffix[1:]} in {period.key}. {available}")
        partition = partitions[suffix]
    due_at = max(timeline.get_due_time(period) or now, now).timestamp()
    waits_until_due = is_retrospective and period.end > now and not request.immediate
    arguments = StartArguments(partition, needs, list(params or ()), waits_until_due)
    return NewRun(check_key(period.key + suffix), period, arguments, params, due_at)


def _resolve_explicit_needs(engine: Engine, code: FlowCode, given: Mapping[Any, Any]) -> dict[str, list[str]]:
    declared, needs = {need.flow for _, need in code.spec.all_needs}, {}
    for flow, runs in given.items():
        if (name := get_name(flow)) not in declared:
            raise InvalidInput(f"Flow {code.spec.name!r} declares no Needs({name!r}). {suggest_names(name, declared)}")
        view = engine.catalog.get_view(name)
        listed: Any = runs if isinstance(runs, list | tuple | set) else [runs]
        needs[name] = list(
            dict.fromkeys(_resolve_upstream_key(engine, view, getattr(run, "key", run)) for run in listed)
        )
    for _, need in code.spec.all_needs:
        is_derivable = need.pick == "newest" or (code.timeline and engine.catalog.get_view(need.flow).timeline)
        if not is_derivable and not need.optional and need.flow not in needs:
            raise InvalidInput(
                f"Flow {code.spec.name!r} needs {need.flow!r}, and one of them has no periods to match by. "
                f"Say which runs: start(needs={{{need.flow!r}: [key]}})."
            )
    return needs


def _resolve_upstream_key(engine: Engine, view: FlowView, when: When) -> str:
    if view.timeline is None:
        return check_key(when)
    period, partition = keys.parse_key(view, when, engine.get_datetime())
    if reason := view.timeline.get_exclusion_reason(period):
        raise InvalidInput(f"Flow {view.spec.name!r} has no period {period.key} to wait for: {reason}.")
    return period.key + format_partition_suffix(partition)
