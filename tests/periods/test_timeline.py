import json
from datetime import UTC, date, datetime, timedelta
from itertools import islice

import pytest

from celeryflow.errors import DefinitionError, InvalidInput
from celeryflow.periods import Timeline

parse_time = datetime.fromisoformat
NEW_YORK, SHANGHAI = "America/New_York", "Asia/Shanghai"
NOW = parse_time("2027-01-02T10:07+08:00")


def list_keys(timeline, first, last=None):
    return [period.key for period in timeline.iterate_periods(*timeline.parse_range(first, last or first, NOW))]


def list_firings(timeline, after, count):
    return [
        (due.isoformat(timespec="minutes"), p.key)
        for due, p in islice(timeline.iterate_firings(parse_time(after)), count)
    ]


@pytest.mark.parametrize(
    ("period", "key"),
    [
        ("minute", "202701021007"),
        ("5min", "202701021005"),
        ("hour", "2027010210"),
        ("day", "20270102"),
        ("week", "2026W53"),
        ("month", "202701"),
        ("quarter", "2027Q1"),
        ("year", "2027"),
    ],
)
def test_key_is_local_start_of_period(period, key):
    assert Timeline(period, SHANGHAI).get_containing_period(NOW.astimezone(UTC)).key == key


def test_quarters_are_numbered_one_to_four():
    assert list_keys(Timeline("quarter", "UTC"), "2027") == ["2027Q1", "2027Q2", "2027Q3", "2027Q4"]


def test_key_of_repeated_time_includes_offset():
    half_hour_keys = list_keys(Timeline("30min", NEW_YORK), "2027-11-07 00:30", "2027-11-07 02:00")

    assert " ".join(key.removeprefix("20271107") for key in half_hour_keys) == "0030 0100 0130 0100-0500 0130-0500 0200"


@pytest.mark.parametrize(
    ("period", "invalid_keys"),
    [
        ("5min", ["202701021007", "2027010210", "202701021005-0500", "202711070130-0400", "202703140230", "", None]),
        ("day", ["2027-01-02", "20270230", " 20270102", "202701", "00010101", "20270102/fund=A", "２０２７０１０２"]),
        ("week", ["2027W53", "2027W1", "2027w01"]),
    ],
)
def test_from_key_rejects_non_canonical_keys(period, invalid_keys):
    for key in invalid_keys:
        with pytest.raises(InvalidInput, match="is not the key of a period"):
            Timeline(period, NEW_YORK).from_key(key)


@pytest.mark.parametrize(
    ("inputs", "key"),
    [
        (["202701021005", "202701021007", "2027-01-02 10:05", "2027/1/2 10:09:59.5", "20270102T1005"], "202701021005"),
        (["2027-01-02T02:05Z", "2027-01-01T21:05:00-05:00", "2027-01-02 02:05 UTC", " Now "], "202701021005"),
        ([NOW, NOW.astimezone(UTC), datetime(2027, 1, 2, 10, 5)], "202701021005"),
        (["2027-01-02", "20270102", "today", date(2027, 1, 2)], "202701020000"),
        (["yesterday", "2027-01", "202701", "2027", "2027-Q1"], "202701010000"),
        (["tomorrow"], "202701030000"),
        (["2027-W01"], "202701040000"),
    ],
)
def test_supported_time_formats_are_parsed(inputs, key):
    assert [Timeline("5min", SHANGHAI).parse_period(when, NOW).key for when in inputs] == [key] * len(inputs)


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        (["2027-11-07 01:30", datetime(2027, 11, 7, 1, 30)], "twice.*01:30:00-04:00 or .*01:30:00-05:00"),
        (["2027-03-14 02:30", "202703140230"], "does not exist.*03:00:00-04:00"),
        (["01/02/2027", "1.2.27", "01-02-2027 10:00"], "order of day and month is unknown"),
        (["2027-02-30", "2027-13", "2027Q5", "2027W53", "2027-01-02 25:00", "2027-01-02 10:00+99"], "not a valid date"),
        (["0001-01-01", "270102", "1798909200", date.max, datetime.min], "out of range"),
        (["", "soon", "10:05", "2027-01-02 10:05 EST", 20270102, None, "1" * 10**6], "is not a time"),
    ],
)
def test_ambiguous_or_invalid_time_is_rejected_with_reason(inputs, reason):
    for when in inputs:
        with pytest.raises(InvalidInput, match=reason):
            Timeline("5min", NEW_YORK).parse_period(when, NOW)


def test_business_day_starts_at_cutoff():
    days, hours = (Timeline(unit, SHANGHAI, day_starts="15:00") for unit in ("day", "hour"))
    day = days.parse_period("2027-01-02", NOW)

    assert (day.key, day.start, day.end) == (
        "20270102",
        parse_time("2027-01-02T15:00+08:00"),
        parse_time("2027-01-03T15:00+08:00"),
    )
    assert days.parse_period("today", NOW).key == days.parse_period("2027-01-02 14:59", NOW).key == "20270101"
    assert list_keys(hours, "2027-01-02")[::23] == ["2027010215", "2027010314"]
    assert hours.get_containing_period(NOW).date == date(2027, 1, 1)


def test_range_includes_whole_last_day_or_period():
    timeline = Timeline("5min", SHANGHAI)

    assert len(list_keys(timeline, "2027-01-02", "2027-01-03")) == 2 * 288
    assert list_keys(timeline, "2027-01-02 10:00", "2027-01-02 10:05") == ["202701021000", "202701021005"]
    assert list(timeline.iterate_periods(NOW, NOW)) == []
    with pytest.raises(InvalidInput, match="before it starts"):
        timeline.parse_range("2027-01-03", "2027-01-02", NOW)


def test_excluded_period_has_exclusion_reason():
    timeline = Timeline(
        "day",
        SHANGHAI,
        schedule="0 9 * * MON-FRI",
        covers="current",
        since="2027-01-01",
        until=date(2027, 1, 5),
        calendar=lambda day: day != date(2027, 1, 4),
    )
    reasons = {
        "20261231": "it is before since=2027-01-01",
        "20270101": None,
        "20270102": "no firing of the schedule covers it",
        "20270104": "the calendar excludes it",
        "20270105": None,
        "20270106": "it is after until=2027-01-05",
    }

    assert {key: timeline.get_exclusion_reason(timeline.from_key(key)) for key in reasons} == reasons
    assert list_keys(timeline, "2026", "2028") == ["20270101", "20270105"]
    assert timeline.get_due_time(timeline.from_key("20270102")) is None


def test_missed_firings_are_listed_in_full_or_latest_only():
    timeline = Timeline("5min", SHANGHAI, schedule=True, covers="previous")
    outage_start, outage_end = parse_time("2027-01-02T10:00+08:00"), parse_time("2027-01-02T12:07+08:00")

    missed = [firing for firing in islice(timeline.iterate_firings(outage_start), 30) if firing[0] <= outage_end]

    assert [period.key for _, period in missed] == list_keys(timeline, "2027-01-02 10:00", "2027-01-02 12:00")
    assert len(missed) == 25
    assert timeline.find_latest_firing(outage_start, outage_end) == missed[-1]
    assert timeline.find_latest_firing(missed[-1][0], outage_end) is None


@pytest.mark.parametrize("schedule", [True, "0 * * * *", "30 * * * *"])
@pytest.mark.parametrize(("day", "hours"), [("2027-03-14", 23), ("2027-11-07", 25)])
def test_hourly_schedule_fires_every_hour_across_transition(schedule, day, hours):
    timeline = Timeline("hour", NEW_YORK, schedule=schedule, covers="previous", since=day, until=day)

    firings = list(timeline.iterate_firings(timeline.get_initial_cursor()))

    assert len({period.key for _, period in firings}) == len(firings) == hours
    assert {due - period.end for due, period in firings} == {timedelta(minutes=30 * (schedule == "30 * * * *"))}


@pytest.mark.parametrize("period", ["day", "hour"])
@pytest.mark.parametrize(
    ("cron", "after", "due_times"),
    [
        ("30 1 * * *", "2027-03-14T00:00-05:00", ["2027-03-14T01:30-05:00", "2027-03-15T01:30-04:00"]),
        ("30 2 * * *", "2027-03-14T00:00-05:00", ["2027-03-14T03:00-04:00", "2027-03-15T02:30-04:00"]),
        ("30 1 * * *", "2027-11-07T00:00-04:00", ["2027-11-07T01:30-04:00", "2027-11-08T01:30-05:00"]),
        ("30 1 * * *", "2027-11-07T01:10-05:00", ["2027-11-08T01:30-05:00", "2027-11-09T01:30-05:00"]),
        ("30 2 * * *", "2027-11-07T00:00-04:00", ["2027-11-07T02:30-05:00", "2027-11-08T02:30-05:00"]),
    ],
)
def test_fixed_time_fires_once_per_date_across_transition(period, cron, after, due_times):
    timeline = Timeline(period, NEW_YORK, schedule=cron, covers="current")

    assert [due for due, _ in list_firings(timeline, after, 2)] == due_times


def test_period_with_several_firings_is_due_at_first():
    timeline = Timeline("day", SHANGHAI, schedule="0 9,17 * * *", covers="previous")

    assert list_firings(timeline, "2027-01-02T09:00+08:00", 2) == [
        ("2027-01-03T09:00+08:00", "20270102"),
        ("2027-01-04T09:00+08:00", "20270103"),
    ]


def test_leap_day_firing_is_found_on_minute_grid():
    timeline = Timeline("minute", NEW_YORK, schedule="*/30 0 29 2 *", covers="current")

    assert list_firings(timeline, "2028-03-01T00:00Z", 1) == [("2032-02-29T00:00-05:00", "203202290000")]
    assert timeline.find_previous(timeline.from_key("203202290000")).key == "202802290030"


def test_search_terminates_when_calendar_excludes_all_dates():
    queried_dates = []
    timeline = Timeline("minute", "UTC", schedule=True, covers="current", calendar=queried_dates.append)

    assert list(timeline.iterate_firings(NOW)) == []
    assert timeline.find_previous(timeline.get_containing_period(NOW)) is None
    assert len(queried_dates) < 8000


def test_unscheduled_timeline_has_no_firings():
    timeline = Timeline("day", "UTC", schedule=False)

    assert not timeline.scheduled
    assert list(timeline.iterate_firings(NOW)) == []
    assert timeline.get_due_time(timeline.get_containing_period(NOW)) is timeline.get_initial_cursor() is None
    assert timeline.find_latest_firing(NOW - timedelta(9), NOW) is None


def test_timeline_round_trips_through_json_and_identity_ignores_schedule():
    timeline = Timeline("hour", SHANGHAI, day_starts="9:00", schedule="5 * * * *", covers="previous", since=NOW)

    copy = Timeline.from_dict(json.loads(json.dumps(timeline.to_dict())))

    assert copy.to_dict() == timeline.to_dict()
    assert next(copy.iterate_firings(copy.get_initial_cursor())) == (
        parse_time("2027-01-02T11:05+08:00"),
        timeline.get_containing_period(NOW),
    )
    assert copy.identity == Timeline("60min", SHANGHAI, day_starts="09:00").identity
    assert copy.identity != Timeline("hour", SHANGHAI).identity


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": "7min"}, "Use one of: minute, 2min"),
        ({"period": None}, "not a period"),
        ({"timezone": "asia/shanghia"}, "such as 'Asia/Shanghai'"),
        ({"timezone": "America"}, "not a time zone"),
        ({"timezone": ""}, "not a time zone"),
        ({"timezone": None}, "not a time zone"),
        ({"day_starts": "24:00"}, "not a time of day"),
        ({"period": "hour", "day_starts": "15:30"}, "is inside a 'hour' period"),
        ({"schedule": True}, "must say which run"),
        ({"schedule": True, "covers": "next"}, "must say which run"),
        ({"covers": "current"}, "without a schedule"),
        ({"schedule": 5, "covers": "current"}, "True or a cron expression"),
        ({"schedule": "", "covers": "current"}, "five fields"),
        ({"schedule": "0 0 0 * * *", "covers": "current"}, "five fields"),
        ({"schedule": "61 * * * *", "covers": "current"}, "Bad minute"),
        ({"schedule": "0 0 30 2 *", "covers": "current"}, "never fires"),
        ({"schedule": "0 0 */20 * MON#2", "covers": "current"}, "never fires"),
        ({"since": "2027-02-30"}, "since cannot be used"),
        ({"since": "yesterday"}, "fixed date"),
        ({"since": "2027-01-02", "until": "2027-01-01"}, "before since"),
        ({"calendar": {date(2027, 1, 1)}}, "function from a date"),
    ],
)
def test_invalid_option_error_names_cause(options, message):
    with pytest.raises(DefinitionError, match=message):
        Timeline(**{"period": "day", "timezone": "UTC", **options})
