"""Actions report what they did, and their previews change nothing."""

import dataclasses
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field, SecretStr

from celeryflow import InvalidInput, Needs
from celeryflow.web.actions.flows import cancel_backfill, create_backfill, pause_flow, resume_flow
from celeryflow.web.actions.runs import accept_run, cancel_run, mark_node, notify_run, retry_run
from celeryflow.web.views.forms import get_form
from celeryflow.web.views.grid import get_grid
from celeryflow.web.views.run import get_run_details
from tests.web.declarations import declare_flow


class Side(Enum):
    BUY = "buy"
    SELL = "sell"


class Order(BaseModel):
    amount: Decimal = Field(description="In euros")
    side: Side = Side.BUY
    urgent: bool = False
    token: SecretStr = "hunter2"
    tags: list[str] = Field(default_factory=list)


@dataclasses.dataclass
class Report:
    day: date
    copies: Literal[1, 2] = 1


def test_actions_that_change_nothing_say_so(flows, simulated):
    close = declare_flow(flows, "close", period="day")
    with simulated():
        key = close.start("2027-01-05").wait().key
        summaries = [
            action(flows, "ops", "close", key=key)["summary"] for action in (cancel_run, retry_run, accept_run)
        ]
        summaries.append(create_backfill(flows, "ops", "close", first=key, last=key)["summary"])
        assert [summary.split()[0] for summary in summaries] == ["Nothing"] * 4
        assert notify_run(flows, "ops", "close", key=key, name="a")["summary"].endswith("has ended.")
        assert notify_run(flows, "ops", "close", key="20270106", name="a")["summary"].endswith("does not exist yet.")
        assert close.history() == []
        assert resume_flow(flows, "ops", "close")["summary"] == "There was no pause of close."


def test_notify_offers_the_awaited_name_and_reports_a_wrong_one(flows, simulated):
    orders = declare_flow(flows, "orders", lambda ctx: ctx.wait_for("approved"))
    with simulated() as sim:
        orders.start(key="1")
        sim.drain()
        assert get_run_details(flows, "orders", key="1")["awaited"] == ["approved"]
        response = notify_run(flows, "ops", "orders", key="1", name="aproved")
        assert (response["was_awaited"], response["summary"].endswith("It waits for 'approved'.")) == (False, True)
        assert notify_run(flows, "ops", "orders", key="1", name="approved")["was_awaited"]


def test_cancel_preview_changes_nothing(flows, simulated):
    orders = declare_flow(flows, "orders")
    with simulated():
        run = orders.start(key="1")
        response = cancel_run(flows, "ops", "orders", key="1", dry_run=True)
        assert response["summary"] == "Will cancel orders/1, with 1 unfinished node."
        assert run.wait().state == "succeeded"


def test_cancel_says_that_an_embedded_node_continues(flows, simulated):
    summaries = []
    orders = declare_flow(
        flows, "orders", lambda: summaries.append(cancel_run(flows, "ops", "orders", key="1")["summary"])
    )
    with simulated():
        assert orders.start(key="1").wait().state == "cancelled"
    assert "Running now: work." in summaries[0]
    assert "continues until it returns" in summaries[0]


def test_mark_keeps_a_result_by_default_and_previews_its_replacement(flows, simulated):
    close = declare_flow(flows, "close", lambda: 42, period="day", sequential=True, since="2027-01-05")
    with simulated() as sim:
        first, second = close.backfill("2027-01-05", "2027-01-06")
        sim.drain()
        arguments = {"key": first.key, "node": "work", "state": "succeeded"}
        assert mark_node(flows, "ops", "close", **arguments)["summary"].startswith("Nothing to mark")
        preview = mark_node(flows, "ops", "close", **arguments, result=None, dry_run=True)
        assert "Its result is replaced" in preview["summary"]
        assert "1 other run used it, and will become stale" in preview["summary"]
        assert (first.result(), second.stale) == (42, False)

        assert mark_node(flows, "ops", "close", **arguments, result=7)["summary"].startswith("Marked work")
        assert (first.result(), second.stale) == (7, True)


def test_backfill_takes_partition_and_params_and_a_rejected_one_is_not_recorded(flows, simulated):
    close = declare_flow(flows, "close", period="day", partitions={"fund": ["A", "B"]}, params=Order)
    arguments = {"first": "2027-01-05", "last": "2027-01-06", "partition": {"fund": "B"}}
    with simulated():
        for dry_run in (True, False):
            with pytest.raises(InvalidInput, match="amount"):
                create_backfill(flows, "ops", "close", **arguments, dry_run=dry_run)
        assert close.history() == []
        assert create_backfill(flows, "ops", "close", **arguments, params={"amount": "1.10"})["count"] == 2
        assert [(run.key[-6:], run.params.amount) for run in close.runs()] == [("fund=B", Decimal("1.10"))] * 2
        assert [entry.what for entry in close.history()] == ["backfill"]


def test_backfill_banner_counts_what_cancel_ends_and_the_backfill_can_be_continued(flows, simulated):
    declare_flow(flows, "prices", period="day", partitions={"fund": ["A", "B", "C"]})
    report = declare_flow(flows, "report", period="day", needs=[Needs("prices")])
    with simulated() as sim:
        backfill = report.backfill("2027-01-01", "2027-01-04", upstream=True, by="ops")
        [banner] = get_grid(flows, "report")["backfills"]
        assert (banner["unfinished"], banner["by"]) == (16, "ops")
        assert banner["detail"] == f"{backfill.id}: 2027-01-01 to 2027-01-04"
        assert cancel_backfill(flows, "ops", id=backfill.id, dry_run=True)["cancelled"] == 16
        assert cancel_backfill(flows, "ops", id=backfill.id)["cancelled"] == 16
        assert [entry.what for entry in report.history()] == ["backfill", "cancel backfill"]

        repeated = create_backfill(flows, "ops", "report", first="2027-01-01", last="2027-01-04")
        assert "Cancelled among them: 4" in repeated["summary"]
        assert flows.search(backfill=backfill.id, state="cancelled").retry() == 16
        sim.drain()
        assert len(flows.search(state="succeeded")) == 16


def test_pause_of_all_flows_is_shown_and_recorded_as_such(flows, simulated):
    orders = declare_flow(flows, "orders")
    with simulated():
        pause_flow(flows, "ops"), pause_flow(flows, "ops", "orders")
        assert get_grid(flows, "orders")["flow"]["all_paused_by"] == "ops"
        assert [entry.detail for entry in orders.history()] == ["all flows", None]
        assert "until the pause of all flows is ended" in resume_flow(flows, "ops", "orders")["summary"]


def test_form_lists_the_fields_of_the_params_model(flows, simulated):
    orders = declare_flow(flows, "orders", params=Order)
    declare_flow(flows, "report", params=Report, period="day", partitions={"fund": ["A", "B"]})

    def list_fields(flow):
        return [
            (each["name"], each["type"], each["required"], each["default"]) for each in get_form(flows, flow)["params"]
        ]

    with simulated():
        assert list_fields("orders") == [
            ("amount", "decimal", True, None),
            ("side", "choice", False, "buy"),
            ("urgent", "boolean", False, False),
            ("token", "password", False, None),
            ("tags", "json", False, None),
        ]
        assert list_fields("report") == [("day", "date", True, None), ("copies", "choice", False, 1)]
        assert [(each["name"], list(each["values"])) for each in get_form(flows, "report")["partitions"]] == [
            ("fund", ["A", "B"])
        ]
        orders.set_params(amount=5)
        assert list_fields("orders")[0] == ("amount", "decimal", False, 5)
