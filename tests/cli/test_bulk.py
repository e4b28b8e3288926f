import re
import shlex

import pytest

from celeryflow import Needs
from celeryflow.cli.commands import bulk as bulk_command
from celeryflow.engine.operations import repair


@pytest.fixture
def errors():
    return {f"order-{index}": TimeoutError if index % 5 else PermissionError for index in range(30)}


@pytest.fixture
def sim(flows, errors, start_simulation):
    """Yesterday, 24 orders failed with TimeoutError and 6 with PermissionError. Today, two runs succeeded."""

    @flows.flow("orders").node
    def charge(ctx):
        if ctx.key in errors:
            raise errors[ctx.key]

    flows.flow("prices", period="day", partitions={"fund": ["A"]}).node(lambda: 1, name="fetch")
    flows.flow("payout", period="day", needs=[Needs("prices")]).node(lambda: 1, name="pay")
    sim = start_simulation()
    flows["orders"].start_many({"key": key} for key in errors)
    sim.advance("1d")
    flows["payout"].backfill("today", upstream=True)
    sim.drain()
    errors.clear()
    return sim


@pytest.mark.parametrize(
    ("options", "filters", "expected_count"),
    [
        ("", {}, 32),
        ("--state failed --key order-1", {"state": "failed", "key": "order-1"}, 11),
        ("--error Permission", {"error": "Permission"}, 6),
        ("--ended-after today", {"ended_after": "today"}, 2),
        ("orders --ended-before today", {"flow": "orders", "ended_before": "today"}, 30),
        ("--partition fund=A", {"partition": {"fund": "A"}}, 1),
        ("payout --from tomorrow", {"flow": "payout", "first": "tomorrow"}, 0),
    ],
)
def test_commands_and_python_select_same_runs(sim, flows, cli, options, filters, expected_count):
    runs = flows.search(**filters)
    assert [f"{run['flow']}/{run['key']}" for run in cli(f"runs {options} -n 99 --json")] == list(map(str, runs))
    assert cli(f"runs {options} --count") == f"{expected_count}\n"
    assert cli(f"rerun --all {options} --dry-run --json")["changed"] == len(runs) == expected_count


def test_retry_all_reports_what_it_changed(sim, flows, cli):
    assert cli("retry --all --error Timeout --dry-run") == "Would retry 24 of 24 matching runs: 24 of orders.\n"
    assert "Retried 24 of 24 matching runs: 24 of orders." in cli("retry --all --error Timeout")
    sim.drain()
    assert cli("retry --all --error Timeout") == "No run matches.\n"
    assert cli("cancel --all") == "There is nothing to cancel in the 32 matching runs.\n"
    report = cli("retry orders --all --json")
    assert (report["matched"], report["changed"], report["flows"]) == (30, 6, {"orders": 6})
    assert "Cancelled 6 of 6 matching runs" in cli("cancel --all --state active")


def test_rerun_all_previews_dependants(sim, cli):
    assert "Up to 1 other run used them, and would become stale." in cli("rerun --all prices --dry-run")
    cli("rerun --all prices")
    sim.drain()
    assert cli("accept payout today --dry-run") == "Would accept payout/20270111\n"
    assert "Accepted 1 of 32 matching runs: 1 of payout." in cli("accept --all")


def test_interrupted_action_can_be_repeated(sim, cli, monkeypatch):
    retry_run, retried_keys = repair.retry_locked_run, []

    def retry_and_interrupt(unit, run, *arguments, **options):
        retried_keys.append(run.row.key)
        if len(retried_keys) == 15:
            raise KeyboardInterrupt
        return retry_run(unit, run, *arguments, **options)

    monkeypatch.setattr(repair, "retry_locked_run", retry_and_interrupt)
    assert "repeat this command" in cli("retry --all", 130)
    assert "Retried 20 of" in cli("retry --all")


def test_terminal_user_must_confirm(sim, flows, cli, monkeypatch):
    monkeypatch.setattr(bulk_command, "_is_interactive", lambda: True)
    assert "Would retry 30 of 32 matching runs: 30 of orders. Continue?" in cli("retry --all", 1, input="n")
    assert len(flows.search(state="failed")) == 30
    assert "Retried 30" in cli("retry --all --yes")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("retry --state failed", "--state selects many runs, so it needs --all"),
        ("retry orders order-1 --error x", "needs --all"),
        ("retry --all orders order-1", "takes a FLOW but no KEY"),
        ("retry --all orders/order-1", "takes a FLOW but no KEY"),
        ("retry --all --key ''", "must be non-empty"),
        ("retry --all ''", "non-empty"),
        ("retry --all odrers", "Did you mean 'orders'"),
        ("retry --all --from today", "need a FLOW"),
        ("rerun --all --node charge", "one flow"),
    ],
)
def test_invalid_selection_changes_nothing(sim, flows, cli, line, message):
    assert message in cli(line, 2)
    assert len(flows.search(state="failed")) == 30


def test_cancelled_backfill_continues_with_printed_command(sim, flows, cli):
    backfill_id = cli("backfill prices 2026-12 --json")["id"]
    by_id = re.search("`celeryflow (.*)`", cli(f"backfill --cancel {backfill_id}"))[1]
    assert "has no unfinished runs" in cli(f"backfill --cancel {backfill_id}")
    by_range = re.search("31 cancelled runs.*`celeryflow (.*)`", cli("backfill prices 2026-12 --partition fund=A"))[1]

    assert "Would retry 31 of" in cli([*shlex.split(by_id), "--dry-run"])
    assert "Retried 31 of" in cli(by_range)
    sim.drain()
    assert len(flows.search(backfill=backfill_id, state="succeeded")) == 31
