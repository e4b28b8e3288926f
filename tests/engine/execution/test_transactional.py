from contextlib import suppress

import pytest
import sqlalchemy as sa
from sqlalchemy import orm

from celeryflow import Skip
from celeryflow.testing import simulate
from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded, list_attempt_outcomes, with_short_timeouts


class Base(orm.DeclarativeBase):
    pass


class Posting(Base):
    __tablename__ = "postings"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    cents: orm.Mapped[int] = orm.mapped_column(sa.CheckConstraint("cents <> 13"))


def post(ctx, cents):
    ctx.connection.execute(sa.insert(Posting).values(cents=cents))


@pytest.fixture
def list_postings(any_database, execute_sql):
    Base.metadata.create_all(any_database.sqlalchemy)
    return lambda: [cents for (cents,) in execute_sql("SELECT cents FROM postings ORDER BY cents")]


@pytest.fixture
def run_node(flows, any_database_url, list_postings):
    """A function that runs its argument as the only node of a flow, and returns the node's status."""

    def run(function, **options):
        flow = flows.flow("ledger")
        flow.node(name="work", **{"transactional": True, **options})(function)
        with simulate(flows, database=any_database_url) as sim:
            run = flow.start()
            sim.advance("1m")
            return run.nodes["work"]

    return run


def test_only_successful_attempt_commits(run_node, list_postings):
    def work(ctx):
        post(ctx, ctx.attempt)
        assert ctx.attempt == 3

    assert run_node(work, max_retries=2, retry_delay=1).state == "succeeded"
    assert list_postings() == [3]


def test_writes_before_wait_are_committed_once(run_node, list_postings):
    def work(ctx):
        post(ctx, 1)
        ctx.sleep("5s")
        post(ctx, 2)

    assert run_node(work).state == "succeeded"
    assert list_postings() == [1, 2]


def test_skipped_node_commits_nothing(run_node, list_postings):
    def work(ctx):
        post(ctx, 1)
        raise Skip

    assert run_node(work).state == "skipped"
    assert list_postings() == []


def test_node_with_unstorable_result_commits_nothing(run_node, list_postings):
    assert run_node(lambda ctx: post(ctx, 1) or object()).state == "failed"
    assert list_postings() == []


def test_ctx_connection_requires_transactional(run_node):
    assert "transactional=True" in run_node(lambda ctx: post(ctx, 1), transactional=False).error


def roll_back_a_session(connection):
    session = orm.Session(connection)
    session.execute(sa.select(1))
    session.rollback()


END_TRANSACTION_METHODS = {
    "commit": lambda connection: connection.commit(),
    "rollback": lambda connection: connection.rollback(),
    "the transaction's commit": lambda connection: connection.get_transaction().commit(),
    "the transaction's rollback": lambda connection: connection.get_transaction().rollback(),
    "a session's rollback": roll_back_a_session,
    "COMMIT as text": lambda connection: connection.exec_driver_sql("COMMIT"),
    "ROLLBACK as text": lambda connection: connection.exec_driver_sql("ROLLBACK"),
    "the driver's commit": lambda connection: connection.connection.commit(),
    "the driver's rollback": lambda connection: connection.connection.rollback(),
}


@pytest.mark.parametrize("method", END_TRANSACTION_METHODS)
def test_node_cannot_commit_or_roll_back(run_node, list_postings, method):
    def work(ctx):
        post(ctx, 1)
        END_TRANSACTION_METHODS[method](ctx.connection)
        post(ctx, 2)

    node = run_node(work)

    assert (node.state, node.attempts) == ("failed", 1)
    assert "ctx.connection" in node.error or node.error == "sqlite3.DatabaseError: not authorized"
    assert list_postings() == []


@pytest.mark.parametrize("method", ["COMMIT as text", "the driver's commit", "the transaction's commit"])
def test_suppressed_commit_error_never_leaves_partial_writes(run_node, list_postings, method):
    def work(ctx):
        for cents in (1, 2):
            post(ctx, cents)
            with suppress(Exception):
                END_TRANSACTION_METHODS[method](ctx.connection)

    assert (run_node(work).state, list_postings()) in [("succeeded", [1, 2]), ("failed", [])]


def test_orm_session_commits_only_with_node(run_node, list_postings):
    def work(ctx):
        with orm.Session(ctx.connection) as session:
            session.add(Posting(cents=ctx.attempt))
            session.commit()
        assert ctx.attempt == 2

    assert run_node(work, max_retries=1, retry_delay=1).state == "succeeded"
    assert list_postings() == [2]


def test_savepoint_rolls_back_only_its_writes(run_node, list_postings):
    def work(ctx):
        post(ctx, 1)
        with suppress(sa.exc.IntegrityError), ctx.connection.begin_nested():
            post(ctx, 2)
            post(ctx, 13)
        with ctx.connection as connection, connection.begin_nested():
            post(ctx, 3)

    assert run_node(work).state == "succeeded"
    assert list_postings() == [1, 3]


def test_deferred_constraint_violation_fails_node(run_node, execute_sql, list_postings):
    execute_sql("CREATE TABLE notes (posting integer REFERENCES postings (id) DEFERRABLE INITIALLY DEFERRED)")

    def work(ctx):
        post(ctx, 1)
        ctx.connection.execute(sa.text("INSERT INTO notes VALUES (99)"))

    node = run_node(work)

    assert (node.state, node.attempts) == ("failed", 1)
    assert "foreign key" in node.error.lower()
    assert list_postings() == []


def test_each_shard_commits_separately_once_per_generation(flows, any_database_url, list_postings):
    flow, failing_items = flows.flow("ledger"), {2}

    @flow.split(transactional=True)
    def work(ctx):
        post(ctx, -1)
        return range(4)

    @work.shard
    def post_item(item, ctx):
        post(ctx, item)
        assert item not in failing_items

    @work.merge
    def merge_results(results, ctx):
        post(ctx, 10 * len(list(results)))

    with simulate(flows, database=any_database_url):
        run = flow.start().wait()
        assert (run.state, list_postings()) == ("failed", [-1, 0, 1, 3])
        failing_items.clear()
        run.retry_failed()
        assert (run.wait().state, list_postings()) == ("succeeded", [-1, 0, 1, 2, 3, 40])
        run.rerun()
        assert (run.wait().state, list_postings()) == ("succeeded", sorted([-1, 0, 1, 2, 3, 40] * 2))


CREDIT_SOURCE = """
    import sqlalchemy as sa

    def credit(ctx):
        ctx.connection.execute(sa.text("UPDATE balance SET cents = cents + :n"), {"n": 10 ** ctx.attempt})
        if ctx.attempt == 1:
            block_until_released("first")

    node, shard = (flows.flow(name, transactional=True) for name in ("node", "shard"))
    node.node(name="work")(credit)
    shard.split(name="work")(lambda: [0]).shard(lambda item, ctx: credit(ctx))

    limited = flows.flow("limited", transactional=True, time_limit="2s", max_retries=1, retry_delay=0.1)
    limited.node(name="work")(credit)
"""


@pytest.fixture
def deployment(deploy):
    deployment = deploy(with_short_timeouts(CREDIT_SOURCE))
    deployment.run_sql("CREATE TABLE balance AS SELECT 0 AS cents")
    return deployment


@pytest.mark.parametrize("kind", ["node", "shard"])
def test_frozen_attempt_commits_nothing_and_its_locks_do_not_block_retry(deployment, kind):
    frozen, run = deployment.start_worker(pool="solo"), deployment.flows[kind].start()
    deployment.wait_until_blocked("first")
    frozen.freeze()
    deployment.start_worker(pool="solo")

    assert_succeeded(run)
    deployment.release("first")
    assert frozen.kill("SIGTERM") == 0  # it resumes, and finishes the attempt

    assert deployment.run_sql("SELECT * FROM balance") == [(100,)]


def test_thread_exceeding_time_limit_is_rolled_back(deployment):
    deployment.start_worker(pool="threads")

    assert list_attempt_outcomes(assert_succeeded(deployment.module.limited.start())) == ["failed", "succeeded"]
    assert deployment.run_sql("SELECT * FROM balance") == [(100,)]


def test_cancelled_uninterruptible_attempt_commits_nothing(deployment):
    worker, run = deployment.start_worker(pool="solo"), deployment.module.node.start()
    deployment.wait_until_blocked("first")

    run.cancel()
    deployment.release("first")

    worker.wait_for_log("fenced", TIMEOUT_SECONDS)
    assert deployment.run_sql("SELECT * FROM balance") == [(0,)]


def test_sqlite_transaction_longer_than_lease_loses_no_attempt(deploy, tmp_path):
    deployment = deploy(f"""
        import time
        import sqlalchemy as sa

        app = None
        from celeryflow import CeleryFlow
        flows = CeleryFlow(database="sqlite:///{tmp_path}/flows.db", lease="1s")
        flow = flows.flow("long")

        @flow.node(transactional=True)
        def work(ctx):
            ctx.connection.execute(sa.text("CREATE TABLE created (n integer)"))
            time.sleep(2.5)

        @flow.node
        def sibling():
            block_until_released("sibling")
    """)
    run = deployment.module.flow.start()
    wait_until(lambda: run.nodes["work"].state.ended, TIMEOUT_SECONDS)
    deployment.release("sibling")

    assert list_attempt_outcomes(assert_succeeded(run)) == ["succeeded"] * 2
