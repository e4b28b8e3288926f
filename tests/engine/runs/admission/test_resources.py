import pytest

from celeryflow import best_fit, least_loaded
from tests.engine.manual_cluster import start_runs


def test_step_is_assigned_only_to_worker_with_enough_resources(cluster):
    train = cluster.declare_flow("train", resources={"gpu": 1, "memory": "6GB"})
    cluster.start_simulation()
    cluster.add_worker("plain", "memory=64GB")
    cluster.add_worker("small", "gpu=4,memory=4GB")
    cluster.add_worker("large", "gpu=4,memory=12GB")
    start_runs(train, "abc")

    assert cluster.deliver_messages() == ["a", "b"]
    assert {each.name: each.used for each in cluster.flows.workers()} == {
        "large": {"gpu": 2, "memory": 12 * 2**30},
        "plain": {},
        "small": {},
    }
    assert cluster.finish_run("a") == ["b", "c"]
    assert set(cluster.destinations.values()) == {"large"}


def test_assignment_respects_slot_count_and_sums_fractions(cluster):
    flow = cluster.declare_flow("tenth", resources={"cpu": 0.1})
    cluster.start_simulation()
    cluster.add_worker("few_slots", "cpu=8", slots=1)
    cluster.add_worker("little_cpu", "cpu=0.3")
    start_runs(flow, "abcde")

    cluster.deliver_messages()
    assert sorted(cluster.destinations.values()) == ["few_slots", *["little_cpu"] * 3]


def select_last_by_name(request, offers):
    assert request == {"cpu": 2}
    return max(offers, key=lambda offer: offer.worker)


@pytest.mark.parametrize(
    ("policy", "expected"),
    [(least_loaded, ["b", "c", "a"]), (best_fit, ["a", "a", "c"]), (select_last_by_name, ["c", "c", "c"])],
)
def test_placement_policy_selects_among_eligible_workers(cluster, policy, expected):
    cluster.configure(placement=policy)
    flow = cluster.declare_flow("job", resources={"cpu": 2})
    cluster.start_simulation()
    for name, cpu in {"a": 4.5, "b": 7, "c": 6}.items():
        cluster.add_worker(name, f"cpu={cpu}")
    start_runs(flow, "xyz")

    cluster.deliver_messages()
    assert [cluster.destinations[key] for key in "xyz"] == expected


@pytest.mark.parametrize("policy", [lambda request, offers: 1 / 0, lambda request, offers: "elsewhere"])
def test_failing_placement_policy_is_logged_and_step_still_runs(cluster, policy, caplog):
    cluster.configure(placement=policy)
    flow = cluster.declare_flow("job", resources={"cpu": 1})
    cluster.start_simulation()
    cluster.add_worker("a", "cpu=1")
    flow.start(key="x")

    assert cluster.deliver_messages() == ["x"]
    assert "placement policy" in caplog.text


@pytest.mark.parametrize("limit", [None, "db"])
def test_small_requests_do_not_starve_large_request(cluster, limit):
    cluster.configure(limits={"db": 3})
    small = cluster.declare_flow("small", resources={"cpu": 1}, limit=limit)
    large = cluster.declare_flow("large", resources={"cpu": 3}, limit=limit)
    cluster.start_simulation()
    cluster.add_worker("only", "cpu=3")
    start_runs(small, "abc")
    start_runs(large, "L")
    start_runs(small, "def")

    assert cluster.deliver_messages() == ["a", "b", "c"]
    assert cluster.finish_run("a") == ["b", "c"]
    assert cluster.finish_run("b") == ["c"]
    assert cluster.finish_run("c") == ["L"]
    assert cluster.finish_run("L") == ["d", "e", "f"]


def test_large_request_reserves_worker_with_smallest_shortfall(cluster):
    small = cluster.declare_flow("small", resources={"cpu": 1})
    large = cluster.declare_flow("large", resources={"cpu": 2})
    cluster.start_simulation()
    cluster.add_worker("one", "cpu=2")
    cluster.add_worker("two", "cpu=2")
    start_runs(small, "abcd")
    start_runs(large, "L")
    start_runs(small, "ef")
    cluster.deliver_messages()
    keys_by_worker = {
        worker: [key for key, destination in cluster.destinations.items() if destination == worker]
        for worker in ("one", "two")
    }

    assert len(cluster.finish_run(keys_by_worker["two"][0])) == 3
    assert "L" in cluster.finish_run(keys_by_worker["two"][1])
    assert "e" in cluster.finish_run(keys_by_worker["one"][0])


def test_request_waiting_for_gpu_does_not_reserve_cpus(cluster):
    train = cluster.declare_flow("train", resources={"gpu": 1, "cpu": 1})
    count = cluster.declare_flow("count", resources={"cpu": 1})
    cluster.start_simulation()
    cluster.add_worker("only", "cpu=4,gpu=1")
    start_runs(train, "abc")
    start_runs(count, "xyz")

    assert cluster.deliver_messages() == ["a", "x", "y"]
    assert cluster.finish_run("a") == ["b", "x", "y"]


def test_unsatisfiable_request_is_reported_blocks_nothing_and_runs_on_new_worker(cluster):
    huge = cluster.declare_flow("huge", resources={"memory": "1TB"})
    small = cluster.declare_flow("small", resources={"memory": "1GB"})
    cluster.start_simulation()
    cluster.add_worker("normal", "memory=2GB")
    [run] = start_runs(huge, "H")
    start_runs(small, "ab")

    assert cluster.deliver_messages() == ["a", "b"]
    assert "could ever meet" in str(run.why())
    cluster.add_worker("large", "memory=2TB")
    assert "H" in cluster.deliver_messages()


def test_unclaimed_step_is_reassigned_when_worker_dies(cluster):
    flow = cluster.declare_flow("job", resources={"cpu": 1})
    cluster.start_simulation()
    cluster.add_worker("killed", "cpu=1")
    flow.start(key="a")
    cluster.add_worker("other", "cpu=1")

    cluster.kill_worker("killed")
    cluster.advance_clock(31)
    assert [message.worker for message in cluster.messages] == ["killed", "other"]
    assert cluster.deliver_messages() == ["a"]
    assert cluster.destinations == {"a": "other"}


def test_step_is_reassigned_from_saturated_worker_to_idle_worker(cluster):
    flow = cluster.declare_flow("job", resources={"cpu": 1})
    cluster.start_simulation()
    cluster.add_worker("large", "cpu=8", slots=1)
    cluster.add_worker("small", "cpu=2", slots=1)
    cluster.busy_slot_counts.update(large=1, small=1)
    flow.start(key="a")

    cluster.advance_clock(31)
    assert [message.worker for message in cluster.messages] == ["large"]
    cluster.busy_slot_counts["small"] = 0
    cluster.advance_clock(1)
    assert cluster.deliver_messages() == ["a"]
    assert cluster.destinations == {"a": "small"}


def test_step_is_not_assigned_to_incompatible_worker(cluster):
    flow = cluster.declare_flow("job", resources={"cpu": 1})
    cluster.start_simulation()
    cluster.add_worker("other_app", "cpu=64", definitions={"other_flow": "digest"})
    cluster.add_worker("older_version", "cpu=64", has_own_queue=False)
    cluster.add_worker("other_queue", "cpu=64", queues=["other"])
    cluster.add_worker("compatible", "cpu=1")
    start_runs(flow, "ab")

    cluster.deliver_messages()
    assert cluster.destinations == {"a": "compatible"}
