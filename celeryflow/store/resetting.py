"""The PostgreSQL connection of transactional nodes and migrations, whose session state ends with each transaction."""

from psycopg import sql
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from celeryflow.store.connection import MonitoredConnection

_RESET_SETTINGS = "SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL"
# With `_RESET_SETTINGS`, the equivalent of DISCARD ALL, which cannot share a message with COMMIT.
_DISCARD_OBJECTS = """CLOSE ALL; DEALLOCATE ALL; UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES;
    SELECT pg_advisory_unlock_all()"""
# A pooler's connect_query makes these, and RESET ALL would undo them.
_SESSION_SETTINGS = """SELECT name, setting FROM pg_settings
    WHERE source = 'session' AND name !~ '^(application_name|transaction_)'"""


class ResettingConnection(MonitoredConnection):
    saturated_timeout_seconds = 3600.0  # aborting a node's long statement would repeat its work

    has_default_settings = False
    _reset_settings_sql = _RESET_SETTINGS

    def initialize_session(self) -> None:
        super().initialize_session()
        for name, value in self.execute(_SESSION_SETTINGS) if self.is_pooled else ():
            statement = sql.SQL("; SELECT set_config({}, {}, false)").format(name, value)
            self._reset_settings_sql += statement.as_string(self)

    def reset_settings(self, *, before: str, after: str) -> None:
        """Undo every SET of the open transaction, in one round trip with the statements `before` and `after`."""
        self.row_factory = tuple_row
        self.execute(f"{before}; {self._reset_settings_sql}; {after}")
        self.has_default_settings = True

    def commit(self) -> None:
        self._end_transaction("COMMIT")

    def rollback(self) -> None:
        self._end_transaction("ROLLBACK")

    def _end_transaction(self, command: str) -> None:
        self.row_factory, self.has_default_settings = tuple_row, False
        if self.pgconn.transaction_status != TransactionStatus.IDLE:
            # One message, so that a pooler cannot give the backend to another client before it is reset.
            self.execute(f"{command}; {self._reset_settings_sql}; {_DISCARD_OBJECTS}")
