from random import Random

import pytest

from celeryflow.domain.completion import AttemptEnded
from celeryflow.domain.config import RuntimeConfig
from celeryflow.domain.effects import EmitEvent, RevokeAttempt, SendMessage, SetEdge, SetResult, WakeDependants
from celeryflow.domain.lifecycle import RunCancelled
from celeryflow.domain.outcomes import Skipped, Split, Succeeded
from celeryflow.domain.snapshot import MissingSteps
from celeryflow.domain.state import StepKey
from celeryflow.domain.transitions import BACKFILL_RANK_OFFSET, apply_event
from tests.domain.in_memory_run import NOW, start_run


def test_created_run_queues_only_its_roots():
    run = start_run("a b a>c b>c")

    assert run.states == {"a": "queued", "b": "queued", "c": "pending"}
    assert run.effects == [SendMessage(StepKey(name), run.get_step(name).dispatch_id) for name in "ab"]
    assert run.get_step("a").dispatch_id != run.get_step("b").dispatch_id
    assert (run.row.unfinished_node_count, run.row.in_progress_step_count) == (3, 2)


def test_success_returns_only_the_changed_steps_and_typed_effects():
    run = start_run("a>b b>c")

    transition = run.execute("a", Succeeded("42"))

    assert transition.steps.keys() == {StepKey("a"), StepKey("b")}
    assert transition.effects == [
        SetResult("a", "42"),
        SetEdge("a", "b", "satisfied"),
        SendMessage(StepKey("b"), run.get_step("b").dispatch_id),
        WakeDependants(["a"]),
    ]
    assert (run.get_step("a").token, run.get_step("a").ended_at) == (None, NOW)


def test_last_node_ends_the_run_and_wakes_all_dependants():
    run = start_run("a")

    run.succeed("a")

    assert (run.row.state, run.row.ended_at, run.row.in_progress_step_count) == ("succeeded", NOW, 0)
    assert run.get_effects(EmitEvent) == [EmitEvent("run_succeeded", "flow", {"key": "key", "message": None})]
    assert run.get_effects(WakeDependants) == [WakeDependants(None)]


@pytest.mark.parametrize(
    ("kind", "source_outcome", "expected_edge", "expected_target"),
    [
        ("plain", "succeeded", "satisfied", "queued"),
        ("plain", "skipped", "unsatisfied", "skipped"),
        ("plain", "failed", "blocked", "upstream_failed"),
        ("when", "selected", "satisfied", "queued"),
        ("when", "succeeded", "unsatisfied", "skipped"),
        ("when", "skipped", "unsatisfied", "skipped"),
        ("when", "failed", "blocked", "upstream_failed"),
        ("failed", "succeeded", "unsatisfied", "skipped"),
        ("failed", "skipped", "unsatisfied", "skipped"),
        ("failed", "failed", "satisfied", "queued"),
        ("always", "succeeded", "satisfied", "queued"),
        ("always", "skipped", "satisfied", "queued"),
        ("always", "failed", "satisfied", "queued"),
    ],
)
def test_edge_resolves_by_kind_and_source_state(kind, source_outcome, expected_edge, expected_target):
    run = start_run(f"a>b:{kind}")
    outcomes = {"succeeded": Succeeded("1"), "selected": Succeeded("1", ["b"]), "skipped": Skipped()}

    run.fail("a") if source_outcome == "failed" else run.execute("a", outcomes[source_outcome])

    assert (run.edges["a", "b"], run.states["b"]) == (expected_edge, expected_target)


@pytest.mark.parametrize(("join", "expected"), [("all", "skipped"), ("any", "queued")])
def test_join_is_evaluated_only_after_all_edges_resolve(join, expected):
    run = start_run("a b a>c b>c", {"c": {"join": join}})

    run.succeed("a")
    assert run.states["c"] == "pending"
    run.execute("b", Skipped())

    assert run.states["c"] == expected


def test_blocked_edge_overrides_join_any():
    run = start_run("a b a>c b>c", {"c": {"join": "any"}})

    run.succeed("a")
    run.fail("b")

    assert run.states["c"] == "upstream_failed"


def test_failure_propagates_to_a_handler_and_still_fails_the_run():
    run = start_run("a>b b>c c>handler:failed")

    run.fail("a")
    assert run.states == {"a": "failed", "b": "upstream_failed", "c": "upstream_failed", "handler": "queued"}
    assert [event.name for event in run.get_effects(EmitEvent)] == ["node_failed"]
    run.succeed("handler")

    assert (run.row.state, run.row.error) == ("failed", "a: ValueError")


def test_fail_fast_cancels_other_branches_but_not_failure_handlers():
    run = start_run("a b a>c a>handler:failed b>d", fail_fast=True)
    run.claim("b")

    run.fail("a")

    expected = {"a": "failed", "b": "cancelled", "c": "upstream_failed", "d": "cancelled", "handler": "queued"}
    assert run.states == expected
    assert [(each.step.node, each.step.token) for each in run.get_effects(RevokeAttempt)] == [("b", "token")]


def test_long_cascade_does_not_recurse():
    run = start_run(" ".join(f"n{index}>n{index + 1}" for index in range(1_500)))

    run.execute("n0", Skipped())

    assert set(run.states.values()) == {"skipped"}
    assert run.row.state == "succeeded"


def test_missing_steps_are_requested_one_level_at_a_time():
    run = start_run("a>b a>c b>d")
    run.claim("a")
    unloaded = {key: run.snapshot.steps.pop(key) for key in map(StepKey, "bcd")}
    event, requests = AttemptEnded(StepKey("a"), Skipped()), []

    while isinstance(result := apply_event(run.snapshot, event, NOW, Random(0)), MissingSteps):
        requests.append([key.node for key in result.keys])
        assert run.get_step("a").state == "running"
        run.snapshot.steps |= {key: unloaded[key] for key in result.keys}

    assert requests == [["b", "c"], ["d"]]
    assert result.run.state == "succeeded"


def test_missing_lanes_are_requested_by_node():
    run = start_run("a", {"a": {"sharded": True}})
    run.execute("a", Split({"": 2}, []))
    run.snapshot.lanes.clear()

    assert apply_event(run.snapshot, RunCancelled("operator"), NOW, Random(0)) == MissingSteps(lanes_of="a")


def test_equal_inputs_produce_equal_transitions():
    run = start_run("a>b a>c")
    run.claim("a")
    event = AttemptEnded(StepKey("a"), Succeeded("1"))

    assert apply_event(run.snapshot, event, NOW, Random(7)) == apply_event(run.snapshot, event, NOW, Random(7))


@pytest.mark.parametrize(("backfill_id", "expected"), [(None, -5), ("backfill", BACKFILL_RANK_OFFSET - 5)])
def test_priority_rank_puts_a_backfill_after_live_work(backfill_id, expected):
    run = start_run("a", {"a": {"priority": 5}}, backfill_id=backfill_id)

    assert run.get_step("a").priority_rank == expected


def test_step_of_a_drained_site_is_queued_at_its_substitute():
    config = RuntimeConfig(drains={"east": "west"}, failovers={"west": "north", "north": "east"})

    assert start_run("a", {"a": {"site": "east"}}, config=config).get_step("a").queue == "celery@north"
