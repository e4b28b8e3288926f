"""Inspecting what a node raised, which may be any BaseException, a group, or an object whose methods raise."""

import dis
import traceback
from collections.abc import Iterator

from celeryflow.errors import Fail

# Celery stops its worker on MemoryError, and takes the others for instructions or for the death of the pool process.
_CELERY_CONTROL_TYPES = frozenset({"MemoryError", "TaskPredicate", "Terminated", "WorkerLostError"})


class NodeError(Exception):
    """Reported to Celery in place of an exception that Celery cannot handle as a task's failure."""


def iterate_leaves(error: BaseException) -> Iterator[BaseException]:
    """Yield the exceptions in a group, at any depth, or `error` itself if it is no group."""
    stack = [error]
    while stack:
        if isinstance(current := stack.pop(), BaseExceptionGroup):
            stack += reversed(current.exceptions)
        else:
            yield current


def is_external_interrupt(error: BaseException) -> bool:
    """Whether `error` is addressed to the node's caller: Ctrl-C, a killed greenlet, or pytest ending the test."""
    type_names = _get_type_names(error)
    if "OutcomeException" in type_names:
        return True
    if type_names.isdisjoint({"KeyboardInterrupt", "GreenletExit"}):
        return False
    frames = error.__traceback__
    while frames and frames.tb_next:
        frames = frames.tb_next
    return not frames or frames.tb_frame.f_code.co_code[frames.tb_lasti] != dis.opmap["RAISE_VARARGS"]


def summarize_exception(error: BaseException) -> str:
    """Return the type and message of `error`, or only the message of a Fail."""
    try:
        if isinstance(error, Fail) and error.args:
            return str(error)
        lines = traceback.format_exception_only(error)
        return next(line for line in lines if not line.startswith(" ")).strip()
    except BaseException:
        return f"{type(error).__qualname__}: <the exception could not be formatted>"


def format_traceback(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("celeryflow.engine."):
        frames = frames.tb_next  # the user's own line should come first
    try:
        return "".join(traceback.format_exception(type(error), error, frames))
    except BaseException:
        return "".join([*traceback.format_tb(frames), summarize_exception(error)])


def make_reportable(error: BaseException, summary: str) -> Exception:
    """Return `error` if Celery can log it as a task's failure, and otherwise a NodeError with `summary`."""
    if isinstance(error, Exception) and _get_type_names(error).isdisjoint(_CELERY_CONTROL_TYPES):
        try:
            repr(error), str(error), bool(error), traceback.format_exception_only(error)
        except BaseException:
            return NodeError(summary)
        return error
    return NodeError(summary)


def _get_type_names(error: BaseException) -> set[str]:
    return {each.__name__ for each in type(error).__mro__}
