"""Selecting a worker for a step that requests resources."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from celeryflow.domain.config import Worker, select_live_workers
from celeryflow.model.resources import Amounts

_EPSILON = 1e-9


@dataclass(frozen=True)
class Offer:
    """A worker that has the requested resources free."""

    worker: str
    site: str | None
    total: Mapping[str, float]
    free: Mapping[str, float]
    load: float  # measured CPU use, from 0 to 1

    def share_left(self, request: Mapping[str, float]) -> float:
        """Return the fraction of the scarcest requested resource that would remain."""
        shares = ((self.free[name] - amount) / self.total[name] for name, amount in request.items() if amount)
        return min(shares, default=1.0)


type Placement = Callable[[Mapping[str, float], Sequence[Offer]], Offer]


def least_loaded(request: Mapping[str, float], offers: Sequence[Offer]) -> Offer:
    """Spread work: choose the worker with the most free resources."""
    return max(offers, key=lambda offer: (offer.share_left(request), -offer.load))


def best_fit(request: Mapping[str, float], offers: Sequence[Offer]) -> Offer:
    """Pack work: choose the worker with the fewest free resources, which keeps others free for large requests."""
    return min(offers, key=lambda offer: (offer.share_left(request), offer.load))


def has_idle_slot(worker: Worker) -> bool:
    return worker.busy_slot_count < worker.profile.slots


class ResourceAllocator:
    """Accounts for the resources in use on each live worker."""

    def __init__(self, workers: Iterable[Worker], now: float, placement: Placement) -> None:
        by_name = {worker.name: worker for worker in select_live_workers(workers, now)}  # messages go to a name
        self.workers = {name: worker for name, worker in by_name.items() if worker.profile.has_own_queue}
        self._placement = placement
        self._used: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._step_counts: Counter[str] = Counter()
        self._unreserved: dict[tuple[str, str, Amounts], list[Worker]] = {}

    def allocate(self, worker_name: str, request: Amounts, step_count: int = 1) -> None:
        self._step_counts[worker_name] += step_count
        for name, amount in request:
            self._used[worker_name][name] += amount * step_count

    def count_placeable(self, queue: str, request: Amounts) -> int:
        """Return how many such requests could be placed or given a reservation."""
        return sum(self._count_fitting(worker, request) + 1 for worker in self.find_capable(None, queue, request))

    def find_capable(self, flow: str | None, queue: str, request: Amounts) -> list[Worker]:
        """Return the workers that could run the request if they were idle."""
        return [
            worker
            for worker in self.workers.values()
            if (flow is None or flow in worker.profile.definitions)
            and queue in worker.profile.queues
            and all(worker.profile.resources.get(name, 0) >= amount for name, amount in request)
        ]

    def find_available(self, flow: str, queue: str, request: Amounts) -> list[Worker]:
        return [worker for worker in self.find_capable(flow, queue, request) if self._count_fitting(worker, request)]

    def place_request(self, flow: str, queue: str, request: Amounts) -> str | None:
        # A request that once needed a reservation cannot fit later, since allocations only grow.
        if (flow, queue, request) in self._unreserved or not (available := self.find_available(flow, queue, request)):
            return None
        candidates = list(filter(has_idle_slot, available)) or available
        worker_name = self._placement(dict(request), list(map(self._make_offer, candidates))).worker
        self.allocate(worker_name, request)
        return worker_name

    def reserve_resources(self, flow: str, queue: str, request: Amounts) -> bool:
        """Reserve on the worker with the smallest shortfall, so that small requests cannot starve a large one.

        That worker's shortfall can then only shrink, so the next admission chooses it again.
        """
        if (flow, queue, request) not in self._unreserved:
            capable = self.find_capable(flow, queue, request)
            capable.sort(key=lambda worker: (self._compute_shortfall(worker, request), worker.name), reverse=True)
            self._unreserved[flow, queue, request] = capable
        if not (remaining := self._unreserved[flow, queue, request]):
            return False
        self.allocate(remaining.pop().name, request)
        return True

    def _get_free(self, worker: Worker, resource: str) -> float:
        return worker.profile.resources.get(resource, 0) - self._used[worker.name][resource]

    def _count_fitting(self, worker: Worker, request: Amounts) -> int:
        counts = [int(self._get_free(worker, name) / amount + _EPSILON) for name, amount in request if amount]
        return max(0, min([worker.profile.slots - self._step_counts[worker.name], *counts]))

    def _compute_shortfall(self, worker: Worker, request: Amounts) -> float:
        return max((1 - self._get_free(worker, name) / amount for name, amount in request if amount), default=0)

    def _make_offer(self, worker: Worker) -> Offer:
        free = {name: max(0, self._get_free(worker, name)) for name in worker.profile.resources}
        return Offer(worker.name, worker.profile.site, worker.profile.resources, free, worker.load)
