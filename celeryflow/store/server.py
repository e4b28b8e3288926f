"""Queries on the database server itself, and on the sessions that transactional attempts hold open."""

from collections.abc import Collection
from typing import NamedTuple

from celeryflow.store.compiler import by_dialect, one_of
from celeryflow.store.identifiers import SERVER_EPOCH
from celeryflow.store.statement import Queries, Statement

# With the attempt's token, this is the session's application_name for the duration of the transaction.
ATTEMPT_SESSION_PREFIX = "celeryflow attempt "


class Durability(NamedTuple):
    is_replica: bool
    fsync: str
    synchronous_commit: str


class ServerQueries(Queries):
    def get_epoch(self) -> Statement[int]:
        return self._select(int, t"SELECT {SERVER_EPOCH}")

    def get_time(self) -> Statement[float]:
        postgres, sqlite = t"date_part('epoch', clock_timestamp())", t"(julianday('now') - 2440587.5) * 86400"
        return self._select(float, t"SELECT {by_dialect(postgres=postgres, sqlite=sqlite)}")

    def get_durability(self) -> Statement[Durability]:
        postgres = t"pg_is_in_recovery(), current_setting('fsync'), current_setting('synchronous_commit')"
        return self._select(Durability, t"SELECT {by_dialect(postgres=postgres, sqlite=t"FALSE, 'on', 'on'")}")

    def shorten_lock_timeout(self) -> None:
        self._execute_on_postgres(t"SELECT set_config('lock_timeout', '250ms', true)")

    def terminate_attempt_sessions(self, tokens: Collection[str | None]) -> None:
        """A fenced attempt can never commit, but its row locks would block the attempt that replaces it."""
        if names := [f"{ATTEMPT_SESSION_PREFIX}{token}" for token in tokens]:
            # An assumed role may not signal the sessions of the login role.
            self._execute_on_postgres(t"""
                SELECT CASE WHEN set_config('role', 'none', true) = 'none' THEN pg_terminate_backend(pid) END
                FROM pg_stat_activity WHERE application_name {one_of(names)} AND usename = session_user""")
