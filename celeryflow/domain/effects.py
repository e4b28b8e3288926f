"""What a transition requires besides new run and step rows. `UnitOfWork` carries each effect out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from celeryflow.domain.conditions import Condition, Dependency
from celeryflow.domain.state import HistoryRecord, Step, StepKey
from celeryflow.states import EdgeState


class Effect:
    __slots__ = ()


@dataclass(slots=True)
class SendMessage(Effect):
    step: StepKey
    dispatch_id: str


@dataclass(slots=True)
class StartChord(Effect):
    lane: Step  # any of its lanes
    lane_count: int


@dataclass(frozen=True, slots=True)
class RequestAdmission(Effect):
    """Admit the parked steps of `flow`, and those under `limit`. The defaults select all parked steps."""

    flow: str | None = None
    limit: str | None = None
    affects_all_limits: bool = True


@dataclass(slots=True)
class EmitEvent(Effect):
    name: str
    flow: str
    details: Mapping[str, object]


@dataclass(slots=True)
class WakeDependants(Effect):
    """Check the conditions of other runs on `nodes`, or with None all their conditions on this run."""

    nodes: Collection[str] | None = None


@dataclass(slots=True)
class CheckDependencies(Effect):
    """Check this run's unmet conditions on other runs, which may have ended already."""


@dataclass(slots=True)
class SupersedeOlderRuns(Effect):
    """Cancel the older runs of this partition that have not started."""


@dataclass(slots=True)
class SetEdge(Effect):
    source: str
    target: str
    state: EdgeState


@dataclass(slots=True)
class SetResult(Effect):
    node: str
    result: str | None


@dataclass(slots=True)
class RecordHistory(Effect):
    record: HistoryRecord


@dataclass(slots=True)
class AddCondition(Effect):
    condition: Condition


@dataclass(slots=True)
class UpdateCondition(Effect):
    dependency: Dependency


@dataclass(slots=True)
class DeleteCondition(Effect):
    id: int


@dataclass(slots=True)
class DeleteNodeConditions(Effect):
    nodes: Collection[str | None]  # None stands for the whole run
    include_met: bool = False


@dataclass(slots=True)
class DiscardNotifications(Effect):
    names: Collection[str]


@dataclass(slots=True)
class ResetShards(Effect):
    node: str
    keep_succeeded: bool


@dataclass(slots=True)
class RevokeAttempt(Effect):
    """The attempt may still be executing, so it keeps its slot until its worker has stopped it."""

    step: Step


@dataclass(slots=True)
class ReleaseRunSlot(Effect):
    """Free the run's slot under max_active_runs, unless a step that was not loaded still uses it."""


@dataclass(slots=True)
class ClearAlerts(Effect):
    """Let the causes that made this run late raise an alert again."""
