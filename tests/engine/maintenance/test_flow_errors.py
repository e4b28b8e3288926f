"""One flow's failing or blocked callback is reported, and affects no other flow."""

import asyncio
from dataclasses import dataclass

import pytest

from celeryflow import CeleryFlow, Needs
from celeryflow.api.doctor import diagnose
from celeryflow.domain.lifecycle import ConditionMet
from celeryflow.engine.diagnostics.attention import get_attention
from celeryflow.engine.diagnostics.root_cause import RootCauseAnalyzer
from celeryflow.engine.maintenance import leases, retention, scheduler
from celeryflow.engine.maintenance.sweeper import Sweeper
from celeryflow.testing import simulate
from celeryflow.web.views.flows import get_overview
from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, with_short_timeouts

DAILY = {"period": "day", "schedule": True, "covers": "current", "since": "2027-03-10", "deadline": "1h"}


@pytest.fixture
def flows():
    with CeleryFlow() as flows:
        yield flows


def declare_flow(flows, name, body=lambda: None, **options):
    flow = flows.flow(name, **options)
    flow.node(body, name="work")
    return flow


def collect_events(flows, name):
    received = []
    flows.on(name)(received.append)
    return received


def get_problems(flows):
    return {finding.check: finding.message for finding in diagnose(flows) if finding.status == "problem"}


@pytest.mark.parametrize("error_type", [LookupError, SystemExit, asyncio.CancelledError])
@pytest.mark.parametrize("callback", ["calendar", "partitions", "params"])
def test_failing_callback_is_reported_once_and_cleared_when_fixed(flows, tmp_path, callback, error_type):
    is_broken = False

    def call(result):
        if is_broken:
            raise error_type("holiday service is down")
        return result

    @dataclass
    class Params:
        def __post_init__(self):
            call(None)

    options = {"calendar": lambda day: call(True), "partitions": {"fund": lambda period: call(["A"])}, "params": Params}
    broken = declare_flow(flows, "broken", **DAILY, **{callback: options[callback]})
    healthy = declare_flow(flows, "healthy", lambda ctx: ctx.wait_for("file"), **DAILY)
    errors, missed = collect_events(flows, "flow_error"), collect_events(flows, "deadline_missed")
    url = f"sqlite:///{tmp_path}/flows.db"
    flows.embed(url, hosts_worker=False)
    with simulate(flows, "2027-03-10T00:00", url) as sim:
        is_broken = True
        sim.advance("26h")

        assert len(healthy.runs()) == 2
        assert [event.key for event in missed if event.flow == "healthy"] == ["20270310", "20270311"]
        assert [(event.flow, event.cause.kind) for event in errors] == [("broken", "flow_error")]
        assert "holiday service is down" in get_problems(flows)["flow_errors"]
        causes = [concern["cause"] for concern in get_overview(flows)["attention"]["concerns"]]
        assert [cause["flow"] for cause in causes if cause["kind"] == "flow_error"] == ["broken"]

        is_broken = False
        sim.advance("2m")

        assert len(broken.runs(state="succeeded")) == 2
        assert "flow_errors" not in get_problems(flows)


def test_failing_calendar_does_not_hide_another_flows_uncreated_run(flows):
    declare_flow(flows, "broken", **DAILY, calendar=lambda day: 1 / 0)
    declare_flow(flows, "healthy", **DAILY)
    missed = collect_events(flows, "deadline_missed")
    with simulate(flows, "2027-03-09T23:00") as sim:
        sim.advance("3h", scheduler=False)

    assert [(event.flow, event.cause.kind) for event in missed] == [("healthy", "scheduler")]


def test_failing_calendar_keeps_published_days_for_other_apps(flows, any_database_url):
    is_broken = False
    declare_flow(flows, "upstream", **DAILY, calendar=lambda day: 1 / (not is_broken))
    with simulate(flows, "2027-03-10T00:00", any_database_url) as sim:
        is_broken = True
        sim.advance("25h")

    other_app = CeleryFlow()
    dependant = declare_flow(
        other_app, "dependant", lambda ctx: ctx.upstream("upstream")[0].key, period="day", needs=[Needs("upstream")]
    )
    with simulate(other_app, "2027-03-11T01:00", any_database_url):
        assert dependant.start().wait().result() == "20270311"


def test_why_names_the_upstream_flows_error(flows):
    upstream = declare_flow(flows, "upstream", **DAILY, partitions={"fund": lambda period: 1 / 0})
    dependant = declare_flow(flows, "dependant", **DAILY, needs=[Needs(upstream)])
    with simulate(flows, "2027-03-10T00:10") as sim:
        sim.drain()

        (cause,) = dependant.get("20270310").why()
        (concern,) = get_attention(sim.engine, ["upstream", "dependant"], limit=20).concerns

    assert (cause.kind, cause.flow) == ("flow_error", "upstream")
    assert "ZeroDivisionError" in cause.message
    assert (concern.cause, concern.held) == (cause, {"dependant": 1})


def test_deadline_is_reported_when_finding_its_cause_raises(flows, monkeypatch):
    broken, healthy = (
        declare_flow(flows, name, lambda ctx: ctx.wait_for("file"), deadline="1h") for name in ("broken", "healthy")
    )
    fail_for_broken_flow(monkeypatch, RootCauseAnalyzer, "analyze", lambda analyzer, run: run.flow)
    missed = collect_events(flows, "deadline_missed")
    with simulate(flows, "2027-03-10T00:00") as sim:
        broken.start()
        healthy.start()
        sim.advance("2h")

    assert {event.flow: event.cause.kind for event in missed} == {"broken": "flow_error", "healthy": "notification"}


def fail_for_broken_flow(monkeypatch, target, name, get_flow):
    original = getattr(target, name)

    def call(*args, **options):
        if get_flow(*args) == "broken":
            raise RuntimeError("corrupt row")
        return original(*args, **options)

    monkeypatch.setattr(target, name, call)


def test_failing_timers_that_fill_a_batch_do_not_delay_another_flow(flows, monkeypatch):
    broken = declare_flow(flows, "broken", lambda ctx: ctx.sleep("1m"))
    healthy = declare_flow(flows, "healthy", lambda ctx: ctx.sleep("2m"))
    errors = collect_events(flows, "flow_error")
    monkeypatch.setattr("celeryflow.testing.simulation._BATCH_SIZE", 2)
    with simulate(flows) as sim:
        broken_runs, run = [broken.start() for _ in range(3)], healthy.start()
        sim.drain()
        with monkeypatch.context() as patch:
            fail_for_broken_flow(patch, ConditionMet, "apply", lambda event, draft: draft.run.flow)
            sim.advance("3m")
        assert run.state == "succeeded"

        sim.drain()

        assert {each.state for each in broken_runs} == {"succeeded"}
    assert [event.flow for event in errors] == ["broken"]


def test_failing_dependant_does_not_delay_the_other_dependants(flows, monkeypatch):
    upstream = declare_flow(flows, "upstream", period="day")
    dependants = [declare_flow(flows, name, period="day", needs=[Needs(upstream)]) for name in ("broken", "healthy")]
    with simulate(flows) as sim:
        broken_run, healthy_run = (flow.start() for flow in dependants)
        with monkeypatch.context() as patch:
            fail_for_broken_flow(patch, ConditionMet, "apply", lambda event, draft: draft.run.flow)
            upstream.start()
            sim.drain()
        assert (broken_run.state, healthy_run.state) == ("waiting", "succeeded")

        sim.advance("1m")

        assert broken_run.state == "succeeded"


def test_failing_revocation_does_not_delay_another_flow(flows, any_database_url, execute_sql, monkeypatch):
    declared = [declare_flow(flows, name) for name in ("broken", "healthy")]
    fail_for_broken_flow(monkeypatch, leases, "_end_lost_attempt", lambda engine, step, cause: step.flow)
    with simulate(flows, database=any_database_url) as sim:
        runs = [flow.start() for flow in declared]
        execute_sql(
            "UPDATE celeryflow_steps "
            "SET state = 'running', token = flow, worker = 'w', host_dispatch_id = 'h', lease_expires_at = 1"
        )

        assert leases.revoke_expired_attempts(sim.engine, 1) == 1
        assert [run.nodes["work"].state == "running" for run in runs] == [True, False]


def test_failing_pruning_does_not_stop_that_of_another_flow(flows, monkeypatch):
    declared = [declare_flow(flows, name, keep="1h") for name in ("broken", "healthy")]
    fail_for_broken_flow(monkeypatch, retention, "prune_runs", lambda engine, code, keep: code.spec.name)
    with simulate(flows) as sim:
        for flow in declared:
            flow.start()
        sim.advance("2h")
        sweeper = Sweeper(sim.engine, "worker", may_expire_leases=lambda: False)
        for _ in range(5):
            sweeper.sweep()

        monkeypatch.undo()
        assert flows.prune(dry_run=True) == {"broken": 1, "healthy": 0}


def test_blocked_callbacks_delay_no_other_flow_on_a_worker_with_one_slot(deploy):
    source = """
        import threading
        from dataclasses import dataclass
        from datetime import UTC, datetime, timedelta

        since = f"{datetime.now(UTC) - timedelta(minutes=1):%Y-%m-%dT%H:%M}"
        options = {"period": "minute", "schedule": True, "covers": "current", "since": since, "deadline": "1s"}

        def block_forever(*_):
            threading.Event().wait()

        @dataclass
        class Params:
            __post_init__ = block_forever

        callbacks = {"calendar": block_forever, "partitions": {"fund": block_forever}, "params": Params}
        for name, callback in callbacks.items():
            flows.flow(name, **options, **{name: callback}).node(name="work")(lambda: None)
        flows.flow("healthy", **options).node(name="work")(lambda ctx: ctx.sleep("0.5s") or ctx.wait_for("file"))
        flows.on("flow_error")(lambda event: record("error", event.flow))
        flows.on("deadline_missed")(lambda event: record("missed", event.flow, event.cause.kind))
    """
    deployment = deploy(with_short_timeouts(source))
    deployment.start_worker(concurrency=1)
    deployment.start_beat()

    expected = {("error", "calendar"), ("error", "partitions"), ("error", "params")}
    wait_until(lambda: set(deployment.get_records("error")) == expected, TIMEOUT_SECONDS)
    run = wait_until(deployment.flows["healthy"].runs, TIMEOUT_SECONDS)[0]
    wait_until(lambda: "notification" in {cause.kind for cause in run.why()}, TIMEOUT_SECONDS)
    wait_until(lambda: "deadline missed" in {entry.what for entry in run.history()}, TIMEOUT_SECONDS)
    problems = get_problems(deployment.flows)
    assert set(problems) == {"flow_errors"}
    assert "for more than lease=3s" in problems["flow_errors"]


def test_doctor_checks_beat_and_sweeper_for_each_app_on_a_database(deploy):
    source = 'flows.flow("{}", period="day", schedule=True, covers="current").node(name="work")(lambda: None)'
    served, unserved = (deploy(source.format(name)).flows for name in ("served", "unserved"))
    engine = served.runtime.engine

    scheduler.tick(engine)
    Sweeper(engine, "worker", may_expire_leases=lambda: False).sweep()

    assert {"beat", "sweeper"}.isdisjoint(get_problems(served))
    assert {"beat", "sweeper"} <= get_problems(unserved).keys()
