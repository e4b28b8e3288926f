import pytest

from celeryflow import InvalidInput
from celeryflow.domain.constraints import BACKFILL_CAP
from tests.engine.manual_cluster import start_runs


def test_cap_parks_excess_steps_in_priority_order(cluster):
    bulk, urgent = cluster.declare_flow("bulk"), cluster.declare_flow("urgent", priority=1)
    other = cluster.declare_flow("other", queue="other")
    cluster.start_simulation()
    cluster.flows.set_queue_cap("celery", 2)
    start_runs(bulk, "abcd")
    start_runs(urgent, "u")
    start_runs(other, "xyz")

    assert [(queue.name, queue.depth, queue.parked, queue.cap) for queue in cluster.flows.queues()] == [
        ("celery", 2, 3, 2),
        ("other", 3, 0, None),
    ]
    assert cluster.deliver_messages("celery") == ["a", "b"]
    assert [cause.kind for cause in bulk.get("c").why()] == ["cap"]
    assert cluster.finish_run("a", "celery") == ["b", "u"]


def test_cap_can_be_raised_lowered_and_removed_at_runtime(cluster):
    bulk = cluster.declare_flow("bulk")
    cluster.start_simulation()
    cluster.flows.set_queue_cap("celery", 1)
    start_runs(bulk, "abcdef")

    cluster.flows.set_queue_cap("celery", 3)
    assert cluster.deliver_messages() == ["a", "b", "c"]
    cluster.flows.set_queue_cap("celery", 2)
    assert cluster.finish_run("a") == ["b", "c"]
    assert cluster.finish_run("b") == ["c", "d"]
    cluster.flows.set_queue_cap("celery", None)
    assert cluster.deliver_messages() == ["c", "d", "e", "f"]


def test_backlog_above_new_cap_does_not_block_higher_priority(cluster):
    bulk, urgent = cluster.declare_flow("bulk"), cluster.declare_flow("urgent", priority=1)
    cluster.start_simulation()
    start_runs(bulk, "abcd")
    cluster.flows.set_queue_cap("celery", 2)
    start_runs(bulk, "e")
    start_runs(urgent, "uvw")

    assert [message.key for message in cluster.messages] == list("uvabcd")


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
@pytest.mark.parametrize(("queue", "size"), [("celery", 0), ("celery", "5"), ("", 5), ("celery@east", 5)])
def test_invalid_cap_is_rejected(cluster, queue, size):
    cluster.start_simulation()
    with pytest.raises(InvalidInput):
        cluster.flows.set_queue_cap(queue, size)


def test_backfill_is_queued_incrementally_and_live_run_goes_first(cluster):
    hourly = cluster.flows.flow("hourly", period="hour")
    executed_keys, depths = [], []

    @hourly.node
    def load(ctx):
        executed_keys.append(ctx.key)
        depths.append(len(cluster.messages))

    cluster.start_simulation()
    hourly.backfill("2026-12-01", "2026-12-09")
    live = hourly.start()
    assert len(cluster.messages) == BACKFILL_CAP + 1

    cluster.deliver_messages()
    assert executed_keys[0] == live.key
    assert executed_keys[1:] == sorted(executed_keys[1:])
    assert len(executed_keys) == 9 * 24 + 1
    assert max(depths) == BACKFILL_CAP
