"""The dashboard's pages and the command line's listings, with a million runs stored."""

import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psycopg
import requests
from click.testing import CliRunner

from benchmarks.figures import Figure
from celeryflow.cli import main
from celeryflow.testing import simulate
from tests.harness import Deployment
from tests.harness.programs import ROOT
from tests.web.chromium import launch_chromium

SHAPE = ROOT.parent / "shared" / "workflow-shapes" / "montage.json"
SOURCE = Path(__file__).with_name("pages_flows.py")
TARGET = "under 300 ms"
REPEAT_COUNT = 11

# For each flow: its fraction of the runs, and the sort time, key and suffix of the nth run back from %(end)s.
_DAY = "%(end)s - %(end)s %% 86400 - n / 100 * 86400"
_FUND = "'/fund=F' || lpad((n %% 100)::text, 3, '0')"
HISTORIES = {
    "ledger": (0.3, "%(end)s - (n + 1) * 300", "to_char(utc_time, 'YYYYMMDDHH24MI')", "''"),
    "valuation": (0.2, _DAY, "to_char(utc_time, 'YYYYMMDD')", _FUND),
    "orders": (0.5, "%(end)s - n * 10", "'order-' || n", "''"),
}
PAGES = {
    "Overview": "",
    "Dependencies": "/-/dependencies",
    "Capacity": "/-/capacity",
    "A 5-minute flow": "/ledger",
    "Its failed runs": "/ledger?state=failed",
    "Its missing periods": "/ledger?state=missing&first=2020-01-01",
    "A flow of 100 partitions": "/valuation",
    "One partition of it": "/valuation?partition=fund=F042",
    "A flow of keyed runs": "/orders",
    "Its running runs, of which there are none": "/orders?state=running",
    "A run behind a day's outage": "/ledger/run?key={newest}",
    "A node": "/orders/node?key=order-99&node=first",
}
LISTINGS = ["list", "runs ledger", "runs orders --state failed", "runs valuation --partition fund=F042", "why ledger"]


def run_suite(postgres, redis, quick: bool) -> list[Figure]:
    run_count, url, now = 30_000 if quick else 1_000_000, postgres.create_database(), str(int(time.time()))
    measure_ms = partial(_measure_median_ms, 1 if quick else REPEAT_COUNT)
    with Deployment(SOURCE, database_url=url, redis=redis, env={"PAGES_NOW": now}) as deployment:
        _populate_database(deployment, run_count)
        with deployment.start_flower() as flower:
            figures = [
                *_measure_pages(measure_ms, deployment, flower.url, run_count),
                *_measure_listings(measure_ms, deployment, run_count),
            ]
    if SHAPE.exists():
        env = {"PAGES_NOW": now, "PAGES_SHAPE": str(SHAPE)}
        with Deployment(SOURCE, database_url=url, redis=redis, env=env) as deployment:
            figures += _measure_large_graph(measure_ms, deployment)
    return figures


def _populate_database(deployment, run_count):
    """The unfinished runs are real: a day's outage, and 2,000 orders that wait. The ended ones are inserted in bulk."""
    module = deployment.module
    with simulate(deployment.flows, database=deployment.database_url) as sim:
        module.orders.start_many({"key": f"waiting-{n}"} for n in range(run_count // 500))
        sim.drain()
    with psycopg.connect(deployment.database_url, autocommit=True) as connection:
        for flow, (fraction, sort_time, key, suffix) in HISTORIES.items():
            params = {"flow": flow, "end": int(module.OUTAGE_START.timestamp()), "count": int(run_count * fraction)}
            connection.execute(
                f"""INSERT INTO celeryflow_runs
                (flow, key, definition, sort_time, partition_suffix, created_at, ended_at, has_started, state, error)
                SELECT %(flow)s, {key} || {suffix}, %(digest)s, sort_time, {suffix},
                    sort_time, sort_time + 2, TRUE,
                    CASE WHEN n %% 101 = 99 THEN 'failed' ELSE 'succeeded' END,
                    CASE WHEN n %% 101 = 99 THEN 'second: ValueError' END
                FROM generate_series(%(count)s::bigint - 1, 0, -1) AS n,
                    LATERAL (SELECT {sort_time} AS sort_time) AS sorted,
                    LATERAL (SELECT to_timestamp(sort_time) AT TIME ZONE 'UTC' AS utc_time) AS timed""",
                params | {"digest": deployment.flows[flow].code.spec.digest},
            )
        connection.execute("""
            INSERT INTO celeryflow_steps
                (run_id, node, lane, flow, sort_time, state, state_entered_at, started_at, ended_at, result)
            SELECT id, node, 0, flow, sort_time, CASE node WHEN 'first' THEN 'succeeded' ELSE state END,
                sort_time, sort_time + 1, sort_time + 2, 'null'
            FROM celeryflow_runs, unnest(ARRAY['first', 'second']) AS node WHERE state <> 'active';
            INSERT INTO celeryflow_edges (run_id, source, target, state)
            SELECT id, 'first', 'second', 'satisfied' FROM celeryflow_runs WHERE state <> 'active'""")
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")


def _measure_median_ms(repeat_count, function):
    function()
    times = []
    for _ in range(repeat_count):
        started_at = time.perf_counter()
        function()
        times.append(time.perf_counter() - started_at)
    return 1000 * statistics.median(times)


def _measure_pages(measure_ms, deployment, url, run_count):
    def fetch_path(path):
        response = requests.get(url + path, timeout=120)
        response.raise_for_status()
        return response

    newest = deployment.module.ledger.runs(limit=1, newest_first=True)[0].key
    assert fetch_path("/api/flows").json()["attention"]["concerns"][0]["held"]["ledger"] >= 288
    run_metrics = [line for line in fetch_path("/metrics").text.splitlines() if line.startswith("celeryflow_runs{")]
    assert sum(float(line.split()[-1]) for line in run_metrics) > run_count
    for name, path in PAGES.items():
        milliseconds = measure_ms(lambda path=path: fetch_path(f"/api/flows{path.format(newest=newest)}"))
        yield Figure(f"{name}: its data, with {run_count:,} runs stored", milliseconds, "ms", TARGET)
    time.sleep(1.1)  # a scrape is reused for a second
    yield Figure("A scrape of /metrics", fetch_path("/metrics").elapsed.total_seconds() * 1000, "ms")


def _measure_listings(measure_ms, deployment, run_count):
    def invoke_command(command):
        result = CliRunner().invoke(main, command.split(), obj=deployment.flows)
        assert result.stdout.count("\n") > 1, (result.output, result.exception)

    for command in LISTINGS:
        milliseconds = measure_ms(lambda command=command: invoke_command(command))
        yield Figure(
            f"`celeryflow {command}` once the app is imported, with {run_count:,} runs stored",
            milliseconds,
            "ms",
            TARGET,
        )
        process_milliseconds = measure_ms(
            lambda command=command: deployment.run_cli(*command.split()).check_returncode()
        )
        yield Figure(f"`celeryflow {command}` as a whole process", process_milliseconds, "ms", TARGET)
    baseline_command = [sys.executable, "-c", "import celery, psycopg; celery.Celery()"]
    yield Figure(
        "Of which, starting Python with Celery and psycopg",
        measure_ms(lambda: subprocess.check_call(baseline_command)),
        "ms",
    )


def _measure_large_graph(measure_ms, deployment):
    with simulate(deployment.flows, database=deployment.database_url) as sim:
        deployment.module.montage.start(key="sky")
        sim.drain(scheduler=False)
    with deployment.start_flower() as flower, launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        wait_for_paint = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"

        def open_graph():
            page.goto(f"{flower.url}/flows/montage/run?key=sky")
            page.wait_for_function("() => document.querySelectorAll('.cf-node').length === 1738")
            page.evaluate(wait_for_paint)

        def select_nodes():
            for name in ("n5", "n900"):
                page.locator(f"[data-node={name}]").dispatch_event("click")
                page.locator(f"#cf-node[aria-label={name}] dl").wait_for()
                page.evaluate(wait_for_paint)

        return [
            Figure(
                "Opening the 1,738-node run until its graph is painted",
                measure_ms(open_graph),
                "ms",
                "under 3 s",
            ),
            Figure("Selecting a node in it", measure_ms(select_nodes) / 2, "ms"),
        ]
