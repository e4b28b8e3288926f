from copy import replace

from celeryflow.domain import effects
from celeryflow.domain.completion import ShardProgress
from celeryflow.domain.conditions import Need, NewestRun, Notification, OperatorApproval, UpstreamRerun
from celeryflow.domain.lifecycle import ConditionMet, RunCancelled
from celeryflow.domain.outcomes import Split, Yielded
from celeryflow.domain.reset import NodeMarked, NodesRestarted, UnusedDependencyInvalidated, UsedDependencyInvalidated
from celeryflow.domain.state import StepKey, StepState
from celeryflow.model.names import ANY_KEY
from tests.domain.in_memory_run import start_run

MET_NEED = Need("upstream", "1", id=1, is_met=True)


def test_retry_keeps_the_generation_and_the_edges_from_other_nodes():
    run = start_run("a b a>c b>c")
    run.succeed("a")
    run.fail("b")

    run.restart("b")

    assert run.states == {"a": "succeeded", "b": "queued", "c": "pending"}
    assert (run.row.state, run.row.error, run.row.ended_at, run.row.generation) == ("active", None, None, 1)
    assert run.get_step("b").attempt == 2
    assert run.edges == {("a", "c"): "satisfied", ("b", "c"): "unchecked"}
    run.succeed("b", "c")
    assert run.row.state == "succeeded"


def test_rerun_starts_a_generation_and_discards_the_results_of_descendants():
    run = start_run("a>b b>c")
    run.succeed("a", "b", "c")

    run.reset("b", is_rerun=True)

    assert [(step.generation, step.attempt) for step in map(run.get_step, "abc")] == [(1, 1), (2, 1), (2, 1)]
    assert run.get_effects(effects.SetResult) == [effects.SetResult("b", None), effects.SetResult("c", None)]
    assert run.row.unfinished_node_count == 2


def test_reset_keeps_the_error_of_a_failed_node_that_it_does_not_include():
    run = start_run("a b")
    run.fail("a")
    run.fail("b")

    run.restart("a")
    run.succeed("a")

    assert (run.row.state, run.row.error) == ("failed", "b: ValueError")


def test_reset_revokes_a_running_lane_and_deletes_the_shards():
    run = start_run("a", {"a": {"sharded": True}})
    run.execute("a", Split({"": 2}, []))
    run.claim("a", 1)

    run.reset("a", is_rerun=True)

    assert [effect.step.key for effect in run.get_effects(effects.RevokeAttempt)] == [("a", 1)]
    assert effects.ResetShards("a", keep_succeeded=False) in run.effects
    assert (run.get_lanes("a"), run.get_step("a").shard_count, run.row.in_progress_step_count) == ([], None, 0)


def test_resumed_split_creates_lanes_for_its_pending_shards_only():
    run = start_run("a", {"a": {"sharded": True, "parallelism": 1}})
    run.execute("a", Split({"": 5}, []))
    run.execute("a", Yielded([]), lane=1, shard_progress=ShardProgress(failure_summary="failed"))

    run.reset("a", resumed=["a"])
    assert effects.ResetShards("a", keep_succeeded=True) in run.effects
    run.apply(NodesRestarted(["a"], {"a": {"": 1}}))

    assert (run.states["a"], run.get_step("a").shard_count, run.row.generation) == ("sharding", 5, 1)
    assert [lane.state for lane in run.get_lanes("a")] == ["queued"]


def test_manual_node_keeps_its_result_and_waits_for_an_operator():
    run = start_run("a>b", {"b": {"rerun": "manual"}})
    run.succeed("a", "b")

    names = run.reset("a", is_rerun=True)
    assert run.get_added_condition() == OperatorApproval(step=StepKey("b"))
    assert run.get_effects(effects.SetResult) == [effects.SetResult("a", None)]
    run.apply(NodesRestarted(names, {}))
    run.succeed("a")

    assert run.states["b"] == "waiting"


def test_retry_keeps_a_used_notification_and_rerun_discards_it():
    used = Notification("file", step=StepKey("a"), is_met=True)
    run = start_run("a")
    run.fail("a")

    run.reset("a", conditions=[used])
    assert (run.get_added_condition(), run.get_effects(effects.DiscardNotifications)) == (used, [])
    run.reset("a", conditions=[used], is_rerun=True)

    assert effects.DiscardNotifications({"file"}) in run.effects
    assert not run.get_effects(effects.AddCondition)


def test_rerun_does_not_fall_back_to_an_older_upstream_run():
    window = NewestRun("upstream", ANY_KEY, start=0, end=100, suffix="")
    run = start_run("a")
    run.succeed("a")

    used = replace(window, upstream_key="50", start=50, is_met=True)
    run.reset("a", is_rerun=True, dependencies=[window], conditions=[used])

    assert run.get_added_condition() == replace(window, start=50)


def test_retry_of_a_cancelled_run_waits_for_its_needs_again():
    need = Need("upstream", "1")
    run = start_run("a", dependencies=[need])
    run.apply(RunCancelled("operator"))

    run.restart("a", dependencies=[need])

    assert (run.states["a"], run.row.unmet_condition_count) == ("waiting", 1)


def test_mark_revokes_the_running_attempt_and_resolves_edges():
    run = start_run("a>b:when a>c:when")
    run.claim("a")

    run.apply(NodeMarked("a", StepState.SUCCEEDED, "7", ["b"], "operator"))

    assert run.states == {"a": "succeeded", "b": "queued", "c": "skipped"}
    assert effects.SetResult("a", "7") in run.effects
    assert len(run.get_effects(effects.RevokeAttempt)) == 1


def test_invalidating_a_used_dependency_blocks_only_idle_nodes():
    run = start_run("done running queued running>pending", dependencies=[MET_NEED])
    run.succeed("done")
    run.claim("running")

    run.apply(UsedDependencyInvalidated(MET_NEED, blocked_nodes=()))

    assert run.row.stale
    assert run.states == {"done": "succeeded", "running": "running", "queued": "waiting", "pending": "pending"}
    expected = [UpstreamRerun("upstream", "1", step=StepKey(node)) for node in ("queued", "pending")]
    assert [effect.condition for effect in run.get_effects(effects.AddCondition)] == expected


def test_rerun_of_a_stale_run_clears_the_flag():
    run = start_run("a", dependencies=[MET_NEED])
    run.succeed("a")
    run.apply(UsedDependencyInvalidated(MET_NEED, blocked_nodes=()))

    run.reset("a", is_rerun=True, conditions=[replace(MET_NEED, is_stale=True)])

    assert not run.row.stale
    assert effects.WakeDependants() in run.effects


def test_invalidating_an_unused_dependency_dequeues_its_nodes_until_it_is_met_again():
    run = start_run("a", dependencies=[MET_NEED])

    run.apply(UnusedDependencyInvalidated(MET_NEED))
    assert (run.states["a"], run.row.stale) == ("waiting", False)
    assert run.effects == [effects.UpdateCondition(replace(MET_NEED, is_met=False))]
    run.apply(ConditionMet(MET_NEED))

    assert run.states["a"] == "queued"
