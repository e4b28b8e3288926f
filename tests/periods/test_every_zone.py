"""Periods around real offset transitions, checked against zoneinfo alone."""

import random
from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

import pytest

from celeryflow.periods import Timeline, Window

SECOND, MINUTE, HOUR, DAY = (timedelta(seconds=n) for n in (1, 60, 3600, 86400))
MINUTES_PER_UNIT = {"minute": 1, "5min": 5, "12min": 12, "20min": 20, "30min": 30, "hour": 60}
DATE_UNITS = ["day", "week", "month", "quarter", "year"]

UNUSUAL_TRANSITION_YEARS = [
    ("America/New_York", 2027),
    ("Australia/Lord_Howe", 2027),  # by half an hour
    ("Pacific/Chatham", 2027),  # at 02:45
    ("America/Havana", 2027),  # midnight is skipped, and repeated
    ("America/Santiago", 2027),  # back from midnight into the day before
    ("America/St_Johns", 2006),  # at 00:01
    ("Antarctica/Troll", 2027),  # by two hours
    ("Pacific/Apia", 2011),  # 30 December is skipped
    ("Pacific/Kwajalein", 1969),  # 23 hours are repeated
    ("Asia/Kathmandu", 1985),  # by a quarter of an hour
    ("Africa/Monrovia", 1972),  # from an offset with seconds
]


@cache
def find_transitions(name, first_year, last_year):
    def offset(second):
        return datetime.fromtimestamp(second, zone).utcoffset()

    zone = ZoneInfo(name)
    start, end = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (first_year, last_year + 1))
    stride = 40 * 86400
    samples = [(second, offset(second)) for second in range(start, end + stride, stride)]
    return [
        datetime.fromtimestamp(low + bisect_left(range(low, high), True, key=lambda s, old=old: offset(s) != old), UTC)
        for (low, old), (high, new) in pairwise(samples)
        if old != new
    ]


def assert_contiguous_periods(timeline, start, end):
    zone = ZoneInfo(timeline.timezone)
    periods = list(timeline.iterate_periods(start, end))
    assert periods[0].start <= start < periods[0].end
    assert periods[-1].start < end <= periods[-1].end
    assert all(a.end == b.start and a < b for a, b in pairwise(periods))
    assert len({period.key for period in periods}) == len(periods)
    for period in periods:
        local = period.start.astimezone(zone)
        assert period.start.isoformat() == local.isoformat()
        assert timeline.from_key(period.key) == timeline.parse_period(period.key, start) == period
        assert (
            timeline.get_containing_period(period.start)
            == timeline.get_containing_period(period.end - timedelta(microseconds=1))
            == period
        )
        if step := MINUTES_PER_UNIT.get(timeline.period):
            label = f"{local:%Y%m%d%H}" + ("" if step == 60 else f"{local.minute // step * step:02}")
            assert period.key in (label, f"{label}{local:%z}")
            assert period.end - period.start <= step * MINUTE
        else:
            nominal_start = datetime.combine(period.date, time.fromisoformat(timeline.day_starts or "00:00"))
            assert (
                (period.start - SECOND).astimezone(zone).replace(tzinfo=None)
                < nominal_start
                <= local.replace(tzinfo=None)
            )
    return periods


def assert_window_covers_period(own, period, upstream):
    needed = Window().resolve(own, period, upstream).periods
    assert needed[0].start <= period.start < needed[0].end
    assert needed[-1].start < period.end <= needed[-1].end
    assert all(a.end == b.start for a, b in pairwise(needed))


def test_periods_are_contiguous_with_unique_keys_in_every_zone():
    names = sorted(available_timezones() - {"localtime"})
    transition_count = 0
    for name in names:
        rng = random.Random(name)
        past = find_transitions(name, 1970, 2026)
        for transition in find_transitions(name, 2027, 2027) + rng.sample(past, min(2, len(past))):
            clock_timeline = Timeline(rng.choice(["12min", "20min", "30min", "hour"]), name)
            cutoff = rng.choice([None, None, "01:30", "02:30", "15:00"])
            days, date_timeline = (Timeline(unit, name, day_starts=cutoff) for unit in ("day", rng.choice(DATE_UNITS)))

            period = rng.choice(assert_contiguous_periods(clock_timeline, transition - 2 * HOUR, transition + 2 * HOUR))
            assert_contiguous_periods(days, transition - DAY, transition + DAY)
            assert_contiguous_periods(date_timeline, transition - HOUR, transition + HOUR)
            assert_window_covers_period(
                days, days.get_containing_period(transition), Timeline("hour", rng.choice([name, rng.choice(names)]))
            )
            assert_window_covers_period(clock_timeline, period, Timeline("5min", rng.choice(names)))
            transition_count += 1
    assert transition_count > 1000


@pytest.mark.parametrize(("name", "year"), UNUSUAL_TRANSITION_YEARS)
def test_every_unit_is_contiguous_across_unusual_transitions(name, year):
    assert find_transitions(name, year, year)
    for transition in find_transitions(name, year, year):
        for unit in [*MINUTES_PER_UNIT, *DATE_UNITS]:
            radius = min(MINUTES_PER_UNIT.get(unit, 60) * 65 * MINUTE, 25 * HOUR)
            timeline = Timeline(unit, name)
            periods = assert_contiguous_periods(timeline, transition - radius, transition + radius)
            assert [timeline.find_previous(period) for period in periods[1:]] == periods[:-1]
            if unit in MINUTES_PER_UNIT:
                days, seen = Timeline("day", name), set()
                for period in periods:
                    label = period.key[: 10 if unit == "hour" else 12]
                    assert period.date == days.get_containing_period(period.start).date
                    assert label not in seen or period.key != label
                    seen.add(label)


@pytest.mark.parametrize(("name", "year"), UNUSUAL_TRANSITION_YEARS)
@pytest.mark.parametrize("covers", ["current", "previous"])
def test_cron_for_every_period_omits_none_at_transition(name, year, covers):
    crons = [("hour", "0 * * * *"), ("hour", "50 0-23 * * *"), ("30min", "0,30 * * * *"), ("5min", "*/5 * * * *")]
    crons += [("day", "0 0 * * *"), ("day", "30 1 * * *"), ("day", "30 2 * * *")]
    for transition in find_transitions(name, year, year):
        for unit, cron in crons:
            radius = 3 * (DAY if unit == "day" else HOUR)
            timeline = Timeline(unit, name, schedule=cron, covers=covers)
            all_periods = list(Timeline(unit, name).iterate_periods(transition - radius, transition + radius))
            assert list(timeline.iterate_periods(transition - radius, transition + radius)) == all_periods
            assert all(timeline.get_due_time(a) < timeline.get_due_time(b) for a, b in pairwise(all_periods))


@pytest.mark.parametrize(("name", "year"), UNUSUAL_TRANSITION_YEARS)
def test_skipping_search_equals_exhaustive_search(name, year):
    rng = random.Random(name)
    for transition in find_transitions(name, year, year) * 12:
        unit = rng.choice(["20min", "30min", "hour", "hour", "day"])
        minutes = rng.choice(["0", "30", "50", "*/20", "10,40"])
        hours = rng.choice(["*", "0", "1", "2", "3", "23", "1-2", "*/2", "0,2"])
        excluded_date = (transition + rng.randint(-2, 2) * DAY).date()
        timeline = Timeline(
            unit,
            name,
            day_starts=rng.choice([None, "02:00"]),
            schedule=f"{minutes} {hours} {rng.choice(['*', '*', '*/2'])} * *",
            covers=rng.choice(["current", "previous"]),
            since=transition - rng.randint(30, 60) * HOUR,
            until=transition + rng.randint(30, 60) * HOUR,
            calendar=lambda day, excluded_date=excluded_date: day != excluded_date,
        )
        start, end = transition - 4 * DAY, transition + 4 * DAY
        every_period = Timeline(unit, name, day_starts=timeline.day_starts).iterate_periods(start, end)
        existing = [period for period in every_period if timeline.exists(period)]
        firings = [(timeline.get_due_time(period), period) for period in existing]

        assert list(timeline.iterate_periods(start, end)) == existing, timeline
        assert [timeline.find_previous(period) for period in existing] == [None, *existing][:-1], timeline
        assert list(timeline.iterate_firings(timeline.get_initial_cursor())) == firings, timeline
        cursor = rng.choice([transition + rng.randint(-120, 120) * MINUTE, *(due for due, _ in firings[:2])])
        assert list(timeline.iterate_firings(cursor)) == [firing for firing in firings if firing[0] > cursor], timeline
        past_firings = [None, *(firing for firing in firings if firing[0] <= cursor)]
        assert timeline.find_latest_firing(start, cursor) == past_firings[-1], timeline


def test_lord_howe_has_half_hours():
    hours = Timeline("hour", "Australia/Lord_Howe")

    def list_short_hours(day):
        return [
            p.key for p in hours.iterate_periods(*hours.parse_range(day, day, None)) if p.end - p.start == 30 * MINUTE
        ]

    assert list_short_hours("2027-04-04") == ["2027040401+1030"]
    assert list_short_hours("2027-10-03") == ["2027100302"]


def test_skipped_day_has_no_period_and_is_skipped_by_shifts():
    days = Timeline("day", "Pacific/Apia")
    before, after = days.iterate_periods(*days.parse_range(date(2011, 12, 29), date(2011, 12, 31), None))

    assert (before.key, after.key) == ("20111229", "20111231")
    assert Window("-1d").resolve(days, after, days).periods == [before]
    assert Window("+1d").resolve(days, before, days).periods == [after]
