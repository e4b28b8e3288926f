"""A timeline whose schedule has changed: each range of periods keeps the version that applied to it."""

import heapq
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from operator import itemgetter
from typing import override

from celeryflow.periods.grids import Period
from celeryflow.periods.timeline import Timeline


class VersionedTimeline(Timeline):
    def __init__(self, current: Timeline, versions: Sequence[Timeline]) -> None:
        """`versions` have the grid of `current`, and ascending bounds that do not overlap."""
        vars(self).update(vars(current))
        self._current, self._versions = current, versions
        self.since, self.until = versions[0].since, versions[-1].until

    @override
    def get_exclusion_reason(self, period: Period) -> str | None:
        version = self._find_version(period)
        if version and version.exists(period):
            return None
        return self._current.get_exclusion_reason(period) or "the definition that applied when it was due excludes it"

    @override
    def iterate_periods(self, start: datetime, end: datetime) -> Iterator[Period]:
        return chain.from_iterable(version.iterate_periods(start, end) for version in self._versions)

    @override
    def find_last_ended_by(self, time: datetime) -> Period | None:
        return next(filter(None, (version.find_last_ended_by(time) for version in reversed(self._versions))), None)

    @override
    def get_due_time(self, period: Period) -> datetime | None:
        return (self._find_version(period) or self._current).get_due_time(period)

    @override
    def iterate_firings(self, after: datetime) -> Iterator[tuple[datetime, Period]]:
        # After a change of `covers`, a later period can be due before an earlier one.
        return heapq.merge(*(version.iterate_firings(after) for version in self._versions), key=itemgetter(0))

    @override
    def find_latest_firing(self, after: datetime, now: datetime) -> tuple[datetime, Period] | None:
        return next(filter(None, (each.find_latest_firing(after, now) for each in reversed(self._versions))), None)

    def _find_version(self, period: Period) -> Timeline | None:
        return next((version for version in reversed(self._versions) if version.is_within_bounds(period)), None)
