"""Priority latency under a backlog, and the latency and cost of limits. Two prefork processes, Celery's defaults."""

import itertools
import statistics
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.figures import Figure
from tests.harness import Deployment, wait_until

_TIMEOUT_SECONDS = 600
_BATCH_SIZE = 5_000
_key_numbers = itertools.count()


def run_suite(postgres, redis, quick: bool) -> list[Figure]:
    backlog_size, sample_count = (5_000, 50) if quick else (50_000, 300)

    @contextmanager
    def deploy():
        redis.flush()
        source = Path(__file__).with_name("capacity_flows.py")
        with Deployment(source, database_url=postgres.create_database(), redis=redis) as deployment:
            yield deployment

    figures = []
    for cap in (None, 100):
        with deploy() as deployment:
            figures += _measure_priority_latency(deployment, backlog_size, sample_count, cap)
    for parked_count, flow_count in ((sample_count * 2, 1), (backlog_size, 1), (backlog_size, 300)):
        with deploy() as deployment:
            figures += _measure_slot_refill(deployment, parked_count, flow_count, sample_count)
    with deploy() as deployment:
        return figures + _measure_throughput(deployment, sample_count * 2)


def _measure_priority_latency(deployment, backlog_size, sample_count, cap):
    """From calling start() to the first line of the node."""
    flows, delays = deployment.flows, []
    worker = deployment.start_worker(loglevel="WARNING")
    flows.set_queue_cap("celery", cap)
    flows["urgent"].start().wait(_TIMEOUT_SECONDS)

    def get_backlog_size():
        return sum(queue.depth + queue.parked for queue in flows.queues())

    while len(delays) < sample_count:
        while get_backlog_size() < backlog_size + _BATCH_SIZE:
            _start_runs(flows["bulk"], _BATCH_SIZE)
        for _ in range(25):
            started_at = time.time()
            delays.append(flows["urgent"].start().wait(_TIMEOUT_SECONDS).result() - started_at)
        assert get_backlog_size() >= backlog_size, "the backlog fell below backlog_size"
    worker.kill()
    label = f"Urgent run starts, {backlog_size:,} bulk nodes waiting {f'behind a cap of {cap}' if cap else 'in Redis'}"
    return _summarize_latencies(label, delays, "", "< 100 ms")


def _measure_slot_refill(deployment, parked_count, flow_count, sample_count):
    """From one node's last line to the first line of the next under a limit of one."""
    flows = deployment.flows
    started = [
        run for n in range(flow_count) for run in _start_runs(flows[f"single{n}"], -(-parked_count // flow_count))
    ]
    worker = deployment.start_worker(loglevel="WARNING")
    flows.set_limit("one", 1)
    started[sample_count + 10].wait(_TIMEOUT_SECONDS)
    # The first 10 runs are warm-up.
    timestamps = [run.result() for run in started[10 : sample_count + 10]]
    worker.kill()
    assert timestamps == sorted(timestamps), "the runs did not execute in start order"
    label = f"Freed slot refilled, {len(started):,} parked in {flow_count} flow{'s' * (flow_count > 1)}"
    return _summarize_latencies(
        label, [later - earlier for earlier, later in itertools.pairwise(timestamps)], "< 20 ms", ""
    )


def _measure_throughput(deployment, run_count):
    deployment.start_worker(loglevel="WARNING")
    node_count, seconds = run_count * deployment.module.CHAIN_LENGTH, {"free": [], "limited": [], "placed": []}
    for _ in range(3):
        for name, times in seconds.items():
            started_at = time.monotonic()
            runs = _start_runs(deployment.flows[name], run_count)
            assert all(run.wait(_TIMEOUT_SECONDS).state == "succeeded" for run in reversed(runs))
            times.append(time.monotonic() - started_at)
    wait_until(lambda: not any(limit.holders or limit.waiting for limit in deployment.flows.limits()))
    free, limited, placed = (node_count / statistics.median(times) for times in seconds.values())
    return [
        Figure("Nodes with no limit", free, "a second"),
        Figure("Nodes under a limit of 4", limited, "a second"),
        Figure("Limited against unlimited", 100 * limited / free, "%", ">= 50 %"),
        Figure("Nodes that ask for resources", placed, "a second"),
    ]


def _start_runs(flow, run_count):
    requests = [{"key": f"{next(_key_numbers):09}"} for _ in range(run_count)]
    return [
        run
        for offset in range(0, run_count, _BATCH_SIZE)
        for run in flow.start_many(requests[offset : offset + _BATCH_SIZE])
    ]


def _summarize_latencies(label, seconds, median_target, p99_target):
    return [
        Figure(f"{label}: median", statistics.median(seconds) * 1000, "ms", median_target),
        Figure(f"{label}: p99", statistics.quantiles(seconds, n=100, method="inclusive")[98] * 1000, "ms", p99_target),
    ]
