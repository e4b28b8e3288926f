"""An app with failed and blocked runs, for the browser tests and the screenshots. It is a deployment's source."""

import logging
import os
import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Literal

from celery import Celery

from celeryflow import CeleryFlow, Needs

app = Celery(__name__)
flows = CeleryFlow(app, tick="0.5s", limits={"database": 2})

INTERVAL = timedelta(minutes=5)
NOW = datetime.fromtimestamp(int(os.environ["BANK_NOW"]) // 300 * 300, UTC)
BLOCKED_PERIOD = NOW - 24 * INTERVAL  # its file is missing, and 24 runs have come due since
TIME_SCALE = float(os.environ.get("BANK_TIME_SCALE", 0))


def simulate_work(seconds):
    time.sleep(seconds * TIME_SCALE * random.uniform(0.6, 1.6))


ledger = flows.flow(
    "ledger",
    period="5min",
    schedule=True,
    covers="current",
    sequential=True,
    since=BLOCKED_PERIOD - int(os.environ.get("BANK_EARLIER_RUN_COUNT", 3)) * INTERVAL,
    until=None if TIME_SCALE else NOW,
)


@ledger.node
def partner_file(ctx):
    if ctx.period.start == BLOCKED_PERIOD:
        ctx.log.warning("The partner's file for %s is not there yet", ctx.key)
        ctx.wait_for("file_landed")
    ctx.log.info("Read 1,204 entries")
    simulate_work(0.1)
    return {"entries": 1204, "net": Decimal("10.25")}


@ledger.node
def rates():
    simulate_work(0.05)


@ledger.node(limit="database")
def balance(ctx, partner_file, rates):
    simulate_work(0.1)
    return (ctx.previous.result("balance") if ctx.previous else 0) + partner_file["net"]


@ledger.node
def publish(balance):
    simulate_work(0.05)


positions = flows.flow("positions", period="hour", needs=[Needs("ledger")])


@positions.node
def snapshot():
    simulate_work(0.2)


daily = {"period": "day", "since": (NOW - timedelta(days=36)).date()}
valuation = flows.flow("valuation", partitions={"fund": ["alpha", "bond", "cash", "equity"]}, **daily)


@valuation.node
def prices(ctx):
    simulate_work(0.1)
    return {"difference": 0}


@valuation.node(after=[prices.when(lambda result: result["difference"] != 0)])
def investigate():
    pass


@valuation.split(parallelism=2, max_retries=1, retry_delay=0.01)
def holdings(prices):
    return range(12)


@holdings.shard
def value(item, ctx):
    if ctx.params.get("broken") and item == 7:
        logging.getLogger("pricing").warning("No quote at postgresql://quotes:hunter2@db/quotes")
        raise LookupError("no price for XS2434891219")
    return item


@valuation.node
def fees(prices):
    simulate_work(0.1)


@valuation.node(join="any")
def net_value(holdings, fees, investigate):
    pass


@valuation.node(after=[net_value.always()])
def clean_up():
    pass


statements = flows.flow("statements", needs=[Needs("valuation")], **daily)


@statements.node
def render():
    simulate_work(0.2)


payouts = flows.flow("payouts")


@payouts.node
def prepare(ctx):
    ctx.log.info("Preparing %s", ctx.params.get("note"))
    simulate_work(0.1)
    return ctx.params.get("note")


@payouts.node
def pay(ctx, prepare):
    if ctx.params.get("timeout"):
        raise TimeoutError(f"The bank did not respond for {ctx.key}")
    if ctx.params.get("denied"):
        raise PermissionError(f"The account of {ctx.key} is frozen")
    if ctx.params.get("large"):
        return ctx.wait_for("approved")
    return None


if not TIME_SCALE:

    @dataclass
    class Transfer:
        amount: Decimal
        currency: Literal["EUR", "USD"] = "EUR"
        is_urgent: bool = False

    transfers = flows.flow("transfers", params=Transfer, period="day", partitions={"fund": ["alpha", "bond"]})
    transfers.node(lambda: None, name="send")

    mosaic = flows.flow("mosaic")

    @mosaic.node
    def plan(ctx):
        ctx.wait_for("clear_sky")

    for number in range(150):
        mosaic.node(lambda plan: None, name=f"tile_{number}")

    archive = flows.flow("archive")
    boxes = archive.split(name="boxes", site=lambda item: "vault")(lambda: range(3))  # no worker is at that site
    boxes.shard(lambda item: item)
