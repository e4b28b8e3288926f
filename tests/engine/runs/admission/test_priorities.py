import pytest

pytestmark = pytest.mark.slow

SOURCE = """
    app.conf.update(worker_prefetch_multiplier=1, task_queue_max_priority=10)
    if app.conf.broker_url.startswith("amqp"):  # RabbitMQ has no priority below 0 for the last band
        app.conf.task_default_priority = 5

    for name, priority in {"low": -1, "normal": 0, "high": 1, "top": 50}.items():
        flows.flow(name, priority=priority).node(name="work")(lambda ctx: record(ctx.key))

    flows.flow("bulk").node(name="block")(lambda: block_until_released("bulk"))
    flows.flow("payment", queue="urgent").node(name="pay")(lambda: "paid")
"""


@pytest.mark.parametrize("broker", ["redis_server", "rabbitmq"])
def test_broker_delivers_higher_priority_first(deploy, redis_server, broker, request):
    urls = {"CELERY_BROKER_URL": request.getfixturevalue(broker).url, "CELERYFLOW_REDIS": redis_server.url}
    deployment = deploy(SOURCE, env=urls)
    runs = [
        deployment.flows[name].start(key=f"{name}{index}")
        for index in (1, 2)
        for name in ("low", "normal", "high", "top")
    ]

    deployment.start_worker(concurrency=1)
    for run in runs:
        run.wait(60)
    assert [key for (key,) in deployment.get_records()] == [
        "top1",
        "top2",
        "high1",
        "high2",
        "normal1",
        "normal2",
        "low1",
        "low2",
    ]


def test_dedicated_queue_runs_while_other_workers_are_saturated(deploy):
    deployment = deploy(SOURCE)
    deployment.start_worker(concurrency=1)
    deployment.start_worker(concurrency=1, queues="urgent")
    deployment.flows["bulk"].start_many([{}] * 50)
    deployment.wait_until_blocked("bulk")

    assert deployment.flows["payment"].start().wait(60).result() == "paid"
    assert [(queue.name, queue.depth, queue.running, queue.slots) for queue in deployment.flows.queues()] == [
        ("celery", 49, 1, 1),
        ("urgent", 0, 0, 1),
    ]
