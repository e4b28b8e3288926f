"""Propagates the discarding of results to the runs that used them. The caller holds the lineage lock exclusively."""

import json
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from celeryflow.domain.conditions import Dependency
from celeryflow.domain.reset import UnusedDependencyInvalidated, UsedDependencyInvalidated
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.store.outbox import OutboxKind


@dataclass
class StaleClosure:
    affected_nodes: dict[int, set[str]] = field(default_factory=dict)  # by run id
    newly_stale: dict[int, str] = field(default_factory=dict)  # the upstream run that caused it, by run id


def invalidate_dependants(unit: UnitOfWork, source: LockedRun, names: Collection[str]) -> StaleClosure:
    """A run that has used these nodes, directly or not, becomes stale. One that has not started to waits again."""
    return invalidate_uses(unit, source.row.flow, _list_uses(unit, source, names))


def invalidate_uses(unit: UnitOfWork, flow: str, uses: Iterable[Dependency]) -> StaleClosure:
    """Invalidate these met dependencies, and transitively those on their runs. `flow` owns the follow-up work."""
    closure, visited, active_run_ids = StaleClosure(), set[int](), set[int]()
    unvisited = deque([uses])
    while unvisited:
        for dependency in unvisited.popleft():
            if dependency.id in visited:
                continue
            visited.add(dependency.id)
            run = unit.lock_run(dependency.run_id)
            is_active = run.row.state == "active"
            if is_active:
                active_run_ids.add(run.row.id)
            steps = run.get_nodes([dependency.node] if dependency.node else run.spec.nodes)
            if not any(step.has_started for step in steps):
                run.apply(UnusedDependencyInvalidated(dependency))
                continue
            if not run.row.stale:
                closure.newly_stale[run.row.id] = dependency.detail
            if is_active:
                unit.flush()
            run.apply(
                UsedDependencyInvalidated(
                    dependency, unit.tx.lineage.find_blocked_nodes(dependency).rows if is_active else ()
                )
            )
            affected = closure.affected_nodes.setdefault(run.row.id, set())
            if added := run.spec.get_with_descendants(step.node for step in steps) - affected:
                affected |= added
                unvisited.append(_list_uses(unit, run, added))
    if active_run_ids:  # a node that is marked has its new result in this same commit
        unit.add_outbox_entry(flow, OutboxKind.CHECK_DEPENDENCIES, json.dumps(sorted(active_run_ids)))
    return closure


def _list_uses(unit: UnitOfWork, upstream: LockedRun, nodes: Collection[str]) -> Iterator[Dependency]:
    """The query runs at the first iteration."""
    for dependency in unit.tx.lineage.find_uses_of(upstream.row):
        if dependency.upstream_node is None or dependency.upstream_node in nodes:
            yield dependency
