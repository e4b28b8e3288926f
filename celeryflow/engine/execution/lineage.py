"""The other runs that a node reads, and the results of its own run that it asks for."""

from collections.abc import Callable
from copy import replace

from celeryflow.domain.conditions import Need, PreviousRead, PreviousRun
from celeryflow.domain.lifecycle import DependenciesAdded
from celeryflow.domain.outcomes import Fenced
from celeryflow.domain.state import StepId, StepKey
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.execution.attempt import Attempt, Interrupt
from celeryflow.errors import NotFound
from celeryflow.model.names import suggest_names
from celeryflow.model.specs import FlowSpec


def defer_if_declared(attempt: Attempt, declares_input: Callable[[FlowSpec], bool]) -> None:
    """The node asks for an input that its run lacks. If this worker's version declares it, the node has not failed."""
    code = attempt.engine.catalog.get_code(attempt.run.flow)
    if code and declares_input(code.spec) and not attempt.step.is_lane:
        attempt.suspension = attempt.create_deferral()
        raise Interrupt(attempt.suspension)


def load_input(attempt: Attempt, node: str) -> bool:
    """Add an ancestor's result to `attempt.inputs`. Return False if it has none."""
    with attempt.engine.database.transaction(writes=False) as tx:
        results, holds_token = tx.steps.get_results([StepId(attempt.run.id, node)]), tx.steps.holds_token(attempt.step)
    if not holds_token.first:  # the ancestor may have been rerun
        raise Interrupt(Fenced())
    attempt.inputs.update((name, result) for _, name, result in results)
    return node in attempt.inputs


def list_upstream_keys(attempt: Attempt, flow: str) -> list[str]:
    """Return the runs that the needs of this node and of its flow resolved to, or else those of its ancestors."""
    spec, node = attempt.spec, attempt.step.node
    needing_nodes = {name or None for name, need in spec.all_needs if need.flow == flow}
    if not needing_nodes:
        defer_if_declared(attempt, lambda own: any(need.flow == flow for _, need in own.all_needs))
        declared = {need.flow for _, need in spec.all_needs}
        raise NotFound(f"Flow {spec.name!r} declares no Needs({flow!r}). {suggest_names(flow, declared)}")
    sources = needing_nodes & {None, node} or {
        name for name in needing_nodes if name and node in spec.get_with_descendants([name])
    }
    if not sources:
        other = min(filter(None, needing_nodes))
        raise NotFound(
            f"Node {other!r} needs {flow!r}, but {node!r} does not come after it. Give {node!r} that need too."
        )
    uses = attempt.engine.database.lineage.find_uses_by(attempt.run.id, flow)
    return list(dict.fromkeys(use.upstream_key for use in uses if isinstance(use, Need) and use.node in sources))


def get_previous_key(attempt: Attempt) -> str | None:
    engine, run, node = attempt.engine, attempt.run, attempt.step.node
    uses = engine.database.lineage.find_uses_by(run.id, run.flow).rows
    if attempt.spec.sequential:
        return next((use.upstream_key for use in uses if isinstance(use, PreviousRun)), None)
    timeline = engine.catalog.get_view(run.flow).timeline
    period = timeline.find_previous(attempt.period) if timeline and attempt.period else None
    if (
        period is None
        or not engine.inspection.get_stored_state(run.flow, key := period.key + run.partition_suffix).first
    ):
        return None
    if not any(isinstance(use, PreviousRead) and (use.node, use.upstream_key) == (node, key) for use in uses):
        _record_read(attempt, PreviousRead(run.flow, key, None, True, step=StepKey(node), is_met=True))
    return key


def _record_read(attempt: Attempt, read: PreviousRead) -> None:
    """The run did not wait for its upstream, but used it: it is stale if that is, or once that is rerun."""
    with UnitOfWork(attempt.engine) as unit:
        unit.tx.lineage.lock(shared=True)
        run = unit.lock_run(attempt.run.id, [attempt.step.key])
        if run.find_claimed(attempt.step):
            is_stale = any(
                upstream.stale for upstream in unit.tx.runs.get_by_key(read.upstream_flow, read.upstream_key)
            )
            run.apply(DependenciesAdded([replace(read, is_stale=bool(is_stale))]))
            run.update(stale=run.row.stale or is_stale)
