"""An asynchronous streaming replica of a private PostgreSQL cluster."""

import shutil

from tests.harness.postgres import Postgres, run_sql
from tests.harness.server import HOST
from tests.harness.waiting import wait_until


class Replica(Postgres):
    """Streams from the running `primary`. It can be promoted once: create another for the next failover."""

    def __init__(self, primary: Postgres) -> None:
        self._primary = primary
        super().__init__(settings=primary._settings)

    def create_data_directory(self, binary_directory, data_directory):
        source = [f"--host={HOST}", f"--port={self._primary.port}", "--username=postgres"]
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        command = [binary_directory / "pg_basebackup", *source, *options, f"--pgdata={data_directory}"]
        self._run_program(command)

    def wait_until_synchronized(self) -> None:
        """Wait until every transaction that the primary has committed so far is replayed here."""
        # A synchronous commit flushes the earlier asynchronous ones.
        run_sql(self._primary.url, "SELECT pg_logical_emit_message(true, 'replica', '')")
        [(position,)] = run_sql(self._primary.url, "SELECT pg_current_wal_flush_lsn()")
        wait_until(lambda: run_sql(self.url, "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", position)[0][0])

    def pause_replication(self) -> None:
        """Synchronize, then stop streaming: `promote()` loses whatever the primary commits after this returns."""
        self.wait_until_synchronized()
        run_sql(self.url, "ALTER SYSTEM SET primary_conninfo = ''")
        run_sql(self.url, "SELECT pg_reload_conf()")
        wait_until(lambda: not run_sql(self.url, "SELECT 1 FROM pg_stat_wal_receiver"))

    def promote(self) -> None:
        """Kill the primary, promote this replica, and serve its data on the primary's port.

        Afterwards the `primary` object controls the promoted server, and this object only needs closing.
        """
        self._primary.kill("SIGQUIT")
        run_sql(self.url, "SELECT pg_promote()")
        self.stop()
        shutil.rmtree(self._primary.directory / "data")
        (self.directory / "data").rename(self._primary.directory / "data")
        self._primary.start()
