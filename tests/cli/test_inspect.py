import json
import re
from dataclasses import dataclass
from decimal import Decimal

import pytest

from celeryflow import CeleryFlow, Needs
from celeryflow.testing import simulate

UNSAFE_TEXT = "[bold]x[/] :smile: \x1b[2J\x9b\r\u202e"


@pytest.fixture
def bank_flows(flows):
    ledger = flows.flow("ledger", period="hour", schedule=True, covers="previous", since="2027-01-09")
    close = flows.flow(
        "close", period="day", schedule="30 1 * * *", covers="previous", since="2027-01-09", needs=[Needs(ledger)]
    )

    @ledger.node
    def post(ctx):
        if ctx.key == "2027010910":
            raise ValueError("no file")

    close.node(lambda: "balanced", name="report")


@pytest.mark.parametrize("on_postgres", [False, True], ids=["sqlite", "postgres"])
def test_list_shows_status_of_each_flow(database_url, bank_flows, start_simulation, cli, on_postgres):
    start_simulation(database=database_url if on_postgres else None).drain()
    cli("pause close")
    ledger, close = cli("list --json")
    assert (ledger["failed"], ledger["unfinished"], ledger["recent"][0]["key"]) == (1, 0, "2027011011")
    assert (close["unfinished"], close["paused"], close["next_due"]) == (1, True, "2027-01-11T01:30:00+00:00")
    assert re.search(r"ledger +hour +1 +in 1h +✓{10} +1 failed\nclose .* paused, 1 unfinished", cli("list"))


def test_list_counts_all_unfinished_runs(flows, start_simulation, cli):
    flows.flow("orders").node(lambda: 1, name="ship")
    start_simulation()
    flows.pause()
    flows["orders"].start_many({"key": str(index)} for index in range(1_005))
    assert "all flows paused, 1,005 unfinished" in cli("list")


def test_runs_are_limited_filtered_and_newest_first(bank_flows, start_simulation, cli):
    def list_keys(options):
        return [run["key"] for run in cli(f"runs {options} --json")]

    start_simulation().drain()
    assert len(list_keys("ledger")) == 20
    assert "Runs 1 to 20 of 36. Next page: --offset 20" in cli("runs ledger")
    assert list_keys("ledger --to yesterday -n 2") == ["2027010923", "2027010922"]
    assert list_keys("ledger --from '2027-01-10 10:30'") == ["2027011011", "2027011010"]
    assert list_keys("--state waiting") == ["20270109"]
    assert re.search("ledger/2027010910 +✗ failed .* post: ValueError: no file", cli("runs --state failed"))
    assert "No run matches" in cli("runs close --state stale")


def test_why_and_show_report_root_cause(bank_flows, start_simulation, cli):
    start_simulation().drain()
    [cause] = cli("why close yesterday --json")["causes"]
    assert (cause["kind"], cause["key"]) == ("failed", "2027010910")
    for command in ("why close", "show close"):
        assert "ledger/2027010910 failed: post: ValueError: no file" in cli(command)
    assert 'raise ValueError("no file")' in cli("show ledger 2027010910")


def test_plan_lists_needs_of_upcoming_runs(bank_flows, start_simulation, cli):
    start_simulation()
    assert re.search(r"20270110 +Mon 2027-01-11 01:30 +ledger: 2027011000 to 2027011023 \(24\)", cli("plan close"))
    [planned] = cli("plan close --from 2027-03-02 -n 1 --json")
    assert (planned["key"], len(planned["needs"][0]["keys"])) == ("20270301", 24)
    assert cli("runs --json") == []


def test_history_shows_attempts_and_actors(bank_flows, start_simulation, cli):
    start_simulation().drain()
    cli("mark ledger 2027010910 post skipped --by night-shift")
    cli("pause ledger --by day-shift")
    output = cli("history ledger 2027010910 --tracebacks")
    assert re.search("failed, attempt 1.*no file\n.*mark by night-shift: skipped", output)
    assert "Traceback" in output
    assert [(entry["what"], entry["by"]) for entry in cli("history ledger --json")] == [("pause", "day-shift")]
    assert [entry["what"] for entry in cli("history ledger 2027010910 -n 1 --json")] == ["mark"]


def test_missing_run_node_or_result_is_reported(bank_flows, start_simulation, cli):
    start_simulation()
    assert "has no runs yet" in cli("show ledger", 2)
    assert "There is no run ledger/2027011000" in cli("why ledger today", 2)
    cli("start ledger today")
    assert "Did you mean 'post'" in cli("result ledger today psot", 2)
    assert "has no result: it is queued" in cli("result ledger today", 2)


@dataclass
class Total:
    amount: Decimal
    source: str


def test_result_prints_strings_unchanged_and_other_values_as_json(flows, start_simulation, cli):
    flow = flows.flow("f")
    flow.node(lambda: "two\nlines", name="text")

    @flow.node
    def total() -> Total:
        return Total(Decimal("1.10"), "postgresql://me:hunter2@db/x")

    start_simulation()
    flow.start(key="k").wait()
    assert cli("result f k text") == "two\nlines\n"
    assert json.loads(cli("result f k total")) == {"amount": "1.10", "source": "postgresql://me:***@db/x"}


def test_show_limits_large_run_to_most_relevant_nodes(flows, start_simulation, cli):
    flow = flows.flow("wide")
    for number in range(60):
        flow.node(lambda: 1, name=f"ok{number}")
    flow.node(lambda: 1 / 0, name="failing")
    start_simulation()
    flow.start(key="k").wait()
    output = cli("show wide")
    assert re.search("failing +✗ failed", output)
    assert "21 more" in output
    assert "ok59" in cli("show wide --all")


@pytest.mark.parametrize(
    "command", ["show f", "why f", "runs", "history f [red]k --tracebacks", "result f [red]k echo", "wait f"]
)
def test_markup_and_control_characters_are_escaped(flows, start_simulation, cli, command):
    flow = flows.flow("f")
    flow.node(lambda: UNSAFE_TEXT, name="echo")

    @flow.node
    def fail():
        raise ValueError(UNSAFE_TEXT)

    start_simulation()
    flow.start(key="[red]k", params={"note": UNSAFE_TEXT}).wait()
    output = cli(command, 1 if command == "wait f" else 0)
    assert r"[bold]x[/] :smile: \x1b[2J\x9b\r\u202e" in output
    assert all(line.isprintable() for line in output.split("\n"))
    assert cli("result f [red]k echo --json") == UNSAFE_TEXT


def test_run_of_another_app_can_be_inspected_and_repaired_but_not_started(flows, start_simulation, cli, tmp_path):
    url, other_flows = f"sqlite:///{tmp_path}/shared.db", CeleryFlow()
    other_flows.flow("rates", period="day").node(lambda: 1 / 0, name="fetch")
    with simulate(other_flows, "2027-01-10T12:00Z", url):
        other_flows["rates"].start().wait()
    start_simulation(database=url)
    assert "ZeroDivisionError" in cli("show rates today")
    assert cli("retry rates today --json")["nodes"] == ["fetch"]
    assert "belongs to another app" in cli("start rates tomorrow", 2)
