"""Each search must read a number of rows that depends on its matches or its page, and not on the size of the table."""

import sqlite3
from contextlib import closing

import pytest

from celeryflow.domain.search import BulkAction, RunFilter, RunPosition
from celeryflow.store.compiler import compile_query
from celeryflow.store.database import Database
from celeryflow.store.search import SearchQueries

RUN_COUNT = 20_000
# Every 200th run has failed, and the 50 oldest are stale. Run n ended at the time n + 1.
INSERT_RUNS = t"""WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {RUN_COUNT})
    INSERT INTO celeryflow_runs
        (id, flow, key, definition, sort_time, partition_suffix, created_at, ended_at, stale, state, error)
    SELECT n, 'orders', 'order-' || n, '', n, '', n, n + 1, n <= 50,
        CASE WHEN n % 200 = 0 THEN 'failed' ELSE 'succeeded' END, CASE WHEN n % 200 = 0 THEN 'TimeoutError' END
    FROM numbers"""
SELECTIVE_FILTERS = [
    ({"key_prefix": "order-123"}, "runs_key"),
    ({"key_prefix": "order-123", "state": "succeeded"}, "runs_key"),
    ({"key_prefix": "order-123", "ended_after": 5.0, "max_sort_time": 1e9}, "runs_key"),
    ({"state": "failed"}, "runs_unsucceeded"),
    ({"state": "failed", "key_prefix": "order-", "ended_after": 5.0}, "runs_unsucceeded"),
    ({"state": "waiting"}, "runs_unsucceeded"),
    ({"state": "stale"}, "runs_stale"),
    ({"error_substring": "Timeout"}, "runs_unsucceeded"),
    ({"ended_after": 100.0, "ended_before": 200.0}, "runs_ended"),
    ({"ended_before": 200.0, "state": "succeeded"}, "runs_ended"),
    ({"run_ids": (200, 400), "state": "failed"}, "runs_pkey"),
]


class QueryRecorder:
    """An executor that returns each query instead of running it."""

    def add(self, query, make_row, *, writes):
        return query


QUERIES = SearchQueries(QueryRecorder())


def list_queries(conditions):
    run_filter = RunFilter(("orders",), **conditions)
    return [
        QUERIES.count("orders", run_filter),
        QUERIES.list_positions("orders", run_filter, None, 20),
        QUERIES.list_positions("orders", run_filter, RunPosition(15_000.0, 15_000), 20),
        QUERIES.scan_newest("orders", run_filter, RunPosition(15_000.0, 15_000), 20, 400),
        *(QUERIES.list_applicable("orders", run_filter, action) for action in BulkAction),
    ]


@pytest.fixture(scope="module")
def postgres_database(postgres):
    url = postgres.create_database()
    with closing(Database(url)) as database:
        database.add(INSERT_RUNS, tuple, writes=True)
        database.add(t"ANALYZE", tuple, writes=True)
        yield database
    postgres.drop_database(url)


def count_rows_read(database, query):
    """Return the entries that PostgreSQL reads from each index of the runs, with the query's generic plan."""
    select_counts = t"""SELECT relname, pg_stat_get_xact_tuples_returned(oid) FROM pg_class
        WHERE starts_with(relname, 'celeryflow_runs') AND relkind IN ('r', 'i')"""
    with database.transaction(writes=False) as tx:
        before = dict(tx.add(select_counts, lambda *row: row).rows)
        tx.add(query, lambda *row: row)
        return {name: count - before[name] for name, count in tx.add(select_counts, lambda *row: row)}


@pytest.mark.parametrize(("conditions", "index"), SELECTIVE_FILTERS, ids=str)
def test_selective_search_reads_few_rows_on_postgres(postgres_database, conditions, index):
    counts = [count_rows_read(postgres_database, query) for query in list_queries(conditions)]

    assert max(sum(each.values()) for each in counts) < 500, counts
    assert {name for name, count in counts[0].items() if count} <= {f"celeryflow_{index}"}


def test_unselective_search_reads_only_its_page(postgres_database):
    run_filter = RunFilter(("orders",), key_prefix="order-")
    first_page = QUERIES.scan_newest("orders", run_filter, None, 20, 400)

    assert sum(count_rows_read(postgres_database, QUERIES.count("orders", run_filter)).values()) >= RUN_COUNT
    assert sum(count_rows_read(postgres_database, first_page).values()) < 50


@pytest.mark.parametrize(("conditions", "index"), SELECTIVE_FILTERS, ids=str)
def test_selective_search_uses_index_on_sqlite(tmp_path, conditions, index):
    with closing(Database(f"sqlite:///{tmp_path}/flows.db")) as database:
        database.upgrade()
    with closing(sqlite3.connect(database.path)) as connection:
        for query in list_queries(conditions)[:3]:
            segments, params = compile_query(query, is_sqlite=True)
            plan = str(connection.execute(f"EXPLAIN QUERY PLAN {'?'.join(segments)}", params).fetchall())
            assert ("INTEGER PRIMARY KEY" if index == "runs_pkey" else f"celeryflow_{index} ") in plan
