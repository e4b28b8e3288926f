"""Which period start() selects, and which runs of a flow with catchup="latest" execute after a delay."""

import pytest

from celeryflow import CeleryFlow
from celeryflow.testing import simulate

DAILY = {"period": "day", "schedule": "0 6 * * *", "since": "2027-03-01"}


def build_daily(covers="previous", **options):
    flows = CeleryFlow()
    flows.flow("daily", covers=covers, **DAILY | options).node(lambda: None, name="work")
    return flows


@pytest.mark.parametrize(
    ("covers", "now", "expected_key", "expected_state"),
    [
        ("previous", "2027-03-06 06:40", "20270305", "succeeded"),
        ("previous", "2027-03-06 05:00", "20270304", "succeeded"),
        ("previous", "2027-03-01 12:00", "20270301", "waiting"),
        ("current", "2027-03-06 05:00", "20270306", "succeeded"),
    ],
)
def test_start_without_period(covers, now, expected_key, expected_state):
    with simulate(flows := build_daily(covers), now) as simulation:
        run = flows["daily"].start()
        simulation.drain(scheduler=False)

        assert (run.key, run.state) == (expected_key, expected_state)


def test_unclosed_period_waits_until_it_is_due_even_after_a_retry():
    with simulate(flows := build_daily(), "2027-03-06 12:00") as simulation:
        run = flows["daily"].start("2027-03-06")
        run.cancel()
        run.retry_failed()
        simulation.advance("17h")
        assert [cause.kind for cause in run.why()] == ["not_due"]

        simulation.advance("1h")
        assert (run.state, run.ended_at) == ("succeeded", simulation.now)


@pytest.mark.parametrize("exists", [False, True])
def test_immediate_starts_unclosed_period(exists):
    with simulate(flows := build_daily(), "2027-03-06 12:00"):
        if exists:
            flows["daily"].start("2027-03-06")

        assert flows["daily"].start("2027-03-06", immediate=True).wait().state == "succeeded"


def test_waiting_run_follows_changed_due_time(simulate_version):
    with simulate_version(flows := build_daily(), "2027-03-06 12:00"):
        flows["daily"].start("2027-03-06")

    with simulate_version(flows := build_daily(schedule="0 9 * * *"), "2027-03-06 12:00") as simulation:
        simulation.advance("21h")
        assert flows["daily"].get("2027-03-06").ended_at == simulation.now


@pytest.mark.parametrize(("blocker", "database"), [("pause", "sqlite"), ("limit", "postgres")], indirect=["database"])
def test_only_newest_period_executes_after_a_delay(blocker, database):
    flows, executed_keys = CeleryFlow(limits={"api": 1}), []
    hourly = flows.flow("hourly", period="hour", schedule=True, covers="current", since="2027-03-01", catchup="latest")
    hourly.node(lambda ctx: executed_keys.append(ctx.key), name="refresh", limit="api" if blocker == "limit" else None)
    with simulate(flows, "2027-03-01", database) as simulation:
        simulation.drain()
        hourly.pause() if blocker == "pause" else flows.set_limit("api", 0)
        simulation.advance("5h")

        hourly.resume() if blocker == "pause" else flows.set_limit("api", 1)
        simulation.drain()

    assert executed_keys == ["2027030100", "2027030105"]
