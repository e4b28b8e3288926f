"""Retry, rerun, upgrade, mark, accept and cancel."""

from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from celeryflow.domain.lifecycle import RunCancelled
from celeryflow.domain.reset import InputChanged, NodeMarked, NodesReset, NodesRestarted
from celeryflow.domain.state import RunRow, StartArguments, StepState
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.execution.invoke import select_targets
from celeryflow.engine.operations.upgrade import MovedRun, move_to_deployed_version
from celeryflow.engine.runs.dependencies import DependencyResolver
from celeryflow.engine.runs.keys import get_run
from celeryflow.engine.runs.partitions import PartitionReader
from celeryflow.engine.runs.results import get_codecs
from celeryflow.engine.runs.staleness import StaleClosure, invalidate_dependants
from celeryflow.engine.runs.supersession import find_superseding_key
from celeryflow.engine.runs.versions import find_upgrade_reason
from celeryflow.errors import Fail, InvalidInput, InvalidState
from celeryflow.states import ENDED_STATES
from celeryflow.store.outbox import OutboxKind
from celeryflow.store.statement import sanitize_text


class _DryRun(Exception):
    """Rolls the transaction back, so that a preview is exactly what would have happened."""


def retry_failed(
    engine: Engine, flow: str, key: str, actor: str, *, dry_run: bool = False, upgrade: bool = False
) -> list[str]:
    """Return the nodes that are retried, and those that an upgrade has changed."""
    with suppress(_DryRun), _lock_for_repair(engine, flow, key) as (unit, run):
        retried = retry_locked_run(unit, run, actor, upgrade=upgrade)
        if dry_run:
            raise _DryRun
    return retried


def retry_locked_run(unit: UnitOfWork, run: LockedRun, actor: str, *, upgrade: bool = False) -> list[str]:
    """Like the other *_locked_run functions, it requires the exclusive lineage lock."""
    steps = [step for step in run.get_nodes(run.spec.nodes) if step.state in (StepState.FAILED, StepState.CANCELLED)]
    if not steps:
        return []
    _reject_if_superseded(unit, run)
    run, changed, removed = _prepare_reset(unit, run, [step.node for step in steps], actor, upgrade, is_rerun=False)
    steps = [step for step in steps if step.node not in removed]
    retried = [name for name in run.spec.nodes if name in changed.union(step.node for step in steps)]
    names = run.spec.get_with_descendants(retried)
    descendants = run.spec.get_with_descendants(child for name in retried for child in run.spec.children[name])
    resumed = [step.node for step in steps if step.shard_count is not None and step.node not in descendants | changed]
    approved = [step.node for step in steps if step.state == StepState.FAILED and step.has_started] + resumed
    closure = invalidate_dependants(unit, run, names | removed)
    run.record_action("retry", actor, ", ".join(retried[:20]))
    _reset_nodes(unit, run, names, is_rerun=False, approved=approved, resumed=resumed)
    pending_counts = {name: dict(unit.tx.shards.count_pending_by_site(run.row.id, name)) for name in resumed}
    run.apply(NodesRestarted(names, pending_counts))
    _update_dependants(unit, run.row, closure, actor, cascade=False)
    return retried or sorted(removed)


def rerun(
    engine: Engine,
    flow: str,
    key: str,
    node: str | None,
    actor: str,
    *,
    cascade: bool,
    dry_run: bool,
    upgrade: bool = False,
) -> list[tuple[str, str]]:
    """Return the flow and key of each affected run, this one first."""
    with suppress(_DryRun), _lock_for_repair(engine, flow, key) as (unit, run):
        affected = rerun_locked_run(unit, run, node, actor, cascade=cascade, dry_run=dry_run, upgrade=upgrade)
        if dry_run:
            raise _DryRun
    return affected


def rerun_locked_run(
    unit: UnitOfWork,
    run: LockedRun,
    node: str | None,
    actor: str,
    *,
    cascade: bool,
    dry_run: bool = False,
    upgrade: bool = False,
) -> list[tuple[str, str]]:
    """After a `dry_run` the caller must roll back, since the dependants have been invalidated."""
    _reject_if_superseded(unit, run)
    if node is not None and not upgrade:
        run.spec.check_node_name(node, run.row.key)
    requested = list(run.spec.nodes) if node is None else [node]
    run, changed, removed = _prepare_reset(unit, run, requested, actor, upgrade, is_rerun=True)
    requested = list(run.spec.nodes) if node is None else [run.spec.check_node_name(node, run.row.key)]
    names = run.spec.get_with_descendants(requested) | changed
    closure = invalidate_dependants(unit, run, names | removed)
    affected = _sort_runs(unit, run.row, closure.affected_nodes)
    if dry_run:
        for run_id, nodes in closure.affected_nodes.items() if cascade and not upgrade else ():
            if _is_rerun_by_cascade(unit, unit.runs[run_id]):
                _reject_if_incompatible(unit, unit.runs[run_id], nodes, is_rerun=True)
        return affected
    if cascade:
        names |= closure.affected_nodes.pop(run.row.id, set())
    run.record_action("rerun", actor, "with everything that used it" if cascade else None, node)
    _reset_nodes(unit, run, names, is_rerun=True, approved=[node] if node else [])
    run.apply(NodesRestarted(names, {}))
    _update_dependants(unit, run.row, closure, actor, cascade=cascade, upgrade=upgrade)
    return affected


def upgrade_run(engine: Engine, flow: str, key: str, actor: str, *, dry_run: bool = False) -> list[str]:
    """Move an unfinished run to the deployed graph. Return the nodes that are new or start again."""
    with suppress(_DryRun), _lock_for_repair(engine, flow, key) as (unit, run):
        if run.row.state != "active":
            verb = "rerun" if run.row.state == "succeeded" else "retry_failed"
            raise InvalidState(f"Run {flow}/{key} has ended. Use {verb}(upgrade=True), or --upgrade in the command.")
        changed = upgrade_locked_run(unit, run, actor)
        if dry_run:
            raise _DryRun
    return changed


def upgrade_locked_run(unit: UnitOfWork, run: LockedRun, actor: str) -> list[str]:
    digest = run.row.definition
    run, changed, removed = move_to_deployed_version(unit, run, actor)
    if run.row.definition != digest:
        closure = invalidate_dependants(unit, run, changed | removed) if changed or removed else StaleClosure()
        _reset_nodes(unit, run, changed, is_rerun=False)
        run.apply(NodesRestarted(changed, {}))
        _update_dependants(unit, run.row, closure, actor, cascade=False)
    return [name for name in run.spec.nodes if name in changed]


def list_dependants(engine: Engine, flow: str, key: str, node: str) -> list[tuple[str, str]]:
    """Return the other runs that would become stale if the result of `node` were replaced."""
    with suppress(_DryRun), _lock_for_repair(engine, flow, key) as (unit, run):
        closure = invalidate_dependants(unit, run, run.spec.get_with_descendants([run.spec.check_node_name(node, key)]))
        dependants = _sort_runs(unit, run.row, closure.affected_nodes)[1:]
        raise _DryRun
    return dependants


def mark(
    engine: Engine, flow: str, key: str, node: str, state: str, result: Any, actor: str, *, dry_run: bool = False
) -> list[tuple[str, str]]:
    """Return the flow and key of each affected run, this one first."""
    if state not in ("succeeded", "skipped", "failed"):
        raise InvalidInput(f"A node can be marked succeeded, skipped or failed; got {state!r}.")
    if result is not None and state != "succeeded":
        raise InvalidInput(f"A {state} node has no result. Omit result=, or mark it succeeded.")
    codec = get_codecs(engine, flow, node).result
    text = codec.encode(result, "The result", engine.settings.max_value_size, exact=True)
    if result is not None and not codec.producer_type.is_plain:
        codec.decode(text)  # rejects a result that does not match the return annotation, before anything changes
    with suppress(_DryRun), _lock_for_repair(engine, flow, key) as (unit, run):
        [step], names = run.get_nodes([run.spec.check_node_name(node, key)]), run.spec.get_with_descendants([node])
        if result is None:
            text = unit.tx.steps.get_kept_result(step.id).first or text
        targets = _select_targets(engine, run, node, text) if state == "succeeded" else ()
        closure, replaces_result = StaleClosure(), step.state == StepState.SUCCEEDED
        if step.state in ENDED_STATES:
            succeeded = [each.node for each in run.get_nodes(names - {node}) if each.state == StepState.SUCCEEDED]
            _reject_if_incompatible(unit, run, succeeded, is_rerun=False)
            closure = invalidate_dependants(unit, run, names)
            _reset_nodes(unit, run, names, is_rerun=replaces_result, marked=node)
        affected = _sort_runs(unit, run.row, closure.affected_nodes)
        if dry_run:
            raise _DryRun
        marked = NodeMarked(node, StepState(state), text if state == "succeeded" else None, targets, actor)
        run.apply(marked._replace(min_attempt=1 if replaces_result else step.attempt))
        run.apply(NodesRestarted(names, {}))
        _update_dependants(unit, run.row, closure, actor, cascade=False)
    return affected


def mark_stale(engine: Engine, flow: str, key: str, node: str, reason: str, actor: str) -> None:
    """For data outside any run that has changed since `node` read it."""
    reason = sanitize_text(reason.removesuffix("."), 500)
    with _lock_for_repair(engine, flow, key) as (unit, run):
        [step] = run.get_nodes([run.spec.check_node_name(node, key)])
        if step.state != StepState.SUCCEEDED:
            raise InvalidState(f"Node {node!r} of {flow}/{key} is {step.state}, so it has no result that can be stale.")
        if not run.row.stale:
            run.emit_event("run_stale", message=f"{reason}.")
        run.apply(InputChanged(node, reason))
        run.record_action("stale", actor, reason, node)
        closure = invalidate_dependants(unit, run, run.spec.get_with_descendants([node]))
        _update_dependants(unit, run.row, closure, actor, cascade=False)


def accept(engine: Engine, flow: str, key: str, actor: str, *, cascade: bool) -> list[tuple[str, str]]:
    """Return the runs that were stale and no longer are."""
    with _lock_for_repair(engine, flow, key) as (unit, source):
        return accept_locked_run(unit, source, actor, cascade=cascade)


def accept_locked_run(unit: UnitOfWork, source: LockedRun, actor: str, *, cascade: bool) -> list[tuple[str, str]]:
    lineage, accepted = unit.tx.lineage, dict[int, None]()
    unvisited = deque([source])
    while unvisited:
        if not (run := unvisited.popleft()).row.stale:
            continue
        accepted[run.row.id] = None
        run.update(stale=False)
        run.record_action("accept", actor)
        lineage.accept_uses_by(run.row.id)
        unit.add_outbox_entry(run.row.flow, OutboxKind.WAKE_DEPENDANTS, run.row.key)
        for dependant in map(unit.lock_run, lineage.accept_uses_of(run.row) if cascade else ()):
            if not lineage.has_stale_use(dependant.row.id).first:  # otherwise it stays stale for that other use
                unvisited.append(dependant)
    return _sort_runs(unit, source.row, accepted) if accepted else []


def cancel(engine: Engine, run_id: int, actor: str) -> bool:
    """Return False if the run had already ended."""
    with UnitOfWork(engine) as unit:
        run = unit.lock_run(run_id)
        if is_active := run.row.state == "active":
            run.apply(RunCancelled(actor))
    return is_active


@contextmanager
def _lock_for_repair(engine: Engine, flow: str, key: str) -> Iterator[tuple[UnitOfWork, LockedRun]]:
    """Only the holder of the lineage lock waits for more than one run's lock, so repairs cannot deadlock."""
    run_id = get_run(engine, flow, key).id
    with engine.locks.lock_keys(flow, [key]), UnitOfWork(engine) as unit:
        unit.tx.lineage.lock(shared=False)
        run = unit.lock_run(run_id)
        if run.row.pruned:
            raise InvalidState(f"Run {flow}/{key} was pruned, and a pruned key never runs again.")
        yield unit, run


def _prepare_reset(
    unit: UnitOfWork, run: LockedRun, nodes: Collection[str], actor: str, upgrade: bool, *, is_rerun: bool
) -> MovedRun:
    """Move the run to the deployed version, or else check that its own can execute `nodes` and their descendants."""
    if upgrade:
        return move_to_deployed_version(unit, run, actor, nodes)
    _reject_if_incompatible(unit, run, run.spec.get_with_descendants(nodes), is_rerun=is_rerun)
    return MovedRun(run, set(), set())


def _reject_if_incompatible(unit: UnitOfWork, run: LockedRun, nodes: Collection[str], *, is_rerun: bool) -> None:
    if nodes and (reason := find_upgrade_reason(unit.engine, unit.tx, run.spec, nodes, is_rerun=is_rerun)):
        raise InvalidState(
            f"Run {run.row.flow}/{run.row.key} has an earlier graph: {reason}. Nothing was changed. "
            "Rerun or retry it with upgrade=True (--upgrade), which uses the deployed graph."
        )


def _reset_nodes(
    unit: UnitOfWork,
    run: LockedRun,
    names: Collection[str],
    *,
    is_rerun: bool,
    approved: Collection[str] = (),
    resumed: Collection[str] = (),
    marked: str | None = None,
) -> None:
    """A node that is resumed or marked does not start over, so it keeps the record of what it used."""
    unit.flush()
    row, catalog, tx = run.row, unit.engine.catalog, unit.tx
    conditions, edges, inputs = (
        tx.conditions.get_all(row.id),
        tx.inspection.get_edges(row.id),
        tx.inspection.get_inputs([row.id]),
    )
    restarted: set[str | None] = {name for name in names if name != marked and name not in resumed}
    if row.unmet_condition_count or restarted.issuperset(run.spec.roots):
        restarted.add(None)
    timeline = catalog.get_view(row.flow).timeline
    period = timeline.from_key(row.period_key) if timeline else None
    arguments = StartArguments.from_json(inputs.one.start_arguments)
    resolver = DependencyResolver(
        catalog, PartitionReader(tx), run.spec, period, row.partition_suffix, arguments, row.created_at
    )
    dependencies = resolver.resolve(restarted)
    run.apply(NodesReset(names, is_rerun, approved, resumed, restarted, dependencies, conditions.rows, edges.rows))
    unit.flush()


def _sort_runs(unit: UnitOfWork, first: RunRow, run_ids: Collection[int]) -> list[tuple[str, str]]:
    """Sort by the end of the period, so that a day precedes its month."""

    def get_order(row: RunRow) -> tuple[float, float]:
        timeline = unit.engine.catalog.get_view(row.flow).timeline
        return timeline.from_run_key(row.key).end.timestamp() if timeline else row.sort_time, -row.sort_time

    others = [unit.runs[run_id].row for run_id in run_ids if run_id != first.id]
    return [(row.flow, row.key) for row in (first, *sorted(others, key=get_order))]


def _is_rerun_by_cascade(unit: UnitOfWork, run: LockedRun) -> bool:
    return run.row.state != "cancelled" and not find_superseding_key(unit.tx, run.spec, run.row)


def _update_dependants(
    unit: UnitOfWork, source: RunRow, closure: StaleClosure, actor: str, *, cascade: bool, upgrade: bool = False
) -> None:
    for run_id, affected in closure.affected_nodes.items():
        run = unit.lock_run(run_id)
        is_rerun = cascade and _is_rerun_by_cascade(unit, run)
        run.record_action("rerun" if is_rerun else "stale", actor, f"because of {source.flow}/{source.key}")
        if is_rerun:
            run, changed, removed = _prepare_reset(
                unit, run, affected & run.spec.nodes.keys(), actor, upgrade, is_rerun=True
            )
            names = run.spec.get_with_descendants(affected & run.spec.nodes.keys()) | changed
            unaffected = (names | removed) - affected
            further = invalidate_dependants(unit, run, unaffected) if unaffected else StaleClosure()
            _reset_nodes(unit, run, names, is_rerun=True)
            run.apply(NodesRestarted(names, {}))
            _update_dependants(unit, run.row, further, actor, cascade=cascade, upgrade=upgrade)
        if run.row.stale and (upstream := closure.newly_stale.get(run_id)):
            run.emit_event("run_stale", message=f"It used {upstream}, which was rerun or is stale.")


def _reject_if_superseded(unit: UnitOfWork, run: LockedRun) -> None:
    if newer_key := find_superseding_key(unit.tx, run.spec, run.row):
        flow = run.row.flow
        raise InvalidState(
            f'Flow {flow!r} has catchup="latest" and {flow}/{newer_key} has started, so {flow}/{run.row.key} would '
            "undo its work. Rerun the newest run instead."
        )


def _select_targets(engine: Engine, run: LockedRun, node: str, result: str) -> Collection[str]:
    if not any(edge.kind == "when" for edge in run.spec.outgoing[node]):
        return ()
    if (code := engine.catalog.get_node_code(run.spec, node, run.snapshot.config)) is None:
        raise InvalidState(f"Node {node!r} has when() edges whose code is not here. Mark it from the app that has it.")
    try:
        return select_targets(code, code.codecs.result.decode(result))
    except Fail as error:
        raise InvalidInput(f"{error}. Give a result= like the one that the node returns.") from None
