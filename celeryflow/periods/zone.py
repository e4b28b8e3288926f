"""Time zone arithmetic on integer seconds.

A *timestamp* is Unix time. A *wall time* is a timestamp plus the zone's UTC offset, so around an offset transition
some wall times occur twice and some never occur.
"""

from bisect import bisect_left
from datetime import UTC, date, datetime, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo

SECONDS_PER_DAY = 86400
FIRST_YEAR, LAST_YEAR = 1900, 2199

_SECOND = timedelta(seconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WALL_EPOCH = _EPOCH.replace(tzinfo=None)
_EPOCH_ORDINAL = _EPOCH.toordinal()


def to_timestamp(value: datetime) -> int:
    return (value - _EPOCH) // _SECOND


def to_wall_time(naive: datetime) -> int:
    return (naive.replace(tzinfo=None) - _WALL_EPOCH) // _SECOND


def to_naive_datetime(wall_time: int) -> datetime:
    return _WALL_EPOCH + timedelta(0, wall_time)


def get_midnight(day: date) -> int:
    return (day.toordinal() - _EPOCH_ORDINAL) * SECONDS_PER_DAY


def to_date(wall_time: int) -> date:
    return date.fromordinal(wall_time // SECONDS_PER_DAY + _EPOCH_ORDINAL)


@cache
def _get_fixed_timezone(offset: int) -> timezone:
    return timezone(timedelta(seconds=offset))


def to_fixed_offset_datetime(timestamp: int, offset: int) -> datetime:
    return datetime.fromtimestamp(timestamp, _get_fixed_timezone(offset))


class Zone:
    def __init__(self, name: str) -> None:
        self.name = name
        self._info = ZoneInfo(name)

    def _get_naive_offset(self, naive: datetime) -> int:
        offset = self._info.utcoffset(naive)
        return offset.days * SECONDS_PER_DAY + offset.seconds if offset else 0

    def get_offset(self, timestamp: int) -> int:
        return self._get_naive_offset(datetime.fromtimestamp(timestamp, self._info))

    def get_wall_time(self, timestamp: int) -> int:
        return timestamp + self.get_offset(timestamp)

    def to_datetime(self, timestamp: int) -> datetime:
        """The result has a fixed offset, because datetimes that share a ZoneInfo compare by wall time."""
        return to_fixed_offset_datetime(timestamp, self.get_offset(timestamp))

    def get_offsets(self, wall_time: int) -> tuple[int, int]:
        """Return the offsets before and after the transition that repeats or skips `wall_time`, or equal ones."""
        naive = to_naive_datetime(wall_time)
        return self._get_naive_offset(naive), self._get_naive_offset(naive.replace(fold=1))

    def find_timestamps(self, wall_time: int) -> list[int]:
        """Return the zero, one or two timestamps at which `wall_time` occurs."""
        before, after = self.get_offsets(wall_time)
        return [] if before < after else sorted({wall_time - before, wall_time - after})

    def find_first_timestamp(self, wall_time: int) -> int:
        """Return the first timestamp whose wall time is `wall_time` or later."""
        before, after = self.get_offsets(wall_time)
        return wall_time - before if before >= after else self.find_transition(wall_time - after, wall_time - before)

    def find_transition(self, low: int, high: int) -> int:
        """Return the timestamp in (low, high] at which the offset changes."""
        initial_offset = self.get_offset(low)
        return low + bisect_left(
            range(low, high + 1), True, key=lambda timestamp: self.get_offset(timestamp) != initial_offset
        )
