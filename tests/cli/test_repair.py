import re
from collections import Counter
from decimal import Decimal

import pytest

from celeryflow import Needs
from celeryflow.engine.operations import backfill as backfill_module


@pytest.fixture
def calls(flows):
    calls = Counter()
    prices = flows.flow("prices", period="day")
    payout = flows.flow("payout", period="day", needs=[Needs(prices)])

    @prices.node
    def fetch(ctx):
        calls["fetch"] += 1
        return 1 / ctx.params.get("divisor", 1)

    @prices.node
    def store(fetch):
        calls["store"] += 1
        return fetch

    payout.node(lambda: calls.update(["pay"]), name="pay")
    return calls


@pytest.fixture
def sim(calls, start_simulation):
    return start_simulation()


@pytest.fixture
def completed_runs(sim, cli):
    cli("start prices today")
    cli("start payout today")
    sim.drain()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rerun prices today --node store --cascade", "Would rerun prices/20270110: store\n1 run used it"),
        ("mark prices today fetch skipped", "would be reset: store\n1 run used it"),
        ("retry prices yesterday", "Would retry prices/20270109: fetch"),
        ("backfill payout 2027-01-01 10:00 2027-01-03 --upstream", "Would create 6 runs"),
    ],
)
def test_dry_run_prints_effect_and_changes_nothing(completed_runs, sim, cli, calls, line, expected):
    cli("start prices yesterday -p divisor=0")
    sim.drain()
    before = cli("runs --json"), cli("history prices today --json"), calls.copy()
    assert expected in cli(f"{line} --dry-run")
    sim.drain()
    assert (cli("runs --json"), cli("history prices today --json"), calls) == before


def test_rerun_leaves_dependants_stale_until_accepted(completed_runs, sim, cli, calls):
    assert cli("rerun prices today --node store --json")["affected"] == [{"flow": "payout", "key": "20270110"}]
    sim.drain()
    assert calls == {"fetch": 1, "store": 2, "pay": 1}
    assert "succeeded, stale" in cli("runs payout")
    assert "Accepted payout/20270110" in cli("accept payout today")
    assert "not stale" in cli("accept payout today")


def test_cascade_reruns_dependants(completed_runs, sim, cli, calls):
    cli("rerun prices today --cascade")
    sim.drain()
    assert calls == {"fetch": 2, "store": 2, "pay": 2}


def test_mark_sets_node_result(sim, cli, flows):
    cli("start prices today -p divisor=0")
    sim.drain()
    assert "not succeeded, skipped or failed" in cli("mark prices today fetch done", 2)
    assert "Did you mean 'fetch'" in cli("mark prices today fech failed", 2)
    cli("mark prices today fetch succeeded --result 2.50")
    assert flows["prices"].get("today").wait().result() == Decimal("2.50")


def test_cancelled_run_can_be_retried(sim, cli):
    cli("start prices today")
    assert cli("cancel prices today --json")["state"] == "cancelled"
    assert "had ended already" in cli("cancel prices today")
    cli("wait prices", 1)
    cli("retry prices today")
    sim.drain()
    cli("wait prices")
    assert "Nothing in prices/20270110 has failed" in cli("retry prices today")


@pytest.mark.parametrize("command", ["retry", "rerun", "accept", "cancel", "mark", "notify"])
def test_modifying_command_requires_key(completed_runs, cli, command):
    assert "Missing argument 'KEY'" in cli(f"{command} prices", 2)


def test_flow_pause_and_global_pause_are_independent(sim, cli, flows):
    assert "Name a flow, or give --all" in cli("pause", 2)
    cli("pause prices")
    cli("pause --all")
    assert "stays paused" in cli("resume payout")
    assert "stay paused: prices" in cli("resume --all")
    assert (flows["prices"].paused, flows["payout"].paused) == (True, False)


def test_setting_one_param_keeps_the_others(sim, cli):
    cli("set-params prices -p divisor=4")
    cli("set-params prices -p note=x")
    cli("start prices today")
    assert cli("show prices --json")["params"] == {"divisor": 4, "note": "x"}
    assert cli("set-params prices --clear --json")["params"] == {}


def test_notify_reports_that_run_does_not_exist_yet(sim, cli):
    assert "does not exist yet" in cli("notify prices tomorrow approved")


def test_backfill_creates_missing_runs_and_can_be_cancelled(sim, cli):
    cli("start prices 2026-12-05")
    backfill = cli("backfill prices 2026-12 --json")
    assert backfill["flows"] == [{"flow": "prices", "first": "20261201", "last": "20261231", "new": 30, "existing": 1}]
    assert "30 unfinished runs" in cli(f"backfill --cancel {backfill['id']}")
    assert [run["key"] for run in cli("runs --state running --json")] == ["20261205"]
    assert "nothing" in cli("backfill --cancel nothing", 2)


def test_interrupted_backfill_prints_cancel_command(sim, cli, monkeypatch):
    create = backfill_module.create_runs

    def create_and_interrupt(*arguments, **options):
        create(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(backfill_module, "create_runs", create_and_interrupt)
    cancel_command = re.search("`celeryflow (.*)`", cli("backfill prices 2026-12", 130))[1]
    assert "31 unfinished runs" in cli(cancel_command)


def test_notify_warns_of_unexpected_name(flows, start_simulation, cli):
    flows.flow("asks").node(lambda ctx: ctx.wait_for("approved"), name="ask")
    sim = start_simulation()
    cli("start asks a")
    sim.drain()
    assert "waits for the notification 'approved'" in cli("notify asks a aproved")
    assert "Warning" not in cli("notify asks a approved")


def test_pause_and_resume_report_when_nothing_changed(sim, cli):
    assert cli("resume prices") == "prices was not paused.\n"
    assert cli("pause prices --json")["changed"]
    assert "was paused already" in cli("pause prices")
    assert "There was no pause of all flows" in cli("resume --all")


def test_mark_does_not_clear_result_by_default(completed_runs, flows, cli):
    assert "--result null" in cli("mark prices today fetch succeeded", 2)
    assert (flows["prices"].get("today").result("fetch"), flows["payout"].get("today").stale) == (1, False)
    cli("mark prices today fetch succeeded --result null")
    assert flows["prices"].get("today").result("fetch") is None


def test_cancel_names_running_nodes(flows, start_simulation, cli):
    flows.flow("f").node(lambda: cli("cancel f k --dry-run"), name="work")
    start_simulation()
    assert flows["f"].start(key="k").wait().result().startswith("Would cancel f/k\nRunning now: work.")


def test_key_that_resembles_password_is_printed_unchanged(flows, start_simulation, cli):
    flows.flow("f").node(lambda: 1 / 0, name="work")
    start_simulation()
    flows["f"].start(key="pwd=1", params={"key": "pwd=secret"}).wait()

    assert cli("runs --json")[0]["key"] == cli("show f --json")["key"] == "pwd=1"
    assert "f/pwd=1" in cli("runs")
    assert "secret" not in cli("show f") + str(cli("show f --json"))
    assert "Retrying f/pwd=1" in cli(re.search("`celeryflow (.*)`", cli("why f"))[1])
