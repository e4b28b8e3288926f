"""What a node or a caller sets in a database session affects neither later nodes nor celeryflow's statements."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from celeryflow.store.alchemy import NodeConnection
from celeryflow.store.database import Database
from celeryflow.testing import simulate
from tests.harness import PgBouncer
from tests.harness.postgres import run_sql

POSTGRES_STATE = """SELECT current_setting('search_path'), current_user, current_setting('statement_timeout'),
    coalesce(current_setting('app.tenant', true), ''), to_regclass('pg_temp.scratch'),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
    (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels())"""
POSTGRES_CHANGES = """CREATE TEMP TABLE scratch (value integer); SELECT pg_advisory_lock(1); PREPARE one AS SELECT 1;
    LISTEN channel; SET app.tenant = 'a'; SET statement_timeout = '1min';
    SET search_path = other; SET ROLE pg_monitor"""


@pytest.mark.parametrize("commit", [True, False])
@pytest.mark.parametrize("is_pooled", [False, True])
def test_postgres_session_is_reset_when_the_attempt_ends(postgres, database_url, is_pooled, commit):
    with (
        PgBouncer(postgres, pool_size=1) as pooler,
        closing(Database(pooler.route(database_url) if is_pooled else database_url)) as database,
    ):
        states = []
        for _ in range(2):
            connection = NodeConnection(database.sqlalchemy, "token")
            states.append(connection.exec_driver_sql(POSTGRES_STATE).one())
            connection.exec_driver_sql(POSTGRES_CHANGES)
            if commit:
                connection.seal()
            connection.finish(commit=commit)

    assert states[1] == states[0]


@pytest.mark.parametrize(
    "statement",
    ["SET search_path = other", "SET LOCAL search_path = other", "SET ROLE pg_monitor", "SET LOCAL ROLE pg_monitor"],
)
def test_node_settings_affect_neither_a_start_nor_the_completion(flows, database_url, statement):
    parent, child = flows.flow("parent"), flows.flow("child")
    child.node(lambda: 1, name="work")

    @parent.node(transactional=True)
    def work(ctx):
        read_settings = sa.text("SELECT current_setting('search_path'), current_user")
        ctx.connection.exec_driver_sql(statement)
        settings = ctx.connection.execute(read_settings).one()
        child.start(key="started", connection=ctx.connection)
        return settings == ctx.connection.execute(read_settings).one()

    with simulate(flows, database=database_url):
        run = parent.start().wait()

        assert (run.error, run.result()) == (None, True)
        assert child.get("started").wait().result() == 1


def test_deferred_trigger_sees_the_settings_of_the_node(flows, database_url):
    run_sql(
        database_url,
        """CREATE TABLE orders (id integer); CREATE TABLE audit (tenant text);
        CREATE FUNCTION audit_order() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO audit VALUES (current_setting(''app.tenant'')); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON orders INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION audit_order()""",
    )
    flow = flows.flow("order")

    @flow.node(transactional=True)
    def insert(ctx):
        ctx.connection.exec_driver_sql("SET LOCAL app.tenant = 'a'; INSERT INTO orders VALUES (1)")

    with simulate(flows, database=database_url):
        assert flow.start().wait().state == "succeeded"

    assert run_sql(database_url, "SELECT tenant FROM audit") == [("a",)]


def test_start_keeps_the_session_settings_of_a_callers_connection(flows, database_url):
    flow = flows.flow("child")
    flow.node(lambda: 1, name="work")
    engine = sa.create_engine(database_url, poolclass=sa.NullPool)

    with simulate(flows, database=database_url), engine.connect() as connection:
        connection.exec_driver_sql("SET search_path = other; SET ROLE pg_monitor")
        run = flow.start(connection=connection)
        connection.commit()

        settings = connection.exec_driver_sql("SELECT current_setting('search_path'), current_user").one()
        assert settings == ("other", "pg_monitor")
        assert run.wait().result() == 1


def test_sqlite_session_is_reset_when_the_attempt_ends(flows):
    flow = flows.flow("scratch")

    @flow.node(transactional=True)
    def work(ctx):
        ctx.connection.exec_driver_sql("CREATE TEMP TABLE scratch (value integer)")
        ctx.connection.exec_driver_sql("PRAGMA query_only = ON")

    with simulate(flows):
        assert [flow.start().wait().state for _ in range(2)] == ["succeeded"] * 2
