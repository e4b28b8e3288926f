import pytest

from celeryflow import ConfigurationError, InvalidInput
from celeryflow.engine.runs import admission
from tests.engine.manual_cluster import start_runs


def test_limit_is_shared_by_flows_and_admits_in_order(cluster):
    first, second = cluster.declare_flow("first", limit="db"), cluster.declare_flow("second", limit="db")
    cluster.start_simulation()
    cluster.flows.set_limit("db", 2)
    for flow, key in [(first, "a"), (second, "b"), (second, "c"), (first, "d")]:
        flow.start(key=key)

    assert cluster.deliver_messages() == ["a", "b"]
    [limit] = cluster.flows.limits()
    assert (limit.name, limit.size, limit.waiting) == ("db", 2, 2)
    assert [(each.flow, each.key, each.node) for each in limit.holders] == [
        ("first", "a", "work"),
        ("second", "b", "work"),
    ]
    assert [each.key for each in limit.waiters] == ["c", "d"]
    assert cluster.finish_run("b") == ["a", "c"]
    assert cluster.finish_run("a") == ["c", "d"]


def test_limit_can_be_changed_at_runtime(cluster):
    flow = cluster.declare_flow("load", limit="db")
    cluster.start_simulation()
    cluster.flows.set_limit("db", 0)
    start_runs(flow, "abcde")
    assert cluster.deliver_messages() == []

    cluster.flows.set_limit("db", 3)
    assert cluster.deliver_messages() == ["a", "b", "c"]
    cluster.flows.set_limit("db", 1)
    assert cluster.finish_run("a") == ["b", "c"]
    assert cluster.finish_run("b") == ["c"]
    assert cluster.finish_run("c") == ["d"]


def test_lowered_limit_rejects_claims_of_queued_steps(cluster):
    flow = cluster.declare_flow("load", limit="db")
    cluster.start_simulation()
    cluster.flows.set_limit("db", 3)
    start_runs(flow, "abcd")
    cluster.flows.set_limit("db", 1)

    assert cluster.deliver_messages() == ["a"]
    cluster.finish_all_runs()
    assert cluster.started_keys == list("abcd")


def test_unset_limit_rejects_start_and_error_names_fix(cluster):
    flow = cluster.declare_flow("load", limit="db")
    cluster.start_simulation()

    with pytest.raises(ConfigurationError, match=r"'db' was never set.*set_limit"):
        flow.start(key="a")
    assert [(each.name, each.size) for each in cluster.flows.limits()] == [("db", None)]


def test_scheduled_run_with_unset_limit_fails_and_can_be_retried(cluster):
    flow = cluster.declare_flow("load", limit="db", period="day", schedule=True, covers="current", since="2027-01-10")
    cluster.start_simulation()
    cluster.sim.drain()

    [run] = flow.runs()
    assert "'db' was never set" in run.nodes["work"].error
    cluster.flows.set_limit("db", 1)
    run.retry_failed()
    assert cluster.deliver_messages() == [run.key]


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
@pytest.mark.parametrize(("name", "size"), [("db", -1), ("db", 1.5), ("db", True), ("db", 10**7), ("a b", 1)])
def test_invalid_limit_is_rejected(cluster, name, size):
    cluster.start_simulation()
    with pytest.raises(InvalidInput):
        cluster.flows.set_limit(name, size)
    assert cluster.flows.limits() == []


def test_limits_with_common_name_prefix_are_independent(cluster):
    cluster.configure(limits={"db": 1, "db2": 1, "数据库": 1})
    flows = [cluster.declare_flow(f"f{index}", limit=name) for index, name in enumerate(["db", "db2", "数据库"])]
    cluster.start_simulation()
    for flow in flows:
        start_runs(flow, [f"{flow.name}-a", f"{flow.name}-b"])

    assert cluster.deliver_messages() == ["f0-a", "f1-a", "f2-a"]
    assert cluster.finish_run("f2-a") == ["f0-a", "f1-a", "f2-b"]


def test_priority_orders_admission_across_flows_and_queues(cluster):
    cluster.configure(limits={"db": 0})
    low = cluster.declare_flow("low", limit="db", priority=-1)
    normal = cluster.declare_flow("normal", limit="db", queue="other")
    high = cluster.declare_flow("high", limit="db", priority=5)
    cluster.start_simulation()
    start_runs(low, ["l1"])
    start_runs(normal, ["u1", "u2"])
    start_runs(high, ["h1", "h2", "h3"])

    cluster.flows.set_limit("db", 4)
    assert cluster.deliver_messages() == ["h1", "h2", "h3", "u1"]
    assert cluster.finish_run("h1") == ["h2", "h3", "u1", "u2"]


def test_higher_priority_overtakes_admitted_but_unclaimed_steps(cluster):
    cluster.configure(limits={"db": 3})
    bulk, urgent = cluster.declare_flow("bulk", limit="db"), cluster.declare_flow("urgent", limit="db", priority=1)
    cluster.start_simulation()
    start_runs(bulk, ["b1", "b2", "b3"])
    start_runs(urgent, ["u1", "u2", "u3", "u4"])

    assert cluster.deliver_messages() == ["u1", "u2", "u3"]
    cluster.finish_all_runs()
    assert cluster.started_keys == ["u1", "u2", "u3", "u4", "b1", "b2", "b3"]


def test_1000_parked_high_priority_steps_do_not_delay_unconstrained_step(cluster):
    cluster.configure(limits={"db": 1})
    urgent = cluster.declare_flow("urgent", limit="db", priority=9)
    unconstrained = cluster.declare_flow("unconstrained", priority=-9)
    cluster.start_simulation()
    start_runs(urgent, (f"u{index:03}" for index in range(1000)))
    unconstrained.start(key="unconstrained")

    assert len(cluster.messages) == 2
    assert cluster.deliver_messages() == ["u000", "unconstrained"]


def test_step_in_unserved_queue_does_not_keep_slot(cluster):
    cluster.configure(limits={"db": 1})
    stuck = cluster.declare_flow("stuck", limit="db", queue="unserved")
    normal = cluster.declare_flow("normal", limit="db")
    cluster.start_simulation()
    start_runs(stuck, ["s1", "s2"])
    start_runs(normal, ["u1", "u2"])

    cluster.advance_clock(3)
    admission.admit_steps(cluster.engine)
    assert cluster.deliver_messages("celery") == ["u1"]
    assert cluster.finish_run("u1", "celery") == ["u2"]


def test_fast_queue_does_not_starve_slow_queue(cluster):
    cluster.configure(limits={"db": 1})
    slow, fast = cluster.declare_flow("slow", limit="db", queue="slow"), cluster.declare_flow("fast", limit="db")
    cluster.start_simulation()
    cluster.add_worker("w", queues=["celery", "slow"])
    start_runs(slow, ["slow"])
    start_runs(fast, (f"q{index}" for index in range(9)))

    for _ in range(2):  # the slow queue has a latency of three seconds
        for key in cluster.running_keys:
            cluster.finish_run(key, "celery")
        cluster.advance_clock(3)
        admission.admit_steps(cluster.engine)
        cluster.deliver_messages("celery")
        cluster.deliver_messages("slow")
    assert cluster.started_keys == ["q0", "slow"]


def test_paused_flow_does_not_block_wait_queue_and_keeps_position(cluster):
    cluster.configure(limits={"db": 1})
    first, second = cluster.declare_flow("first", limit="db"), cluster.declare_flow("second", limit="db")
    cluster.start_simulation()
    start_runs(first, ["a", "b", "c"])
    start_runs(second, ["x", "y"])
    assert cluster.deliver_messages() == ["a"]

    first.pause()
    first.start(key="d")
    assert cluster.finish_run("a") == ["x"]
    first.resume()
    cluster.finish_all_runs()
    assert cluster.started_keys == list("axbcyd")


def test_cancelled_attempt_keeps_slot_until_it_stops(cluster):
    cluster.configure(limits={"db": 1})
    flow = cluster.declare_flow("load", limit="db")
    cluster.start_simulation()
    holder, _ = start_runs(flow, ["a", "b"])
    cluster.deliver_messages()

    holder.cancel()
    assert cluster.deliver_messages() == ["a"]
    assert [each.state for each in cluster.flows.limits()[0].holders] == ["stopping"]
    assert cluster.finish_run("a") == ["b"]


def test_cancelling_admitted_step_releases_slot(cluster):
    cluster.configure(limits={"db": 1})
    flow = cluster.declare_flow("load", limit="db")
    cluster.start_simulation()
    admitted_run, _ = start_runs(flow, ["a", "b"])

    admitted_run.cancel()
    assert cluster.deliver_messages() == ["b"]


def test_sleeping_node_holds_no_slot(cluster):
    cluster.configure(limits={"db": 1})
    sleeper, flow = cluster.flows.flow("sleeper", limit="db"), cluster.declare_flow("load", limit="db")
    sleeper.node(name="sleep")(lambda ctx: ctx.sleep("1h"))
    cluster.start_simulation()
    run = sleeper.start()
    flow.start(key="a")

    assert cluster.deliver_messages() == ["a"]
    assert run.state == "waiting"
