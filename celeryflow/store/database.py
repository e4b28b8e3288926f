"""A database: its connection pool, its transactions, and its schema version."""

import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from string.templatelib import Template
from typing import Any, Protocol

lazy import sqlalchemy

from celeryflow.errors import ConfigurationError, InvalidInput, SchemaMismatch
from celeryflow.store import sqlite
from celeryflow.store.compiler import by_dialect
from celeryflow.store.external import ExternalSession, get_driver_connection
from celeryflow.store.statement import Statement, as_tuple
from celeryflow.store.transaction import Session, Store, Transaction
lazy from celeryflow.store.alchemy import make_engine, migrate
lazy from celeryflow.store.postgres import PostgresSession

REVISION = "0002"
VERSION_TABLE = "celeryflow_alembic_version"

_MAX_IDLE_CONNECTIONS = 16
_SELECT_REVISION = t"SELECT version_num FROM celeryflow_alembic_version"
_SELECT_SESSION_SETTINGS = t"""SELECT CAST(CAST(relnamespace AS regnamespace) AS text), current_user
    FROM pg_class WHERE oid = to_regclass('celeryflow_runs')"""
_SELECT_HAS_TABLES = t"""SELECT 1 {
    by_dialect(
        postgres=t"WHERE to_regclass({VERSION_TABLE}) IS NOT NULL",
        sqlite=t"FROM sqlite_master WHERE name = {VERSION_TABLE}",
    )
}"""


def check_revision(revision: str) -> None:
    if revision != REVISION:
        fix = "Run `celeryflow db upgrade`." if revision < REVISION else "Install the newer celeryflow here too."
        raise SchemaMismatch(f"The database's tables are version {revision}; this celeryflow uses {REVISION}. {fix}")


def _read_revision(tx: Transaction) -> str | None:
    return tx.add(_SELECT_REVISION, str).first if tx.add(_SELECT_HAS_TABLES, bool).first else None


class _PooledSession(Session, Protocol):
    def start(self, *, writes: bool, durable: bool) -> bool: ...

    def close(self) -> None: ...


class Database(Store):
    def __init__(self, url: str, *, is_temporary: bool = False) -> None:
        """Nothing connects until first use. With `is_temporary`, no commit waits for the disk."""
        self.url = re.sub(r"^(postgres(ql)?|(sqlite))(\+\w+)?:", lambda m: f"{m[3] or 'postgresql'}:", url)
        self.is_sqlite = self.url.startswith("sqlite:")
        self.path = self.url.removeprefix("sqlite:///")
        if not self.url.startswith(("postgresql://", "sqlite:///")) or self.path in ("", ":memory:"):
            scheme = re.match(r"[\w+]{1,20}:/", url)  # anything more may be a password
            raise ConfigurationError(
                "The database must be postgresql://user:password@host/name, or a file such as "
                f"sqlite:///flows.db; got {f'a URL that starts with {scheme[0][:-2]!r}' if scheme else 'no URL'}."
            )
        if self.is_sqlite:
            self.path = os.path.abspath(self.path)
        self._is_temporary = is_temporary
        self._is_schema_checked = False
        self._session_settings: dict[str, str] | None = None
        self._inherited: list[object] = []
        self._engine: sqlalchemy.Engine | None
        self._reset_connections()

    def transaction(self, *, writes: bool = True, durable: bool = True) -> Transaction:
        """Without `durable`, a crash of the server may undo the commit: use it only for work that would be repeated."""
        if not self._is_schema_checked:
            self._check_schema()
        return Transaction(self._open_session(writes, durable), is_sqlite=self.is_sqlite)

    def add[Row](self, query: Template, make_row: Callable[..., Row], *, writes: bool = False) -> Statement[Row]:
        with self.transaction(writes=writes) as tx:
            return tx.add(query, make_row)

    def get_identity(self) -> float:
        """Return a random number that distinguishes this database from any other, whatever its URL."""
        return self.system.get_value("identity").one

    @contextmanager
    def borrow(self, connection: object) -> Iterator[Any]:
        """Validate a caller's connection, and yield its driver connection for `join`. None yields None."""
        if connection is None:
            yield None
            return
        identity = self.get_identity()
        with get_driver_connection(connection) as driver:
            with self.join(driver) as tx:
                if _read_revision(tx) != REVISION or tx.system.get_value("identity").first != identity:
                    raise InvalidInput(
                        "connection= is on another database than celeryflow's, so the two cannot commit together. "
                        "Give CeleryFlow that database, or call this after your commit."
                    )
            with self.share_driver(lambda: driver):
                yield driver

    def join(self, driver: Any) -> Transaction:
        """Return a savepoint in the transaction of `driver`."""
        is_sqlite = isinstance(driver, sqlite3.Connection)
        if is_sqlite or self.is_sqlite or getattr(driver, "has_default_settings", False):
            return Transaction(ExternalSession(driver), is_sqlite=is_sqlite)
        if self._session_settings is None:
            [(schema, role)] = self.add(_SELECT_SESSION_SETTINGS, as_tuple)
            self._session_settings = {"search_path": f"{schema}, pg_temp", "role": role}
        return Transaction(ExternalSession(driver, self._session_settings), is_sqlite=False)

    @contextmanager
    def share_driver(self, get_driver: Callable[[], Any]) -> Iterator[None]:
        """While `get_driver` returns a connection, which holds SQLite's one write lock, this context uses only that."""
        token = self._get_shared_driver.set(get_driver)
        try:
            yield
        finally:
            self._get_shared_driver.reset(token)

    @property
    def sqlalchemy(self) -> sqlalchemy.Engine:
        """For migrations and ctx.connection."""
        self._reset_after_fork()
        if self._engine is None:
            self._engine = make_engine(self.url, self.path if self.is_sqlite else None)
        return self._engine

    def get_revision(self) -> str | None:
        with Transaction(self._open_session(writes=False, durable=True), is_sqlite=self.is_sqlite) as tx:
            return _read_revision(tx)

    def upgrade(self) -> None:
        migrate(self.sqlalchemy, VERSION_TABLE)
        self.sqlalchemy.dispose()

    def close(self) -> None:
        self._reset_after_fork()
        while self._idle:
            self._idle.pop().close()
        if self._engine is not None:
            self._engine.dispose()

    def _check_schema(self) -> None:
        revision = self.get_revision()
        # A SQLite file has no deployment step, and no other machine that may still run the previous release.
        if revision is None or (self.is_sqlite and "0001" <= revision < REVISION):
            self.upgrade()
        else:
            check_revision(revision)
        self._is_schema_checked = True

    def _open_session(self, writes: bool, durable: bool) -> Session:
        self._reset_after_fork()
        if self.is_sqlite and (get_driver := self._get_shared_driver.get(None)) and (driver := get_driver()):
            return ExternalSession(driver)
        while True:
            try:
                session = self._idle.pop()
            except IndexError:
                session = self._connect()
            if session.start(writes=writes, durable=durable):
                return session
            session.close()

    def _connect(self) -> _PooledSession:
        if self.is_sqlite:
            return sqlite.SqliteSession(
                self.path, self._release_to_pool, self._write_lock, is_temporary=self._is_temporary
            )
        return PostgresSession(self.url, self._release_to_pool)

    def _release_to_pool(self, session: _PooledSession) -> None:
        if len(self._idle) < _MAX_IDLE_CONNECTIONS:
            self._idle.append(session)
        else:
            session.close()

    def _reset_after_fork(self) -> None:
        if self._pid != os.getpid():
            # Kept from the garbage collector: closing them here would close them for the parent too.
            self._inherited += [self._idle, self._engine]
            self._reset_connections()

    def _reset_connections(self) -> None:
        self._pid: int = os.getpid()
        self._idle: list[_PooledSession] = []
        self._engine = None
        self._write_lock = threading.Lock()
        self._get_shared_driver: ContextVar[Callable[[], Any]] = ContextVar("celeryflow_shared_driver")
