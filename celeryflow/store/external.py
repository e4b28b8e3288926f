"""Working inside a transaction that the caller owns."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from enum import Enum
from typing import Any

lazy from django.db import transaction

from celeryflow.errors import InvalidInput, Unavailable
from celeryflow.store import sqlite
from celeryflow.store.statement import Statement
from celeryflow.store.transaction import CommitCallback

# OFFSET 0 makes the subquery read the owner's settings before they are replaced.
_APPLY_SETTINGS = """SELECT owner.*,
        set_config('search_path', %(search_path)s, true),
        set_config('role', coalesce((SELECT rolname FROM pg_catalog.pg_roles
            WHERE rolname = %(role)s AND pg_has_role(session_user, oid, 'MEMBER')), owner.role), true),
        set_config('extra_float_digits', '1', true)
    FROM (SELECT current_setting('search_path'), current_setting('role') AS role, current_setting('extra_float_digits')
        OFFSET 0) AS owner"""
_RESTORE_SETTINGS = """SELECT set_config('search_path', %s, true), set_config('role', %s, true),
    set_config('extra_float_digits', %s, true)"""


@contextmanager
def get_driver_connection(connection: Any) -> Iterator[Any]:
    """Yield the driver's connection under a SQLAlchemy connection or session, or under a Django connection."""
    if hasattr(connection, "in_atomic_block"):
        with transaction.atomic(using=connection.alias):
            yield connection.connection
        return
    if hasattr(connection, "get_bind") and not hasattr(connection, "sync_session"):
        connection = connection.connection()
    if not hasattr(connection, "exec_driver_sql") or hasattr(connection, "sync_connection"):
        raise InvalidInput(
            "connection= takes a SQLAlchemy Connection or Session (for an async one, use its run_sync), "
            f"or django.db.connection; got {type(connection).__name__}."
        )
    if not connection.in_transaction():
        connection.begin()
    driver = connection.connection.driver_connection
    if getattr(driver, "autocommit", None) is True:
        raise InvalidInput("connection= is in AUTOCOMMIT mode, so it has no transaction to join. Omit it.")
    yield driver


def _adapt(value: object) -> object:
    return value.value if isinstance(value, Enum) else value  # a driver would send the member's name


class ExternalSession:
    """A savepoint, so that an error leaves the owner's transaction as it was.

    `settings` has the `search_path` and `role` that replace those of the connection's owner within the savepoint.
    """

    def __init__(self, connection: Any, settings: Mapping[str, str] | None = None) -> None:
        self._settings = settings
        self._owner_settings: Sequence[str] = ()
        self._connection = connection
        self._has_savepoint = False

    def send(self, statements: Sequence[Statement[Any]], commit: bool, callback: CommitCallback) -> None:
        try:
            self._send(statements, commit)
        except Exception as error:
            if getattr(self._connection, "closed", False):
                raise Unavailable(
                    "The connection to the database was lost, and its transaction with it. "
                    "Check the database, then repeat the whole transaction."
                ) from error
            raise

    def _send(self, statements: Sequence[Statement[Any]], commit: bool) -> None:
        is_sqlite = isinstance(self._connection, sqlite3.Connection)
        with closing(self._connection.cursor()) as cursor:
            if is_sqlite and not self._connection.in_transaction:
                cursor.execute("BEGIN IMMEDIATE")
            if not self._has_savepoint:
                cursor.execute("SAVEPOINT celeryflow")
                self._has_savepoint = True
                if self._settings:
                    cursor.execute(_APPLY_SETTINGS, self._settings)
                    self._owner_settings = cursor.fetchone()[:3]
            if is_sqlite:
                sqlite.execute_statements(self._connection, statements)
            else:
                for statement in statements:
                    text = "%s".join(segment.replace("%", "%%") for segment in statement.sql.segments)
                    cursor.execute(text, [_adapt(each) for each in statement.sql.params])
                    statement.raw_rows = cursor.fetchall() if cursor.description else ()
            if commit:
                if self._owner_settings:
                    cursor.execute(_RESTORE_SETTINGS, self._owner_settings)
                cursor.execute("RELEASE SAVEPOINT celeryflow")
                self._has_savepoint = False

    def release(self) -> None:
        if self._has_savepoint:
            # If this fails the connection is gone, and the original error reports that.
            with suppress(Exception), closing(self._connection.cursor()) as cursor:
                cursor.execute("ROLLBACK TO SAVEPOINT celeryflow")
                cursor.execute("RELEASE SAVEPOINT celeryflow")
