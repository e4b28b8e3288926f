"""What a step, or a whole run, can wait for. A met condition on another run is kept as lineage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from celeryflow.domain.state import StepKey


@dataclass(slots=True, kw_only=True)
class Condition:
    kind: ClassVar[str]  # as it is stored, and as history and why() name it
    detail_field: ClassVar[str | None] = None

    id: int = 0
    run_id: int = 0
    step: StepKey | None = None  # None if the whole run waits
    due_at: float | None = None  # when a timer resumes the step
    is_met: bool = False
    is_stale: bool = False

    @property
    def node(self) -> str | None:
        return self.step.node if self.step else None

    @property
    def detail(self) -> str | None:
        return getattr(self, self.detail_field) if self.detail_field else None


@dataclass(slots=True)
class Notification(Condition):
    kind, detail_field = "notification", "name"
    name: str


@dataclass(slots=True)
class Poll(Condition):
    kind, detail_field = "poll", "description"
    description: str


@dataclass(slots=True)
class Sleep(Condition):
    kind = "sleep"


@dataclass(slots=True)
class NotDue(Condition):
    """The run was started before its period had closed."""

    kind = "not_due"


@dataclass(slots=True)
class RetryDelay(Condition):
    kind, detail_field = "retry", "error"
    error: str


@dataclass(slots=True)
class MissingCode(Condition):
    """`worker` deferred the step, because it has no code that is compatible with the run."""

    kind, detail_field = "code", "worker"
    worker: str


@dataclass(slots=True)
class OperatorApproval(Condition):
    kind = "operator"


@dataclass(slots=True)
class ChangedInput(Condition):
    """Data outside any run changed after the step had read it. It is created met and stale, and blocks nothing."""

    kind, detail_field = "input", "reason"
    reason: str


@dataclass(slots=True)
class Dependency(Condition):
    """Met when the upstream run, or its `upstream_node`, has succeeded and is not stale."""

    upstream_flow: str
    upstream_key: str
    upstream_node: str | None = None
    accepts_any_end_state: bool = False

    @property
    def detail(self) -> str:
        return f"{self.upstream_flow}/{self.upstream_key}"

    @property
    def upstream(self) -> tuple[str, str, str | None, bool]:
        return self.upstream_flow, self.upstream_key, self.upstream_node, self.accepts_any_end_state


@dataclass(slots=True)
class Need(Dependency):
    kind = "need"


@dataclass(slots=True, kw_only=True)
class NewestRun(Need):
    """The newest successful run with a sort time from `start` to `end`. `upstream_key` is ANY_KEY until it is met."""

    start: float
    end: float
    suffix: str


@dataclass(slots=True)
class PreviousRun(Dependency):
    kind = "previous"


@dataclass(slots=True)
class PreviousRead(Dependency):
    """A node read ctx.previous without waiting for it."""

    kind = "read"


@dataclass(slots=True)
class UpstreamRerun(Dependency):
    """An upstream run that this run has already used is being rerun."""

    kind = "redo"


@dataclass(slots=True, kw_only=True)
class PartitionList(Dependency):
    """Met when the partitions of the period `upstream_key` are stored. Conditions on their runs then replace it."""

    kind = "partitions"
    match: Mapping[str, Sequence[str]] | None = None  # None selects a sequential run's own partition
    optional: bool = True


@dataclass(frozen=True, slots=True)
class UnsatisfiableNeed:
    node: str | None  # None for a need of the whole flow
    error: str


STORED_TYPES = (
    *(Notification, Poll, Sleep, NotDue, RetryDelay, MissingCode, OperatorApproval, ChangedInput),
    *(Need, PreviousRun, PreviousRead, UpstreamRerun, PartitionList),
)
