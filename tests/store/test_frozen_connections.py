"""Open connections stop responding, as behind a hung pooler, while new ones work."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest
import sqlalchemy as sa

from celeryflow import Unavailable
from celeryflow.engine.core.engine import retry_while_unavailable
from celeryflow.store.alchemy import NodeConnection
from celeryflow.store.database import Database
from celeryflow.store.statement import as_tuple
from tests.harness import DisconnectProxy, wait_until
from tests.harness.postgres import run_sql
from tests.helpers import LEASE_SECONDS, assert_succeeded, with_short_timeouts

pytestmark = pytest.mark.slow

SELECT_ONE = t"SELECT 1"
SOURCE = """
    import sqlalchemy as sa

    flow = flows.flow("post")

    @flow.node(transactional=True)
    def post(ctx):
        ctx.connection.execute(sa.text("INSERT INTO ledger VALUES (:key)"), {"key": ctx.key})
        block_until_released("transactional")

    @flow.node
    def plain():
        block_until_released("plain")

    @flow.node(after=[post, plain])
    def sleep(ctx):
        ctx.sleep("0.1s")  # only the sweeper ends this
"""


@pytest.fixture
def proxy(postgres):
    with DisconnectProxy(postgres) as proxy:
        yield proxy


@pytest.fixture(params=["direct", "pgbouncer"])
def parametrized_proxy(request, postgres):
    with DisconnectProxy(postgres if request.param == "direct" else request.getfixturevalue("pgbouncer")) as proxy:
        yield proxy


def test_work_continues_within_a_lease_plus_ten_seconds(deploy, database_url, proxy, record_property):
    deployment = deploy(with_short_timeouts(SOURCE), database_url=proxy.route(database_url))
    run_sql(database_url, "CREATE TABLE ledger (key text PRIMARY KEY)")
    deployment.start_worker()
    run = deployment.module.flow.start(key="only")
    for name in ("transactional", "plain"):
        deployment.wait_until_blocked(name)

    proxy.freeze_connections()
    frozen_at = time.monotonic()
    for name in ("transactional", "plain"):
        deployment.release(name)
    assert_succeeded(run)

    record_property("seconds", time.monotonic() - frozen_at)
    assert time.monotonic() - frozen_at < LEASE_SECONDS + 10
    assert run_sql(database_url, "SELECT key FROM ledger") == [("only",)]


@pytest.mark.parametrize(
    ("target", "delay_seconds", "expected_error"),
    [("connections", 0, TimeoutError), ("connections", 2.7, TimeoutError), ("server", 0, Unavailable)],
)
def test_wait_returns_within_two_seconds_of_its_timeout(
    deploy, postgres, database_url, proxy, record_property, target, delay_seconds, expected_error
):
    run = deploy(SOURCE, database_url=proxy.route(database_url)).module.flow.start()
    timer = threading.Timer(delay_seconds, proxy.freeze_connections if target == "connections" else postgres.freeze)
    timer.start()
    if not delay_seconds:
        timer.join()

    started_at = time.monotonic()
    with pytest.raises(expected_error):
        run.wait(timeout=3)

    record_property("seconds", time.monotonic() - started_at)
    assert time.monotonic() - started_at < 5


def test_idle_connections_cost_one_timeout_together(database_url, proxy):
    with closing(Database(proxy.route(database_url))) as database:
        with ExitStack() as stack:
            for _ in range(8):
                stack.enter_context(database.transaction()).add(SELECT_ONE, as_tuple).flush()
        proxy.freeze_connections()

        with pytest.raises(Unavailable, match="did not respond"):
            database.add(SELECT_ONE, as_tuple)

        assert database.add(SELECT_ONE, as_tuple).rows == [(1,)]


def test_stalled_transaction_fails_and_releases_its_locks(database_url, parametrized_proxy):
    proxy = parametrized_proxy
    with closing(Database(proxy.route(database_url))) as database:
        connection = NodeConnection(database.sqlalchemy, "token")
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
        proxy.freeze_connections()

        with pytest.raises(sa.exc.OperationalError, match="did not respond"):
            connection.exec_driver_sql("SELECT 1")

        assert connection.broken
        wait_until(lambda: run_sql(database_url, "SELECT pg_try_advisory_lock(1)") == [(True,)])
        connection.finish(commit=False)


def test_migration_on_a_stalled_connection_fails_and_can_be_repeated(database_url, proxy):
    lock = "hashtext('celeryflow'), hashtext('migrations')"
    with closing(Database(proxy.route(database_url))) as database, ThreadPoolExecutor() as executor:
        with psycopg.connect(database_url) as blocker:
            blocker.execute(f"SELECT pg_advisory_xact_lock({lock})")
            upgrade = executor.submit(database.upgrade)
            wait_until(lambda: run_sql(database_url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            proxy.freeze_connections()

        assert isinstance(upgrade.exception(30), Unavailable)
        assert retry_while_unavailable(database.get_identity, 10)


def test_long_statements_and_lock_waits_are_not_aborted(database_url, parametrized_proxy):
    with closing(Database(parametrized_proxy.route(database_url))) as database, ThreadPoolExecutor() as pool:
        database.upgrade()
        connection = NodeConnection(database.sqlalchemy, "token")
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
        lock_wait = pool.submit(database.add, t"SELECT 7 FROM pg_advisory_xact_lock(1)", as_tuple)

        assert connection.exec_driver_sql("SELECT 5 FROM pg_sleep(4)").scalar() == 5
        connection.finish(commit=False)

        assert lock_wait.result(30).rows == [(7,)]
