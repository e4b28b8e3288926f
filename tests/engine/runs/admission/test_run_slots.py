from celeryflow import Needs

DAYS = [f"2027010{day}" for day in range(1, 7)]


def test_oldest_periods_are_admitted_first(cluster):
    daily = cluster.declare_flow("daily", period="day", max_active_runs=2)
    cluster.start_simulation()
    daily.pause()
    for day in reversed(DAYS):
        daily.start(at=day)
    daily.resume()

    assert cluster.deliver_messages() == DAYS[:2]
    assert [cause.kind for cause in daily.get(DAYS[2]).why()] == ["max_active_runs"]
    assert cluster.finish_run(DAYS[1]) == [DAYS[0], DAYS[2]]
    cluster.finish_all_runs()
    assert cluster.started_keys == DAYS


def test_run_keeps_slot_between_nodes_and_runs_all_branches(cluster):
    flow, executed_keys = cluster.flows.flow("wide", max_active_runs=2), []
    roots = [flow.node(name=f"root{index}")(lambda ctx: executed_keys.append(ctx.key)) for index in range(3)]
    flow.node(name="work", after=roots)(cluster.block_until_finished)
    cluster.start_simulation()
    flow.start_many([{"key": key} for key in "abc"])

    assert cluster.deliver_messages() == ["a", "b"]
    assert executed_keys == list("aaabbb")
    assert cluster.finish_run("a") == ["b", "c"]


def test_run_waiting_for_need_holds_no_slot(cluster):
    cluster.declare_flow("upstream", period="day")
    daily = cluster.declare_flow("daily", period="day", max_active_runs=1, needs=[Needs("upstream")])
    cluster.start_simulation()
    blocked = daily.start(at=DAYS[0])
    daily.start(at=DAYS[1])
    cluster.flows["upstream"].start(at=DAYS[1]).mark("work", "succeeded")

    assert cluster.deliver_messages() == [DAYS[1]]
    assert blocked.state == "waiting"


def test_suspended_run_releases_slot_and_requeues(cluster):
    flow = cluster.flows.flow("approval", max_active_runs=1)

    @flow.node
    def work(ctx):
        if ctx.key == "a":
            ctx.wait_for("approved")
        cluster.block_until_finished(ctx)

    cluster.start_simulation()
    flow.start_many([{"key": key} for key in "abc"])
    assert cluster.deliver_messages() == ["b"]

    flow.notify("a", "approved")
    assert cluster.deliver_messages() == ["b"]
    assert cluster.finish_run("b") == ["a"]
    assert cluster.finish_run("a") == ["c"]


def test_cancel_releases_run_slot(cluster):
    cluster.configure(limits={"db": 0})
    flow = cluster.declare_flow("load", max_active_runs=1, limit="db")
    cluster.start_simulation()
    first, *_ = flow.start_many([{"key": key} for key in "abc"])

    first.cancel()
    cluster.flows.set_limit("db", 5)
    assert cluster.deliver_messages() == ["b"]


def test_live_run_is_admitted_before_backfill(cluster):
    daily = cluster.declare_flow("daily", period="day", max_active_runs=1)
    cluster.start_simulation()
    daily.backfill(DAYS[0], DAYS[3])
    assert cluster.deliver_messages() == [DAYS[0]]

    daily.start(at=DAYS[5])
    assert cluster.finish_run(DAYS[0]) == [DAYS[5]]
    assert cluster.finish_run(DAYS[5]) == [DAYS[1]]


def test_history_distinguishes_run_slot_wait_from_limit_wait(cluster):
    cluster.configure(limits={"db": 0})
    flow = cluster.declare_flow("load", max_active_runs=1, limit="db")
    cluster.start_simulation()
    first, second = flow.start_many([{"key": key} for key in "ab"])

    cluster.advance_clock(5)
    first.cancel()
    cluster.advance_clock(7)
    cluster.flows.set_limit("db", 1)
    waits = [(each.what, (each.until - each.at).total_seconds()) for each in second.history() if each.until]
    assert waits == [("max_active_runs", 5), ("limit", 7)]
