"""Replaces the graph of a run with that of the deployed version."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from celeryflow.domain.conditions import MissingCode
from celeryflow.domain.lifecycle import ConditionMet
from celeryflow.domain.reset import NodesDiscarded
from celeryflow.domain.state import Step, StepId, StepState
from celeryflow.domain.transitions import resolve_edge
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.execution.invoke import select_targets
from celeryflow.engine.runs.results import decode_result
from celeryflow.engine.runs.versions import list_deployed_specs
from celeryflow.errors import Fail, InvalidState
from celeryflow.model.compatibility import get_conditional_targets, list_changed_nodes
from celeryflow.model.specs import FlowSpec
from celeryflow.states import ENDED_STATES, EdgeState
from celeryflow.store.outbox import OutboxKind


class MovedRun(NamedTuple):
    run: LockedRun
    changed: set[str]  # the nodes that the caller must reset, with their descendants
    removed: set[str]


def move_to_deployed_version(unit: UnitOfWork, run: LockedRun, actor: str, reset: Collection[str] = ()) -> MovedRun:
    """The caller holds the lineage lock. `reset` are nodes that it will reset in any case."""
    old, tx, row = run.spec, unit.tx, run.row
    new = next(iter(list_deployed_specs(unit.engine, tx, row.flow)), old)
    if new.digest == old.digest:
        return MovedRun(run, set(), set())
    if new.key_format != old.key_format:
        raise InvalidState(f"Run {row.flow}/{row.key} has other partitions than the deployed version. Start a new run.")
    steps = {step.node: step for step in run.get_nodes(old.nodes)}
    changed = list_changed_nodes(old, new, {name for name, step in steps.items() if step.has_started})
    for name in new.nodes.keys() & old.nodes.keys():  # an attempt in progress would not evaluate a new when()
        if steps[name].token and get_conditional_targets(new, name) - get_conditional_targets(old, name):
            changed.add(name)
    changed, removed = new.get_with_descendants(changed), old.nodes.keys() - new.nodes.keys()
    kept = new.nodes.keys() - changed - new.get_with_descendants(new.nodes.keys() & set(reset))
    edges = _compute_edges(unit, run, new, {name: steps[name] for name in kept})

    resharded = {name for name in changed & old.nodes.keys() if old.nodes[name].sharded != new.nodes[name].sharded}
    run.apply(NodesDiscarded(removed | resharded))
    unit.flush()
    tx.flows.add_definition(new, unit.now)
    tx.deployments.replace_graph(row.id, new.digest, removed)
    if added := [(name, len(new.incoming[name])) for name in new.nodes if name not in old.nodes]:
        tx.steps.create(row.flow, [(row.id, row.sort_time)], added)
    if edges:
        tx.runs.save_edges(edges, None)
    del unit.runs[row.id]
    run = unit.lock_run(row.id)
    run.update(unfinished_node_count=sum(step.state not in ENDED_STATES for step in run.get_nodes(new.nodes)))
    run.record_action("upgrade", actor, ", ".join([name for name in new.nodes if name in changed][:20]) or None)
    unit.add_outbox_entry(row.flow, OutboxKind.WAKE_DEPENDANTS, row.key)  # it may end without any node ending
    for condition in tx.conditions.get_unmet(row.id):
        if isinstance(condition, MissingCode) and condition.node in kept:
            run.apply(ConditionMet(condition))
    return MovedRun(run, changed, removed)


def _compute_edges(
    unit: UnitOfWork, run: LockedRun, new: FlowSpec, kept: Mapping[str, Step]
) -> list[tuple[int, str, str, str]]:
    stored = {(source, target): state for source, target, state in unit.tx.inspection.get_edges(run.row.id)}
    old_edges, edges = set(run.spec.edges), []
    for edge in new.edges:
        source, state = kept.get(edge.source), EdgeState.UNCHECKED
        if source and edge in old_edges:
            state = stored[edge.source, edge.target]
        elif source and source.state in ENDED_STATES:
            is_evaluated = edge.kind == "when" and source.state == StepState.SUCCEEDED
            is_selected = is_evaluated and edge.target in _evaluate_conditions(unit, new, source)
            state = resolve_edge(edge.kind, source.state, is_selected=is_selected)
        edges.append((run.row.id, edge.source, edge.target, state.value))
    return edges


def _evaluate_conditions(unit: UnitOfWork, spec: FlowSpec, step: Step) -> list[str]:
    code = unit.engine.catalog.get_code(spec.name)
    if code is None or code.spec.digest != spec.digest:
        raise InvalidState(
            f"The deployed version adds a when() to node {step.node!r}, and this process does not have that version. "
            "Upgrade the run from a process that has it."
        )
    _, _, text = unit.tx.steps.get_results([StepId(step.run_id, step.node)]).one
    try:
        return select_targets(
            code.nodes[step.node], decode_result(unit.engine, spec.name, step.run_id, step.node, text)
        )
    except Fail as error:
        raise InvalidState(f"{error}. Use rerun({step.node!r}, upgrade=True) to compute its result again.") from None
