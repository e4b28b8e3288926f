"""Two versions on real workers. CELERYFLOW_ROLLING_RUNS sets the number of runs."""

import os
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from celeryflow.api.doctor import diagnose
from celeryflow.engine.maintenance import scheduler
from tests.harness import wait_until

RUN_COUNT = int(os.environ.get("CELERYFLOW_ROLLING_RUNS", "40"))
TIMEOUT_SECONDS = 120 + RUN_COUNT

PAYMENT = """
    flow = flows.flow("payment")
    flow.node(lambda ctx: ctx.wait_for("approved"), name="gross")
"""
VERSION_1 = f"""{PAYMENT}
    flow.node(lambda gross: record("executed", 1) or gross, name="payout")
"""
VERSION_2 = f"""{PAYMENT}
    flow.node(lambda: 7, name="fee")
    flow.node(lambda gross, fee=0: record("executed", 2) or gross - fee, name="payout")
"""


@pytest.mark.timeout(10 * TIMEOUT_SECONDS)
def test_every_run_gives_the_result_of_its_own_version(deploy):
    deployment, runs, unapproved, finished = deploy(VERSION_1), [], [], set()

    def start_batch(*, approve_all=False):
        """Approve the previous batch and half of this one, so that runs are in flight at every step."""
        flow = deployment.module.flow
        batch = flow.start_many([{} for _ in range(RUN_COUNT // 5)])
        runs.extend(batch)
        approved, unapproved[:] = unapproved + batch[::2], batch[1::2]
        for run in approved + unapproved * approve_all:
            flow.notify(run.key, "approved", 100)

    def have_all_ended():
        finished.update(run.key for run in runs if run.key not in finished and run.state.ended)
        return len(finished) == len(runs)

    old_worker = deployment.start_worker(pool="threads", loglevel="WARNING")
    start_batch()
    deployment.rewrite(VERSION_2)
    new_worker = deployment.start_worker(pool="threads", loglevel="WARNING")
    start_batch()
    old_worker.kill("SIGTERM")
    start_batch()
    deployment.rewrite(VERSION_1)
    deployment.start_worker(pool="threads", loglevel="WARNING")
    start_batch(approve_all=True)  # this process has version 1, but the newest live version is 2
    unapproved.clear()
    wait_until(have_all_ended, TIMEOUT_SECONDS)
    new_worker.kill("SIGTERM")
    start_batch(approve_all=True)
    wait_until(have_all_ended, TIMEOUT_SECONDS)

    results = Counter(("fee" in run.nodes, run.result()) for run in runs)
    assert results == {(False, 100): RUN_COUNT * 2 // 5, (True, 93): RUN_COUNT * 3 // 5}
    assert len(deployment.get_records("executed")) == RUN_COUNT


def test_rollback_strands_newer_run_until_it_is_upgraded(deploy):
    deployment = deploy(VERSION_1)
    deployment.module.flow.start().cancel()
    deployment.rewrite(VERSION_2)
    key = deployment.module.flow.start().key
    deployment.rewrite(VERSION_1)
    deployment.start_worker(pool="threads")
    flow = deployment.module.flow
    flow.notify(key, "approved", 100)

    [finding] = [each for each in diagnose(deployment.flows) if each.check == "versions"]
    assert (finding.status, f"Node 'fee' of payment/{key}" in finding.message) == ("problem", True)

    assert flow.get(key).upgrade() == ["payout"]
    assert flow.get(key).wait(TIMEOUT_SECONDS).result() == 100


def test_tick_on_old_worker_uses_newest_live_definition(deploy):
    since = datetime.now(UTC).date() - timedelta(days=2)
    source = """
        flow = flows.flow(
            "sales", period="day", schedule=True, covers="current", since="{}", partitions={{"shop": {}}}
        )
        flow.node(lambda: None, name="count")
    """
    deployment = deploy(source.format(since, ["a"]))
    deployment.start_worker(pool="threads")
    old_engine = deployment.flows.runtime.engine
    deployment.rewrite(source.format(since, ["a", "b"]))
    deployment.start_worker(pool="threads")

    scheduler.tick(old_engine)

    assert [run.key[-1] for run in deployment.module.flow.runs(last=since)] == ["a", "b"]
