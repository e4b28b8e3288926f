"""The dashboard in Chromium, against real Flower, beat and worker processes."""

import json
import re
import time
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.harness import wait_until

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)> & \"'</script>/../#?%2F"


@pytest.fixture(scope="module")
def bank(deploy_module):
    deployment = deploy_module(Path(__file__).with_name("bank.py"), env={"BANK_NOW": str(int(time.time()))})
    deployment.url = deployment.start_flower("--basic-auth=ops:secret", "--url-prefix=ops").url + "/ops"
    deployment.worker_process = deployment.start_worker(args=["--task-events"])
    deployment.start_beat()
    return deployment


def confirm_dialog(page, verb):
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name=verb, exact=True).click()
    expect(dialog).to_have_count(0)


def get_button(parent, name):
    return parent.get_by_role("button", name=name, exact=True).first


def get_card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def build_run_url(bank, run):
    return f"{bank.url}/flows/{run.flow}/run?{urlencode({'key': run.key})}"


def get_past_date(bank, days):
    return (bank.module.NOW - timedelta(days=days)).date()


def test_blocking_notification_is_shown_sent_and_rerun_with_cascade(bank, page):
    ledger, blocked_key = bank.module.ledger, f"{bank.module.BLOCKED_PERIOD:%Y%m%d%H%M}"
    page.goto(f"{bank.url}/workers")
    page.get_by_role("link", name="Flows", exact=True).click()

    cause = get_card(page, "Needs attention").get_by_role("listitem").filter(has_text="ledger")
    expect(cause).to_contain_text(
        re.compile(f"ledger/{blocked_key} waits for the notification 'file_landed'.*24 runs held")
    )
    expect(cause).to_have_count(1)
    strip = page.get_by_role("row").filter(has_text="ledger")
    expect(strip.get_by_label(re.compile(": waiting$"))).to_have_count(25)

    get_button(cause, "Notify").click()
    expect(page.get_by_label("Notification")).to_have_value("file_landed")
    confirm_dialog(page, "Notify")
    expect(strip.get_by_label(re.compile(": succeeded$"))).to_have_count(28)
    expect(cause).to_have_count(0)
    unblocked_runs = ledger.runs(first=blocked_key)
    assert [run.result("balance") for run in unblocked_runs] == [Decimal("10.25") * n for n in range(4, 29)]

    strip.get_by_label(f"{blocked_key}: succeeded").click()
    expect(get_card(page, "Timeline").locator(".cf-timeline .cf-bar.is-waiting").first).to_be_visible()
    page.get_by_role("button", name="partner_file: succeeded").click()
    expect(page.get_by_label("Log lines")).to_contain_text("is not there yet")
    page.get_by_role("button", name="balance: succeeded").click()
    get_button(get_card(page, "balance"), "Rerun from here").click()
    expect(page.get_by_role("dialog")).to_contain_text("24 other runs used it")
    expect(page.get_by_role("dialog").get_by_role("listitem").nth(1)).to_have_text(f"ledger/{unblocked_runs[1].key}")
    assert {run.generation for run in unblocked_runs} == {1}
    page.get_by_label("Cascade").check()
    expect(page.get_by_role("dialog")).to_contain_text("will be rerun")
    confirm_dialog(page, "Rerun")

    wait_until(
        lambda: all((run.generation, run.state, run.stale) == (2, "succeeded", False) for run in unblocked_runs), 90
    )
    expect(get_card(page, "Actions").get_by_role("row").filter(has_text="rerun")).to_contain_text("ops")
    expect(get_card(page, "Actions").get_by_role("row").filter(has_text="notify")).to_contain_text("ops")


def test_failed_shard_shows_traceback_logs_and_task_and_can_be_marked(bank, page):
    run = bank.module.valuation.start(get_past_date(bank, 1), partition={"fund": "bond"}, params={"broken": True}).wait(
        60
    )
    page.goto(f"{bank.url}/flows/valuation")
    page.get_by_label(f"{run.key}: failed").click()

    node = get_card(page, "holdings")
    expect(get_card(page, "Why")).to_contain_text("no price for XS2434891219")
    expect(node).to_contain_text(re.compile("11 succeeded.*1 failed"))
    expect(node.locator("details").first).to_contain_text("raise LookupError")
    expect(node.get_by_label("Log lines")).to_contain_text(re.compile("shard 7, attempt 2\n.*pricing: No quote"))
    assert "hunter2" not in page.content()
    with page.expect_download() as download:
        node.get_by_role("link", name="Download").click()
    assert "pricing: No quote" in download.value.path().read_text()
    node.get_by_label("Search the log").fill("no such text")
    page.reload()
    expect(node).to_contain_text("No line contains “no such text”")
    expect(get_card(page, "Graph").locator(".cf-graph .cf-edge.is-blocked")).to_have_count(1)
    expect(get_card(page, "Timeline").locator(".cf-timeline .cf-bar.is-failed")).to_have_count(1)

    task = node.get_by_role("link", name="Task").last.get_attribute("href")
    wait_until(lambda: page.request.get(bank.url.removesuffix("/ops") + task).ok)
    node.get_by_role("link", name="Task").last.click()
    page.get_by_role("link", name="Open its run").click()

    get_button(node, "Mark").click()
    page.get_by_role("dialog").get_by_label("Result").fill("[12345678901234567890, 0.10]")
    get_button(page.get_by_role("dialog"), "Preview").click()
    expect(page.get_by_role("dialog")).to_contain_text("Will mark holdings as succeeded; it is failed.")
    confirm_dialog(page, "Mark")
    expect(page.get_by_role("button", name="net_value: succeeded")).to_be_visible()
    assert run.result("holdings") == [12345678901234567890, Decimal("0.10")]
    expect(node).to_contain_text("12345678901234567890")


def test_keys_params_results_and_logs_are_not_parsed_as_markup(bank, page):
    page.goto(f"{bank.url}/flows/payouts")
    get_button(page, "Start").click()
    page.get_by_role("dialog").get_by_label("Key").fill(MARKUP)
    page.get_by_label("Params").fill("{large: true}")
    get_button(page.get_by_role("dialog"), "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("Params is not valid JSON")
    page.get_by_label("Params").fill('{"large": true, "note": "<img src=y onerror=alert(2)>"}')
    confirm_dialog(page, "Start")

    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    page.get_by_role("button", name="prepare: succeeded").click()
    for text in (
        page.get_by_label("Log lines"),
        get_card(page, "prepare").locator("pre").first,
        get_card(page, "Params"),
    ):
        expect(text).to_contain_text("<img src=y")
    expect(page.locator("main img")).to_have_count(0)
    for path in ("flows/payouts", "flows"):
        page.goto(f"{bank.url}/{path}")
        expect(page.get_by_role("link", name=f"payouts/{MARKUP}")).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)

    page.get_by_role("link", name=f"payouts/{MARKUP}").click()
    get_button(page, "Cancel run").click()
    confirm_dialog(page, "Cancel run")
    assert bank.module.payouts.get(MARKUP).state == "cancelled"
    get_button(get_card(page, "Why").filter(has_text="was cancelled"), "Retry").click()
    confirm_dialog(page, "Retry")
    wait_until(lambda: bank.module.payouts.get(MARKUP).state == "waiting")


def test_missing_periods_are_filtered_and_backfilled(bank, page):
    first, last = get_past_date(bank, 12), get_past_date(bank, 11)
    page.goto(f"{bank.url}/flows/valuation?first={first}&last={last}")
    expect(page.get_by_label(re.compile(": missing$"))).to_have_count(8)
    get_button(page, "Backfill").click()
    expect(page.get_by_role("dialog")).to_contain_text("Will create 8 runs")
    confirm_dialog(page, "Backfill")
    expect(page.get_by_label(re.compile(": succeeded$"))).to_have_count(8)

    page.get_by_role("link", name="fund=cash", exact=True).click()
    expect(page.get_by_label(f"{first:%Y%m%d}/fund=cash investigate: skipped")).to_be_visible()
    page.get_by_label("State", exact=True).select_option("cancelled")
    expect(get_card(page, "Runs")).to_contain_text("No runs match the filters")


def test_grid_graph_and_dialogs_support_keyboard_navigation(bank, page):
    run = bank.module.valuation.start(get_past_date(bank, 20), partition={"fund": "alpha"}).wait(60)
    page.goto(f"{bank.url}/flows/valuation?partition=fund=alpha&last={get_past_date(bank, 19)}")
    expect(page.get_by_label(f"{run.key}: succeeded")).to_be_visible()
    page.get_by_role("link", name="Clear").focus()
    for key in ("Tab", "ArrowLeft", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(get_card(page, "prices")).to_be_visible()

    get_button(page, "Zoom in").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    get_button(get_card(page, "net_value"), "Mark").press("Enter")
    expect(page.get_by_role("dialog").get_by_label("State")).to_be_focused()
    page.keyboard.press("Escape")
    expect(get_button(get_card(page, "net_value"), "Mark")).to_be_focused()


def test_flows_limits_and_workers_are_controlled_from_their_pages(bank, page):
    page.goto(f"{bank.url}/flows/-/dependencies")
    expect(get_card(page, "Graph").locator(".cf-edge")).to_have_count(2)
    page.get_by_role("button", name=re.compile("^statements:")).click()
    for verb, paused in (("Pause", True), ("Resume", False)):
        get_button(page, verb).click()
        confirm_dialog(page, verb)
        assert bank.module.statements.paused is paused

    page.goto(f"{bank.url}/flows/-/capacity")
    get_button(page, "Set limit").click()
    page.get_by_role("dialog").get_by_role("spinbutton").fill("5")
    confirm_dialog(page, "Set limit")
    expect(get_card(page, "Limits")).to_contain_text("of 5")
    get_button(page, "Grow").click()
    confirm_dialog(page, "Grow")
    expect(get_card(page, "Workers")).to_contain_text("of 3")
    expect(get_card(page, "Checks")).to_contain_text("sweeper")
    assert {entry.by for entry in bank.module.statements.history()} == {"ops"}


def test_large_graph_is_drawn_as_tiles_and_can_be_searched(bank, page):
    page.goto(build_run_url(bank, bank.module.mosaic.start(key="sky")))
    expect(page.locator(".cf-tiled .cf-node")).to_have_count(151)
    page.set_viewport_size({"width": 1280, "height": 400})
    page.get_by_label("Find by name").fill("no such node")
    expect(get_card(page, "Graph")).to_contain_text("No node matches")
    page.get_by_label("Find by name").fill("TILE_77")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="tile_77")).to_be_in_viewport()
    expect(page.locator(".cf-edge.cf-selected-edge")).to_have_count(1)


def test_worker_log_lines_include_flow_key_and_node(bank):
    bank.module.payouts.start(key="order-1", params={"note": "100%"}).wait(60)
    bank.worker_process.wait_for_log("[payouts/order-1 prepare] Preparing 100%")


def test_unclaimed_shards_are_timed_as_queued(bank, page):
    page.goto(build_run_url(bank, bank.module.archive.start()))
    expect(get_card(page, "Timeline").get_by_title(re.compile("^shards"))).to_have_class("cf-bar is-queued")


def test_page_command_line_and_python_count_the_same_runs_and_groups_are_retried(bank, page):
    errors = ["timeout"] * 55 + ["denied"] * 5
    starts = [{"key": f"batch-{number}", "params": {error: True}} for number, error in enumerate(errors)]
    runs = [run.wait(60) for run in bank.module.payouts.start_many(starts)]
    for filters, expected_count in (
        ({"state": "failed", "key": "batch-", "ended_after": "yesterday"}, 60),
        ({"error": "TimeoutError", "key": "batch-1"}, 11),
    ):
        page.goto(f"{bank.url}/flows/-/runs?{urlencode(filters)}")
        expect(page.get_by_role("heading", level=2)).to_have_text(f"{expected_count} runs")
        options = [f"--{name.replace('_', '-')}={value}" for name, value in filters.items()]
        listed = json.loads(bank.run_cli("runs", *options, "--limit=100", "--json").stdout)
        assert len(listed) == len(bank.flows.search(**filters)) == expected_count

    page.goto(f"{bank.url}/flows")
    page.get_by_role("link", name="55 runs with this cause").click()
    page.get_by_role("button", name="Next runs").click()
    expect(page.get_by_text("51–55 of 55 runs")).to_be_visible()
    page.get_by_label("Select payouts/batch-0", exact=True).check()
    get_button(page, "Rerun").click()
    expect(page.get_by_role("dialog")).to_contain_text("Will rerun 1 run.")
    confirm_dialog(page, "Rerun")
    assert [run.key for run in runs if run.generation == 2] == ["batch-0"]

    page.goto(f"{bank.url}/flows")
    cause = get_card(page, "Needs attention").get_by_role("listitem").filter(has_text="PermissionError")
    cause.locator("summary").click()
    expect(cause).to_contain_text("raise PermissionError")
    get_button(cause, "Retry all").click()
    confirm_dialog(page, "Retry")
    expect(page.get_by_role("status").last).to_have_text("Retried 5 runs.")


def test_start_form_has_the_fields_of_the_params_model_and_the_partition_in_view(bank, page):
    page.goto(f"{bank.url}/flows/transfers?partition=fund=bond")
    get_button(page, "Start").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("amount")).to_have_attribute("required", "")
    dialog.get_by_label("Period").fill(str(get_past_date(bank, 2)))
    dialog.get_by_label("amount").fill("12345678901234567890.10")
    dialog.get_by_label("is_urgent").select_option("true")
    confirm_dialog(page, "Start")
    page.wait_for_url("**/flows/transfers/run?*")  # closing the context during a navigation can hang
    [run] = bank.module.transfers.runs()
    assert run.partition == {"fund": "bond"}
    assert run.params == bank.module.Transfer(Decimal("12345678901234567890.10"), "EUR", is_urgent=True)


def test_polling_keeps_keyboard_focus(bank, page):
    page.goto(f"{bank.url}/flows")
    link = page.get_by_role("link", name="Workers").last
    expect(link).to_contain_text("alive")
    link.focus()
    for _ in range(2):
        page.wait_for_event("response", lambda response: response.url.endswith("/api/flows"))
    expect(link).to_be_focused()


def test_log_times_are_in_the_browsers_time_zone(bank, browser):
    run = bank.module.payouts.start(key="zoned").wait(60)
    credentials = {"username": "ops", "password": "secret"}
    with browser.new_context(timezone_id="Asia/Kolkata", http_credentials=credentials) as context:
        page = context.new_page()
        page.goto(f"{build_run_url(bank, run)}&node=prepare")
        expect(page.get_by_label("Log lines")).to_contain_text("Preparing")
        displayed = re.search(r"\d{4}-\S+ \S+", page.get_by_label("Log lines").inner_text())[0]
    assert run.created_at - timedelta(seconds=1) <= datetime.fromisoformat(f"{displayed}+05:30") <= run.ended_at
