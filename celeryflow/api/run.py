"""A handle on a run. Every attribute access queries the database."""

from collections.abc import Coroutine
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self, overload

from celeryflow import durations
from celeryflow.api.actor import resolve_actor
from celeryflow.api.node import Node, Split
from celeryflow.api.status import HistoryEntry, Nodes, build_history, to_datetime
from celeryflow.domain.causes import Why
from celeryflow.domain.reports import RunInputs
from celeryflow.domain.state import RunRow, StartArguments
from celeryflow.durations import Duration
from celeryflow.engine.diagnostics.root_cause import RootCauseAnalyzer
from celeryflow.engine.diagnostics.step_causes import get_wait_kind
from celeryflow.engine.operations import repair
from celeryflow.engine.runs.keys import get_run
from celeryflow.engine.runs.params import decode_params
from celeryflow.engine.runs.results import decode_result, limit_response_time
from celeryflow.errors import InvalidInput, InvalidState, NotFound, Unavailable
from celeryflow.model.declarations import Named, get_name
from celeryflow.model.names import suggest_names
from celeryflow.model.specs import FlowSpec
from celeryflow.periods import Period
from celeryflow.runtime.app_runtime import AppRuntime
from celeryflow.states import EdgeState, NodeState, RunState


class Run:
    __slots__ = ("_runtime", "flow", "is_new", "key")

    def __init__(self, runtime: AppRuntime, flow: str, key: str, is_new: bool = False) -> None:
        self._runtime = runtime
        self.flow, self.key, self.is_new = flow, key, is_new

    @property
    def state(self) -> RunState:
        state = self._runtime.engine.inspection.get_state(self.flow, self.key).first
        return RunState(state or self._get_row().state)

    @property
    def stale(self) -> bool:
        """Whether a run that this one used has been rerun since."""
        return bool(self._get_row().stale)

    @property
    def pruned(self) -> bool:
        return bool(self._get_row().pruned)

    @property
    def error(self) -> str | None:
        """The first failure, as 'node: error'."""
        return self._get_row().error

    @property
    def generation(self) -> int:
        return self._get_row().generation

    @property
    def created_at(self) -> datetime:
        return to_datetime(self._get_row().created_at)

    @property
    def ended_at(self) -> datetime | None:
        return to_datetime(self._get_row().ended_at)

    @property
    def period(self) -> Period | None:
        timeline = self._runtime.engine.catalog.get_view(self.flow).timeline
        return timeline.from_run_key(self.key) if timeline else None

    @property
    def partition(self) -> dict[str, Any]:
        return StartArguments.from_json(self._get_inputs().start_arguments).partition

    @property
    def params(self) -> Any:
        self._get_unpruned_row()
        return decode_params(self._runtime.engine.catalog.get_code(self.flow), self._get_inputs().params)

    @property
    def nodes(self) -> Nodes:
        row = self._get_row()
        return Nodes(self._runtime.engine, row, self._get_spec(row))

    @property
    def edges(self) -> dict[tuple[str, str], EdgeState]:
        rows = self._runtime.engine.inspection.get_edges(self._get_row().id)
        return {(source, target): state for source, target, state in rows}

    @overload
    def result(self, node: Split[..., Any]) -> Any: ...
    @overload
    def result[T](self, node: Node[..., Coroutine[Any, Any, T]]) -> T: ...
    @overload
    def result[T](self, node: Node[..., T]) -> T: ...
    @overload
    def result(self, node: str | None = None) -> Any: ...
    def result(self, node: Named | str | None = None) -> Any:
        """What a node returned; None if it was skipped. Without a name, that of the flow's only end node."""
        engine = self._runtime.engine
        code = engine.catalog.get_code(self.flow)
        # The run probably has the graph that this process has, and then one round trip is enough.
        name = get_name(node) if node is not None else code.spec.end_nodes[0] if code else ""
        found = engine.inspection.get_result(self.flow, self.key, name).first if name.isprintable() else None
        if found and (node is not None or engine.catalog.get_spec(self.flow, found[1]).end_nodes == [name]):
            return decode_result(engine, self.flow, found[0], name, found[2])
        spec = self._get_spec(self._get_unpruned_row())
        if node is None and len(spec.end_nodes) > 1:
            raise NotFound(f"Run {self} has several end nodes, so name one. {suggest_names('', spec.end_nodes)}")
        if node is None and name != spec.end_nodes[0]:
            return self.result(spec.end_nodes[0])
        status = self.nodes[spec.check_node_name(name, self.key)]
        if status.state == NodeState.SUCCEEDED:  # since the first query
            return self.result(name)
        if status.state == NodeState.SKIPPED:
            return None
        if not status.state.ended:
            self._on_missing_result(name)
        reason = f" ({status.error})" if status.error else "" if status.state.ended else ". Call wait() first"
        raise InvalidState(f"Node {name!r} of {self} has no result: it is {status.state}{reason}.")

    def wait(self, timeout: Duration | None = None) -> Self:
        """Return once the run has ended, however it ended. Raises TimeoutError."""
        seconds = float("inf") if timeout is None else durations.parse_duration(timeout, "timeout")
        engine, driver = self._runtime.get_started_engine(), self._runtime.driver
        driver.drain()
        with limit_response_time(seconds):
            if driver.wait_for_end(engine, self.flow, self.key, seconds):
                return self
            try:
                reason = str(self.why())
            except Unavailable as error:
                reason = f"Run {self} did not end within timeout={timeout!r}. {error}"
        raise TimeoutError(reason + driver.timeout_advice)

    def why(self) -> Why:
        """The root causes that block this run, across flows, and what would clear each."""
        return RootCauseAnalyzer(self._runtime.engine).analyze(self._get_row())

    def history(self) -> list[HistoryEntry]:
        """Attempts, waits and operators' actions, oldest first. A wait that is not over has no `until`."""
        engine, row = self._runtime.engine, self._get_row()
        return build_history(engine, row, partial(get_wait_kind, engine, row))

    def retry_failed(self, *, by: str | None = None, dry_run: bool = False, upgrade: bool = False) -> list[str]:
        """Resume the nodes that failed or were cancelled, and only the shards that did. Return their names.

        `upgrade` first moves the run to the deployed graph, as upgrade() does.
        """
        engine = self._runtime.get_started_engine()
        return repair.retry_failed(engine, self.flow, self.key, resolve_actor(by), dry_run=dry_run, upgrade=upgrade)

    def rerun(
        self,
        node: Named | str | None = None,
        cascade: bool = False,
        dry_run: bool = False,
        *,
        by: str | None = None,
        upgrade: bool = False,
    ) -> list[Run]:
        """Rerun a node and its descendants, or the whole run. Return the runs affected, this one first.

        The others become stale, or with `cascade` are rerun as well, in order. With `upgrade`, every run that is rerun
        first moves to the deployed graph.
        """
        name, engine = None if node is None else get_name(node), self._runtime.get_started_engine()
        affected = repair.rerun(
            engine, self.flow, self.key, name, resolve_actor(by), cascade=cascade, dry_run=dry_run, upgrade=upgrade
        )
        return [Run(self._runtime, flow, key) for flow, key in affected]

    def upgrade(self, *, dry_run: bool = False, by: str | None = None) -> list[str]:
        """Move an unfinished run to the deployed graph. Return the nodes that are new or start again.

        A node keeps its result if its inputs are unchanged.
        """
        engine = self._runtime.get_started_engine()
        return repair.upgrade_run(engine, self.flow, self.key, resolve_actor(by), dry_run=dry_run)

    def mark_stale(self, node: Named | str, reason: str, *, by: str | None = None) -> None:
        """Record that data which a succeeded node read has changed. The runs that used its result become stale too."""
        if not (isinstance(reason, str) and reason.strip()):
            raise InvalidInput(f"reason must be a text that says what changed; got {reason!r:.80}.")
        engine = self._runtime.get_started_engine()
        repair.mark_stale(engine, self.flow, self.key, get_name(node), reason, resolve_actor(by))

    def accept(self, cascade: bool = False, *, by: str | None = None) -> list[Run]:
        """Keep a stale run's results as they are. Return the runs that are no longer stale.

        `cascade` also accepts those that are stale only because this one was.
        """
        accepted = repair.accept(
            self._runtime.get_started_engine(), self.flow, self.key, resolve_actor(by), cascade=cascade
        )
        return [Run(self._runtime, flow, key) for flow, key in accepted]

    def cancel(self, *, by: str | None = None) -> bool:
        """End the run and stop its running nodes. False if it had ended already."""
        return repair.cancel(self._runtime.engine, self._get_row().id, resolve_actor(by))

    def mark(
        self,
        node: Named | str,
        state: Literal["succeeded", "skipped", "failed"] | NodeState,
        result: Any = None,
        *,
        by: str | None = None,
    ) -> None:
        """End a node manually. Its successors continue from that state."""
        repair.mark(
            self._runtime.get_started_engine(),
            self.flow,
            self.key,
            get_name(node),
            str(state),
            result,
            resolve_actor(by),
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and (self.flow, self.key) == (other.flow, other.key)

    def __hash__(self) -> int:
        return hash((self.flow, self.key))

    def __str__(self) -> str:
        return f"{self.flow}/{self.key}"

    def __repr__(self) -> str:
        return f"<Run {self}>"

    def _on_missing_result(self, node: str) -> None:
        """Called before refusing to read a node that has not ended."""

    def _get_row(self) -> RunRow:
        return get_run(self._runtime.engine, self.flow, self.key)

    def _get_unpruned_row(self) -> RunRow:
        row = self._get_row()
        if row.pruned:
            raise InvalidState(f"Run {self} was pruned: only its state is kept. Raise keep= to keep results longer.")
        return row

    def _get_spec(self, row: RunRow) -> FlowSpec:
        return self._runtime.engine.catalog.get_spec(self.flow, row.definition)

    def _get_inputs(self) -> RunInputs:
        return self._runtime.engine.inspection.get_inputs([self._get_row().id]).one
