from datetime import date

import holidays
import pytest

from celeryflow import DefinitionError, InvalidInput, InvalidState, Needs

SCHEDULED = {"schedule": True, "covers": "current"}
NEW_YORK = {"timezone": "America/New_York"}


def list_keys(runs):
    return [run.key for run in runs]


@pytest.mark.parametrize(("catchup", "run_count"), [("all", 25), ("latest", 1)])
def test_catchup_option_determines_runs_after_scheduler_outage(declare_flow, start_simulation, catchup, run_count):
    flow = declare_flow("feed", period="5min", catchup=catchup, **SCHEDULED)
    sim = start_simulation("2027-01-02T09:59")

    sim.advance("2h1m", scheduler=False)
    assert flow.runs() == []
    sim.drain()

    runs = flow.runs(state="succeeded")
    assert len({run.period.start for run in runs}) == len(runs) == run_count
    assert runs[-1].key == "202701021200"


@pytest.mark.parametrize(("day", "hour_count"), [("2027-03-14", 23), ("2027-11-07", 25)])
def test_daylight_saving_transition_neither_skips_nor_duplicates_run(declare_flow, start_simulation, day, hour_count):
    hourly = declare_flow("hourly", period="hour", since=day, **SCHEDULED, **NEW_YORK)
    daily_flows = [
        declare_flow(f"at{hour}30", period="day", schedule=f"30 {hour} * * *", covers="current", since=day, **NEW_YORK)
        for hour in (1, 2)
    ]
    total = declare_flow("total", period="day", needs=[Needs(hourly)], **NEW_YORK)
    sim = start_simulation(f"{day}T04:00")
    run = total.start(at=day)

    sim.advance("2h")
    assert len(total.plan(1, after=day)[0].needs[0].keys) == hour_count
    while len(hourly.runs()) < hour_count:
        assert run.state == "waiting"
        sim.advance("1h")

    assert run.state == "succeeded"
    assert len(set(list_keys(hourly.runs(first=day, last=day)))) == hour_count
    assert [list_keys(each.runs()) for each in daily_flows] == [[day.replace("-", "")]] * 2


def test_calendar_skips_holiday_and_previous_resolves_to_working_saturday(declare_flow, start_simulation):
    def is_working_day(day):
        return day == date(2027, 1, 9) or (day.weekday() < 5 and day != date(2027, 1, 11))

    options = {"period": "day", "since": "2027-01-08", "calendar": is_working_day, **SCHEDULED}
    prices = declare_flow("prices", **options)
    report = declare_flow("report", **options, needs=[Needs(prices, shift="previous", optional=True)])
    start_simulation("2027-01-12T00:00").drain()

    assert list_keys(report.runs(state="succeeded")) == ["20270108", "20270109", "20270112"]
    assert prices.get("2027-01-09").rerun(dry_run=True)[1:] == [report.get("2027-01-12")]
    with pytest.raises(InvalidInput, match="the calendar excludes it"):
        report.start(at="2027-01-11")


def test_calendar_accepts_holidays_package(declare_flow, start_simulation):
    flow = declare_flow(
        "trades",
        period="day",
        since="2027-01-14",
        calendar=holidays.financial_holidays("NYSE").is_working_day,
        **SCHEDULED,
    )
    start_simulation("2027-01-19T08:00").drain()

    assert list_keys(flow.runs()) == ["20270114", "20270115", "20270119"]  # the 18th is Martin Luther King Day


def test_day_starts_shifts_period_boundary_and_needs(declare_flow, start_simulation):
    hourly = declare_flow("hourly", period="hour")
    daily = declare_flow("daily", period="day", day_starts="15:00", needs=[Needs(hourly)])
    start_simulation()

    run = daily.start(at="2027-03-02 09:00")

    assert run.key == "20270301"
    assert str(daily.plan(1, after=run.key)[0].needs[0]) == "hourly: 2027030115 to 2027030214 (24)"


def test_schedule_starts_at_registration_without_since_and_ends_at_until(declare_flow, start_simulation):
    flow = declare_flow("feed", period="hour", until="2027-03-10T14:00", schedule=True, covers="previous")

    start_simulation("2027-03-10T12:30").advance("6h")

    assert list_keys(flow.runs()) == ["2027031012", "2027031013", "2027031014"]


def test_long_catch_up_creates_every_run(declare_flow, start_simulation):
    flow = declare_flow("feed", period="minute", since="2027-03-10T04:00", **SCHEDULED)

    start_simulation("2027-03-10T12:00").drain()

    assert len(flow.runs(state="succeeded")) == 481


def test_partition_function_error_blocks_neither_earlier_periods_nor_other_flows(declare_flow, start_simulation):
    failing_keys = {"20270309"}

    def list_funds(period):
        if period.key in failing_keys:
            raise OSError("the register is down")
        return ["A"]

    flow = declare_flow("nav", period="day", since="2027-03-08", partitions={"fund": list_funds}, **SCHEDULED)
    other = declare_flow("other", period="day", since="2027-03-10", **SCHEDULED)
    sim = start_simulation()

    sim.drain()
    assert list_keys([*flow.runs(), *other.runs()]) == ["20270308/fund=A", "20270310"]
    failing_keys.clear()
    sim.drain()
    assert len(flow.runs(state="succeeded")) == 3


def test_plan_lists_future_runs_and_needs_without_creating_them(declare_flow, start_simulation):
    rates = declare_flow("rates", period="day", since="2027-03-11")
    nav = declare_flow(
        "nav",
        period="day",
        schedule="0 18 * * 1-5",
        covers="current",
        since="2027-03-01",
        sequential=True,
        deadline="1h",
        partitions={"fund": ["A", "B"]},
        needs=[Needs(rates)],
    )
    start_simulation("2027-03-10T12:00")

    plan = nav.plan(4)

    assert list_keys(plan[::2]) == [f"202703{day}/fund=A" for day in (10, 11, 12, 15)]
    assert "since=2027-03-11" in plan[0].problems[0]
    monday = plan[-1]
    assert (f"{monday.due:%d %H:%M}", f"{monday.deadline:%d %H:%M}", monday.problems) == ("15 18:00", "15 19:00", [])
    assert list(map(str, monday.needs)) == ["nav: 20270312/fund=B", "rates: 20270315"]
    assert [(each.key, each.due) for each in rates.plan(1)] == [("20270311", None)]
    assert nav.runs() == []
    with pytest.raises(InvalidInput, match="count"):
        nav.plan(0)


def test_catchup_latest_never_starts_older_run_after_newer_run(declare_flow, start_simulation, executions):
    source = declare_flow("source", period="day")
    table = declare_flow("table", period="day", catchup="latest", needs=[Needs(source)])
    sim = start_simulation()
    first, waiting, newest = (table.start(at=f"2027-03-0{day}") for day in (2, 3, 4))
    source.start(at="2027-03-02").wait()
    source.start(at="2027-03-04").wait()

    source.start(at="2027-03-03")
    source.start(at="2027-03-01")
    late = table.start(at="2027-03-01")
    source.get("2027-03-02").rerun(cascade=True)
    sim.drain()

    assert [name for name in executions if name.startswith("table")] == [str(first), str(newest)]
    assert (waiting.state, late.state, first.stale) == ("cancelled", "cancelled", True)
    assert "newest" in str(waiting.why())
    for repair in (first.rerun, waiting.retry_failed):
        with pytest.raises(InvalidState, match="Rerun the newest run"):
            repair()


def test_newer_run_supersedes_waiting_rerun(declare_flow, start_simulation, executions):
    source = declare_flow("source", period="day")
    table = declare_flow("table", period="day", catchup="latest", needs=[Needs(source)])
    sim = start_simulation()
    old_source, old = source.start(at="2027-03-01"), table.start(at="2027-03-01").wait()
    stub = sim.stub("source.work", raises=OSError, times=1)
    old_source.rerun(cascade=True)
    sim.drain()

    source.start(at="2027-03-02")
    newer = table.start(at="2027-03-02").wait()
    old_source.retry_failed()
    sim.drain()

    assert stub.calls == ["20270301"]
    assert [name for name in executions if name.startswith("table")] == [str(old), str(newer)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequential": True}, "needs since"),
        ({"sequential": True, "since": "2027-01-01", "catchup": "latest"}, "Remove one"),
        ({"schedule": True}, "covers"),
    ],
)
def test_invalid_schedule_is_rejected(flows, declare_flow, options, message):
    declare_flow("feed", period="day", **options)

    with pytest.raises(DefinitionError, match=message):
        flows.check()
