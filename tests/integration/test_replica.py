from tests.harness import Postgres, Replica
from tests.harness.postgres import run_sql


def test_each_promotion_loses_only_the_commits_after_replication_was_paused():
    with Postgres() as primary:
        run_sql(primary.url, "CREATE TABLE numbers (value integer)")
        for value in (1, 2):
            with Replica(primary) as replica:
                run_sql(primary.url, "INSERT INTO numbers VALUES (%s)", value)
                replica.pause_replication()
                run_sql(primary.url, "INSERT INTO numbers VALUES (%s)", -value)
                replica.promote()

        assert run_sql(primary.url, "SELECT value FROM numbers ORDER BY value") == [(1,), (2,)]
