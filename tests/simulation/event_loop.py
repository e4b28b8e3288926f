"""Simulated time. Threads are cooperatively scheduled greenlets, so a seed determines the order of all events."""

import heapq
import itertools
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from unittest.mock import patch

from greenlet import getcurrent, greenlet

START_TIME = 1_800_000_000.0


class ThreadKilled(BaseException):
    """Unwinds a thread that was killed. Every later call from that thread to a port raises it again."""


class SimulatedThread(greenlet):
    def __init__(self, name, target, worker=None):
        super().__init__(target)
        self.name, self.worker = name, worker
        self.is_killed = False
        self.may_have_lost_slot = False  # its worker was frozen, or the database was rolled back
        self.transaction_count = 0  # a thread that yielded while holding database locks would deadlock the others
        self.timers = []

    def raise_if_killed(self):
        if self.is_killed:
            raise ThreadKilled


class EventLoop:
    """It is also the engine's clock."""

    def __init__(self):
        self._now = START_TIME
        self._scheduled, self._sequence = [], itertools.count()
        self._main = getcurrent()
        self._threads = []
        self.trace_records = []

    def now(self):
        return self._now

    @property
    def current_thread(self):
        current = getcurrent()
        return current if isinstance(current, SimulatedThread) else None

    @property
    def has_open_transaction(self):
        return any(thread.transaction_count for thread in self._threads if thread)

    def trace(self, text):
        thread = self.current_thread
        self.trace_records.append((self._now - START_TIME, thread.name if thread else "", text))

    def call_later(self, delay, callback):
        heapq.heappush(self._scheduled, (self._now + delay, next(self._sequence), callback))

    def spawn(self, name, target, worker=None, delay=0.0):
        thread = SimulatedThread(name, target, worker)
        thread.parent = self._main
        self._threads.append(thread)
        self.call_later(delay, thread)
        return thread

    def sleep(self, seconds):
        """Yield to the other threads. Raise ThreadKilled if this one is killed."""
        thread = self.current_thread
        thread.raise_if_killed()
        self.call_later(seconds, thread)
        self._main.switch()
        thread.raise_if_killed()

    def sleep_unless_locking(self, seconds):
        if (thread := self.current_thread) and not thread.transaction_count:
            self.sleep(seconds)

    def run_for(self, seconds):
        end = self._now + seconds
        while self._scheduled and self._scheduled[0][0] <= end:
            self._now, _, item = heapq.heappop(self._scheduled)
            if not isinstance(item, SimulatedThread):
                item()
            elif item.worker and item.worker.frozen_until > self._now and not item.is_killed:
                self.call_later(item.worker.frozen_until - self._now + 0.001, item)
            else:
                _resume_thread(item)
        self._now = end

    @contextmanager
    def patch_time(self):
        """Give the engine's modules this loop's time. On exit, kill the threads that are still running."""
        modules = [module for name, module in sys.modules.items() if name.startswith("celeryflow.engine.")]
        fake = SimpleNamespace(
            monotonic=self.now, perf_counter=self.now, time=self.now, sleep=self.sleep_unless_locking
        )
        with ExitStack() as stack:
            for module in modules:
                if getattr(module, "time", None) is time:
                    stack.enter_context(patch.object(module, "time", fake))
            try:
                yield
            finally:
                for thread in filter(None, self._threads):  # a greenlet is true from its start until its end
                    thread.is_killed = True
                    _resume_thread(thread)


def _resume_thread(thread):
    with suppress(ThreadKilled):
        thread.switch()
