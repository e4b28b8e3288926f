"""No query may scan a table that grows with the run history. Every query method is checked, on both databases."""

import re
import sqlite3
from contextlib import closing

import psycopg
import pytest

from celeryflow.store import postgres as postgres_store
from celeryflow.store import tables
from celeryflow.store.database import Database
from celeryflow.store.statement import as_tuple
from tests.store.query_samples import collect_statements

GROWING_TABLES = {
    f"celeryflow_{name}" for name in ("runs", "steps", "edges", "shards", "wait_conditions", "history", "logs")
}
INDEXES = {index.name: index for table in tables.metadata.tables.values() for index in table.indexes}
PARTIAL_INDEXES = {name for name, index in INDEXES.items() if index.dialect_options["postgresql"]["where"] is not None}
# These omit the rows of succeeded runs, so the cost of a full scan does not grow with the history.
BOUNDED_INDEXES = PARTIAL_INDEXES - {"celeryflow_wait_conditions_upstream", "celeryflow_runs_ended"}
LAST_ROW_QUERY = "reports.get_newest_run_id"  # its scan of the primary key stops after one row

RUN_COUNT = 3_000
MAX_ROWS_READ = 500
# They summarize all of a flow's periods, when a definition or calendar is deployed.
UNBOUNDED_QUERIES = {"deployments.list_definition_changes", "deployments.list_period_starts"}
# Until a table's first ANALYZE, PostgreSQL applies their list of keys as a filter on all the rows of one flow.
QUERIES_NEEDING_STATISTICS = {
    "inspection.find_existing_keys",
    "reports.get_runs",
    "runs.get_inputs_by_keys",
    "search.find_dependants",
}
# Three flows. One run in 100 has failed, and the last 60 are active, with queued, running and parked steps.
POPULATE = [
    t"""WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {RUN_COUNT})
    INSERT INTO celeryflow_runs (id, flow, key, definition, sort_time, partition_suffix, created_at, ended_at, state)
    SELECT n, substr('cab', n % 3 + 1, 1), 'key-' || n, 'a', n, '', n, CASE WHEN n <= {RUN_COUNT - 60} THEN n END,
        CASE WHEN n > {RUN_COUNT - 60} THEN 'active' WHEN n % 100 = 0 THEN 'failed' ELSE 'succeeded' END
    FROM numbers""",
    t"UPDATE celeryflow_runs SET has_started = TRUE",
    t"""INSERT INTO celeryflow_steps (run_id, node, lane, flow, sort_time, state, queue, worker, admission_key, sent_at)
    SELECT id, node, 0, flow, sort_time, CASE WHEN state = 'active' THEN active_state ELSE state END, 'a', 'a',
        CASE WHEN state = 'active' THEN 'aa' END, id
    FROM celeryflow_runs, (SELECT 'a' AS node, 'queued' AS active_state
        UNION ALL SELECT 'b', 'running' UNION ALL SELECT 'c', 'parked') AS nodes""",
    t"""INSERT INTO celeryflow_edges (run_id, source, target, state)
    SELECT run_id, node, 'c', 'satisfied' FROM celeryflow_steps WHERE node <> 'c'""",
    t"""INSERT INTO celeryflow_shards (run_id, node, number, site, state, item)
    SELECT run_id, node, 0, '', CASE state WHEN 'succeeded' THEN state ELSE 'pending' END, '0' FROM celeryflow_steps""",
    t"""INSERT INTO celeryflow_wait_conditions (id, run_id, node, kind, upstream_flow, upstream_key, is_met)
    SELECT id, id, '', 'need', 'a', 'key-' || (id - id % 3 - 2), state <> 'active' FROM celeryflow_runs""",
    t"""INSERT INTO celeryflow_history (run_id, flow, kind, what, at, node)
    SELECT run_id, flow, 'attempt', state, sort_time, node FROM celeryflow_steps""",
    t"""INSERT INTO celeryflow_logs (run_id, node, generation, attempt, text)
    SELECT run_id, node, 1, 1, 'line' FROM celeryflow_steps""",
]


class PostgresPlanner:
    def __init__(self, url):
        self.statements = collect_statements(is_sqlite=False)
        self._connection = postgres_store.connect(url)
        self._connection.autocommit = True
        self._connection.execute(postgres_store._format_settings("false"))

    def close(self):
        self._connection.close()

    def list_full_scans(self, segments, params):
        for node in self._explain("FORMAT JSON", segments, params):
            table, index = node.get("Relation Name"), node.get("Index Name")
            is_scan = "Scan" in node["Node Type"] and node["Node Type"] != "Tid Scan"
            if is_scan and table in GROWING_TABLES and index not in BOUNDED_INDEXES:
                columns = (INDEXES[index] if index in INDEXES else tables.metadata.tables[table].primary_key).columns
                if not re.search(rf"[(]{columns[0].name}\b", node.get("Index Cond", "")):
                    yield f"{table} by {index}"

    def has_statistics(self):
        return bool(self._connection.execute("SELECT 1 FROM pg_stats WHERE tablename = 'celeryflow_runs'").fetchone())

    def count_rows_read(self, segments, params):
        """Execute the statement, and roll it back."""
        return sum(
            (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
            for node in self._explain("ANALYZE, FORMAT JSON", segments, params)
            if node.get("Relation Name") in GROWING_TABLES and "Scan" in node["Node Type"]
        )

    def _explain(self, options, segments, params):
        """Return the nodes of the generic plan."""
        literals = ", ".join(psycopg.sql.quote(None if value is None else str(value)) for value in params)
        with self._connection.transaction(force_rollback=True):
            self._connection.execute(
                b"DEALLOCATE ALL; PREPARE sample AS " + postgres_store.number_placeholders(segments)
            )
            [(plans,)] = self._connection.execute(f"EXPLAIN ({options}) EXECUTE sample{literals and f'({literals})'}")
        nodes = [plan["Plan"] for plan in plans]
        for node in nodes:
            nodes += node.get("Plans", ())
        return nodes


class SqlitePlanner:
    def __init__(self, path):
        self.statements = collect_statements(is_sqlite=True)
        self._connection = sqlite3.connect(path)

    def close(self):
        self._connection.close()

    def list_full_scans(self, segments, params):
        text = "?".join(segments)
        table_by_alias = {alias: table for table, alias in re.findall(r"(celeryflow_\w+) (?:AS )?([a-z]\w*)", text)}
        for *_, detail in self._connection.execute(f"EXPLAIN QUERY PLAN {text}", params):
            words = detail.split()
            is_full_scan = words[0] == "SCAN" or "AUTOMATIC" in words or "ANY(" in detail
            is_growing = is_full_scan and table_by_alias.get(words[1], words[1]) in GROWING_TABLES
            if is_growing and words[-1] not in BOUNDED_INDEXES:
                yield detail


@pytest.fixture(scope="module")
def planner(request, tmp_path_factory):
    dialect, contents = request.param.split("-")
    server = request.getfixturevalue("postgres") if dialect == "postgresql" else None
    url = server.create_database() if server else f"sqlite:///{tmp_path_factory.mktemp('plans')}/flows.db"
    with closing(Database(url)) as database:
        database.upgrade()
        for statement in {"empty": [], "populated": POPULATE, "analyzed": [*POPULATE, t"ANALYZE"]}[contents]:
            database.add(statement, as_tuple, writes=True)
    with closing(PostgresPlanner(url) if server else SqlitePlanner(database.path)) as planner:
        yield planner
    if server:
        server.drop_database(url)


POPULATED_POSTGRES = ["postgresql-populated", "postgresql-analyzed"]
on_every_database = pytest.mark.parametrize(
    "planner", ["postgresql-empty", *POPULATED_POSTGRES, "sqlite-populated"], indirect=True
)
on_populated_postgres = pytest.mark.parametrize("planner", POPULATED_POSTGRES, indirect=True)


@on_every_database
def test_every_query_prepares_and_none_scans_a_growing_table(planner):
    problems = {}
    for name, statements in planner.statements.items():
        try:
            problems[name] = {scan for statement in statements for scan in planner.list_full_scans(*statement)}
        except (psycopg.Error, sqlite3.Error) as error:
            problems[name] = {repr(error)}

    assert sum(map(bool, planner.statements.values())) > 150
    assert {name: found for name, found in problems.items() if found and name != LAST_ROW_QUERY} == {}


@on_populated_postgres
def test_rows_read_do_not_grow_with_history(planner):
    exempt = UNBOUNDED_QUERIES if planner.has_statistics() else UNBOUNDED_QUERIES | QUERIES_NEEDING_STATISTICS
    row_counts = {
        name: max(planner.count_rows_read(*statement) for statement in statements)
        for name, statements in planner.statements.items()
    }

    expensive = {name: row_count for name, row_count in row_counts.items() if row_count > MAX_ROWS_READ}
    assert expensive.keys() <= exempt, expensive


@on_every_database
@pytest.mark.parametrize("column", ["error", "key"])
def test_query_without_usable_index_is_detected(planner, column):
    assert list(planner.list_full_scans([f"SELECT id FROM celeryflow_runs r WHERE {column} = ", ""], ["text"]))


@on_populated_postgres
def test_query_that_reads_all_runs_of_a_flow_is_detected(planner):
    segments = ["SELECT id FROM celeryflow_runs WHERE error = 'text' AND flow = ", ""]

    assert planner.count_rows_read(segments, ["a"]) > MAX_ROWS_READ
