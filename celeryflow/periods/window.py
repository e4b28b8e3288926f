"""The window of upstream periods that a run needs."""

import re
import reprlib
from calendar import monthrange
from dataclasses import dataclass, field
from datetime import timedelta
from math import inf
from typing import NamedTuple

from celeryflow.durations import MAX_DURATION_SECONDS, UNIT_SECONDS
from celeryflow.errors import DefinitionError
from celeryflow.periods.grids import ClockGrid, Period, get_bounds
from celeryflow.periods.timeline import Timeline
from celeryflow.periods.zone import SECONDS_PER_DAY, Zone, to_naive_datetime, to_timestamp, to_wall_time

MAX_PERIODS = 1_000_000

_UNIT_MONTHS = {"mo": 1, "month": 1, "months": 1, "q": 3, "y": 12, "year": 12, "years": 12}
_TERM = re.compile(r"([0-9]{1,10}) *([a-z]+) *")
_UNITS_HINT = "(units: s, m, h, d, w, mo, y)"
_FORMAT_HINTS = {
    "shift": f'Give "previous", or a signed length such as "-1d" or "+1h" {_UNITS_HINT}.',
    "span": f'Give "since_previous", or a positive length such as "7d" {_UNITS_HINT}.',
}


class _Delta(NamedTuple):
    """`months` and `days` are calendar units; `seconds` is elapsed time."""

    months: int = 0
    days: int = 0
    seconds: int = 0

    def multiply(self, sign: int) -> _Delta:
        return _Delta(*(part * sign for part in self))

    def add_to(self, timestamp: int, wall_time: int, zone: Zone) -> int:
        if self.months or self.days:
            naive = to_naive_datetime(wall_time)
            year, month = divmod(naive.year * 12 + naive.month - 1 + self.months, 12)
            day = min(naive.day, monthrange(year, month + 1)[1])
            timestamp = zone.find_first_timestamp(
                to_wall_time(naive.replace(year, month + 1, day)) + self.days * SECONDS_PER_DAY
            )
        return timestamp + self.seconds


class ResolvedWindow(NamedTuple):
    """The upstream periods of a window, and whether the upstream's `since` has truncated it."""

    periods: list[Period]
    is_truncated: bool


@dataclass(frozen=True, init=False)
class Window:
    """A run's own period, shifted by `shift`, then extended backwards to the length `span`."""

    shift: str | None
    span: str | None
    _shift: _Delta = field(repr=False, compare=False)
    _span: _Delta = field(repr=False, compare=False)

    def __init__(self, shift: str | timedelta | None = None, span: str | timedelta | None = None) -> None:
        for option, value, keyword in (("shift", shift, "previous"), ("span", span, "since_previous")):
            text, delta = (value, _Delta()) if value in (None, keyword) else _parse_delta(option, value)
            object.__setattr__(self, option, text)
            object.__setattr__(self, f"_{option}", delta)

    @property
    def direction(self) -> int:
        """-1 if the shift is into the past, +1 if into the future, else 0."""
        return -1 if self.shift == "previous" or min(self._shift) < 0 else int(any(self._shift))

    @property
    def may_overlap_own_period(self) -> bool:
        """Only a negative shift always leaves the period: "+1h" from a day's start is still that day."""
        return self.direction >= 0

    def resolve(self, own: Timeline, period: Period, upstream: Timeline) -> ResolvedWindow:
        """Return the existing upstream periods that overlap the window of `period`."""
        anchor = self.get_shifted_period(own, period, upstream)
        if anchor is None:
            return ResolvedWindow([], is_truncated=upstream.since is not None)
        start, end = self._get_start(own, period, upstream, anchor), get_bounds(anchor)[1]
        upstream_start = None if upstream.since is None else to_timestamp(upstream.since)
        clamped_start = start if upstream_start is None else max(start, upstream_start)
        if isinstance(upstream.grid, ClockGrid) and (end - clamped_start) // upstream.grid.step > MAX_PERIODS:
            raise DefinitionError(
                f"span={self.span!r} contains more than {MAX_PERIODS:,} upstream periods. "
                "Shorten it, or depend on a flow with longer periods."
            )
        return ResolvedWindow(
            list(upstream.iterate_periods(upstream.grid.zone.to_datetime(start), anchor.end)),
            is_truncated=start < clamped_start,
        )

    def find_earliest_start(self, own: Timeline, period: Period, upstream: Timeline) -> float:
        """Return a timestamp before which no upstream period of this window, or of a later period's, starts."""
        if (anchor := self.get_shifted_period(own, period, upstream)) is None:
            return -inf
        return get_bounds(upstream.grid.get_containing_period(self._get_start(own, period, upstream, anchor)))[0]

    def get_shifted_period(self, own: Timeline, period: Period, upstream: Timeline) -> Period | None:
        """Return `period` after the shift, whether or not the result exists."""
        if self.shift is None:
            return period
        if self.shift == "previous":
            return upstream.find_last_ended_by(period.start)
        start = get_bounds(period)[0]
        shifted = self._shift.add_to(start, own.grid.get_wall_bounds(period)[0], own.grid.zone)
        # Without min(), a negative shift to a day that the zone skipped would resolve to `period` itself.
        return own.grid.get_containing_period(min(shifted, start - 1) if self.direction < 0 else shifted)

    def _get_start(self, own: Timeline, period: Period, upstream: Timeline, anchor: Period) -> int:
        grid = (upstream if self.shift == "previous" else own).grid
        start, end = get_bounds(anchor)
        upstream_start = None if upstream.since is None else to_timestamp(upstream.since)
        if any(self._span):
            start = min(start, self._span.multiply(-1).add_to(end, grid.get_wall_bounds(anchor)[1], grid.zone))
        elif self.span == "since_previous" and (previous_period := own.find_previous(period)):
            # Begin where the previous run's window ended, so that no upstream period is omitted.
            previous_anchor = self.get_shifted_period(own, previous_period, upstream)
            start = min(
                start,
                get_bounds(previous_anchor)[1]
                if previous_anchor
                else start
                if upstream_start is None
                else upstream_start,
            )
        return start


def _parse_delta(option: str, value: object) -> tuple[str | None, _Delta]:
    text = _format_timedelta(value, signed=option == "shift") if isinstance(value, timedelta) else value
    format_error = DefinitionError(f"{option}={reprlib.repr(value)} cannot be used. {_FORMAT_HINTS[option]}")
    if not isinstance(text, str) or len(text) > 100:
        raise format_error
    text = text.strip()
    sign, length = (text[0], text[1:]) if text.startswith(("+", "-")) else ("", text)
    months = days = seconds = 0
    for number, unit in _TERM.findall(length):
        if unit in _UNIT_MONTHS:
            months += int(number) * _UNIT_MONTHS[unit]
        elif (unit_seconds := int(UNIT_SECONDS.get(unit, 0))) >= SECONDS_PER_DAY:
            days += int(number) * unit_seconds // SECONDS_PER_DAY
        elif unit_seconds:
            seconds += int(number) * unit_seconds
        else:
            raise format_error
    delta = _Delta(months, days, seconds)
    if not length or _TERM.sub("", length):
        raise format_error
    if (months * 30 + days) * SECONDS_PER_DAY + seconds > MAX_DURATION_SECONDS:
        raise DefinitionError(f"{option}={text!r} is longer than 100 years. Shorten it.")
    if option == "shift" and not any(delta):
        return None, delta
    if not any(delta) or (sign == "" if option == "shift" else sign == "-"):
        raise format_error
    return text, delta.multiply(-1 if sign == "-" else 1)


def _format_timedelta(length: timedelta, signed: bool) -> str | None:
    if length.microseconds:
        return None
    sign = "-" if length.days < 0 else "+" if signed else ""
    minutes, seconds = divmod(abs(length).seconds, 60)
    counts = (abs(length).days, *divmod(minutes, 60), seconds)
    return sign + ("".join(f"{count}{unit}" for count, unit in zip(counts, "dhms", strict=True) if count) or "0s")
