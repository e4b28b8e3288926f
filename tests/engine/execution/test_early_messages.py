"""Messages that arrive before their commit. A deferred trigger delays the commit, and the sweeper is disabled."""

from unittest.mock import Mock

import pytest

from celeryflow import Unavailable
from tests.helpers import assert_succeeded, list_attempt_outcomes

SOURCE = """
    from celery import signals

    flow = flows.flow("diamond")

    @flow.node
    def top():
        record("top")
        return 1

    @flow.node
    def left(top):
        return top + 1

    @flow.node
    def right(top):
        return top + 2

    @flow.node
    def bottom(left, right):
        record("bottom", left, right)
        return left * right

    @signals.task_prerun.connect
    def record_prerun(task, **_):
        record("arrived", task.name)
"""


@pytest.fixture
def diamond(deploy):
    deployment = deploy(SOURCE, env={"CELERYFLOW_NO_SWEEPER": "1"})
    deployment.start_worker(concurrency=4)
    return deployment


def add_commit_trigger(deployment, node, statement):
    deployment.run_sql(
        f"CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NULL; END $$"
    )
    deployment.run_sql(f"""CREATE CONSTRAINT TRIGGER at_commit AFTER UPDATE ON celeryflow_steps INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.node = '{node}' AND NEW.state = 'queued') EXECUTE FUNCTION at_commit()""")


# The commit proceeds only after a claim is blocked by it.
WAIT_FOR_BLOCKED_CLAIM = """WHILE NOT EXISTS (
    SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))
) LOOP PERFORM pg_sleep(0.01); END LOOP"""
FAIL_FIRST_COMMIT = f"""IF nextval('commits') = 1 THEN
    {WAIT_FOR_BLOCKED_CLAIM}; PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(5); END IF"""


@pytest.mark.timeout(120)
@pytest.mark.parametrize("node", ["top", "left", "bottom"], ids=["start", "single parent", "join"])
def test_claim_waits_for_commit_that_its_message_preceded(diamond, node):
    add_commit_trigger(diamond, node, WAIT_FOR_BLOCKED_CLAIM)

    run = assert_succeeded(diamond.module.flow.start())

    assert run.result() == 6
    assert list_attempt_outcomes(run) == ["succeeded"] * 4
    assert len(diamond.get_records("arrived")) == 4


@pytest.mark.timeout(120)
def test_message_of_uncommitted_completion_executes_nothing(diamond):
    diamond.run_sql("CREATE SEQUENCE commits")
    add_commit_trigger(diamond, "bottom", FAIL_FIRST_COMMIT)

    run = assert_succeeded(diamond.module.flow.start())

    assert len(diamond.get_records("arrived", "diamond.bottom")) == 2
    assert diamond.get_records("bottom") == [("bottom", 2, 3)]
    assert list_attempt_outcomes(run) == ["succeeded"] * 4


@pytest.mark.timeout(120)
def test_message_of_uncommitted_start_executes_nothing(diamond):
    diamond.run_sql("CREATE SEQUENCE commits")
    add_commit_trigger(diamond, "top", FAIL_FIRST_COMMIT)

    with pytest.raises(Unavailable):
        diamond.module.flow.start(key="lost")
    assert_succeeded(diamond.module.flow.start(key="kept"))

    assert diamond.module.flow.get("lost") is None
    assert len(diamond.get_records("arrived", "diamond.top")) == 2
    assert len(diamond.get_records("top")) == 1


def test_completion_notification_alone_does_not_end_wait(deploy):
    deployment = deploy('flow = flows.flow("idle"); flow.node(lambda: None, name="work")')
    run = deployment.module.flow.start(key="k")
    deployment.flows.runtime.engine.notifier.notify("idle/k")  # as another database on the same Redis would

    with pytest.raises(TimeoutError):
        run.wait(1)


def test_publish_to_unavailable_broker_is_attempted_once_and_left_in_outbox(deploy, monkeypatch):
    deployment = deploy('flow = flows.flow("idle"); flow.node(lambda: None, name="work")')
    dispatcher = deployment.flows.runtime.dispatcher
    monkeypatch.setattr(dispatcher, "send", Mock(wraps=dispatcher.send))
    deployment.redis.crash()

    run = deployment.module.flow.start()

    assert dispatcher.send.call_count == 1
    assert deployment.run_sql("SELECT kind FROM celeryflow_outbox") == [("send",)]
    deployment.redis.start()
    deployment.start_worker()
    assert_succeeded(run)
