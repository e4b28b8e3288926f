"""Every use of a private API of Celery, kombu, billiard or multiprocessing. Each has a contract test."""

import multiprocessing
from functools import cached_property
from multiprocessing.process import AuthenticationString  # type: ignore[attr-defined]
from typing import Any

import billiard.common


def is_pool_process_exiting() -> bool:
    """Return whether billiard's handler of a termination signal has raised SystemExit in this process."""
    return bool(billiard.common._should_have_exited[0])


def allow_multiprocessing_children() -> None:
    """billiard puts its own daemonic process object in `multiprocessing`, which refuses to start children of it."""
    config = multiprocessing.current_process()._config  # type: ignore[attr-defined]
    config["daemon"] = False
    config["authkey"] = AuthenticationString(config["authkey"])  # only billiard can pickle billiard's class


def pin_redis_pool(channel: Any) -> None:
    """Let a Redis channel reach its server after its connection has been freed."""
    pool = channel.pool
    channel._get_pool = lambda asynchronous=False: pool


def has_pending_operations(consumer: Any) -> bool:
    """Return whether pool threads have left acknowledgements for the consumer's loop."""
    return bool(consumer._pending_operations)


def has_deliverable_message(channel: Any) -> bool:
    return bool(channel.qos.can_consume()) and any(channel._size(name) for name in channel._active_queues)


class ChordlessContextMixin:
    """For a Request. With the chord, Celery would update Redis from the worker's main loop when a lane is lost."""

    @cached_property
    def _context(self) -> Any:
        context = super()._context  # type: ignore[misc]
        context.chord = None
        return context
