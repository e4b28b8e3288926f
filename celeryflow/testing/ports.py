"""The simulation's ports: a manual clock, an in-memory priority queue, and timers that never fire."""

import heapq
import itertools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from celeryflow.engine.core.ports import Message


@dataclass
class ManualClock:
    seconds: float

    def now(self) -> float:
        return self.seconds


class NoTimers:
    def call_if_slower(self, seconds: float, callback: Callable[[], None]) -> AbstractContextManager[object]:
        return nullcontext()


class HeapDispatcher:
    connected = True
    is_single_process = True

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Message]] = []
        self._sequence = itertools.count()
        self._unfinished_lanes: dict[str, set[int]] = {}

    def send(self, messages: Sequence[Message]) -> None:
        for message in messages:
            heapq.heappush(self._heap, (message.priority_rank, next(self._sequence), message))

    def send_chord(self, merge: Message, size: int, lanes: Sequence[Message]) -> None:
        self._unfinished_lanes[merge.dispatch_id] = set(range(1, size + 1))
        self.send(lanes)

    def send_probe(self, flow: str, queue: str, priority_rank: int, sent_at: float) -> None:
        """No message is ever lost here."""

    def is_ending_process(self) -> bool:
        return False

    def pop_message(self) -> Message | None:
        return heapq.heappop(self._heap)[2] if self._heap else None

    def end_chord_member(self, lane: Message) -> None:
        if lane.merge and (unfinished := self._unfinished_lanes.get(lane.merge.dispatch_id)):
            unfinished.discard(lane.lane)
            if not unfinished:
                del self._unfinished_lanes[lane.merge.dispatch_id]
                self.send([lane.merge])
