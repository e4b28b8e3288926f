"""A week of deployments and rollbacks, with workers of several versions side by side.

Time advances from event to event. After each, all workers tick, sweep and execute concurrently until they are idle.
"""

import re
import shlex
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from random import Random

from celeryflow import CeleryFlow, InvalidInput, InvalidState, Unavailable
from celeryflow.domain.config import WorkerProfile
from celeryflow.engine import effects
from celeryflow.engine.core import flow_errors
from celeryflow.engine.execution.claim import ClaimRequest
from celeryflow.engine.execution.executor import TaskExecutor
from celeryflow.engine.maintenance import queue_monitor, scheduler
from celeryflow.engine.runs import conditions
from celeryflow.runtime.driver import EngineDriver
from tests.simulation.case import report_logged_errors
from tests.simulation.cluster import Cluster
from tests.simulation.faults import FaultInjector
from tests.simulation.versions import DAYS, WEEK_KEY, generate_version, predict_shops

_HOUR = 3600
_WEEK_START = datetime(DAYS[0].year, DAYS[0].month, DAYS[0].day, tzinfo=UTC).timestamp()
_FOREVER = 1e18
_MAX_REMEDY_ROUNDS, _MAX_REMEDIES_PER_ROUND = 60, 4
_SELECT_CURRENT = t"SELECT definition FROM celeryflow_flows WHERE name = 'daily'"
_SELECT_ANY_RUN = t"SELECT 1 FROM celeryflow_runs WHERE flow = 'daily' LIMIT 1"
_SELECT_BLOCKED = t"SELECT flow, key FROM celeryflow_runs WHERE state <> 'succeeded' OR stale ORDER BY flow, key"


class _TransientFaults(FaultInjector):
    """Lost connections and duplicated messages. The other simulation covers crashes, which need leases to expire."""

    def __init__(self, random):
        super().__init__()
        self._random, self._rate = random, random.choice([0, 0.01, 0.03])

    def choose_fault(self, point, is_periodic):
        if self._random.random() >= self._rate:
            return None
        return "duplicate" if point == "message" else "error"


class _Worker:
    def __init__(self, case, version, number):
        self.version, self.id, self.name = version, f"w{number}#{number}", f"w{number}"
        self.engine, self._case = case.create_engine(version), case
        catalog, self.frozen_until, self.can_receive = self.engine.catalog, 0.0, True
        catalog.register(catalog.list_codes(), again=True)
        profile = WorkerProfile(["celery"], 1, definitions={c.spec.name: c.spec.digest for c in catalog.list_codes()})
        with self.engine.database.transaction() as tx:
            tx.system.register_worker(self.id, self.name, profile, 0, _FOREVER)

    def receive_message(self, message):
        request = ClaimRequest(message.flow, message.node, message.run_id, message.lane, message.dispatch_id, self.id)
        self._case.spawn(f"{self.id} {message.key}/{message.node}", TaskExecutor(self.engine, request).execute)

    def follow_deployment(self):
        catalog = self.engine.catalog
        catalog.follow_workers(catalog.list_codes())
        catalog.publish_calendar(catalog.get_code("daily"))

    def run_maintenance(self):
        while effects.process_due_entries(self.engine, 100) + conditions.fire_timers(self.engine, 100):
            pass


def run_deployment_seed(database, seed):
    return DeploymentCase(database, seed).run()


class DeploymentCase:
    def __init__(self, database, seed):
        random = self._random = Random(seed)
        self.faults, self.violations = _TransientFaults(random), []
        self._cluster = Cluster(CeleryFlow(), database, random, self.faults)
        self._loop, self._workers, self._database = self._cluster.loop, self._cluster.workers, database
        self._options = {
            "is_sequential": random.random() < 0.5,
            "weekly_covers": random.choice(["current", "current", "previous"]),
            "sleep_hours": random.choice([0, 5, 20]),
        }
        self._apps, self._versions_by_digest, self._activations = {}, {}, []
        self._started_keys, self._thread_count, self._worker_count = set(), 0, 0

    def format_trace(self):
        records = (f"{time / _HOUR:8.3f}h  {thread:36} {text}" for time, thread, text in self._loop.trace_records)
        return "\n".join([str(self._options), *records])

    def run(self):
        with report_logged_errors(self.violations.append), self._loop.patch_time():
            try:
                self._run_week()
                self._apply_all_remedies()
                self._check_runs()
            except Exception:
                self.violations.append(f"an exception was not handled: {traceback.format_exc(-8)}")
        return self

    def create_engine(self, version):
        if version not in self._apps:
            flows = self._apps[version] = version.build_app(**self._options, report_inputs=self._check_inputs)
            self._versions_by_digest[flows["daily"].code.spec.digest] = version
        cluster = self._cluster
        ports = cluster.broker, cluster.broker.locks, self._loop, cluster.timers
        engine = self._apps[version].runtime.build_engine(self._database, *ports)
        engine.random = Random(self._random.random())
        return engine

    def spawn(self, name, function):
        def run_thread():
            try:
                while True:
                    with suppress(Unavailable):
                        return function()
            finally:
                self._thread_count -= 1

        self._thread_count += 1
        self._loop.spawn(name, run_thread)

    def _run_week(self):
        random = self._random
        self._advance_to(_WEEK_START - _HOUR)
        self._deploy(generate_version(random, 1))
        # Schedules fire on the hour, so the model can tell whether an event came before a firing.
        for hour in sorted(random.sample(range(8 * 24), 12)):
            self._advance_to(_WEEK_START + (hour + 0.5) * _HOUR)
            if random.random() < 0.8:  # otherwise beat has been down since the last event
                self._run_until_idle()
            current, choice = self._activations[-1][1], random.random()
            if choice < 0.4:
                self._deploy(generate_version(random, len(self._apps) + 1, current))
            elif choice < 0.5:
                self._deploy(random.choice(list(self._apps)), stops_others=True)
            elif choice < 0.7:
                self._stop_workers(keep=random.choice(self._workers).version)
            else:
                self._act_as_operator(current)
            self._run_until_idle(ticks=random.random() < 0.5)
        self._advance_to(_WEEK_START + 9 * 24 * _HOUR)
        self._stop_workers(keep=self._activations[-1][1])

    def _advance_to(self, timestamp):
        self._loop.run_for(timestamp - self._loop.now())

    def _deploy(self, version, *, stops_others=False):
        self._loop.trace(f"deploys {version}")
        has_function = any(each.has_dynamic_shops for each in (version, *self._apps))
        if self._workers and has_function:  # a function's list is that of the version which creates the period
            self._create_due_runs()
        self._worker_count += 1
        self._workers.append(_Worker(self, version, self._worker_count))
        self._record_activation()
        self._stop_workers(keep=version if stops_others or len(self._workers) > 3 else None)

    def _stop_workers(self, keep):
        """Stop the workers of other versions than `keep`, or none."""
        if keep and any(each.has_dynamic_shops for each in self._apps) and self._activations:
            self._create_due_runs()
        for worker in [each for each in self._workers if keep and each.version != keep]:
            self._loop.trace(f"stops {worker.id} of version {worker.version.number}")
            self._workers.remove(worker)
            with self._database.transaction() as tx:
                tx.system.delete_worker(worker.id)
        for worker in self._workers:
            worker.follow_deployment()
        self._record_activation()

    def _record_activation(self):
        newest = max((worker.version for worker in self._workers), key=lambda version: version.number)
        [(digest,)] = self._database.read_rows(_SELECT_CURRENT)
        self._expect(self._versions_by_digest[digest] == newest, f"version {newest.number} is not current")
        if self._database.read_rows(_SELECT_ANY_RUN):
            self._activations.append((self._loop.now(), newest))
        else:  # a flow without runs has no past
            self._activations = [(0.0, newest)]

    def _create_due_runs(self):
        for worker in self._workers:
            scheduler.tick(worker.engine)

    def _run_until_idle(self, *, ticks=True):
        queue_monitor.resend_all(self._workers[0].engine)  # instead of the probes that find a lost message
        for worker in self._random.sample(self._workers, min(2, len(self._workers))):
            self.spawn(f"{worker.id} sweeper", worker.run_maintenance)
            if ticks:
                self.spawn(f"{worker.id} tick", partial(scheduler.tick, worker.engine))
        self._loop.run_for(0.01)
        while self._thread_count:
            self._loop.run_for(0.5)

    def _use_client(self):
        version = self._activations[-1][1]
        engine = next(worker.engine for worker in self._workers if worker.version == version)
        return self._apps[version], self._apps[version].runtime.use_engine(engine, EngineDriver())

    def _act_as_operator(self, version):
        random, (flows, client) = self._random, self._use_client()
        with client:
            runs, choice = flows["daily"].runs(), random.random()
            if choice < 0.5:
                self._create_due_runs()
                day, shop = random.choice(DAYS), random.choice(version.shops)
                if version.get_due_time(day) < self._loop.now() - 24 * _HOUR:
                    with suppress(InvalidInput):  # the current version does not include that day
                        self._started_keys.add(key := flows["daily"].start(day, partition={"shop": shop}).key)
                        self._loop.trace(f"starts {key}")
            elif runs and choice < 0.8:
                run, options = random.choice(runs), {"cascade": random.random() < 0.5, "upgrade": random.random() < 0.5}
                self._loop.trace(f"reruns {run} with {options}")
                try:
                    run.rerun(**options)
                except InvalidState as error:
                    self._expect(not options["upgrade"] and "upgrade=True" in str(error), f"refused: {error}")
            else:
                self._apply_remedy(flows)

    def _apply_remedy(self, flows):
        """Run the first command that why() prints for a run that has not succeeded or is stale."""
        for flow, key in self._database.read_rows(_SELECT_BLOCKED):
            for cause in flows[flow].get(key).why():
                if command := re.search(r"`celeryflow (upgrade|retry|rerun|start|backfill) ([^`]+)`", cause.remedy):
                    self._loop.trace(f"runs {command[0]} because: {cause.message}")
                    verb, (flow_name, run_key, *flags) = command[1], shlex.split(command[2])
                    options = {flag[2:]: True for flag in flags if flag.startswith("--")}
                    if verb in ("start", "backfill"):
                        # Starting one shop of a day that did not exist adds that day, and so its other shops.
                        is_added_day = any(started[:8] == run_key[:8] for started in self._started_keys)
                        if not is_added_day and not self.faults.is_disabled:
                            continue  # a fault may have delayed the adjustment of this need
                        self._expect(is_added_day, f"a run was never created: {cause.message}")
                        getattr(flows[flow_name], verb)(run_key)
                    else:
                        getattr(flows[flow_name].get(run_key), {"retry": "retry_failed"}.get(verb, verb))(**options)
                    return True
        return False

    def _apply_all_remedies(self):
        self.faults.is_disabled, flows = True, self._use_client()[0]
        for _ in range(_MAX_REMEDY_ROUNDS):
            self._run_until_idle()
            self._advance_to(self._loop.now() + 61)  # until the second pass over the dependants
            self._run_until_idle(ticks=False)
            if self.violations or not (blocked := self._database.read_rows(_SELECT_BLOCKED)):
                return
            with self._use_client()[1]:
                for _ in range(_MAX_REMEDIES_PER_ROUND):
                    if self.violations or not self._apply_remedy(flows):
                        break
                    self._run_until_idle(ticks=False)
            self._advance_to(self._loop.now() + 21 * _HOUR)
        with self._use_client()[1]:
            self.violations.append(
                f"runs did not succeed: {[str(flows[flow].get(key).why()) for flow, key in blocked]}"
            )

    def _check_inputs(self, ctx, **inputs):
        version = self._versions_by_digest[ctx._attempt.run.definition]
        received = {name for name, value in inputs.items() if value is not None}
        message = f"{ctx.key} of version {version.number} received {received}, expected {version.declared_inputs}"
        self._expect(received == version.declared_inputs, message)

    def _check_runs(self):
        flows, client = self._use_client()
        with client:
            if self.violations:
                return
            runs = flows["daily"].runs()
            keys = sorted(run.key for run in runs)
            for day in DAYS:
                shops, started = (
                    frozenset(key[-1] for key in each if key.startswith(f"{day:%Y%m%d}"))
                    for each in (keys, self._started_keys)
                )
                expected = {each | started for each in predict_shops(self._activations, day)}
                # Starting a day that did not exist adds it with all the shops of the version that was current.
                is_added = started and started <= shops
                self._expect(
                    shops in expected or (is_added and started in expected), f"{day} has {shops}, not {expected}"
                )
            used = sorted(flows["weekly"].get(WEEK_KEY).result())
            self._expect(used == keys, f"the week used {used}, but the runs are {keys}")
            for shop in "ab" if self._options["is_sequential"] else "":
                for previous, key in pairwise([None, *(key for key in keys if key.endswith(shop))]):
                    followed = flows["daily"].get(key).result("gross")["previous"]
                    self._expect(followed == previous, f"{key} followed {followed}, expected {previous}")
            errors = flow_errors.get_errors(self._workers[0].engine)
            self._expect(not errors, f"flows have errors: {errors}")

    def _expect(self, is_met, message):
        if not is_met:
            self.violations.append(message)
