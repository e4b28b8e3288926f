"""A change of schedule, calendar or partitions applies to the periods that were not yet due."""

from datetime import date

import pytest

from celeryflow import CeleryFlow, DefinitionError, InvalidInput, Needs
from celeryflow.engine.diagnostics.deployment import preview_deployment
from celeryflow.store.statement import as_tuple

DAILY = {"period": "day", "schedule": "0 6 * * *", "covers": "current", "since": "2027-03-01"}  # a Monday
WEEKDAYS = "0 6 * * 1-5"

on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)


def build_flows(*, weekly_covers="previous", keep=None, **options):
    """`weekly` returns the keys that it used, and `daily` the key of its predecessor."""
    flows = CeleryFlow(keep=keep)
    daily = flows.flow("daily", **DAILY | options)
    daily.node(lambda ctx: ctx.previous and ctx.previous.key, name="previous")
    weekly = flows.flow(
        "weekly", period="week", schedule=True, covers=weekly_covers, since="2027-03-01", needs=[Needs(daily)]
    )
    weekly.node(lambda ctx: [run.key for run in ctx.upstream(daily) if run.result() != ""], name="used")
    return flows


def list_days(flows):
    return [int(run.key[6:8]) for run in flows["daily"].runs()]


def list_used(flows, week="2027W09"):
    """Abbreviate "20270301/shop=a" to "1a"."""
    return [f"{int(key[6:8])}{key[14:]}" for key in flows["weekly"].get(week).result()]


def run_versions(simulate_version, *versions):
    """Each version is its flows, the time of its deployment, and how long it runs."""
    for flows, now, duration in versions:
        with simulate_version(flows, now) as simulation:
            simulation.advance(duration)


@pytest.mark.parametrize("weekly_covers", ["previous", "current"])
@pytest.mark.parametrize(
    ("before", "after", "expected_days"),
    [
        ({}, {"schedule": WEEKDAYS}, [1, 2, 3, 4, 5, 6]),
        ({"schedule": WEEKDAYS}, {}, [1, 2, 3, 4, 5, 7]),
        ({}, {"calendar": lambda day: day.day not in (3, 7)}, [1, 2, 3, 4, 5, 6]),
        ({"calendar": lambda day: day.day not in (3, 7)}, {}, [1, 2, 4, 5, 6, 7]),
        ({"calendar": lambda day: day.day != 3}, {"calendar": lambda day: day.day not in (2, 7)}, [1, 2, 4, 5, 6]),
        ({"covers": "previous"}, {}, [1, 2, 3, 4, 5, 6, 7]),
        ({}, {"covers": "previous"}, [1, 2, 3, 4, 5, 6, 7]),
        ({"schedule": "0 18 * * *"}, {}, [1, 2, 3, 4, 5, 6, 7]),
        ({}, {"until": "2027-03-03"}, [1, 2, 3, 4, 5, 6]),
        ({"until": "2027-03-03"}, {}, [1, 2, 3, 4, 5, 6, 7]),
        ({}, {"since": "2027-03-05"}, [1, 2, 3, 4, 5, 6, 7]),
    ],
)
def test_dependant_uses_exactly_the_periods_that_exist(simulate_version, weekly_covers, before, after, expected_days):
    run_versions(simulate_version, (build_flows(weekly_covers=weekly_covers, **before), "2027-03-01", "132h"))

    with simulate_version(flows := build_flows(weekly_covers=weekly_covers, **after), "2027-03-06 12:00") as simulation:
        simulation.advance("2d")

        assert [day for day in list_days(flows) if day <= 7] == expected_days
        week = flows["weekly"].get("2027W09")
        # With covers="current", it may have finished before the deployment added periods.
        assert week.stale == (week.ended_at.day < 7 and expected_days[-1] == 7)
        if week.stale:
            week.rerun()
            simulation.drain()
        assert list_used(flows) == list(map(str, expected_days))


@on_both_databases
def test_rollback_is_another_change(simulate_version):
    run_versions(
        simulate_version,
        (build_flows(partitions={"shop": ["a"]}, sequential=True), "2027-03-01", "36h"),
        (build_flows(partitions={"shop": ["b"]}, sequential=True), "2027-03-02 12:00", "2d"),
    )
    with simulate_version(flows := build_flows(partitions={"shop": ["a"]}, sequential=True), "2027-03-04 12:00") as sim:
        sim.advance("4d")

        assert list_used(flows) == ["1a", "2a", "3b", "4b", "5a", "6a", "7a"]
        assert flows["daily"].get("20270303/shop=b").result() is None
        assert flows["daily"].get("20270305/shop=a").result() == "20270302/shop=a"
        assert [run.key for run in flows["daily"].backfill("2027-03-02", "2027-03-03", dry_run=True)] == [
            "20270302/shop=a",
            "20270303/shop=b",
        ]


def test_periods_that_were_due_during_an_outage_keep_the_old_definition(simulate_version):
    run_versions(simulate_version, (build_flows(), "2027-03-01", "12h"))

    with simulate_version(flows := build_flows(schedule="0 6 * * 1"), "2027-03-04 12:00") as simulation:
        simulation.advance("4d")
        assert list_days(flows) == [1, 2, 3, 4, 8]


@pytest.mark.parametrize("mistake", ["2028-03-01", "2027-03-03"])
def test_earlier_since_creates_its_periods(simulate_version, mistake):
    run_versions(simulate_version, (build_flows(since=mistake), "2027-03-01", "84h"))

    with simulate_version(flows := build_flows(), "2027-03-04 12:00") as simulation:
        simulation.drain()
        assert list_days(flows) == [1, 2, 3, 4]


def test_later_since_drops_periods_that_were_never_created(simulate_version):
    with simulate_version(flows := build_flows(since="2026-03-01"), "2027-03-03 12:00"):
        flows["daily"].start("2027-03-03")

    with simulate_version(flows := build_flows(), "2027-03-03 12:00") as simulation:
        simulation.drain()
        assert [run.key for run in flows["daily"].runs()] == ["20270301", "20270302", "20270303"]


def test_earlier_since_makes_first_sequential_run_stale(simulate_version):
    run_versions(simulate_version, (build_flows(since="2027-03-02", sequential=True), "2027-03-02", "12h"))

    with simulate_version(flows := build_flows(sequential=True), "2027-03-02 12:00") as simulation:
        simulation.drain()
        run = flows["daily"].get("20270302")
        assert run.stale
        run.rerun()
        assert run.wait().result() == "20270301"


@on_both_databases
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_late_partition_makes_finished_dependant_stale(simulate_version, is_dynamic):
    def build_version(shops):
        return build_flows(partitions={"shop": (lambda period: shops) if is_dynamic else shops}, sequential=True)

    run_versions(simulate_version, (build_version(["a"]), "2027-03-01", "180h"))
    flows, events = build_version(["a", "b"]), []
    flows.on("run_stale")(events.append)
    with simulate_version(flows, "2027-03-08 12:00") as simulation:
        simulation.advance("1d")
        week = flows["weekly"].get("2027W09")
        assert not week.stale

        flows["daily"].start("2027-03-03", partition={"shop": "b"})
        simulation.advance("5m")

        assert sorted(str(event.run) for event in events) == ["daily/20270309/shop=b", "weekly/2027W09"]
        week.rerun()
        simulation.drain()
        assert (list_used(flows), week.stale) == (["1a", "2a", "3a", "3b", "4a", "5a", "6a", "7a"], False)


def test_accepted_dependant_is_not_made_stale_again_by_the_same_partition(simulate_version):
    shops = ["a"]
    with simulate_version(flows := build_flows(partitions={"shop": lambda period: shops}), "2027-03-01") as simulation:
        simulation.advance("180h")
        shops.append("b")
        flows["daily"].start("2027-03-03", partition={"shop": "b"})
        simulation.drain()

        assert flows["weekly"].get("2027W09").accept()
        simulation.advance("5m")
        assert not flows["weekly"].get("2027W09").stale


@pytest.mark.parametrize(
    ("before", "after"), [(["a"], lambda period: ["a", "b"]), (lambda period: ["a"], ["a", "b"])], ids=["to", "from"]
)
def test_partitions_change_between_list_and_function(simulate_version, before, after):
    options = {"sequential": True, "weekly_covers": "current"}
    run_versions(simulate_version, (build_flows(partitions={"shop": before}, **options), "2027-03-01", "132h"))

    with simulate_version(flows := build_flows(partitions={"shop": after}, **options), "2027-03-06 12:00") as sim:
        sim.advance("1d")
        assert list_used(flows) == ["1a", "2a", "3a", "4a", "5a", "6a", "7a", "7b"]
        assert [run.result() for run in flows["daily"].runs(first="2027-03-07")] == ["20270306/shop=a", None]


@pytest.mark.parametrize(
    "before", [{"schedule": WEEKDAYS}, {"calendar": lambda day: day.weekday() < 5}], ids=["schedule", "calendar"]
)
def test_start_adds_past_period_that_the_current_definition_includes(simulate_version, before):
    run_versions(simulate_version, (build_flows(**before), "2027-03-01", "180h"))

    with simulate_version(flows := build_flows(calendar=lambda day: day.day != 7), "2027-03-08 12:00") as simulation:
        assert not list(flows["daily"].backfill("2027-03-06", "2027-03-07"))
        with pytest.raises(InvalidInput, match="no period 20270307"):
            flows["daily"].start("2027-03-07")

        flows["daily"].start("2027-03-06")
        simulation.drain()

        assert flows["weekly"].get("2027W09").stale
        flows["weekly"].get("2027W09").rerun()
        simulation.drain()
        assert list_used(flows) == list("123456")


@pytest.mark.parametrize(
    "after", [{"schedule": WEEKDAYS}, {"calendar": lambda day: day.weekday() < 5}], ids=["schedule", "calendar"]
)
def test_period_that_was_started_early_continues_to_exist(simulate_version, after):
    with simulate_version(flows := build_flows(calendar=lambda day: True), "2027-03-01") as simulation:
        flows["daily"].start("2027-03-07")
        simulation.advance("12h")

    with simulate_version(flows := build_flows(**after), "2027-03-01 12:00") as simulation:
        simulation.advance("7d")
        assert list_used(flows) == list("123457")


def test_calendar_that_reads_data_changes_only_the_future(simulate_version):
    holidays = set()
    flows = build_flows(calendar=lambda day: day not in holidays, weekly_covers="current")
    with simulate_version(flows, "2027-03-01") as simulation:
        simulation.advance("75h")
        holidays |= {date(2027, 3, 2), date(2027, 3, 4)}
        simulation.advance("4d")

        assert list_used(flows) == list("123567")


@pytest.mark.parametrize(
    ("before", "after"), [(None, {"shop": ["a"]}), ({"shop": ["a"]}, None), ({"shop": ["a"]}, {"store": ["a"]})]
)
def test_changed_partition_dimensions_are_refused(simulate_version, before, after):
    run_versions(simulate_version, (build_flows(partitions=before), "2027-03-01", "12h"))

    with pytest.raises(DefinitionError, match=r"partitions .* give the flow a new name"):
        run_versions(simulate_version, (build_flows(partitions=after), "2027-03-02", "1h"))


def test_retention_keeps_what_a_scheduled_run_will_need(simulate_version):
    with simulate_version(flows := build_flows(keep="1d"), "2027-03-01") as simulation:
        simulation.advance("13d")
        assert flows.prune()["daily"] == 7
        simulation.advance("1d")

        assert list_used(flows, "2027W10") == [str(day) for day in range(8, 15)]


def test_plan_and_preview_show_a_change_without_deploying_it(simulate_version):
    run_versions(simulate_version, (old := build_flows(partitions={"shop": ["a", "b"]}), "2027-03-01", "132h"))
    new = build_flows(schedule=WEEKDAYS, partitions={"shop": ["a", "c"]})

    with simulate_version(old, "2027-03-06 12:00") as simulation:
        engine = simulation.engine
        new_engine = new.runtime.build_engine(
            engine.database, engine.dispatcher, engine.locks, engine.clock, engine.timers
        )
        [change] = preview_deployment(new_engine).changes

        assert (change.added_periods, change.removed_periods[:3]) == ([], ["20270307", "20270313", "20270314"])
        assert (change.added_partitions, change.removed_partitions) == (["shop=c"], ["shop=b"])
        assert [run.key for run in old["daily"].plan(1)] == ["20270307/shop=a", "20270307/shop=b"]


def discard_history(simulation, *, scheduled_until=None):
    """Leave the row as migration 0002 does."""
    query = t"""UPDATE celeryflow_flows
        SET history = NULL, scheduled_until = coalesce({scheduled_until}, scheduled_until) WHERE name = 'daily'"""
    simulation.engine.database.add(query, as_tuple, writes=True)


@on_both_databases
def test_history_is_inferred_from_runs_and_creates_no_past_run(simulate_version):
    narrow, wide = {"schedule": "0 6 * * 1,2,4", "partitions": {"shop": ["a"]}}, {"partitions": {"shop": ["a", "b"]}}
    run_versions(simulate_version, (build_flows(**narrow), "2027-03-01", "108h"))
    with simulate_version(build_flows(**wide), "2027-03-05 12:00") as simulation:
        simulation.advance("1d")
        discard_history(simulation)

    with simulate_version(flows := build_flows(**wide), "2027-03-06 12:00") as simulation:
        simulation.advance("2d")
        assert list_used(flows) == ["1a", "2a", "4a", "6a", "6b", "7a", "7b"]


@pytest.mark.parametrize("has_run", [False, True])
def test_cursor_that_was_left_in_the_future_resumes_from_now(simulate_version, has_run):
    with simulate_version(flows := build_flows(), "2027-03-03 12:00") as simulation:
        if has_run:
            flows["daily"].start("2027-03-01")
        discard_history(simulation, scheduled_until=1.9e9)

    with simulate_version(flows := build_flows(), "2027-03-03 12:00") as simulation:
        simulation.advance("1d")
        assert list_days(flows) == [1] * has_run + [4]
