import pytest

from celeryflow.domain.completion import ShardProgress, ShardsReleased, resolve_shard
from celeryflow.domain.conditions import MissingCode, Notification, PreviousRead, RetryDelay, Sleep
from celeryflow.domain.config import RuntimeConfig, Worker, WorkerProfile
from celeryflow.domain.crashes import LossCause, classify_loss
from celeryflow.domain.effects import CheckDependencies, RecordHistory, RevokeAttempt, SendMessage, StartChord
from celeryflow.domain.lifecycle import ConditionMet
from celeryflow.domain.outcomes import Failed, LossKind, Lost, Skipped, Split, Suspended, Yielded
from celeryflow.domain.retries import compute_retry_delay
from celeryflow.domain.state import Shard, StepKey
from celeryflow.model.specs import NodeSpec
from celeryflow.settings import MAX_LOST_ATTEMPTS
from tests.domain.in_memory_run import NOW, start_run


def split_node(shard_counts, config=None, **options):
    run = start_run("a>b", {"a": {"sharded": True, **options}}, config=config)
    run.execute("a", Split(shard_counts, []))
    return run


def fire_retry_timer(run):
    if run.states["a"] == "retrying":
        run.apply(ConditionMet(run.get_added_condition()))


def test_retry_delay_doubles_until_max_retries():
    run, delays = start_run("a", {"a": {"max_retries": 3, "retry_delay": 10}}), []

    for _ in range(3):
        run.fail("a", retryable=True)
        delays.append(run.get_added_condition().due_at - NOW)
        fire_retry_timer(run)
    run.fail("a", retryable=True)

    assert all(expected <= delay <= expected * 1.1 for delay, expected in zip(delays, [10, 20, 40], strict=True))
    assert (run.states["a"], run.get_step("a").attempt, run.row.state) == ("failed", 4, "failed")


def test_retry_delay_is_capped_at_an_hour_or_at_retry_delay():
    assert compute_retry_delay(NodeSpec("a", "celery", max_retries=5_000), 5_000, 0) == 3600
    assert compute_retry_delay(NodeSpec("a", "celery", max_retries=9, retry_delay=7200), 9, 0) == 7200


def test_retry_without_delay_is_queued_under_a_new_dispatch_id():
    run = start_run("a", {"a": {"max_retries": 1, "retry_delay": 0}})
    first_dispatch_id = run.get_step("a").dispatch_id

    run.fail("a", retryable=True)

    [message], [history] = run.get_effects(SendMessage), run.get_effects(RecordHistory)
    assert message.dispatch_id == run.get_step("a").dispatch_id != first_dispatch_id
    assert (history.record.what, history.record.attempt, history.record.task_id) == ("failed", 1, first_dispatch_id)


def test_non_retryable_failure_ignores_max_retries():
    run = start_run("a", {"a": {"max_retries": 3}})

    run.fail("a", retryable=False)

    assert run.states["a"] == "failed"


@pytest.mark.parametrize(
    ("loss_kind", "expected"),
    [(LossKind.CHARGED, "failed"), (LossKind.UNCHARGED, "queued"), (LossKind.OUTAGE, "queued")],
)
def test_only_charged_losses_count_against_max_lost_attempts(loss_kind, expected):
    run = start_run("a")

    for _ in range(MAX_LOST_ATTEMPTS + 1):
        run.execute("a", Lost("lost", loss_kind=loss_kind))
        fire_retry_timer(run)

    assert (run.states["a"], run.get_step("a").failure_count) == (expected, 0)


def test_worker_crash_is_charged_only_once_the_step_runs_in_isolation():
    run, loss_kinds = start_run("a"), []

    for _ in range(3):
        loss = classify_loss(run.get_step("a"), LossCause.WORKER_CRASH, RuntimeConfig())
        loss_kinds.append(loss.loss_kind)
        run.execute("a", loss, may_be_executing=True)
        assert [effect.step.token for effect in run.get_effects(RevokeAttempt)] == ["token"]

    assert loss_kinds == [LossKind.UNCHARGED, LossKind.UNCHARGED, LossKind.CHARGED]


def test_suspension_stores_wait_state_and_uses_no_attempt():
    run = start_run("a")

    run.execute("a", Suspended(Sleep(due_at=NOW + 5)), wait_state="{}")
    assert (run.states["a"], run.get_added_condition()) == ("waiting", Sleep(step=StepKey("a"), due_at=NOW + 5))
    run.apply(ConditionMet(run.get_added_condition()))

    step = run.get_step("a")
    assert (step.state, step.attempt, step.wait_state, step.token) == ("queued", 1, "{}", None)


@pytest.mark.parametrize(("current_count", "expected"), [(0, "waiting"), (1, "queued")])
def test_notification_during_the_attempt_requeues_the_step(current_count, expected):
    run = start_run("a")
    run.row.notification_count = current_count

    run.execute("a", Suspended(Notification("file")), notification_count=0)

    assert run.states["a"] == expected


def test_suspension_on_another_run_checks_whether_it_has_ended():
    run = start_run("a")

    run.execute("a", Suspended(PreviousRead("flow", "previous")))

    assert run.get_effects(CheckDependencies)


def test_step_deferred_for_missing_code_has_not_started():
    run = start_run("a")

    run.execute("a", Suspended(MissingCode("w#1", due_at=NOW + 1)))

    assert not run.get_step("a").has_started


@pytest.mark.parametrize(
    ("shard_counts", "parallelism", "expected_sites"),
    [
        ({"": 10}, 3, [None] * 3),
        ({"": 2}, 3, [None] * 2),
        ({"": 10}, None, [None] * 4),
        ({"east": 5, "west": 1}, 4, ["east", "west", "east", "east"]),
        ({"east": 5, "west": 5}, 1, ["east", "west"]),
    ],
)
def test_split_creates_lanes_for_every_site(shard_counts, parallelism, expected_sites):
    config = RuntimeConfig(workers=[Worker("w#1", "w", WorkerProfile(["celery"], 4), 0, 0, 0, NOW, NOW + 30)])

    run = split_node(shard_counts, config, parallelism=parallelism)

    assert [lane.site for lane in run.get_lanes("a")] == expected_sites
    assert [chord.lane_count for chord in run.get_effects(StartChord)] == [len(expected_sites)]
    assert (run.states["a"], run.row.in_progress_step_count) == ("sharding", 1 + len(expected_sites))


def test_empty_split_queues_its_merge():
    run = split_node({})

    assert (run.states["a"], run.get_step("a").shard_count, run.get_lanes("a")) == ("queued", 0, [])


def test_last_lane_of_an_intact_chord_leaves_the_merge_message_to_the_chord():
    run = split_node({"": 2})

    run.execute("a", Yielded([]), lane=1)
    assert run.states["a"] == "sharding"
    run.execute("a", Yielded([]), lane=2)

    node = run.get_step("a")
    assert (node.state, node.dispatch_id, run.get_effects(SendMessage)) == ("queued", node.chord_id, [])


def test_lost_lane_leaves_the_chord_so_the_merge_gets_its_own_message():
    run = split_node({"": 1})

    run.execute("a", Lost("lost"), lane=1, shard_progress=ShardProgress(has_pending=True))
    run.execute("a", Yielded([]), lane=1)

    assert [message.step for message in run.get_effects(SendMessage)] == [StepKey("a")]


def test_lane_waits_for_the_next_shard_retry():
    run = split_node({"": 1})

    run.execute("a", Yielded([]), lane=1, shard_progress=ShardProgress(next_retry_at=NOW + 3))

    assert run.get_step("a", 1).state == "retrying"
    assert run.get_added_condition() == RetryDelay("a shard failed", step=StepKey("a", 1), due_at=NOW + 3)


def test_failed_shard_fails_the_node_after_its_last_lane():
    run, progress = split_node({"": 2}), ShardProgress(failure_summary="1 of 2 shards failed")

    run.execute("a", Yielded([]), lane=1, shard_progress=progress)
    assert run.states["a"] == "sharding"
    run.execute("a", Yielded([]), lane=2, shard_progress=progress)

    assert run.states == {"a": "failed", "b": "upstream_failed"}
    assert run.row.error == "a: 1 of 2 shards failed"


def test_released_shards_restart_the_ended_lanes_of_their_site():
    run = split_node({"east": 2, "west": 1})
    run.execute("a", Yielded([]), lane=2)
    run.execute("a", Yielded([]), lane=3)
    run.claim("a", 1)

    run.apply(ShardsReleased(StepKey("a", 1)))

    lanes = run.get_lanes("a")
    assert [(lane.site, lane.state) for lane in lanes] == [
        ("east", "running"),
        ("west", "succeeded"),
        ("east", "queued"),
    ]
    assert lanes[2].chord_id is None


@pytest.mark.parametrize(
    ("outcome", "failure_count", "expected_state", "expected_attempt"),
    [
        (Skipped(), 0, "skipped", 1),
        (Failed("error", retryable=True), 0, "retrying", 2),
        (Failed("error", retryable=True), 1, "failed", 1),
        (Failed("error"), 0, "failed", 1),
        (Lost("lost"), 1, "retrying", 2),
    ],
)
def test_shard_is_retried_like_a_node(outcome, failure_count, expected_state, expected_attempt):
    claimed = Shard(0, 1, failure_count, 0)

    update = resolve_shard(claimed, outcome, NodeSpec("a", "celery", max_retries=1), jitter=0)

    assert (update.state, update.shard.attempt) == (expected_state, expected_attempt)
    assert claimed == Shard(0, 1, failure_count, 0)
