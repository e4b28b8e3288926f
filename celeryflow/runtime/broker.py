"""Connections to the app's broker. Celery supplies the parameters; this module adds timeouts."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from celery import Celery
from kombu import Connection, Producer
lazy from redis.backoff import NoBackoff
lazy from redis.retry import Retry

from celeryflow.engine.core.engine import log
from celeryflow.errors import Unavailable
from celeryflow.runtime.priorities import REDIS_URGENT_PRIORITIES, get_redis_priority_steps
from celeryflow.values import mask_passwords

# For operations that are safe to repeat.
REDIS_TIMEOUT_SECONDS = 2
# RabbitMQ writes to disk before it confirms a message or a declaration.
AMQP_TIMEOUT_SECONDS = 5
# For the app's own tasks, which Celery publishes again after a timeout. It is redis-py's default, which kombu disables.
_APP_TIMEOUT_SECONDS = 5


def set_default_timeouts(sender: Celery, **_: object) -> None:
    """Stop an unresponsive Redis connection from blocking beat, a remote control reply or a node's `delay()`."""
    create_connection = sender.amqp.Connection
    defaults = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _APP_TIMEOUT_SECONDS)

    def create_connection_with_timeouts(*args: Any, transport_options: Any = None, **options: Any) -> Connection:
        return create_connection(*args, transport_options=defaults | (transport_options or {}), **options)

    sender.amqp.Connection = create_connection_with_timeouts


def get_sentinel_options(transport_options: Mapping[str, Any]) -> dict[str, Any]:
    """The `sentinel_kwargs` with which an unreachable sentinel is skipped after one timeout."""
    timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), REDIS_TIMEOUT_SECONDS)
    return {**timeouts, "retry": Retry(NoBackoff(), 0), **(transport_options.get("sentinel_kwargs") or {})}


def get_redis_transport_options(app: Celery) -> dict[str, Any]:
    configured = app.conf.broker_transport_options
    return {
        "socket_timeout": configured.get("socket_timeout") or REDIS_TIMEOUT_SECONDS,
        "socket_connect_timeout": configured.get("socket_connect_timeout") or REDIS_TIMEOUT_SECONDS,
        "sentinel_kwargs": get_sentinel_options(configured),
        "priority_steps": get_redis_priority_steps(app),
    }


def get_driver_type(app: Celery) -> str:
    """For example "redis" or "amqp". Does not connect."""
    return str(app.connection_for_write().get_transport_cls().driver_type)


def open_connection(app: Celery, **transport_options: object) -> Connection:
    """Try each failover URL once, and raise if none answers."""
    connection = app.connection_for_write(transport_options={"max_retries": 0, **transport_options})
    is_redis = connection.transport.driver_type == "redis"
    if is_redis:
        connection.transport_options |= get_redis_transport_options(app)
    else:
        timeouts = dict.fromkeys(("read_timeout", "write_timeout"), AMQP_TIMEOUT_SECONDS)
        connection.transport_options = timeouts | connection.transport_options
    # The Sentinel transport asks every sentinel in one attempt.
    alternate_count = 0 if connection.transport_cls == "sentinel" else max(len(connection.alt) - 1, 0)
    connection.ensure_connection(max_retries=alternate_count, interval_start=0, interval_step=0)
    if is_redis:
        connection.default_channel.min_priority = REDIS_URGENT_PRIORITIES[0]
    return connection


class ProducerPool:
    """Producers that raise `Unavailable` where Celery's would keep retrying, because the sweeper resends."""

    def __init__(self, app: Celery) -> None:
        self._app, self._pid = app, os.getpid()
        self._idle_producers: list[Producer] = []
        self._inherited_producers: list[Producer] = []

    def call_with_producer[T](self, publish: Callable[[Producer], T]) -> T:
        """`publish` is repeated on a new connection if it fails on a pooled one."""
        self._reset_after_fork()
        if producer := self._pop_idle_producer():
            with suppress(Unavailable):
                return self._call(publish, producer)
            self.close()  # each of the other idle connections could cost another timeout
        return self._call(publish, None)

    def close(self) -> None:
        self._reset_after_fork()
        while producer := self._pop_idle_producer():
            _discard_producer(producer)

    def _call[T](self, publish: Callable[[Producer], T], producer: Producer | None) -> T:
        try:
            producer = producer or self._app.amqp.Producer(open_connection(self._app), auto_declare=False)
            result = publish(producer)
        except Exception as error:
            log.debug("Publishing failed", exc_info=True)
            if producer:
                _discard_producer(producer)
            address = mask_passwords(str(self._app.conf.broker_write_url))
            reason = mask_passwords(str(error)).rstrip(".") or type(error).__name__
            raise Unavailable(
                f"The broker {address} cannot be reached: {reason}. "
                "Check that it is running and that broker_url is right."
            ) from None
        self._idle_producers.append(producer)
        return result

    def _pop_idle_producer(self) -> Producer | None:
        try:
            return self._idle_producers.pop()
        except IndexError:
            return None

    def _reset_after_fork(self) -> None:
        if self._pid != os.getpid():
            self._inherited_producers += self._idle_producers  # closing them would also close them for the parent
            self._pid, self._idle_producers = os.getpid(), []


def _discard_producer(producer: Producer) -> None:
    with suppress(Exception):
        producer.connection.collect()
