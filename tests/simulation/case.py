"""Runs one scenario on a simulated cluster, and collects its violations."""

import logging
import os
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from random import Random
from unittest.mock import patch

from celeryflow import CeleryFlow, InvalidState, Needs, Unavailable
from celeryflow.engine.execution import time_limits
from celeryflow.runtime.driver import EngineDriver
from tests.simulation.cluster import LEASE_SECONDS, Cluster
from tests.simulation.event_loop import ThreadKilled
from tests.simulation.faults import RandomFaults
from tests.simulation.flow_builder import declare_nodes
from tests.simulation.invariants import LIMIT_NAME, LIMIT_SIZE, InvariantChecker
from tests.simulation.model import NodeModel, generate_graph
from tests.simulation.snapshots import Snapshot

# In simulated time.
_FAULT_INJECTION_SECONDS, _RUN_TIMEOUT_SECONDS, _CLEANUP_TIMEOUT_SECONDS = 20, 200, 40
_SELECT_ACTIVE_RUNS = t"SELECT 1 FROM celeryflow_runs WHERE state = 'active'"


@dataclass
class Scenario:
    nodes: list[NodeModel]
    flow_options: dict = field(default_factory=dict)
    run_count: int = 1
    workers: tuple[tuple[int, int], ...] = ((2, 2), (2, 3))  # the slot count and CPU count of each
    queue_cap: int | None = None
    has_dependant: bool = False  # whether a run of another flow needs the first run
    operator_action: str | None = None  # on the first run
    initial_lag_seconds: float | None = None  # the commits from the first start until this much later are lost


def generate_scenario(random):
    nodes, is_constrained = generate_graph(random), random.random() < 0.5
    for node in nodes:
        node.seconds = random.choice([0, 0, 0, 0.002, 0.05, 0.3] + [6] * (not node.shard_actions))
        node.options |= {"transactional": random.random() < 0.4, "retry_delay": random.choice([0, 0.1])}
        node.options["priority"] = random.choice([0, 0, 0, 5])
        if is_constrained and random.random() < 0.6:
            node.options["limit"] = LIMIT_NAME
        if is_constrained and random.random() < 0.3:
            node.options["resources"] = {"cpu": random.choice([1, 2])}
        if random.random() < 0.1 and node.seconds < 1 and "raise" not in [node.action, *(node.shard_actions or ())]:
            node.options |= {"time_limit": 0.6, "max_retries": 100, "retry_delay": 0}
    return Scenario(
        nodes,
        {"dispatch": random.choice(["broker", "local"]), "max_active_runs": random.choice([None] * 7 + [1])},
        run_count=random.choice([1, 1, 2, 3]),
        workers=tuple((random.randint(1, 3), random.randint(2, 3)) for _ in range(random.choice([1, 2, 2, 3]))),
        queue_cap=random.choice([None] * 7 + [2]),
        has_dependant=random.random() < 0.3,
        operator_action=random.choice([None] * 7 + ["rerun", "cancel", "pause"]),
        initial_lag_seconds=random.choice([None] * 9 + [0.01, 0.03, 0.2]),
    )


def run_seed(database, seed):
    random = Random(seed)
    return SimulationCase(database, generate_scenario(random), random, RandomFaults(random)).run()


class SimulationCase:
    def __init__(self, database, scenario, random, faults, *, has_sweepers=True):
        self.scenario, self.faults, self._random = scenario, faults, random
        self._flows = CeleryFlow(lease=LEASE_SECONDS, limits={LIMIT_NAME: LIMIT_SIZE})
        self.checker = InvariantChecker(scenario.nodes, scenario.flow_options.get("max_active_runs"))
        self._graph = self._flows.flow("graph", **scenario.flow_options)
        declare_nodes(self._graph, scenario.nodes, self.checker)
        self._dependant = self._flows.flow("dependant", needs=[Needs("graph", state="ended")])
        self._dependant.node(lambda: None, name="noop")
        self._cluster = self.checker.cluster = Cluster(self._flows, database, random, faults, has_sweepers=has_sweepers)
        self._cluster.on_commit = self.checker.check_commit
        self._cluster.on_replica_lag = self._start_replica_lag
        self._loop = self._cluster.loop
        self._client_calls = []
        self._snapshot = None
        self._is_client_running = True
        self.rollback_count = 0

    @property
    def violations(self):
        return self.checker.violations

    def format_trace(self):
        records = (f"{timestamp:8.3f}  {thread:24} {text}" for timestamp, thread, text in self._loop.trace_records)
        return "\n".join([*map(str, self.scenario.nodes), str(vars(self.scenario) | {"nodes": ...}), *records])

    def run(self):
        client_engine = self._flows.runtime.use_engine(self._cluster.create_engine(), EngineDriver())
        log_check = report_logged_errors(partial(self.checker.expect, False))
        with log_check, _namespace_shared_memory(), self._loop.patch_time(), client_engine:
            try:
                self._run_scenario()
            except Exception:
                self.checker.expect(False, f"an exception was not handled: {traceback.format_exc(-8)}")
        return self

    def _run_scenario(self):
        scenario, checker = self.scenario, self.checker
        for slot_count, cpu_count in scenario.workers:
            self._cluster.add_worker(slot_count, cpu_count)
        if scenario.queue_cap:
            self._flows.set_queue_cap("celery", scenario.queue_cap)
        self._client_calls = list(self._generate_client_calls())
        if scenario.initial_lag_seconds:
            self._loop.call_later(0.05, partial(self._start_replica_lag, scenario.initial_lag_seconds))
        self._loop.spawn("client", self._run_client, delay=0.05)
        self._loop.call_later(_FAULT_INJECTION_SECONDS, partial(setattr, self.faults, "is_disabled", True))
        has_ended = self._run_until(self._has_ended, _RUN_TIMEOUT_SECONDS)
        if self.violations:
            return
        self.faults.is_disabled = True
        runs = self._graph.runs()
        checker.expect(len(runs) == scenario.run_count, f"there are {len(runs)} runs, expected {scenario.run_count}")
        if not has_ended:
            active = [run for run in runs + self._dependant.runs() if not run.state.ended]
            checker.expect(False, f"runs did not end: {[(run, run.nodes, str(run.why())) for run in active]}")
            return
        # Attempts on frozen workers resume now, and must change nothing.
        self._run_until(self._is_idle, _CLEANUP_TIMEOUT_SECONDS)
        checker.expect(not (leaks := checker.find_leaks()), f"leaked: {leaks}")
        for run in runs:
            checker.check_ended_run(run)

    def _has_ended(self):
        return not (self._client_calls or self._snapshot or self._cluster.database.read_rows(_SELECT_ACTIVE_RUNS))

    def _is_idle(self):
        return not any(worker.tasks for worker in self._cluster.workers) and not self.checker.find_leaks()

    def _start_replica_lag(self, lag_seconds=None):
        # The model cannot predict which of an operator's actions survive a rollback.
        if not (self._snapshot or self.scenario.operator_action):
            self._snapshot = Snapshot(self._cluster.database)
            lag_seconds = lag_seconds or self._random.choice([0.005, 0.02, 0.1, 1, 5]) * self._random.random()
            self._loop.call_later(lag_seconds, self._promote_replica)

    def _promote_replica(self):
        if self._loop.has_open_transaction:
            self._loop.call_later(0.001, self._promote_replica)
            return
        self._loop.trace("the database is rolled back")
        self._snapshot.restore()
        self._snapshot = None
        self.rollback_count += 1
        self.checker.handle_rollback()
        # Lost starts are repeated in another order, so that sequences would give each run the id of another.
        starts = list(self._generate_client_calls())
        self._random.shuffle(starts)
        self._client_calls[self._is_client_running :] = starts
        if not self._is_client_running:
            self._is_client_running = True
            self._loop.spawn("client", self._run_client)

    def _run_until(self, predicate, timeout):
        deadline = self._loop.now() + timeout
        while not (is_met := predicate()) and self._loop.now() < deadline and not self.violations:
            self._loop.run_for(0.25)
        return is_met

    def _generate_client_calls(self):
        """The client repeats each call until it returns."""
        scenario, graph, random = self.scenario, self._graph, self._random
        if scenario.has_dependant:
            yield partial(self._dependant.start, key="after", needs={"graph": ["r0"]})
        for index in range(scenario.run_count):
            yield partial(graph.start, key=f"r{index}")
        if scenario.operator_action:
            yield partial(self._loop.sleep, random.choice([0.01, 0.1, 1, 8]) * random.random())
            self.checker.was_reset = scenario.operator_action != "pause"
            node = random.choice(scenario.nodes).name
            yield from {
                "rerun": [lambda: graph.get("r0").rerun(node)],
                "cancel": [lambda: graph.get("r0").cancel(), lambda: graph.get("r0").retry_failed()],
                "pause": [graph.pause, partial(self._loop.sleep, random.random()), graph.resume],
            }[scenario.operator_action]

    def _run_client(self):
        try:
            while self._client_calls:
                self._loop.trace(f"remaining calls: {len(self._client_calls)}")
                with suppress(InvalidState):
                    self._client_calls[0]()
                del self._client_calls[0]
            self._is_client_running = False
        except ThreadKilled, Unavailable:
            self._loop.spawn("client", self._run_client, delay=0.1)


@contextmanager
def report_logged_errors(add_violation):
    """The sweeper logs a job's exception and continues, so a logged error is a violation too."""

    def check_record(record):
        if record.levelno >= logging.ERROR and not record.getMessage().startswith("Shard "):
            add_violation(f"an error was logged: {logging.Formatter().format(record)}")
        return False

    logger = logging.getLogger("celeryflow")
    logger.addFilter(check_record)
    try:
        yield
    finally:
        logger.removeFilter(check_record)


def _namespace_shared_memory():
    """A segment is named after its attempt's token, which is equal in all processes that run the same seed."""
    open_memory = time_limits._open_memory
    return patch.object(
        time_limits, "_open_memory", lambda token, **options: open_memory(f"{os.getpid()}-{token[:16]}", **options)
    )
