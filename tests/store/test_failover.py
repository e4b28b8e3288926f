"""A lagging replica is promoted: the latest commits are lost, and sequences go back."""

from contextlib import closing

import pytest

from celeryflow.engine.core.engine import retry_while_unavailable
from celeryflow.engine.execution import invoke
from celeryflow.engine.maintenance import scheduler
from celeryflow.store.database import Database
from celeryflow.store.outbox import NewOutboxEntry
from celeryflow.store.statement import as_tuple
from celeryflow.testing import simulate
from tests.harness import Postgres, Replica, wait_until
from tests.harness.postgres import run_sql
from tests.helpers import assert_succeeded, with_short_timeouts
from tests.simulation.snapshots import Snapshot

SOURCE = """
    from celery.signals import task_postrun

    flow = flows.flow("echo")

    @flow.node
    def echo(ctx):
        record("executed", ctx.key)
        block_until_released(ctx.key)
        return ctx.key

    @task_postrun.connect
    def record_return(task, **_):
        record("returned", task.name)
"""


@pytest.fixture
def primary():
    with Postgres() as server:
        yield server


@pytest.fixture
def database(any_database):
    any_database.add(t"CREATE TABLE ledger (number integer)", as_tuple, writes=True)
    return any_database


def test_result_of_a_lost_run_is_not_committed_into_a_new_run(deploy, primary):
    deployment = deploy(with_short_timeouts(SOURCE), database_url=primary.url)
    deployment.start_worker(concurrency=2)
    flow = deployment.module.flow
    deployment.release("first")
    assert_succeeded(flow.start(key="first"))
    with Replica(primary) as replica:
        replica.pause_replication()
        flow.start(key="lost")
        deployment.wait_until_blocked("lost")
        replica.promote()

    run = retry_while_unavailable(lambda: flow.start(key="new"), 10)
    deployment.wait_until_blocked("new")
    deployment.release("lost")
    wait_until(lambda: len(deployment.get_records("returned", "echo.echo")) == 2)
    deployment.release("new")

    assert assert_succeeded(run).result() == "new"
    orphan_query = "SELECT 1 FROM celeryflow_history WHERE run_id NOT IN (SELECT id FROM celeryflow_runs)"
    assert run_sql(primary.url, orphan_query) == []


def test_ids_and_versions_are_not_issued_again_after_a_promotion(primary):
    def issue_identifiers():
        with database.transaction() as transaction:
            transaction.system.bump_config_version()
            entry = transaction.outbox.add([NewOutboxEntry(0, "flow", "wake", "", 0)]).one
            return entry.id, transaction.system.get_config_version().one, transaction.server.get_epoch().one

    with closing(Database(primary.url)) as database:
        database.upgrade()
        with Replica(primary) as replica:
            replica.pause_replication()
            lost_id, lost_version, old_epoch = issue_identifiers()
            replica.promote()
        new_id, new_version, new_epoch = retry_while_unavailable(issue_identifiers, 10)

    assert lost_id < new_id < 2**53
    assert lost_version < new_version < 2**53
    assert new_epoch != old_epoch


def test_split_whose_chunk_was_lost_is_repeated(flows, database, monkeypatch):
    monkeypatch.setattr(invoke, "_CHUNK_SHARD_COUNT", 2)
    flow = flows.flow("double")

    @flow.split
    def numbers(ctx):
        snapshot = Snapshot(database)
        yield from (0, 1)
        if ctx.attempt == 1:
            snapshot.restore()
        yield from (2, 3, 4)

    numbers.shard(lambda item: item * 2)

    with simulate(flows, database=database.url) as simulation:
        run = flow.start()
        simulation.advance("5s")

        assert run.wait().result() == [0, 2, 4, 6, 8]


def test_start_stores_a_lost_definition_again(flows, database):
    flow = flows.flow("single")
    flow.node(lambda: 1, name="work")
    stored_names = t"SELECT flow FROM celeryflow_definitions UNION ALL SELECT name FROM celeryflow_flows"

    with simulate(flows, database=database.url):
        flow.start().wait()
        for table in (t"celeryflow_definitions", t"celeryflow_flows"):
            database.add(t"DELETE FROM {table}", as_tuple, writes=True)
        flow.start()

        assert database.add(stored_names, as_tuple).rows == [("single",), ("single",)]


def test_schedule_cursor_does_not_pass_runs_that_were_lost(flows, database, monkeypatch):
    flow = flows.flow("daily", period="day", schedule="0 1 * * *", covers="current")
    flow.node(lambda: 1, name="work")
    create = scheduler.create_runs

    def create_and_lose(*args, **kwargs):
        monkeypatch.setattr(scheduler, "create_runs", create)
        snapshot = Snapshot(database)
        create(*args, **kwargs)
        snapshot.restore()

    with simulate(flows, database=database.url, now="2027-01-01T12:00Z") as simulation:
        monkeypatch.setattr(scheduler, "create_runs", create_and_lose)
        simulation.advance("2d")

        assert scheduler.create_runs is create
        assert len(flow.runs()) == 2
