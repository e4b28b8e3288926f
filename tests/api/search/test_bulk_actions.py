from collections import Counter

import pytest

from celeryflow import InvalidInput, InvalidState, Needs, NotFound
from celeryflow.domain.constraints import BACKFILL_CAP
from celeryflow.domain.search import BulkAction
from celeryflow.engine.diagnostics.search import build_run_filter
from celeryflow.engine.operations import repair
from celeryflow.engine.operations.bulk import preview_bulk_action


def start_runs(flow, run_count):
    return flow.start_many({"key": f"order-{index}"} for index in range(run_count))


def fail_runs(sim, flow, errors, run_count):
    runs = start_runs(flow, run_count)
    errors.update({run.key: TimeoutError() for run in runs})
    sim.drain()
    errors.clear()
    return runs


def interrupt_after_first_batch(done_count, total_count):
    if done_count:
        raise KeyboardInterrupt


def test_retry_changes_only_matching_runs(flows, declare_flow, errors, start_simulation):
    orders = declare_flow("orders")
    sim = start_simulation()
    errors["other"] = PermissionError()
    orders.start(key="other")
    runs, progress = fail_runs(sim, orders, errors, 25), []
    timeouts = flows.search(error="TimeoutError")

    assert (timeouts.retry(dry_run=True), len(timeouts)) == (25, 25)
    assert timeouts.retry(by="night-shift", progress=lambda *counts: progress.append(counts)) == 25
    sim.drain()

    assert progress == [(0, 25), (10, 25), (20, 25), (25, 25)]
    assert {run.state for run in runs} == {"succeeded"}
    assert [entry.by for entry in runs[-1].history() if entry.what == "retry"] == ["night-shift"]
    assert list(flows.search(state="failed")) == [orders.get("other")]
    assert timeouts.retry() == 0


def test_run_that_fails_again_is_retried_once(flows, declare_flow, errors, executed, start_simulation):
    orders = declare_flow("orders")
    sim = start_simulation()
    errors.update({run.key: TimeoutError() for run in fail_runs(sim, orders, errors, 25)})

    assert flows.search(state="failed").retry(progress=lambda *_: sim.drain()) == 25
    assert set(Counter(executed).values()) == {2}


@pytest.mark.parametrize("action", ["retry", "rerun"])
def test_repeated_action_continues_after_interruption(flows, declare_flow, errors, executed, start_simulation, action):
    orders = declare_flow("orders")
    sim = start_simulation()
    fail_runs(sim, orders, errors, 25)
    apply_action = getattr(flows.search(key="order-"), action)

    with pytest.raises(KeyboardInterrupt):
        apply_action(progress=interrupt_after_first_batch)
    sim.drain()

    assert (apply_action(dry_run=True), apply_action()) == (15, 15)
    sim.drain()
    assert Counter(executed) == {f"orders/order-{index}": 2 for index in range(25)}
    assert apply_action() == (25 if action == "rerun" else 0)


def test_run_that_stops_matching_is_skipped(flows, declare_flow, errors, start_simulation):
    orders = declare_flow("orders")
    sim = start_simulation()
    runs = fail_runs(sim, orders, errors, 3)

    def mark_first_run(done_count, total_count):
        if not done_count:
            runs[0].mark("work", "succeeded")

    assert flows.search(state="failed").rerun(progress=mark_first_run) == 2
    assert [run.generation for run in runs] == [1, 2, 2]


def test_rejected_run_does_not_stop_others(flows, declare_flow, errors, start_simulation, monkeypatch):
    orders, retry_run = declare_flow("orders"), repair.retry_locked_run
    sim = start_simulation()
    runs = fail_runs(sim, orders, errors, 15)

    def retry_and_reject_one(unit, run, *arguments, **options):
        retried = retry_run(unit, run, *arguments, **options)
        if run.row.key == "order-3":
            raise InvalidState("It has an earlier graph.")
        return retried

    monkeypatch.setattr(repair, "retry_locked_run", retry_and_reject_one)
    with pytest.raises(InvalidState, match=r"Changed 14 of 15 runs, and rejected 1\..*earlier graph"):
        flows.search(state="failed").retry()
    sim.drain()

    assert list(flows.search(state="failed")) == [runs[3]]
    assert len(flows.search(state="succeeded")) == 14


def test_cancel_counts_only_active_runs(flows, declare_flow, start_simulation):
    orders = declare_flow("orders")
    sim = start_simulation()
    ended_run = orders.start(key="ended").wait()
    runs = start_runs(orders, 12)

    assert (flows.search().cancel(dry_run=True), flows.search().cancel(), flows.search().cancel()) == (12, 12, 0)
    sim.drain()
    assert ({run.state for run in runs}, ended_run.state) == ({"cancelled"}, "succeeded")
    assert flows.search().retry() == 12


@pytest.fixture
def dependent_flows(flows, declare_flow, start_simulation):
    """`close` precedes its upstream both by name and by sort time."""
    prices = declare_flow("prices", period="hour", sequential=True, since="2027-01-09")
    close = declare_flow("close", period="day", needs=[Needs(prices)])
    sim = start_simulation()
    close.backfill("2027-01-09", upstream=True)
    sim.drain()
    return sim


@pytest.mark.parametrize("cascade", [False, True])
def test_rerun_restarts_upstream_runs_first(flows, dependent_flows, executed, cascade):
    first_order = executed.copy()
    executed.clear()

    assert flows.search().rerun(cascade=cascade) == 25
    dependent_flows.drain()

    assert executed == first_order
    assert (len(flows.search(state="succeeded")), len(flows.search(state="stale"))) == (25, 0)


@pytest.mark.parametrize("cascade", [False, True])
def test_accept_clears_dependants_that_rerun_preview_counted(flows, dependent_flows, cascade):
    run_filter = build_run_filter(dependent_flows.engine, "UTC", flow="prices", key="202701090")
    assert preview_bulk_action(dependent_flows.engine, run_filter, BulkAction.RERUN) == ({"prices": 10}, 15)
    flows.search("prices", key="202701090").rerun()
    dependent_flows.drain()

    assert len(flows.search(state="stale")) == flows.search().accept(cascade, dry_run=True) == 15
    assert flows.search().accept(cascade) == 15
    assert not flows.search(state="stale")


def test_rerun_of_node_requires_flow_with_that_node(flows, declare_flow, executed, start_simulation):
    orders = declare_flow("orders")
    declare_flow("refunds")
    orders.node(lambda work: executed.append("ship"), name="ship")
    sim = start_simulation()
    orders.start(key="a").wait()

    with pytest.raises(InvalidInput, match="one flow"):
        flows.search().rerun("ship")
    with pytest.raises(NotFound, match="Did you mean 'ship'"):
        flows.search(orders).rerun("shpi")
    assert flows.search(orders).rerun("ship") == 1
    sim.drain()
    assert executed == ["orders/a", "ship", "ship"]


def test_pruned_and_superseded_runs_are_left_out(flows, declare_flow, errors, start_simulation):
    orders = declare_flow("orders")
    snapshot = declare_flow("snapshot", period="day", schedule=True, covers="current", catchup="latest")
    errors.update(dict.fromkeys(["old", "20270110", "20270111", "20270112", "20270113"], OSError()))
    sim = start_simulation()
    orders.start(key="old")
    sim.advance("3d")
    flows.prune("1d", flow="orders")

    assert len(snapshot.runs(state="failed")) > 1
    assert flows.search().rerun(dry_run=True) == flows.search().retry(dry_run=True) == flows.search().retry() == 1
    assert list(flows.search(state="active")) == snapshot.runs()[-1:]


def test_large_retry_does_not_queue_ahead_of_live_runs(flows, declare_flow, errors, executed, start_simulation):
    orders = declare_flow("orders")
    sim = start_simulation()
    fail_runs(sim, orders, errors, BACKFILL_CAP + 30)
    executed.clear()

    assert flows.search(state="failed").retry() == BACKFILL_CAP + 30
    [queue] = flows.queues()
    assert (queue.depth, queue.parked) == (BACKFILL_CAP, 30)
    orders.start(key="live")
    sim.drain()

    assert executed[0] == "orders/live"
    assert len(flows.search(state="succeeded")) == BACKFILL_CAP + 31
