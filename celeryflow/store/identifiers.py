"""SQL for identifiers that stay unique when a failover or a restore loses commits, and sequences go back."""

from string.templatelib import Template

from celeryflow.store.compiler import Fragment, by_dialect

# A promotion or a restart changes the start time. Crash recovery resets the statistics.
POSTGRES_SERVER_EPOCH = """CAST(1000 * (date_part('epoch', pg_postmaster_start_time())
    + coalesce(date_part('epoch', pg_stat_get_bgwriter_stat_reset_time()), 0)) AS bigint)"""
# It changes whenever commits may have been lost. A write that is valid only if an earlier transaction has survived
# requires the value that was read before that transaction.
SERVER_EPOCH = by_dialect(
    postgres=Template(POSTGRES_SERVER_EPOCH),
    sqlite=t"(SELECT schema_version FROM pragma_schema_version)",  # a restore increments it
)
# 4,096 times the milliseconds since 2026. It stays below 2**53, and so exact in JSON, until 2095.
CLOCK_ID = by_dialect(
    postgres=t"(4096 * CAST(1000 * (date_part('epoch', clock_timestamp()) - 1767225600) AS bigint))",
    sqlite=t"(4096 * CAST(86400000 * (julianday('now') - julianday(1767225600, 'unixepoch')) AS bigint))",
)


def generate_ids(table: str) -> Fragment:
    """Add the table's sequence to CLOCK_ID, so that ids increase, and recur only if the clock goes back."""
    last_id = Template(
        f"coalesce((SELECT seq FROM sqlite_sequence WHERE name = '{table}'), (SELECT max(id) FROM {table}), 0)"
    )
    return by_dialect(
        postgres=t"({CLOCK_ID} + " + Template(f"nextval('{table}_id_seq'))"),
        sqlite=t"(row_number() OVER () + max({CLOCK_ID}, {last_id}))",
    )
