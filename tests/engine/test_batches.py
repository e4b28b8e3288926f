"""`claim_steps` and `complete_attempts` on several runs: each item has its own result, and no conflict is an error."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from tests.engine.manual_worker import RUN_KEYS, create_worker
from tests.harness import wait_until
from tests.harness.postgres import run_sql


@pytest.fixture
def postgres_worker(postgres, database_url):
    log_offset = len(postgres.logs())
    with create_worker(database_url) as worker:
        yield worker
    assert "ERROR" not in postgres.logs()[log_offset:]


@pytest.fixture(params=["sqlite", "postgresql"])
def worker(request, tmp_path):
    if request.param == "postgresql":
        yield request.getfixturevalue("postgres_worker")
    else:
        with create_worker(f"sqlite:///{tmp_path}/flows.db") as worker:
            yield worker


@contextmanager
def call_while_run_is_locked(worker, run_id, function):
    """Yield the call's future once it waits for the run's lock, which is released on exit."""
    with ThreadPoolExecutor(1) as executor, psycopg.connect(worker.url) as connection:
        connection.execute("SELECT 1 FROM celeryflow_runs WHERE id = %s FOR NO KEY UPDATE", [run_id])
        connection.execute("SELECT 1 FROM celeryflow_steps WHERE run_id = %s FOR NO KEY UPDATE", [run_id])
        future = executor.submit(function)
        blocked = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
        wait_until(lambda: run_sql(worker.url, blocked, connection.info.backend_pid))
        yield future


def test_claim_omits_obsolete_duplicate_and_unknown_requests(worker):
    requests = worker.start_runs(worker.chain)
    worker.chain.get("r1").rerun("first")
    worker.chain.get("r2").cancel()

    attempts = worker.claim([*requests, requests[0], requests[0]._replace(run_id=1)])

    assert [attempt and attempt.run.key for attempt in attempts] == ["r0", None, None, *RUN_KEYS[3:], None, None]
    assert len({attempt.step.token for attempt in attempts if attempt}) == 6
    assert worker.get_states("first") == ["running", "queued", "cancelled", *["running"] * 5]
    assert worker.claim(requests) == [None] * 8


def test_claim_gives_each_attempt_the_inputs_of_its_own_run(worker):
    worker.complete(worker.claim(worker.start_runs(worker.chain)))

    attempts = worker.claim(worker.receive_requests())

    assert {attempt.run.key: attempt.inputs for attempt in attempts} == {key: {"first": f'"{key}"'} for key in RUN_KEYS}


def test_claim_parks_the_steps_above_a_lowered_limit_and_claims_the_others(worker):
    requests = worker.start_runs(worker.limited, ["r0", "r1"]) + worker.start_runs(worker.chain, ["r2", "r3"])
    worker.flows.set_limit("pool", 1)

    attempts = worker.claim(requests)

    assert [attempt and attempt.run.key for attempt in attempts] == ["r0", None, "r2", "r3"]
    assert worker.receive_requests() == []
    assert worker.complete(filter(None, attempts)) == ["succeeded"] * 3
    assert requests[1] in worker.receive_requests()


@pytest.mark.parametrize("is_prefetched", [True, False])
@pytest.mark.parametrize("run_count", [4, 8])
def test_completion_fences_a_revoked_token_and_retries_a_changed_run(worker, is_prefetched, run_count):
    keys = RUN_KEYS[:run_count]
    attempts = worker.claim(worker.start_runs(worker.chain, keys))
    assert all(attempt.snapshot for attempt in attempts)
    for attempt in () if is_prefetched else attempts:
        attempt.snapshot = None
    worker.chain.get("r1").rerun("first")
    worker.chain.notify("r2", "unrelated")
    worker.receive_messages()

    states = worker.complete(attempts)

    assert states == ["succeeded", None, *["succeeded"] * (run_count - 2)]
    completed = [key for key in keys if key != "r1"]
    assert sorted(message.key for message in worker.receive_messages()) == completed
    assert [worker.chain.get(key).result("first") for key in completed] == completed
    fenced = worker.chain.get("r1")
    assert (fenced.nodes["first"].state, fenced.nodes["second"].state) == ("queued", "pending")
    assert fenced.edges == {("first", "second"): "unchecked"}
    assert worker.engine.database.steps.find_revoked().rows == []


def test_completion_checks_the_token_when_the_run_version_is_unchanged(worker):
    attempts = worker.claim(worker.start_runs(worker.chain))
    # As after a failover that lost the claim, and a second claim by another worker.
    update = t"UPDATE celeryflow_steps SET token = 'other' WHERE token = {attempts[0].step.token}"
    worker.engine.database.add(update, tuple, writes=True)

    assert worker.complete(attempts) == [None, *["succeeded"] * 7]
    assert worker.get_states("second") == ["pending", *["queued"] * 7]


def test_completion_uses_a_config_that_changed_after_the_claim(worker):
    attempts = worker.claim(worker.start_runs(worker.chain))
    cached_config = worker.engine.config
    worker.chain.pause()
    worker.engine.config = cached_config  # as if another process had paused the flow

    assert worker.complete(attempts) == ["succeeded"] * 8
    assert worker.receive_messages() == []


def test_repeated_completion_changes_nothing(worker):
    attempts = worker.claim(worker.start_runs(worker.chain))
    worker.complete(attempts)
    worker.receive_messages()

    assert worker.complete(attempts) == [None] * 8
    assert worker.receive_messages() == []
    assert worker.get_states("second") == ["queued"] * 8


def test_completing_both_parents_in_one_batch_queues_the_join_once(worker):
    attempts = worker.claim(worker.start_runs(worker.join) + worker.start_runs(worker.chain, ["r0"]))

    assert worker.complete(attempts) == ["succeeded"] * 17

    expected = [("last", key) for key in RUN_KEYS] + [("second", "r0")]
    assert sorted((message.node, message.key) for message in worker.receive_messages()) == expected


def test_claim_commits_the_other_steps_before_it_waits_for_a_locked_run(postgres_worker):
    worker = postgres_worker
    requests = worker.start_runs(worker.chain)

    with call_while_run_is_locked(worker, requests[0].run_id, lambda: worker.claim(requests)) as future:
        assert worker.get_states("first") == ["queued", *["running"] * 7]

    assert [attempt.run.key for attempt in future.result()] == RUN_KEYS


@pytest.mark.parametrize("prefetched_keys", [RUN_KEYS, [], RUN_KEYS[::2], RUN_KEYS[1::2]])
def test_completion_commits_the_other_runs_before_it_waits_for_a_locked_run(postgres_worker, prefetched_keys):
    worker = postgres_worker
    attempts = worker.claim(worker.start_runs(worker.chain))
    for attempt in attempts:
        attempt.snapshot = attempt.snapshot if attempt.run.key in prefetched_keys else None
    worker.chain.get("r1").cancel()

    with call_while_run_is_locked(worker, attempts[0].run.id, lambda: worker.complete(attempts)) as future:
        assert worker.get_states("first") == ["running", "cancelled", *["succeeded"] * 6]

    assert future.result() == ["succeeded", None, *["succeeded"] * 6]
    assert sorted(message.key for message in worker.receive_messages()) == ["r0", *RUN_KEYS[2:]]
