"""After the upgrade, workers finish the runs that 0.1.0 left, with the right results.

The tests share one deployment for each variant. Each acts only on its own runs, so they pass in any order.
"""

import re
from dataclasses import dataclass
from decimal import Decimal

import pytest

from celeryflow import InvalidState
from tests.compatibility.http_client import HttpApi, start_flower
from tests.compatibility.storage import WORKER_ENVIRONMENT, deploy_upgraded, read_broker, read_json, restore_broker
from tests.harness import Deployment, wait_until

TIMEOUT_SECONDS = 80


@dataclass
class UpgradedDeployment:
    backend: str
    deployment: Deployment
    api: HttpApi

    def get_run(self, name):
        flow_name, _, key = name.partition("/")
        return wait_until(lambda: self.deployment.flows[flow_name].get(key), TIMEOUT_SECONDS, waiting_for=name)

    def wait_for_result(self, name, node=None):
        """Polls, because `run.wait()` would start a second embedded worker in this process."""
        run = self.get_run(name)
        wait_until(lambda: run.state.ended, TIMEOUT_SECONDS, waiting_for=f"{name} to end")
        assert run.state == "succeeded", run.error
        return run.result(node)

    def wait_for_cause(self, name, kind):
        run = self.get_run(name)
        wait_until(
            lambda: [cause.kind for cause in run.why()] == [kind], TIMEOUT_SECONDS, waiting_for=f"{name}: {kind}"
        )

    def read_calls(self):
        return self.deployment.module.read_calls()


def start_embedded(deployment):
    process = deployment.spawn("dev", "--port", "0", env=WORKER_ENVIRONMENT)
    address = wait_until(lambda: re.search(r"(http://\S+)/flows", process.logs()), TIMEOUT_SECONDS)
    return HttpApi(address[1])


def start_cluster(deployment):
    deployment.start_worker(queues="celery,offline,capped,celery@west", env=WORKER_ENVIRONMENT)
    deployment.start_beat()
    return start_flower(deployment)


@pytest.fixture(scope="module", params=["sqlite", "postgresql", "postgresql with messages"])
def upgraded(request, postgres):
    backend = request.param.split()[0]
    with deploy_upgraded(backend, postgres) as deployment:
        if request.param.endswith("messages"):
            messages = read_json("messages")
            for name in "consumed", "pending", "pending":  # redelivered, undelivered and duplicated
                restore_broker(deployment.redis.client, messages[name])
        yield UpgradedDeployment(
            backend, deployment, (start_embedded if backend == "sqlite" else start_cluster)(deployment)
        )


@pytest.mark.parametrize(
    ("name", "expected_result"),
    [
        ("plain/1", ["before", "before", "before"]),
        ("plain/in transaction", ["after", "after", "after"]),
        ("local/0", ["after", "after", "after"]),
        ("local/2", ["after", "after", "after"]),
        ("queued/1", ["before", "after", "after"]),
        ("running/1", ["before", "after", "after"]),
        ("retrying/1", ["before", "after", "after"]),
        ("versioned/1", "after"),
        ("sleeping/expired", ["before", None, "after"]),
        ("expiring/1", ["before", "timed out", "after"]),
        ("approval/notified", ["before", "stored payload", "after"]),
        ("polling/1", ["before", [["before", Decimal("1.50")], "timed out", "stored payload", "after"], "after"]),
        ("limited/1", ["before", "after", "after"]),
        ("limited/2", ["before", "after", "after"]),
        ("revoked/2", ["before", "after", "after"]),
        ("capped/1", ["before", "after", "after"]),
        ("capped/2", ["before", "after", "after"]),
        ("placed/1", ["before", "after", "after"]),
        ("placed/2", ["before", "after", "after"]),
        ("serial/1", ["before", "after", "after"]),
        ("serial/2", ["after", "after", "after"]),
        ("mark_consumer/20240101", ["before", {"20240101": None}, "after"]),
        ("report/20240107", ["after", {"20240107": {"20240103": "generation 1"}}, "after"]),
        ("queued_lanes/1", [[index * 2, "after"] for index in range(8)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_run_finishes_without_an_operator(upgraded, name, expected_result):
    assert upgraded.wait_for_result(name) == expected_result


def test_split_runs_only_unfinished_shards(upgraded):
    expected_stages = {0: "before", 2: "after", 3: "before", 4: "after", 5: "after", 6: "after", 7: "after"}
    assert upgraded.wait_for_result("sharded/1") == [[index * 2, stage] for index, stage in expected_stages.items()]


def test_retry_runs_only_failed_nodes_and_shards(upgraded):
    upgraded.api.post("/failing/retry", key="1")
    upgraded.api.post("/failed_shard/retry", key="1")

    assert upgraded.wait_for_result("failing/1") == ["before", "after", "after"]
    expected_result = [[index * 2, "after" if index == 3 else "before"] for index in range(8)]
    assert upgraded.wait_for_result("failed_shard/1") == expected_result


def test_unexpired_sleep_continues(upgraded):
    upgraded.wait_for_result("sleeping/expired")
    upgraded.wait_for_cause("sleeping/unexpired", "sleep")
    assert upgraded.get_run("sleeping/unexpired").nodes["last"].state == "pending"


def test_notifications_reach_waiting_and_future_runs(upgraded):
    upgraded.api.post("/approval/notify", key="waiting", name="approved", payload="new payload")
    upgraded.api.post("/approval/start", key="not started")

    assert upgraded.wait_for_result("approval/waiting") == ["before", "new payload", "after"]
    assert upgraded.wait_for_result("approval/not started") == ["after", Decimal("3.00"), "after"]


def test_join_uses_stored_edge_states(upgraded):
    upgraded.api.post("/branching/notify", key="1", name="approved", payload="refunded")

    run = upgraded.get_run("branching/1")
    wait_until(lambda: run.state.ended, TIMEOUT_SECONDS)
    assert (run.state, run.result("report")) == ("failed", [5, "refunded", "not reviewed"])


def test_stored_values_reach_nodes_unchanged(upgraded):
    upgraded.api.post("/typed/notify", key="1", name="approved")

    application = upgraded.deployment.module
    assert upgraded.wait_for_result("typed/1") == {
        "tagged": ascii(application.VALUES),
        "payload": ascii(application.VALUES),
        "position": ascii(application.Position(application.Status.BLOCKED, (1, 2))),
        "unannotated": ascii([[1, 2], "blocked", {"status": "blocked", "bounds": [1, 2]}]),
        "cents": [500, 500],
        "secrets": ["text secret", b"byte secret"],
    }


def test_stored_default_params_apply_to_new_runs(upgraded):
    upgraded.api.post("/configured/start", key="2")
    assert upgraded.wait_for_result("configured/2", "work") == {"rate": Decimal("0.25")}


def test_idempotency_key_is_unchanged(upgraded):
    _, released_key, _ = upgraded.wait_for_result("idempotent/1")
    upgraded.api.post("/idempotent/rerun", key="1", node="work")
    assert upgraded.wait_for_result("idempotent/1") == ["before", released_key, "after"]


def test_manual_node_waits_for_an_operator(upgraded):
    upgraded.wait_for_cause("manual/1", "operator")
    upgraded.api.post("/manual/mark", key="1", node="work", state="succeeded")
    assert upgraded.wait_for_result("manual/1") == ["before", "before", "after"]


def test_pruned_run_does_not_start_again(upgraded):
    response = upgraded.api.post("/archived/start", key="1")

    assert (response["is_new"], response["state"]) == (False, "succeeded")
    with pytest.raises(InvalidState, match="pruned"):
        upgraded.get_run("archived/1").result()


@pytest.mark.parametrize(
    ("limit_name", "names"), [("closed", ["closed/1", "drained/1"]), ("contended", ["contended/1"])]
)
def test_stored_limit_parks_nodes_until_raised(upgraded, limit_name, names):
    for name in names:
        upgraded.wait_for_cause(name, "limit")
    upgraded.api.post("/-/limit", name=limit_name, size=1)
    for name in names:
        assert upgraded.wait_for_result(name) == ["before", "after", "after"]


def test_stored_pause_parks_nodes_until_resumed(upgraded):
    upgraded.wait_for_cause("paused/1", "pause")
    upgraded.api.post("/paused/resume")
    assert upgraded.wait_for_result("paused/1") == ["after", "after", "after"]


def test_backfills_can_be_cancelled_and_resumed(upgraded):
    backfill_id = read_json(f"{upgraded.backend}-backfills")["cancelled"]
    assert upgraded.api.post("/-/cancel-backfill", id=backfill_id)["cancelled"] == 2
    upgraded.api.post("/backfilled/resume")

    for key in "20240101", "20240102":
        assert upgraded.wait_for_result(f"backfilled/{key}") == ["after", "after", "after"]
    assert [run.key for run in upgraded.deployment.flows["backfilled"].runs("cancelled")] == ["20240103", "20240104"]


def test_needs_are_met_by_a_new_upstream_run(upgraded):
    upgraded.api.post("/source/start", at="2024-01-08")

    upstream_results = {"20240108": "generation 1"}
    for flow_name in "consumer", "node_consumer", "newest_consumer":
        assert upgraded.wait_for_result(f"{flow_name}/20240108") == ["before", upstream_results, "after"]
    assert upgraded.wait_for_result("report/20240108", "work") == {"20240108": upstream_results}


def test_stale_runs_are_repaired_by_a_cascade(upgraded):
    assert [upgraded.get_run(f"{name}/20240101").stale for name in ("consumer", "report")] == [True, True]
    upgraded.api.post("/consumer/rerun", key="20240101", cascade=True)

    assert upgraded.wait_for_result("report/20240101", "work") == {"20240101": {"20240101": "generation 2"}}
    assert not upgraded.get_run("report/20240101").stale


@pytest.mark.parametrize(
    ("upstream_name", "dependent_name"),
    [("source/20240102", "consumer/20240102"), ("lookback/20240101", "lookback/20240102")],
)
def test_rerun_follows_stored_lineage(upgraded, upstream_name, dependent_name):
    flow_name, key = upstream_name.split("/")
    response = upgraded.api.post(f"/{flow_name}/rerun", key=key)

    assert [f"{run['flow']}/{run['key']}" for run in response["runs"]] == [upstream_name, dependent_name]
    assert upgraded.get_run(dependent_name).stale


def test_node_resumes_when_its_upstream_is_redone(upgraded):
    upgraded.api.post("/redone/notify", key="20240101", name="approved", payload="corrected")
    assert upgraded.wait_for_result("redo_consumer/20240101", "work") == {"20240101": "corrected"}


def test_partitioned_runs_continue_their_sequence(upgraded):
    upgraded.api.post("/holdings/backfill", first="2024-01-02", last="2024-01-02")

    assert upgraded.wait_for_result("holdings/20240103/fund=A", "work") == 3
    assert upgraded.wait_for_result("valuation/20240102", "work") == {"20240102/fund=A": 2, "20240102/fund=7": 2}


def test_schedule_continues_from_its_cursor(upgraded):
    assert upgraded.wait_for_result("scheduled/20240115", "work") == 7

    stages = {run.key[-2:]: run.result("first") for run in upgraded.deployment.flows["scheduled"].runs()}
    assert stages == dict.fromkeys(["05", "08", "09"], "before") | dict.fromkeys(["10", "11", "12", "15"], "after")


def test_events_reach_only_their_pending_handlers(upgraded):
    expected_calls = {
        ("audit_event", "run_cancelled", "approval", "cancelled"),
        ("send_alert", "run_failed", "failing", "1", 2024, None),
        ("send_alert", "deadline_missed", "late", "1", 2024, "notification"),
    }
    wait_until(lambda: expected_calls <= set(upgraded.read_calls()), TIMEOUT_SECONDS, waiting_for=str(expected_calls))

    completed_calls = {("audit_event", "run_failed", "failing", "1"), ("audit_event", "deadline_missed", "late", "1")}
    assert completed_calls.isdisjoint(upgraded.read_calls())


def test_released_messages_are_consumed_without_repeating_work(upgraded):
    queue_keys = {key for messages in read_json("messages").values() for key in messages if "old@host" not in key}
    wait_until(lambda: queue_keys.isdisjoint(read_broker(upgraded.deployment.redis.client)), TIMEOUT_SECONDS)
    for name in "queued/1", "queued_lanes/1":
        upgraded.wait_for_result(name)

    calls = [call for call in upgraded.read_calls() if call[0] in ("queued", "queued_lanes", "archived", "latest")]
    expected_calls = [("queued", "1", "work", None), ("queued", "1", "last", None)]
    expected_calls += [("queued_lanes", "1", "items", index) for index in range(8)]
    assert sorted(calls) == sorted(expected_calls)
    assert upgraded.get_run("revoked/1").state == "cancelled"
    assert re.findall(r".*(?:unregistered task|raised unexpected).*", upgraded.deployment.logs()) == []
