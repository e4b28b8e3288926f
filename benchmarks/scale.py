"""Inputs that the engine was not tuned to, on two prefork processes with Celery's default settings."""

import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from benchmarks.figures import Figure, get_peak_megabytes
from benchmarks.peers import TIMEOUT_SECONDS, WrongResultError
from tests.harness import Deployment, LatencyProxy, Redis
from tests.harness.programs import ROOT

SHAPES = ROOT.parent / "shared" / "workflow-shapes"
CHAIN_LENGTH = 20
SLOT_COUNT = 2


def run_suite(postgres, redis, quick):
    with _deploy(postgres.create_database(), parent_count=200 if quick else 5_000) as plain:
        measure_chain = partial(_measure_chain, reference=plain, sample_count=2 if quick else 30)
        yield from _measure_graphs(plain, quick)
        yield from _measure_cost_per_node(plain, postgres, 5 if quick else 200)
        yield measure_chain("results of 100 KB", plain, "heavy")
        yield from _measure_utilization(plain, quick)
        with _deploy(postgres.create_database(), idle_flow_count=500) as with_many_flows:
            yield measure_chain("500 scheduled flows registered", with_many_flows, "small")
            yield Figure("an idle worker with those flows", _measure_idle_cpu(with_many_flows), "% of a core")
        with LatencyProxy(postgres, 0.001) as proxy, _deploy(proxy.route(postgres.create_database())) as with_latency:
            yield measure_chain("1 ms more to PostgreSQL", with_latency, "small")
            yield measure_chain("1 ms more to PostgreSQL, local dispatch", with_latency, "small_local")
        yield from _measure_shard_throughput(plain, 20_000 if quick else 1_000_000)
        with _deploy(postgres.create_database()) as with_history:
            row_count = 20_000 if quick else 10_000_000
            _copy_first_run(with_history, row_count // CHAIN_LENGTH)
            yield measure_chain(f"{row_count:,} node rows stored", with_history, "small")
            yield Figure("an idle worker on that database", _measure_idle_cpu(with_history), "% of a core")


@contextmanager
def _deploy(database_url, parent_count=1, idle_flow_count=0):
    env = {
        "BENCHMARK_SHAPES": str(SHAPES),
        "BENCHMARK_PARENTS": str(parent_count),
        "BENCHMARK_IDLE_FLOWS": str(idle_flow_count),
    }
    source = Path(__file__).with_name("scale_flows.py")
    with Redis() as redis, Deployment(source, database_url=database_url, redis=redis, env=env) as deployment:
        deployment.start_worker(concurrency=SLOT_COUNT, loglevel="WARNING")
        _time_run(deployment, "small")
        yield deployment


def _time_run(deployment, flow, **arguments):
    started_at = time.perf_counter()
    run = deployment.flows[flow].start(**arguments).wait(TIMEOUT_SECONDS)
    seconds = time.perf_counter() - started_at
    if run.state != "succeeded":
        raise WrongResultError(str(run.why()))
    return seconds, run


def _measure_chain(label, deployment, flow, *, reference, sample_count):
    """Its samples are interleaved with those of the reference, because a machine's speed drifts."""
    plain = "small_local" if flow == "small_local" else "small"
    pairs = [(_time_run(deployment, flow)[0], _time_run(reference, plain)[0]) for _ in range(sample_count)]
    seconds, baseline = map(median, zip(*pairs, strict=True))
    return Figure(
        f"chain, {label}", seconds / CHAIN_LENGTH * 1000, f"ms a hop ({seconds / baseline:.2f}x the plain time)"
    )


def _measure_graphs(deployment, quick):
    shapes = [path.stem for path in sorted(SHAPES.glob("*.json"), key=lambda path: path.stat().st_size)]
    for name in [*(shapes[:1] if quick else shapes), "wide"]:
        node_count = len(deployment.flows[name].code.spec.nodes)
        seconds = median(_time_run(deployment, name)[0] for _ in range(3))
        label = f"a join of {node_count - 1:,} parents" if name == "wide" else f"{name}, {node_count:,} nodes"
        yield Figure(label, seconds / node_count * 1000, "ms a node", "flat")


def _measure_utilization(deployment, quick):
    seconds, run = _time_run(deployment, "uneven")
    yield Figure("5,000 shards of very uneven length", seconds / (run.result() / SLOT_COUNT), "x the ideal time")
    for dispatch in ("broker", "local"):
        started_at = time.time()
        started = deployment.flows[f"busy_{dispatch}"].start_many([{}] * (5 if quick else 50))
        runs = [each.wait(TIMEOUT_SECONDS) for each in reversed(started)]
        seconds = max(each.ended_at.timestamp() for each in runs) - started_at
        utilization = 100 * sum(each.result() for each in runs) / (seconds * SLOT_COUNT)
        yield Figure(f"workers busy, with 50 ms nodes and {dispatch} dispatch", utilization, "%", "95%")


def _measure_shard_throughput(deployment, shard_count):
    seconds, run = _time_run(deployment, "many", params={"count": shard_count})
    if run.result() != shard_count * (shard_count + 1) // 2:
        raise WrongResultError(f"{shard_count:,} shards returned {run.result()}")
    yield Figure(f"{shard_count:,} shards", shard_count / seconds, "shards/s")
    peaks = [get_peak_megabytes(each.pid) for each in (psutil.Process(), *psutil.Process().children(recursive=True))]
    yield Figure("the largest process by then, servers included", max(peaks), "MB", "300 MB")


def _measure_cost_per_node(deployment, postgres, run_count):
    def read_counters():
        servers = psutil.Process(postgres.pid).children()
        wal_bytes = deployment.run_sql("SELECT pg_current_wal_lsn() - '0/0'")[0][0]
        commands = deployment.redis.client.info("stats")["total_commands_processed"]
        return (
            {server.pid: sum(server.cpu_times()[:2]) for server in servers if server.is_running()},
            wal_bytes,
            commands,
        )

    for flow in ("small", "small_local"):
        cpu, wal_bytes, commands = read_counters()
        for each in deployment.flows[flow].start_many([{}] * run_count):
            each.wait(TIMEOUT_SECONDS)
        cpu_after, wal_bytes_after, commands_after = read_counters()
        node_count, dispatch = run_count * CHAIN_LENGTH, "local" if flow == "small_local" else "broker"
        seconds = sum(used - cpu.get(pid, 0) for pid, used in cpu_after.items())
        yield Figure(f"PostgreSQL CPU, {dispatch} dispatch", seconds / node_count * 1000, "ms a node")
        yield Figure(
            f"write-ahead log, {dispatch} dispatch", float(wal_bytes_after - wal_bytes) / node_count, "bytes a node"
        )
        yield Figure(f"Redis commands, {dispatch} dispatch", (commands_after - commands) / node_count, "a node")


def _copy_first_run(deployment, copy_count):
    expressions = {"id": "id + n", "run_id": "run_id + n", "key": "key || n", "sort_time": "sort_time - n"}
    for table in ("celeryflow_runs", "celeryflow_steps", "celeryflow_edges"):
        columns = deployment.run_sql("SELECT column_name FROM information_schema.columns WHERE table_name = %s", table)
        names = [name for (name,) in columns]
        selected = ", ".join(expressions.get(name, name) for name in names)
        deployment.run_sql(
            f"INSERT INTO {table} ({', '.join(names)}) "
            f"SELECT {selected} FROM generate_series(1, {copy_count}) n, {table}"
        )
    deployment.run_sql("VACUUM ANALYZE")
    deployment.run_sql("CHECKPOINT")


def _measure_idle_cpu(deployment, seconds=10):
    worker = psutil.Process(deployment.processes[0].pid)
    before = sum(worker.cpu_times()[:2])
    time.sleep(seconds)
    return 100 * (sum(worker.cpu_times()[:2]) - before) / seconds
