"""Partitions of time into periods without gaps or overlaps: by date, or by time of day."""

import datetime as dt
from dataclasses import dataclass

from celeryflow.periods.zone import (
    SECONDS_PER_DAY,
    Zone,
    get_midnight,
    to_date,
    to_fixed_offset_datetime,
    to_timestamp,
    to_wall_time,
)

_MONTHS_PER_UNIT = {"month": 1, "quarter": 3, "year": 12}
DATE_UNITS = ("day", "week", *_MONTHS_PER_UNIT)


@dataclass(frozen=True, order=True, slots=True)
class Period:
    """The half-open interval from `start` to `end`. `date` is the business date on which it starts."""

    start: dt.datetime
    end: dt.datetime
    key: str
    date: dt.date

    def __str__(self) -> str:
        return self.key


def get_bounds(period: Period) -> tuple[int, int]:
    return int(period.start.timestamp()), int(period.end.timestamp())


class DateGrid:
    """Days, weeks, months, quarters or years. Each starts at the first occurrence of its first day's `cutoff`."""

    def __init__(self, zone: Zone, unit: str, cutoff: int) -> None:
        self.zone = zone
        self.unit = unit
        self.cutoff = cutoff

    def get_containing_period(self, timestamp: int) -> Period:
        first_day = self._get_first_day(to_date(self.zone.get_wall_time(timestamp) - self.cutoff))
        while True:
            next_first_day = self._get_next_first_day(first_day)
            end = self.get_day_start(next_first_day)
            if timestamp < end:
                return Period(
                    self.zone.to_datetime(self.get_day_start(first_day)),
                    self.zone.to_datetime(end),
                    self._format_key(first_day),
                    first_day,
                )
            first_day = next_first_day  # a backward transition has crossed the cutoff

    def get_day_start(self, day: dt.date) -> int:
        return self.zone.find_first_timestamp(get_midnight(day) + self.cutoff)

    def get_range(self, day: dt.date) -> tuple[int, int]:
        """Return the start and end of the period that contains `day`. They are equal if the zone skipped it."""
        first_day = self._get_first_day(day)
        return self.get_day_start(first_day), self.get_day_start(self._get_next_first_day(first_day))

    def get_wall_bounds(self, period: Period) -> tuple[int, int]:
        """Return the period's nominal start and end as wall times, ignoring offset transitions."""
        next_first_day = self._get_next_first_day(period.date)
        return get_midnight(period.date) + self.cutoff, get_midnight(next_first_day) + self.cutoff

    def _get_first_day(self, day: dt.date) -> dt.date:
        if self.unit in _MONTHS_PER_UNIT:
            return dt.date(day.year, day.month - (day.month - 1) % _MONTHS_PER_UNIT[self.unit], 1)
        return day - dt.timedelta(day.weekday()) if self.unit == "week" else day

    def _get_next_first_day(self, first_day: dt.date) -> dt.date:
        if self.unit in _MONTHS_PER_UNIT:
            years, month = divmod(first_day.month - 1 + _MONTHS_PER_UNIT[self.unit], 12)
            return dt.date(first_day.year + years, month + 1, 1)
        return first_day + dt.timedelta(7 if self.unit == "week" else 1)

    def _format_key(self, first_day: dt.date) -> str:
        if self.unit == "week":
            year, week, _ = first_day.isocalendar()
            return f"{year}W{week:02}"
        if self.unit == "quarter":
            return f"{first_day.year}Q{first_day.month // 3 + 1}"
        return first_day.isoformat().replace("-", "")[: {"day": 8, "month": 6, "year": 4}[self.unit]]


class ClockGrid:
    """Hours or fractions of an hour. An offset transition ends a period, so none is longer than `step` seconds."""

    def __init__(self, days: DateGrid, step: int) -> None:
        self.zone = days.zone
        self.step = step
        self._days = days

    def get_containing_period(self, timestamp: int) -> Period:
        zone = self.zone
        offset = zone.get_offset(timestamp)
        nominal_start = (timestamp + offset) // self.step * self.step
        start = nominal_start - offset
        end = start + self.step
        if start != timestamp and zone.get_offset(start) != offset:
            start = zone.find_transition(start, timestamp)
        end_offset = zone.get_offset(end)
        if end_offset != offset:
            end = zone.find_transition(timestamp, end)
        start_time = to_fixed_offset_datetime(start, offset)
        digits = ((start_time.year * 100 + start_time.month) * 100 + start_time.day) * 100 + start_time.hour
        key = str(digits if self.step == 3600 else digits * 100 + nominal_start % 3600 // 60)
        day = to_date(start + offset - self._days.cutoff)
        if (
            zone.get_offset(start - SECONDS_PER_DAY) != offset
            and min(zone.find_timestamps(nominal_start), default=start) < start
        ):
            key += f"{start_time:%z}"
            day = self._days.get_containing_period(start).date
        return Period(start_time, to_fixed_offset_datetime(end, end_offset), key, day)

    def get_wall_bounds(self, period: Period) -> tuple[int, int]:
        """Return the period's nominal start and end as wall times, ignoring offset transitions."""
        nominal_start = to_wall_time(period.start) // self.step * self.step
        return nominal_start, nominal_start + self.step


type Grid = DateGrid | ClockGrid


def get_next_period(grid: Grid, period: Period) -> Period:
    return grid.get_containing_period(to_timestamp(period.end))


def get_previous_period(grid: Grid, period: Period) -> Period:
    return grid.get_containing_period(to_timestamp(period.start) - 1)
