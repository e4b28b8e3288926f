"""Open Redis connections stop responding while new ones work."""

import time

import pytest

from tests.harness import DisconnectProxy, wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded

pytestmark = pytest.mark.slow

LEASE_SECONDS = 10
SOURCE = f"""
    flows = CeleryFlow(app, lease="{LEASE_SECONDS}s", tick="0.2s")
    flow = flows.flow("squares")
    numbers = flow.split(lambda: range(4), name="numbers")
    numbers.shard(lambda item: item * item)
    numbers.merge(lambda results: sum(results))

    blocked = flows.flow("blocked", queue="unserved")
    blocked.node(name="work")(lambda: None)

    @app.task
    def plain(number):
        record("plain", number)

    from celery.signals import task_prerun
    task_prerun.connect(lambda sender, **_: sender.name == "celeryflow.tick" and record("tick"), weak=False)
"""


@pytest.fixture
def proxy(redis_server):
    with DisconnectProxy(redis_server) as proxy:
        yield proxy


@pytest.fixture
def deployment(deploy, proxy, redis_server):
    return deploy(SOURCE, env={"CELERY_BROKER_URL": proxy.route(redis_server.url)})


@pytest.mark.parametrize("pool", ["prefork", "threads"])
def test_sharded_run_finishes_within_lease_plus_ten_seconds(deployment, proxy, pool):
    deployment.start_worker(pool=pool, concurrency=1)
    assert_succeeded(deployment.module.flow.start())

    proxy.freeze_connections()
    frozen_at = time.monotonic()
    run = deployment.module.flow.start()
    start_seconds = time.monotonic() - frozen_at

    assert assert_succeeded(run).result() == 14
    total_seconds = time.monotonic() - frozen_at
    print(f"start: {start_seconds:.1f} s; run: {total_seconds:.1f} s")
    assert total_seconds < LEASE_SECONDS + 10


def test_wait_returns_within_two_seconds_of_its_timeout(deployment, proxy):
    run = deployment.module.blocked.start()

    proxy.freeze_connections()
    frozen_at = time.monotonic()
    with pytest.raises(TimeoutError):
        run.wait(timeout=3)

    print(f"wait: {time.monotonic() - frozen_at:.1f} s")
    assert time.monotonic() - frozen_at < 5


def test_beat_and_remote_control_recover_and_no_plain_task_is_lost(deployment, proxy, redis_server):
    deployment.start_worker(concurrency=1)
    beat = deployment.start_beat()
    wait_until(lambda: deployment.get_records("tick"))

    proxy.freeze_connections()
    wait_until(lambda: not redis_server.client.info("clients")["blocked_clients"])  # the frozen BRPOP has expired
    sent_count, tick_count = beat.logs().count("Sending due task"), len(deployment.get_records("tick"))
    with deployment.app.connection_for_write(redis_server.url) as connection:
        for number in range(3):
            deployment.module.plain.apply_async([number], connection=connection)

        wait_until(lambda: len(deployment.get_records("plain")) == 3, TIMEOUT_SECONDS)
        wait_until(lambda: beat.logs().count("Sending due task") > sent_count + 2, TIMEOUT_SECONDS)
        wait_until(lambda: len(deployment.get_records("tick")) > tick_count + 2, TIMEOUT_SECONDS)
        wait_until(lambda: deployment.app.control.ping(connection=connection, limit=1), TIMEOUT_SECONDS)
