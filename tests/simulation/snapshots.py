"""Rolls the database back, as the promotion of a lagging replica does. Sequences go back too."""

import time

import sqlalchemy as sa

from celeryflow.store import tables

_TABLE_NAMES = [*tables.metadata.tables, "ledger"]
_READ_SEQUENCES = "SELECT sequencename, last_value FROM pg_sequences"
_RESTORE_SEQUENCE = sa.text("SELECT setval(CAST(:name AS regclass), :value, :is_called)")
_FAILOVER_SECONDS = 0.002  # real time, so that the clock-based ids advance


class Snapshot:
    def __init__(self, database):
        self._database = database
        names = [*_TABLE_NAMES, "sqlite_sequence"] if database.is_sqlite else _TABLE_NAMES
        with database.sqlalchemy.connect() as connection:
            self._rows = {name: connection.exec_driver_sql(f"SELECT * FROM {name}").mappings().all() for name in names}
            self._sequences = [] if database.is_sqlite else connection.exec_driver_sql(_READ_SEQUENCES).all()

    def restore(self):
        with self._database.sqlalchemy.begin() as connection:
            for name, rows in self._rows.items():
                connection.exec_driver_sql(f"DELETE FROM {name}")
                if rows:
                    connection.execute(sa.table(name, *map(sa.column, rows[0])).insert(), rows)
            for name, value in self._sequences:
                connection.execute(_RESTORE_SEQUENCE, {"name": name, "value": value or 1, "is_called": bool(value)})
            # What SQLite's backup API and PostgreSQL's recovery also do.
            if self._database.is_sqlite:
                version = connection.exec_driver_sql("PRAGMA schema_version").scalar()
                connection.exec_driver_sql(f"PRAGMA schema_version = {version + 1}")
            else:
                connection.exec_driver_sql("SELECT pg_stat_reset_shared('bgwriter')")
        time.sleep(_FAILOVER_SECONDS)
