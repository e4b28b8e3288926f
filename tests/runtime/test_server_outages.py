import re
import time

import pytest

from celeryflow import Unavailable
from tests.harness import Postgres, wait_until
from tests.helpers import (
    LEASE_SECONDS,
    TIMEOUT_SECONDS,
    assert_succeeded,
    list_attempt_outcomes,
    wait_for_sweeps,
    with_short_timeouts,
)

pytestmark = pytest.mark.slow

SOURCE = """
    import sqlalchemy as sa

    flow, busy, ledger = map(flows.flow, ["counted", "busy", "ledger"])

    @flow.node
    def work(ctx):
        record("ran", ctx.key)

    @busy.node
    def block(ctx):
        record("started", ctx.key)
        block_until_released(ctx.key)

    @ledger.split(transactional=True, parallelism=3)
    def amounts():
        return range(30)

    @amounts.shard
    def post(item, ctx):
        ctx.connection.execute(sa.text("INSERT INTO postings VALUES (:item)"), {"item": item})
        return item

    @amounts.merge
    def total(results):
        return sum(results)

    @ledger.node(priority=5)
    def doubled(amounts):
        return 2 * amounts
"""


def count_queued_messages(deployment):
    client = deployment.redis.client
    return sum(map(client.llen, client.scan_iter("celery*", _type="list")))


def run_ledger_and_count_postings(deployment, run_count):
    runs = deployment.module.ledger.start_many([{} for _ in range(run_count)])
    assert [assert_succeeded(run).result("doubled") for run in runs] == [870] * run_count
    return deployment.run_sql("SELECT count(*) FROM postings")[0][0]


def test_duplicate_messages_and_short_visibility_timeout_repeat_no_attempt(deploy):
    deployment = deploy(
        with_short_timeouts("""
        import time
        from celeryflow.runtime.dispatch import CeleryDispatcher

        app.conf.task_acks_late = True
        app.conf.broker_transport_options = {
            "visibility_timeout": 1, "unacked_restore_interval": 0.5, "unacked_restore_throttle": 1
        }
        dispatcher = flows.runtime.dispatcher
        dispatcher.send = lambda messages: CeleryDispatcher.send(dispatcher, [*messages, *messages])
        flow = flows.flow("slow")

        @flow.node
        def long():
            record("long")
            time.sleep(5)

        @flow.node(max_retries=1, retry_delay="4s")
        def flaky(ctx):
            record("flaky", ctx.attempt)
            assert ctx.attempt == 2
        """)
    )
    worker = deployment.start_worker(concurrency=4)

    run = assert_succeeded(deployment.module.flow.start())

    worker.wait_for_log("nothing to claim", count=3)
    assert sorted(deployment.get_records()) == [("flaky", 1), ("flaky", 2), ("long",)]
    assert list_attempt_outcomes(run, "long") == ["succeeded"]


def test_messages_lost_in_redis_restart_run_once(deploy):
    deployment = deploy(with_short_timeouts(SOURCE))
    deployment.start_worker(concurrency=1)
    blocker = deployment.module.busy.start(key="blocker")
    deployment.wait_until_blocked("blocker")
    runs = deployment.module.flow.start_many([{"key": f"k{n}"} for n in range(50)])

    deployment.redis.crash()
    runs.append(deployment.module.flow.start(key="while-down"))
    deployment.redis.start()
    deployment.release("blocker")

    for run in [blocker, *runs]:
        assert_succeeded(run)
    assert sorted(deployment.get_records("ran")) == sorted(("ran", run.key) for run in runs)
    assert deployment.get_records("started") == [("started", "blocker")]


def test_worker_with_prefetched_message_survives_redis_crash(deploy):
    deployment = deploy(with_short_timeouts(SOURCE))
    worker = deployment.start_worker(concurrency=1)
    deployment.module.busy.start(key="blocker")
    deployment.wait_until_blocked("blocker")
    run = deployment.module.flow.start()
    worker.wait_for_log("Task counted.work[")

    deployment.redis.crash()
    worker.wait_for_log("Cannot connect")
    deployment.redis.start()
    deployment.release("blocker")

    assert_succeeded(run)


def test_long_queue_is_not_resent(deploy):
    deployment = deploy(with_short_timeouts(SOURCE))
    worker = deployment.start_worker(concurrency=1)
    deployment.module.busy.start(key="blocker")
    deployment.wait_until_blocked("blocker")
    runs = deployment.module.flow.start_many([{"key": f"k{n}"} for n in range(50)])

    wait_for_sweeps(deployment, 2 * LEASE_SECONDS)
    deployment.release("blocker")

    for run in runs:
        assert_succeeded(run)
    wait_until(lambda: not count_queued_messages(deployment))
    assert len(re.findall(r"Task counted.work\S+ received", worker.logs())) == 50


@pytest.mark.parametrize(("fail", "recover"), [("crash", "start"), ("freeze", "thaw")])
def test_database_outage_longer_than_lease_revokes_no_attempt(deploy, postgres, fail, recover):
    deployment = deploy(with_short_timeouts(SOURCE))
    deployment.start_worker(concurrency=1), deployment.start_worker(pool="threads", concurrency=1)
    runs = []
    for key in ("ends-during-outage", "ends-after-outage"):
        runs.append(deployment.module.busy.start(key=key))
        deployment.wait_until_blocked(key, timeout=TIMEOUT_SECONDS)
    wait_for_sweeps(deployment, 1)  # claims commit asynchronously, so wait for the WAL flush

    getattr(postgres, fail)()
    deployment.release("ends-during-outage")
    time.sleep(1.5 * LEASE_SECONDS)  # the length of the outage
    getattr(postgres, recover)()

    wait_for_sweeps(deployment, LEASE_SECONDS + 1)
    deployment.release("ends-after-outage")
    assert [list_attempt_outcomes(assert_succeeded(run)) for run in runs] == [["succeeded"]] * 2
    assert len(deployment.get_records("started")) == 2


def test_database_outage_during_attempt_uses_no_retry(deploy, postgres):
    deployment = deploy(
        with_short_timeouts("""
        import sqlalchemy as sa

        flow = flows.flow("interrupted")

        @flow.node(transactional=True)
        def writes(ctx):
            for _ in range(2):
                ctx.connection.execute(sa.text("INSERT INTO postings VALUES (:n)"), {"n": ctx.attempt})
                block_until_released("writes")

        @flow.node
        def reads(ctx):
            block_until_released("reads")
            try:
                return ctx.params["amount"]
            finally:
                record("read")
        """)
    )
    deployment.run_sql("CREATE TABLE postings (item integer)")
    deployment.start_worker()
    run = deployment.module.flow.start(params={"amount": 7})
    deployment.wait_until_blocked("writes"), deployment.wait_until_blocked("reads")

    postgres.stop()
    deployment.release("writes"), deployment.release("reads")
    wait_until(lambda: deployment.get_records("read"))
    postgres.start()

    assert assert_succeeded(run).result("reads") == 7
    assert list_attempt_outcomes(run, "writes") == ["lost", "succeeded"]
    assert deployment.run_sql("SELECT * FROM postings") == [(2,), (2,)]


def test_worker_started_before_database_consumes_once_it_is_available(deploy, postgres):
    deployment = deploy(with_short_timeouts(SOURCE))
    postgres.stop()
    deployment.start_worker()
    with pytest.raises(Unavailable, match="Check that PostgreSQL is running"):
        deployment.module.flow.start()

    postgres.start()

    assert_succeeded(deployment.module.flow.start())
    wait_until(lambda: deployment.run_sql("SELECT * FROM celeryflow_workers"))


def test_flows_run_through_pgbouncer_in_transaction_mode(deploy, database_url, pgbouncer):
    deployment = deploy(with_short_timeouts(SOURCE), database_url=pgbouncer.route(database_url))
    deployment.run_sql("CREATE TABLE postings (item integer)")
    deployment.start_worker(concurrency=3)
    assert run_ledger_and_count_postings(deployment, 8) == 240

    pgbouncer.restart(signal="SIGKILL")

    assert run_ledger_and_count_postings(deployment, 2) == 300
    for _ in range(10):  # no session state leaks to the pooler's other clients
        assert deployment.run_sql("SELECT current_setting('enable_seqscan'), (SELECT count(*) FROM pg_cursors)") == [
            ("on", 0)
        ]


def test_flows_run_with_rabbitmq_broker_and_separate_redis(deploy, rabbitmq, redis_server):
    source = f"    flows = CeleryFlow(app, redis={redis_server.url!r}, lease='{LEASE_SECONDS}s')\n{SOURCE}"
    deployment = deploy(source, env={"CELERY_BROKER_URL": rabbitmq.url})
    deployment.run_sql("CREATE TABLE postings (item integer)")
    lost = deployment.module.flow.start()
    assert wait_until(deployment.app.control.purge) == 1

    deployment.start_worker()

    assert run_ledger_and_count_postings(deployment, 3) == 90
    assert_succeeded(lost)
    assert not redis_server.client.keys("_kombu*")
    assert deployment.run_cli("doctor", "--json").stdout.count('"check": "broker",\n    "status": "ok"') == 1


def test_read_only_replica_is_reported_as_unavailable(deploy):
    with Postgres() as server:
        deployment = deploy(with_short_timeouts(SOURCE), database_url=server.create_database())
        deployment.module.flow.start()
        server.stop()
        (server.directory / "data" / "standby.signal").touch()
        server.start()

        with pytest.raises(Unavailable):
            deployment.module.flow.start()
        assert "read-only replica" in deployment.run_cli("doctor").stdout


def test_finished_chord_leaves_no_pubsub_subscription(deploy):
    deployment = deploy(with_short_timeouts(SOURCE))
    deployment.run_sql("CREATE TABLE postings (item integer)")
    deployment.start_worker()

    run_ledger_and_count_postings(deployment, 3)

    assert deployment.redis.client.pubsub_channels("celery-task-meta-*") == []
