"""Injects faults, one after another, into processes that it started, while the ledger is under load."""

import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tests.chaos import faults
from tests.chaos.deployment import LedgerDeployment
from tests.harness import DisconnectProxy, Postgres, Redis

_MAX_ACTIVE_RUNS = 12
_INTERVAL_RANGE_SECONDS = 0.8, 2.4  # between injections; a fault that lasts longer overlaps the next


class Fault(NamedTuple):
    kind: str
    inject: Callable
    targets: Sequence


@dataclass(frozen=True)
class Report:
    seed: int
    seconds: float
    fault_counts: Counter
    unit_count: int
    run_count: int
    lost_attempt_count: int
    retried_run_count: int
    lost_start_count: int
    violations: list[str]
    logs: str

    def __str__(self):
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(self.fault_counts.items()))
        return "\n".join(
            [
                f"Seed {self.seed}, {self.seconds:.0f} s, {self.fault_counts.total():,} faults: {kinds}.",
                f"{self.unit_count:,} nodes and shards in {self.run_count:,} runs; "
                f"{self.lost_attempt_count:,} attempts were lost.",
                f"{self.retried_run_count:,} runs were retried by the client after a worker was lost four times.",
                f"{self.lost_start_count:,} starts were repeated after a failover lost them.",
                *(self.violations[:30] or ["The ledger is exact to the cent, and no run is stuck."]),
            ]
        )


def run_chaos(*, min_seconds, min_faults=0, min_units=0, seed, log=lambda text: None):
    """Inject faults until every minimum is reached and every kind has occurred. Then finish and audit the ledger."""
    with (
        Postgres() as postgres,
        Redis() as redis,
        DisconnectProxy(postgres) as postgres_proxy,
        DisconnectProxy(redis) as redis_proxy,
        LedgerDeployment(
            postgres, redis, lease=f"{faults.LEASE_SECONDS}s", postgres_proxy=postgres_proxy, redis_proxy=redis_proxy
        ) as ledger,
    ):
        pools = "prefork", "prefork", "threads"
        with ThreadPoolExecutor() as executor:
            workers = executor.map(lambda pool: ledger.start_worker(pool=pool, loglevel="WARNING").container, pools)
            beats = executor.map(lambda _: ledger.start_beat(), range(2))
            workers, beats = list(workers), list(beats)
        fault_schedule = [
            *[Fault("killed pool process", faults.kill_pool_process, workers[:2])] * 4,
            *[Fault("killed worker", faults.kill_process, workers)] * 2,
            *[Fault("frozen worker", faults.freeze_process, workers)] * 2,
            Fault("restarted worker", faults.restart_worker, workers),
            Fault("killed beat", faults.kill_process, beats),
            Fault("flushed Redis", faults.flush_redis, [redis]),
            Fault("crashed Redis", faults.crash_server, [redis]),
            Fault("frozen Redis connections", partial(faults.freeze_connections, redis_proxy), [redis]),
            Fault("crashed PostgreSQL", faults.crash_server, [postgres]),
            Fault("frozen PostgreSQL connections", partial(faults.freeze_connections, postgres_proxy), [postgres]),
            Fault("full connection limit", partial(faults.exhaust_connection_limit, ledger), [postgres]),
            Fault("promoted replica", partial(faults.promote_lagging_replica, ledger), [postgres]),
        ]
        started_at, fault_counts = time.monotonic(), Counter()

        def is_done():
            return (
                fault_counts.keys() == {fault.kind for fault in fault_schedule}
                and time.monotonic() - started_at >= min_seconds
                and fault_counts.total() >= min_faults
                and ledger.unit_count >= min_units
            )

        with ledger.generate_load(_MAX_ACTIVE_RUNS) as load:
            for kind in _inject_faults(fault_schedule, random.Random(seed), lambda: load.done() or is_done()):
                fault_counts[kind] += 1
                elapsed = time.monotonic() - started_at
                log(f"{elapsed:5.0f} s  {ledger.unit_count:7,} done  fault {fault_counts.total()}: {kind}")
        ledger.wait_until_finished()
        violations = [f"{process.name} exited unexpectedly." for process in ledger.processes if not process.running]
        violations += ledger.audit()
        return Report(
            seed=seed,
            seconds=time.monotonic() - started_at,
            fault_counts=fault_counts,
            unit_count=ledger.unit_count,
            run_count=ledger.run_sql("SELECT count(*) FROM celeryflow_runs")[0][0],
            lost_attempt_count=ledger.run_sql("SELECT count(*) FROM celeryflow_history WHERE what = 'lost'")[0][0],
            retried_run_count=ledger.retried_run_count,
            lost_start_count=ledger.lost_start_count,
            violations=violations,
            logs=ledger.logs(),
        )


def _inject_faults(fault_schedule, rng, is_done):
    """Yield each fault's kind as it starts. A target has one fault at a time, and is restored at the end."""
    futures_by_target, remaining = {}, []
    with ThreadPoolExecutor(max_workers=8) as executor:
        while not is_done():
            time.sleep(rng.uniform(*_INTERVAL_RANGE_SECONDS))
            for target in [target for target, future in futures_by_target.items() if future.done()]:
                futures_by_target.pop(target).result()
            remaining = remaining or rng.sample(fault_schedule, len(fault_schedule))
            for fault in remaining:
                if free_targets := [target for target in fault.targets if target not in futures_by_target]:
                    target = rng.choice(free_targets)
                    futures_by_target[target] = executor.submit(fault.inject, target, random.Random(rng.random()))
                    remaining.remove(fault)
                    yield fault.kind
                    break
        for future in futures_by_target.values():
            future.result()
