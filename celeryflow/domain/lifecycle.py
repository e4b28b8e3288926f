"""The events that create, resume, reschedule and cancel the work of a run."""

from collections.abc import Sequence
from copy import replace
from typing import NamedTuple

from celeryflow.domain import transitions
from celeryflow.domain.conditions import Condition, Need, PreviousRead, PreviousRun, UnsatisfiableNeed
from celeryflow.domain.effects import CheckDependencies, DeleteCondition, SupersedeOlderRuns, UpdateCondition
from celeryflow.domain.snapshot import RunDraft
from celeryflow.domain.state import StepKey, StepState, format_supersession
from celeryflow.states import ENDED_STATES


class RunCreated(NamedTuple):
    dependencies: Sequence[Condition | UnsatisfiableNeed] = ()

    def apply(self, draft: RunDraft) -> None:
        DependenciesAdded(self.dependencies).apply(draft)
        for step in draft.get_nodes(draft.spec.roots):
            if step.state == StepState.PENDING:
                transitions.evaluate_join(draft, step)


class DependenciesAdded(NamedTuple):
    dependencies: Sequence[Condition | UnsatisfiableNeed]

    def apply(self, draft: RunDraft) -> None:
        transitions.add_dependencies(draft, self.dependencies)
        if any(isinstance(each, Condition) and not each.is_met for each in self.dependencies):
            draft.effects.append(CheckDependencies())


class ConditionMet(NamedTuple):
    condition: Condition
    replacements: Sequence[Condition | UnsatisfiableNeed] = ()  # what a PartitionList expands to

    def apply(self, draft: RunDraft) -> None:
        run, condition = draft.run, self.condition
        DependenciesAdded(self.replacements).apply(draft)
        if isinstance(condition, Need | PreviousRun | PreviousRead):  # kept as lineage
            draft.effects.append(UpdateCondition(replace(condition, is_met=True)))
        else:
            draft.effects.append(DeleteCondition(condition.id))
        if condition.step:
            steps = [draft.get_step(condition.step)]
            steps[0].unmet_condition_count -= (
                steps[0].state not in ENDED_STATES
            )  # an unsatisfiable need may have ended it
        else:
            run.unmet_condition_count -= 1
            steps = [] if run.unmet_condition_count else draft.get_nodes(draft.spec.nodes)
        for step in steps:
            is_blocked = step.unmet_condition_count or run.unmet_condition_count
            if step.state in (StepState.WAITING, StepState.RETRYING) and not is_blocked:
                if not step.is_lane:
                    interval = {"at": step.state_entered_at, "until": draft.now}
                    draft.record_history("wait", condition.kind, step, detail=condition.detail, **interval)
                step.error = None
                transitions.enqueue_step(draft, step)


class ConditionRemoved(NamedTuple):
    """A condition no longer applies. It is not kept as lineage."""

    condition: Condition

    def apply(self, draft: RunDraft) -> None:
        if not self.condition.is_met:
            ConditionMet(self.condition).apply(draft)
        draft.effects.append(DeleteCondition(self.condition.id))


class ClaimRejected(NamedTuple):
    """The step's flow is paused, or the step has no slot."""

    step: StepKey

    def apply(self, draft: RunDraft) -> None:
        transitions.park_step(draft, draft.get_step(self.step))


class StepRequeued(NamedTuple):
    """The new dispatch id makes the step's previous message obsolete."""

    step: StepKey

    def apply(self, draft: RunDraft) -> None:
        step = draft.get_step(self.step)
        transitions.record_interval(draft, step)
        transitions.release_claim(step)
        transitions.enqueue_step(draft, step)


class LatestRunStarting(NamedTuple):
    """The first claim in a run with catchup="latest". `newer_key` identifies a newer run that has started."""

    newer_key: str | None

    def apply(self, draft: RunDraft) -> None:
        if self.newer_key:
            draft.run.error = format_supersession(self.newer_key)
            RunCancelled("celeryflow", "supersede", self.newer_key).apply(draft)
        else:
            draft.run.has_started = True
            draft.effects.append(SupersedeOlderRuns())


class RunCancelled(NamedTuple):
    actor: str
    action: str = "cancel"
    detail: str | None = None

    def apply(self, draft: RunDraft) -> None:
        draft.record_history("action", self.action, actor=self.actor, detail=self.detail)
        transitions.cancel_nodes(draft, draft.spec.nodes)
        transitions.end_run(draft, "cancelled")
