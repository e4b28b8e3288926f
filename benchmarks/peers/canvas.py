"""Plain Celery canvas on Redis, with two prefork processes. It records nothing durably."""

import gc
from contextlib import ExitStack
from uuid import uuid4

from celery import chain

from benchmarks.peers import TIMEOUT_SECONDS, CheckedPeer
from benchmarks.peers.canvas_tasks import build_app
from tests.harness.celery_process import CeleryProcess


class Canvas(CheckedPeer):
    name = "Celery canvas"

    def set_up(self, cleanup: ExitStack) -> None:
        self._app = cleanup.enter_context(build_app(self.redis.url))
        self._tasks = self._app.tasks
        cleanup.callback(gc.collect)  # a result unsubscribes as it is freed, which needs Redis to be up
        worker = CeleryProcess(
            "benchmarks.peers.canvas_worker",
            env={"CELERY_BROKER_URL": self.redis.url},
            concurrency=2,
            loglevel="WARNING",
            args=["--without-heartbeat"],
        )
        cleanup.enter_context(worker)

    def run_chain(self, length: int) -> int:
        nodes = [*(self._tasks["inner"].s() for _ in range(length - 1)), self._tasks["last"].s()]
        return chain(nodes, app=self._app).delay(0).get(TIMEOUT_SECONDS)

    def run_diamonds(self, count: int) -> list[int]:
        result_ids = [str(uuid4()) for _ in range(count)]
        with self._app.producer_or_acquire() as producer:
            for start, result_id in enumerate(result_ids):
                self._tasks["top"].apply_async((start, result_id), producer=producer)
        return [self._app.AsyncResult(result_id).get(TIMEOUT_SECONDS) for result_id in result_ids]

    def run_shards(self, count: int) -> int:
        return self._tasks["split"].delay(count).get(TIMEOUT_SECONDS)


class ReplacingCanvas(Canvas):
    """Its diamonds are written as Celery's manual advises: the top replaces itself with the chord."""

    name = "Celery canvas, diamonds by self.replace"

    def run_diamonds(self, count: int) -> list[int]:
        with self._app.producer_or_acquire() as producer:
            results = [self._tasks["replacing_top"].apply_async((start,), producer=producer) for start in range(count)]
        return [result.get(TIMEOUT_SECONDS) for result in results]
