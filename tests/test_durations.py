from datetime import timedelta

import pytest

from celeryflow.durations import format_duration, parse_duration
from celeryflow.errors import InvalidInput


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("90s", 90),
        ("1h30m", 5400),
        (" 1h 30m ", 5400),
        ("250ms", 0.25),
        ("350ms", 0.35),
        ("3d", 259200),
        ("2w", 1209600),
        ("5min", 300),
        ("2 hours", 7200),
        ("1.5h", 5400),
        ("45", 45),
        (0, 0),
        (0.5, 0.5),
        (timedelta(minutes=2), 120),
    ],
)
def test_supported_duration_formats_are_parsed(value, expected):
    assert parse_duration(value, "deadline") == expected


@pytest.mark.parametrize(
    ("reason", "values"),
    [
        ("not a duration", ["", "h", "soon", "1h30", "1mo", "1M", "1,5h", "1e3", "nan", "1h-5m", "1.2.3s", "--1s"]),
        ("not a duration", [True, None, [1], float("nan"), "1" * 10**6]),
        ("negative", [-1, "-5s", timedelta(seconds=-1), float("-inf")]),
        ("100 years", [float("inf"), 10**400, "99999w", timedelta.max]),
    ],
)
def test_invalid_duration_error_names_option(reason, values):
    for value in values:
        with pytest.raises(InvalidInput, match=f"^deadline .*{reason}"):
            parse_duration(value, "deadline")


@pytest.mark.parametrize(
    ("length", "text"),
    [
        (0, "0s"),
        (0.0002, "<1ms"),
        (0.34, "340ms"),
        (0.9999, "1s"),
        (1.54, "1.5s"),
        (45.2, "45s"),
        (59.8, "1m"),
        (90, "1m 30s"),
        (3599.9, "1h"),
        (7500, "2h 5m"),
        (86399, "1d"),
        (3 * 86400 + 7200, "3d 2h"),
        (-90, "-1m 30s"),
    ],
)
def test_formatted_duration_rounds_up_to_next_unit(length, text):
    assert format_duration(length) == text
