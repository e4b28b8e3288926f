from decimal import Decimal

import pytest

from celeryflow import WaitTimeout


@pytest.fixture
def database(parametrized_database):
    return parametrized_database


@pytest.fixture
def approval(flows, executions):
    flow = flows.flow("approval", period="day")
    flow.node(lambda ctx: ctx.generation, name="figures")

    @flow.node
    def approve(ctx, figures):
        payload = ctx.wait_for("approved", timeout="2h")
        executions.append(payload)
        return payload

    return flow


def test_each_run_wakes_once_with_its_own_payload(approval, start_simulation, executions):
    sim = start_simulation()
    approval.notify("2027-03-01", "approved", "replaced")
    approval.notify("2027-03-01", "approved", Decimal("1.10"))
    runs = [approval.start(at=f"2027-03-0{day}") for day in (1, 2, 3)]
    approval.notify("2027-03-02", "approved", 2)
    approval.notify("2027-03-03", "something else")
    sim.drain()
    assert runs[2].state == "waiting"

    approval.notify("2027-03-03", "approved")

    assert [run.wait().result() for run in runs] == executions == [Decimal("1.10"), 2, None]


def test_notification_during_suspension_is_not_lost(flows, start_simulation):
    flow = flows.flow("racy")

    @flow.node
    def work(ctx):
        try:
            return ctx.wait_for("go")
        except BaseException:
            flow.notify(ctx.key, "go", "just in time")
            raise

    start_simulation()

    assert flow.start().wait().result() == "just in time"


def test_wait_timeout_is_raised_in_node_and_uses_no_retry(flows, start_simulation):
    flow = flows.flow("waiter")

    @flow.node
    def work(ctx):
        try:
            return ctx.wait_for("go", timeout="2h")
        except WaitTimeout as error:
            ctx.sleep("1h")
            return str(error)

    sim = start_simulation("2027-03-10T12:00")
    run = flow.start()
    sim.advance("150m")
    flow.notify(run.key, "go", "too late")
    sim.advance("1d")

    assert run.result() == "No notification 'go' came within 2h."
    assert (f"{run.ended_at:%H:%M}", run.nodes["work"].attempts) == ("15:00", 1)


def test_wait_until_polls_wakes_on_notification_and_stores_first_true_value(flows, start_simulation):
    flow, poll_results, polls = flows.flow("poller"), [], []

    @flow.node
    def work(ctx):
        poll_result = ctx.wait_until(lambda: polls.append(1) or (poll_results and poll_results.pop()), poll="10m")
        ctx.sleep("1m")
        return poll_result

    sim = start_simulation()
    run = flow.start()
    sim.advance("25m")
    assert len(polls) == 3

    poll_results.append("file.csv")
    flow.notify(run.key, "anything")
    sim.advance("1m")

    assert (run.result(), len(polls)) == ("file.csv", 4)


def test_retry_after_timeout_restarts_wait_but_not_sleep(flows, start_simulation):
    flow = flows.flow("poller")

    @flow.node(max_retries=1, retry_delay=0)
    def work(ctx):
        ctx.sleep("1d")
        ctx.wait_until(lambda: False, poll="25m", timeout="1h", what="the file")

    sim = start_simulation("2027-03-10T12:00")
    run = flow.start()
    sim.advance("2d")

    assert "The wait for the file did not end within 1h" in run.error
    assert f"{run.ended_at:%d %H:%M}" == "11 14:00"


def test_sleeps_in_loop_accumulate(flows, start_simulation):
    flow = flows.flow("sleeper")
    flow.node(lambda ctx: [ctx.sleep("1d") for _ in range(3)], name="work")
    sim = start_simulation("2027-03-10T12:00")

    run = flow.start()
    sim.advance("7d")

    assert f"{run.ended_at:%d %H:%M}" == "13 12:00"


@pytest.mark.parametrize("should_fail", [False, True])
def test_ctx_notify_is_sent_only_on_success(flows, approval, start_simulation, should_fail):
    sender = flows.flow("sender", period="day")

    @sender.node
    def work(ctx):
        ctx.notify(approval, ctx.key, "approved", "yes")
        ctx.sleep("1m")
        return 1 / (not should_fail)

    sim = start_simulation()
    run = approval.start()
    sender.start()
    sim.drain()
    assert run.state == "waiting"
    sim.advance("1m")

    assert run.state == ("waiting" if should_fail else "succeeded")


@pytest.mark.parametrize("is_consumed", [True, False])
def test_rerun_discards_earlier_notification(approval, start_simulation, is_consumed):
    sim = start_simulation()
    run = approval.start()
    sim.drain()
    approval.notify(run.key, "approved", "the old figures")
    if is_consumed:
        run.wait()

    run.rerun("figures")
    sim.drain()

    assert run.state == "waiting"
    approval.notify(run.key, "approved", "the new figures")
    assert run.wait().result() == "the new figures"


def test_retry_keeps_notification_and_rerun_discards_it(flows, start_simulation):
    flow, failures = flows.flow("pay"), [OSError()]

    @flow.node
    def work(ctx):
        ctx.wait_for("approved")
        if failures:
            raise failures.pop()

    sim = start_simulation()
    flow.notify("order", "approved")
    run = flow.start(key="order").wait()

    run.retry_failed()
    assert run.wait().state == "succeeded"
    run.rerun()
    sim.drain()
    assert run.state == "waiting"


def test_shard_cannot_wait(flows, start_simulation):
    flow = flows.flow("sharded")
    flow.split(lambda: [1], name="work").shard(lambda item, ctx: ctx.sleep("1s"))
    start_simulation()

    assert "A shard cannot wait" in flow.start().wait().error
