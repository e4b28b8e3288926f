"""Limits, priority and remote control, on one real worker."""

import json
import os
import signal

import pytest

from celeryflow import InvalidState, NotFound
from celeryflow.domain.constraints import BACKFILL_CAP
from tests.harness import wait_until

SOURCE = """
    import time

    flows = CeleryFlow(app, database=os.environ["CELERYFLOW_DATABASE"], limits={"one": 1, "two": 2})
    single = flows.flow("single", limit="one")
    timed = flows.flow("timed", limit="one", time_limit="2s")

    def work(ctx):
        record("in", ctx.key)
        try:
            if ctx.attempt == 1:
                block_until_released(ctx.key)
        finally:
            record("out", ctx.key)
        if ctx.key == "exception":
            raise ValueError("injected failure")

    single.node(work)
    timed.node(work)

    sharded = flows.flow("sharded")

    @sharded.split(limit="two", parallelism=4)
    def parts():
        yield from range(20)

    @parts.shard
    def part(item):
        record("shard", 1)
        block_until_released("shards")
        time.sleep(0.03)
        record("shard", -1)
        return item

    extra = flows.flow("extra", queue="extra", site="east")
    extra.node(name="work")(lambda: None)

    blocker = flows.flow("blocker")
    blocker.node(name="block")(lambda: (record("blocked"), block_until_released("blocker")))

    hourly = flows.flow("hourly", period="hour", queue="history")
    hourly.node(name="load")(lambda ctx: record("loaded", ctx.key))
"""


@pytest.fixture(scope="module")
def deployment(deploy_module):
    deployment = deploy_module(SOURCE, env={"CELERYFLOW_SITE": "east"})
    deployment.start_worker(concurrency=3)
    return deployment


@pytest.fixture
def worker_name(deployment):
    return wait_until(deployment.flows.workers)[0].name


def list_holder_keys(deployment, limit):
    return [each.key for status in deployment.flows.limits() if status.name == limit for each in status.holders]


@pytest.mark.parametrize(
    ("outcome", "state"),
    [
        ("success", "succeeded"),
        ("exception", "failed"),
        ("time_limit", "failed"),
        ("cancel", "cancelled"),
        ("sigkill", "succeeded"),
    ],
)
def test_next_step_starts_only_after_slot_holder_ends(deployment, outcome, state):
    holder = deployment.flows["timed" if outcome == "time_limit" else "single"].start(key=outcome)
    pid = deployment.wait_until_blocked(outcome)
    next_run = deployment.module.single.start(key=f"after {outcome}")

    if outcome != "time_limit":  # the time limit may have expired already
        assert list_holder_keys(deployment, "one") == [outcome]
    if outcome == "cancel":
        holder.cancel()
    elif outcome == "sigkill":
        os.kill(pid, signal.SIGKILL)
    elif outcome != "time_limit":
        deployment.release(outcome)
    deployment.wait_until_blocked(next_run.key)
    assert list_holder_keys(deployment, "one") == [next_run.key]
    deployment.release(next_run.key)

    assert (holder.wait(60).state, next_run.wait(60).state) == (state, "succeeded")
    records = [each for each in deployment.get_records() if each[1] in (holder.key, next_run.key)]
    assert records[-3:] == [("out", holder.key), ("in", next_run.key), ("out", next_run.key)]
    assert list_holder_keys(deployment, "one") == []


def test_limit_applies_to_each_shard(deployment):
    run = deployment.module.sharded.start()
    deployment.wait_until_blocked("shards", 2)
    deployment.release("shards")

    assert run.wait(60).result("parts") == list(range(20))
    deltas = [delta for _, delta in deployment.get_records("shard")]
    assert max(sum(deltas[:end]) for end in range(len(deltas))) == 2


def test_worker_pool_grows_and_shrinks(deployment, worker_name):
    assert deployment.flows.grow_worker(worker_name, 2).slots == 5
    shrink_result = deployment.run_cli("workers", "shrink", worker_name, 2, "--json", "--by", "ops")

    assert json.loads(shrink_result.stdout)["slots"] == 3
    assert [(each.what, each.detail) for each in deployment.module.single.history() if each.by == "ops"] == [
        ("shrink worker", f"{worker_name}: by 2")
    ]
    deployment.release("after shrinking")
    assert deployment.module.single.start(key="after shrinking").wait(60).state == "succeeded"


def test_attached_worker_serves_queue_and_site_queue_until_detached(deployment, worker_name):
    run = deployment.module.extra.start()
    assert [cause.kind for cause in run.why()] == ["no_worker"]

    assert {"extra", "extra@east"} < set(deployment.flows.attach_worker(worker_name, "extra").queues)
    assert run.wait(60).state == "succeeded"
    assert deployment.flows.detach_worker(worker_name, "extra").queues == ["celery", "celery@east"]
    assert [cause.kind for cause in deployment.module.extra.start().why()] == ["no_worker"]
    with pytest.raises(NotFound, match="does not serve"):
        deployment.flows.detach_worker(worker_name, "extra")


def test_backfill_message_count_is_capped(deployment, worker_name):
    deployment.module.hourly.backfill("2024-01-01", "2024-01-15")

    assert sum(map(deployment.redis.client.llen, deployment.redis.client.keys("history*"))) == BACKFILL_CAP
    deployment.flows.attach_worker(worker_name, "history")
    wait_until(lambda: len(deployment.get_records("loaded")) == 15 * 24, 120)


def test_shrink_rejects_busy_slots(deployment, worker_name):
    deployment.module.blocker.start_many([{}, {}])
    wait_until(lambda: deployment.flows.workers()[0].busy == 2 and len(deployment.get_records("blocked")) == 2)

    with pytest.raises(InvalidState, match="only idle slots"):
        deployment.flows.shrink_worker(worker_name, 2)
    deployment.release("blocker")


@pytest.mark.parametrize(("option", "reason"), [("--autoscale=2,1", "autoscale"), ("--pool=threads", "fixed size")])
def test_grow_reports_why_pool_cannot_be_resized(deployment, option, reason):
    worker = deployment.start_worker(queues="idle", args=[option])
    [worker_name] = wait_until(
        lambda: [each.name for each in deployment.flows.workers() if worker.container.id in each.name]
    )

    with pytest.raises(InvalidState, match=reason):
        deployment.flows.grow_worker(worker_name)
    worker.kill("SIGTERM")
