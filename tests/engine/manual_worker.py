from contextlib import closing, contextmanager

from celeryflow import CeleryFlow
from celeryflow.domain.outcomes import Succeeded
from celeryflow.engine.execution.claim import ClaimRequest, claim_steps
from celeryflow.engine.execution.complete import Completion, complete_attempts
from celeryflow.runtime.driver import EngineDriver
from celeryflow.runtime.local_ports import ProcessLocks
from celeryflow.store.database import Database
from celeryflow.testing.ports import HeapDispatcher, ManualClock, NoTimers

RUN_KEYS = [f"r{index}" for index in range(8)]  # enough that a batch is sent as JSON


class ManualWorker:
    """An engine whose messages the test claims and completes itself."""

    def __init__(self, database):
        self.flows = CeleryFlow(limits={"pool": 2})
        self.chain, self.join, self.limited = map(self.flows.flow, ["chain", "join", "limited"])
        self.chain.node(lambda: None, name="first")
        self.chain.node(lambda first: None, name="second")
        self.join.node(lambda: None, name="left")
        self.join.node(lambda: None, name="right")
        self.join.node(lambda left, right: None, name="last")
        self.limited.node(lambda: None, name="first", limit="pool")
        self.latest = self.flows.flow("latest", period="day", schedule=True, covers="current", catchup="latest")
        self.latest.node(lambda: None, name="first", limit="pool")
        self.url, self._broker, clock = database.url, HeapDispatcher(), ManualClock(1_800_000_000)
        locks = ProcessLocks(clock.now)
        self.engine = self.flows.runtime.build_engine(database, self._broker, locks, clock, NoTimers())

    def start_runs(self, flow, keys=RUN_KEYS):
        flow.start_many({"key": key} for key in keys)
        return self.receive_requests()

    def receive_messages(self):
        return list(iter(self._broker.pop_message, None))

    def receive_requests(self):
        messages = self.receive_messages()
        return [
            ClaimRequest(each.flow, each.node, each.run_id, each.lane, each.dispatch_id, "w#1") for each in messages
        ]

    def claim(self, requests):
        return claim_steps(self.engine, requests)

    def complete(self, attempts):
        """Each attempt returns its run's key. Return the committed state of each step, or None if it was fenced."""
        completions = [Completion(attempt, Succeeded(f'"{attempt.run.key}"')) for attempt in attempts]
        return [step and step.state for step in complete_attempts(self.engine, completions)]

    def get_states(self, node, keys=RUN_KEYS):
        return [self.chain.get(key).nodes[node].state for key in keys]


@contextmanager
def create_worker(url):
    with closing(Database(url, is_temporary=True)) as database:
        worker = ManualWorker(database)
        with worker.flows.runtime.use_engine(worker.engine, EngineDriver()):
            yield worker
