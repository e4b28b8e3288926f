"""A PostgreSQL connection that never waits indefinitely for a server that has stopped responding.

TCP keepalives do not detect a hung proxy or pooler, whose kernel still acknowledges every packet. A fixed timeout would
abort long statements and lock waits. So when a response is overdue, a second connection looks the backend up in
pg_stat_activity: the wait continues only while the backend is working.
"""

import os
import time
from contextlib import closing, suppress
from enum import Enum, auto
from typing import Any, ClassVar, Self, cast

import psycopg
from psycopg.abc import PQGen
from psycopg.rows import tuple_row

from celeryflow.store.compat import AttemptTimeoutConnection
from celeryflow.store.identifiers import POSTGRES_SERVER_EPOCH
from celeryflow.store.timeouts import get_response_deadline, limit_response_time

_FIRST_CHECK_SECONDS = 2.0
_CHECK_INTERVAL_SECONDS = 5.0
_CONFIRMATION_SECONDS = 1.0  # the response of a backend that has just become idle may still be in transit
_CHECK_TIMEOUT_SECONDS = 3.0
_UNREACHABLE_TIMEOUT_SECONDS = 15.0
_CONNECTION_LIMIT_MESSAGES = ("too many", "slots are reserved", "no more connections")

_IDENTIFY_BACKEND = f"""SELECT pg_backend_pid(), {POSTGRES_SERVER_EPOCH},
    (SELECT backend_start FROM pg_stat_get_activity(pg_backend_pid()))"""
# A role that was set at login may not see the activity of the login role's sessions.
_USE_LOGIN_ROLE = "SET LOCAL ROLE NONE"
_CHECK_BACKEND = """SELECT is_idle, CASE WHEN is_idle AND %(terminate)s THEN pg_terminate_backend(pid) END FROM (
    SELECT pid, wait_event_type IS NOT DISTINCT FROM 'Client' AS is_idle FROM pg_stat_activity
    WHERE usename = session_user
    AND ((pid = %(pid)s AND backend_start = %(started_at)s) OR application_name = %(name)s)) AS backend"""


class BackendState(Enum):
    WORKING = auto()  # executing a statement or waiting for a lock
    IDLE = auto()  # waiting for this client, or gone
    SATURATED = auto()  # unknown, because the server or pooler has no connection to spare for the check
    UNREACHABLE = auto()


class MonitoredConnection(AttemptTimeoutConnection):
    """Behind a pooler, each transaction must set its `application_name` to `transaction_name`."""

    # Connections usually stall together, so one stall in this process retires all that were opened before it.
    stall_count: ClassVar[int] = 0
    saturated_timeout_seconds: ClassVar[float] = _UNREACHABLE_TIMEOUT_SECONDS

    is_pooled = False
    has_stalled = False
    server_epoch: int | None = None
    transaction_name: str
    _options: dict[str, Any] | None = None  # None until the backend is identified
    _backend: dict[str, Any]
    _stall_count_at_connect: int

    @classmethod
    def open(cls, options: dict[str, Any]) -> Self:
        stall_count = MonitoredConnection.stall_count
        with limit_response_time(_UNREACHABLE_TIMEOUT_SECONDS):
            connection = cls.connect(**options, prepare_threshold=None, autocommit=True)
            try:
                connection.initialize_session()
            except BaseException:
                connection.close()
                raise
        connection.autocommit = False
        connection._options, connection._stall_count_at_connect = options, stall_count
        return connection

    def initialize_session(self) -> None:
        [(pid, self.server_epoch, started_at)] = self.execute(_IDENTIFY_BACKEND)
        # A pooler makes up the process id that it announces, and assigns a backend to each transaction.
        self.is_pooled = pid != self.info.backend_pid
        self._backend = {"pid": None if self.is_pooled else pid, "started_at": started_at}
        self.transaction_name = f"celeryflow {os.urandom(8).hex()}"

    @property
    def may_be_stalled(self) -> bool:
        return self._stall_count_at_connect != MonitoredConnection.stall_count

    def wait[T](self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(_monitor_operation(gen, ResponseTimer(self)), *args, **kwargs)

    @classmethod
    def limit_attempt_timeout(cls, timeout: float) -> float:
        now = time.monotonic()
        return min(timeout, get_response_deadline(now) - now)

    def check_backend(self, *, terminate_if_idle: bool) -> BackendState:
        """Terminating the backend of a stalled connection releases its locks."""
        if self._options is None:
            return BackendState.SATURATED
        params = {**self._backend, "name": self.transaction_name, "terminate": terminate_if_idle}
        with limit_response_time(_CHECK_TIMEOUT_SECONDS):
            try:
                observer = MonitoredConnection.connect(**self._options, prepare_threshold=None, row_factory=tuple_row)
            except psycopg.OperationalError as error:
                is_saturated = any(message in str(error) for message in _CONNECTION_LIMIT_MESSAGES)
                return BackendState.SATURATED if is_saturated else BackendState.UNREACHABLE
            with closing(observer), suppress(psycopg.Error):
                observer.execute(_USE_LOGIN_ROLE)
                backends = observer.execute(_CHECK_BACKEND, params).fetchall()
                observer.commit()  # a pooler discards a server connection that is left in a transaction
                return BackendState.IDLE if all(is_idle for is_idle, _ in backends) else BackendState.WORKING
        return BackendState.SATURATED

    def abandon(self) -> None:
        if self._options is not None:
            MonitoredConnection.stall_count += 1
        self.has_stalled = True
        self.pgconn.finish()


class ResponseTimer:
    """Times one wait for a connection's socket."""

    def __init__(self, connection: MonitoredConnection) -> None:
        self._connection = connection
        self.restart()

    def restart(self) -> None:
        self._started_at = self._verified_at = self._reachable_at = time.monotonic()
        self._next_check_at = self._started_at + _FIRST_CHECK_SECONDS
        self._was_idle = False

    def raise_if_stalled(self) -> None:
        """Call whenever the socket has just been polled and was not ready."""
        connection, now = self._connection, time.monotonic()
        if now > get_response_deadline(self._started_at) or (now >= self._next_check_at and self._is_stalled()):
            connection.abandon()
            raise psycopg.OperationalError(f"the connection did not respond for {now - self._started_at:.1f} s")

    def _is_stalled(self) -> bool:
        connection = self._connection
        state = connection.check_backend(terminate_if_idle=self._was_idle)
        if state is BackendState.IDLE and self._was_idle:
            return True
        now, self._was_idle = time.monotonic(), state is BackendState.IDLE
        self._next_check_at = now + (_CONFIRMATION_SECONDS if self._was_idle else _CHECK_INTERVAL_SECONDS)
        if state is BackendState.UNREACHABLE:
            return now - self._reachable_at > _UNREACHABLE_TIMEOUT_SECONDS
        self._reachable_at = now
        if state is BackendState.SATURATED:
            return now - self._verified_at > connection.saturated_timeout_seconds
        self._verified_at = now
        return False


def _monitor_operation[T](operation: PQGen[T], timer: ResponseTimer) -> PQGen[T]:
    """Wrap one of psycopg's I/O generators, which is sent a false value after each poll interval without an event."""
    try:
        request = next(operation)
        while True:
            if ready := (yield request):
                timer.restart()
            else:
                timer.raise_if_stalled()
            request = operation.send(ready)
    except StopIteration as stop:
        return cast(T, stop.value)
