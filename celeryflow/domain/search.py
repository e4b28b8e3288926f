"""The filter and the result rows of a search for runs."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from celeryflow.domain.state import UNBOUNDED_TIME


@dataclass(frozen=True)
class RunFilter:
    """A run matches if it meets every condition. Lower bounds are inclusive, and upper bounds exclusive."""

    flows: tuple[str, ...]
    state: str | None = None  # a RunState, "stale", or "active" for running and waiting
    key_prefix: str | None = None
    error_substring: str | None = None
    ended_after: float | None = None
    ended_before: float | None = None
    min_sort_time: float = -UNBOUNDED_TIME
    max_sort_time: float = UNBOUNDED_TIME
    partition_suffix: str = ""  # some or all of the values, such as "/fund=A"
    backfill_id: str | None = None
    run_ids: Collection[int] | None = None


class RunPosition(NamedTuple):
    """The sort key of a search, and its cursor."""

    sort_time: float
    id: int


class FoundRun(NamedTuple):
    id: int
    flow: str
    key: str
    state: str  # a RunState
    stale: bool
    sort_time: float
    created_at: float
    ended_at: float | None
    error: str | None

    @property
    def position(self) -> RunPosition:
        return RunPosition(self.sort_time, self.id)


class BulkAction(StrEnum):
    RETRY = "retry"
    RERUN = "rerun"
    UPGRADE = "upgrade"
    CANCEL = "cancel"
    ACCEPT = "accept"
