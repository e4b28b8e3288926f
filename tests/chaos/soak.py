"""A steady load without faults, which checks that resource usage and latency do not grow over time."""

import signal
import statistics
import sys
import time
from dataclasses import dataclass

import click
import psutil

from tests.chaos.amounts import HOP_COUNT
from tests.chaos.deployment import LedgerDeployment
from tests.harness import Postgres, Redis

_SAMPLE_SECONDS = 5


@dataclass(frozen=True)
class Gauge:
    """The median of the last fifth may be `factor` times that of the middle fifth, plus `tolerance`."""

    name: str
    factor: float
    tolerance: float

    def check_growth(self, samples):
        readings, fifth = [sample[self] for sample in samples], max(1, len(samples) // 5)
        first, middle, last = (statistics.median(readings[start:][:fifth]) for start in (0, 2 * fifth, -fifth))
        is_flat = last <= middle * self.factor + self.tolerance
        return is_flat, f"{self.name:40}{first:9.1f}{middle:9.1f}{last:9.1f}  {'flat' if is_flat else 'GROWS'}"


# The first third is warm-up: Celery keeps a record of each chord for five minutes.
MEMORY = Gauge("Worker memory, MB", 1.005, 2)
FILES = Gauge("Workers' open files", 1, 6)
DATABASE_CONNECTIONS = Gauge("PostgreSQL connections", 1, 3)
REDIS_CONNECTIONS = Gauge("Redis connections", 1, 4)
REDIS_KEYS = Gauge("Redis keys", 1.1, 10)
HOP = Gauge("From one node to the next, ms", 1.5, 1)
CPU = Gauge("Worker CPU for a ledger day, ms", 1.3, 0)
GAUGES = MEMORY, FILES, DATABASE_CONNECTIONS, REDIS_CONNECTIONS, REDIS_KEYS, HOP, CPU


class ResourceSampler:
    def __init__(self, ledger, workers):
        self._ledger = ledger
        self._processes = [each for worker in workers for each in (psutil.Process(worker.pid), *worker.children())]
        self._last_usage = self._get_cpu_seconds(), 0

    def take_sample(self):
        ledger, started_at = self._ledger, time.monotonic()
        ledger.module.latency_chain.start().wait(60)
        hop = (time.monotonic() - started_at) / HOP_COUNT
        (cpu_before, day_count_before), self._last_usage = self._last_usage, (self._get_cpu_seconds(), ledger.day_count)
        connections = ledger.run_sql("SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'celeryflow%'")
        return {
            MEMORY: sum(process.memory_info().rss for process in self._processes) / 1e6,
            FILES: sum(process.num_fds() for process in self._processes),
            DATABASE_CONNECTIONS: connections[0][0],
            REDIS_CONNECTIONS: ledger.redis.client.info("clients")["connected_clients"],
            REDIS_KEYS: ledger.redis.client.dbsize(),
            HOP: 1000 * hop,
            CPU: 1000 * (self._last_usage[0] - cpu_before) / max(1, ledger.day_count - day_count_before),
        }

    def _get_cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self._processes)


@click.command()
@click.option("--minutes", default=15.0, show_default=True, type=click.FloatRange(min=0.5))
@click.option("--rate", default=1.0, show_default=True, help="Ledger days per second; one is 184 nodes and shards.")
def main(minutes, rate):
    """Run a sharded ledger at a steady rate, measure the workers' resource usage, and audit it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    with Postgres() as postgres, Redis() as redis, LedgerDeployment(postgres, redis, lease="30s") as ledger:
        sampler = ResourceSampler(ledger, [ledger.start_worker(loglevel="WARNING") for _ in range(2)])
        ledger.start_beat()
        samples, started_at = [], time.monotonic()
        while (elapsed := time.monotonic() - started_at) < minutes * 60:
            if elapsed >= (len(samples) + 1) * _SAMPLE_SECONDS:
                samples.append(sampler.take_sample())
                click.echo(f"{elapsed:5.0f} s " + "".join(f"{reading:9.1f}" for reading in samples[-1].values()))
            elif ledger.day_count < elapsed * rate:
                ledger.start_day()
            else:
                time.sleep(0.02)
        ledger.wait_until_finished()
        violations = ledger.audit()
    results = [gauge.check_growth(samples) for gauge in GAUGES]
    click.echo(f"{'':40}{'first':>9}{'middle':>9}{'last':>9}")
    click.echo("\n".join(line for _, line in results))
    click.echo(
        "\n".join(violations[:30]) or f"{ledger.unit_count:,} nodes and shards; the ledger is exact to the cent."
    )
    sys.exit(bool(violations) or not all(is_flat for is_flat, _ in results))


if __name__ == "__main__":
    main()
