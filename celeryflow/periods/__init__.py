"""Periods, keys, schedules, and dependency windows. The package is pure: the current time is always a parameter."""

from celeryflow.periods.grids import Period
from celeryflow.periods.match import Match
from celeryflow.periods.parsing import When
from celeryflow.periods.timeline import Timeline
from celeryflow.periods.versions import VersionedTimeline
from celeryflow.periods.window import ResolvedWindow, Window

__all__ = ["Match", "Period", "ResolvedWindow", "Timeline", "VersionedTimeline", "When", "Window"]
