"""The prefork pool's processes, forked and spawned."""

import pytest

from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded

pytestmark = pytest.mark.slow

SOURCE = """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    app.conf.worker_pool_start_method = {start_method!r}
    cancelled, parallel, sharded = map(flows.flow, ["cancelled", "parallel", "sharded"])

    @cancelled.node(name="work")
    def clean_up_when_cancelled():
        try:
            block_until_released("node")
        finally:
            record("finally")

    def square(number):
        return number * number

    @parallel.node(name="work")
    def use_process_pool(ctx):
        start_method = ctx.key.partition("-")[0]
        context = multiprocessing.get_context(None if start_method == "default" else start_method)
        with ProcessPoolExecutor(1, mp_context=context) as executor:
            return sum(executor.map(square, range(4)))

    numbers = sharded.split(lambda: range(4), name="numbers")
    numbers.shard(lambda item: item * item)
    numbers.merge(lambda results: sum(results))
"""


@pytest.fixture(scope="module", params=["fork", "spawn"])
def deployment(deploy_module, request):
    deployment = deploy_module(SOURCE.format(start_method=request.param))
    worker = deployment.start_worker(concurrency=1)
    yield deployment
    worker.kill()


def test_cancelled_node_runs_finally_block(deployment):
    run = deployment.module.cancelled.start()
    deployment.wait_until_blocked("node", timeout=TIMEOUT_SECONDS)

    run.cancel()

    assert wait_until(lambda: deployment.get_records("finally"), 15)


@pytest.mark.parametrize("start_method", ["default", "fork", "spawn"])
def test_node_can_use_process_pool_executor(deployment, start_method):
    run = deployment.module.parallel.start(key=f"{start_method}-{deployment.name}")

    assert assert_succeeded(run).result() == 14


def test_shards_run(deployment):
    assert assert_succeeded(deployment.module.sharded.start()).result() == 14
