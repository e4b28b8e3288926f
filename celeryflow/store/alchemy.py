"""What goes through SQLAlchemy: migrations, and the connection of a transactional node."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, cast

import sqlalchemy as sa
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.util import CommandError

from celeryflow.errors import InvalidState, SchemaMismatch, Unavailable
from celeryflow.store import sqlite
from celeryflow.store.failures import describe_error, is_transient
from celeryflow.store.server import ATTEMPT_SESSION_PREFIX
lazy from celeryflow.store.postgres import connect
lazy from celeryflow.store.resetting import ResettingConnection

_MIGRATION_LOCK = sa.text("SELECT pg_advisory_xact_lock(hashtext('celeryflow'), hashtext('migrations'))")
_SET_TRANSACTION_NAME = sa.text("SELECT set_config('application_name', :name, true)")

_IN_FAILED_TRANSACTION, _INVALID_CURSOR_NAME = "25P02", "34000"
_READ_ONLY_TRANSACTION = "25006"
_REFUSAL = (
    "ctx.connection refuses commit and rollback: it commits together with the success of the node. "
    "Return to commit, raise to roll back, or use begin_nested() for a part."
)
# A held cursor is run at commit, and this one fails: so does a COMMIT sent past SQLAlchemy, until it is closed.
_GUARD = f"""SET TRANSACTION READ WRITE; SET LOCAL application_name = '{{name}}';
    DECLARE celeryflow_guard NO SCROLL CURSOR WITH HOLD FOR
    SELECT CAST('{_REFUSAL}' || left(CAST(random() AS text), 0) AS int)"""
# Deferred triggers run now, while the node's own settings still apply.
_UNGUARD = "CLOSE celeryflow_guard; SET CONSTRAINTS ALL IMMEDIATE"
# From here on the run is locked, which a frozen process must not keep.
_COMPLETION_SETTINGS = "SET LOCAL application_name = '{name}'; SET LOCAL idle_in_transaction_session_timeout = '15s'"


def make_engine(url: str, sqlite_path: str | None) -> sa.Engine:
    pool: dict[str, Any] = {"poolclass": sa.QueuePool, "max_overflow": -1, "pool_pre_ping": True}
    if sqlite_path is None:
        engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: connect(url, ResettingConnection),
            isolation_level="READ COMMITTED",
            **pool,
        )
    else:
        engine = sa.create_engine("sqlite://", creator=lambda: sqlite.connect(sqlite_path), **pool)
        sa.event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA foreign_keys = ON"))
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    sa.event.listen(engine, "handle_error", _explain_denial)
    sa.event.listen(engine, "commit", _refuse_while_guarded)
    return engine


def migrate(engine: sa.Engine, version_table: str) -> None:
    if engine.name == "sqlite":
        _use_write_ahead_log(engine)
    with _as_outage(engine, sa.exc.OperationalError, "The tables could not be upgraded"), engine.begin() as connection:
        if engine.name != "sqlite":
            driver = cast(Any, connection.connection.driver_connection)
            connection.execute(_SET_TRANSACTION_NAME, {"name": driver.transaction_name})
            connection.execute(_MIGRATION_LOCK)
        config = Config(attributes={"connection": connection, "version_table": version_table})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise SchemaMismatch(f"The tables are from a newer celeryflow ({error}). Install it here too.") from None


@contextmanager
def _as_outage(engine: sa.Engine, errors: type[sa.exc.DBAPIError], what: str) -> Iterator[None]:
    """SQLAlchemy wraps most of the driver's errors, but not all of those that come while it prepares a connection."""
    try:
        yield
    except (errors, engine.dialect.loaded_dbapi.OperationalError) as error:
        raise Unavailable(f"{what}: {describe_error(error)}. Check the database, then try again.") from None


def _use_write_ahead_log(engine: sa.Engine) -> None:
    # SQLite's busy timeout does not cover this change, and several processes may make a new file at once.
    connection = engine.raw_connection()
    try:
        for _ in range(300):
            try:
                connection.cursor().execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError:
                time.sleep(0.1)
        raise Unavailable("The SQLite database is locked. End the transaction that holds it, then try again.")
    finally:
        connection.close()


class NodeConnection(sa.Connection):
    """A connection whose transaction only the node's end can finish, whichever layer is asked to."""

    is_guarded = False

    def __init__(self, engine: sa.Engine, token: str | None = None) -> None:
        with _as_outage(engine, sa.exc.DBAPIError, "ctx.connection could not begin"):
            super().__init__(engine)
            try:
                self._begin_guarded(token)
            except BaseException:
                super().close()
                raise
        self.is_guarded = True

    def _begin_guarded(self, token: str | None) -> None:
        self.execution_options(postgresql_readonly=True)  # should this transaction end, no other can write
        self._whole = self.begin()
        self.driver = cast(Any, self.connection.driver_connection)
        if self.dialect.name == "sqlite":
            self.driver.set_authorizer(_deny_ending)
        else:
            self.driver.transaction_name = f"{ATTEMPT_SESSION_PREFIX}{token}"
            self.exec_driver_sql(_GUARD.format(name=self.driver.transaction_name))

    @property
    def broken(self) -> bool:
        return self.invalidated or bool(getattr(self.driver, "broken", False))

    def is_lost(self, error: BaseException) -> bool:
        """Whether the error is the database's fault rather than the node's."""
        cause = getattr(error, "orig", error)
        is_operational = isinstance(cause, (self.dialect.loaded_dbapi.OperationalError, Unavailable))
        return self.broken or (is_operational and is_transient(getattr(cause, "sqlstate", None)))

    def commit(self) -> NoReturn:
        raise InvalidState(_REFUSAL)

    def rollback(self) -> NoReturn:
        raise InvalidState(_REFUSAL)

    def close(self) -> None:
        """`with ctx.connection as connection:` must not end the transaction."""

    def seal(self) -> None:
        """The node has returned. Check that its transaction is still whole, and let it be committed."""
        whole = self._whole.is_active
        if whole and self.dialect.name == "sqlite":
            whole = self.driver.in_transaction
            self._allow_ending()
            self.driver.text_factory = str
            self.driver.execute("PRAGMA query_only = OFF")
        elif whole:
            try:
                settings = _COMPLETION_SETTINGS.format(name=self.driver.transaction_name)
                self.driver.reset_settings(before=_UNGUARD, after=settings)
            except self.dialect.loaded_dbapi.Error as error:
                if self.broken or error.sqlstate not in (_IN_FAILED_TRANSACTION, _INVALID_CURSOR_NAME):
                    raise
                whole = False
        if not whole:
            raise InvalidState(
                "The transaction of ctx.connection was ended or spoilt inside the node, so nothing was written. "
                "Let a database error pass, or catch it around `with ctx.connection.begin_nested():`."
            )
        self.is_guarded = False

    def finish(self, *, commit: bool) -> None:
        """End the transaction and the session's state."""
        is_reset = False
        try:
            if commit:
                self._whole.commit()
                is_reset = True
        finally:
            # SQLite has no command to reset a session, and leaves the transaction open after a failed commit.
            if not (is_reset or self._roll_back()) or self.dialect.name == "sqlite":
                self.invalidate()
            super().close()
            del self._whole  # it refers back to this connection

    def _roll_back(self) -> bool:
        """Return whether the transaction was still open, in which case rolling it back has reset the session."""
        try:
            self._allow_ending()
            was_open = self.dialect.name == "sqlite" or self.driver.info.transaction_status.name != "IDLE"
            self.driver.rollback()
        except self.dialect.loaded_dbapi.Error:  # the server has rolled it back
            return False
        return was_open

    def _allow_ending(self) -> None:
        if self.dialect.name == "sqlite":
            self.driver.set_authorizer(None)


def _refuse_while_guarded(connection: sa.Connection) -> None:
    if isinstance(connection, NodeConnection) and connection.is_guarded:
        raise InvalidState(_REFUSAL)


def _explain_denial(context: sa.engine.ExceptionContext) -> None:
    error = context.original_exception
    code = getattr(error, "sqlite_errorcode", None) or getattr(error, "sqlstate", None)
    if isinstance(context.connection, NodeConnection) and code in (sqlite3.SQLITE_AUTH, _READ_ONLY_TRANSACTION):
        raise InvalidState(_REFUSAL)


def _deny_ending(action: int, *_: object) -> int:
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_TRANSACTION else sqlite3.SQLITE_OK
