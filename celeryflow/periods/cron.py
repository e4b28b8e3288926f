"""The wall times that match a cron expression.

cronsim is given no zone. With one, it can return a past time during a repeated hour, and it omits
firings at a transition of half an hour.
"""

import re
from bisect import bisect_left, bisect_right
from datetime import datetime
from functools import lru_cache
from itertools import pairwise, takewhile

from cronsim import CronSim, CronSimError

from celeryflow.errors import DefinitionError
from celeryflow.periods.zone import SECONDS_PER_DAY, to_naive_datetime, to_wall_time

_FORMAT_HINT = 'Give five fields (minute, hour, day of month, month, day of week), such as "30 1 * * MON-FRI".'


@lru_cache(maxsize=4096)
def _find_nearest_day(days: str, day: int, backwards: bool) -> int | None:
    start = to_naive_datetime(day * SECONDS_PER_DAY + (1 if backwards else -1))
    match: datetime | None = next(CronSim(f"0 0 {days}", start, reverse=backwards), None)
    return None if match is None else to_wall_time(match) // SECONDS_PER_DAY


@lru_cache(maxsize=256)
def _expand_times_of_day(minutes: str, hours: str) -> tuple[int, ...]:
    wall_times = map(to_wall_time, CronSim(f"{minutes} {hours} * * *", to_naive_datetime(-1)))
    return tuple(takewhile(lambda wall_time: wall_time < SECONDS_PER_DAY, wall_times))


class Cron:
    def __init__(self, expression: str) -> None:
        fields = expression.split()
        if len(fields) != 5 or len(expression) > 1000:
            raise DefinitionError(f"schedule={expression[:80]!r} is not a cron expression. {_FORMAT_HINT}")
        self._days = " ".join(fields[2:])
        try:
            self._times = _expand_times_of_day(*fields[:2])
            has_firing = self.find_next(0) is not None
        except CronSimError as error:
            raise DefinitionError(
                f"schedule={expression!r} is not valid or never fires: {error}. {_FORMAT_HINT}"
            ) from None
        if not has_firing:
            raise DefinitionError(f"schedule={expression!r} never fires. Use a day that exists in its months.")
        hours = sorted({time // 3600 for time in self._times})
        # "30 1 * * *" is a fixed time of day. "*/5 1 * * *" and "0 9-17 * * *" are intervals.
        self.has_fixed_times = not re.search("[-*/]", fields[0]) and all(
            later - earlier > 1 for earlier, later in pairwise(hours)
        )

    def find_next(self, wall_time: int) -> int | None:
        """Return the first match at or after `wall_time`."""
        today, time = divmod(wall_time, SECONDS_PER_DAY)
        day = _find_nearest_day(self._days, today + (time > self._times[-1]), False)
        if day is None:
            return None
        return day * SECONDS_PER_DAY + self._times[bisect_left(self._times, time) if day == today else 0]

    def find_previous(self, wall_time: int) -> int | None:
        """Return the last match at or before `wall_time`."""
        today, time = divmod(wall_time, SECONDS_PER_DAY)
        day = _find_nearest_day(self._days, today - (time < self._times[0]), True)
        if day is None:
            return None
        return day * SECONDS_PER_DAY + self._times[bisect_right(self._times, time) - 1 if day == today else -1]
