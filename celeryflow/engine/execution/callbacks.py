"""Calling users' callbacks, any of which may be async, from synchronous code."""

import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from functools import wraps
from typing import Any

from celeryflow.engine.execution.event_loop import iterate_async, resolve_awaitable
from celeryflow.errors import Fail


def resolve_result(result: Any) -> Any:
    """Await a callback's `result` if it is awaitable, and make an async iterator a synchronous one."""
    result = resolve_awaitable(result)
    return iterate_async(result) if isinstance(result, AsyncIterator) else result


def resolve_predicate_result(result: Any) -> Any:
    result = resolve_awaitable(result)
    if inspect.isasyncgen(result):
        raise Fail(
            f"The predicate {result.__name__} is an async generator, which is always true. Use return, not yield."
        )
    return result


def make_synchronous(callback: Any, resolve: Callable[[Any], Any] = resolve_result) -> Any:
    """Wrap `callback` so that its result is awaited. A value that is not callable is returned unchanged."""
    if not callable(callback):
        return callback

    @wraps(callback, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return resolve(callback(*args, **kwargs))

    return call


def make_flow_callbacks_synchronous(options: Any) -> Any:
    """Return a flow's `options` with its `calendar` and `partitions` functions wrapped."""
    options = dict(options)
    if "calendar" in options:
        options["calendar"] = make_synchronous(options["calendar"], resolve_predicate_result)
    if isinstance(partitions := options.get("partitions"), Mapping):
        options["partitions"] = {name: make_synchronous(source) for name, source in partitions.items()}
    return options
