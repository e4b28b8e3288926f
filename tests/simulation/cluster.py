"""Simulated workers. Each has its own engine, and runs the real TaskExecutor, LeaseManager and Sweeper."""

import itertools
from contextlib import suppress
from functools import partial
from random import Random

from celeryflow import Unavailable
from celeryflow.domain.config import WorkerProfile
from celeryflow.engine.execution.claim import ClaimRequest
from celeryflow.engine.execution.executor import TaskExecutor
from celeryflow.engine.maintenance import queue_monitor
from celeryflow.engine.maintenance.leases import LeaseManager
from celeryflow.engine.maintenance.sweeper import Sweeper
from tests.simulation.event_loop import EventLoop, ThreadKilled
from tests.simulation.ports import Broker, Probe, Timers

LEASE_SECONDS = 4.0
_HEARTBEAT_INTERVAL_SECONDS = 0.8
_MIN_SWEEP_INTERVAL_SECONDS = 0.6


class Cluster:
    def __init__(self, flows, database, random, faults, *, has_sweepers=True):
        self.random, self.faults, self.database, self.has_sweepers = random, faults, database, has_sweepers
        self._runtime = flows.runtime
        self.loop = EventLoop()
        self.broker, self.timers = Broker(self), Timers(self.loop)
        self.workers = []
        self.on_commit = self.on_replica_lag = lambda: None
        self._worker_numbers = itertools.count(1)
        database.attach_cluster(self)

    def create_engine(self):
        engine = self._runtime.build_engine(self.database, self.broker, self.broker.locks, self.loop, self.timers)
        engine.random = Random(self.random.random())
        return engine

    def add_worker(self, slot_count, cpu_count, name=None):
        number = next(self._worker_numbers)
        self.workers.append(Worker(self, name or f"w{number}", number, slot_count, cpu_count))

    def add_latency(self):
        self.loop.sleep_unless_locking(self.random.random() * (0.03 if self.random.random() < 0.03 else 0.001))

    def inject_fault(self, point, error_type=Unavailable):
        """Inject the fault that `faults` chooses for `point`, if it chooses one."""
        if (thread := self.loop.current_thread) is None:
            return
        thread.raise_if_killed()
        worker = thread.worker
        is_periodic = worker is not None and thread not in worker.tasks
        if (fault := self.faults.draw_fault(point, is_periodic)) is None:
            return
        self.loop.trace(f"FAULT {point}: {fault}")
        if fault == "error":
            raise error_type("The simulation closed the connection.")
        if fault == "flush broker":
            self.broker.flush()
        elif fault == "lose later commits":
            self.on_replica_lag()
        elif fault == "freeze worker":
            if worker:
                worker.freeze(LEASE_SECONDS * self.random.choice([0.3, 1.6, 2, 3]))
        else:
            if worker and (is_periodic or fault == "kill worker"):
                worker.kill()
            thread.is_killed = True
            raise ThreadKilled

    def deliver_messages(self):
        for message in sorted(self.broker.queue, key=lambda message: message.priority_rank):
            if consumers := [each for each in self.workers if each.can_receive and message.worker in (None, each.name)]:
                self.broker.queue.remove(message)
                self.random.choice(consumers).receive_message(message)

    def replace_worker(self, killed):
        self.workers.remove(killed)
        add_worker = partial(
            self.add_worker, killed.slot_count, killed.cpu_count, self.random.choice([killed.name, None])
        )
        self.loop.call_later(self.random.choice([0.1, 2, 6]), add_worker)


class Worker:
    def __init__(self, cluster, name, number, slot_count, cpu_count):
        self._cluster, self._loop = cluster, cluster.loop
        self.name, self.id, self.slot_count, self.cpu_count = name, f"{name}#{number}", slot_count, cpu_count
        self.frozen_until = 0.0
        self.tasks = {}  # the dispatch id, by thread
        self._engine = cluster.create_engine()
        self._leases = LeaseManager(self._engine, self.id, name)
        self._background_threads = [self._loop.spawn(f"{self.id} heartbeat", self._send_heartbeats, self)]
        if cluster.has_sweepers:
            sweeper = self._loop.spawn(f"{self.id} sweeper", self._run_sweeper, self, delay=cluster.random.random())
            self._background_threads.append(sweeper)

    @property
    def can_receive(self):
        return len(self.tasks) < self.slot_count and self.frozen_until <= self._loop.now()

    def receive_message(self, message):
        is_probe = isinstance(message, Probe)
        name = f"{self.id} {'probe' if is_probe else f'{message.key}/{message.node}.{message.lane}'}"
        thread = self._loop.spawn(name, partial(self._run_task, message), self)
        self.tasks[thread] = None if is_probe else message.dispatch_id

    def freeze(self, seconds):
        self.frozen_until = self._loop.now() + seconds
        for thread in self.tasks:
            thread.may_have_lost_slot = True

    def kill(self):
        for thread in (*self._background_threads, *self.tasks):
            thread.is_killed = True
        self._cluster.replace_worker(self)

    def _run_task(self, message):
        try:
            with suppress(Unavailable):
                if isinstance(message, Probe):
                    queue_monitor.handle_probe(self._engine, *message[:4])
                    return
                request = ClaimRequest(
                    message.flow, message.node, message.run_id, message.lane, message.dispatch_id, self.id
                )
                executor = TaskExecutor(self._engine, request)
                outcome = executor.execute()
                self._loop.trace(f"outcome: {outcome and outcome.kind}")
                if executor.has_ended_chord_member:
                    self._cluster.broker.complete_chord_member(message)
        finally:
            del self.tasks[self._loop.current_thread]
            self._loop.call_later(0, self._cluster.deliver_messages)

    def _send_heartbeats(self):
        definitions = {code.spec.name: code.spec.digest for code in self._engine.catalog.list_codes()}
        profile = WorkerProfile(["celery"], self.slot_count, resources={"cpu": self.cpu_count}, definitions=definitions)
        while True:
            try:
                self._leases.send_heartbeat(
                    profile, busy_slot_count=len(self.tasks), load=0, memory=0, last_active_at=self._loop.now()
                )
                # Like a thread pool, this worker cannot stop the revoked attempts that the check returns.
                self._leases.check_attempts(lambda: set(self.tasks.values()))
            except Unavailable:
                self._leases.record_disconnect()
                self._loop.sleep(0.05)
                continue
            self._cluster.deliver_messages()
            self._loop.sleep(_HEARTBEAT_INTERVAL_SECONDS)

    def _run_sweeper(self):
        sweeper = Sweeper(self._engine, self.id, lambda: self._leases.may_expire_leases)
        while True:
            self._loop.sleep(max(sweeper.sweep(), _MIN_SWEEP_INTERVAL_SECONDS))
