import pytest

from celeryflow import InvalidInput, Needs, NotFound

SCHEDULED = {"schedule": True, "covers": "current"}


def list_keys(runs):
    return [run.key for run in runs]


def test_sequential_backfill_runs_in_order_and_stops_at_failure(declare_flow, start_simulation, executions):
    flow = declare_flow("ledger", period="day", since="2027-03-01", sequential=True)
    sim = start_simulation()
    stub = sim.stub("ledger.work", call=lambda ctx: 1 / (ctx.key != "20270304"))

    backfill = flow.backfill("2027-03-01", "2027-03-10")
    sim.drain()

    assert [run.state for run in backfill] == ["succeeded"] * 3 + ["failed"] + ["waiting"] * 6
    assert stub.calls == list_keys(backfill[:4])
    stub.remove()
    backfill[3].retry_failed()
    backfill[-1].wait()
    assert executions == list(map(str, backfill[3:]))


def test_repeated_backfill_matches_dry_run_and_does_not_affect_schedule(declare_flow, start_simulation):
    flow = declare_flow("feed", period="day", **SCHEDULED)
    sim = start_simulation("2027-03-10T12:00")

    preview = flow.backfill("2027-03-01", "2027-03-03", dry_run=True)
    assert flow.runs() == []
    first, second = flow.backfill("2027-03-01", "2027-03-03"), flow.backfill("2027-03-01", "2027-03-03")
    sim.advance("1d")

    assert list(preview) == list(first) == list(second)
    assert (preview.created, first.created, second.created) == (3, 3, 0)
    assert list_keys(flow.runs()) == ["20270301", "20270302", "20270303", "20270311"]


def test_date_selects_whole_day_and_progress_is_reported(declare_flow, start_simulation):
    flow, callback_arguments = declare_flow("feed", period="minute"), []
    start_simulation()

    backfill = flow.backfill(
        "2027-03-01",
        "2027-03-01",
        began=callback_arguments.append,
        progress=lambda *counts: callback_arguments.append(counts),
    )

    assert [backfill[index].key for index in (0, 500, -1)] == ["202703010000", "202703010820", "202703012359"]
    assert callback_arguments == [backfill.id, (500, 1440), (1000, 1440), (1440, 1440)]


def test_backfill_creates_no_run_before_it_is_due(declare_flow, start_simulation):
    flow = declare_flow("close", period="day", schedule=True, covers="previous")
    start_simulation("2027-03-10T12:00")

    assert list_keys(flow.backfill("2027-03-08", "2027-03-20")) == ["20270308", "20270309"]


@pytest.mark.parametrize("funds", [["A", "B"], lambda period: ["A", "B"]])
def test_upstream_option_creates_missing_upstream_runs(declare_flow, start_simulation, funds):
    prices = declare_flow("prices", period="day", since="2027-03-01", sequential=True, partitions={"fund": funds})
    nav = declare_flow("nav", period="day", partitions={"fund": ["A"]}, needs=[Needs(prices)])
    sim = start_simulation()

    preview = nav.backfill("2027-03-03", "2027-03-03", upstream=True, dry_run=True)
    backfill = nav.backfill("2027-03-03", "2027-03-03", upstream=True)
    sim.drain()

    assert list(preview) == list(backfill)
    assert list_keys(prices.runs()) == [f"2027030{day}/fund=A" for day in (1, 2, 3)]
    assert {run.state for run in backfill} == {"succeeded"}


def test_backfill_runs_after_live_runs_and_has_no_deadline(declare_flow, start_simulation, executions, events):
    flow = declare_flow("feed", period="day", deadline="1h")
    sim = start_simulation()
    flow.pause()
    flow.backfill("2027-03-01", "2027-03-03")
    sim.advance("2h")
    live_run = flow.start()

    flow.resume()
    sim.drain()

    assert (executions[0], len(executions), events) == (str(live_run), 4, [])


def test_cancel_backfill_cancels_unfinished_runs_and_stops_creation(flows, declare_flow, start_simulation):
    flow, backfill_ids = declare_flow("feed", period="minute"), []
    start_simulation()
    live_run = flow.start(at="2027-03-01 00:00")

    def cancel_backfill(*_):
        flows.cancel_backfill(backfill_ids[0])

    backfill = flow.backfill("2027-03-01", "2027-03-09", began=backfill_ids.append, progress=cancel_backfill)

    assert len(backfill) < 1440
    assert len(flow.runs(state="cancelled")) == backfill.created == len(flow.runs()) - 1
    assert live_run.wait().state == "succeeded"
    with pytest.raises(NotFound, match="no backfill"):
        flows.cancel_backfill("typo")


@pytest.mark.parametrize(
    ("options", "first", "message"),
    [
        ({}, "2027-03-01", "no periods"),
        ({"period": "day", "catchup": "latest"}, "2027-03-01", "newest"),
        ({"period": "day"}, "2027-03-09", "earlier time first"),
        ({"period": "minute"}, "2000-01-01", "at most"),
    ],
)
def test_invalid_backfill_is_rejected(declare_flow, start_simulation, options, first, message):
    flow = declare_flow("feed", **options)
    start_simulation()

    with pytest.raises(InvalidInput, match=message):
        flow.backfill(first, "2027-03-02")
    assert flow.runs() == []
