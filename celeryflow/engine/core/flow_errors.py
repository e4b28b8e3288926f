"""Errors that the scheduler or the sweeper meets in one flow. They are stored and reported, and stop no other flow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

from celeryflow.domain.causes import FLOW_ERROR, Cause
from celeryflow.engine.core.engine import Engine, log
from celeryflow.engine.core.isolation import CallFailed, CallPending, InlineIsolator
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.errors import Unavailable
from celeryflow.store.statement import sanitize_text
from celeryflow.store.system import SettingRow
from celeryflow.values.display import mask_passwords

SCHEDULING = "Scheduling"
JOB_WAIT_SECONDS = 0.25

_EXPIRY_SECONDS = 60.0
_REFRESH_SECONDS = 10.0
_READ_WAIT_SECONDS = 2.0
_MAX_ERROR_LENGTH = 1_000
_REMEDY = (
    "Fix the error; a worker's log has its traceback. Check the flow's calendar, partitions and params first. "
    "It is retried automatically."
)


def call_isolated[T](
    engine: Engine, flow: str, job: str, function: Callable[[], T], *, wait_seconds: float = JOB_WAIT_SECONDS
) -> T:
    """Call `function` as `Isolator.call` does. Only a flow that can reach a user's callback pays for a thread."""
    code = engine.catalog.get_code(flow)
    if code and (code.spec.has_calendar or code.partition_values or code.params_model or code.spec.all_needs):
        return engine.catalog.isolator.call((flow, job), function, wait_seconds=wait_seconds)
    return InlineIsolator().call((flow, job), function)


def read_isolated[T](engine: Engine, flow: str, name: str, read: Callable[[], T], default: T) -> T:
    """For views of many flows: return `read()`, or `default` if the flow's calendar raises or blocks."""
    if not engine.catalog.get_view(flow).spec.has_calendar:
        return read()
    try:
        return call_isolated(engine, flow, name, read, wait_seconds=_READ_WAIT_SECONDS)
    except CallPending, CallFailed:
        return default


class FlowJob:
    """One pass of a job over flows. A failure is recorded as that flow's error, and a success clears it."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self._name = engine, name
        self._error_names = {row.name for row in _read_rows(engine)}
        self.pending_flows: set[str] = set()  # whose call continues in the background

    def run[T](self, flow: str, function: Callable[[], T], *, wait_seconds: float = JOB_WAIT_SECONDS) -> T | None:
        """Return `function()`, or None if it failed or is pending."""

        def call_and_clear_error() -> T:
            result = function()
            if f"{flow}:{self._name}" in self._error_names:
                _clear_error(self._engine, flow, self._name)
            return result

        self.pending_flows.discard(flow)
        try:
            return call_isolated(self._engine, flow, self._name, call_and_clear_error, wait_seconds=wait_seconds)
        except CallPending:
            self.pending_flows.add(flow)
        except CallFailed as failure:
            record_error(self._engine, flow, self._name, failure)
            self._error_names.add(f"{flow}:{self._name}")
        return None


@contextmanager
def recording_errors(engine: Engine, flow: str, job: str) -> Iterator[None]:
    """Record an exception of the block as the flow's error, and suppress it. Unavailable propagates."""
    try:
        yield
    except Unavailable:
        raise
    except Exception as error:
        record_error(engine, flow, job, CallFailed.from_error(error))


def process_items[T](
    engine: Engine,
    job: str,
    fetch: Callable[[list[str]], Sequence[T]],
    get_flow: Callable[[T], str],
    process: Callable[[T], object],
) -> int:
    """Process the items that `fetch(flow_names)` returns, and return how many succeeded.

    Failing items could fill every batch, so after a failure the flows without one are fetched again.
    """
    flow_names, success_count = list(engine.catalog.names), 0
    while True:
        failed_flows = set()
        for item in fetch(flow_names):
            try:
                InlineIsolator().call(job, partial(process, item))
                success_count += 1
            except CallFailed as failure:
                if (flow := get_flow(item)) not in failed_flows:
                    failed_flows.add(flow)
                    record_error(engine, flow, job, failure)
        if failed_flows.isdisjoint(flow_names):
            return success_count
        flow_names = [name for name in flow_names if name not in failed_flows]


def record_error(engine: Engine, flow: str, job: str, failure: CallFailed) -> None:
    """Store the error. Emit a `flow_error` event unless the flow already has an error."""
    name, now = f"{flow}:{job}", engine.clock.now()
    stored = next((row for row in _read_rows(engine) if row.name == name), None)
    # A call that is still blocked here must not restore an error that another process's success has cleared.
    if stored.updated_at > now - _REFRESH_SECONDS if stored else failure.is_repeat:
        return
    message = f"{job} failed for flow {flow!r}: {sanitize_text(mask_passwords(str(failure)), _MAX_ERROR_LENGTH)}."
    if stored is None or stored.value != message:
        log.error("%s", message, exc_info=failure.__cause__)
    with UnitOfWork(engine) as unit:
        unit.tx.system.lock("alerts")
        if not any(_get_flow(row) == flow for row in unit.tx.system.list_settings(FLOW_ERROR)):
            cause = build_cause(flow, message)
            unit.emit_event(FLOW_ERROR, flow, message=str(cause), cause=asdict(cause))
        unit.tx.system.save_settings(FLOW_ERROR, [name], message, now)


def get_errors(engine: Engine) -> dict[str, Cause]:
    """Return the current error of each flow that has one, including the flows of other apps."""
    rows = sorted(_read_rows(engine), key=lambda row: row.name.endswith(SCHEDULING))  # the last one of a flow wins
    return {_get_flow(row): build_cause(_get_flow(row), row.value) for row in rows}


def build_cause(flow: str, message: str) -> Cause:
    return Cause(FLOW_ERROR, message, _REMEDY, flow)


def expire_errors(engine: Engine) -> None:
    """Clear this app's errors that have stopped recurring. A scheduling error lasts until a tick succeeds."""
    for row in _read_rows(engine):
        flow, _, job = row.name.partition(":")
        if (code := engine.catalog.get_code(flow)) is None or row.updated_at > engine.clock.now() - _EXPIRY_SECONDS:
            continue
        if job != SCHEDULING or not (code.timeline and code.timeline.scheduled):
            _clear_error(engine, flow, job)


def get_alert_id(engine: Engine, cause_id: str) -> str:
    """Apps that share a database have their own handlers, so each is alerted to a cause once."""
    return f"deadline:{min(engine.catalog.names, default='')}:{cause_id}"


def _clear_error(engine: Engine, flow: str, job: str) -> None:
    with engine.database.transaction() as tx:
        tx.system.delete_settings(FLOW_ERROR, [f"{flow}:{job}"])
        tx.system.clear_alert(get_alert_id(engine, build_cause(flow, "").id))


def _read_rows(engine: Engine) -> list[SettingRow]:
    return engine.database.system.list_settings(FLOW_ERROR).rows


def _get_flow(row: SettingRow) -> str:
    return row.name.partition(":")[0]
