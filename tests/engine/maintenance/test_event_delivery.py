"""An event depends neither on the process that caused or claimed it, nor on any other handler."""

import asyncio
import json
import threading
from contextlib import contextmanager

import pytest

from celeryflow import CeleryFlow
from celeryflow.api.doctor import diagnose
from celeryflow.testing import simulate
from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, with_short_timeouts

NOW = "2027-03-10T12:00"


class CustomBaseException(BaseException):
    def __str__(self):
        raise RuntimeError("unprintable")


def build_app(**options):
    flows = CeleryFlow(**options)
    flows.flow("waiting").node(lambda ctx: ctx.wait_for("signal"), name="work")
    flows.flow("instant").node(lambda: None, name="work")
    return flows


def get_event_findings(flows):
    return [finding for finding in diagnose(flows) if finding.check == "events" and finding.status != "ok"]


@contextmanager
def block_until_exit():
    released = threading.Event()
    try:
        yield released
    finally:
        released.set()


@pytest.fixture
def embedded(tmp_path):
    with build_app(database=f"sqlite:///{tmp_path}/flows.db") as flows:
        yield flows


@pytest.mark.parametrize(
    ("event", "action"),
    [
        ("run_cancelled", lambda run: run.cancel()),
        ("run_succeeded", lambda run: run.mark("work", "succeeded")),
        ("node_failed", lambda run: run.mark("work", "failed")),
    ],
)
def test_event_survives_caller_and_worker_without_the_handler(any_database_url, event, action):
    with_handler, without_handler, received = build_app(), build_app(), []
    with_handler.on(event)(received.append)
    with simulate(with_handler, NOW, any_database_url) as sim:
        with_handler["waiting"].start(key="a")
        sim.drain()

    with simulate(without_handler, NOW, any_database_url) as sim:
        action(without_handler["waiting"].get("a"))
        sim.advance("2d")

    with simulate(with_handler, "2027-03-12T12:00", any_database_url) as sim:
        sim.drain()
    assert [(each.name, each.key) for each in received] == [(event, "a")]


def test_event_from_before_the_first_worker_is_delivered(tmp_path, embedded):
    with build_app().embed(f"sqlite:///{tmp_path}/flows.db", hosts_worker=False) as caller:
        caller["waiting"].start(key="a").cancel()
    received = []
    embedded.on("run_cancelled")(received.append)

    embedded["instant"].start()

    assert wait_until(lambda: received, TIMEOUT_SECONDS)[0].key == "a"


def test_workers_with_different_handlers_each_receive_every_event(deploy):
    source = """
        import os

        flow = flows.flow("job")
        flow.node(name="work")(lambda: None)
        if os.environ.get("HANDLER") == "first":
            @flows.on("run_succeeded")
            def handle_first(event):
                record("first", event.key)
        if os.environ.get("HANDLER") == "second":
            @flows.on("run_succeeded")
            async def handle_second(event):
                record("second", event.key)
    """
    deployment = deploy(with_short_timeouts(source))
    for handler in "first", "second":
        deployment.start_worker(pool="solo", env={"HANDLER": handler})

    keys = [deployment.module.flow.start(key=str(number)).key for number in range(10)]

    expected = {(handler, key) for handler in ("first", "second") for key in keys}
    wait_until(lambda: set(deployment.get_records()) == expected, TIMEOUT_SECONDS)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("error_type", [asyncio.CancelledError, KeyboardInterrupt, GeneratorExit, CustomBaseException])
def test_handler_raising_base_exception_is_retried_and_stops_nothing(embedded, error_type, is_async):
    calls, received = [], []

    def fail_once(event):
        calls.append(event.key)
        if len(calls) == 1:
            raise error_type

    async def fail_once_async(event):
        fail_once(event)

    embedded.on("run_succeeded")(fail_once_async if is_async else fail_once)
    embedded.on("run_succeeded")(lambda event: received.append(event.key))

    embedded["instant"].start(key="a").wait(TIMEOUT_SECONDS)
    embedded["instant"].start(key="b")

    wait_until(lambda: sorted(calls) == ["a", "a", "b"] and sorted(received) == ["a", "b"], TIMEOUT_SECONDS)


@pytest.mark.parametrize("is_async", [False, True])
def test_blocked_handler_delays_no_other_event_or_handler(embedded, is_async):
    own, other = [], []
    with block_until_exit() as released:

        def block(event):
            own.append(event.key)
            if event.key == "blocked":
                released.wait()

        async def block_async(event):
            await asyncio.to_thread(block, event)

        embedded.on("run_succeeded")(block_async if is_async else block)
        embedded.on("run_succeeded")(lambda event: other.append(event.key))
        embedded["instant"].start(key="blocked")
        wait_until(lambda: own, TIMEOUT_SECONDS)

        embedded["instant"].start(key="later")

        wait_until(lambda: own == other == ["blocked", "later"], 30)  # less than the default timeout


@pytest.mark.parametrize("is_async", [False, True])
def test_handler_timeout_is_reported_by_doctor_and_retried(embedded, is_async):
    calls, cancellations = [], []
    with block_until_exit() as released:

        def block(event):
            calls.append(event.key)
            released.wait()

        async def block_async(event):
            calls.append(event.key)
            try:
                await asyncio.sleep(0 if released.is_set() else 3600)
            except asyncio.CancelledError:
                cancellations.append(event.key)
                raise

        embedded.on("run_succeeded", timeout="0.2s")(block_async if is_async else block)
        embedded["instant"].start(key="a")

        (finding,) = wait_until(lambda: len(calls) > 1 and get_event_findings(embedded), TIMEOUT_SECONDS)

    assert "<locals>.block" in finding.message
    assert "exceeded timeout=" in finding.message
    assert bool(cancellations) == is_async
    wait_until(lambda: not get_event_findings(embedded), TIMEOUT_SECONDS)


def test_doctor_reports_an_overdue_backlog_as_a_problem(tmp_path, embedded):
    embedded.on("run_succeeded")(lambda event: 1 / 0)
    with simulate(embedded, NOW, f"sqlite:///{tmp_path}/flows.db") as sim:
        embedded["instant"].start_many([{"key": "a"}, {"key": "b"}])
        sim.advance("2m")

        (finding,) = get_event_findings(embedded)

    assert finding.status == "problem"
    assert ": 2, the oldest for 2m. Last error: ZeroDivisionError" in finding.message


def test_renamed_handler_gets_pending_events_and_old_subscription_expires(any_database_url, execute_sql):
    before, after, received = build_app(), build_app(), []
    before.on("run_succeeded")(lambda event: 1 / 0)
    after.on("run_succeeded")(received.append)
    with simulate(before, NOW, any_database_url):
        before["instant"].start(key="pending").wait()

    with simulate(after, "2027-03-10T13:00", any_database_url) as sim:
        after["instant"].start(key="later").wait()
        assert [event.key for event in received] == ["pending", "later"]
        assert len(execute_sql("SELECT id FROM celeryflow_outbox")) == 2

        sim.advance("8d")
        after["instant"].start(key="last").wait()

    assert execute_sql("SELECT id FROM celeryflow_outbox") == []
    assert len(received) == 3


def test_event_stored_in_the_released_format_is_delivered(any_database_url, execute_sql):
    flows, received = build_app(), []
    flows.on("run_failed")(received.append)
    payload = json.dumps({"name": "run_failed", "at": 1.0, "key": "a", "owed": ["0:page"], "failures": 3})
    with simulate(flows, NOW, any_database_url) as sim:
        execute_sql(
            "INSERT INTO celeryflow_outbox (flow, kind, payload, due_at) VALUES ('instant', 'event', :payload, 0)",
            payload=payload,
        )
        sim.drain()

    assert [event.key for event in received] == ["a"]
