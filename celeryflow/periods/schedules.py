"""The firings of a cron schedule within a period, and the bounds that let a search skip periods without one."""

from typing import Protocol

from celeryflow.periods.cron import Cron
from celeryflow.periods.grids import ClockGrid, Grid, Period, get_bounds
from celeryflow.periods.zone import SECONDS_PER_DAY, Zone


class Schedule(Protocol):
    def find_first_firing(self, period: Period) -> int | None:
        """Return the timestamp of the first firing within `period`."""

    def skip_forward(self, period: Period) -> int | None:
        """Return a timestamp after `period` with no firing in the periods between, or None if none follows it."""

    def skip_backward(self, period: Period) -> int | None:
        """Return a timestamp before `period` with no firing in the periods between, or None if none precedes it."""


def create_schedule(expression: str, grid: Grid) -> Schedule:
    cron = Cron(expression)
    if isinstance(grid, ClockGrid) and not cron.has_fixed_times:
        return _IntervalSchedule(cron, grid)
    return _FixedTimeSchedule(cron, grid.zone)


class _FixedTimeSchedule:
    """Fires at the first occurrence of each wall time: once in a repeated hour, and at the end of a skipped one."""

    def __init__(self, cron: Cron, zone: Zone) -> None:
        self._cron = cron
        self._zone = zone

    def find_first_firing(self, period: Period) -> int | None:
        start, end = get_bounds(period)
        firing = self._find_next_firing(start)
        return firing if firing is not None and firing < end else None

    def skip_forward(self, period: Period) -> int | None:
        return self._find_next_firing(get_bounds(period)[1])

    def skip_backward(self, period: Period) -> int | None:
        latest = get_bounds(period)[0] - 1
        wall_time = latest + max(self._zone.get_offset(latest), self._zone.get_offset(latest - SECONDS_PER_DAY))
        while (match := self._cron.find_previous(wall_time)) is not None:
            if (firing := self._zone.find_first_timestamp(match)) <= latest:
                return firing
            wall_time = match - 1
        return None

    def _find_next_firing(self, timestamp: int) -> int | None:
        wall_time = self._zone.get_wall_time(timestamp - 1)
        while (match := self._cron.find_next(wall_time + 1)) is not None:
            if (firing := self._zone.find_first_timestamp(match)) >= timestamp:
                return firing
            wall_time = match
        return None


class _IntervalSchedule:
    """Fires in every period whose wall times match, including both repeated hours and a truncated period."""

    def __init__(self, cron: Cron, grid: ClockGrid) -> None:
        self._cron = cron
        self._grid = grid
        self._zone = grid.zone

    def find_first_firing(self, period: Period) -> int | None:
        wall_start, wall_end = self._grid.get_wall_bounds(period)
        match = self._cron.find_next(wall_start)
        if match is None or match >= wall_end:
            return None
        start, end = get_bounds(period)
        offset = self._zone.get_offset(start)
        if match < start + offset and (later := self._cron.find_next(start + offset)) is not None and later < wall_end:
            match = later
        return min(max(match - offset, start), end - 1)

    def skip_forward(self, period: Period) -> int | None:
        start, end = get_bounds(period)
        if self._zone.get_offset(start) != self._zone.get_offset(end + SECONDS_PER_DAY):
            return end  # wall times may be about to repeat
        match = self._cron.find_next(self._grid.get_wall_bounds(period)[1])
        return None if match is None else max(end, self._zone.find_first_timestamp(match - match % self._grid.step))

    def skip_backward(self, period: Period) -> int | None:
        start = get_bounds(period)[0]
        if self._zone.get_offset(start) != self._zone.get_offset(start - SECONDS_PER_DAY):
            return start - 1  # wall times may just have repeated
        match = self._cron.find_previous(self._grid.get_wall_bounds(period)[0] - 1)
        if match is None:
            return None
        last_second = match - match % self._grid.step + self._grid.step - 1
        return min(start - 1, last_second - min(self._zone.get_offsets(last_second)))
