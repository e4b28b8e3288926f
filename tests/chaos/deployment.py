"""The ledger's deployment: a client that keeps it loaded, and an audit that relies only on its own arithmetic."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg

from celeryflow import Unavailable
from tests.chaos.amounts import ACCOUNT_COUNT, FEE_COUNT, compute_cents
from tests.harness import Deployment, wait_until
from tests.harness.postgres import run_sql

_CATCHUP_MINUTES = 20
_ACTIVE_RUNS = "SELECT flow, key FROM celeryflow_runs WHERE state = 'active' ORDER BY id"
_UNIT_COUNT = """SELECT (SELECT count(*) FROM celeryflow_steps WHERE lane = 0 AND state = 'succeeded')
    + (SELECT count(*) FROM celeryflow_shards WHERE state = 'succeeded')"""


class LedgerDeployment(Deployment):
    """celeryflow connects as `role`, through the proxies if given. `sql` connects directly, as the superuser."""

    def __init__(self, postgres, redis, *, lease, postgres_proxy=None, redis_proxy=None):
        self.since = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=_CATCHUP_MINUTES)
        self.role = f"ledger_{uuid4().hex[:8]}"  # connection limits do not apply to a superuser
        self._superuser_url = postgres.create_database()
        parts = urlsplit(self._superuser_url)
        self.run_sql(f"CREATE ROLE {self.role} LOGIN")
        self.run_sql(f"ALTER DATABASE {parts.path[1:]} OWNER TO {self.role}")
        role_url = parts._replace(netloc=f"{self.role}@{parts.hostname}:{parts.port}").geturl()
        run_sql(role_url, "CREATE TABLE postings (flow text, key text, entry text, cents bigint)")
        run_sql(role_url, "CREATE TABLE balances (account integer PRIMARY KEY, cents bigint)")
        self.run_sql("INSERT INTO balances SELECT n, 0 FROM generate_series(0, %s) AS n", ACCOUNT_COUNT - 1)
        env = {
            "LEDGER_LEASE": lease,
            "LEDGER_SINCE": self.since.isoformat(),
            "CELERY_BROKER_URL": (redis_proxy or redis).route(redis.url),
        }
        url = (postgres_proxy or postgres).route(role_url)
        super().__init__(Path(__file__).with_name("ledger.py"), database_url=url, redis=redis, env=env)
        self.day_count = 0  # each day is one run of `broker_book` and one of `local_book`
        self.unit_count = 0  # nodes and shards that have succeeded
        self.retried_run_count = 0
        self.lost_start_count = 0
        self.canary_keys = set()
        self._start_lock = threading.Lock()
        self._days_at_risk = set()  # whose start a failover may have rolled back
        self.flows.check()
        self.flows["broker_book"].get("none")  # creates the tables

    def run_sql(self, text, *params):
        return run_sql(self._superuser_url, text, *params)

    def start_day(self):
        """Idempotent after an error, as every start is."""
        with self._start_lock:
            self._start_runs(f"day-{self.day_count}")
            self.day_count += 1

    def start_canaries(self, keys):
        def try_start():
            with suppress(Unavailable):
                return self.module.canary.start_many([{"key": key} for key in keys])

        wait_until(try_start, 60, waiting_for="the canary runs to start")
        self.canary_keys.update(keys)

    @contextmanager
    def generate_load(self, max_active_runs):
        """Start runs from a thread, because a call on a frozen connection must not delay the next fault."""
        stopped = threading.Event()

        def start_runs_until_stopped():
            while not stopped.wait(0.4):
                with suppress(Unavailable, psycopg.OperationalError):
                    self._repeat_lost_starts()
                    self.retry_lost_runs()
                    self.unit_count = self.run_sql(_UNIT_COUNT)[0][0]
                    active_count = sum(flow in ("broker_book", "local_book") for flow, _ in self.run_sql(_ACTIVE_RUNS))
                    for _ in range((max_active_runs - active_count) // 2):
                        self.start_day()

        with ThreadPoolExecutor(max_workers=1) as executor:
            future = executor.submit(start_runs_until_stopped)
            try:
                yield future
            finally:
                stopped.set()
            future.result()

    def retry_lost_runs(self):
        """A node whose worker is lost four times fails, by design. Any other failure is left for the audit."""
        for flow, key, error in self.run_sql("SELECT flow, key, error FROM celeryflow_runs WHERE state = 'failed'"):
            if "Worker lost" in error and (run := self.flows[flow].get(key)):
                self.retried_run_count += bool(run.retry_failed(by="client"))

    def allow_lost_starts(self, first_day):
        """Record that a failover discarded the commits made since day `first_day` began to be started."""
        self._days_at_risk.update(range(first_day, self.day_count + 1))

    def wait_until_finished(self, idle_timeout=90):
        """Repeat the starts that a failover lost. Then wait until no run is active, or none makes progress."""

        def try_complete_starts():
            with suppress(Unavailable):
                if self.module.broker_book.get(f"day-{self.day_count}"):  # its start was interrupted
                    self.start_day()
                self._repeat_lost_starts()
                return True

        wait_until(try_complete_starts, idle_timeout, waiting_for="the client to reconnect")
        last_key = f"{datetime.now(UTC):%Y%m%d%H%M}"
        progressed_at = time.monotonic()
        while time.monotonic() - progressed_at < idle_timeout:
            with suppress(Unavailable):
                self.retry_lost_runs()
            has_last_run = self.run_sql(
                "SELECT 1 FROM celeryflow_runs WHERE flow = 'minute_balance' AND key = %s", last_key
            )
            if has_last_run and not self.run_sql(_ACTIVE_RUNS):
                break
            if self.unit_count != (unit_count := self.run_sql(_UNIT_COUNT)[0][0]):
                self.unit_count, progressed_at = unit_count, time.monotonic()
            time.sleep(0.2)
        self.unit_count = self.run_sql(_UNIT_COUNT)[0][0]
        self._last_minute_key = last_key

    def audit(self):
        """Return every violation. Call it after `wait_until_finished`."""
        postings, balances = self._compute_expected()
        runs = {(flow, key) for flow, key, _, _ in postings}
        runs |= {("canary", key) for key in self.canary_keys}
        states = {
            (flow, key): state for flow, key, state in self.run_sql("SELECT flow, key, state FROM celeryflow_runs")
        }
        violations = [f"Missing run: {flow}/{key}" for flow, key in sorted(runs - states.keys())]
        unfinished = [run for run in sorted(runs) if states.get(run, "succeeded") != "succeeded"]
        violations += (str(self.flows[flow].get(key).why()) for flow, key in unfinished)
        query = "SELECT * FROM postings WHERE flow <> 'minute_balance' OR key <= %s"
        actual = Counter(self.run_sql(query, self._last_minute_key))
        violations += (f"Unexpected posting: {posting}" for posting in actual - postings)
        violations += (f"Missing posting: {posting}" for posting in postings - actual)
        for account, cents in self.run_sql("SELECT account, cents FROM balances"):
            if cents != balances[account]:
                violations.append(f"Wrong balance: account {account} has {cents}, expected {balances[account]}")
        violations += self._find_foreign_results()
        if not violations:
            with suppress(TimeoutError):
                wait_until(lambda: not self._find_runs_without_event(runs), 90)
            violations += (f"Missing event: {run}" for run in self._find_runs_without_event(runs))
        return violations

    def _start_runs(self, key):
        self.module.broker_book.start(key=key)
        self.module.local_book.start(key=key, needs={"broker_book": [key]})

    def _repeat_lost_starts(self):
        """A run that is missing without a failover to explain it is not started again, so the audit reports it."""
        for day in sorted(day for day in self._days_at_risk.copy() if day < self.day_count):
            self._days_at_risk.remove(day)
            try:
                run_count = self.run_sql("SELECT count(*) FROM celeryflow_runs WHERE key = %s", f"day-{day}")[0][0]
                if run_count < 2:
                    self._start_runs(f"day-{day}")
                    self.lost_start_count += 2 - run_count
            except BaseException:
                self._days_at_risk.add(day)
                raise

    def _find_foreign_results(self):
        """A canary's node returns its own run's key, so a result committed into another run shows."""
        rows = self.run_sql("""
            SELECT r.key, s.result FROM celeryflow_steps s JOIN celeryflow_runs r ON r.id = s.run_id
            WHERE r.flow = 'canary' AND s.state = 'succeeded' ORDER BY r.key""")
        return [f"Foreign result: canary/{key} has {result}" for key, result in rows if result != f'"{key}"']

    def _find_runs_without_event(self, runs):
        return runs - {(flow, key) for _, flow, key in self.get_records("succeeded")}

    def _compute_expected(self):
        postings, balances = Counter(), Counter()
        for flow in ("broker_book", "local_book"):
            for key in (f"day-{day}" for day in range(self.day_count)):
                interest = {account: compute_cents(flow, key, account) for account in range(ACCOUNT_COUNT)}
                opening = compute_cents(flow, key, "opening")
                fees = sum(compute_cents(flow, key, "fee", number) for number in range(FEE_COUNT))
                entries = {f"interest {account}": amount for account, amount in interest.items()}
                entries |= {"opening": opening, "closing": opening + sum(interest.values()) + fees}
                postings.update((flow, key, *entry) for entry in entries.items())
                balances.update(interest)
        minute, running_total = self.since, 0
        while (key := f"{minute:%Y%m%d%H%M}") <= self._last_minute_key:
            running_total += compute_cents(key)
            postings["minute_balance", key, "balance", running_total] += 1
            minute += timedelta(minutes=1)
        return postings, balances
