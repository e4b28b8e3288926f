"""Creates the runs of past periods, at a lower priority than live work."""

import json
import secrets
import zlib
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import batched
from operator import itemgetter
from typing import Any

from celeryflow.domain.conditions import Dependency, NewestRun, PartitionList
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.operations import repair
from celeryflow.engine.operations.config import record_action
from celeryflow.engine.runs import keys
from celeryflow.engine.runs.create import NewRun, create_runs, make_period_runs
from celeryflow.engine.runs.dependencies import DependencyResolver
from celeryflow.engine.runs.params import decode_default_params, encode_params, to_mapping
from celeryflow.engine.runs.partitions import PartitionReader
from celeryflow.errors import InvalidInput, NotFound
from celeryflow.model.code import FlowCode
from celeryflow.model.names import check_key
from celeryflow.model.partitions import combine_partition_values
from celeryflow.periods import When

MAX_PERIODS = 2_000_000
_BATCH_SIZE = 500
_ACTIVE, _CANCELLED = 0, 1

type ProgressCallback = Callable[[int, int], object]


@dataclass
class BackfillResult:
    """The runs of a backfill, compressed by batch: a million of them take a few megabytes."""

    id: str
    run_count: int = 0
    created_count: int = 0
    _batches: list[tuple[int, str, bytes]] = field(default_factory=list)  # the first run's index, the flow, the runs

    def add_batch(self, flow: str, run_keys: Sequence[str], created_keys: Collection[str]) -> None:
        runs = json.dumps([(key, key in created_keys) for key in run_keys])
        self._batches.append((self.run_count, flow, zlib.compress(runs.encode())))
        self.run_count, self.created_count = self.run_count + len(run_keys), self.created_count + len(created_keys)

    def get_run(self, index: int) -> tuple[str, str, bool]:
        """Return a run's flow and key, and whether the backfill created it."""
        first_index, flow, compressed = self._batches[bisect_right(self._batches, index, key=itemgetter(0)) - 1]
        key, is_new = _decompress(compressed)[index - first_index]
        return flow, key, is_new


@lru_cache(maxsize=1)
def _decompress(compressed: bytes) -> Any:
    return json.loads(zlib.decompress(compressed))


def create_backfill(
    engine: Engine,
    code: FlowCode,
    first: When,
    last: When,
    actor: str,
    *,
    partition: Mapping[str, Any] | None,
    params: object = None,
    upstream: bool,
    dry_run: bool,
    on_progress: ProgressCallback,
    on_start: Callable[[str], object],
) -> BackfillResult:
    spec, timeline, now = code.spec, code.timeline, engine.get_datetime()
    if timeline is None:
        raise InvalidInput(f"Flow {spec.name!r} has no periods to backfill. Use start_many().")
    if spec.catchup == "latest":
        raise InvalidInput(f'Flow {spec.name!r} has catchup="latest", so only its newest run matters. Use start().')
    partition_filter = keys.make_partition_filter(spec, partition)
    engine.catalog.get_spec_for_new_runs(code, engine.get_config())
    timeline = engine.catalog.get_view(spec.name).timeline or timeline
    given_params = None if params is None else to_mapping(spec.name, params)
    start, end = timeline.parse_range(first, last, now)
    if timeline.scheduled:
        end = min(end, timeline.get_containing_period(now).end)
    start, end = max(start, timeline.since or start), min(end, timeline.until or end)
    first_period = timeline.get_containing_period(start)
    if (end - start) / (first_period.end - first_period.start) > MAX_PERIODS:
        raise InvalidInput(f"A backfill can span at most {MAX_PERIODS:,} periods. Backfill a shorter range at a time.")
    period_count = sum(1 for _ in timeline.iterate_periods(start, end))
    builder = _BackfillBuilder(engine, dry_run=dry_run, adds_late_values=bool(partition_filter))
    backfill_id = builder.result.id
    detail = f"{backfill_id}: {first} to {last}{partition_filter.replace('/', ', ')}"
    is_recorded = dry_run
    if not dry_run:
        with UnitOfWork(engine) as unit:
            register_backfill(unit, backfill_id)
        on_start(backfill_id)
    batch: list[NewRun] = []
    for done_count, period in enumerate(timeline.iterate_periods(start, end), 1):
        # A run that is not due yet is left to the schedule, since its period is not over.
        if (timeline.get_due_time(period) or now) <= now:
            partitions = keys.get_partitions(engine, code, period, requested=partition_filter, store=not dry_run)
            runs = make_period_runs(period, keys.filter_partitions(partitions, partition_filter), None)
            batch += (_add_params(run, given_params) for run in runs)
        if len(batch) >= _BATCH_SIZE or done_count == period_count:
            try:
                builder.add_runs(code, batch, include_upstream=upstream)
            finally:  # a backfill that is rejected, or has nothing to create, is not recorded
                if builder.result.created_count and not is_recorded:
                    record_action(engine, "backfill", detail, actor, flow=spec.name)
                    is_recorded = True
            if engine.database.system.get_value(_get_status_name(backfill_id)).first == _CANCELLED:
                cancel_backfill(engine, backfill_id, "celeryflow")  # the runs that were created meanwhile
                break
            batch = []
            on_progress(done_count, period_count)
    return builder.result


def register_backfill(unit: UnitOfWork, backfill_id: str) -> None:
    unit.tx.system.set_value(_get_status_name(backfill_id), _ACTIVE)


def cancel_backfill(engine: Engine, backfill_id: str, actor: str) -> int:
    """Cancel its unfinished runs, and stop it from creating more. Return the number cancelled."""
    if engine.database.system.get_value(_get_status_name(backfill_id)).first is None:
        raise NotFound(f"There is no backfill {backfill_id!r}. A flow's history lists the ids of its backfills.")
    engine.database.system.set_value(_get_status_name(backfill_id), _CANCELLED)
    cancelled_count = 0
    while run_ids := engine.database.runs.find_active_in_backfill(backfill_id).rows:
        cancelled_count += sum(repair.cancel(engine, run_id, actor) for run_id in run_ids)
    for record in engine.reports.find_backfill_records(backfill_id) if cancelled_count else ():
        record_action(engine, "cancel backfill", f"{backfill_id}: {cancelled_count:,} runs", actor, flow=record.flow)
    return cancelled_count


def _add_params(run: NewRun, params: Mapping[str, Any] | None) -> NewRun:
    if params is None:
        return run
    return replace(run, params=params, arguments=replace(run.arguments, given_params=sorted(params)))


def _get_status_name(backfill_id: str) -> str:
    return f"backfill:{check_key(backfill_id, 'backfill id')}"


class _BackfillBuilder:
    def __init__(self, engine: Engine, *, dry_run: bool, adds_late_values: bool) -> None:
        self._engine, self._dry_run, self._adds_late_values = engine, dry_run, adds_late_values
        self._visited: set[tuple[str, str]] = set()
        self.result = BackfillResult(secrets.token_hex(4))

    def add_runs(self, code: FlowCode, runs: list[NewRun], *, include_upstream: bool) -> None:
        levels = [(code, runs)]
        if include_upstream:
            self._visited.update((code.spec.name, run.key) for run in runs)
            for level in levels:  # breadth first: the list grows while it is iterated
                levels += self._find_missing_upstream(*level)
        for level_code, level_runs in reversed(levels):
            for batch in batched(level_runs, _BATCH_SIZE, strict=False):
                self._create_batch(level_code, batch)

    def _create_batch(self, code: FlowCode, runs: Sequence[NewRun]) -> None:
        engine, missing = self._engine, self._filter_missing(code, runs)
        created_keys: Collection[str] = {run.key for run in missing}
        if missing and self._dry_run:  # it rejects the params that creating the runs would reject
            defaults = decode_default_params(code, engine.get_config().params.get(code.spec.name))
            encode_params(code, defaults | dict(missing[0].params or {}), engine.settings.max_value_size)
        elif missing:
            created_keys = create_runs(engine, code, missing, engine.get_config(), backfill_id=self.result.id)
        self.result.add_batch(code.spec.name, [run.key for run in runs], created_keys)

    def _filter_missing(self, code: FlowCode, runs: Sequence[NewRun]) -> list[NewRun]:
        existing_keys = set(self._engine.inspection.find_existing_keys(code.spec.name, [run.key for run in runs]))
        return [run for run in runs if run.key not in existing_keys]

    def _find_missing_upstream(self, code: FlowCode, runs: list[NewRun]) -> list[tuple[FlowCode, list[NewRun]]]:
        needed: dict[str, tuple[FlowCode, list[NewRun]]] = {}
        partitions = PartitionReader(self._engine.database)
        for run in runs:
            suffix = run.key.removeprefix(run.period.key if run.period else run.key)
            resolver = DependencyResolver(
                self._engine.catalog, partitions, code.spec, run.period, suffix, run.arguments, self._engine.clock.now()
            )
            for dependency in (
                each for need in resolver.resolve_each_need() if isinstance(need, list) for each in need
            ):
                for upstream, upstream_run in self._list_upstream_runs(dependency, suffix):
                    if (upstream.spec.name, upstream_run.key) not in self._visited:
                        self._visited.add((upstream.spec.name, upstream_run.key))
                        needed.setdefault(upstream.spec.name, (upstream, []))[1].append(upstream_run)
        return [
            (upstream, missing)
            for upstream, all_runs in needed.values()
            if (missing := self._filter_missing(upstream, all_runs))
        ]

    def _list_upstream_runs(self, dependency: Dependency, own_suffix: str) -> Iterator[tuple[FlowCode, NewRun]]:
        """Skip another app's flows, and those with catchup="latest", whose old runs would never start."""
        engine, now = self._engine, self._engine.get_datetime()
        upstream = engine.catalog.get_code(dependency.upstream_flow)
        if (
            not upstream
            or not upstream.timeline
            or upstream.spec.catchup == "latest"
            or isinstance(dependency, NewestRun)
        ):
            return
        timeline = engine.catalog.get_view(upstream.spec.name).timeline or upstream.timeline
        period = timeline.from_run_key(dependency.upstream_key)
        if (timeline.get_due_time(period) or now) > now:
            return
        suffixes = [dependency.upstream_key.removeprefix(period.key)]
        if isinstance(dependency, PartitionList):
            suffixes = [own_suffix] if dependency.match is None else list(combine_partition_values(dependency.match))
        for suffix in suffixes:
            requested = suffix if self._adds_late_values else ""
            partitions = keys.get_partitions(engine, upstream, period, requested=requested, store=not self._dry_run)
            yield from (
                (upstream, run) for run in make_period_runs(period, keys.filter_partitions(partitions, suffix), None)
            )
