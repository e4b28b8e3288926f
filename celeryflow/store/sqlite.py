"""SQLite, where a writing transaction locks the whole file."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from typing import Any

from celeryflow.errors import ConfigurationError, Unavailable
from celeryflow.store.failures import make_rejection
from celeryflow.store.statement import Statement
from celeryflow.store.transaction import CommitCallback

_BUSY_SECONDS = 30


def connect(path: str) -> sqlite3.Connection:
    try:
        connection = sqlite3.connect(
            path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        connection.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        raise ConfigurationError(
            f"{path} cannot be opened as a SQLite database: {error}. Name a file in a directory that you can write to."
        ) from None
    return connection


def execute_statements(connection: sqlite3.Connection, statements: Sequence[Statement[Any]]) -> None:
    cursor = connection.cursor()
    cursor.row_factory = None  # an external connection may have its own
    for statement in statements:
        statement.raw_rows = cursor.execute("?".join(statement.sql.segments), statement.sql.params).fetchall()


class SqliteSession:
    def __init__(
        self,
        path: str,
        release_to_pool: Callable[[SqliteSession], None],
        write_lock: threading.Lock,
        *,
        is_temporary: bool,
    ) -> None:
        self._connection = connect(path)
        self._release_to_pool = release_to_pool
        self._write_lock = write_lock  # threads queue here, since SQLite itself would make them sleep and retry
        self._is_temporary = is_temporary
        self._writes = self._holds_write_lock = False
        self._synchronous = ""

    def start(self, *, writes: bool, durable: bool) -> bool:
        self._writes = writes
        synchronous = "OFF" if self._is_temporary else "FULL" if durable else "NORMAL"
        if writes and synchronous != self._synchronous:
            self._connection.execute(f"PRAGMA synchronous = {synchronous}")
            self._synchronous = synchronous
        return True

    def send(self, statements: Sequence[Statement[Any]], commit: bool, callback: CommitCallback) -> None:
        try:
            if not self._connection.in_transaction:
                if self._writes:
                    self._holds_write_lock = self._write_lock.acquire(timeout=_BUSY_SECONDS)
                self._connection.execute("BEGIN IMMEDIATE" if self._writes else "BEGIN")
            execute_statements(self._connection, statements)
            if commit:
                self._connection.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            if not isinstance(error, sqlite3.OperationalError) or error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
                raise make_rejection(error) from error
            raise Unavailable(
                f"The SQLite database cannot be used: {error}. "
                "End any long transaction on it, and check that its disk has free space."
            ) from None

    def release(self) -> None:
        try:
            self._connection.rollback()
        finally:
            if self._holds_write_lock:
                self._holds_write_lock = False
                self._write_lock.release()
        self._release_to_pool(self)

    def close(self) -> None:
        self._connection.close()
