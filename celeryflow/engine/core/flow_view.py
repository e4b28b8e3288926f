"""A flow's definition with its history: the one answer to which periods and partitions exist."""

from collections.abc import Callable
from typing import NamedTuple

from celeryflow.domain.reports import FlowRow
from celeryflow.model.history import Calendar, FlowHistory, Segment
from celeryflow.model.specs import FlowSpec
from celeryflow.periods import Period, Timeline
from celeryflow.store.deployments import decode_history

type SpecLoader = Callable[[str], FlowSpec]  # takes a digest


class FlowView(NamedTuple):
    spec: FlowSpec  # this process's, or for another app's flow the deployed one
    timeline: Timeline | None
    history: FlowHistory | None = None  # None without periods

    @classmethod
    def create(cls, spec: FlowSpec, history: FlowHistory, calendar: Calendar | None) -> FlowView:
        return cls(spec, history.build_timeline(calendar), history)

    @property
    def deployed_spec(self) -> FlowSpec:
        return self.history.current if self.history else self.spec

    def get_period_spec(self, period: Period) -> FlowSpec:
        """Return the definition that determines the partitions of `period`."""
        return self.history.get_spec(period.start.timestamp()) if self.history else self.spec


def load_history(row: FlowRow, get_spec: SpecLoader) -> FlowHistory:
    current = get_spec(row.definition)
    if row.history is None:  # until the flow is first registered after the migration
        return FlowHistory.create(current)
    segments = [Segment(start, get_spec(digest) if digest else None) for start, digest in decode_history(row.history)]
    return FlowHistory(current, segments)
