"""Test doubles for a node, for a run, and for a flow of another app."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from celeryflow.api.context import Context
from celeryflow.api.flows import CeleryFlow
from celeryflow.domain.effects import SetResult
from celeryflow.domain.snapshot import RunDraft
from celeryflow.domain.state import StartArguments, StepState
from celeryflow.domain.transitions import abort_step, end_node
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.execution.attempt import Attempt
from celeryflow.engine.execution.invoke import select_targets
from celeryflow.engine.runs.create import NewRun, create_runs
from celeryflow.engine.runs.keys import get_run
from celeryflow.errors import InvalidInput, InvalidState
from celeryflow.model.code import FlowCode, NodeFunction
from celeryflow.states import ENDED_STATES


@dataclass
class Stub:
    """`calls` holds the run's key for each call."""

    function: Callable[[Context], object]
    times: int | None
    calls: list[str] = field(default_factory=list)

    def remove(self) -> None:
        """Let the real node run from now on."""
        self.times = 0


class Stubs(dict[tuple[str, str], Stub]):
    def substitute_body(self, attempt: Attempt) -> AbstractContextManager[None]:
        """An instrument. A stub replaces a split whole, shards and merge included, unless the split has run."""
        stub, step = self.get((attempt.run.flow, attempt.step.node)), attempt.step
        is_exhausted = stub is None or (stub.times is not None and len(stub.calls) >= stub.times)
        if stub and not is_exhausted and attempt.code and not step.is_lane and step.shard_count is None:
            stub.calls.append(attempt.run.key)
            body = NodeFunction(lambda ctx: stub.function(ctx), "The stub", ())
            attempt.code = replace(attempt.code, body=body, shard=None, merge=None)
        return nullcontext()


def make_foreign_app(options_by_flow: Mapping[str, Mapping[str, Any]], own: CeleryFlow) -> CeleryFlow:
    """Flows with these options. Each has the nodes that are listed as "nodes", and those that `own` needs."""
    app = CeleryFlow()
    needs = [need for flow in own for _, need in flow.code.spec.all_needs]
    for name, flow_options in options_by_flow.items():
        if name in own:
            raise InvalidInput(f"{name!r} is a flow of this app, so leave it out of foreign=.")
        options = {"timezone": own.runtime.timezone, **flow_options}
        nodes = [*options.pop("nodes", ()), *(need.node for need in needs if need.flow == name and need.node)]
        flow = app.flow(name, **options)
        for node in dict.fromkeys(nodes or ["work"]):
            flow.node(lambda: None, name=node)
    return app


def stand_in(
    engine: Engine, code: FlowCode, requested: list[NewRun], results: Mapping[str, Any], error: str | None
) -> None:
    """End these runs without running a node or waiting for a need. With `error`, the last node fails."""
    spec = code.spec
    for name in results:
        spec.check_node_name(name)
    limit = engine.settings.max_value_size
    texts = {
        name: code.nodes[name].codecs.result.encode(results.get(name), f"The result of {name!r}", limit)
        for name in spec.nodes
    }
    targets = {name: select_targets(code.nodes[name], result) for name, result in results.items()}
    no_needs: dict[str, list[str]] = {need.flow: [] for _, need in spec.all_needs}
    without_needs = [replace(run, arguments=StartArguments(run.arguments.partition, no_needs)) for run in requested]
    create_runs(engine, code, without_needs, engine.get_config())
    for new_run in requested:
        row = get_run(engine, spec.name, new_run.key)
        if row.state != "active":
            raise InvalidState(f"Run {spec.name}/{row.key} has ended already. Change it with mark() or rerun().")
        with UnitOfWork(engine) as unit:
            run = unit.lock_run(row.id)
            run.record_action("stand in", "simulation")
            run.apply(_AllNodesEnded(texts, targets, error))


class _AllNodesEnded(NamedTuple):
    results: Mapping[str, str]
    selected_targets: Mapping[str, Collection[str]]
    error: str | None

    def apply(self, draft: RunDraft) -> None:
        unfinished = [step for step in draft.get_nodes(draft.spec.nodes) if step.state not in ENDED_STATES]
        for step in unfinished:
            abort_step(draft, step)
            if self.error and step is unfinished[-1]:
                end_node(draft, step, StepState.FAILED, error=self.error)
            else:
                step.has_run = True
                draft.effects.append(SetResult(step.node, self.results[step.node]))
                end_node(draft, step, StepState.SUCCEEDED, selected_targets=self.selected_targets.get(step.node, ()))
