"""A worker's event delivery. Each handler runs in threads of its own, so one that blocks delays no other."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass

from celeryflow.engine.core.engine import Engine, log
from celeryflow.engine.maintenance import events, subscriptions
from celeryflow.engine.maintenance.events import Delivery
from celeryflow.errors import Unavailable

_POLL_SECONDS = 0.25
_BATCH_SIZE = 200
# A handler gets one event at a time, until a call takes this long. Then its next events proceed in another thread.
_SLOW_CALL_SECONDS = 1.0
_MAX_CONCURRENT_CALLS = 8
# A thread cannot be stopped, so a synchronous call that exceeds its timeout is abandoned. These bound the leak.
_MAX_THREADS_PER_HANDLER = 64
_MAX_THREADS_PER_EVENT = 3


@dataclass
class _Call:
    delivery: Delivery
    started_at: float
    is_abandoned: bool = False


class EventDispatcher:
    def __init__(self, engine: Engine, stopped: threading.Event) -> None:
        self._engine, self._stopped = engine, stopped
        self._threads: defaultdict[str, list[threading.Thread]] = defaultdict(list)  # by delivery kind
        self._calls: dict[threading.Thread, _Call] = {}
        self._synced_kinds: set[str] = set()
        self._next_sync_at = 0.0

    def sync_subscriptions(self) -> None:
        kinds = set(self._engine.handlers)
        if kinds != self._synced_kinds or time.monotonic() >= self._next_sync_at:
            subscriptions.sync_subscriptions(self._engine)
            self._synced_kinds, self._next_sync_at = kinds, time.monotonic() + subscriptions.SYNC_INTERVAL_SECONDS

    def poll(self) -> float:
        """Start the threads that due deliveries need. Return the seconds until the next poll."""
        self.sync_subscriptions()
        self._abandon_expired_calls()
        due_kinds = events.get_due_kinds(self._engine)
        event_count = events.fan_out_events(self._engine, _BATCH_SIZE) if events.UNROUTED in due_kinds else 0
        for kind in due_kinds - {events.UNROUTED}:
            if self._needs_thread(kind):
                thread = threading.Thread(target=self._deliver_due, args=[kind], name="celeryflow-handler", daemon=True)
                thread.start()
                self._threads[kind].append(thread)
        return 0.0 if event_count else _POLL_SECONDS

    def join(self, timeout: float) -> None:
        """Let the calls in progress finish. Call it after `stopped` is set."""
        deadline = time.monotonic() + timeout
        for thread in [thread for threads in list(self._threads.values()) for thread in threads]:
            thread.join(max(0, deadline - time.monotonic()))

    def _needs_thread(self, kind: str) -> bool:
        threads = self._threads[kind] = [thread for thread in self._threads[kind] if thread.is_alive()]
        calls = [self._calls.get(thread) for thread in threads]
        slow_before = time.monotonic() - _SLOW_CALL_SECONDS
        return (
            all(call and call.started_at < slow_before for call in calls)
            and sum(not call.is_abandoned for call in calls if call) < _MAX_CONCURRENT_CALLS
            and len(threads) < _MAX_THREADS_PER_HANDLER
        )

    def _abandon_expired_calls(self) -> None:
        for call in self._calls.copy().values():
            if not call.is_abandoned and time.monotonic() - call.started_at > call.delivery.handler.timeout:
                call.is_abandoned = True
                call.delivery.record_timeout()

    def _deliver_due(self, kind: str) -> None:
        thread = threading.current_thread()
        try:
            while not self._stopped.is_set() and (delivery := events.claim_delivery(self._engine, kind)):
                blocked_count = sum(call.delivery.identity == delivery.identity for call in self._calls.copy().values())
                if blocked_count >= _MAX_THREADS_PER_EVENT:
                    delivery.record_timeout()
                    continue
                call = self._calls[thread] = _Call(delivery, time.monotonic())
                error = delivery.call_handler()
                del self._calls[thread]
                if error is None:  # also after the timeout, which spares the handler a duplicate
                    delivery.record_success()
                elif not call.is_abandoned:
                    delivery.record_failure(error)
                if time.monotonic() - call.started_at > _SLOW_CALL_SECONDS:
                    return  # another thread may have taken over
        except Unavailable as error:
            log.warning("%s The event will be delivered again.", error)
