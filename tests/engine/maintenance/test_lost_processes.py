import os
import signal

import psycopg
import pytest

from tests.harness import wait_until
from tests.helpers import (
    LEASE_SECONDS,
    TIMEOUT_SECONDS,
    assert_succeeded,
    list_attempt_outcomes,
    wait_for_sweeps,
    with_short_timeouts,
)

pytestmark = pytest.mark.slow

CRASHING_SOURCE = """
    import os, signal

    def kill_process():
        os.kill(os.getpid(), signal.SIGKILL)

    once, always, batch, poisoned = map(flows.flow, ["once", "always", "batch", "poisoned"])

    @once.node(name="work")
    def crash_once(ctx):
        return ctx.attempt > 1 or kill_process()

    @always.node(name="work", max_retries=5)
    def crash_always():
        record("always")
        kill_process()

    @batch.split(parallelism=1, name="work")
    def batch_items():
        return range(400)

    @batch_items.shard
    def crash_once_in_batch(item, ctx):
        marker = __file__ + ".crashed"
        if item == 200 and not os.path.exists(marker):
            open(marker, "w").close()
            kill_process()
        return item

    @poisoned.split(parallelism=1, name="work")
    def poisoned_items():
        return range(40)

    @poisoned_items.shard
    def crash_on_one_item(item):
        return kill_process() if item == 20 else item
"""

BLOCKING_SOURCE = """
    flow = flows.flow("blocking")

    @flow.node
    def work(ctx):
        record("started", ctx.key, ctx.attempt)
        block_until_released(f"attempt {ctx.attempt}")
        return ctx.attempt

    @flow.node
    def after(ctx, work):
        record("after", ctx.key, work)
"""


@pytest.fixture(scope="module")
def crashing_deployment(deploy_module):
    # With a lease of an hour, only the worker's orphan detection can find a crashed pool process in time.
    deployment = deploy_module(f"    flows = CeleryFlow(app, lease='1h')\n{CRASHING_SOURCE}")
    deployment.start_worker(concurrency=4)
    return deployment


def test_node_that_crashes_once_succeeds_without_using_retry(crashing_deployment):
    assert list_attempt_outcomes(assert_succeeded(crashing_deployment.module.once.start())) == ["lost", "succeeded"]


def test_node_that_always_crashes_fails_as_worker_lost(crashing_deployment):
    run = crashing_deployment.module.always.start().wait(2 * TIMEOUT_SECONDS)

    assert run.state == "failed"
    assert "Worker lost" in run.error
    assert len(crashing_deployment.get_records("always")) == 4


def test_crash_in_shard_batch_uses_no_attempt_of_other_shards(crashing_deployment):
    run = assert_succeeded(crashing_deployment.module.batch.start())

    assert run.result("work") == list(range(400))
    assert {shard.attempts for shard in run.nodes["work"].shards if shard.index != 200} == {1}


def test_shard_that_always_crashes_fails_no_other_shard(crashing_deployment):
    run = crashing_deployment.module.poisoned.start().wait(2 * TIMEOUT_SECONDS)

    shards = run.nodes["work"].shards
    assert [(shard.index, "Worker lost" in shard.error) for shard in shards.failures()] == [(20, True)]
    assert {(shard.state, shard.attempts) for shard in shards if shard.index != 20} == {("succeeded", 1)}


def test_node_of_killed_worker_is_requeued(deploy):
    deployment = deploy(with_short_timeouts(BLOCKING_SOURCE))
    worker, run = deployment.start_worker(), deployment.module.flow.start(key="k")
    deployment.wait_until_blocked("attempt 1")
    deployment.release("attempt 2")

    worker.restart(signal="SIGKILL")

    assert list_attempt_outcomes(assert_succeeded(run), "work") == ["lost", "succeeded"]
    assert deployment.get_records("after") == [("after", "k", 2)]


def test_resumed_worker_cannot_overwrite_result_of_retry(deploy):
    deployment = deploy(with_short_timeouts(BLOCKING_SOURCE))
    frozen, run = deployment.start_worker(pool="threads"), deployment.module.flow.start(key="k")
    deployment.wait_until_blocked("attempt 1")
    frozen.freeze()
    deployment.start_worker(pool="threads")
    deployment.wait_until_blocked("attempt 2", timeout=TIMEOUT_SECONDS)

    deployment.release("attempt 1")
    frozen.thaw()
    frozen.wait_for_log("fenced")

    assert run.nodes["work"].state == "running"
    deployment.release("attempt 2")
    assert assert_succeeded(run).result("work") == 2
    assert deployment.get_records("after") == [("after", "k", 2)]


@pytest.mark.parametrize("pool", ["prefork", "threads", "solo"])
def test_warm_shutdown_finishes_running_node_and_requeues_prefetched_nodes(deploy, pool):
    deployment = deploy(with_short_timeouts(BLOCKING_SOURCE))
    stopping_worker = deployment.start_worker(pool=pool, concurrency=1)
    runs = deployment.module.flow.start_many([{"key": key} for key in "abc"])
    deployment.wait_until_blocked("attempt 1")

    stopping_worker.send_signal("SIGTERM")
    deployment.start_worker(pool="threads", concurrency=4)
    wait_for_sweeps(deployment, LEASE_SECONDS + 1)
    deployment.release("attempt 1")

    assert stopping_worker.wait() == 0
    assert [list_attempt_outcomes(assert_succeeded(run), "work") for run in runs] == [["succeeded"]] * 3
    assert len(deployment.get_records("started")) == 3
    assert len(deployment.run_sql("SELECT * FROM celeryflow_workers")) == 1


def test_cold_shutdown_requeues_node_before_lease_expires(deploy):
    deployment = deploy(f"    flows = CeleryFlow(app, lease='1h')\n{BLOCKING_SOURCE}")
    worker, run = deployment.start_worker(), deployment.module.flow.start()
    deployment.wait_until_blocked("attempt 1")
    deployment.release("attempt 2")

    worker.restart(signal="SIGQUIT")

    assert list_attempt_outcomes(assert_succeeded(run), "work") == ["lost", "succeeded"]


def test_run_cancelled_without_workers_executes_nothing(deploy):
    deployment = deploy(with_short_timeouts(BLOCKING_SOURCE))
    cancelled = deployment.module.flow.start(key="cancelled")
    cancelled.cancel()
    later = deployment.module.flow.start(key="later")
    deployment.release("attempt 1")

    deployment.start_worker(pool="solo")

    assert_succeeded(later)
    assert {key for _, key, _ in deployment.get_records()} == {"later"}
    assert cancelled.state == "cancelled"


def test_unserved_queue_is_reported_and_consumed_by_new_worker(deploy):
    deployment = deploy(
        with_short_timeouts(BLOCKING_SOURCE)
        + '\nflows.on("queue_unserved")(lambda event: record("unserved", event.message))'
    )
    deployment.release("attempt 1")
    idle_worker = deployment.start_worker()
    assert deployment.app.control.cancel_consumer("celery", reply=True, limit=1, timeout=TIMEOUT_SECONDS)
    wait_until(lambda: "celery" not in deployment.flows.runtime.engine.get_config().workers[0].profile.queues)

    run = deployment.module.flow.start()

    assert "'celery'" in wait_until(lambda: deployment.get_records("unserved"), TIMEOUT_SECONDS)[0][1]
    deployment.start_worker(pool="solo")
    assert_succeeded(run)
    assert not {record.pid for record in deployment.get_records("started")} & {
        child.pid for child in idle_worker.children()
    }


def test_nodes_reserved_by_stalled_worker_run_on_another_worker(deploy):
    deployment = deploy(with_short_timeouts(BLOCKING_SOURCE))
    stalled_worker = deployment.start_worker(concurrency=1)
    os.kill(stalled_worker.children()[0].pid, signal.SIGSTOP)  # its parent still prefetches and sends heartbeats
    runs = deployment.module.flow.start_many([{"key": key} for key in "abc"])
    stalled_worker.wait_for_log("received", count=3)
    deployment.release("attempt 1")

    deployment.start_worker(pool="solo")

    assert [list_attempt_outcomes(assert_succeeded(run), "work") for run in runs] == [["succeeded"]] * 3


def test_merge_runs_once_when_last_lane_crashes_between_commit_and_chord_update(deploy):
    deployment = deploy(
        with_short_timeouts("""
        import os, signal
        from celeryflow.engine.execution.executor import TaskExecutor

        flow = flows.flow("sharded")

        @flow.split(parallelism=1)
        def work():
            return range(5)

        @work.shard
        def double(item):
            record("shard", item)
            return 2 * item

        @work.merge
        def total(results):
            record("merge")
            return sum(results)

        def execute_and_crash(self, execute=TaskExecutor.execute):
            outcome = execute(self)
            if self.has_ended_chord_member:
                record("crashed")
                os.kill(os.getpid(), signal.SIGKILL)
            return outcome

        if os.environ.get("CRASH_AFTER_LANE"):
            TaskExecutor.execute = execute_and_crash
        """)
    )
    deployment.start_worker(env={"CRASH_AFTER_LANE": "1"})

    assert assert_succeeded(deployment.module.flow.start()).result() == 20
    assert deployment.get_records() == [*(("shard", item) for item in range(5)), ("crashed",), ("merge",)]


def test_locked_run_does_not_block_lease_expiry_of_other_runs(deploy, database_url):
    deployment = deploy(with_short_timeouts(BLOCKING_SOURCE))
    worker = deployment.start_worker(pool="threads")
    runs = deployment.module.flow.start_many([{"key": "locked"}, {"key": "free"}])
    deployment.wait_until_blocked("attempt 1", count=2)
    deployment.release("attempt 2")

    with psycopg.connect(database_url) as blocker:
        blocker.execute("SELECT 1 FROM celeryflow_runs WHERE key = 'locked' FOR UPDATE")
        worker.restart(signal="SIGKILL")
        assert_succeeded(runs[1])

    assert_succeeded(runs[0])
