from datetime import date, timedelta

import pytest

from celeryflow.errors import DefinitionError
from celeryflow.periods import ResolvedWindow, Timeline, Window

ZONE = "America/New_York"
FIVE_MINUTES, HOURS, DAYS, MONTHS = (Timeline(period, ZONE) for period in ("5min", "hour", "day", "month"))
# Saturday 9 January is a business day, and Monday 11 January is a holiday.
BUSINESS = Timeline("day", ZONE, since="2027-01-04", calendar=lambda day: (day.weekday() < 5) != (day in SWAPPED_DAYS))
SWAPPED_DAYS = {date(2027, 1, 9), date(2027, 1, 11)}


def resolve_keys(own, key, upstream, **window):
    return [period.key for period in Window(**window).resolve(own, own.from_key(key), upstream).periods]


@pytest.mark.parametrize(("day", "hours"), [("20270102", 24), ("20270314", 23), ("20271107", 25)])
def test_day_window_contains_every_hour_across_transition(day, hours):
    assert len(resolve_keys(DAYS, day, HOURS)) == hours
    assert len(resolve_keys(DAYS, day, FIVE_MINUTES)) == hours * 12
    assert resolve_keys(DAYS, str(int(day) + 1), HOURS, shift="-1d") == resolve_keys(DAYS, day, HOURS)


@pytest.mark.parametrize(
    ("own", "key", "upstream", "shift", "expected"),
    [
        (FIVE_MINUTES, "202701021005", DAYS, None, ["20270102"]),
        (FIVE_MINUTES, "202701021005", DAYS, "-1d", ["20270101"]),
        (FIVE_MINUTES, "202703150005", DAYS, "-1d", ["20270314"]),
        (FIVE_MINUTES, "202711072355", DAYS, "-1d", ["20271106"]),
        (FIVE_MINUTES, "202701021005", HOURS, "previous", ["2027010209"]),
        (HOURS, "2027110701", HOURS, "+1h", ["2027110701-0500"]),
        (HOURS, "2027031403", HOURS, "-1h", ["2027031401"]),
        (HOURS, "2027031502", HOURS, "-1d", ["2027031403"]),
        (DAYS, "20270108", DAYS, "-1w", ["20270101"]),
        (DAYS, "20270331", DAYS, "-1mo", ["20270228"]),
        (MONTHS, "202701", MONTHS, "-1y1mo", ["202512"]),
        (DAYS, "20270102", Timeline("day", "Asia/Shanghai"), None, ["20270102", "20270103"]),
        (BUSINESS, "20270118", BUSINESS, "previous", ["20270115"]),
        (BUSINESS, "20270112", BUSINESS, "previous", ["20270109"]),
        (BUSINESS, "20270112", BUSINESS, "-1d", []),
    ],
)
def test_shift_resolves_to_period_containing_shifted_start(own, key, upstream, shift, expected):
    assert resolve_keys(own, key, upstream, shift=shift) == expected


def test_span_is_total_window_length():
    assert resolve_keys(DAYS, "20270315", DAYS, span="3d") == ["20270313", "20270314", "20270315"]
    assert resolve_keys(DAYS, "20270315", DAYS, span="2d", shift="-1d") == ["20270313", "20270314"]
    assert resolve_keys(DAYS, "20270315", DAYS, span="2d", shift="previous") == ["20270313", "20270314"]
    assert len(resolve_keys(DAYS, "20270331", DAYS, span="1mo")) == 31
    assert len(resolve_keys(FIVE_MINUTES, "202711070100-0500", FIVE_MINUTES, span="1h")) == 12
    assert len(resolve_keys(DAYS, "20270102", HOURS, span="1h")) == 24


def test_cutoff_in_skipped_hour_does_not_extend_span():
    days = Timeline("day", ZONE, day_starts="02:30")

    assert resolve_keys(days, "20270313", days, span="2d") == ["20270312", "20270313"]


@pytest.mark.parametrize("shift", [None, "-1d", "previous"])
def test_since_previous_resolves_each_upstream_period_once(shift):
    runs = BUSINESS.iterate_periods(*BUSINESS.parse_range("2027-01-04", "2027-01-29", None))

    resolved_keys = [
        key for run in runs for key in resolve_keys(BUSINESS, run.key, DAYS, shift=shift, span="since_previous")
    ]

    assert resolved_keys == [str(key - bool(shift)) for key in range(20270104, 20270130)]


@pytest.mark.parametrize(
    ("key", "window", "count", "is_truncated"),
    [
        ("20270105", Window(span="2d"), 2, False),
        ("20270105", Window(span="3d"), 2, True),
        ("20270104", Window(), 1, False),
        ("20270104", Window("-1d"), 0, True),
        ("20270104", Window("previous"), 0, True),
        ("20270110", Window(), 0, False),
    ],
)
def test_window_before_since_is_truncated(key, window, count, is_truncated):
    resolved = window.resolve(DAYS, DAYS.from_key(key), BUSINESS)

    assert (len(resolved.periods), resolved.is_truncated) == (count, is_truncated)


def test_window_after_until_is_empty():
    ended = Timeline("day", ZONE, until="2020-01-01")

    assert Window().resolve(DAYS, DAYS.from_key("20270102"), ended) == ResolvedWindow([], is_truncated=False)


def test_window_over_period_limit_is_rejected():
    with pytest.raises(DefinitionError, match="more than 1,000,000"):
        resolve_keys(DAYS, "20270102", FIVE_MINUTES, span="50y")


def test_timedeltas_are_normalized_to_strings():
    assert Window(timedelta(days=-1), timedelta(minutes=90)) == Window("-1d", "1h30m")
    assert Window(timedelta(hours=1)).shift == "+1h"
    assert Window(timedelta(0)) == Window()


def test_only_negative_shift_excludes_own_period():
    windows = [Window(shift) for shift in ("previous", "-1mo", None, "+1h")]

    assert [window.direction for window in windows] == [-1, -1, 0, 1]
    assert [window.may_overlap_own_period for window in windows] == [False, False, True, True]
    assert resolve_keys(DAYS, "20270102", DAYS, shift="+1h") == ["20270102"]


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("shift", ["1d", "-1", "-", "", "-1M", "-1.5h", "-5ms", "since_previous", -1, "-999y", timedelta(0, 0.5)]),
        ("span", ["-7d", "0d", "previous", "7d!", timedelta(days=-1)]),
    ],
)
def test_invalid_window_is_rejected(option, values):
    for value in values:
        with pytest.raises(DefinitionError, match=f"^{option}="):
            Window(**{option: value})
