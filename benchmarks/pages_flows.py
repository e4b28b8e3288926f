"""The flows behind the `pages` benchmark. It is loaded as a deployment's source."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from celery import Celery

from celeryflow import CeleryFlow

app = Celery(__name__)
flows = CeleryFlow(app)

NOW = datetime.fromtimestamp(int(os.environ["PAGES_NOW"]) // 300 * 300, UTC)
OUTAGE_START = NOW - timedelta(days=1)
FUNDS = [f"F{number:03}" for number in range(100)]

ledger = flows.flow("ledger", period="5min", schedule=True, covers="current", sequential=True, since=OUTAGE_START)
valuation = flows.flow("valuation", period="day", partitions={"fund": FUNDS})
orders = flows.flow("orders")


def first(ctx):
    ctx.log.info("Waiting for the notification")
    ctx.wait_for("go")


for flow in (ledger, valuation, orders):
    flow.node(first)
    flow.node(lambda first: None, name="second")

if shape := os.environ.get("PAGES_SHAPE"):
    montage = flows.flow("montage")
    for name, parents in json.loads(Path(shape).read_text()).items():
        montage.node(first if name == "n700" else lambda: None, name=name, after=parents)
