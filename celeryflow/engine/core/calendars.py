"""The stored answers of a flow's calendar. All processes read those, and the answer for a day that was due is final."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from datetime import date, timedelta
from itertools import count, takewhile
from typing import Self

from celeryflow.engine.core.activation import lock_schedule, read_run_extent, request_reconciliation
from celeryflow.engine.core.flow_view import SpecLoader, load_history
from celeryflow.errors import InvalidState
from celeryflow.model.history import Calendar, FlowHistory, to_datetime
from celeryflow.model.specs import FlowSpec
from celeryflow.store.database import Database
from celeryflow.store.transaction import Store

_PAST, _FUTURE, _NEAR, _DAY = (timedelta(days=days) for days in (3660, 400, 2, 1))
_PUBLISHER_LEASE_SECONDS = 30.0
_ANSWERS = {"0": False, "1": True}  # "?" is unknown


@dataclass(frozen=True)
class StoredCalendar:
    first_ordinal: int = 0
    values: str = ""
    publisher_started_at: float = 0.0  # identifies the process whose function gives the answers
    published_at: float = 0.0
    open_ordinal: int | None = None  # the first day that was not due at a deployment, until its calendar is published

    @classmethod
    def load(cls, store: Store, flow: str) -> Self:
        return cls(*json.loads(store.flows.get_calendar(flow).first or "[]"))

    def save(self, store: Store, flow: str) -> None:
        store.flows.set_calendar(flow, json.dumps(astuple(self)))

    def get_answer(self, day: date) -> bool | None:
        index = day.toordinal() - self.first_ordinal
        return _ANSWERS.get(self.values[index]) if 0 <= index < len(self.values) else None

    def to_function(self, flow: str, fallback: Calendar | None) -> Calendar:
        def includes_day(day: date) -> bool:
            if (answer := self.get_answer(day)) is not None:
                return answer
            if fallback is None:
                raise InvalidState(
                    f"The calendar of {flow!r}, a flow of another app or version, is not known for {day}. "
                    "Pass the keys with start(needs=...), or run that app's beat, which extends it."
                )
            return fallback(day)

        return includes_day

    def with_answers(self, answers: dict[date, bool]) -> Self:
        by_ordinal = dict(enumerate(self.values, self.first_ordinal))
        by_ordinal |= {day.toordinal(): str(int(answer)) for day, answer in answers.items()}
        ordinals = range(min(by_ordinal, default=0), max(by_ordinal, default=-1) + 1)
        return replace(
            self, first_ordinal=ordinals.start, values="".join(by_ordinal.get(each, "?") for each in ordinals)
        )


def publish_calendar(
    database: Database, spec: FlowSpec, calendar: Calendar, get_spec: SpecLoader, started_at: float, now: float
) -> Exception | None:
    """Store the answers for the days that are not yet due. Return the calendar's error for today, if it raised one.

    A calendar is code, so two versions can have one digest. The process that started last is taken to be the newer.
    """
    row, stored = database.reports.list_flows([spec.name]).first, StoredCalendar.load(database, spec.name)
    is_renewed = now - stored.published_at < _PUBLISHER_LEASE_SECONDS
    if row is None or row.definition != spec.digest or (started_at < stored.publisher_started_at and is_renewed):
        return None
    history = load_history(row, get_spec)
    timeline, today = history.build_timeline(), to_datetime(now).date()
    first_day = max(timeline.since.date() - _DAY if timeline.since else date.min, today - _PAST)
    is_full = started_at != stored.publisher_started_at or to_datetime(stored.published_at).date() != today
    mutable_from = _find_first_mutable_day(database, history, now)
    if stored.open_ordinal:
        mutable_from = min(mutable_from, date.fromordinal(stored.open_ordinal))
    days = _list_days(*((first_day, today + _FUTURE) if is_full else (today - _NEAR, today + _NEAR)))
    answers, error = {}, None
    for day in (day for day in days if day >= mutable_from or stored.get_answer(day) is None):
        with suppress(Exception):  # many calendars cover only some years
            answers[day] = bool(calendar(day))
    try:
        if spec.build_timeline().is_within_bounds(period := timeline.get_containing_period(to_datetime(now))):
            calendar(period.date)
    except Exception as raised:
        error = raised
    changes = {day: answer for day, answer in answers.items() if answer != stored.get_answer(day)}
    if changes or is_full or now - stored.published_at > _PUBLISHER_LEASE_SECONDS / 3:
        with database.transaction() as tx:
            lock_schedule(tx, spec.name)
            if StoredCalendar.load(tx, spec.name) != stored:  # another process has published meanwhile
                return error
            # Version 0.1.0 overwrote past answers, so at first all runs are consulted.
            changes |= _list_days_with_runs(tx, history, changes, is_legacy=not stored.published_at)
            changes = {day: answer for day, answer in changes.items() if answer != stored.get_answer(day)}
            updated = replace(stored.with_answers(changes), publisher_started_at=started_at, published_at=now)
            replace(updated, open_ordinal=None).save(tx, spec.name)
            if flipped := [day for day in changes if stored.get_answer(day) is not None]:
                start, end = timeline.parse_range(min(flipped), max(flipped), to_datetime(now))
                ranges = [(start.timestamp(), end.timestamp())]
                request_reconciliation(tx, spec.name, ranges, now, active_only=not stored.published_at)
            if changes:
                tx.system.bump_config_version()
    return error


def preview_calendar(store: Store, history: FlowHistory, calendar: Calendar | None, now: float) -> Calendar:
    """Return the calendar that would apply once `calendar` was published."""
    flow, mutable_from = history.current.name, _find_first_mutable_day(store, history, now)
    stored = StoredCalendar.load(store, flow).to_function(flow, calendar)
    return lambda day: calendar(day) if calendar and day >= mutable_from else stored(day)


def release_publisher(store: Store, previous: FlowHistory, now: float) -> None:
    """Call before a deployment. The new version then publishes at once, for all days that were not due until now."""
    flow = previous.current.name
    if (stored := StoredCalendar.load(store, flow)).published_at:
        open_ordinal = _find_first_mutable_day(store, previous, now).toordinal()
        replace(stored, publisher_started_at=0.0, open_ordinal=open_ordinal).save(store, flow)


def add_day(store: Store, flow: str, day: date) -> None:
    """The caller holds `lock_schedule`, and bumps the config version."""
    StoredCalendar.load(store, flow).with_answers({day: True}).save(store, flow)


def _find_first_mutable_day(store: Store, history: FlowHistory, now: float) -> date:
    runs = read_run_extent(store, history.current.name, now)
    due_end = history.find_due_end(now, runs) if runs else None
    if due_end is None or due_end == float("-inf"):
        return date.min
    return history.build_timeline().get_containing_period(to_datetime(due_end - 1)).date + _DAY


def _list_days_with_runs(
    store: Store, history: FlowHistory, changes: dict[date, bool], *, is_legacy: bool
) -> dict[date, bool]:
    """A day that has a run continues to exist."""
    if not is_legacy and all(changes.values()):
        return {}
    timeline = history.build_timeline()
    start = float("-inf") if is_legacy else timeline.parse_period(min(changes), to_datetime(0)).start.timestamp()
    starts = store.deployments.list_period_starts(history.current.name, start)
    return {timeline.get_containing_period(to_datetime(each)).date: True for each in starts}


def _list_days(first: date, last: date) -> Iterable[date]:
    return takewhile(lambda day: day <= last, (first + _DAY * index for index in count()))
