"""The events of a repair: nodes return to pending, and the runs that used their results wait again or become stale."""

from collections.abc import Collection, Mapping, Sequence
from copy import replace
from typing import NamedTuple

from celeryflow.domain import transitions
from celeryflow.domain.completion import create_lanes
from celeryflow.domain.conditions import (
    ChangedInput,
    Condition,
    Dependency,
    NewestRun,
    Notification,
    OperatorApproval,
    PreviousRead,
    UnsatisfiableNeed,
    UpstreamRerun,
)
from celeryflow.domain.effects import (
    CheckDependencies,
    DeleteCondition,
    DeleteNodeConditions,
    DiscardNotifications,
    ResetShards,
    SetEdge,
    SetResult,
    UpdateCondition,
    WakeDependants,
)
from celeryflow.domain.error_signatures import compute_error_signature
from celeryflow.domain.lifecycle import DependenciesAdded
from celeryflow.domain.snapshot import RunDraft
from celeryflow.domain.state import Step, StepKey, StepState
from celeryflow.model.names import ANY_KEY
from celeryflow.states import ENDED_STATES, EdgeState

_NOT_EXECUTING = (StepState.WAITING, StepState.RETRYING, StepState.QUEUED, StepState.PARKED)


class NodesReset(NamedTuple):
    """Make `names`, which includes all their descendants, pending again. `NodesRestarted` follows."""

    names: Collection[str]
    is_rerun: bool  # starts a new generation even for nodes that have recorded nothing
    approved: Collection[str]  # nodes with rerun="manual" that need not wait for an operator
    resumed: Collection[str]  # splits that keep their succeeded shards
    restarted: Collection[str | None]  # the nodes whose conditions `dependencies` replaces; None is the whole run
    dependencies: Sequence[Condition | UnsatisfiableNeed]
    conditions: Sequence[Condition]  # all that the run has now
    edges: Sequence[tuple[str, str, EdgeState]]

    def apply(self, draft: RunDraft) -> None:
        run, nodes = draft.run, draft.get_nodes(draft.spec.nodes)
        selected = [step for step in nodes if step.node in self.names]
        run.generation += any(map(self._starts_generation, selected))
        if self.is_rerun:
            names = {
                each.name for each in self.conditions if isinstance(each, Notification) and each.node in self.names
            }
            draft.effects.append(DiscardNotifications(names))
        for step in selected:
            self._reset_node(draft, step)
        for source, target, state in self.edges:
            if target in self.names and source not in self.names:
                transitions.count_edge(draft.get_step(StepKey(target)), state)
        unsuccessful = [step for step in nodes if step.node not in self.names and step.state in ("failed", "cancelled")]
        first = min(unsuccessful, key=lambda step: (step.state != StepState.FAILED, step.ended_at), default=None)
        run.state, run.ended_at = "active", None
        error = f"{first.node}: {first.error or 'cancelled'}" if first else None
        if error != run.error:
            run.error = error
            run.error_signature = f"{first.node}: {compute_error_signature(first.error or '')}" if first else None
        self._replace_conditions(draft)
        for step in selected:
            if step.has_run and step.node not in self.approved and draft.snapshot.options[step.node].rerun == "manual":
                transitions.add_condition(draft, OperatorApproval(step=step.key))

    def _starts_generation(self, step: Step) -> bool:
        """Work that was recorded is only ever repeated in a new generation."""
        discards_shards = step.shard_count is not None and step.node not in self.resumed
        return self.is_rerun or step.state == StepState.SUCCEEDED or discards_shards

    def _reset_node(self, draft: RunDraft, step: Step) -> None:
        run, node, is_resumed = draft.run, step.node, step.node in self.resumed
        if step.state == StepState.SUCCEEDED and step.started_at:
            transitions.record_attempt(draft, step, "succeeded")
        transitions.abort_step(draft, step)
        run.unfinished_node_count += step.state in ENDED_STATES
        if draft.spec.nodes[node].sharded:
            draft.replace_lanes(node, [])
            draft.effects.append(ResetShards(node, keep_succeeded=is_resumed))
        pending = Step(run.id, node, 0, run.flow, generation=run.generation, has_run=step.has_run)
        pending.unresolved_edge_count = len(draft.spec.incoming[node])
        pending.shard_count = step.shard_count if is_resumed else None
        if not self._starts_generation(step):
            pending.generation, pending.attempt = step.generation, step.attempt + (step.started_at is not None)
        draft.replace_step(pending)
        if draft.snapshot.options[node].rerun != "manual":  # otherwise an operator may choose to keep the result
            draft.effects.append(SetResult(node, None))
        draft.effects += (SetEdge(node, child, EdgeState.UNCHECKED) for child in draft.spec.children[node])

    def _replace_conditions(self, draft: RunDraft) -> None:
        run = draft.run
        replaced = [each for each in self.conditions if each.node in self.restarted]
        kept_stale = [each for each in self.conditions if each.node not in self.restarted and each.is_stale]
        still_stale = {each.id: each for each in kept_stale if isinstance(each, Dependency)}
        draft.effects.append(DeleteNodeConditions(self.restarted, include_met=True))
        if None in self.restarted:  # with catchup="latest", a newer run can supersede it again
            run.unmet_condition_count, run.has_started = 0, False
        if run.stale and not kept_stale:  # for the dependants of nodes that are not reset
            draft.effects.append(WakeDependants())
        run.stale = bool(kept_stale)
        # A rerun must not fall back to an older run than the newest that it has already used.
        starts = {_identify_window(each): each.start for each in replaced if isinstance(each, NewestRun)}
        added = [
            replace(each, start=starts.get(_identify_window(each), each.start)) if isinstance(each, NewestRun) else each
            for each in self.dependencies
        ]
        for each in replaced:
            if isinstance(each, PreviousRead) and (each.is_stale or not each.is_met):  # it will be read again
                added.append(replace(each, is_met=False, is_stale=False))
            elif isinstance(each, Notification) and each.is_met and not self.is_rerun:
                added.append(each)
        DependenciesAdded(added).apply(draft)
        blocked: dict[object, set[str]] = {}
        for each in still_stale.values():
            _block_idle_nodes(draft, each, self.restarted, blocked.setdefault(each.upstream[:3], set()))
        if still_stale:
            draft.effects.append(CheckDependencies())


class NodesRestarted(NamedTuple):
    names: Collection[str]
    pending_shard_counts: Mapping[str, Mapping[str, int]]  # for each resumed split, by site

    def apply(self, draft: RunDraft) -> None:
        for step in draft.get_nodes(name for name in draft.spec.nodes if name in self.names):
            if step.state != StepState.PENDING or step.unresolved_edge_count:
                continue
            if step.shard_count is None or step.unmet_condition_count or draft.run.unmet_condition_count:
                transitions.evaluate_join(draft, step)
            else:
                create_lanes(draft, step, self.pending_shard_counts[step.node])


class NodesDiscarded(NamedTuple):
    """Stop these nodes and delete their shards and conditions, before the run's graph is replaced."""

    names: Collection[str]

    def apply(self, draft: RunDraft) -> None:
        for step in draft.get_nodes(self.names):
            transitions.abort_step(draft, step)
            if draft.spec.nodes[step.node].sharded:
                draft.replace_lanes(step.node, [])
                draft.effects.append(ResetShards(step.node, keep_succeeded=False))
            if step.state not in ENDED_STATES:
                step.state = StepState.CANCELLED
        draft.effects.append(DeleteNodeConditions(self.names, include_met=True))


class NodeMarked(NamedTuple):
    node: str
    state: StepState
    result: str | None
    selected_targets: Collection[str]
    actor: str
    min_attempt: int = 1

    def apply(self, draft: RunDraft) -> None:
        step = draft.get_step(StepKey(self.node))
        step.attempt = max(step.attempt, self.min_attempt)
        transitions.abort_step(draft, step)
        draft.record_history("action", "mark", step, actor=self.actor, detail=self.state.value)
        step.attempt, step.started_at = step.attempt + (step.started_at is not None), None
        step.has_run = step.has_run or self.state == StepState.SUCCEEDED
        draft.effects.append(SetResult(self.node, self.result))
        error = f"Marked failed by {self.actor}." if self.state == StepState.FAILED else None
        transitions.end_node(draft, step, self.state, error=error, selected_targets=self.selected_targets)


class UsedDependencyInvalidated(NamedTuple):
    """The run becomes stale, because a node has started with an upstream result that is being discarded."""

    dependency: Dependency
    blocked_nodes: Collection[str]  # those that already wait for this upstream

    def apply(self, draft: RunDraft) -> None:
        draft.effects.append(UpdateCondition(replace(self.dependency, is_stale=True)))
        draft.run.stale = True
        if draft.run.state == "active":
            _block_idle_nodes(draft, self.dependency, draft.spec.nodes, set(self.blocked_nodes))


class InputChanged(NamedTuple):
    """The run is stale until `node` is rerun, or the run is accepted."""

    node: str
    reason: str

    def apply(self, draft: RunDraft) -> None:
        transitions.add_condition(draft, ChangedInput(self.reason, step=StepKey(self.node), is_met=True, is_stale=True))
        draft.run.stale = True


class UnusedDependencyInvalidated(NamedTuple):
    """No node behind the dependency has started, so it simply becomes unmet again."""

    dependency: Dependency

    def apply(self, draft: RunDraft) -> None:
        dependency = replace(self.dependency, is_met=False)
        steps = draft.get_nodes([dependency.node] if dependency.node else draft.spec.nodes)
        if all(step.state in ENDED_STATES for step in steps):
            draft.effects.append(DeleteCondition(dependency.id))
            draft.run.unmet_condition_count += not dependency.step  # which makes a retry wait again
            return
        if isinstance(dependency, NewestRun):
            dependency.upstream_key = ANY_KEY
        draft.effects.append(UpdateCondition(dependency))
        (steps[0] if dependency.step else draft.run).unmet_condition_count += 1
        for step in steps:
            _dequeue_step(draft, step)


def _block_idle_nodes(draft: RunDraft, stale: Dependency, among: Collection[str | None], blocked: set[str]) -> None:
    """Make the nodes behind a stale dependency that are not executing wait until its upstream has succeeded again."""
    behind = draft.spec.get_with_descendants([stale.node]) if stale.node else draft.spec.nodes
    for step in draft.get_nodes(name for name in among if name and name in behind and name not in blocked):
        # A resumed split continues with the items that it has.
        if step.state in _NOT_EXECUTING or (step.state == StepState.PENDING and step.shard_count is None):
            blocked.add(step.node)
            _dequeue_step(draft, step)
            transitions.add_condition(draft, UpstreamRerun(*stale.upstream, step=step.key))


def _dequeue_step(draft: RunDraft, step: Step) -> None:
    if step.state in (StepState.QUEUED, StepState.PARKED):
        transitions.record_interval(draft, step)
        transitions.release_claim(step)
        step.state, step.state_entered_at = StepState.WAITING, draft.now


def _identify_window(newest: NewestRun) -> tuple[object, ...]:
    return newest.step, newest.upstream_flow, newest.upstream_node, newest.end, newest.suffix
