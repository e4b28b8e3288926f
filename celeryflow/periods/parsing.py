"""Parsing of user-supplied times, dates and period keys."""

import re
import reprlib
from datetime import date, datetime, timedelta

from celeryflow.errors import InvalidInput
from celeryflow.periods.grids import ClockGrid, DateGrid, Grid, Period, get_bounds
from celeryflow.periods.zone import FIRST_YEAR, LAST_YEAR, to_timestamp, to_wall_time

type When = str | date | datetime

_DAY_OFFSETS = {"YESTERDAY": -1, "TODAY": 0, "TOMORROW": 1}
_FORMAT_HINT = "Write it like 2027-01-02, 20270102, 2027-01-02 10:05, 2027-01-02T10:05+08:00, 2027-01 or yesterday."
_OFFSET = r"(?: ?(?P<offset>Z|UTC|[+-]\d\d(?::?\d\d){0,2}))?"
_PATTERNS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})(?:-?W(?P<week>\d\d?)|-?Q(?P<quarter>\d)|[-/](?P<month>\d\d?))?",
        r"(?P<year>\d{4})(?P<month>\d\d)(?:(?P<day>\d\d)"
        rf"(?:[T ]?(?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d))?)?{_OFFSET})?)?",
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
        rf"(?:(?:T| +)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?)?{_OFFSET})?",
    )
]
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}\b")
_CLOCK_KEY = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)?([+-]\d{4}(?:\d\d)?)?", re.ASCII)


class TimeParser:
    """Parses times in the time zone and business days of one flow."""

    def __init__(self, grid: Grid, days: DateGrid) -> None:
        self._grid = grid
        self._days = days
        self._zone = days.zone

    def get_range(self, when: When, now: datetime | None) -> tuple[int, int]:
        """Return the half-open timestamp range of `when`: a whole period, day or month, or one second for a time."""
        if isinstance(when, datetime):
            timestamp = self.to_timestamp(when)
            return timestamp, timestamp + 1
        if isinstance(when, date):
            return self._get_unit_range("day", when)
        if not isinstance(when, str) or len(when) > 100:
            raise InvalidInput(
                f"{reprlib.repr(when)} is not a time. Pass a string, a date or a datetime. {_FORMAT_HINT}"
            )
        text = when.strip().upper()
        if text == "NOW" or text in _DAY_OFFSETS:
            if now is None:
                raise InvalidInput(f"{when!r} is relative to the current time. Use a fixed date, such as 2027-01-02.")
            if text == "NOW":
                return self.get_range(now, None)
            return self._get_unit_range(
                "day", self._days.get_containing_period(self.to_timestamp(now)).date + timedelta(_DAY_OFFSETS[text])
            )
        if isinstance(self._grid, ClockGrid) and (period := self.parse_key(text)):
            return get_bounds(period)
        return self._parse_text(text, when)

    def to_timestamp(self, value: datetime) -> int:
        _check_year(value.year)
        if value.utcoffset() is not None:
            return to_timestamp(value)
        timestamps = self._zone.find_timestamps(to_wall_time(value))
        if len(timestamps) == 1:
            return timestamps[0]
        if timestamps:
            first, second = (self._zone.to_datetime(timestamp).isoformat() for timestamp in timestamps)
            raise InvalidInput(
                f"{value} is ambiguous: it occurs twice in {self._zone.name}, at a UTC offset change. "
                f"Add the offset: {first} or {second}."
            )
        next_valid_time = self._zone.to_datetime(self._zone.find_first_timestamp(to_wall_time(value)))
        raise InvalidInput(
            f"{value} does not exist in {self._zone.name}, because a UTC offset change skips it. "
            f"The next valid time is {next_valid_time.isoformat()}."
        )

    def parse_key(self, key: str) -> Period | None:
        """Return the period with exactly this key, or None."""
        try:
            candidates = (
                self._parse_clock_key(key) if isinstance(self._grid, ClockGrid) else self._parse_text(key, key)[:1]
            )
        except ValueError:
            return None
        return next((period for period in map(self._grid.get_containing_period, candidates) if period.key == key), None)

    def _parse_clock_key(self, key: str) -> tuple[int, ...]:
        if not (match := _CLOCK_KEY.fullmatch(key)):
            return ()
        year, month, day, hour, minute, offset = match.groups("")
        _check_year(int(year))
        nominal_start = datetime.fromisoformat(f"{year}-{month}-{day}T{hour}:{minute or '00'}{offset}")
        if not offset:
            return (self._zone.find_first_timestamp(to_wall_time(nominal_start)),)
        # After a backward transition into the middle of a period, the key belongs to the next period.
        return to_timestamp(nominal_start), get_bounds(self._grid.get_containing_period(to_timestamp(nominal_start)))[1]

    def _parse_text(self, text: str, original_text: str) -> tuple[int, int]:
        match = next(filter(None, (pattern.fullmatch(text) for pattern in _PATTERNS)), None)
        if match is None:
            if _YEAR_LAST.match(text):
                raise InvalidInput(
                    f"{original_text!r} is ambiguous: the order of day and month is unknown. Use YYYY-MM-DD."
                )
            raise InvalidInput(f"{original_text!r} is not a time or a key. {_FORMAT_HINT}")
        parts = {name: part for name, part in match.groupdict().items() if part}
        _check_year(int(parts["year"]))
        try:
            start = _create_start_datetime(parts)
        except ValueError as error:
            raise InvalidInput(f"{original_text!r} is not a valid date or time: {error}. {_FORMAT_HINT}") from None
        if "hour" in parts:
            timestamp = self.to_timestamp(start)
            return timestamp, timestamp + (1 if "minute" in parts else 3600)
        unit = next(unit for unit in ("day", "week", "month", "quarter", "year") if unit in parts)
        return self._get_unit_range(unit, start.date())

    def _get_unit_range(self, unit: str, day: date) -> tuple[int, int]:
        _check_year(day.year)
        start, end = DateGrid(self._zone, unit, self._days.cutoff).get_range(day)
        if start == end:
            raise InvalidInput(f"{day} does not exist in {self._zone.name}, which skipped that day. Use another.")
        return start, end


def _create_start_datetime(parts: dict[str, str]) -> datetime:
    year = int(parts["year"])
    if "week" in parts:
        return datetime.fromisocalendar(year, int(parts["week"]), 1)
    if parts.get("quarter", "1") not in "1234":
        raise ValueError("quarter must be in 1..4")
    month = int(parts.get("month", int(parts.get("quarter", 1)) * 3 - 2))
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    offset = parts.get("offset", "").replace("UTC", "Z")
    return datetime.fromisoformat(
        f"{year}-{month:02}-{int(parts.get('day', 1)):02}T{hour:02}:{minute:02}:{second:02}{offset}"
    )


def _check_year(year: int) -> None:
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise InvalidInput(f"The year {year} is out of range. Put the year first, from {FIRST_YEAR} to {LAST_YEAR}.")
