"""Keeping a worker's consumer alive through unresponsive connections and acknowledgement timeouts."""

from contextlib import suppress
from typing import Any

from amqp.exceptions import PreconditionFailed, RecoverableConnectionError
from kombu import Connection
from redis.backoff import NoBackoff
from redis.retry import Retry

from celeryflow.runtime.broker import get_redis_transport_options
from celeryflow.runtime.compat import pin_redis_pool

# kombu replaces a connection whose BRPOP reply is this late. Its default is 25 s.
_HEALTH_CHECK_SECONDS = 1


def configure_consumer(consumer: Any) -> None:
    """Call before the consumer connects."""
    match consumer.conninfo.transport.driver_type:
        case "redis":
            _set_redis_options(consumer)
            _keep_address_after_connection_loss(consumer)
        case "amqp":
            _reconnect_after_consumer_timeout(consumer)


def _set_redis_options(consumer: Any) -> None:
    ensure_connected = consumer.ensure_connected

    def ensure_connected_with_options(connection: Connection) -> Connection:
        connection.transport_options |= get_redis_transport_options(consumer.app)
        connection.transport_options.setdefault("health_check_interval", _HEALTH_CHECK_SECONDS)
        ensure_connected(connection)
        # This pool records and acknowledges the messages that BRPOP has removed, so a failure would lose one.
        # BRPOP uses another pool, and must not be retried.
        connection.default_channel.pool.set_retry(Retry(NoBackoff(), 1))
        return connection

    consumer.ensure_connected = ensure_connected_with_options


def _keep_address_after_connection_loss(consumer: Any) -> None:
    """Celery 5.7 exits when it acknowledges or restores a message whose Redis connection it has lost and freed.

    The channel has no connection parameters by then, unless they are saved here.
    """
    on_connection_error = consumer.on_connection_error_after_connected

    def save_address(error: Exception) -> None:
        with suppress(AttributeError):  # not consuming yet
            pin_redis_pool(consumer.task_consumer.channel)
        on_connection_error(error)

    consumer.on_connection_error_after_connected = save_address


def _reconnect_after_consumer_timeout(consumer: Any) -> None:
    """RabbitMQ closes the channel when a message has been prefetched behind a long node for `consumer_timeout`.

    Celery would exit. Reconnecting requeues the prefetched messages, and running nodes continue.
    """
    run_loop = consumer.loop

    def run_loop_until_disconnected(*args: object) -> None:
        try:
            run_loop(*args)
        except PreconditionFailed as error:
            if "delivery acknowledgement" not in str(error):
                raise
            raise RecoverableConnectionError(str(error)) from error

    consumer.loop = run_loop_until_disconnected
