"""PostgreSQL through libpq's pipeline, which sends many statements in one round trip."""

import select
import time
from collections.abc import Callable, Sequence
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict

from celeryflow.errors import ConfigurationError, Unavailable
from celeryflow.store.compiler import Sql
from celeryflow.store.connection import MonitoredConnection, ResponseTimer
from celeryflow.store.failures import is_transient, make_rejection
from celeryflow.store.statement import Statement, as_tuple
from celeryflow.store.transaction import CommitCallback

_CONNECTION_DEFAULTS = {
    "application_name": "celeryflow",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
# A process frozen inside a transaction must not keep a run locked.
_IDLE_TIMEOUT = "set_config('idle_in_transaction_session_timeout', '15s', {local})"
# Every query is written for an index, so one plan serves all values.
_PLANNING = {
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_material": "off",
    "jit": "off",
    "random_page_cost": "1",
}


def _format_settings(local: str) -> str:
    planning = ", ".join(f"set_config('{name}', '{value}', {local})" for name, value in _PLANNING.items())
    return f"SELECT {_IDLE_TIMEOUT.format(local=local)}, {planning}"


_BEGIN, _COMMIT, _ROLLBACK = ("BEGIN ISOLATION LEVEL READ COMMITTED",), ("COMMIT",), ("ROLLBACK",)
_NO_FLUSH = ("SELECT set_config('synchronous_commit', 'off', true)",)
_POOLED_SETTINGS = (f"{_format_settings('true')}, set_config('application_name', ", ", true)")
# A plan that was made while a table was small may scan all of it, so plans are discarded whenever a table has doubled.
_SIZES = (
    """SELECT floor(ln(pg_relation_size(to_regclass('celeryflow_' || name)) + CAST(1 AS float8)) / ln(2)) FROM
    unnest(ARRAY['runs', 'steps', 'edges', 'shards', 'wait_conditions', 'outbox', 'history', 'partitions']) AS name""",
)
_DISCARD_PLANS = ("DISCARD PLANS",)
_SIZE_CHECK_SECONDS = 0.25
_POLL_MILLISECONDS = 100
_FAILED, _SYNC, _TUPLES = pq.ExecStatus.FATAL_ERROR, pq.ExecStatus.PIPELINE_SYNC, pq.ExecStatus.TUPLES_OK

type _Segments = Sequence[str]
type _Expected = list[Statement[Any] | None]  # one for each result; None for a result that is discarded


def number_placeholders(segments: _Segments) -> bytes:
    return (segments[0] + "".join(f"${number}{text}" for number, text in enumerate(segments[1:], 1))).encode()


def connect(url: str, connection_class: type[MonitoredConnection] = MonitoredConnection) -> MonitoredConnection:
    try:
        options: dict[str, Any] = {**_CONNECTION_DEFAULTS, **conninfo_to_dict(url)}
    except psycopg.ProgrammingError:
        # The driver's message would quote the URL, password and all.
        raise ConfigurationError(
            "The database URL cannot be read. Write it as postgresql://user:password@host:port/name, "
            "with special characters in the password percent-encoded."
        ) from None
    if "@" in str(options.get("host", "")).lstrip("@"):
        raise ConfigurationError("The database URL has more than one '@'. Write those in the password as %40.")
    if str(options.get("port", "")).strip("0123456789,"):
        raise ConfigurationError("The database URL's port is not a number. Write a '/' in the password as %2F.")
    try:
        return connection_class.open(options)
    except psycopg.OperationalError as error:
        raise _make_unavailable(error) from None


def _make_unavailable(error: psycopg.Error) -> Unavailable:
    reason = str(error).partition("\n")[0]
    return Unavailable(
        f"The database cannot be reached: {reason.rstrip('.')}. "
        "Check that PostgreSQL is running and that database= or CELERYFLOW_DATABASE is right."
    )


class PostgresSession:
    def __init__(self, url: str, release_to_pool: Callable[[PostgresSession], None]) -> None:
        self._release_to_pool = release_to_pool
        self._connection = connection = connect(url)
        connection.autocommit = True
        self._is_pooled = connection.is_pooled  # behind a pooler, nothing may outlive a transaction
        try:
            if not self._is_pooled:
                connection.execute(f"{_format_settings('false')}; SET default_transaction_isolation = 'read committed'")
        except psycopg.OperationalError as error:
            connection.close()
            raise _make_unavailable(error) from None
        self._pgconn = connection.pgconn
        self._pgconn.enter_pipeline_mode()
        self._socket = select.poll()
        self._socket.register(self._pgconn.socket, select.POLLIN)
        self._prepared: dict[_Segments, bytes] = {}
        self._loaders: dict[_Segments, psycopg.abc.Transformer] = {}
        self._in_transaction = False
        self._is_broken = False
        self._durable = True
        self._sizes: Sequence[Any] = ()
        self._next_size_check_at = 0.0

    def start(self, *, writes: bool, durable: bool) -> bool:
        """Take the connection for a transaction. False if the server has closed it, or it may be stalled."""
        self._durable = durable
        return not (self._connection.may_be_stalled or self._socket.poll(0))

    def send(self, statements: Sequence[Statement[Any]], commit: bool, callback: CommitCallback) -> None:
        self._is_broken = True  # until the whole response is read: a signal may interrupt anywhere
        try:
            if not (self._in_transaction or self._is_pooled) and time.monotonic() > self._next_size_check_at:
                self._discard_stale_plans()
            expected = self._write(statements, commit, flush_first=bool(callback) and not self._in_transaction)
            self._flush()
            if callback and self._in_transaction:
                callback()
            self._read(expected, None if self._in_transaction else callback)
        except psycopg.Error as error:
            if is_transient(error.sqlstate):
                raise _make_unavailable(error) from None
            raise make_rejection(error) from error
        self._in_transaction, self._is_broken = not commit, False

    def release(self) -> None:
        if self._in_transaction and not self._is_broken:
            try:
                self._is_broken = True
                self._execute(_ROLLBACK)
                self._in_transaction = self._is_broken = False
            except psycopg.Error:
                pass
        if self._is_broken:
            self.close()
        else:
            self._release_to_pool(self)

    def close(self) -> None:
        self._connection.close()

    def _discard_stale_plans(self) -> None:
        sizes = Statement(Sql(_SIZES, ()), as_tuple)
        self._execute(_SIZES, sizes)
        if sizes.raw_rows != self._sizes:
            self._execute(_DISCARD_PLANS)
        self._sizes, self._next_size_check_at = sizes.raw_rows, time.monotonic() + _SIZE_CHECK_SECONDS

    def _execute(self, query: _Segments, statement: Statement[Any] | None = None) -> None:
        expected: _Expected = []
        self._enqueue(query, (), expected, statement)
        self._flush()
        self._read(expected)

    def _write(self, statements: Sequence[Statement[Any]], commit: bool, flush_first: bool) -> _Expected:
        expected: _Expected = []
        # The statements of one pipeline sync form an implicit transaction.
        is_explicit = self._in_transaction or self._is_pooled or not commit
        if not self._in_transaction:
            if is_explicit:
                self._enqueue(_BEGIN, (), expected, None)
            if self._is_pooled:
                self._enqueue(_POOLED_SETTINGS, [self._connection.transaction_name.encode()], expected, None)
            if not self._durable:
                self._enqueue(_NO_FLUSH, (), expected, None)
        for statement in statements:
            values = [None if value is None else str(value).encode() for value in statement.sql.params]
            self._enqueue(statement.sql.segments, values, expected, statement)
            if flush_first:
                self._pgconn.send_flush_request()
                flush_first = False
        if commit and is_explicit:
            self._enqueue(_COMMIT, (), expected, None)
        return expected

    def _enqueue(
        self,
        query: _Segments,
        values: Sequence[bytes | None],
        expected: _Expected,
        statement: Statement[Any] | None,
    ) -> None:
        if self._is_pooled:
            self._pgconn.send_query_params(number_placeholders(query), values)
        else:
            name = self._prepared.get(query)
            if name is None:
                name = self._prepared[query] = b"q%d" % len(self._prepared)
                self._pgconn.send_prepare(name, number_placeholders(query))
                expected.append(None)
            self._pgconn.send_query_prepared(name, values)
        expected.append(statement)

    def _flush(self) -> None:
        pgconn = self._pgconn
        pgconn.pipeline_sync()
        while pgconn.flush():
            self._socket.modify(pgconn.socket, select.POLLIN | select.POLLOUT)
            self._wait_for_socket()
            self._socket.modify(pgconn.socket, select.POLLIN)
            pgconn.consume_input()

    def _wait_for_socket(self) -> None:
        if not self._socket.poll(_POLL_MILLISECONDS):
            timer = ResponseTimer(self._connection)
            while not self._socket.poll(_POLL_MILLISECONDS):
                timer.raise_if_stalled()

    def _read(self, expected: _Expected, callback: CommitCallback = None) -> None:
        pgconn, statements = self._pgconn, iter(expected)
        while True:
            while pgconn.is_busy():
                self._wait_for_socket()
                pgconn.consume_input()
            result = pgconn.get_result()
            if result is None:  # between two statements
                if pgconn.status == pq.ConnStatus.BAD:
                    raise psycopg.OperationalError("the connection was lost")
                continue
            status = result.status
            if status == _SYNC:
                return
            if status == _FAILED:
                if not result.error_field(pq.DiagnosticField.SQLSTATE):
                    raise psycopg.OperationalError(result.get_error_message())
                raise psycopg.errors.error_from_result(result)
            statement = next(statements)
            if statement is not None and status == _TUPLES and (count := result.ntuples):
                loader = self._loaders.get(statement.sql.segments)
                if loader is None:
                    loader = self._loaders[statement.sql.segments] = Transformer(self._connection)
                    loader.set_pgresult(result)
                else:
                    loader.set_pgresult(result, set_loaders=False)
                statement.raw_rows = loader.load_rows(0, count, tuple)
                result.clear()
            if callback and statement is not None:
                callback()
                callback = None
