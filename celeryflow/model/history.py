"""Which definition determines the periods and partitions of each range of a flow's time. Times are epoch seconds."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import pairwise
from math import inf
from operator import attrgetter
from typing import NamedTuple, Self

from celeryflow.model.specs import FlowSpec
from celeryflow.periods import Period, Timeline, VersionedTimeline

type Calendar = Callable[[date], bool]

BEGINNING = datetime(1, 1, 2, tzinfo=UTC)


class Segment(NamedTuple):
    """Applies from `start` until the next segment. `spec` is None outside `since` and `until`."""

    start: float
    spec: FlowSpec | None


class RunExtent(NamedTuple):
    """The period starts of a flow's stored runs."""

    first: float
    last_started: float | None  # of the latest period that is not in the future
    list_from: Callable[[float], Sequence[float]]


@dataclass(frozen=True)
class FlowHistory:
    current: FlowSpec
    segments: Sequence[Segment]  # the first starts at -inf

    @classmethod
    def create(cls, spec: FlowSpec) -> Self:
        """Return the history in which `spec` has always applied."""
        return cls(spec, [Segment(-inf, None)]).assign_range(*_get_bounds(spec), spec)

    def get_spec(self, time: float) -> FlowSpec:
        return self._get_segment(time).spec or self.current

    def iterate_ranges(self) -> Iterator[tuple[float, float, FlowSpec | None]]:
        for segment, following in pairwise([*self.segments, Segment(inf, None)]):
            yield segment.start, following.start, segment.spec

    def assign_range(self, start: float, end: float, spec: FlowSpec | None) -> Self:
        if start >= end:
            return self
        segments = [*(each for each in self.segments if each.start < start), Segment(start, spec)]
        if end < inf:
            segments += [Segment(end, self._get_segment(end).spec), *(s for s in self.segments if s.start > end)]
        changes = (new for old, new in pairwise(segments) if get_schedule(old.spec) != get_schedule(new.spec))
        return type(self)(self.current, [segments[0], *changes])

    def build_timeline(self, calendar: Calendar | None = None) -> Timeline:
        current = self.current.build_timeline(calendar)
        if not any(self.iterate_differences(self.create(self.current))):
            return current
        ranges = ((start, end, spec) for start, end, spec in self.iterate_ranges() if spec)
        return VersionedTimeline(current, [spec.build_timeline(calendar).with_bounds(a, b) for a, b, spec in ranges])

    def iterate_differences(self, other: FlowHistory) -> Iterator[tuple[float, float]]:
        """Yield the ranges in which the two histories have different schedules or partitions."""
        for start, end in pairwise([*sorted({each.start for each in (*self.segments, *other.segments)}), inf]):
            if get_schedule(self._get_segment(start).spec) != get_schedule(other._get_segment(start).spec):
                yield start, end

    def find_due_end(self, now: float, runs: RunExtent) -> float:
        """Return the end of the last period that is due. Without a schedule, a period is due once it has a run."""
        timeline = self.build_timeline()
        firing = timeline.find_latest_firing(BEGINNING, to_datetime(now))
        ends = [firing[1].end.timestamp() if firing else -inf]
        if runs.last_started is not None and not self.get_spec(runs.last_started).build_timeline().scheduled:
            ends.append(timeline.get_containing_period(to_datetime(runs.last_started)).end.timestamp())
        return max(ends)

    def deploy(self, spec: FlowSpec, now: float, cursor: float | None, runs: RunExtent) -> tuple[Self, float | None]:
        """Return the history and the schedule's cursor after `spec` replaces the current definition.

        Calendars have a history of their own, and are ignored here.
        """
        history = type(self)(spec, self.segments)
        if (spec.timeline, get_schedule(spec)) == (self.current.timeline, get_schedule(self.current)):
            return history, cursor
        old, new, (since, until) = self.build_timeline(), spec.build_timeline(), _get_bounds(spec)
        boundary = first_changed = self._find_boundary(new, now, runs)
        history = history.assign_range(boundary, inf, None).assign_range(max(boundary, since), until, spec)
        added_starts = [max(boundary, since)]
        # `since` and `until` name periods explicitly, so widening them also adds periods that are in the past.
        for start, end, previous in self.iterate_ranges():
            if previous is None and (start := max(start, since)) < (end := min(end, until, boundary)):
                history = history.assign_range(start, end, spec)
                added_starts.append(start)
        if since > _get_bounds(self.current)[0]:
            history = history.assign_range(-inf, min(since, runs.first), None)
            if since < runs.first:  # the schedule had no `since`, and began at its registration
                added_starts.append(since)
        # Narrowing them drops the periods that the scheduler has yet to create.
        if cursor is not None and (uncreated := _find_next_period(old, cursor)):
            first_changed = min(boundary, uncreated.start.timestamp())
            history = history.assign_range(first_changed, since, None).assign_range(
                max(first_changed, until), inf, None
            )
        timeline = history.build_timeline()
        for start in runs.list_from(first_changed):  # a period that was started early continues to exist
            if not timeline.exists(period := timeline.get_containing_period(to_datetime(start))):
                history = history.assign_range(start, period.end.timestamp(), self.get_spec(start))
        if new.scheduled:
            firings = (_find_first_due_time(new, start) for start in added_starts if start > -inf)
            cursor = min([now if cursor is None else cursor, *(due - 1 for due in firings if due is not None)])
        return history, cursor

    def _get_segment(self, time: float) -> Segment:
        return self.segments[bisect_right(self.segments, time, key=attrgetter("start")) - 1]

    def _find_boundary(self, new: Timeline, now: float, runs: RunExtent) -> float:
        """Return the start of the first period that was not due, and that either definition has yet to schedule."""
        old, unbounded = self.build_timeline(), new.with_bounds(-inf, inf)
        if not old.scheduled and (new.since or not new.scheduled):
            return self.find_due_end(now, runs)
        new_period = _find_next_period(unbounded, now) or new.get_containing_period(to_datetime(now))
        first_period = min(filter(None, [_find_next_period(old, now), new_period]))
        return max(self.find_due_end(now, runs), first_period.start.timestamp())


def get_schedule(spec: FlowSpec | None) -> tuple[object, ...] | None:
    """Return the options, other than `since` and `until`, that determine which runs exist and when they are due."""
    if spec is None or spec.timeline is None:
        return None
    return spec.timeline["schedule"], spec.timeline["covers"], spec.has_calendar, spec.partitions


def to_datetime(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)


def infer_history(changes: Sequence[tuple[float | None, float, FlowSpec]]) -> FlowHistory:
    """Reconstruct a history from runs, and assume that the last definition in `changes` still applies.

    Each change has the start of the previous period that has runs, the start of a period, and its runs' definition.
    """
    since = min(_get_bounds(changes[0][2])[0], changes[0][1])
    history = FlowHistory(changes[-1][2], [Segment(-inf, None)]).assign_range(since, inf, changes[0][2])
    for previous_start, start, spec in changes[1:]:
        assert previous_start is not None
        old = history.get_spec(previous_start).build_timeline().with_bounds(-inf, inf)
        gap = old.get_containing_period(to_datetime(previous_start)).end, to_datetime(start)
        # The periods between have no runs, so prefer the definition under which they do not exist.
        history = history.assign_range(gap[0].timestamp() if any(old.iterate_periods(*gap)) else start, inf, spec)
    return history.assign_range(_get_bounds(history.current)[1], inf, None)


def _get_bounds(spec: FlowSpec) -> tuple[float, float]:
    timeline = spec.build_timeline()
    return timeline.since.timestamp() if timeline.since else -inf, timeline.until.timestamp() if timeline.until else inf


def _find_next_period(timeline: Timeline, after: float) -> Period | None:
    return next((period for _, period in timeline.iterate_firings(to_datetime(after))), None)


def _find_first_due_time(timeline: Timeline, start: float) -> float | None:
    firings = timeline.with_bounds(start, inf).iterate_firings(to_datetime(start - 1))
    return next((due.timestamp() for due, _ in firings), None)
