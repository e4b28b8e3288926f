from datetime import timedelta

import pytest

from celeryflow import Needs

FIVE_MINUTE_SCHEDULE = {"period": "5min", "since": "2027-03-10T12:00", "schedule": True, "covers": "current"}


@pytest.fixture
def database(parametrized_database):
    return parametrized_database


def test_deadline_counts_from_due_time_and_event_names_cause(flows, start_simulation, events):
    flow = flows.flow("close", period="day", schedule="30 1 * * *", covers="previous", deadline="6h")
    flow.node(lambda ctx: ctx.wait_for("signed"), name="work")

    start_simulation("2027-03-10T00:00").advance("12h")

    (event,) = events
    assert (f"{event.at:%H:%M}", event.run, event.cause.kind) == ("07:30", flow.get("2027-03-09"), "notification")
    assert "celeryflow notify close 20270309 signed" in str(event)


@pytest.mark.parametrize("partitions", [None, {"fund": ["A", "B"]}])
def test_scheduler_outage_emits_one_event(declare_flow, start_simulation, events, partitions):
    for name in ("feed", "other"):
        declare_flow(name, deadline="10m", partitions=partitions, **FIVE_MINUTE_SCHEDULE)
    sim = start_simulation("2027-03-10T12:00")
    sim.drain()

    for _ in range(2):
        sim.advance("1h", scheduler=False)
        sim.advance("10m")

    assert [(f"{each.at:%H:%M}", each.cause.kind, each.run) for each in events] == [
        ("12:15", "scheduler", None),
        ("13:25", "scheduler", None),
    ]


def test_periods_before_deployment_emit_no_scheduler_event(declare_flow, start_simulation, events):
    flow = declare_flow("feed", deadline="10m", **FIVE_MINUTE_SCHEDULE)

    start_simulation("2027-03-10T13:00").drain()

    assert (len(flow.runs(state="succeeded")), events) == (13, [])


def test_one_event_is_emitted_per_failure_across_late_flows(declare_flow, start_simulation, events):
    source = declare_flow("source", sequential=True, **FIVE_MINUTE_SCHEDULE)
    for name in ("left", "right"):
        declare_flow(name, deadline="10m", needs=[Needs(source)], **FIVE_MINUTE_SCHEDULE)
    sim = start_simulation("2027-03-10T12:00")

    for _ in range(2):
        sim.stub("source.work", raises=OSError("no disk"), times=1)
        sim.advance("30m")
        source.runs(state="failed")[0].retry_failed()
        sim.drain()

    assert [(each.cause.kind, each.cause.key) for each in events] == [
        ("failed", "202703101200"),
        ("failed", "202703101235"),
    ]


def test_each_root_cause_of_late_run_emits_event(declare_flow, start_simulation, events):
    left, right = declare_flow("left", period="day"), declare_flow("right", period="day")
    flow = declare_flow("top", period="day", deadline="1h", needs=[Needs(left), Needs(right)])
    sim = start_simulation()
    right.pause()
    right.start()
    flow.start()

    sim.advance("3h")

    assert sorted(event.cause.kind for event in events) == ["missing", "pause"]


def test_only_failed_handler_is_retried(flows, declare_flow, start_simulation):
    flow, calls = declare_flow("job"), []

    @flows.on("run_failed")
    def fail_twice(event):
        calls.append("fail_twice")
        if calls.count("fail_twice") < 3:
            raise OSError("the pager is down")

    @flows.on("run_failed")
    async def record_message(event):
        calls.append(event.message)

    sim = start_simulation()
    sim.stub("job.work", raises=ValueError("bad row"))
    flow.start()
    sim.advance("1h")

    assert calls == ["fail_twice", "work: ValueError: bad row", "fail_twice", "fail_twice"]


def test_why_reports_each_wait_and_history_records_its_duration(flows, declare_flow, start_simulation):
    source, flow = declare_flow("source", period="day"), flows.flow("blocked", period="day")

    @flow.node(needs=[Needs(source)], limit="db", max_retries=1, retry_delay="1d")
    def work(ctx):
        ctx.wait_for("go")
        if ctx.attempt == 1:
            raise OSError("not yet")

    sim = start_simulation()
    flows.set_limit("db", 0)
    run = flow.start()

    def assert_waits_for(kind, remedy, minutes):
        sim.drain()
        (cause,) = run.why()
        assert (cause.kind, remedy in cause.remedy) == (kind, True)
        assert run.history()[-1].until is None
        sim.advance(f"{minutes}m")

    assert_waits_for("missing", "celeryflow start source 20270310", 1)
    source.start()
    assert_waits_for("limit", "celeryflow limit set db N", 2)
    flows.set_limit("db", 1)
    assert_waits_for("notification", "celeryflow notify blocked 20270310 go", 3)
    flow.pause(by="ops")
    flow.notify(run.key, "go")
    assert_waits_for("pause", "celeryflow resume blocked", 4)
    flow.resume()
    assert_waits_for("retry", "retries automatically", 2 * 24 * 60)

    *waits, retry = [(entry.what, entry.duration) for entry in run.history() if entry.kind == "wait"]
    assert waits == [
        (what, timedelta(minutes=index)) for index, what in enumerate(["need", "limit", "notification", "pause"], 1)
    ]
    assert retry[0] == "retry"
    assert retry[1] > timedelta(hours=1)
    assert str(run.why()) == "blocked/20270310 has succeeded."


def test_why_reports_only_ancestors_of_needed_node(flows, declare_flow, start_simulation):
    source = flows.flow("source", period="day")
    source.node(lambda ctx: ctx.sleep("1d"), name="extract")
    source.node(lambda extract: None, name="load")
    source.node(lambda: 1 / 0, name="unrelated")
    flow = declare_flow("consumer", period="day", needs=[Needs(source, node="load")])
    sim = start_simulation()
    source.start()
    run = flow.start()
    sim.drain()

    assert [(cause.kind, cause.node) for cause in run.why()] == [("sleep", "extract")]


def test_why_uses_flow_timezone_and_groups_similar_causes(declare_flow, start_simulation):
    hours = declare_flow(
        "hours", period="hour", timezone="Europe/Berlin", schedule=True, covers="current", since="2027-03-10"
    )
    flow = declare_flow("daily", period="day", timezone="Europe/Berlin", needs=[Needs(hours)])
    sim = start_simulation("2027-03-10T12:30+01:00")
    run = flow.start()
    sim.drain()

    assert str(run.why()).splitlines() == [
        "daily/20270310 is waiting.",
        "- hours/2027031013 is not due until 2027-03-10 13:00:00 CET. (10 more like it.) Wait for it.",
    ]
    sim.advance("1h", scheduler=False)
    assert "celery beat" in str(run.why())


def test_cause_is_unchanged_during_poll(flows, start_simulation):
    flow, cause_kinds = flows.flow("poller"), []

    @flow.node
    def work(ctx):
        ctx.wait_until(lambda: cause_kinds.extend(cause.kind for cause in ctx.run.why()), poll="1m", what="the file")

    sim = start_simulation()
    flow.start()
    sim.advance("2m")

    assert cause_kinds == ["running", "poll", "poll"]


@pytest.mark.parametrize(("hangs", "expected_causes"), [(False, ["notification"]), (True, ["notification", "running"])])
def test_catch_up_emits_no_new_event_unless_node_hangs(flows, start_simulation, events, hangs, expected_causes):
    flow = flows.flow("ledger", period="day", since="2027-03-09", sequential=True, deadline="30m")
    flow.node(lambda: None, name="work")
    sim = start_simulation()
    sim.stub("ledger.work", call=lambda ctx: ctx.wait_for("file"))
    first = flow.start(at="2027-03-09")
    sim.advance("1h")
    second = flow.start(at="2027-03-10")
    sim.advance("29m30s")

    flow.notify(first.key, "file")

    def advance_clock(ctx):
        if ctx.key == second.key:
            sim.advance("1m")
            flow.start(at="2027-03-11")
            sim.advance("1h" if hangs else "1m")

    sim.stub("ledger.work", call=advance_clock)
    sim.drain()

    assert "deadline missed" in [entry.what for entry in second.history()]
    assert [event.cause.kind for event in events] == expected_causes


def test_late_sequence_emits_one_event_and_each_run_records_cause(declare_flow, start_simulation, events):
    flow = declare_flow("ledger", period="day", since="2027-03-01", sequential=True, deadline="1h")
    sim = start_simulation()
    runs = flow.start_many({"at": f"2027-03-0{day}"} for day in range(2, 9))

    sim.advance("2h")

    assert [(event.cause.kind, event.cause.key) for event in events] == [("missing", "20270301")]
    details = [entry.detail for run in runs for entry in run.history() if entry.what == "deadline missed"]
    assert details == [events[0].cause.message] * 7
