"""Parsing and formatting of durations."""

import re
import reprlib
from datetime import timedelta

from celeryflow.errors import InvalidInput

type Duration = timedelta | int | float | str

MAX_DURATION_SECONDS = 100 * 366 * 86400

UNIT_SECONDS: dict[str, float] = {
    name: total_seconds
    for total_seconds, names in (
        (0.001, "ms millisecond milliseconds"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w week weeks"),
    )
    for name in names.split()
}

_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_TERM = re.compile(rf"({_NUMBER}) *([a-z]+) *")
_MAX_TEXT_LENGTH = 100


def parse_duration(value: Duration, option_name: str) -> float:
    """Return `value` in seconds. `option_name` is used in error messages."""
    total_seconds = _to_seconds(value)
    if total_seconds is None:
        raise InvalidInput(
            f"{option_name} is {reprlib.repr(value)}, which is not a duration. Pass a timedelta, a number of seconds, "
            'or a string such as "90s" or "1h30m" (units: ms, s, m, h, d, w).'
        )
    if total_seconds < 0:
        raise InvalidInput(f"{option_name} is negative. Use a duration of zero or more.")
    if total_seconds > MAX_DURATION_SECONDS:
        raise InvalidInput(
            f"{option_name} is longer than 100 years. Use a shorter duration; the default unit is seconds."
        )
    return float(total_seconds)


def _to_seconds(value: object) -> float | None:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, int | float):
        return None if isinstance(value, bool) or value != value else value
    if not isinstance(value, str) or len(value) > _MAX_TEXT_LENGTH:
        return None
    sign = -1 if value.strip().startswith("-") else 1
    text = value.strip().removeprefix("-")
    if re.fullmatch(_NUMBER, text):
        return sign * float(text)
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text) or any(unit not in UNIT_SECONDS for _, unit in terms):
        return None
    return sign * round(sum(float(number) * UNIT_SECONDS[unit] for number, unit in terms), 9)


def format_duration(seconds: float) -> str:
    """Return a rounded string with at most two units: "2h 5m", "1.5s", "340ms"."""
    if seconds < 0:
        return f"-{format_duration(-seconds)}"
    if 0 < seconds < 0.001:
        return "<1ms"
    if 0 < seconds < 0.9995:
        return f"{round(seconds * 1000)}ms"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    for major_unit, minor_unit, upper_bound in (("m", "s", 3600), ("h", "m", 86400), ("d", "h", None)):
        rounded = round(seconds / UNIT_SECONDS[minor_unit]) * UNIT_SECONDS[minor_unit]
        if upper_bound is None or rounded < upper_bound:
            major_count, remainder = divmod(rounded, UNIT_SECONDS[major_unit])
            counts = ((major_count, major_unit), (remainder / UNIT_SECONDS[minor_unit], minor_unit))
            break
    return " ".join(f"{count:.0f}{unit}" for count, unit in counts if count)
