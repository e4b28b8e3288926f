"""How an attempt can end."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

from celeryflow.domain.conditions import Condition
from celeryflow.domain.state import Shard

type Outcome = Succeeded | Skipped | Failed | Lost | Suspended | Split | Yielded | Fenced
type NewShard = tuple[int, str, str]  # number, site, item


@dataclass(slots=True)
class Succeeded:
    kind: ClassVar[str] = "succeeded"
    result: str | None  # None for a split without a merge, whose results stay in its shards
    selected_targets: Collection[str] = ()  # the children whose when() predicate is true


@dataclass(slots=True)
class Skipped:
    kind: ClassVar[str] = "skipped"


@dataclass(slots=True)
class Failed:
    kind: ClassVar[str] = "failed"
    error: str
    traceback: str | None = None
    exception: BaseException | None = None
    retryable: bool = False


class LossKind(Enum):
    CHARGED = auto()  # the node may be the cause, so it counts against MAX_LOST_ATTEMPTS
    UNCHARGED = auto()
    OUTAGE = auto()  # uncharged, and retried with backoff


@dataclass(slots=True)
class Lost:
    """The infrastructure ended the attempt, so it does not count against max_retries."""

    kind: ClassVar[str] = "lost"
    error: str
    traceback: str | None = None
    loss_kind: LossKind = LossKind.CHARGED
    is_worker_crash: bool = False


@dataclass(slots=True)
class Suspended:
    kind: ClassVar[str] = "suspended"
    condition: Condition


@dataclass(slots=True)
class Split:
    kind: ClassVar[str] = "split"
    shard_counts: Mapping[str, int]  # by site
    unsaved_shards: Sequence[NewShard]


@dataclass(slots=True)
class Yielded:
    """A lane used up its time slice, or found no shard to claim."""

    kind: ClassVar[str] = "yielded"
    unsaved_outcomes: Sequence[tuple[Shard, Outcome]]


@dataclass(slots=True)
class Fenced:
    """The attempt no longer holds the step's token, so nothing is recorded."""

    kind: ClassVar[str] = "fenced"
