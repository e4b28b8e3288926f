"""Kombu's in-memory broker, with priorities, and woken by a message rather than by polling."""

import itertools
import queue
import threading
import time
from typing import Any

from celery.exceptions import WorkerShutdown
from kombu.transport import TRANSPORT_ALIASES, memory

from celeryflow.runtime.compat import has_deliverable_message

URL = "celeryflow://"
TRANSPORT_ALIASES["celeryflow"] = f"{__name__}:Transport"

_changed = threading.Condition()
_sequence = itertools.count()


def wake_consumers() -> None:
    with _changed:
        _changed.notify_all()


class _MessageQueue(queue.PriorityQueue[Any]):
    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        super().put((item["properties"].get("priority") or 0, next(_sequence), item))
        wake_consumers()

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        return super().get(block, timeout)[2]


class Channel(memory.Channel):  # type: ignore[misc]
    queues: dict[str, _MessageQueue] = {}  # noqa: RUF012

    def _new_queue(self, queue: str, **options: object) -> None:
        self._queue_for(queue)

    def _queue_for(self, queue: str) -> _MessageQueue:
        return self.queues.get(queue) or self.queues.setdefault(queue, _MessageQueue())

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        super().basic_ack(delivery_tag, multiple)
        wake_consumers()


class Transport(memory.Transport):  # type: ignore[misc]
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        """Also returns early with nothing, so that the worker's loop can send its acknowledgements."""
        options = self.client.transport_options
        if threading.current_thread() in options["stopping_threads"]:
            options["stopping_threads"].discard(threading.current_thread())
            raise WorkerShutdown(0)
        deadline = time.monotonic() + (timeout or 1.0)
        if self._deliver_one():
            return
        with _changed:
            if not any(map(has_deliverable_message, self.channels)) and not options["has_pending_work"]():
                _changed.wait(deadline - time.monotonic())
        if not self._deliver_one():
            raise TimeoutError

    def _deliver_one(self) -> bool:
        try:
            self.cycle.get(self._deliver)
        except queue.Empty:
            return False
        return True
