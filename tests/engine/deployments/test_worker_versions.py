import pytest

from celeryflow import CeleryFlow, DefinitionError
from celeryflow.testing import simulate
from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded, list_attempt_outcomes, with_short_timeouts

COMMON_SOURCE = """
    flow = flows.flow("books")

    @flow.node
    def a(ctx):
        if ctx.params.get("slow"):
            ctx.wait_for("go")
"""
OLD_SOURCE = with_short_timeouts(
    COMMON_SOURCE
    + """
    @flow.node
    def b(a):
        return "b"
"""
)
NEW_SOURCE = with_short_timeouts(
    COMMON_SOURCE
    + """
    @flow.node
    def renamed(a):
        return "renamed"

    @flow.split(parallelism=2)
    def c(renamed):
        return range(4)

    @c.shard
    def each(item):
        return item
"""
)


def start_runs(deployment, **params):
    return deployment.module.flow.start_many([{"params": params} for _ in range(6)])


def test_each_run_keeps_its_graph_while_two_versions_are_deployed(deploy):
    deployment = deploy(OLD_SOURCE)
    deployment.start_worker(pool="threads")
    old_flow, before = deployment.module.flow, start_runs(deployment, slow=True)
    deployment.rewrite(NEW_SOURCE)
    deployment.start_worker(pool="threads")

    during = [*start_runs(deployment), old_flow.start()]
    for run in before:
        deployment.module.flow.notify(run.key, "go")

    for run in before:
        assert (list(assert_succeeded(run).nodes), run.result()) == (["a", "b"], "b")
    for run in during:  # also the one that a process with the old code started
        assert (list(assert_succeeded(run).nodes), run.result()) == (["a", "renamed", "c"], [0, 1, 2, 3])
    assert {outcome for run in before + during for outcome in list_attempt_outcomes(run)} == {"succeeded", "split"}


def test_node_with_missing_code_is_reported_and_runs_after_redeployment(deploy):
    deployment = deploy(OLD_SOURCE)
    run = deployment.module.flow.start()
    deployment.rewrite(NEW_SOURCE)
    deployment.start_worker(pool="solo")

    cause = wait_until(lambda: [cause for cause in run.why() if cause.kind == "code"], TIMEOUT_SECONDS)[0]
    assert (cause.node, "lacks its code" in cause.message) == ("b", True)

    deployment.rewrite(OLD_SOURCE)
    deployment.start_worker(pool="solo")
    assert assert_succeeded(run).result() == "b"
    assert run.nodes["b"].attempts == 1


def test_rollback_becomes_current_only_after_newer_workers_stop(deploy):
    deployment = deploy(OLD_SOURCE)
    old_digest = deployment.module.flow.start() and deployment.module.flow.code.spec.digest
    deployment.rewrite(NEW_SOURCE)
    newer_worker = deployment.start_worker(pool="solo")
    deployment.rewrite(OLD_SOURCE)
    deployment.start_worker(pool="solo")

    assert list(assert_succeeded(deployment.module.flow.start()).nodes) == ["a", "renamed", "c"]
    assert deployment.run_sql("SELECT definition FROM celeryflow_flows") != [(old_digest,)]

    newer_worker.kill("SIGTERM")

    wait_until(lambda: deployment.run_sql("SELECT definition FROM celeryflow_flows") == [(old_digest,)])
    assert list(assert_succeeded(deployment.module.flow.start()).nodes) == ["a", "b"]


def build_app(**options):
    flows = CeleryFlow()
    flows.flow("close", **options).node(name="work")(lambda: None)
    return flows


@pytest.mark.parametrize(
    "changed_options",
    [{"period": "hour"}, {"period": "day", "timezone": "Asia/Tokyo"}, {"period": "day", "day_starts": "15:00"}, {}],
)
def test_period_or_timezone_cannot_change_after_first_run(any_database_url, changed_options):
    with simulate(build_app(**changed_options), database=any_database_url):
        pass
    with simulate(flows := build_app(period="day"), database=any_database_url):
        flows["close"].start(at="2027-01-01")

    with (
        pytest.raises(DefinitionError, match="give the flow a new name"),
        simulate(build_app(**changed_options), database=any_database_url),
    ):
        pass


def test_worker_exits_when_it_detects_changed_period_after_startup(deploy, postgres):
    source = "flow = flows.flow('close', period={!r}); flow.node(name='work')(lambda ctx: record(ctx.key))"
    deployment = deploy(source.format("day"))
    deployment.module.flow.start(at="2027-01-01").cancel()
    deployment.rewrite(source.format("month"))
    postgres.stop()
    worker = deployment.start_worker()

    postgres.start()

    assert worker.wait() == 1
    assert "give the flow a new name" in worker.logs()
