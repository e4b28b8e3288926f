"""Outages and rejected statements: which are retried, and what they cost the node."""

import time

import psycopg
import pytest

from celeryflow.testing import simulate
from tests.harness import DisconnectProxy, wait_until
from tests.harness.postgres import run_sql
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded, list_attempt_outcomes, with_short_timeouts

pytestmark = pytest.mark.slow

TIME_LIMITED_SOURCE = """
    plain, sharded = (flows.flow(name, time_limit="2s") for name in ("plain", "sharded"))

    @plain.node(name="work")
    def node():
        block_until_released("plain")
        return 1

    @sharded.split(name="work")
    def items():
        return [1]

    @items.shard
    def shard(item):
        block_until_released("sharded")
        return item
"""
SLEEP_FUNCTION = (
    "CREATE FUNCTION sleep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(5); RETURN NEW; END'"
)


@pytest.fixture
def role_url(database_url):
    """The URL of a role that is no superuser, since connection limits do not apply to those."""
    name = database_url.rpartition("/")[2]
    run_sql(database_url, f"CREATE ROLE {name} LOGIN; GRANT ALL ON SCHEMA public TO {name}")
    return database_url.replace("postgres@", f"{name}@")


@pytest.mark.parametrize("is_sharded", [False, True])
def test_connection_limit_backs_off_and_uses_no_attempts(flows, database_url, role_url, is_sharded):
    role, flow = database_url.rpartition("/")[2], flows.flow("post")

    def post(ctx):
        return ctx.connection.exec_driver_sql("SELECT 1").scalar()

    if is_sharded:
        flow.split(lambda: [0], name="post", transactional=True).shard(lambda item, ctx: post(ctx))
    else:
        flow.node(post, transactional=True)

    with simulate(flows, database=role_url) as simulation:
        run = flow.start()
        run_sql(database_url, f"ALTER ROLE {role} CONNECTION LIMIT 1")
        simulation.advance("60s")
        lost_attempts = [entry for entry in run.history() if entry.what == "lost"]
        run_sql(database_url, f"ALTER ROLE {role} CONNECTION LIMIT -1")
        simulation.advance("20s")

        assert run.wait().result() == ([1] if is_sharded else 1)
        assert 5 < len(lost_attempts) < 15
        assert all("too many connections" in entry.detail for entry in lost_attempts)


def test_node_that_always_terminates_its_connection_fails_with_driver_error(flows, database_url):
    flow = flows.flow("terminate")

    @flow.node(transactional=True)
    def work(ctx):
        ctx.connection.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")

    with simulate(flows, database=database_url) as simulation:
        run = flow.start()
        simulation.advance("10s")

        assert list_attempt_outcomes(run) == ["lost"] * 4
        assert "terminating connection" in run.error


@pytest.mark.parametrize("failure", ["crash", "frozen connections"])
def test_time_limit_excludes_the_wait_to_record_the_result(deploy, postgres, database_url, failure):
    with DisconnectProxy(postgres) as proxy:
        deployment = deploy(TIME_LIMITED_SOURCE, database_url=proxy.route(database_url))
        deployment.start_worker(concurrency=2)
        runs = [deployment.module.plain.start(), deployment.module.sharded.start()]
        for run in runs:
            deployment.wait_until_blocked(run.flow)

        if failure == "crash":
            postgres.crash()
        else:
            proxy.freeze_connections()
        for run in runs:
            deployment.release(run.flow)
        if failure == "crash":
            time.sleep(7.5)  # longer than time_limit plus the grace periods before a kill
            postgres.start()

        assert [assert_succeeded(run).result() for run in runs] == [1, [1]]
        assert [list_attempt_outcomes(run) for run in runs] == [["succeeded"], ["split", "succeeded"]]


@pytest.mark.parametrize(
    "trigger",
    [
        "INSERT ON celeryflow_shards FOR EACH ROW",
        "UPDATE ON celeryflow_shards FOR EACH ROW WHEN (NEW.state = 'succeeded')",
        "UPDATE ON celeryflow_steps FOR EACH ROW WHEN (NEW.result IS NOT NULL)",
    ],
)
def test_statement_timeout_fails_the_node_with_a_clear_error(flows, database_url, trigger):
    flow = flows.flow("total")
    numbers = flow.split(lambda: [1], name="numbers")
    numbers.shard(lambda item: item)
    numbers.merge(lambda results: sum(results))

    with simulate(flows, database=f"{database_url}?options=-cstatement_timeout%3D400") as simulation:
        run = flow.start()
        run_sql(database_url, f"{SLEEP_FUNCTION}; CREATE TRIGGER sleep BEFORE {trigger} EXECUTE FUNCTION sleep()")
        simulation.advance("5s")

        assert run.wait().state == "failed"
        assert "Increase statement_timeout" in run.error


def test_statement_timeout_while_the_run_is_locked_does_not_fail_the_node(deploy, database_url):
    source = """
        flow = flows.flow("single")

        @flow.node
        def work():
            block_until_released("work")
    """
    deployment = deploy(with_short_timeouts(source), database_url=f"{database_url}?options=-cstatement_timeout%3D300")
    deployment.start_worker()
    run = deployment.module.flow.start()
    deployment.wait_until_blocked("work")

    with psycopg.connect(database_url) as blocker:
        blocker.execute("SELECT 1 FROM celeryflow_runs FOR UPDATE")
        deployment.release("work")
        wait_until(lambda: run_sql(database_url, "SELECT 1 FROM pg_locks WHERE NOT granted"), TIMEOUT_SECONDS)
        time.sleep(3)  # ten timeouts

    assert list_attempt_outcomes(assert_succeeded(run)) == ["succeeded"]
