"""Nodes and the app's plain tasks in one queue."""

import time

import pytest

from tests.harness import RabbitMQ, wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded, with_short_timeouts

pytestmark = pytest.mark.slow

SOURCE = """
    import os, time
    from celery.signals import before_task_publish, task_prerun

    app.conf.update(worker_prefetch_multiplier=1, task_queue_max_priority=10, task_default_queue=__name__)
    if os.environ.get("DEFAULT_PRIORITY"):
        app.conf.task_default_priority = int(os.environ["DEFAULT_PRIORITY"])

    for name, priority in {"low": -1, "default": 0, "high": 1, "highest": 2}.items():
        flows.flow(name, priority=priority).node(name="work")(lambda ctx: record("ran", ctx.key))

    sharded = flows.flow("sharded")
    numbers = sharded.split(lambda: range(4), name="numbers")
    numbers.shard(lambda item: item * item)
    numbers.merge(lambda results: sum(results))

    @app.task
    def plain(name):
        record("ran", name)

    @app.task
    def repeat():
        time.sleep(0.02)
        repeat.delay()

    @app.task
    def block():
        block_until_released("block")

    @before_task_publish.connect
    def record_publish(sender, **_):
        if not sender.endswith("repeat"):
            record("published", sender)

    task_prerun.connect(lambda sender, **_: sender.name == "celeryflow.tick" and record("tick"), weak=False)
"""


@pytest.fixture(scope="module")
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture(params=["redis_server", "rabbitmq"])
def broker_env(request, redis_server):
    return {"CELERY_BROKER_URL": request.getfixturevalue(request.param).url, "CELERYFLOW_REDIS": redis_server.url}


@pytest.mark.parametrize("default_priority", [None, "5"])
def test_default_nodes_and_plain_tasks_run_in_order_of_arrival(deploy, broker_env, default_priority):
    deployment = deploy(SOURCE, env={**broker_env, "DEFAULT_PRIORITY": default_priority})
    deployment.flows["low"].start(key="low")
    for index in range(2):
        deployment.module.plain.delay(f"task {index}")
        time.sleep(0.1)  # RabbitMQ orders messages only within one connection
        deployment.flows["default"].start(key=f"node {index}")
        time.sleep(0.1)
    for name in "high", "highest":
        deployment.flows[name].start(key=name)

    deployment.start_worker(concurrency=1)
    wait_until(lambda: len(deployment.get_records("ran")) == 7, TIMEOUT_SECONDS)

    expected = ["highest", "high", "task 0", "node 0", "task 1", "node 1"]
    has_no_lower_priority = broker_env["CELERY_BROKER_URL"].startswith("amqp") and not default_priority
    expected.insert(2 if has_no_lower_priority else 6, "low")
    assert [name for _, name in deployment.get_records("ran")] == expected


def test_steady_backlog_starves_no_shard_merge_tick_or_probe(deploy, broker_env):
    deployment = deploy(with_short_timeouts(SOURCE), env=broker_env)
    lost_run = deployment.flows["default"].start()
    with deployment.app.connection_for_write() as connection:
        wait_until(lambda: deployment.app.amqp.default_queue(connection.default_channel).purge())
    for _ in range(20):
        deployment.module.repeat.delay()
    deployment.start_worker(concurrency=1), deployment.start_beat()

    assert assert_succeeded(deployment.module.sharded.start()).result() == 14
    assert_succeeded(lost_run)
    assert wait_until(lambda: deployment.get_records("tick"))


def test_probe_does_not_resend_node_behind_long_backlog(deploy, broker_env):
    deployment = deploy(SOURCE, env=broker_env)
    deployment.start_worker(concurrency=1)
    deployment.module.block.delay()
    deployment.wait_until_blocked("block")
    for _ in range(100):  # each keeps the queue busy for 20 ms
        deployment.module.repeat.delay()
    run = deployment.flows["default"].start()
    wait_until(lambda: deployment.get_records("published", "celeryflow.probe"), TIMEOUT_SECONDS)

    deployment.release("block")

    assert_succeeded(run)
    assert len(deployment.get_records("published", "default.work")) == 1
