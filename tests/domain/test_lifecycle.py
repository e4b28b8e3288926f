from copy import replace

import pytest

from celeryflow.domain import effects
from celeryflow.domain.conditions import Need, PartitionList, Sleep, UnsatisfiableNeed
from celeryflow.domain.config import ALL_FLOWS, RuntimeConfig
from celeryflow.domain.constraints import SHARED, AdmissionKey, decode_admission_key
from celeryflow.domain.lifecycle import ClaimRejected, ConditionMet, LatestRunStarting, RunCancelled, StepRequeued
from celeryflow.domain.outcomes import Split, Suspended
from celeryflow.domain.state import StepKey, StepState
from tests.domain.in_memory_run import NOW, start_run

WITH_LIMIT = RuntimeConfig(limits={"pool": 1})


def test_roots_wait_until_every_condition_of_the_run_is_met():
    first, second = Need("upstream", "1", id=1), Need("upstream", "2", id=2)
    run = start_run("a>b", dependencies=[first, second])
    assert run.get_effects(effects.CheckDependencies)

    run.apply(ConditionMet(first))
    assert run.states == {"a": "waiting", "b": "pending"}
    run.apply(ConditionMet(second))

    assert run.states == {"a": "queued", "b": "pending"}
    assert run.get_effects(effects.UpdateCondition) == [effects.UpdateCondition(replace(second, is_met=True))]


def test_condition_met_before_its_node_is_reached_queues_nothing():
    need = Need("upstream", "1", step=StepKey("b"))
    run = start_run("a>b", dependencies=[need])

    run.apply(ConditionMet(need))
    assert run.states["b"] == "pending"
    run.succeed("a")

    assert run.states["b"] == "queued"


def test_partition_list_is_replaced_by_its_needs():
    partitions, need = PartitionList("upstream", "1", id=7), Need("upstream", "1/fund=A")
    run = start_run("a", dependencies=[partitions])

    run.apply(ConditionMet(partitions, [need]))

    assert (run.states["a"], run.row.unmet_condition_count, run.get_added_condition()) == ("waiting", 1, need)
    assert effects.DeleteCondition(7) in run.effects


def test_unsatisfiable_need_fails_its_node_only_when_it_is_reached():
    run = start_run("a>b", dependencies=[UnsatisfiableNeed("b", "no such period")])
    assert run.states["b"] == "pending"

    run.succeed("a")

    assert (run.states["b"], run.row.error) == ("failed", "b: no such period")


def test_unsatisfiable_replacement_fails_a_waiting_node_and_clears_its_conditions():
    partitions = PartitionList("upstream", "1", step=StepKey("a"))
    run = start_run("a", dependencies=[partitions])

    run.apply(ConditionMet(partitions, [UnsatisfiableNeed("a", "no such partition")]))

    assert (run.row.state, run.get_step("a").unmet_condition_count) == ("failed", 0)


def test_cancel_revokes_attempts_and_deletes_conditions():
    run = start_run("done running waiting sharded running>pending", {"sharded": {"sharded": True}})
    run.succeed("done")
    run.claim("running")
    run.execute("waiting", Suspended(Sleep(due_at=NOW + 1)))
    run.execute("sharded", Split({"": 2}, []))
    run.claim("sharded", 1)
    run.row.deadline_missed = True

    run.apply(RunCancelled("operator"))

    assert {step.state for step in run.snapshot.steps.values() if step.node != "done"} == {"cancelled"}
    assert (run.states["done"], run.row.state, run.row.in_progress_step_count) == ("succeeded", "cancelled", 0)
    assert [each.step.key for each in run.get_effects(effects.RevokeAttempt)] == [("running", 0), ("sharded", 1)]
    assert not any(step.token for step in run.snapshot.steps.values())
    assert effects.DeleteNodeConditions(["waiting"]) in run.effects
    assert effects.ClearAlerts() in run.effects
    assert [event.name for event in run.get_effects(effects.EmitEvent)] == ["run_cancelled"]


def test_cancel_does_not_start_failure_handlers():
    run = start_run("a>handler:always")

    run.apply(RunCancelled("operator"))

    assert (run.states["handler"], run.get_effects(effects.SendMessage)) == ("cancelled", [])


def test_latest_run_supersedes_older_runs():
    run = start_run("a", catchup="latest")

    run.apply(LatestRunStarting(None))

    assert (run.row.has_started, run.effects) == (True, [effects.SupersedeOlderRuns()])


def test_run_is_cancelled_when_a_newer_run_has_started():
    run = start_run("a", catchup="latest")

    run.apply(LatestRunStarting("newer"))

    assert (run.row.state, run.row.has_started) == ("cancelled", False)
    assert "Superseded by newer" in run.row.error


def test_requeued_step_gets_a_new_dispatch_id():
    run = start_run("a")
    previous = run.get_step("a").dispatch_id

    run.apply(StepRequeued(StepKey("a")))

    assert run.effects == [effects.SendMessage(StepKey("a"), run.get_step("a").dispatch_id)]
    assert run.get_step("a").dispatch_id != previous


@pytest.mark.parametrize(
    ("node_options", "run_options", "expected_key"),
    [
        ({"limit": "pool"}, {"config": WITH_LIMIT}, AdmissionKey(SHARED, "pool", "celery")),
        ({"resources": (("cpu", 1),)}, {}, AdmissionKey(SHARED, None, "celery", None, (("cpu", 1),), app_label="flow")),
        ({}, {"config": RuntimeConfig(caps={"celery": 1})}, AdmissionKey(SHARED, None, "celery")),
        ({}, {"config": RuntimeConfig(paused={"flow": ""})}, AdmissionKey("flow", None, "celery")),
        ({}, {"config": RuntimeConfig(paused={ALL_FLOWS: ""})}, AdmissionKey("flow", None, "celery")),
        ({}, {"max_active_runs": 2}, AdmissionKey("flow", None, "celery", max_active_runs=2)),
        ({}, {"backfill_id": "backfill"}, AdmissionKey(SHARED, None, "celery", is_backfill=True)),
    ],
)
def test_constrained_step_is_parked_and_requests_admission(node_options, run_options, expected_key):
    run = start_run("a", {"a": node_options}, **run_options)

    assert (run.states["a"], decode_admission_key(run.get_step("a").admission_key)) == ("parked", expected_key)
    assert run.get_effects(effects.RequestAdmission)
    assert not run.get_effects(effects.SendMessage)


def test_limit_applies_to_lanes_but_not_to_the_split():
    run = start_run("a", {"a": {"limit": "pool", "sharded": True}}, config=WITH_LIMIT)
    assert run.states["a"] == "queued"

    run.execute("a", Split({"": 2}, []))

    assert [lane.state for lane in run.get_lanes("a")] == ["parked", "parked"]


def test_completion_requests_admission_for_the_limit_that_it_released():
    run = start_run("a", {"a": {"limit": "pool"}}, config=WITH_LIMIT)

    run.succeed("a")

    assert run.get_step("a").admission_key is None
    assert run.get_effects(effects.RequestAdmission) == [effects.RequestAdmission("flow", "pool", False)]


def test_unknown_limit_fails_the_node_without_an_attempt():
    run = start_run("a", {"a": {"limit": "pool"}})

    assert run.states["a"] == "failed"
    assert "The limit 'pool' was never set" in run.row.error


def test_rejected_claim_records_that_the_step_lost_the_slot_race():
    run = start_run("a", {"a": {"limit": "pool"}}, config=WITH_LIMIT)
    run.get_step("a").state = StepState.QUEUED

    run.apply(ClaimRejected(StepKey("a")))

    assert run.states["a"] == "parked"
    assert decode_admission_key(run.get_step("a").admission_key).lost_slot_race


def test_admitted_run_keeps_its_slot_until_no_step_is_in_flight():
    run = start_run("a>b", max_active_runs=1)
    run.snapshot.is_admitted = True

    run.succeed("a")
    assert (run.states["b"], run.get_effects(effects.ReleaseRunSlot)) == ("queued", [])
    run.succeed("b")

    assert run.get_effects(effects.ReleaseRunSlot)
