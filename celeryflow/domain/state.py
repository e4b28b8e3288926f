"""The stored state of runs, steps and shards. Times are seconds since the epoch."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from celeryflow.model.partitions import Partition
from celeryflow.model.specs import NodeSpec

UNBOUNDED_TIME = 1e18


@dataclass(slots=True)
class RunRow:
    id: int
    flow: str
    key: str
    definition: str
    sort_time: float  # the start of its period, or else its creation time
    partition_suffix: str
    backfill_id: str | None
    created_at: float
    version: int = 0  # random, and replaced by every transaction that writes the run
    state: str = "active"  # until it is succeeded, failed or cancelled
    generation: int = 1
    unfinished_node_count: int = 0
    in_progress_step_count: int = 0  # steps that are neither pending nor ended
    unmet_condition_count: int = 0  # conditions of the whole run
    notification_count: int = 0
    has_started: bool = False  # maintained only for catchup="latest"
    stale: bool = False
    deadline_missed: bool = False
    pruned: bool = False
    error: str | None = None
    deadline: float | None = None
    ended_at: float | None = None
    error_signature: str | None = None  # the node of `error`, and that error's signature

    @property
    def period_key(self) -> str:
        return self.key.removesuffix(self.partition_suffix)


def format_supersession(newer_key: str) -> str:
    return f'Superseded by {newer_key}, since the flow has catchup="latest".'


@dataclass(frozen=True)
class StartArguments:
    """The arguments of start() from which a rerun resolves the run's needs again."""

    partition: Partition = field(default_factory=dict)
    needs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    given_params: Sequence[str] = ()
    waits_until_due: bool = False  # it was started before its period had closed

    def to_json(self) -> str | None:
        return json.dumps(vars(self)) if any(vars(self).values()) else None

    @classmethod
    def from_json(cls, text: str | None) -> StartArguments:
        return cls(**json.loads(text or "{}"))


class StepState(StrEnum):
    PENDING = "pending"  # has unresolved incoming edges
    WAITING = "waiting"  # has unmet conditions
    RETRYING = "retrying"
    PARKED = "parked"  # ready, but not admitted yet
    QUEUED = "queued"
    RUNNING = "running"
    SHARDING = "sharding"  # a split node whose lanes have not all ended
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"
    UPSTREAM_FAILED = "upstream_failed"
    CANCELLED = "cancelled"


IN_FLIGHT = frozenset({StepState.QUEUED, StepState.RUNNING})
IN_PROGRESS = IN_FLIGHT | {StepState.WAITING, StepState.RETRYING, StepState.PARKED, StepState.SHARDING}


class StepKind(StrEnum):
    NODE = "node"
    SPLIT = "split"
    LANE = "shard"
    MERGE = "merge"


class StepKey(NamedTuple):
    """Identifies a step within its run. The lanes of a node are numbered from 1."""

    node: str
    lane: int = 0

    def get_kind(self, options: NodeSpec, *, has_split: bool = False) -> StepKind:
        if self.lane:
            return StepKind.LANE
        return StepKind.MERGE if has_split else StepKind.SPLIT if options.sharded else StepKind.NODE


class StepId(NamedTuple):
    run_id: int
    node: str
    lane: int = 0


@dataclass(slots=True)
class Step:
    """The unit that a worker claims: a node, or one lane of a node's shards."""

    run_id: int
    node: str
    lane: int
    flow: str
    state: StepState = StepState.PENDING
    generation: int = 1
    attempt: int = 1  # the number of the current or next attempt
    failure_count: int = 0
    lost_attempt_count: int = 0
    worker_crash_count: int = 0  # consecutive attempts that ended with their whole worker
    unresolved_edge_count: int = 0  # the edge counters spare a wide join from reading its edges
    satisfied_edge_count: int = 0
    blocked_edge_count: int = 0
    unmet_condition_count: int = 0
    priority_rank: int = 0  # the lowest runs first
    has_run: bool = False  # in any generation
    shard_count: int | None = None  # set when the split ends
    chord_id: str | None = None
    site: str | None = None
    queue: str | None = None
    admission_key: str | None = None
    assigned_worker: str | None = None
    dispatch_id: str | None = None  # identifies the only message that may claim the step
    token: str | None = None  # identifies the only attempt that may complete the step
    worker: str | None = None
    host_dispatch_id: str | None = None  # of the Celery task in which the attempt runs
    state_entered_at: float | None = None  # when it began to wait, or was parked or queued
    sent_at: float | None = None
    started_at: float | None = None
    ended_at: float | None = None
    lease_expires_at: float | None = None
    deadline: float | None = None
    wait_state: str | None = None  # JSON: the progress of each wait in the node's body
    error: str | None = None
    lane_times: str | None = None  # a LaneTimes as JSON

    @property
    def key(self) -> StepKey:
        return StepKey(self.node, self.lane)

    @property
    def id(self) -> StepId:
        return StepId(self.run_id, self.node, self.lane)

    @property
    def is_lane(self) -> bool:
        return self.lane > 0

    @property
    def has_started(self) -> bool:
        """Whether the step has had an attempt, or a marked success, in this generation."""
        return self.started_at is not None or self.attempt > 1 or self.state == StepState.SUCCEEDED

    def get_kind(self, options: NodeSpec) -> StepKind:
        return self.key.get_kind(options, has_split=self.shard_count is not None)


class LaneTimes(NamedTuple):
    """A lane's totals. They are stored in its step, so that a time slice needs no history record."""

    created_at: float
    first_started_at: float | None = None
    queued_seconds: float = 0.0
    running_seconds: float = 0.0

    @classmethod
    def measure(cls, lane: Step, now: float) -> LaneTimes:
        """Return the stored totals plus the lane's current interval, up to `now`."""
        entered_at = lane.state_entered_at or now
        times = cls(*json.loads(lane.lane_times)) if lane.lane_times else cls(entered_at)
        if lane.state not in IN_FLIGHT:
            return times
        started_at = lane.started_at if lane.state == StepState.RUNNING else None
        return cls(
            times.created_at,
            times.first_started_at or started_at,
            times.queued_seconds + max(0, (started_at or now) - entered_at),
            times.running_seconds + max(0, now - (started_at or now)),
        )


@dataclass(slots=True)
class Shard:
    number: int
    attempt: int
    failure_count: int
    lost_attempt_count: int
    item: str = ""


@dataclass(slots=True)
class HistoryRecord:
    run_id: int  # 0 for an action on a flow or on all flows
    flow: str
    kind: str  # attempt, wait or action; or interval, which only the dashboard's timeline reads
    what: str  # the attempt's outcome, the kind of wait, or the action
    at: float
    until: float | None = None
    node: str | None = None
    shard: int | None = None
    generation: int | None = None
    attempt: int | None = None
    detail: str | None = None
    traceback: str | None = None
    actor: str | None = None  # the operator or the worker
    task_id: str | None = None


get_run_values = attrgetter(*(each.name for each in fields(RunRow)))
get_step_values = attrgetter(*(each.name for each in fields(Step)))
