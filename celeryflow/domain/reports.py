"""Rows that queries return for display and diagnosis."""

from dataclasses import dataclass
from typing import NamedTuple


class RunInputs(NamedTuple):
    run_id: int
    key: str
    params: str | None
    start_arguments: str | None


class RunSummary(NamedTuple):
    key: str
    state: str  # a RunState
    stale: bool
    sort_time: float
    created_at: float
    ended_at: float | None
    error: str | None
    id: int


class RelatedRun(NamedTuple):
    flow: str
    key: str
    state: str  # a RunState, or "missing"
    stale: bool | None


class StateCount(NamedTuple):
    state: str
    run_count: int
    oldest_created_at: float | None
    late_count: int


class FlowRow(NamedTuple):
    name: str
    definition: str
    timeline: str
    scheduled_until: float | None
    alerted_until: float | None
    history: str | None
    server_epoch: int  # when the row was read


class QueueDepth(NamedTuple):
    queue: str
    step_count: int
    oldest_queued_at: float


class EventBacklog(NamedTuple):
    kind: str
    event_count: int
    oldest_payload: str


class FailureGroup(NamedTuple):
    """The failed shards of a node that have one error signature."""

    signature: str
    shard_count: int
    first_number: int


class ShardRow(NamedTuple):
    number: int
    state: str
    attempt: int
    error: str | None
    item: str
    result: str | None
    site: str


@dataclass(frozen=True, slots=True)
class LogChunk:
    """Whole lines of one attempt."""

    id: int
    node: str
    shard: int | None
    generation: int
    attempt: int
    text: str
