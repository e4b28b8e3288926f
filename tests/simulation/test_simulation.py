import itertools
from contextlib import closing
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from celeryflow.domain.config import WorkerProfile
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.store.shards import ShardQueries
from celeryflow.store.steps import StepQueries
from tests.simulation.case import Scenario, SimulationCase, run_seed
from tests.simulation.faults import FAULTS_BY_POINT, DuplicateAndDelayFaults, FaultInjector, SingleFault
from tests.simulation.invariants import LIMIT_NAME, LIMIT_SIZE
from tests.simulation.model import NodeModel, generate_graph
from tests.simulation.ports import FaultyDatabase


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with closing(FaultyDatabase(f"sqlite:///{tmp_path_factory.mktemp('simulation')}/flows.db")) as database:
        yield database


def assert_no_violations(case, label):
    assert not case.violations, f"{label}: {case.violations[0]}\n{case.format_trace()}"


def is_violation_detected(database, text):
    return any(text in violation for seed in range(250) for violation in run_seed(database, seed).violations)


@pytest.mark.slow
def test_runs_match_model_under_random_faults(database):
    injected = set()
    for seed in range(200):
        case = run_seed(database, seed)
        assert_no_violations(case, f"Seed {seed}")
        injected |= case.faults.injected_counts.keys()

    assert injected == {(point, fault) for point, faults in FAULTS_BY_POINT.items() for fault in faults}


def test_runs_match_model_under_random_faults_on_postgresql(database_url):
    with closing(FaultyDatabase(database_url)) as database:
        for seed in range(1_000, 1_025):
            assert_no_violations(run_seed(database, seed), f"Seed {seed}")


@pytest.mark.parametrize("dispatch", ["broker", "local"])
@pytest.mark.parametrize(
    ("point", "fault"),
    [
        *itertools.product(["before commit", "after commit", "before publish", "after publish"], ["kill worker"]),
        *itertools.product(["before read", "after commit", "before publish"], ["error"]),
    ],
)
def test_run_recovers_from_a_fault_at_every_read_commit_and_publish(database, point, fault, dispatch):
    post_options = {"transactional": True, "limit": LIMIT_NAME}
    nodes = [
        NodeModel("read"),
        NodeModel("check", {"read": "plain"}, transient_failure_count=1, options={"retry_delay": 0.1}),
        NodeModel("post", {"read": "plain"}, shard_actions=["return"] * 2, options=post_options),
        NodeModel("close", {"check": "plain", "post": "plain"}, options={"transactional": True}),
    ]
    scenario = Scenario(nodes, {"dispatch": dispatch})
    for occurrence in itertools.count(1):
        case = SimulationCase(database, scenario, Random(0), SingleFault(point, fault, occurrence)).run()
        assert_no_violations(case, f"Fault at occurrence {occurrence}")
        if not case.faults.injected_counts:
            break

    assert occurrence > 5


@settings(max_examples=120, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=False), st.sampled_from(["broker", "local"]), st.integers(0, 1_000))
def test_duplicated_and_reordered_messages_need_no_sweeper(database, graph_random, dispatch, seed):
    nodes, random = generate_graph(graph_random, max_node_count=12), Random(seed)
    for node in nodes:
        node.seconds, node.options["retry_delay"] = random.choice([0, 0.01, 0.1]), 0
    scenario = Scenario(nodes, {"dispatch": dispatch})

    case = SimulationCase(database, scenario, random, DuplicateAndDelayFaults(random), has_sweepers=False).run()

    assert_no_violations(case, "This graph")
    for unit, execution_count in case.checker.execution_counts.items():
        _, name, role, shard = unit.split("/")
        node = case.checker.nodes[name]
        action = node.shard_actions[int(shard)] if role == "shard" else node.action
        attempt_count = node.transient_failure_count + 1
        if action == "raise" and node.action == "raise":
            attempt_count = max(attempt_count, 2)
        assert execution_count == (1 if role == "merge" else attempt_count), unit


def test_no_result_is_committed_into_a_run_started_after_a_rollback(database_url):
    scenario = Scenario([NodeModel("work", seconds=0.3)], run_count=2, initial_lag_seconds=0.1)
    with closing(FaultyDatabase(database_url)) as database:
        for seed in range(12):
            case = SimulationCase(database, scenario, Random(seed), FaultInjector()).run()

            assert_no_violations(case, f"Seed {seed}")
            assert case.rollback_count == 1


def test_rollback_after_any_commit_posts_each_shard_once_and_loses_no_wake_up(database):
    options = {"transactional": True, "parallelism": 1}
    nodes = [NodeModel("post", shard_actions=["return"] * 3, seconds=0.002, options=options)]
    for seed, occurrence in itertools.product(range(3), range(1, 20)):
        faults = SingleFault("after commit", "lose later commits", occurrence)
        case = SimulationCase(database, Scenario(nodes, has_dependant=True), Random(seed), faults).run()

        assert_no_violations(case, f"Seed {seed}, rollback to commit {occurrence}")


def test_rerun_of_a_running_node_respects_max_active_runs(database):
    scenario = Scenario([NodeModel("work", seconds=6)], {"max_active_runs": 1}, run_count=2, operator_action="rerun")
    for seed in range(5):
        assert_no_violations(SimulationCase(database, scenario, Random(seed), FaultInjector()).run(), f"Seed {seed}")


@pytest.mark.parametrize("seed", range(10, 15))
def test_same_seed_produces_same_trace(database, seed):
    assert run_seed(database, seed).format_trace() == run_seed(database, seed).format_trace()


def test_missing_token_check_on_nodes_is_detected(database, monkeypatch):
    monkeypatch.setattr(LockedRun, "find_claimed", lambda run, claimed: run.snapshot.steps.get(claimed.key))

    assert is_violation_detected(database, "two results in one generation")


def test_missing_token_check_on_shards_is_detected(database, monkeypatch):
    scenario = Scenario([NodeModel("post", shard_actions=["return"], options={"transactional": True})])

    def run_with_frozen_shard():
        cases = (
            SimulationCase(database, scenario, Random(seed), SingleFault("in body", "freeze worker", 3))
            for seed in range(4)
        )
        return [violation for case in cases for violation in case.run().violations]

    def save_unconditionally(queries, lane, shard, result):
        return queries._modify(bool, t"UPDATE celeryflow_shards SET state = 'succeeded', result = {result} RETURNING 1")

    assert run_with_frozen_shard() == []
    monkeypatch.setattr(StepQueries, "set_deadline", lambda queries, *_: queries._select(bool, t"SELECT 1"))
    monkeypatch.setattr(ShardQueries, "save_result_if_claimed", save_unconditionally)
    assert "r0/post/shard/0 was posted 2 times in one generation" in run_with_frozen_shard()


def test_exceeded_limit_is_detected(database, monkeypatch):
    monkeypatch.setattr("tests.simulation.case.LIMIT_SIZE", LIMIT_SIZE + 1)

    assert is_violation_detected(database, "concurrently under a limit")


def test_overcommitted_worker_is_detected(database, monkeypatch):
    def make_overstated_profile(*args, resources, **kwargs):
        return WorkerProfile(*args, resources={"cpu": resources["cpu"] + 1}, **kwargs)

    monkeypatch.setattr("tests.simulation.cluster.WorkerProfile", make_overstated_profile)

    assert is_violation_detected(database, "ran bodies that requested")
