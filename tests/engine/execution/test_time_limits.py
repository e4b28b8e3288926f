import pytest

from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded, list_attempt_outcomes, with_short_timeouts

pytestmark = pytest.mark.slow

SOURCE = """
    import signal

    def exceed_time_limit(ctx, ignore_signals=False):
        if ignore_signals:  # like a C call that never checks for signals
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)
            signal.signal(signal.SIGURG, signal.SIG_IGN)
        block_until_released(ctx.key)

    plain, sharded, uninterruptible = (
        flows.flow(name, time_limit="1s") for name in ("plain", "sharded", "uninterruptible")
    )

    @plain.node(name="work")
    def block_on_first_attempt(ctx):
        if ctx.attempt == 1:
            exceed_time_limit(ctx)
        return ctx.attempt

    @uninterruptible.node(name="work")
    def block_signals_on_first_attempt(ctx):
        if ctx.attempt == 1:
            exceed_time_limit(ctx, ignore_signals=True)
        return ctx.attempt

    @sharded.split(name="work", parallelism=1)
    def items():
        return range(30)

    @items.shard
    def block_on_one_item(item, ctx):
        if item == 15 and ctx.attempt == 1:
            exceed_time_limit(ctx)
        return ctx.attempt
"""


@pytest.mark.parametrize("pool", ["prefork", "threads", "solo"])
def test_attempt_exceeding_time_limit_fails_and_is_fenced(deploy, pool):
    deployment = deploy(with_short_timeouts(SOURCE))
    deployment.start_worker(pool=pool)

    node = deployment.module.plain.start(key="node").wait(TIMEOUT_SECONDS)
    assert (node.state, "time_limit=1s" in node.error) == ("failed", True)
    node.retry_failed()
    deployment.release("node")
    assert assert_succeeded(node).result() == 2
    assert list_attempt_outcomes(node) == ["failed", "succeeded"]

    run = deployment.module.sharded.start(key="shard")
    (timed_out,) = wait_until(lambda: run.nodes["work"].shards.failures(), TIMEOUT_SECONDS)
    assert (timed_out.index, "time_limit=1s" in timed_out.error) == (15, True)
    deployment.release("shard")
    assert run.wait(TIMEOUT_SECONDS).nodes["work"].shards.succeeded == 29
    run.retry_failed()
    assert assert_succeeded(run).result() == [1] * 15 + [2] + [1] * 14


def test_hard_time_limit_kills_process_and_allows_retry(deploy):
    deployment = deploy(with_short_timeouts(SOURCE))
    worker, run = deployment.start_worker(concurrency=1), deployment.module.uninterruptible.start()
    child_pid = deployment.wait_until_blocked(run.key)

    assert "time_limit=1s" in run.wait(TIMEOUT_SECONDS).error
    run.retry_failed()

    assert assert_succeeded(run).result() == 2
    assert child_pid not in [each.pid for each in worker.children()]
    assert not deployment.redis.client.keys("celeryflow:lock:*")
    wait_until(lambda: not deployment.run_sql("SELECT * FROM celeryflow_revoked_attempts"))
