"""A cluster on the real engine, with no sweeper. The test delivers its messages and advances its clock."""

import threading
from collections import Counter

from celeryflow import CeleryFlow
from celeryflow.domain.config import WorkerProfile, format_site_queue
from celeryflow.engine.execution.claim import ClaimRequest
from celeryflow.engine.execution.executor import TaskExecutor
from celeryflow.engine.maintenance.leases import LeaseManager
from celeryflow.engine.maintenance.workers import remove_expired_workers
from celeryflow.model.resources import parse_resources
from celeryflow.testing import simulate
from tests.harness import wait_until


def start_runs(flow, keys):
    return flow.start_many([{"key": key} for key in keys])


class ManualCluster:
    """The node of a flow from `declare_flow` blocks until `finish_run` is called with its run key."""

    def __init__(self, database, cleanup):
        self._database, self._cleanup = database, cleanup
        self.flows = CeleryFlow()
        self.started_keys = []
        self.destinations = {}  # by run key: the assigned worker, or else the queue
        self.busy_slot_counts = Counter()  # by worker, as reported in its heartbeats
        self._running = {}
        self._messages = []
        self._workers = {}
        self._errors = []

    def configure(self, **settings):
        self.flows = CeleryFlow(**settings)

    def declare_flow(self, name, **options):
        flow = self.flows.flow(name, **options)
        flow.node(name="work")(self.block_until_finished)
        return flow

    def block_until_finished(self, ctx):
        released = threading.Event()
        self.started_keys.append(ctx.key)
        self._running[ctx.key] = released, threading.current_thread()
        assert released.wait(60)

    def start_simulation(self):
        self.sim = self._cleanup.enter_context(simulate(self.flows, now="2027-01-10T00:00Z", database=self._database))
        self.engine = self.sim.engine
        self._cleanup.callback(lambda: [self._release_node(key) for key in self.running_keys])

    def add_worker(self, name, resources="", slots=8, site=None, **profile):
        if self.engine.dispatcher.is_single_process:
            self.sim.tear_down()
            self.engine.dispatcher.is_single_process = False
        queues = ["celery", *([format_site_queue("celery", site)] if site else [])]
        definitions = {flow.name: flow.code.spec.digest for flow in self.flows}
        profile = {"queues": queues, "definitions": definitions, **profile}
        self._workers[name] = WorkerProfile(
            slots=slots, site=site, resources=dict(parse_resources(resources)), **profile
        )
        self._send_heartbeat(name)

    def kill_worker(self, name):
        del self._workers[name]

    def advance_clock(self, seconds):
        """Also renew the leases of live workers, and remove the expired workers."""
        self.engine.clock.seconds += seconds
        for name in self._workers:
            self._send_heartbeat(name)
        remove_expired_workers(self.engine)

    @property
    def running_keys(self):
        return sorted(self._running)

    @property
    def messages(self):
        self._messages += iter(self.engine.dispatcher.pop_message, None)
        self._messages.sort(key=lambda message: message.priority_rank)
        return self._messages

    def deliver_messages(self, *queues):
        """Deliver the messages in `queues`, or in all queues. Return the keys of the runs that are then running."""
        while message := next((each for each in self.messages if not queues or each.queue in queues), None):
            self._messages.remove(message)
            self._start_task(message)
        return self.running_keys

    def finish_run(self, key, *queues):
        self._release_node(key)
        return self.deliver_messages(*queues)

    def finish_all_runs(self):
        while running_keys := self.deliver_messages():
            self._release_node(running_keys[0])

    def _start_task(self, message):
        request = ClaimRequest(message.flow, message.node, message.run_id, message.lane, message.dispatch_id, "worker")
        thread, running_count = threading.Thread(target=self._execute_task, args=[request]), len(self._running)
        thread.start()
        wait_until(lambda: len(self._running) > running_count or not thread.is_alive())
        if len(self._running) > running_count:
            self.destinations[message.key] = message.worker or message.queue
        assert not self._errors

    def _execute_task(self, request):
        try:
            TaskExecutor(self.engine, request).execute()
        except Exception as error:
            self._errors.append(error)
            raise

    def _release_node(self, key):
        released, thread = self._running.pop(key)
        released.set()
        thread.join(30)
        assert not self._errors

    def _send_heartbeat(self, name):
        LeaseManager(self.engine, name, name).send_heartbeat(
            self._workers[name], busy_slot_count=self.busy_slot_counts[name], load=0, memory=0, last_active_at=0
        )
