"""Behaviour that depends on real processes and the real clock. Most tests share one worker process."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import wait_until

SOURCE = """
    import time

    flows = CeleryFlow(app, database=os.environ["CELERYFLOW_DATABASE"], tick="0.2s")
    flows.on("deadline_missed")(lambda event: record("late", event.flow, event.cause.kind, event.cause.key))

    def declare_flow(name, body, **options):
        flow = flows.flow(name, **options)
        flow.node(body, name="work")
        return flow

    source = declare_flow("source", lambda: record("source"))
    consumer = declare_flow("consumer", lambda ctx: record("consumer", ctx.key), needs=[Needs(source)])
    sleeper = declare_flow("sleeper", lambda ctx: (record("sleeper", ctx.key), ctx.sleep("1s")))
    slow = declare_flow("slow", lambda: block_until_released("slow"), deadline="1s")
    unserved = declare_flow("unserved", lambda: None, deadline="1s", queue="unserved")
    endless = declare_flow("endless", lambda: (record("endless"), time.sleep(600)))
    prices = declare_flow(
        "prices", lambda ctx: [ctx.key, ctx.generation], period="day", calendar=lambda day: day.weekday() < 5
    )

    figures = declare_flow(
        "figures", lambda ctx: (ctx.generation > 1 and block_until_released("rerun"), ctx.generation)[1]
    )

    def read_figures(ctx):
        block_until_released("read")
        return ctx.upstream(figures)[0].result()

    reader = declare_flow("reader", read_figures, needs=[Needs(figures)])
"""

OTHER_APP_SOURCE = """
    import os
    from celery import Celery
    from celeryflow import CeleryFlow, Needs

    app = Celery(__name__)
    app.conf.task_default_queue = "reports"
    flows = CeleryFlow(app, database=os.environ["CELERYFLOW_DATABASE"])
    report = flows.flow("report", period="day", needs=[Needs("prices", shift="previous", node="work")])
    report.node(lambda ctx: ctx.upstream("prices")[0].result("work"), name="work")
"""


@pytest.fixture(scope="module")
def deployment(deploy_module):
    deployment = deploy_module(SOURCE)
    deployment.start_worker(concurrency=1)
    return deployment


def test_200_waiting_runs_occupy_no_worker_and_start_after_upstream(deployment):
    runs = deployment.module.consumer.start_many(
        {"key": f"consumer-{index}", "needs": {"source": ["one"]}} for index in range(200)
    )
    assert len(deployment.module.consumer.runs(state="waiting")) == 200

    deployment.module.source.start(key="one")

    assert {run.wait(60).state for run in runs} == {"succeeded"}
    assert sorted(key for _, key in deployment.get_records("consumer")) == sorted(run.key for run in runs)
    assert deployment.get_records("source")[0].time <= deployment.get_records("consumer")[0].time


def test_timer_fires_within_one_second_and_never_early(deployment):
    def is_timer_punctual():
        run = deployment.module.sleeper.start().wait(60)
        slept_at, woke_at = (record.time for record in deployment.get_records("sleeper", run.key))
        delays.append(woke_at - slept_at - 1)
        return delays[-1] < 1

    delays = []
    wait_until(is_timer_punctual, 60, waiting_for="a timer delay below 1 s")

    assert min(delays) > -0.05  # the worker's clock and the database's are compared


def test_deadline_event_names_slow_node_or_missing_worker(deployment):
    slow = deployment.module.slow.start()
    deployment.wait_until_blocked("slow")
    unserved = deployment.module.unserved.start()

    wait_until(lambda: deployment.get_records("late", "unserved") and deployment.get_records("late", "slow"))
    deployment.release("slow")

    assert deployment.get_records("late", "slow") in (
        [("late", "slow", kind, slow.key)] for kind in ("running", "queued")
    )
    assert deployment.get_records("late", "unserved") == [("late", "unserved", "no_worker", unserved.key)]
    assert "celery worker -Q unserved" in str(unserved.why())
    unserved.cancel()


def test_cancel_interrupts_running_node_and_frees_worker(deployment):
    run = deployment.module.endless.start()
    wait_until(lambda: deployment.get_records("endless"))

    run.cancel()

    assert deployment.module.source.start().wait(60).state == "succeeded"
    assert (run.state, run.nodes["work"].state, len(deployment.get_records("endless"))) == ("cancelled", "cancelled", 1)


def test_reading_upstream_during_its_rerun_suspends_node(deployment):
    upstream = deployment.module.figures.start().wait(60)
    run = deployment.module.reader.start(needs={"figures": [upstream]})
    deployment.wait_until_blocked("read")

    upstream.rerun()
    deployment.release("read")
    deployment.wait_until_blocked("rerun")
    assert run.nodes["work"].state == "waiting"
    deployment.release("rerun")

    assert (run.wait(60).result(), run.stale) == (2, True)


def test_other_app_needs_flow_by_name_uses_its_calendar_and_joins_cascade(deployment, deploy_module):
    other_deployment = deploy_module(OTHER_APP_SOURCE)
    other_deployment.start_worker(concurrency=1)
    today = datetime.now(UTC).date()
    monday = today - timedelta(days=today.weekday())
    friday = monday - timedelta(days=3)

    run = other_deployment.module.report.start(at=monday)
    assert [(cause.flow, cause.key) for cause in run.why()] == [("prices", f"{friday:%Y%m%d}")]
    upstream = deployment.module.prices.start(at=friday)
    assert run.wait(60).result() == [upstream.key, 1]

    assert upstream.rerun(cascade=True) == [upstream, run]
    assert run.wait(60).result() == [upstream.key, 2]
    assert run.nodes["work"].worker != upstream.nodes["work"].worker


LEDGER_SOURCE = """
    from pathlib import Path
    from tests.engine.runs.ledger import declare_ledger_flows

    flows = CeleryFlow(app, database=os.environ["CELERYFLOW_DATABASE"], tick="0.2s")
    flows.on("deadline_missed")(lambda event: record("late", event.cause.kind, event.cause.key))
    missing_key_path = Path(__file__).with_name("missing_key")
    ledger, close, holidays = declare_ledger_flows(
        flows,
        lambda key: None if missing_key_path.exists() and missing_key_path.read_text() == key else 1,
        lambda key: record("posted", key),
        "2026-06-02T09:55",
        poll="0.2s",
        deadline="3s",
        until="2026-06-02T12:00",
    )
"""


def test_ledger_recovers_from_late_file_with_workers_and_beat(deploy):
    deployment = deploy(LEDGER_SOURCE)
    ledger, missing_key_path = deployment.module.ledger, deployment.directory / "missing_key"
    missing_key_path.write_text("202606021000")
    deployment.start_worker()
    deployment.module.holidays.start(at="2026-06-02T09:00").wait(60)
    _, first = ledger.backfill("2026-06-02T09:55", "2026-06-02T10:00")  # before beat, to avoid a second cause
    wait_until(lambda: [cause.kind for cause in first.why()] == ["poll"], 60)
    deployment.start_beat()

    def has_missed_deadline(run):
        return any(entry.what == "deadline missed" for entry in run.history())

    wait_until(lambda: len(ledger.runs(first=first.key)) == 25, 60)
    waiting_runs = ledger.runs(first=first.key)
    wait_until(lambda: deployment.get_records("late") and all(map(has_missed_deadline, waiting_runs[1:])), 60)
    assert {cause.key for cause in waiting_runs[-1].why()} == {"202606021000"}
    missing_key_path.unlink()

    assert waiting_runs[-1].wait(60).result("balance") == 26
    assert [key for _, key in deployment.get_records("posted")] == ["202606020955", *(run.key for run in waiting_runs)]
    assert deployment.get_records("late") == [("late", "poll", "202606021000")]
