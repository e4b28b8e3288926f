"""Waiting inside a node. A suspended node starts again from the top, so the progress of each wait is stored."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

from celeryflow import durations, values
from celeryflow.domain.conditions import Condition, Notification, Poll, Sleep, UpstreamRerun
from celeryflow.domain.outcomes import Fenced, Suspended
from celeryflow.domain.wait_state import WaitRecord, WaitState
from celeryflow.engine.core.engine import retry_while_unavailable
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.execution import wait_identity
from celeryflow.engine.execution.attempt import Attempt, Interrupt
from celeryflow.engine.execution.callbacks import resolve_predicate_result
from celeryflow.engine.execution.event_loop import call_writer
from celeryflow.errors import InvalidState, UnstorableValue, WaitTimeout
from celeryflow.model.names import check_key
from celeryflow.store.statement import sanitize_text

DEFAULT_DESCRIPTION = "a condition"


def wait_for(attempt: Attempt, name: str, timeout: float | None) -> Any:
    wait = _get_wait_state(attempt).match_notification(
        check_key(name, "notification name"), _get_deadline(attempt, timeout)
    )
    use_notification = partial(retry_while_unavailable, partial(_use_notification, attempt, name), 60)
    if not wait.get("timed_out") and (payload := call_writer(attempt.engine.database, use_notification)):
        return values.decode(payload)
    raise _suspend_or_time_out(attempt, wait, Notification(name), timeout, f"No notification {name!r} came")


def wait_until(
    attempt: Attempt, predicate: Callable[[], Any], poll: float, timeout: float | None, what: str, caller: FrameType
) -> Any:
    state, is_named = _get_wait_state(attempt), what != DEFAULT_DESCRIPTION
    code = wait_identity.compute_code_digest(predicate)
    name = wait_identity.compute_digest(str(what)) if is_named else code
    arguments = wait_identity.compute_arguments_digest(predicate, None if is_named else caller.f_code.co_cellvars)
    what = sanitize_text(str(what), 500)
    wait = state.match_poll(
        name=name, code=code, arguments=arguments, description=what, deadline=_get_deadline(attempt, timeout)
    )
    if "value" in wait:
        return values.decode(wait["value"])
    if not wait.get("timed_out") and (value := resolve_predicate_result(predicate())):
        # A value that does not survive encoding, such as an open file, is computed again instead.
        with suppress(UnstorableValue):
            text = values.encode(value, "The value", 64 << 10)
            if (decoded := values.decode(text)) == value and type(decoded) is type(value):
                wait["value"] = text
        wait.pop("what", None)
        return value
    if "what" in wait:
        state.discard_superseded_polls()
    wait["what"] = what
    condition = Poll(what, due_at=attempt.engine.clock.now() + poll)
    raise _suspend_or_time_out(attempt, wait, condition, timeout, f"The wait for {what} did not end")


def sleep(attempt: Attempt, seconds: float, name: str | None, caller: FrameType) -> None:
    if name is None:
        digest = wait_identity.compute_call_digest(caller.f_code, caller.f_lasti)
    else:
        digest = wait_identity.compute_digest(str(name))
    until = _get_wait_state(attempt).match_sleep(digest, seconds, attempt.engine.clock.now() + seconds)["until"]
    if attempt.engine.clock.now() < until:
        raise _create_interrupt(attempt, Sleep(due_at=until))


def wait_for_result(attempt: Attempt, flow: str, key: str, node: str) -> None:
    """Suspend a node that reads a result which is missing because it is being rerun. A shard cannot wait."""
    if not attempt.step.is_lane:
        raise _create_interrupt(attempt, UpstreamRerun(flow, key, node, accepts_any_end_state=True))


def _get_wait_state(attempt: Attempt) -> WaitState:
    if attempt.step.is_lane:
        raise InvalidState("A shard cannot wait or sleep. Wait in the split, or in a node before it.")
    return attempt.get_wait_state()


def _get_deadline(attempt: Attempt, timeout: float | None) -> float | None:
    return None if timeout is None else attempt.engine.clock.now() + timeout


def _create_interrupt(attempt: Attempt, condition: Condition) -> Interrupt:
    outcome = Suspended(condition)
    attempt.suspension = attempt.suspension or outcome
    return Interrupt(outcome)


def _suspend_or_time_out(
    attempt: Attempt, wait: WaitRecord, condition: Condition, timeout: float | None, description: str
) -> WaitTimeout | Interrupt:
    """`condition` becomes due at the wait's deadline, unless it is due before."""
    if (deadline := wait["until"]) is not None:
        if attempt.engine.clock.now() >= deadline:
            wait["timed_out"] = True
            return WaitTimeout(f"{description} within {durations.format_duration(timeout or 0)}.")
        condition.due_at = min(condition.due_at or deadline, deadline)
    return _create_interrupt(attempt, condition)


def _use_notification(attempt: Attempt, name: str) -> str | None:
    """Its use is recorded before the node sees it, so that a rerun at any time knows to discard it."""
    engine, run, step = attempt.engine, attempt.run, attempt.step
    if not engine.database.conditions.get_notification(run.flow, run.key, name).first:
        return None
    with UnitOfWork(engine) as unit:
        if not unit.lock_run(run.id, [step.key]).find_claimed(step):
            raise Interrupt(Fenced())
        payload = unit.tx.conditions.get_notification(run.flow, run.key, name)
        unit.tx.conditions.record_notification_use(run.id, step.node, name)
    return payload.first
