"""Nothing that celeryflow does on a worker's main loop waits for a server."""

import os
import signal
import time

from tests.harness import Redis, wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded

SOURCE = """
    sharded = flows.flow("sharded")
    sharded.split(lambda: [1], name="work").shard(lambda item, ctx: block_until_released(f"attempt {ctx.attempt}"))

    @app.task
    def plain():
        record("plain")
"""


def measure_plain_task_seconds(deployment):
    started_at = time.monotonic()
    deployment.module.plain.delay()
    wait_until(lambda: deployment.get_records("plain"), TIMEOUT_SECONDS)
    return time.monotonic() - started_at


def test_unknown_task_during_database_outage_does_not_block_consumer(deploy, postgres):
    deployment = deploy(SOURCE)
    worker = deployment.start_worker(concurrency=1)
    postgres.crash()

    for index in range(3):
        deployment.app.send_task("newer_flow.node", [index, "dispatch-id", 0])
    worker.wait_for_log("Received unregistered task")

    assert measure_plain_task_seconds(deployment) < 10


def test_lost_lane_does_not_update_chord_from_main_loop(deploy):
    with Redis() as chord_redis:
        deployment = deploy(SOURCE, env={"CELERYFLOW_REDIS": chord_redis.url})
        worker, run = deployment.start_worker(concurrency=1), deployment.module.sharded.start()
        child_pid = deployment.wait_until_blocked("attempt 1")

        os.kill(child_pid, signal.SIGKILL)
        worker.wait_for_log("Task handler raised error: WorkerLostError")

        assert not chord_redis.client.keys("celery-taskset-meta-*.[dc]")
        deployment.release("attempt 2")
        assert_succeeded(run)
