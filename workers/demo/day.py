"""Runs one day. The demo starts the runs in place of beat, so it does not wait for real time."""

import os
import shlex
import sys
import time
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table

from celeryflow import NodeState, Run, RunState
from workers import partner
from workers.celery import flows
from workers.demo import audit
from workers.flows.close import agreed, approval, breaks, close, interest
from workers.flows.holidays import holidays
from workers.flows.ledger import balances, ledger
from workers.flows.orders import orders, receipt
from workers.flows.stuck_orders import chase, watch
from workers.settings import ANNUAL_RATES, HOME, SINCE

HOUR = timedelta(hours=1)
MIDNIGHT = SINCE.replace(hour=0) + 24 * HOUR
LATE_PERIOD_START = max(SINCE.replace(hour=10), SINCE)
DATABASE_URL = f"sqlite:///{HOME}/flows.db"
TIMEOUT_SECONDS = 300

console = Console(markup=False, highlight=False, soft_wrap=True)


def run_day() -> bool:
    started_at = time.monotonic()
    console.print(f"The back office on {SINCE:%A %Y-%m-%d}, in {HOME}\n", style="bold")
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with flows.embed(DATABASE_URL):
        with Progress(*columns, console=console, transient=True) as progress:
            progress_task = progress.add_task("ledger runs", total=(MIDNIGHT - SINCE) // partner.PERIOD_LENGTH)
            advance_progress = partial(progress.advance, progress_task)
            partner.send_holidays()
            wait_for_success([holidays.start(SINCE)])
            run_ordinary_hours(SINCE, LATE_PERIOD_START, advance_progress)
            advance_progress(run_late_file_scenario())
            run_ordinary_hours(LATE_PERIOD_START + 2 * HOUR + partner.PERIOD_LENGTH, MIDNIGHT, advance_progress)
        run_daily_close()
        totals_match = compare_totals()
    console.print(
        f"\nFinished in {time.monotonic() - started_at:.0f} s. To see it in Flower, run this and open its address:"
    )
    program = os.path.relpath(Path(sys.executable).with_name("celeryflow"))
    command = [os.path.join(".", program), "-A", "workers", "dev", "--database", DATABASE_URL]
    console.print(f"  BACK_OFFICE_HOME={shlex.quote(str(HOME))} {shlex.join(command)}", style="bold")
    return totals_match


def run_ordinary_hours(start: datetime, end: datetime, advance_progress: Callable[[int], object]) -> None:
    while start < end:
        stop = min(start.replace(minute=0) + HOUR, end)
        runs = wait_for_success(start_periods(start, stop))
        wait_for_success([watch.start(stop - timedelta(minutes=1))])
        advance_progress(len(runs))
        if stop.hour % 4 == 0:
            balance_text = ", ".join(f"fund {fund} {amount:,}" for fund, amount in runs[-1].result(balances).items())
            print_event(stop, f"The ledger is up to date: {balance_text}.")
        start = stop


def run_late_file_scenario() -> int:
    arrival_time = LATE_PERIOD_START + 2 * HOUR + partner.PERIOD_LENGTH
    print_event(
        LATE_PERIOD_START + partner.PERIOD_LENGTH, f"The partner's {LATE_PERIOD_START:%H:%M} file is missing.", "yellow"
    )
    runs = start_periods(LATE_PERIOD_START, arrival_time, skip_file_at=LATE_PERIOD_START)
    wait_for_success(orders.runs(first=LATE_PERIOD_START + partner.PERIOD_LENGTH))
    wait_until(lambda: orders.runs(RunState.WAITING))
    waiting_count = sum(run.state == RunState.WAITING for run in runs)
    print_event(
        arrival_time, f"{waiting_count} ledger runs are waiting, and hold no worker. The last one says why:", "yellow"
    )
    print_causes(runs[-1])
    partner.send_orders(LATE_PERIOD_START)
    print_event(arrival_time, "The file arrives. No operator action is needed.")
    wait_for_success(runs)
    print_event(arrival_time, f"All {len(runs)} have run, in order.", "green")
    return len(runs)


def run_daily_close() -> None:
    now = MIDNIGHT + 3 * partner.PERIOD_LENGTH
    partner.send_positions(SINCE.date())
    closes = {fund: close.start(SINCE, partition={"fund": fund}, immediate=True) for fund in ANNUAL_RATES}
    disputed, next_day = closes[partner.DISPUTED_FUND], start_periods(MIDNIGHT, now)
    wait_for_success([*(run for run in closes.values() if run != disputed), *orders.runs(first=MIDNIGHT)])
    wait_until(
        lambda: disputed.nodes[approval.name].state not in (NodeState.PENDING, NodeState.QUEUED, NodeState.RUNNING)
    )
    print_event(
        now, f"{disputed} has found a break: {disputed.result(breaks)[0]}. The new day's ledger waits:", "yellow"
    )
    print_causes(next_day[-1])
    close.notify(disputed.key, "approved", by="demo")
    wait_for_success([disputed, *next_day, *chase.runs()])
    print_event(now, "It is approved. The interest is exported, and the ledger catches up.", "green")


def start_periods(start: datetime, stop: datetime, skip_file_at: datetime | None = None) -> list[Run]:
    """Write the order files and start the runs from `start` until `stop`. Return the ledger's runs."""
    starts = [period_start for period_start in partner.list_period_starts(stop) if period_start >= start]
    for period_start in starts:
        if period_start != skip_file_at:
            partner.send_orders(period_start)
    orders.start_many({"at": period_start, "immediate": True} for period_start in starts)
    return ledger.start_many({"at": period_start, "immediate": True} for period_start in starts)


def compare_totals() -> bool:
    expected = audit.compute_expected_totals(SINCE.date())
    actual: dict[str, object] = {
        "orders imported": sum(run.result(receipt)["orders"] for run in orders.runs(last=SINCE.date())),
        "large orders reported": sum(run.result(receipt)["reported"] for run in orders.runs(last=SINCE.date())),
        "stuck orders chased": len(chase.runs(RunState.SUCCEEDED)),
    }
    for run in close.runs():
        fund = run.partition["fund"]
        actual[f"fund {fund}: closing balance"] = run.result(agreed)
        actual[f"fund {fund}: interest"] = audit.sum_exported_interest(Path(run.result(interest).url))
    table = Table("", "Flows", "Independent audit", "", box=None)
    table.columns[1].justify = table.columns[2].justify = "right"
    for label, amount in expected.items():
        table.add_row(label, f"{actual[label]:,}", f"{amount:,}", "equal" if actual[label] == amount else "DIFFERENT")
    console.print()
    console.print(table)
    return actual == expected


def wait_for_success(runs: Iterable[Run]) -> list[Run]:
    ended_runs = [run.wait(TIMEOUT_SECONDS) for run in runs]
    for run in ended_runs:
        if run.state != RunState.SUCCEEDED:
            sys.exit(f"{run} has {run.state}: {run.error}")
    return ended_runs


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"The demo timed out after {TIMEOUT_SECONDS} s waiting for a run to change state.")
        time.sleep(0.05)


def print_causes(run: Run) -> None:
    for line in str(run.why()).splitlines():
        console.print(f"       {line}", style="dim")


def print_event(at: datetime, message: str, style: str = "") -> None:
    console.print(f"{at:%H:%M}  {message}", style=style)
