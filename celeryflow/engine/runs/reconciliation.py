"""After the periods or partitions of a flow have changed, makes its dependants need exactly the runs that now exist.

A dependant that has not started waits for the new set. One that has started without a run that it needs becomes stale.
"""

import json
from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import asdict, dataclass
from math import inf
from typing import NamedTuple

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
from celeryflow.domain.lifecycle import ConditionRemoved, DependenciesAdded
from celeryflow.domain.state import UNBOUNDED_TIME, RunRow, StartArguments
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.runs.conditions import expand_partitions
from celeryflow.engine.runs.dependencies import DependencyResolver
from celeryflow.engine.runs.partitions import PartitionReader
from celeryflow.engine.runs.staleness import invalidate_uses
from celeryflow.model.history import to_datetime
from celeryflow.model.specs import NeedSpec
from celeryflow.periods import Window
from celeryflow.states import ENDED_STATES
from celeryflow.store.outbox import OutboxKind

_PAGE_SIZE = 100


@dataclass(frozen=True)
class _Request:
    """The payload of an outbox entry. One without `dependant` is replaced by one for each dependant flow."""

    start: float
    end: float
    active_only: bool
    dependant: str | None = None
    after: Sequence[float] = (-UNBOUNDED_TIME, 0)  # the sort time and id of the last run that was examined


class _Difference(NamedTuple):
    added: list[Condition]
    removed: list[Condition]
    errors: list[UnsatisfiableNeed]


def reconcile_dependants(engine: Engine, flow: str, payload: str) -> None:
    request = _Request(**json.loads(payload))
    engine.get_config()  # so that the views are at least as new as the request
    follow_ups = (
        _list_requests(engine, flow, request) if request.dependant is None else _reconcile_page(engine, flow, request)
    )
    if follow_ups:
        with UnitOfWork(engine) as unit:
            for each in follow_ups:
                unit.add_outbox_entry(flow, OutboxKind.RECONCILE, json.dumps(asdict(each)), delay=0)


def _list_requests(engine: Engine, flow: str, request: _Request) -> list[_Request]:
    """The flow is its own dependant, for its predecessors, its due times and its windows such as "since_previous"."""
    requests = []
    for row in engine.reports.list_flows():
        view = engine.catalog.get_view(row.name)
        needs = [need for _, need in view.deployed_spec.all_needs if need.flow == flow]
        if view.timeline and (needs or row.name == flow):
            start = -UNBOUNDED_TIME
            if request.start > -inf and all(Window(need.shift).direction <= 0 for need in needs):
                start = view.timeline.get_containing_period(to_datetime(request.start)).start.timestamp()
            requests.append(replace(request, dependant=row.name, after=(start, -1)))
    return requests


def _reconcile_page(engine: Engine, flow: str, request: _Request) -> list[_Request]:
    assert request.dependant
    rows = engine.database.deployments.list_runs_after(request.dependant, request.after, _PAGE_SIZE).rows
    for row in rows:
        if _is_past_range(engine, row, flow, request.end):
            return []
        spec = engine.catalog.get_spec(row.flow, row.definition)
        if row.state == "active" or not (row.pruned or request.active_only or not (spec.sequential or spec.all_needs)):
            _reconcile_run(engine, row)
    return [replace(request, after=(rows[-1].sort_time, rows[-1].id))] if len(rows) == _PAGE_SIZE else []


def _is_past_range(engine: Engine, run: RunRow, flow: str, end: float) -> bool:
    """Return whether neither this run nor a later one can need a period of `flow` that starts before `end`."""
    view, upstream = engine.catalog.get_view(run.flow), engine.catalog.get_view(flow).timeline
    if not (view.timeline and upstream):
        return True
    spec, period = view.deployed_spec, view.timeline.from_run_key(run.key)
    needs = [need for _, need in spec.all_needs if need.flow == flow]
    if run.flow == flow:
        if spec.sequential and spec.partitions:  # a partition's predecessor can be arbitrarily old
            return False
        needs.append(NeedSpec(flow, shift="previous"))
    starts = (Window(need.shift, need.span).find_earliest_start(view.timeline, period, upstream) for need in needs)
    return run.sort_time >= end and all(start >= end for start in starts)


def _reconcile_run(engine: Engine, row: RunRow) -> None:
    with UnitOfWork(engine, durable=False) as unit:  # most runs are unchanged, which takes no lock to find
        if not any(_compare_conditions(unit, unit.add_run(row))):
            return
    with UnitOfWork(engine) as unit:
        unit.tx.lineage.lock(shared=False)
        run = unit.lock_run(row.id)
        if not run.row.pruned:
            _apply_difference(unit, run, _compare_conditions(unit, run))


def _compare_conditions(unit: UnitOfWork, run: LockedRun) -> _Difference:
    stored = [
        each
        for each in unit.tx.conditions.get_all(run.row.id)
        if isinstance(each, Need | PreviousRun | PartitionList | NotDue)
    ]
    steps = [step for step in unit.tx.inspection.get_steps(run.row.id) if not step.is_lane]
    started: set[str | None] = {step.node for step in steps if step.has_started}
    waiting: set[str | None] = {step.node for step in steps if step.state not in ENDED_STATES}
    started, waiting = started | ({None} if started else set()), waiting | ({None} if waiting else set())
    waiting -= started
    # A node that ended without starting resolves its needs again if it is retried.
    resolved = list(_resolve_conditions(unit, run, started | waiting))
    expected = {_identify_condition(each): each for each in resolved if isinstance(each, Condition)}
    present = set(map(_identify_condition, stored))
    return _Difference(
        [
            each
            for key, each in expected.items()
            if key not in present
            and (each.node in waiting or not isinstance(each, NewestRun | NotDue))
            and not (isinstance(each, NotDue) and not any(isinstance(other, NotDue) for other in stored))
        ],
        [each for each in stored if each.node in waiting and _identify_condition(each) not in expected],
        [each for each in resolved if isinstance(each, UnsatisfiableNeed) and each.node in waiting],
    )


def _resolve_conditions(
    unit: UnitOfWork, run: LockedRun, nodes: set[str | None]
) -> Iterator[Condition | UnsatisfiableNeed]:
    row, tx, timeline = run.row, unit.tx, unit.engine.catalog.get_view(run.row.flow).timeline
    assert timeline
    arguments = StartArguments.from_json(tx.inspection.get_inputs([row.id]).one.start_arguments)
    run_arguments = timeline.from_run_key(row.key), row.partition_suffix, arguments, row.created_at
    for each in DependencyResolver(unit.engine.catalog, PartitionReader(tx), run.spec, *run_arguments).resolve(nodes):
        if isinstance(each, PartitionList) and tx.reports.get_partitions(each.upstream_flow, [each.upstream_key]).first:
            yield from expand_partitions(unit, row, replace(each, optional=True))
        else:
            yield each


def _identify_condition(condition: Condition) -> tuple[object, ...]:
    if isinstance(condition, NewestRun):
        return condition.node, condition.upstream_flow, condition.upstream_node, condition.suffix, condition.end
    if isinstance(condition, Dependency):
        return condition.node, condition.kind, *condition.upstream
    return condition.kind, condition.due_at


def _apply_difference(unit: UnitOfWork, run: LockedRun, difference: _Difference) -> None:
    """An added dependency is stored as if it had been used, and then invalidated like one whose upstream is rerun."""
    added, removed, errors = difference
    if not added and not removed and not errors:
        return
    run.apply(DependenciesAdded([replace(each, is_met=isinstance(each, Dependency)) for each in added]))
    unit.flush()
    keys = set(map(_identify_condition, added))
    conditions = unit.tx.conditions.get_all(run.row.id)
    uses = [each for each in conditions if isinstance(each, Dependency) and _identify_condition(each) in keys]
    closure = invalidate_uses(unit, run.row.flow, uses)
    for run_id in closure.affected_nodes:
        stale = unit.lock_run(run_id)
        stale.record_action("stale", "celeryflow", f"because of {uses[0].detail}")
        if upstream := closure.newly_stale.get(run_id):
            cause = "was added after it had started" if run_id == run.row.id else "is stale"
            stale.emit_event("run_stale", message=f"It needs {upstream}, which {cause}.")
    run.apply(DependenciesAdded(errors))
    for condition in removed:
        if run.row.state == "active":
            run.apply(ConditionRemoved(condition))
