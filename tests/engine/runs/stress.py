"""Races waits against completions, notifications and reruns, from several processes, with the sweeper disabled.

For a long run, use `python -m tests.engine.runs.stress [PERIOD_COUNT]`.
"""

import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import date, timedelta
from importlib import import_module

from celeryflow import InvalidState
from tests.harness import Deployment, Postgres, Redis, wait_until

# Each result lists in `used` the generation of each run that it read. Staleness is checked against that list.
SOURCE = """
    def describe_inputs(ctx, runs):
        used = [[run.flow, run.key, run.result("work")["generation"]] for run in runs if run]
        return {"generation": ctx.generation, "used": used}

    def declare_flow(name, read_upstream, node_needs=(), **options):
        flow = flows.flow(name, period="day", since="2020-01-01", **options)
        flow.node(lambda: None, name="first")
        flow.node(lambda ctx, first: describe_inputs(ctx, read_upstream(ctx)), name="work", needs=node_needs)
        return flow

    def read_source(ctx):
        return ctx.upstream(source)

    source = declare_flow("source", lambda ctx: [])
    by_run = declare_flow("by_run", read_source, needs=[Needs(source, span="2d", optional=True)])
    by_node = declare_flow("by_node", read_source, [Needs(source, node="work")], dispatch="local")
    joined = declare_flow(
        "joined", lambda ctx: ctx.upstream(by_run) + ctx.upstream(by_node),
        needs=[Needs(by_run), Needs(by_node, node="work")],
    )
    latest = declare_flow("latest", read_source, needs=[Needs(source, pick="newest", max_age="1d")])
    sequence = declare_flow(
        "sequence", lambda ctx: [*ctx.upstream(source), ctx.previous], needs=[Needs(source)],
        sequential=True, calendar=lambda day: day.toordinal() % 8 == 0,
    )

    # These flows are never rerun, because a rerun would hide a lost wake-up.
    stable = flows.flow("stable", period="day")
    stable.node(lambda: None, name="work")
    stable_consumer = flows.flow("stable_consumer", period="day", needs=[Needs(stable)])
    stable_consumer.node(lambda: None, name="work")

    waiter = flows.flow("waiter", period="day")
    waiter.node(lambda ctx: ctx.wait_for("reply"), name="work")
"""
# The race window is between a transaction's last read and its commit. These triggers widen it.
SLOW_COMMIT_TRIGGERS = """
    CREATE FUNCTION delay_commit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.01); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER delay_run_end AFTER UPDATE ON celeryflow_runs INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.state <> 'active' AND OLD.state = 'active') EXECUTE FUNCTION delay_commit();
    CREATE CONSTRAINT TRIGGER delay_condition_met AFTER UPDATE ON celeryflow_wait_conditions INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.is_met AND NOT OLD.is_met) EXECUTE FUNCTION delay_commit()
"""
CONSUMER_FLOWS = ("by_run", "by_node", "joined", "latest", "sequence")
CALLER_COUNT = 3
_BATCH_SIZE = 4  # periods that all callers process concurrently, so that they contend


def list_days(period_count):
    return [date(2020, 1, 1) + timedelta(days=index) for index in range(period_count)]


def run_caller(module, caller_index, period_count):
    """Perform one caller's share of the starts, notifications and reruns. Return the count of each."""
    caller_index, period_count = int(caller_index), int(period_count)
    flows, rng, action_counts = import_module(module).flows, random.Random(caller_index), Counter()
    days = list_days(period_count)
    for offset in range(0, period_count, _BATCH_SIZE):
        batch = days[offset : offset + _BATCH_SIZE]
        actions = [
            (name, day)
            for day in batch
            for name in ("source", *CONSUMER_FLOWS, "stable", "waiter", "notify", "rerun", "rerun")
        ]
        random.Random(offset).shuffle(actions)
        for action, day in actions[caller_index::CALLER_COUNT]:
            if action == "notify":
                flows["waiter"].notify(day, "reply", str(day))
            elif action == "rerun":
                name = rng.choice(["source", "source", "by_run", "by_node"])
                if not (run := flows[name].get(day - timedelta(days=rng.randrange(_BATCH_SIZE * 2)))):
                    continue
                run.rerun(rng.choice([None, "work"]), cascade=rng.random() < 0.7)
            elif action == "stable":
                _start_during_commit(flows["stable"].start(at=day), flows["stable_consumer"])
            elif action != "sequence" or day.toordinal() % 8 == 0:
                flows[action].start(at=day)
            action_counts[action if action in ("notify", "rerun") else "start"] += 1
        _wait_for_workers(flows, batch[0] - timedelta(days=1))
    return action_counts


def _start_during_commit(upstream, flow):
    deadline = time.monotonic() + 120
    while not upstream.nodes["work"].attempts and time.monotonic() < deadline:
        time.sleep(0.002)  # polls faster than `wait_until`, to start during the upstream's commit
    flow.start(key=upstream.key)


def _wait_for_workers(flows, day):
    """A rerun races with a completion only if the workers are processing recent periods."""
    if day.year >= 2020:
        wait_until(lambda: (run := flows["waiter"].get(day)) and run.state == "succeeded", 120)


def run_stress_test(deploy, postgres, period_count):
    """Raise AssertionError for a lost wake-up, a deadlock, or a run that read an outdated result but is not stale."""
    deployment = deploy(SOURCE, env={"CELERYFLOW_NO_SWEEPER": "1"})
    log_offset = len(postgres.logs())
    deployment.start_worker(concurrency=3, loglevel="WARNING")
    deployment.run_sql(SLOW_COMMIT_TRIGGERS)
    script = f"import sys; from {__spec__.name} import run_caller; print(*run_caller(*sys.argv[1:]).elements())"
    commands = (
        [sys.executable, "-c", script, deployment.name, str(index), str(period_count)] for index in range(CALLER_COUNT)
    )
    callers = [subprocess.Popen(command, env=deployment.env, stdout=subprocess.PIPE, text=True) for command in commands]
    try:
        action_counts = Counter(word for caller in callers for word in caller.communicate()[0].split())
    finally:
        for caller in callers:
            caller.kill()
    assert [caller.returncode for caller in callers] == [0] * CALLER_COUNT

    _wait_until_idle(deployment)
    action_counts["stale"] = sum(len(deployment.flows[name].runs(state="stale")) for name in CONSUMER_FLOWS)
    _assert_outdated_runs_are_stale(deployment.flows)
    for flow in deployment.flows:
        for run in flow.runs(state="waiting"):
            assert {cause.kind for cause in run.why()} == {"stale"}, f"A wake-up was lost. {run.why()}"

    for name in CONSUMER_FLOWS:
        for run in deployment.flows[name].runs(state="stale"):
            if run.stale:
                run.rerun(cascade=True)
    _wait_until_idle(deployment)
    for flow in deployment.flows:
        runs = list(flow.summaries())
        assert len(runs) == period_count or flow.name == "sequence"
        assert [(run.key, run.state, run.error) for run in runs if run.state != "succeeded" or run.stale] == [], flow
    _assert_outdated_runs_are_stale(deployment.flows)
    assert [run.result() for run in deployment.flows["waiter"].runs()] == list(map(str, list_days(period_count)))
    assert "deadlock" not in postgres.logs()[log_offset:]
    assert deployment.run_sql("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()") == [(0,)]
    assert "Traceback" not in deployment.logs(), deployment.logs()[-10_000:]
    return action_counts


def _wait_until_idle(deployment):
    pending_work_query = """SELECT 1 FROM celeryflow_steps WHERE state IN ('queued', 'running')
        UNION ALL SELECT 1 FROM celeryflow_outbox UNION ALL SELECT 1 FROM celeryflow_revoked_attempts LIMIT 1"""
    wait_until(lambda: not deployment.run_sql(pending_work_query), 600, waiting_for="the workers to become idle")


def _assert_outdated_runs_are_stale(flows):
    results = {}
    for name in ("source", *CONSUMER_FLOWS):
        for run in flows[name].runs():
            with suppress(InvalidState):
                results[name, run.key] = run.result("work"), run.stale
    for (name, key), (result, is_stale) in results.items():
        for flow, upstream_key, generation in [] if is_stale else result["used"]:
            upstream, upstream_is_stale = results.get((flow, upstream_key), ({}, False))
            assert upstream.get("generation") == generation, f"{name}/{key} read an outdated {flow}/{upstream_key}"
            assert not upstream_is_stale, f"{name}/{key} depends on the stale {flow}/{upstream_key}"


if __name__ == "__main__":
    with Postgres() as server, Redis() as redis, ExitStack() as stack:
        url, started_at = server.create_database(), time.monotonic()
        counts = run_stress_test(
            lambda source, **options: stack.enter_context(Deployment(source, database_url=url, redis=redis, **options)),
            server,
            int(sys.argv[1]) if sys.argv[1:] else 1500,
        )
        print(f"Passed in {time.monotonic() - started_at:.0f} s:", dict(counts))
