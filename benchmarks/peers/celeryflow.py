"""celeryflow on PostgreSQL and Redis, with two prefork processes and the same Celery settings as the canvas peer."""

from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar

from benchmarks.peers import TIMEOUT_SECONDS, CheckedPeer
from tests.harness import Deployment


class CeleryFlowPeer(CheckedPeer):
    name = "celeryflow"
    env: ClassVar = {"BENCHMARK_DISPATCH": "broker"}
    worker_args = ("--without-heartbeat",)

    def set_up(self, cleanup: ExitStack) -> None:
        source, database = Path(__file__).with_name("celeryflow_flows.py"), self.postgres.create_database()
        deployment = cleanup.enter_context(Deployment(source, database_url=database, redis=self.redis, env=self.env))
        self.worker = deployment.start_worker(concurrency=2, loglevel="WARNING", args=self.worker_args)
        self._flows = deployment.flows

    def run_chain(self, length: int) -> int:
        return self._flows[f"chain{length}"].start().wait(TIMEOUT_SECONDS).result()

    def run_diamonds(self, count: int) -> list[int]:
        runs = self._flows["diamond"].start_many({"params": {"start": start}} for start in range(count))
        return [run.wait(TIMEOUT_SECONDS).result() for run in runs]

    def run_shards(self, count: int) -> int:
        return self._flows["sharded"].start(params={"count": count}).wait(TIMEOUT_SECONDS).result()


class LocalPeer(CeleryFlowPeer):
    name = 'celeryflow, dispatch="local"'
    env: ClassVar = {"BENCHMARK_DISPATCH": "local"}


class WithEventsPeer(CeleryFlowPeer):
    name = "celeryflow, Flower's events on"
    worker_args = ("--without-heartbeat", "--task-events")


class LocalWithEventsPeer(LocalPeer):
    name = "celeryflow, local, Flower's events on"
    worker_args = WithEventsPeer.worker_args


class UntunedPeer(CeleryFlowPeer):
    name = "celeryflow, Celery's default settings"
    env: ClassVar = {**CeleryFlowPeer.env, "BENCHMARK_DEFAULT_SETTINGS": "1"}
