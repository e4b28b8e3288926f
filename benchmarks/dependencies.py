"""The cost of waits, catch-up, backfills and why(), on real servers and workers."""

import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import psutil

from benchmarks.figures import Figure
from celeryflow import CeleryFlow
from celeryflow.testing import simulate
from tests.harness import Deployment, wait_until

FLOWS_SOURCE = """
    import time

    def declare_flow(name, body, **options):
        flow = flows.flow(name, **options)
        flow.node(body, name="work")
        return flow

    def add_one(ctx):
        if ctx.previous is None:
            return ctx.wait_for("file")
        return ctx.previous.result() + 1

    source = declare_flow("source", lambda: time.time())
    dependant = declare_flow("dependant", lambda: time.time(), needs=[Needs(source)])
    ledger = declare_flow("ledger", add_one, period="5min", since="2020-01-01", sequential=True)
    history = declare_flow("history", lambda: None, period="5min")
    sleeper = declare_flow("sleeper", lambda ctx: (record("sleeper", ctx.key), ctx.sleep("1s"))[1])
"""
# In a process of its own, so that its memory can be measured.
BACKFILL_SCRIPT = """
import importlib, sys, time, psutil
history, process, sizes = importlib.import_module(sys.argv[1]).history, psutil.Process(), []
started_at = time.perf_counter()
result = history.backfill(*sys.argv[2:], progress=lambda *_: sizes.append(process.memory_info().rss))
print(result.created, time.perf_counter() - started_at, max(sizes) - sizes[0])
"""
START = datetime(2020, 1, 1, tzinfo=UTC)


def run_suite(postgres, redis, quick: bool) -> list[Figure]:
    @contextmanager
    def deploy():
        redis.flush()
        url = postgres.create_database()
        with Deployment(FLOWS_SOURCE, database_url=url, redis=redis) as deployment:
            worker = deployment.start_worker(concurrency=2, loglevel="WARNING")
            deployment.module.source.start().wait(60)
            yield deployment, worker
        postgres.drop_database(url)

    with deploy() as (deployment, _):
        figures = [
            *_measure_wake_up(deployment, 20 if quick else 300),
            _measure_timers(deployment, 10 if quick else 100),
            _measure_catch_up(deployment, 48 if quick else 288),
        ]
    with deploy() as (deployment, worker):
        figures += [
            _measure_why(deployment, 1_000),
            *_measure_idle_cpu(deployment, worker, 2_000 if quick else 100_000, 3 if quick else 30),
        ]
    with deploy() as (deployment, _):
        figures += _measure_backfill(deployment, 7 if quick else 365)
    return [*figures, _measure_simulated_day()]


def _format_ledger_key(number):
    return f"{START + timedelta(minutes=5 * number):%Y%m%d%H%M}"


def _measure_wake_up(deployment, run_count):
    latencies = []
    for number in range(run_count):
        dependant = deployment.module.dependant.start(needs={"source": [f"release-{number}"]})
        upstream = deployment.module.source.start(key=f"release-{number}")
        time.sleep(0.03)  # polling for the end would compete with the worker
        latencies.append((dependant.wait(60).result() - upstream.result()) * 1000)
    label = "From an upstream's end to its dependant's start"
    return [
        Figure(f"{label}, median", statistics.median(latencies), "ms", "under 20 ms"),
        Figure(f"{label}, 95th percentile", statistics.quantiles(latencies, n=20)[-1], "ms"),
    ]


def _measure_timers(deployment, run_count):
    runs = []
    for _ in range(run_count):
        runs.append(deployment.module.sleeper.start())
        time.sleep(0.03)
    times = [[record.time for record in deployment.get_records("sleeper", run.wait(60).key)] for run in runs]
    latest = max(resumed_at - requested_at - 1 for requested_at, resumed_at in times)
    return Figure(f"The latest of {run_count} timers", latest * 1000, "ms", "under 1 s")


def _start_blocked_ledger(deployment, run_count):
    runs = deployment.module.ledger.start_many({"key": _format_ledger_key(number)} for number in range(run_count))
    wait_until(lambda: runs[0].state == "waiting")
    return runs


def _measure_catch_up(deployment, run_count):
    runs = _start_blocked_ledger(deployment, run_count)
    started_at = datetime.now(UTC)
    deployment.module.ledger.notify(runs[0].key, "file", 1)
    assert runs[-1].wait(600).result() == run_count
    seconds = (runs[-1].ended_at - started_at).total_seconds()
    return Figure(f"{run_count} blocked sequential runs caught up", seconds, "s", "288 in under 5 s")


def _measure_why(deployment, run_count):
    runs, times = _start_blocked_ledger(deployment, run_count), []
    for _ in range(9):
        started_at = time.perf_counter()
        why = runs[-1].why()
        times.append(time.perf_counter() - started_at)
        assert ([cause.key for cause in why], why.through) == ([runs[0].key], run_count - 1)
    return Figure(f"why() through a chain of {run_count:,}", statistics.median(times) * 1000, "ms", "under 200 ms")


def _measure_idle_cpu(deployment, worker, run_count, seconds):
    for first in range(0, run_count, 5_000):
        deployment.module.ledger.start_many(
            {"key": _format_ledger_key(n)} for n in range(first, min(first + 5_000, run_count))
        )
    assert deployment.run_sql("SELECT count(*) FROM celeryflow_steps WHERE state = 'waiting'") == [(run_count,)]
    main = psutil.Process(worker.pid)
    select_backends = (
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'celeryflow'"
    )
    groups = [
        [main, *main.children(recursive=True)],
        [psutil.Process(pid) for (pid,) in deployment.run_sql(select_backends)],
    ]

    def get_cpu_seconds():
        return [sum(sum(each.cpu_times()[:2]) for each in group) for group in groups]

    before = get_cpu_seconds()
    time.sleep(seconds)
    in_worker, in_database = (
        (later - earlier) / seconds * 100 for earlier, later in zip(before, get_cpu_seconds(), strict=True)
    )
    return [
        Figure(f"An idle worker beside {run_count:,} waiting runs", in_worker, "% of a core", "under 2%"),
        Figure("PostgreSQL, serving that worker", in_database, "% of a core"),
    ]


def _measure_backfill(deployment, days):
    last = START + timedelta(days=days - 1)
    command = [sys.executable, "-c", BACKFILL_SCRIPT, deployment.name, str(START.date()), str(last.date())]
    delays = []
    with subprocess.Popen(command, env=deployment.env, stdout=subprocess.PIPE, text=True) as process:
        started_at = time.perf_counter()
        while process.poll() is None or deployment.run_sql(
            "SELECT 1 FROM celeryflow_runs WHERE state = 'active' LIMIT 1"
        ):
            requested_at = time.time()
            delays.append(deployment.module.source.start().wait(600).result() - requested_at)
            time.sleep(0.5)
        seconds = time.perf_counter() - started_at
        created_count, creation_seconds, growth = map(float, process.stdout.read().split())
    succeeded_count = deployment.run_sql(
        "SELECT count(*) FROM celeryflow_runs WHERE flow = 'history' AND state = 'succeeded'"
    )[0][0]
    assert created_count == succeeded_count == days * 288
    return [
        Figure(f"Backfill of {succeeded_count:,} five-minute runs: creating them", creation_seconds, "s"),
        Figure("... creating and running them", seconds, "s"),
        Figure("... growth in the caller's memory after its first batch", growth / 2**20, "MiB", "bounded"),
        Figure("... a live run's wait for a worker meanwhile, median", statistics.median(delays) * 1000, "ms"),
        Figure("... and its maximum", max(delays) * 1000, "ms", "on time"),
    ]


def _measure_simulated_day():
    flows = CeleryFlow()
    ledger = flows.flow(
        "ledger", period="5min", schedule=True, covers="current", since="2027-01-02", sequential=True, deadline="10m"
    )
    ledger.node(lambda: 1, name="amount")
    ledger.node(lambda ctx, amount: amount + (ctx.previous.result() if ctx.previous else 0), name="balance")
    started_at = time.perf_counter()
    with simulate(flows, now="2027-01-02T00:00") as sim:
        sim.advance("23h55m")
        assert ledger.runs()[-1].result() == 288
    return Figure(
        "A simulated day of a sequential five-minute flow", time.perf_counter() - started_at, "s", "under 3 s"
    )
