"""RabbitMQ 4 with the queue types, priorities and confirms that teams configure."""

import time

import pytest

from tests.harness import RabbitMQ4, wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded, list_attempt_outcomes

pytestmark = pytest.mark.slow

SOURCE = """
    from celery.signals import task_postrun

    app.conf.update(task_default_queue=__name__, **{settings})
    flows = CeleryFlow(app, tick="0.2s")

    sharded = flows.flow("sharded", queue=f"{{__name__}}-urgent", priority=1)
    numbers = sharded.split(lambda: range(4), name="numbers")
    numbers.shard(lambda item: item * item)
    numbers.merge(lambda results: sum(results))

    flows.flow("default").node(name="work")(lambda: 1)
    flows.flow("blocking").node(name="work")(lambda: block_until_released("node"))

    task_postrun.connect(lambda sender, **_: sender.name == "celeryflow.tick" and record("tick"), weak=False)
"""
CONFIRMS = {"broker_transport_options": {"confirm_publish": True}}
QUORUM = {"task_default_queue_type": "quorum", "task_create_missing_queue_type": "quorum"}


@pytest.fixture(scope="module")
def rabbitmq():
    with RabbitMQ4({"consumer_timeout": 3000}) as server:
        # The interval at which the timeout is checked, which rabbitmq.conf cannot set.
        server.run_rabbitmqctl("eval", "application:set_env(rabbit, channel_tick_interval, 500).")
        yield server


@pytest.fixture
def deploy_with_settings(deploy, rabbitmq, redis_server):
    env = {"CELERY_BROKER_URL": rabbitmq.url, "CELERYFLOW_REDIS": redis_server.url}
    return lambda settings: deploy(SOURCE.format(settings=settings), env=env)


@pytest.mark.parametrize(
    "settings",
    [{}, {"task_queue_max_priority": 10, **CONFIRMS}, QUORUM, {"task_default_queue_type": "quorum", **CONFIRMS}],
    ids=["classic", "priorities-confirms", "quorum", "default-quorum-confirms"],
)
def test_ticks_nodes_and_shards_run(deploy_with_settings, rabbitmq, settings):
    deployment = deploy_with_settings(settings)
    early_run = deployment.module.sharded.start()  # the client declares the queue before any worker
    beat = deployment.start_beat()
    deployment.start_worker(queues=[deployment.name, f"{deployment.name}-urgent"], env={"CELERYFLOW_NO_SWEEPER": "1"})

    assert assert_succeeded(early_run).result() == 14
    assert_succeeded(deployment.flows["default"].start())
    wait_until(lambda: deployment.get_records("tick"))
    assert "PRECONDITION_FAILED" not in deployment.logs()
    assert beat.running
    queue_types = dict(map(str.split, rabbitmq.run_rabbitmqctl("list_queues", "name", "type").splitlines()))
    tick_types = [kind for name, kind in queue_types.items() if name.startswith(f"celeryflow.tick.{deployment.name}")]
    assert tick_types == [settings.get("task_default_queue_type", "classic")]


def test_worker_refuses_quorum_queues_with_max_priority(deploy_with_settings):
    deployment = deploy_with_settings({**QUORUM, "task_queue_max_priority": 10})

    with pytest.raises(RuntimeError, match="task_queue_max_priority is 10, which RabbitMQ refuses for quorum queues"):
        deployment.start_worker()


@pytest.mark.parametrize(
    ("settings", "pool"), [({}, "prefork"), (QUORUM, "prefork"), ({}, "solo"), ({}, "threads"), ({}, "gevent")]
)
def test_node_outlasts_consumer_timeout_and_worker_stays_up(deploy_with_settings, rabbitmq, settings, pool):
    deployment = deploy_with_settings(settings)
    worker, run = deployment.start_worker(concurrency=1, pool=pool), deployment.flows["blocking"].start()
    deployment.wait_until_blocked("node")
    timeout_count = rabbitmq.logs().count("timed out")

    prefetched_run = deployment.flows["default"].start()
    wait_until(lambda: rabbitmq.logs().count("timed out") > timeout_count, TIMEOUT_SECONDS)
    deployment.release("node")

    assert list_attempt_outcomes(assert_succeeded(run)) == ["succeeded"]
    assert_succeeded(prefetched_run)
    assert_succeeded(deployment.flows["default"].start())
    assert worker.running
    assert "Unrecoverable error" not in worker.logs()


@pytest.mark.parametrize("settings", [{}, CONFIRMS], ids=["no-confirms", "confirms"])
def test_start_returns_during_memory_alarm_and_runs_finish_after_it(deploy_with_settings, rabbitmq, settings):
    deployment = deploy_with_settings(settings)
    deployment.start_worker(queues=[deployment.name, f"{deployment.name}-urgent"])
    assert_succeeded(deployment.flows["default"].start())
    rabbitmq.run_rabbitmqctl("set_vm_memory_high_watermark", "absolute", 1)
    runs = []
    try:
        for flow in "default", "sharded":  # the second needs to declare its queue
            started_at = time.monotonic()
            runs.append(deployment.flows[flow].start())
            print(f"start: {time.monotonic() - started_at:.1f} s")
            assert time.monotonic() - started_at < 20
        assert runs[0].state != "succeeded"
    finally:
        rabbitmq.run_rabbitmqctl("set_vm_memory_high_watermark", 0.6)

    for run in runs:
        assert_succeeded(run)
