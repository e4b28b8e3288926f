"""Drives 0.1.0 into every state that it stores, and kills its worker. Table and module names are that release's."""

import sys
from decimal import Decimal
from fractions import Fraction
from unittest.mock import patch

from celeryflow.engine import claiming, execution, queues
from celeryflow.engine.controls import Controls
from tests.compatibility import released_patches
from tests.compatibility.storage import WORKER_ENVIRONMENT, read_broker
from tests.harness import Process, wait_until

OPERATOR = "operator"
STORED_KINDS = {
    "SELECT state FROM celeryflow_runs": "active succeeded failed cancelled",
    "SELECT state FROM celeryflow_steps": "pending waiting parked queued running sharding retrying succeeded failed "
    "skipped upstream_failed cancelled",
    "SELECT state FROM celeryflow_shards": "pending running retrying succeeded failed skipped",
    "SELECT state FROM celeryflow_edges": "satisfied unsatisfied blocked",
    "SELECT kind FROM celeryflow_gates": "need previous read partitions redo notification poll sleep retry code "
    "operator",
    "SELECT kind FROM celeryflow_outbox": "wake recheck notified supersede send resend event",
    "SELECT kind FROM celeryflow_controls": "pause limit cap drain failover params",
    "SELECT kind FROM celeryflow_history": "attempt wait action",
}
POPULATED_TABLES = "alerts", "logs", "notifications", "partitions", "run_slots", "strays", "workers"


def run_scenario(deployment):
    """Return the backfill ids, and the messages that the worker consumed."""
    flows = deployment.flows
    is_embedded = deployment.database_url.startswith("sqlite")
    if is_embedded:
        flows.embed(deployment.database_url, hosts_worker=False)
    backfill_ids = start_runs(flows, deployment.module.VALUES)
    consumed_messages = read_broker(deployment.redis.client)
    with start_worker(deployment, is_embedded) as worker:
        if not is_embedded:
            deployment.app.tasks["celeryflow.tick"].apply_async()
        wait_for_first_states(flows)
        repair_runs(flows)
        wait_until(lambda: has_backed_off(flows), 90)
        worker.freeze()
        worker.kill("SIGKILL")
    leave_queued_steps(flows)
    leave_outbox_entries(flows)
    if not is_embedded:
        deployment.app.tasks["celeryflow.tick"].apply_async()
        flows.installation.dispatcher.send_probe("queued", "offline", -5, flows.installation.engine.clock.now())
    check_coverage(flows)
    return backfill_ids, consumed_messages


def start_worker(deployment, is_embedded):
    arguments = "dev --no-web -c 16" if is_embedded else "worker -P threads -c 16 -n old@host --without-mingle"
    program = "celeryflow" if is_embedded else "celery"
    source = f"import {released_patches.__name__}; from {program}.__main__ import main; main()"
    environment = deployment.env | WORKER_ENVIRONMENT | {"APPLICATION_STAGE": "before"}
    command = [sys.executable, "-c", source, "-A", deployment.name, *arguments.split()]
    return Process("worker", command, env=environment, cwd=deployment.directory)


def start_runs(flows, values):
    for name, size in {"ledger": 1, "gateway": 1, "contended": 1, "closed": 0}.items():
        flows.set_limit(name, size, by=OPERATOR)
    flows.set_queue_cap("capped", 1, by=OPERATOR)
    flows.drain_site("south", "east", by=OPERATOR)
    flows["configured"].set_params({"rate": Decimal("0.25")}, by=OPERATOR)
    for name in "paused", "backfilled":
        flows[name].pause(by=OPERATOR)

    for name in (
        *("plain", "archived", "running", "retrying", "failing", "manual", "idempotent", "branching"),
        *("versioned", "expiring", "polling", "limited", "revoked", "closed", "placed", "serial", "paused"),
        *("drained", "configured", "sharded", "failed_shard"),
    ):
        flows[name].start(key="1")
    for key in "waiting", "notified", "cancelled":
        flows["approval"].start(key=key)
    flows["approval"].notify("not started", "approved", Decimal("3.00"), by=OPERATOR)
    flows["polling"].notify("1", "approved", "stored payload", by=OPERATOR)
    flows["sleeping"].start(key="expired", params={"duration": "1h"})
    flows["sleeping"].start(key="unexpired", params={"duration": "36000d"})
    flows["typed"].start(key="1", params={"cents": 5, "password": "text secret", "certificate": b"byte secret"})
    flows["typed"].notify("1", "values", values, by=OPERATOR)

    for name in "source", "consumer", "report", "redone", "redo_consumer", "marked", "mark_consumer", "lookback":
        flows[name].start(at="2024-01-01")
    for name in "source", "consumer":
        flows[name].start(at="2024-01-02")
    flows["source"].start(at="2024-01-03")
    for name in "consumer", "node_consumer", "newest_consumer", "report":
        flows[name].start(at="2024-01-08")
    flows["consumer"].start(at="2024-01-07", needs={"source": ["20240103"]})
    flows["holdings"].backfill("2024-01-01", by=OPERATOR)
    flows["holdings"].start(at="2024-01-03", partition={"fund": "A"})
    flows["valuation"].start(at="2024-01-02")
    flows["latest"].start(at="2024-01-05")
    return {
        "resumed": flows["backfilled"].backfill("2024-01-01", "2024-01-02", by=OPERATOR).id,
        "cancelled": flows["backfilled"].backfill("2024-01-03", "2024-01-04", by=OPERATOR).id,
    }


def wait_for_cause(run, kind):
    wait_until(lambda: kind in {cause.kind for cause in run.why()}, 60, waiting_for=f"{run} to wait for {kind}")


def wait_for_first_states(flows):
    for name in "plain", "archived", "failing", "manual", "failed_shard", "redone", "lookback", "source", "latest":
        for run in flows[name].runs():
            run.wait(60)
    flows["report"].get("2024-01-01").wait(60)
    flows["consumer"].get("2024-01-02").wait(60)
    for name in "running", "limited", "revoked", "placed", "serial":
        wait_until(lambda name=name: flows[name].get("1").nodes["work"].state == "running", 60)
    wait_for_cause(flows["redo_consumer"].get("2024-01-01"), "notification")
    wait_for_cause(flows["polling"].get("1"), "poll")


def repair_runs(flows):
    wait_for_cause(flows["late"].start(key="1"), "notification")
    for name in "limited", "revoked", "placed", "serial":
        flows[name].start(key="2")
    flows["revoked"].get("1").cancel(by=OPERATOR)
    flows["manual"].get("1").rerun(by=OPERATOR)
    flows["source"].get("2024-01-01").rerun(by=OPERATOR)
    flows["lookback"].start(at="2024-01-02").wait(60)
    flows["redone"].get("2024-01-01").rerun(by=OPERATOR)
    flows["redo_consumer"].notify("2024-01-01", "approved", by=OPERATOR)
    flows["polling"].notify("1", "optional", "sent after the timeout", by=OPERATOR)
    flows.prune("1ms", flow="archived")


def has_backed_off(flows):
    """Whether the site has failed over, and the deferred node's next attempt is over a second away."""
    engine = flows.installation.engine
    due_times = select_values(flows, "SELECT due_at FROM celeryflow_gates WHERE kind = 'code'")
    return engine.current_controls().failovers and any(due_at > engine.clock.now() + 1 for due_at in due_times)


def leave_queued_steps(flows):
    """With no worker left, since an embedded one serves every queue."""
    for name, key in ("contended", "1"), ("queued", "1"), ("capped", "1"), ("capped", "2"):
        flows[name].start(key=key).mark("first", "succeeded", "before", by=OPERATOR)
    flows.set_limit("contended", 0, by=OPERATOR)
    deliver_message(flows, "contended", "work")  # the claim finds the limit full, and parks the step again
    flows["queued_lanes"].start(key="1")
    deliver_message(flows, "queued_lanes", "items")


def deliver_message(flows, flow_name, node_name):
    where = f"FROM celeryflow_steps WHERE flow = '{flow_name}' AND state = 'queued'"
    (run_id,), (ticket,) = (select_values(flows, f"SELECT {column} {where}") for column in ("run_id", "ticket"))
    delivery = claiming.Delivery(flow_name, node_name, run_id, 0, ticket, "old@host")
    execution.Carrier(flows.installation.engine, delivery, trace=None).carry()


def leave_outbox_entries(flows):
    engine = flows.installation.engine
    released_patches.skip_outbox_entries("wake", "recheck", "notified")
    flows["approval"].notify("notified", "approved", "stored payload", by=OPERATOR)
    flows["approval"].get("cancelled").cancel(by=OPERATOR)
    flows["marked"].get("2024-01-01").mark("last", "succeeded", "marked", by=OPERATOR)
    flows["marked"].get("2024-01-01").mark("work", "skipped", by=OPERATOR)
    flows["report"].start(at="2024-01-07")
    with patch.object(Controls, "slots_on", return_value=Fraction(1, 8)):  # packs the three starts into one message
        flows["local"].start_many([{"key": str(index)} for index in range(3)])
    with engine.database.sqlalchemy.begin() as connection:
        flows["plain"].start(key="in transaction", connection=connection)
    queues.probe_returned(engine, "queued", "offline", -5, engine.clock.now())


def select_values(flows, statement):
    with flows.installation.engine.database.sqlalchemy.connect() as connection:
        return set(connection.exec_driver_sql(statement).scalars())


def check_coverage(flows):
    for statement, kinds in STORED_KINDS.items():
        missing_kinds = set(kinds.split()) - select_values(flows, statement)
        assert not missing_kinds, f"{statement} lacks {missing_kinds}"
    for table in POPULATED_TABLES:
        assert select_values(flows, f"SELECT 1 FROM celeryflow_{table}"), f"celeryflow_{table} is empty"
    for statement, fragments in {
        "SELECT memo FROM celeryflow_steps": ["sleep #1", "notification ", "poll #2", "timed_out", "handed back"],
        "SELECT hold FROM celeryflow_steps": ['"paused"', '"serial"', '"gpu"', '"south"', '"capped"', "true,", "true]"],
        "SELECT payload FROM celeryflow_outbox": ['"owed"', '"cause"'],
    }.items():
        stored_text = str(select_values(flows, statement))
        assert all(fragment in stored_text for fragment in fragments), stored_text
