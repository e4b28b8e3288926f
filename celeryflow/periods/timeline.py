"""A flow's periods: which ones exist, their keys, and their due times."""

import re
import reprlib
import zoneinfo
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from datetime import date, datetime
from functools import lru_cache
from typing import Any
lazy import difflib

from celeryflow.errors import DefinitionError, InvalidInput
from celeryflow.periods.grids import (
    DATE_UNITS,
    ClockGrid,
    DateGrid,
    Grid,
    Period,
    get_bounds,
    get_next_period,
    get_previous_period,
)
from celeryflow.periods.parsing import TimeParser, When
from celeryflow.periods.schedules import create_schedule
from celeryflow.periods.zone import FIRST_YEAR, LAST_YEAR, Zone, to_timestamp

# An unbounded search stops once the calendar has excluded this many consecutive dates.
MAX_EXCLUDED_DATES = 3660

_STEP_SECONDS = {"minute": 60, **{f"{n}min": n * 60 for n in range(2, 31) if 60 % n == 0}, "hour": 3600}
_PERIOD_ALIASES = {"1min": "minute", "60min": "hour"}


class Timeline:
    """Periods partition all time. One *exists* unless `since`, `until`, the calendar or the schedule excludes it."""

    def __init__(
        self,
        period: str,
        timezone: str,
        *,
        day_starts: str | None = None,
        schedule: bool | str | None = None,
        covers: str | None = None,
        since: When | None = None,
        until: When | None = None,
        calendar: Callable[[date], bool] | None = None,
    ) -> None:
        self.period = _normalize_period_name(period)
        self._zone = _load_zone(timezone)
        self.timezone = timezone
        cutoff = _parse_cutoff(day_starts, self.period)
        self.day_starts = f"{cutoff // 3600:02}:{cutoff % 3600 // 60:02}" if cutoff else None
        self._days = DateGrid(self._zone, "day", cutoff)
        step = _STEP_SECONDS.get(self.period)
        self.grid: Grid = ClockGrid(self._days, step) if step else DateGrid(self._zone, self.period, cutoff)
        self._parser = TimeParser(self.grid, self._days)

        _check_schedule(schedule, covers)
        self.schedule = " ".join(schedule.split()) if isinstance(schedule, str) else schedule or None
        self.scheduled = self.schedule is not None
        self.covers = covers
        self._cron = create_schedule(schedule, self.grid) if isinstance(schedule, str) else None

        if calendar is not None and not callable(calendar):
            raise DefinitionError("calendar must be a function from a date to bool: lambda day: day not in holidays.")
        self.calendar = calendar

        first = self._parse_bound("since", date(FIRST_YEAR, 1, 1) if since is None else since)[0]
        last = self._parse_bound("until", date(LAST_YEAR, 12, 31) if until is None else until)[1] - 1
        self._since_text, self._until_text = _format_bound(since), _format_bound(until)
        self._start, self._end = (
            get_bounds(self.grid.get_containing_period(first))[0],
            get_bounds(self.grid.get_containing_period(last))[1],
        )
        if last < first:
            raise DefinitionError(f"until={self._until_text} is before since={self._since_text}. Swap or correct them.")
        #: The start of the period that contains `since`, and the end of the one that contains `until`.
        self.since = None if since is None else self._zone.to_datetime(self._start)
        self.until = None if until is None else self._zone.to_datetime(self._end)

    def _parse_bound(self, option: str, when: When) -> tuple[int, int]:
        try:
            return self._parser.get_range(when, None)
        except InvalidInput as error:
            raise DefinitionError(f"{option} cannot be used. {error}") from None

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.to_dict().items() if value is not None)
        return f"Timeline({options})"

    def to_dict(self) -> dict[str, Any]:
        """Return every option except `calendar`, as JSON data."""
        return {
            "period": self.period,
            "timezone": self.timezone,
            "day_starts": self.day_starts,
            "schedule": self.schedule,
            "covers": self.covers,
            "since": self._since_text,
            "until": self._until_text,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], calendar: Callable[[date], bool] | None = None) -> Timeline:
        timeline = copy(_build_timeline(**data))  # parsing the options is far slower, and histories do it often
        timeline.calendar = calendar
        return timeline

    def with_bounds(self, start: float, end: float) -> Timeline:
        """Return a copy with these period boundaries, which may be infinite, instead of `since` and `until`."""
        bounded = Timeline.from_dict(self.to_dict() | {"since": None, "until": None}, self.calendar)
        if start > bounded._start:
            bounded._start, bounded.since = int(start), self._zone.to_datetime(int(start))
        if end < bounded._end:
            bounded._end, bounded.until = int(end), self._zone.to_datetime(int(end))
        return bounded

    def is_within_bounds(self, period: Period) -> bool:
        return self._start <= get_bounds(period)[0] < self._end

    @property
    def identity(self) -> str:
        """The options that determine the meaning of keys, and so cannot change once a flow has runs."""
        return f"{self.period} in {self.timezone}" + (f" from {self.day_starts}" if self.day_starts else "")

    def get_containing_period(self, time: datetime) -> Period:
        """Return the period that contains the given time, whether or not it exists."""
        return self.grid.get_containing_period(self._parser.to_timestamp(time))

    def from_key(self, key: str) -> Period:
        period = self._parser.parse_key(key) if isinstance(key, str) else None
        if period is None:
            example = self.grid.get_containing_period(self._days.get_day_start(date(2027, 1, 4))).key
            raise InvalidInput(f"{reprlib.repr(key)} is not the key of a period ({self.identity}), as {example} is.")
        return period

    def from_run_key(self, key: str) -> Period:
        """Return the period of a run key, which may have a partition suffix."""
        return self.from_key(key.partition("/")[0])

    def parse_period(self, when: When, now: datetime) -> Period:
        """Return the period of a key, a date or a time. If `when` covers several periods, return the first."""
        return self.grid.get_containing_period(self._parser.get_range(when, now)[0])

    def parse_range(self, first: When, last: When, now: datetime) -> tuple[datetime, datetime]:
        """Return the half-open range from the start of `first` to the end of `last`."""
        start, end = self._parser.get_range(first, now)[0], self._parser.get_range(last, now)[1]
        if end <= start:
            raise InvalidInput(f"The range ends ({last}) before it starts ({first}). Pass the earlier time first.")
        return self._zone.to_datetime(start), self._zone.to_datetime(end)

    def get_exclusion_reason(self, period: Period) -> str | None:
        """Return why `period` does not exist, or None if it does."""
        start, end = get_bounds(period)
        if end <= self._start:
            return f"it is before since={self._since_text or FIRST_YEAR}"
        if start >= self._end:
            return f"it is after until={self._until_text or LAST_YEAR}"
        if self.calendar is not None and not self.calendar(period.date):
            return "the calendar excludes it"
        if self._cron is not None and self._cron.find_first_firing(self._get_firing_period(period)) is None:
            return "no firing of the schedule covers it"
        return None

    def exists(self, period: Period) -> bool:
        return self.get_exclusion_reason(period) is None

    def iterate_periods(self, start: datetime, end: datetime) -> Iterator[Period]:
        """Yield the existing periods that overlap the half-open range, in order."""
        low, high = self._to_clamped_timestamp(start), self._to_clamped_timestamp(end) + (end.microsecond > 0)
        is_empty = (low, start.microsecond) >= (self._to_clamped_timestamp(end), end.microsecond)
        return self._iterate_forward(low, low if is_empty else high, max_excluded_dates=None)

    def find_previous(self, period: Period) -> Period | None:
        """Return the last existing period before `period`."""
        return self.find_last_ended_by(period.start)

    def find_last_ended_by(self, time: datetime) -> Period | None:
        """Return the last existing period that ends at or before the given time."""
        start = get_bounds(self.grid.get_containing_period(self._to_clamped_timestamp(time)))[0]
        return next(self._iterate_backward(start - 1, self._start), None)

    def get_due_time(self, period: Period) -> datetime | None:
        """Return the first firing that covers `period`, or None."""
        if self._cron is not None:
            firing = self._cron.find_first_firing(self._get_firing_period(period))
            return None if firing is None else self._zone.to_datetime(firing)
        if not self.scheduled:
            return None
        return period.end if self.covers == "previous" else period.start

    def get_initial_cursor(self) -> datetime | None:
        """Return the `after` value whose first firing is that of the first period, or None without `since`."""
        return None if self.since is None else self._zone.to_datetime(self._start - 1)

    def iterate_firings(self, after: datetime) -> Iterator[tuple[datetime, Period]]:
        """Yield each existing period that is due strictly after `after`, with its due time, in order."""
        if self.scheduled:
            cursor = self._to_clamped_timestamp(after)
            start = self._get_covered_start(cursor)
            for period in self._iterate_forward(start, self._end, MAX_EXCLUDED_DATES):
                if (due := self.get_due_time(period)) is not None and to_timestamp(due) > cursor:
                    yield due, period

    def find_latest_firing(self, after: datetime, now: datetime) -> tuple[datetime, Period] | None:
        """Return the latest existing period that is due in (after, now], with its due time."""
        if self.scheduled:
            cursor, now_timestamp = self._to_clamped_timestamp(after), self._to_clamped_timestamp(now)
            earliest, latest = self._get_covered_start(cursor), self._get_covered_start(now_timestamp)
            for period in self._iterate_backward(latest, earliest):
                if (due := self.get_due_time(period)) is not None and cursor < to_timestamp(due) <= now_timestamp:
                    return due, period
        return None

    def _to_clamped_timestamp(self, value: datetime) -> int:
        """Convert a search bound, which may lie outside the supported years."""
        if value.utcoffset() is None:
            return self._parser.to_timestamp(value)
        margin = 800 * 86400
        return min(max(to_timestamp(value), self._start - margin), self._end + margin)

    def _get_firing_period(self, period: Period) -> Period:
        """Return the period in which a firing must occur to cover `period`."""
        return get_next_period(self.grid, period) if self.covers == "previous" else period

    def _get_covered_start(self, firing: int) -> int:
        """Return the start of the period that a firing at this timestamp would cover."""
        period = self.grid.get_containing_period(firing)
        return get_bounds(get_previous_period(self.grid, period) if self.covers == "previous" else period)[0]

    def _iterate_forward(self, timestamp: int, end: int, max_excluded_dates: int | None) -> Iterator[Period]:
        timestamp, end = max(timestamp, self._start), min(end, self._end)
        excluded_count, last_included_date = 0, None
        while timestamp < end and excluded_count != max_excluded_dates:
            period = self.grid.get_containing_period(timestamp)
            timestamp = int(period.end.timestamp())
            if self._cron and self._cron.find_first_firing(firing_period := self._get_firing_period(period)) is None:
                if (firing := self._cron.skip_forward(firing_period)) is None:
                    return
                timestamp = self._get_covered_start(firing)
            elif self.calendar is None or period.date == last_included_date or self.calendar(period.date):
                excluded_count, last_included_date = 0, period.date
                yield period
            else:
                excluded_count += 1
                timestamp = max(timestamp, self._days.get_range(period.date)[1])

    def _iterate_backward(self, timestamp: int, start: int) -> Iterator[Period]:
        """Yield existing periods, from the one that contains `timestamp` back to the one that begins at `start`."""
        timestamp, start = min(timestamp, self._end - 1), max(start, self._start)
        excluded_count = 0
        while timestamp >= start and excluded_count < MAX_EXCLUDED_DATES:
            period = self.grid.get_containing_period(timestamp)
            timestamp = get_bounds(period)[0] - 1
            if self._cron and self._cron.find_first_firing(firing_period := self._get_firing_period(period)) is None:
                if (firing := self._cron.skip_backward(firing_period)) is None:
                    return
                timestamp = self._get_covered_start(firing)
            elif self.calendar is None or self.calendar(period.date):
                excluded_count = 0
                yield period
            else:
                excluded_count += 1
                timestamp = min(timestamp, self._days.get_day_start(period.date) - 1)


_build_timeline = lru_cache(maxsize=1024)(Timeline)


def _normalize_period_name(period: object) -> str:
    names = [*_STEP_SECONDS, *DATE_UNITS]
    name = _PERIOD_ALIASES.get(period, period) if isinstance(period, str) else ""
    if name not in names:
        raise DefinitionError(f"period={reprlib.repr(period)} is not a period. Use one of: {', '.join(names)}.")
    return name


def _load_zone(name: str) -> Zone:
    try:
        return Zone(name)
    except KeyError, ValueError, TypeError, OSError:
        zones_by_lowercase_name = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
        suggestions = difflib.get_close_matches(str(name).lower()[:50], zones_by_lowercase_name, n=1)
        example = zones_by_lowercase_name[suggestions[0]] if suggestions else "Europe/Berlin"
        raise DefinitionError(
            f"timezone={reprlib.repr(name)} is not a time zone. Use an IANA name, such as {example!r}."
        ) from None


def _parse_cutoff(day_starts: object, period: str) -> int:
    if day_starts is None:
        return 0
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", day_starts) if isinstance(day_starts, str) else None
    if match is None:
        raise DefinitionError(f'day_starts={reprlib.repr(day_starts)} is not a time of day. Write it like "15:00".')
    cutoff = int(match[1]) * 3600 + int(match[2]) * 60
    if cutoff % _STEP_SECONDS.get(period, 60):
        raise DefinitionError(f"day_starts={day_starts!r} is inside a {period!r} period. Use a period's start.")
    return cutoff


def _check_schedule(schedule: object, covers: object) -> None:
    if schedule is None or schedule is False:
        if covers is not None:
            raise DefinitionError("covers has no meaning without a schedule. Add schedule=True or a cron expression.")
    elif not isinstance(schedule, bool | str):
        raise DefinitionError(f'schedule={reprlib.repr(schedule)} must be True or a cron expression: "30 1 * * *".')
    elif covers not in ("current", "previous"):
        raise DefinitionError(
            'A scheduled flow must say which run a firing creates: covers="current" for the period of the firing, '
            'or covers="previous" for the one just closed.'
        )


def _format_bound(when: When | None) -> str | None:
    return when.isoformat() if isinstance(when, date) else when and when.strip()
