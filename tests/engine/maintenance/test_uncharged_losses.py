"""Shutdowns and other nodes' crashes do not count towards a node's lost attempts."""

import os
import signal

import pytest

from celeryflow.settings import MAX_LOST_ATTEMPTS
from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded, list_attempt_outcomes

pytestmark = pytest.mark.slow

SOURCE = """
    import os, time

    flows = CeleryFlow(app, lease=os.environ.get("LEASE", "1h"))
    blocking, sharded, healthy, crashing = map(flows.flow, ["blocking", "sharded", "healthy", "crashing"])

    @blocking.node(name="work")
    def block(ctx):
        block_until_released(f"attempt {ctx.attempt}")

    sharded.split(lambda: [1], name="work").shard(lambda item, ctx: block_until_released(f"attempt {ctx.attempt}"))

    @healthy.node(name="work")
    def run_beside_crash(ctx):
        record("healthy", os.getpid())
        time.sleep(1.5)

    @crashing.node(name="work")
    def crash():
        time.sleep(0.7)
        os._exit(1)
"""


def get_loss_count(deployment, flow):
    steps = deployment.run_sql("SELECT sum(lost_attempt_count) FROM celeryflow_steps WHERE flow = %s", flow)
    shards = deployment.run_sql("SELECT coalesce(sum(lost_attempt_count), 0) FROM celeryflow_shards")
    return steps[0][0] + shards[0][0]


def test_repeated_cold_shutdowns_do_not_fail_node(deploy):
    deployment = deploy(SOURCE)
    worker, run = deployment.start_worker(concurrency=1), deployment.module.blocking.start()
    shutdown_count = MAX_LOST_ATTEMPTS + 1
    deployment.release(f"attempt {shutdown_count + 1}")

    for attempt in range(1, shutdown_count + 1):
        deployment.wait_until_blocked(f"attempt {attempt}")
        worker.restart(signal="SIGQUIT")

    assert list_attempt_outcomes(assert_succeeded(run)) == ["lost"] * shutdown_count + ["succeeded"]


@pytest.mark.parametrize(("pool", "flow"), [("solo", "blocking"), ("solo", "sharded"), ("gevent", "blocking")])
def test_cold_shutdown_requeues_attempt_without_charge(deploy, pool, flow):
    deployment = deploy(SOURCE)
    worker, run = deployment.start_worker(pool=pool), deployment.flows[flow].start()
    deployment.wait_until_blocked("attempt 1")
    deployment.release("attempt 2")

    worker.restart(signal="SIGQUIT")

    assert_succeeded(run)
    assert get_loss_count(deployment, flow) == 0


def test_cold_shutdown_on_threads_lets_node_finish(deploy):
    deployment = deploy(SOURCE)
    worker, run = deployment.start_worker(pool="threads"), deployment.module.blocking.start()
    deployment.wait_until_blocked("attempt 1")

    worker.send_signal("SIGQUIT")
    worker.wait_for_log("Hitting Ctrl+C again")
    deployment.release("attempt 1")
    worker.wait()

    assert list_attempt_outcomes(assert_succeeded(run)) == ["succeeded"]
    assert "NotImplementedError" not in worker.logs()


def test_sigterm_to_pool_processes_during_shutdown_is_not_charged(deploy):
    deployment = deploy(SOURCE)
    worker, run = deployment.start_worker(concurrency=1), deployment.module.blocking.start()
    child_pid = deployment.wait_until_blocked("attempt 1")

    worker.send_signal("SIGTERM")
    os.kill(child_pid, signal.SIGTERM)

    wait_until(lambda: "lost" in list_attempt_outcomes(run), TIMEOUT_SECONDS)
    assert get_loss_count(deployment, "blocking") == 0


def test_sigkill_after_grace_period_is_not_counted_as_crash(deploy):
    deployment = deploy(SOURCE, env={"LEASE": "2s"})
    worker, run = deployment.start_worker(concurrency=1), deployment.module.blocking.start()
    deployment.wait_until_blocked("attempt 1")
    worker.send_signal("SIGTERM")
    wait_until(lambda: not deployment.flows.workers()[0].queues)

    worker.restart(signal="SIGKILL")
    deployment.wait_until_blocked("attempt 2")

    assert list_attempt_outcomes(run) == ["lost", "running"]
    assert deployment.run_sql("SELECT lost_attempt_count, worker_crash_count, wait_state FROM celeryflow_steps") == [
        (0, 0, None)
    ]


@pytest.mark.timeout(240)
def test_crash_on_threads_fails_only_crashing_node(deploy):
    deployment = deploy(SOURCE, env={"LEASE": "1s"})
    healthy_run, crashing_run = deployment.module.healthy.start(), deployment.module.crashing.start()
    worker = deployment.start_worker(pool="threads", concurrency=4)

    def restart_until_runs_end():
        if not worker.container.running:
            worker.container.start()
        return {healthy_run.state, crashing_run.state} <= {"succeeded", "failed"}

    wait_until(restart_until_runs_end, 200)

    assert "lost" in list_attempt_outcomes(assert_succeeded(healthy_run))
    assert get_loss_count(deployment, "healthy") == 0
    assert crashing_run.state == "failed"
    assert "Worker lost" in crashing_run.error
