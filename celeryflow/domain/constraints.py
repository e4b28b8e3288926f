"""Limits, queue caps and resources: which parked steps may be admitted.

Parked steps with equal admission keys form a wait queue, ordered by priority and then by age. Flows share wait queues,
so admission reads few of them. A flow has its own only while it is paused, or for runs that wait for a run slot.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from celeryflow.domain.config import RuntimeConfig
from celeryflow.domain.placement import ResourceAllocator
from celeryflow.domain.state import StepKey, StepKind
from celeryflow.model.resources import Amounts
from celeryflow.model.specs import NodeSpec

SHARED = ""
# The cap that applies to a backfill's runs on a queue which has no cap of its own.
BACKFILL_CAP = 200


class AdmissionKey(NamedTuple):
    """Stored as a JSON array. `flow` and `limit` come first, so that an index range selects by either."""

    flow: str  # or SHARED
    limit: str | None
    queue: str
    site: str | None = None
    resources: Amounts = ()
    max_active_runs: int | None = None
    is_backfill: bool = False
    app_label: str = ""  # separates requests for resources that different workers would serve
    lost_slot_race: bool = False  # its claim found the limit full

    def to_shared(self) -> AdmissionKey:
        """A run that holds one of few run slots is exempt from BACKFILL_CAP, or it would block live runs."""
        has_few_slots = self.max_active_runs is not None and self.max_active_runs <= BACKFILL_CAP
        return self._replace(flow=SHARED, max_active_runs=None, is_backfill=self.is_backfill and not has_few_slots)


class KeyRange(NamedTuple):
    """Exclusive bounds on encoded admission keys."""

    lower: str
    upper: str


@lru_cache(maxsize=4096)
def encode_admission_key(key: tuple[object, ...]) -> str:
    return json.dumps(key, separators=(",", ":"))


@lru_cache(maxsize=4096)
def decode_admission_key(text: str) -> AdmissionKey:
    key = AdmissionKey(*json.loads(text))
    return key._replace(resources=tuple((name, amount) for name, amount in key.resources))


def get_key_range(*leading_fields: str | None) -> KeyRange:
    """Return the range of the keys that start with a flow, or with a flow and a limit."""
    prefix = encode_admission_key(leading_fields)[:-1] + ","
    return KeyRange(prefix, prefix + "~")


UNSHARED_KEYS = KeyRange(get_key_range(SHARED).upper, "~")


def needs_slot(step: StepKey, options: NodeSpec) -> bool:
    """A sharded node's limit and resources apply to its lanes, not to its split or merge."""
    return bool(options.limit or options.resources) and step.get_kind(options) != StepKind.SPLIT


def describe_unknown_limit(name: str) -> str:
    return f"The limit {name!r} was never set. Set it with flows.set_limit({name!r}, 4) or `celeryflow limit set`."


class Grant(NamedTuple):
    queue: str
    worker: str | None = None


@dataclass
class InFlightCounts:
    running: int = 0
    queued: Counter[int] = field(default_factory=Counter)  # by priority rank


class Capacity:
    """The capacity that is available in one round of admission. Each grant reduces it."""

    def __init__(self, config: RuntimeConfig) -> None:
        self._config = config
        self.allocator: ResourceAllocator | None = None  # None if no step is to be assigned to a worker
        self.in_flight: defaultdict[str, InFlightCounts] = defaultdict(InFlightCounts)  # by queue
        self._running: Counter[str] = Counter()  # by limit
        self._queued: defaultdict[str, Counter[tuple[int, str | None]]] = defaultdict(Counter)

    def add_running(self, key: AdmissionKey, worker: str | None, count: int) -> None:
        if key.limit:
            self._running[key.limit] += count
        if worker and self.allocator:
            self.allocator.allocate(worker, key.resources, count)

    def add_queued(self, key: AdmissionKey, worker: str | None, count: int, rank: int, slow_queue: str | None) -> None:
        """A queued step reserves its limit's slot against all steps but those of a lower `rank`.

        Once it is delayed in a `slow_queue`, it reserves the slot only against steps for that same queue.
        """
        if key.limit:
            self._queued[key.limit][rank, slow_queue] += count
        if worker and self.allocator:
            self.allocator.allocate(worker, key.resources, count)

    def get_cap(self, key: AdmissionKey) -> int | None:
        return self._config.caps.get(key.queue, BACKFILL_CAP if key.is_backfill else None)

    def get_available_count(self, key: AdmissionKey, rank: float, max_count: int = 1) -> int:
        """Return how many steps of this priority rank the limit and the cap allow, up to `max_count`."""
        queue, count = self._config.resolve_queue(key.queue, key.site), max_count
        if key.limit:
            queued = self._queued[key.limit].items()
            reserved = sum(n for (other_rank, slow), n in queued if other_rank <= rank and slow in (None, queue))
            count = min(count, self._config.limits.get(key.limit, 0) - self._running[key.limit] - reserved)
        if (cap := self.get_cap(key)) is not None:
            in_flight = self.in_flight[queue]
            used = in_flight.queued.total() + in_flight.running
            if in_flight.queued.total() > cap and not key.is_backfill:
                # The backlog predates the cap. Steps of a higher priority do not wait for it to drain.
                used = sum(n for other_rank, n in in_flight.queued.items() if other_rank <= rank)
            count = min(count, cap - used)
        return max(0, count)

    def get_page_size(self, key: AdmissionKey, max_count: int) -> int:
        """Return how many steps to read from a wait queue, whose priorities are unknown. 0 if none is admissible."""
        if not self.get_available_count(key, float("-inf")):
            return 0
        if key.resources and self.allocator:
            queue = self._config.resolve_queue(key.queue, key.site)
            max_count = min(max_count, self.allocator.count_placeable(queue, key.resources))
        return min(max_count, max(1, self.get_available_count(key, float("inf"), max_count)))

    def grant_step(self, key: AdmissionKey, flow: str, rank: int) -> Grant | None:
        if not self.get_available_count(key, rank):
            return None
        queue = self._config.resolve_queue(key.queue, key.site)
        grant: Grant | None = Grant(queue)
        if key.resources and self.allocator:
            if worker := self.allocator.place_request(flow, queue, key.resources):
                grant = Grant(queue, worker)
            elif self.allocator.reserve_resources(flow, queue, key.resources):
                grant = None  # it reserves the limit's slot too, or it might never obtain both at once
            else:
                return None
        self.add_queued(key, None, 1, rank, None)
        self.in_flight[queue].queued[rank] += 1
        return grant
