"""Search among a million runs, the cost of its index, and a bulk retry beside live work."""

import statistics
import time
from datetime import UTC, datetime
from pathlib import Path

import psycopg

from benchmarks.figures import Figure
from celeryflow.testing import simulate
from tests.harness import Deployment, wait_until

_TIMEOUT_SECONDS = 900
_REPEAT_COUNT = 7
_PAGE_SIZE = 50
_RUN_INTERVAL_SECONDS = 30


def run_suite(postgres, redis, quick: bool) -> list[Figure]:
    run_count, source = 30_000 if quick else 1_000_000, Path(__file__).with_name("search_flows.py")
    with Deployment(source, database_url=postgres.create_database(), redis=redis) as deployment:
        _populate_database(deployment, run_count)
        return [
            *_measure_searches(deployment, run_count),
            _measure_index_cost(deployment, 30 if quick else 300),
            *_measure_bulk_retry(deployment, run_count // 100),
        ]


def _populate_database(deployment, run_count):
    """Run n is the nth newest. Half are orders, and 2% of those have failed. Only the failed runs have steps."""
    engine = deployment.flows.runtime.engine
    engine.catalog.register(flow.code for flow in deployment.flows)
    with psycopg.connect(deployment.database_url, autocommit=True) as connection:
        connection.execute(
            """INSERT INTO celeryflow_runs
                (flow, key, definition, sort_time, partition_suffix, created_at, ended_at, state, error)
            SELECT flow, rtrim(flow, 's') || '-' || n, definition, created_at, '', created_at, created_at + 2,
                CASE WHEN n %% 100 = 0 THEN 'failed' ELSE 'succeeded' END,
                CASE WHEN n %% 100 = 0 THEN 'second: TimeoutError: partner ' || n END
            FROM (SELECT n, CASE WHEN n %% 2 = 0 THEN 'orders' ELSE 'invoices' END AS flow, %s - n * %s AS created_at
                FROM generate_series(%s::bigint, 1, -1) AS n) AS numbered
            JOIN celeryflow_flows ON name = flow ORDER BY n DESC""",
            [time.time(), _RUN_INTERVAL_SECONDS, run_count],
        )
        connection.execute("""
            INSERT INTO celeryflow_steps (run_id, node, lane, flow, sort_time, state, started_at, ended_at, result)
            SELECT id, node, 0, flow, sort_time, CASE node WHEN 'first' THEN 'succeeded' ELSE state END,
                sort_time + 1, sort_time + 2, 'null'
            FROM celeryflow_runs, unnest(ARRAY['first', 'second']) AS node WHERE state = 'failed';
            INSERT INTO celeryflow_edges (run_id, source, target, state)
            SELECT id, 'first', 'second', 'satisfied' FROM celeryflow_runs WHERE state = 'failed'""")
        # Parallel workers would escape the measurement of CPU time.
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET max_parallel_workers_per_gather = 0")
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")
    deployment.flows.close()  # the setting applies to new connections


def _get_cpu_seconds(deployment):
    """Return the CPU time of this process and of its PostgreSQL backends, which depends little on other load."""
    own_seconds = time.process_time()
    pids = deployment.run_sql("""SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND starts_with(application_name, 'celeryflow')""")
    return own_seconds + sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for (pid,) in pids) / 1e9


def _measure_searches(deployment, run_count):
    """Each search counts its matches and reads the first page."""
    midpoint = datetime.fromtimestamp(time.time() - run_count / 2 * _RUN_INTERVAL_SECONDS, UTC)
    searches = {
        "one key": {"key": f"order-{run_count - 2}"},
        "a key prefix": {"key": "order-12"},
        "the key prefix of half of the runs": {"key": "order-"},
        "the state failed": {"state": "failed"},
        "the state succeeded": {"state": "succeeded"},
        "an error": {"error": "TimeoutError"},
        "yesterday": {"ended_after": "yesterday", "ended_before": "today"},
        "yesterday's failures": {"state": "failed", "ended_after": "yesterday", "ended_before": "today"},
        "the older half of the runs": {"ended_before": midpoint},
        "no filter": {},
    }
    for label, filters in searches.items():
        times, initial_cpu_seconds = [], _get_cpu_seconds(deployment)
        for _ in range(_REPEAT_COUNT):
            started_at, found = time.perf_counter(), deployment.flows.search(**filters)
            match_count, page = len(found), found[:_PAGE_SIZE]
            times.append(time.perf_counter() - started_at)
        cpu_seconds = _get_cpu_seconds(deployment) - initial_cpu_seconds
        assert 0 < len(page) == min(match_count, _PAGE_SIZE)
        label = f"Search by {label}: {match_count:,} of {run_count:,} runs"
        yield Figure(label, 1000 * statistics.median(times), "ms", "under 200 ms")
        yield Figure("Its CPU time", 1000 * cpu_seconds / _REPEAT_COUNT, "ms")


def _measure_index_cost(deployment, run_count):
    [(create_index,)] = deployment.run_sql("SELECT indexdef FROM pg_indexes WHERE indexname = 'celeryflow_runs_ended'")
    with simulate(deployment.flows, database=deployment.database_url) as sim:

        def measure_runs():
            started_at = _get_cpu_seconds(deployment)
            runs = [deployment.flows["invoices"].start() for _ in range(run_count)]
            sim.drain()
            cpu_seconds = _get_cpu_seconds(deployment) - started_at
            assert runs[-1].state == "succeeded"
            return cpu_seconds

        sim.stub("invoices.second", None)
        measure_runs()
        ratios = []
        for _ in range(5):
            deployment.run_sql("DROP INDEX celeryflow_runs_ended")
            seconds_without_index = measure_runs()
            deployment.run_sql(create_index)
            ratios.append(measure_runs() / seconds_without_index)
    return Figure("CPU that the search index adds to a run", 100 * (statistics.median(ratios) - 1), "%", "under 5%")


def _measure_bulk_retry(deployment, failed_count):
    flows = deployment.flows
    deployment.start_worker(loglevel="WARNING")

    def measure_live_start():
        time.sleep(0.1)
        started_at = time.time()
        return flows["live"].start(needs={"invoices": ["invoice-1"]}).wait(_TIMEOUT_SECONDS).result() - started_at

    idle_delays, busy_delays = [measure_live_start() for _ in range(30)], []
    assert len(flows.search(state="failed")) == failed_count
    started_at, command = time.monotonic(), deployment.spawn("retry", "--all", "--yes", "--error", "TimeoutError")
    while command.running:
        busy_delays.append(measure_live_start())
    command_seconds = time.monotonic() - started_at
    assert f"Retried {failed_count:,} of {failed_count:,}" in command.logs(), command.logs()
    while flows.search("orders", "active") and time.monotonic() - started_at < _TIMEOUT_SECONDS:
        busy_delays.append(measure_live_start())
    wait_until(lambda: len(flows.search("orders", "succeeded")) == len(flows.search("orders")))
    yield Figure(f"`retry --all` of {failed_count:,} runs", command_seconds, "s")
    yield Figure("Until all of them have succeeded", time.monotonic() - started_at, "s")
    yield Figure("A live run with a need starts, before the retry", 1000 * statistics.median(idle_delays), "ms")
    yield Figure("The same, during the retry and its backlog", 1000 * statistics.median(busy_delays), "ms")
    yield Figure("The same, at worst", 1000 * max(busy_delays), "ms")
