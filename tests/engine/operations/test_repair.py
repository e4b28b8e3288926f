import pytest

from celeryflow import InvalidInput, InvalidState, Needs, NotFound


@pytest.fixture
def database(parametrized_database):
    return parametrized_database


@pytest.fixture
def hourly(declare_flow):
    return declare_flow(
        "hourly", period="hour", since="2027-03-09T22:00", sequential=True, schedule=True, covers="current"
    )


@pytest.fixture
def daily(declare_flow, hourly):
    needs = [Needs(hourly, optional=True)]
    return declare_flow("daily", period="day", since="2027-03-09", schedule=True, covers="previous", needs=needs)


def test_rerun_marks_consumers_stale_across_flows_and_periods(hourly, daily, start_simulation, events):
    sim = start_simulation("2027-03-10T01:00")
    sim.drain()
    first, second, *later_runs = hourly.runs()

    preview = second.rerun(dry_run=True)
    assert (second.state, hourly.runs(state="stale")) == ("succeeded", [])
    affected_runs = second.rerun(by="ops")
    sim.drain()

    assert affected_runs == preview == [second, daily.get("2027-03-09"), *later_runs]
    assert [run.stale for run in (first, *affected_runs)] == [False, False, True, True, True]
    assert second.result() == 2
    assert sorted(event.key for event in events) == sorted(run.key for run in affected_runs[1:])
    assert ("stale", "ops") in [(entry.what, entry.by) for entry in later_runs[0].history()]


def test_stale_upstream_blocks_new_runs_and_why_names_first_stale_run(hourly, start_simulation):
    sim = start_simulation("2027-03-10T01:00")
    sim.drain()
    first, second, *_ = hourly.runs()
    first.rerun()

    sim.advance("1h")

    waiting_run = hourly.get("2027-03-10 02:00")
    (cause,) = waiting_run.why()
    assert (waiting_run.state, cause.kind, cause.key) == ("waiting", "stale", second.key)
    assert f"rerun hourly {second.key} --cascade" in cause.remedy
    second.rerun(cascade=True)
    assert waiting_run.wait().state == "succeeded"
    assert hourly.runs(state="stale") == []


def test_accept_releases_waiting_runs_and_cascades(hourly, start_simulation):
    sim = start_simulation("2027-03-10T01:00")
    sim.drain()
    first, second, third, fourth = hourly.runs()
    first.rerun()
    sim.advance("1h")

    assert second.accept() == [second]
    assert hourly.runs(state="stale") == [third, fourth]
    assert third.accept(cascade=True) == [third, fourth]

    assert hourly.get("2027-03-10 02:00").wait().state == "succeeded"
    assert (fourth.result(), fourth.accept()) == (1, [])


def test_accept_cascade_skips_run_with_another_stale_upstream(declare_flow, start_simulation):
    left, right = declare_flow("left", period="day"), declare_flow("right", period="day")
    middle = declare_flow("middle", period="day", needs=[Needs(left)])
    top = declare_flow("top", period="day", needs=[Needs(middle), Needs(right)])
    start_simulation()
    runs = [flow.start().wait() for flow in (left, right, middle, top)]
    runs[0].rerun()
    runs[1].rerun()

    assert runs[2].accept(cascade=True) == [runs[2]]
    assert runs[3].stale


def test_cascade_reruns_in_order_and_creates_no_early_run(hourly, daily, start_simulation, executions, events):
    sim = start_simulation("2027-03-10T17:00")
    sim.drain()
    executions.clear()

    hourly.get("2027-03-10 16:00").rerun(cascade=True)
    sim.drain()

    assert executions == ["hourly/2027031016", "hourly/2027031017"]
    assert [run.key for run in daily.runs()] == ["20270309"]
    assert (hourly.runs(state="stale"), events) == ([], [])


def test_cascade_reruns_diamond_sink_once_and_last(declare_flow, start_simulation, executions):
    top = declare_flow("top", period="day")
    side = declare_flow("side", period="day", needs=[Needs(top)])
    bottom = declare_flow("bottom", period="day", needs=[Needs(top), Needs(side)])
    sim = start_simulation()
    runs = [flow.start().wait() for flow in (top, side, bottom)]
    executions.clear()

    runs[0].rerun(cascade=True)
    sim.drain()

    assert executions == list(map(str, runs))


def test_rerun_of_unneeded_node_marks_nothing_stale(flows, declare_flow, start_simulation):
    source = flows.flow("source", period="day")
    for name in "xy":
        source.node(lambda: 1, name=name)
    flow = declare_flow("consumer", period="day", needs=[Needs(source, node="x")])
    start_simulation()
    upstream, run = source.start(), flow.start().wait()

    assert upstream.rerun("y") == [upstream]
    assert not run.stale
    assert upstream.rerun("x") == [upstream, run]


def test_cascade_reruns_only_node_with_need_and_its_descendants(flows, declare_flow, start_simulation):
    source, flow = declare_flow("source", period="day"), flows.flow("consumer", period="day")
    flow.node(lambda ctx: ctx.generation, name="before")
    flow.node(lambda ctx, before: ctx.generation, name="use", needs=[Needs(source)])
    flow.node(lambda ctx, use: ctx.generation, name="after")
    start_simulation()
    upstream, run = source.start(), flow.start().wait()

    upstream.rerun(cascade=True)

    assert [run.wait().result(name) for name in run.nodes] == [1, 2, 2]
    assert not run.stale


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_unstarted_run_with_met_need_waits_for_new_result(flows, declare_flow, start_simulation, is_cancelled):
    source, flow = declare_flow("source", period="day"), flows.flow("consumer", period="day", needs=[Needs("source")])
    flow.node(lambda: None, name="first")
    flow.node(lambda ctx, first: ctx.upstream(source)[0].result(), name="work")
    sim = start_simulation()
    upstream, run = source.start().wait(), flow.start()
    if is_cancelled:
        run.cancel()

    source.pause()
    assert upstream.rerun() == [upstream]
    if is_cancelled:
        run.mark("first", "succeeded")
    sim.drain()
    assert (run.state, run.nodes["work"].attempts) == ("waiting", 0)
    source.resume()

    assert (run.wait().result(), run.stale) == (2, False)


def test_unstarted_nodes_of_stale_run_wait_for_upstream_rerun(flows, declare_flow, start_simulation):
    source, flow = declare_flow("source", period="day"), flows.flow("consumer", period="day", needs=[Needs("source")])
    flow.node(lambda ctx: ctx.sleep("1h"), name="first")
    flow.node(lambda first: None, name="reads_files")
    sim = start_simulation()
    upstream, run = source.start(), flow.start()
    sim.drain()

    source.pause()
    upstream.rerun()
    upstream.rerun()
    sim.advance("2h")
    assert run.state == "waiting"
    assert {cause.kind for cause in run.why()} == {"stale", "pause"}
    source.resume()

    assert (run.wait().state, run.stale) == ("succeeded", True)


def test_running_node_suspends_when_reading_upstream_during_rerun(flows, declare_flow, start_simulation):
    source, flow = declare_flow("source", period="day"), flows.flow("consumer", period="day", needs=[Needs("source")])

    @flow.node
    def work(ctx):
        (upstream,) = ctx.upstream(source)
        if upstream.generation == 1:
            source.pause()
            upstream.rerun()
        return upstream.result()

    sim = start_simulation()
    source.start()
    run = flow.start()
    sim.advance("1h")
    assert run.nodes["work"].state == "waiting"
    source.resume()

    assert (run.wait().result(), run.stale, run.nodes["work"].attempts) == (2, True, 1)


def test_partial_retry_keeps_run_stale_and_waits_for_upstream(flows, declare_flow, start_simulation):
    source, flow = declare_flow("source", period="day"), flows.flow("consumer", period="day", needs=[Needs("source")])
    flow.node(lambda: None, name="first")
    flow.node(lambda first: None, name="second")
    sim = start_simulation()
    sim.stub("consumer.second", raises=OSError, times=1)
    upstream, run = source.start(), flow.start().wait()
    source.pause()
    upstream.rerun()

    assert run.retry_failed() == ["second"]
    sim.drain()
    assert run.nodes["second"].state == "waiting"
    source.resume()

    assert (run.wait().state, run.stale) == ("succeeded", True)


def test_retried_shards_of_stale_run_execute_and_successor_waits(flows, declare_flow, start_simulation):
    source, flow = declare_flow("source", period="day"), flows.flow("consumer", period="day", needs=[Needs("source")])
    failing_items = {2}
    flow.split(lambda: [1, 2, 3], name="parts").shard(lambda item: item // (item not in failing_items))
    flow.node(lambda parts: sum(parts), name="total")
    sim = start_simulation()
    upstream, run = source.start(), flow.start().wait()
    source.pause()
    upstream.rerun()

    failing_items.clear()
    run.retry_failed()
    sim.drain()
    assert [node.state for node in run.nodes.values()] == ["succeeded", "waiting"]
    source.resume()

    assert (run.wait().result(), run.stale) == (6, True)


@pytest.mark.parametrize("has_started", [False, True])
def test_pick_newest_never_falls_back_to_older_run_during_rerun(flows, declare_flow, start_simulation, has_started):
    table = declare_flow("table", period="day")
    flow = flows.flow("consumer", period="day", needs=[Needs("table", pick="newest")])
    flow.node(lambda ctx: [(run.key, run.result()) for run in ctx.upstream(table)], name="work")
    sim = start_simulation()
    _, newest = sim.stand_in(table, "2027-03-08", last="2027-03-09")
    run = flow.start()
    if has_started:
        run.wait()

    table.pause()
    newest.rerun(cascade=True)
    sim.drain()
    table.resume()

    assert list(run.wait().result()[0]) == ["20270309", 2]


def test_reading_previous_run_records_lineage(flows, start_simulation):
    flow = flows.flow("count", period="day")
    flow.node(lambda ctx: ctx.generation + (ctx.previous.result() if ctx.previous else 0), name="work")
    start_simulation()
    first, second = (flow.start(at=day).wait() for day in ("2027-03-01", "2027-03-02"))

    assert first.rerun(cascade=True) == [first, second]

    assert (second.wait().result(), second.stale) == (4, False)


def test_run_that_reads_stale_previous_run_becomes_stale(flows, start_simulation):
    flow = flows.flow("count", period="day")
    flow.node(lambda ctx: ctx.previous and ctx.previous.result(), name="work")
    start_simulation()
    first, second = (flow.start(at=day).wait() for day in ("2027-03-01", "2027-03-02"))
    first.rerun()

    third = flow.start(at="2027-03-03").wait()

    assert third.stale
    assert second.accept(cascade=True) == [second, third]


@pytest.fixture
def payout(flows, executions):
    flow = flows.flow("payout")
    flow.node(lambda ctx: ctx.generation, name="figures")
    flow.node(lambda figures: executions.append(figures) or f"receipt {figures}", name="pay", rerun="manual")
    flow.node(lambda pay: pay, name="file")
    return flow


@pytest.mark.parametrize(
    ("operator_action", "expected_payments", "expected_receipt"),
    [(lambda run: run.rerun("pay"), [1, 2], "receipt 2"), (lambda run: run.mark("pay", "succeeded"), [1], "receipt 1")],
)
def test_manual_node_is_rerun_or_marked_by_operator(
    payout, start_simulation, executions, operator_action, expected_payments, expected_receipt
):
    sim = start_simulation()
    run = payout.start().wait()

    run.rerun()
    sim.advance("1d")
    assert [cause.kind for cause in run.why()] == ["operator"]
    operator_action(run)

    assert (run.wait().result(), executions) == (expected_receipt, expected_payments)


@pytest.mark.parametrize("operator_action", [lambda run: run.cancel(), lambda run: run.mark("pay", "failed")])
def test_retry_does_not_rerun_manual_node(payout, start_simulation, executions, operator_action):
    sim = start_simulation()
    run = payout.start().wait()
    run.rerun()
    sim.drain()

    operator_action(run)
    run.retry_failed()
    sim.drain()

    assert (run.nodes["pay"].state, executions) == ("waiting", [1])


def test_mark_makes_consumers_stale_and_preserves_lineage(hourly, start_simulation):
    start_simulation("2027-03-10T00:00").drain()
    first, second, third = hourly.runs()

    second.mark("work", "succeeded", result=99, by="ops")

    assert (second.state, second.result(), third.stale) == ("succeeded", 99, True)
    assert ("mark", "ops") in [(entry.what, entry.by) for entry in second.history()]
    assert first.rerun(dry_run=True) == [first, second, third]


def test_mark_releases_unstarted_consumer(declare_flow, start_simulation):
    source = declare_flow("source", period="day")
    flow = declare_flow("consumer", period="day", needs=[Needs(source)])
    start_simulation()
    upstream, run = source.start().wait(), flow.start()

    upstream.mark("work", "succeeded", result=5)

    assert (run.wait().state, run.stale) == ("succeeded", False)


def test_cancelled_run_blocks_successors_and_retry_keeps_sequence_order(hourly, start_simulation):
    sim = start_simulation("2027-03-10T00:00")
    hourly.pause()
    sim.drain()
    first, second, third = hourly.runs()

    assert (second.cancel(by="ops"), second.cancel()) == (True, False)
    assert [(cause.kind, cause.key) for cause in third.why()] == [("cancelled", second.key)]
    second.retry_failed()
    assert [(cause.kind, cause.key) for cause in third.why()] == [("pause", first.key)]
    hourly.resume()

    assert third.wait().state == "succeeded"


def test_set_params_and_pause_affect_future_work_and_are_recorded(flows, start_simulation):
    flow = flows.flow("greet")
    flow.node(lambda ctx: ctx.params, name="work")
    sim = start_simulation()
    before = flow.start()

    flows.pause(by="ann")
    flow.set_params({"rate": 2}, by="bo")
    after = flow.start()
    sim.advance("1h")
    assert (before.state, after.state) == ("waiting", "waiting")
    flows.resume(by="cy")

    assert (before.wait().result(), after.result()) == ({}, {"rate": 2})
    assert [entry.by for entry in flow.history()] == ["ann", "bo", "cy"]


def test_invalid_repair_is_rejected_and_changes_nothing(flows, declare_flow, start_simulation):
    flow = declare_flow("job")
    sim = start_simulation()
    run = flow.start().wait()

    with pytest.raises(NotFound, match="Did you mean 'work'"):
        run.rerun("wrok")
    with pytest.raises(InvalidInput, match="succeeded, skipped or failed"):
        run.mark("work", "running")
    assert (run.retry_failed(), run.generation) == ([], 1)
    sim.advance("2d")
    flows.prune("1d")
    with pytest.raises(InvalidState, match="pruned"):
        run.rerun()
