"""The Redis server that holds locks and chord counters. kombu or Celery parses its connection parameters."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from celery import Celery
from celery.app.backends import by_url
from kombu.exceptions import OperationalError
lazy import redis
lazy from redis.backoff import NoBackoff
lazy from redis.retry import Retry

from celeryflow.errors import ConfigurationError, Unavailable
from celeryflow.runtime.broker import REDIS_TIMEOUT_SECONDS, get_sentinel_options, open_connection
from celeryflow.values import mask_passwords

_SCHEMES = ("redis://", "rediss://", "redis+socket://", "sentinel://")
_MAX_CONNECTIONS = 2**31  # kombu's default of 10 is too few for a thread pool
# Redis Cluster refuses a script whose keys are in different hash slots, as those of a chord are.
_WRITE_TWO_KEYS = "for _, key in ipairs(KEYS) do redis.call('set', key, '', 'PX', 1) end"


class RedisConnection:
    """The server at `url`, which is read as a Celery result backend URL, or the app's broker if `url` is None."""

    def __init__(self, app: Celery, url: str | None) -> None:
        self._app, self._is_broker = app, not url
        configured = url or app.conf.broker_write_url or ""
        self.url: str = configured if isinstance(configured, str) else ";".join(configured)
        self._options_setting = "broker_transport_options" if self._is_broker else "result_backend_transport_options"
        self._transport_options: dict[str, Any] = app.conf[self._options_setting]
        self._validate_url()
        self.key_prefix: str = self._transport_options.get("global_keyprefix") or ""

    @cached_property
    def client(self) -> redis.Redis:
        """Use it inside `translate_errors`, because creating it may connect."""
        pool = self._create_broker_pool() if self._is_broker else self._create_backend_pool()
        pool.set_retry(Retry(NoBackoff(), 1))  # replaces a connection that is closed or unresponsive
        return redis.Redis(connection_pool=pool)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, OperationalError) as error:
            vars(self).pop("client", None)  # the next one may connect to another failover URL
            reason = mask_passwords(str(error)).rstrip(".")
            raise Unavailable(
                f"Redis cannot be reached: {reason}. Check that it is running and that its URL is right."
            ) from None

    def check_writable(self) -> None:
        """Raise `ConfigurationError` if the server refuses the writes of locks and chords."""
        keys = [f"{self.key_prefix}celeryflow:write-check", f"{self.key_prefix}celery-taskset-meta-write-check"]
        with self.translate_errors():
            try:
                self.client.eval(_WRITE_TWO_KEYS, len(keys), *keys)
            except redis.ResponseError as error:
                raise ConfigurationError(
                    f"Redis at {mask_passwords(self.url)} refuses the writes of locks and chords: "
                    f"{str(error).rstrip('.')}. Use a writable primary that is not a Redis Cluster, and a user that "
                    f"may run scripts on the keys {self.key_prefix}celery*."
                ) from None

    def _validate_url(self) -> None:
        if not self.url.startswith(_SCHEMES):
            source = "the app's broker" if self._is_broker else "the value of redis= or CELERYFLOW_REDIS"
            raise ConfigurationError(
                f"celeryflow needs Redis for its locks and chords, and {source} is not a Redis or Sentinel URL. "
                "Pass redis='redis://...' to CeleryFlow or set CELERYFLOW_REDIS."
            )
        is_sentinel = self.url.startswith("sentinel://")
        if is_sentinel and not self._transport_options.get("master_name"):
            raise ConfigurationError(
                f"A sentinel:// URL needs a master name. Set master_name in {self._options_setting}."
            )
        try:
            for url in self.url.split(";") if is_sentinel or self._is_broker else [self.url]:
                _ = urlsplit(url).port
        except ValueError:  # its message would quote a part of the password
            raise ConfigurationError(
                "The Redis URL cannot be read. Give redis= or CELERYFLOW_REDIS one server, as "
                "redis://:password@host:port/0, with special characters in the password percent-encoded."
            ) from None

    def _create_broker_pool(self) -> redis.ConnectionPool:
        with open_connection(self._app, max_connections=_MAX_CONNECTIONS) as connection:
            pool: redis.ConnectionPool = connection.default_channel.pool
        return pool  # closing the channel only disconnects its pool

    def _create_backend_pool(self) -> redis.ConnectionPool:
        app = Celery(set_as_current=False, fixups=[])
        app.conf.update(redis_socket_timeout=REDIS_TIMEOUT_SECONDS, redis_socket_connect_timeout=REDIS_TIMEOUT_SECONDS)
        if self.url.startswith("rediss://"):
            app.conf.redis_backend_use_ssl = {"ssl_cert_reqs": "required"}  # a URL parameter overrides it
        elif self.url.startswith("sentinel://"):
            options = self._transport_options
            app.conf.result_backend_transport_options = options | {"sentinel_kwargs": get_sentinel_options(options)}
            app.conf.redis_backend_use_ssl = self._app.conf.redis_backend_use_ssl
        backend_class, url = by_url(self.url, app.loader)
        pool: redis.ConnectionPool = backend_class(app=app, url=url).client.connection_pool
        return pool
