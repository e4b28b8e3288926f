"""Engines that run the same four workloads. No node does more than add one to the sum of its inputs.

chain     `length` nodes in a line, starting from 0
diamond   four nodes: a top, a left and a right below it, and a bottom that joins them; the nth diamond starts from n
shards    one shard for each item of `range(count)`, and a merge that sums them
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Protocol, Self

if TYPE_CHECKING:  # the flows import this module, and the time of their import is measured
    from tests.harness import Postgres, Redis

DIAMOND_NODE_COUNT = 4
TIMEOUT_SECONDS = 600


class Peer(Protocol):
    """Entering starts its workers and warms them up.

    Each workload returns the seconds from the start call until the result is available, and raises if that is wrong.
    """

    name: str

    def __init__(self, postgres: Postgres, redis: Redis) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def time_chain(self, length: int) -> float: ...
    def time_diamonds(self, count: int) -> float: ...
    def time_one_diamond(self) -> float: ...
    def time_shards(self, count: int) -> float: ...


class WrongResultError(Exception):
    """A peer finished a workload with a wrong result, so its time is invalid."""


class CheckedPeer(ABC):
    """Makes a Peer of an engine that can run the workloads, so that all are timed and checked alike."""

    name: str

    def __init__(self, postgres: Postgres, redis: Redis) -> None:
        self.postgres = postgres
        self.redis = redis

    @abstractmethod
    def set_up(self, cleanup: ExitStack) -> None:
        """Start the engine, and register its shutdown on `cleanup`."""

    @abstractmethod
    def run_chain(self, length: int) -> int: ...

    @abstractmethod
    def run_diamonds(self, count: int) -> list[int]:
        """Start them all, then collect their results in order."""

    def run_one_diamond(self) -> int:
        return self.run_diamonds(1)[0]

    @abstractmethod
    def run_shards(self, count: int) -> int: ...

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self.set_up(cleanup)
            self.time_chain(10)
            self.time_diamonds(10)
            self.time_one_diamond()
            self.time_shards(10)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def time_chain(self, length: int) -> float:
        return self._time_workload(lambda: self.run_chain(length), expected=length)

    def time_diamonds(self, count: int) -> float:
        return self._time_workload(
            lambda: self.run_diamonds(count), expected=[_compute_diamond_result(n) for n in range(count)]
        )

    def time_one_diamond(self) -> float:
        return self._time_workload(self.run_one_diamond, expected=_compute_diamond_result(0))

    def time_shards(self, count: int) -> float:
        return self._time_workload(lambda: self.run_shards(count), expected=count * (count + 1) // 2)

    def _time_workload(self, workload: Callable[[], object], *, expected: object) -> float:
        started_at = time.perf_counter()
        result = workload()
        seconds = time.perf_counter() - started_at
        if result != expected:
            raise WrongResultError(f"{self.name} returned {result!r:.200}, expected {expected!r:.200}.")
        return seconds


def _compute_diamond_result(start: int) -> int:
    side = start + 2
    return side + side + 1
