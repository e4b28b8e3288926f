"""The same work through each interface: the command line, embedded mode, `simulate`, and importing the package."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure
from benchmarks.peers import TIMEOUT_SECONDS, WrongResultError
from celeryflow.testing import simulate
from tests.harness import Deployment

_IMPORT_SCRIPT = """
import time, celery
app = celery.Celery("app")
started_at = time.perf_counter()
from celeryflow import CeleryFlow
flows = CeleryFlow(app)
flows.flow("one").node(name="node")(print)
print(time.perf_counter() - started_at)
"""


def run_suite(postgres, redis, quick):
    repeat_count = 1 if quick else 7
    imports = (float(subprocess.check_output([sys.executable, "-c", _IMPORT_SCRIPT])) for _ in range(repeat_count))
    yield Figure("importing celeryflow into a Celery app", median(imports) * 1000, "ms", "300 ms")
    source = Path(__file__).with_name("peers") / "celeryflow_flows.py"
    env = {"BENCHMARK_DISPATCH": "broker"}
    with Deployment(source, database_url=postgres.create_database(), redis=redis, env=env) as deployment:
        worker = deployment.start_worker(loglevel="WARNING")
        for args in (["--help"], ["check"], ["start", "chain10"], ["run", "chain10"], ["runs", "chain10"]):
            seconds = median(
                _time_call(lambda args=args: deployment.run_cli(*args).check_returncode()) for _ in range(repeat_count)
            )
            yield Figure(f"`celeryflow {args[0]}`", seconds * 1000, "ms", "300 ms" if args == ["--help"] else "")
        worker.kill("SIGTERM")
        with simulate(deployment.flows):
            yield from _measure_workloads(deployment.flows, "simulate", quick)
        with (
            tempfile.TemporaryDirectory() as directory,
            deployment.flows.embed(f"sqlite:///{directory}/flows.db") as flows,
        ):
            yield from _measure_workloads(flows, "embedded", quick)


def _measure_workloads(flows, mode, quick):
    def run_and_check(flow, starts, expected):
        results = [each.wait(TIMEOUT_SECONDS).result() for each in flows[flow].start_many(starts)]
        if set(results) != {expected}:
            raise WrongResultError(f"{flow} returned {results[0]!r} under {mode}, expected {expected!r}")

    diamond_count, shard_count = (20, 1_000) if quick else (200, 10_000)
    chain = median(_time_call(lambda: run_and_check("chain100", [{}], 100)) for _ in range(5))
    yield Figure(f"{mode}: chain", chain * 10, "ms a hop")
    seconds = _time_call(lambda: run_and_check("diamond", [{"params": {"start": 0}}] * diamond_count, 5))
    yield Figure(f"{mode}: diamonds", diamond_count * 4 / seconds, "nodes/s")
    seconds = _time_call(
        lambda: run_and_check("sharded", [{"params": {"count": shard_count}}], shard_count * (shard_count + 1) // 2)
    )
    yield Figure(f"{mode}: shards", shard_count / seconds, "shards/s")


def _time_call(function):
    started_at = time.perf_counter()
    function()
    return time.perf_counter() - started_at
