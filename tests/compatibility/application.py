"""A user's application, written against the documentation of 0.1.0.

Results include STAGE, so a test can tell a stored result from one that was computed after the upgrade.
"""

import json
import os
import threading
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from time import sleep
from uuid import UUID
from zoneinfo import ZoneInfo

from celery import Celery
from pydantic import BaseModel, SecretBytes, SecretStr, field_validator

from celeryflow import CeleryFlow, Fail, Needs, Skip, WaitTimeout

STAGE = os.environ.get("APPLICATION_STAGE", "after")
IS_BEFORE_UPGRADE = STAGE == "before"
DATABASE_URL = os.environ["CELERYFLOW_DATABASE"]
CALL_LOG = Path(__file__).with_name("calls.jsonl")

app = Celery("legacy")
flows = CeleryFlow(app, DATABASE_URL, lease="5s", tick="1s", limits={"ledger": 5}, site_fallbacks={"north": "east"})
if DATABASE_URL.startswith("sqlite"):
    flows.embed(DATABASE_URL)


def log_call(*fields):
    with CALL_LOG.open("ab", buffering=0) as call_log:
        call_log.write(json.dumps(fields).encode() + b"\n")


def read_calls():
    CALL_LOG.touch()
    return [tuple(json.loads(line)) for line in CALL_LOG.read_text().split("\n")[:-1]]


def get_stage(ctx):
    log_call(ctx.flow, ctx.key, ctx.node, ctx.shard)
    return STAGE


def block_before_upgrade(ctx):
    stage = get_stage(ctx)
    if IS_BEFORE_UPGRADE:
        threading.Event().wait()
    return stage


def fail_before_upgrade(ctx):
    if IS_BEFORE_UPGRADE:
        raise ConnectionError("partner refused the connection")
    return get_stage(ctx)


def wait_for_approval(ctx):
    return ctx.wait_for("approved")


def declare_chain(name, body=get_stage, *, node_options=None, **flow_options):
    """Declare the flow first -> work -> last, where `work` calls `body(ctx)` and `last` returns all three results."""
    flow = flows.flow(name, **flow_options)

    @flow.node
    def first(ctx):
        ctx.log.info("Started %s: 100%% 'quoted' \\ é", ctx.key)
        return get_stage(ctx)

    @flow.node(**node_options or {})
    def work(ctx, first):
        return body(ctx)

    @flow.node
    def last(ctx, first, work):
        return [first, work, get_stage(ctx)]

    return flow


# Node states

declare_chain("plain")
declare_chain("archived")
declare_chain("local", dispatch="local")
declare_chain("queued", node_options={"queue": "offline", "priority": 5})
declare_chain("running", block_before_upgrade)
declare_chain("retrying", fail_before_upgrade, max_retries=1, retry_delay="30m")
declare_chain("failing", fail_before_upgrade)
declare_chain("manual", node_options={"rerun": "manual"})
declare_chain("idempotent", lambda ctx: ctx.idempotency_key)

branching = flows.flow("branching")


@branching.node
def amount():
    return 5


@branching.node(after=[amount.when(lambda amount: amount > 100)])
def review():
    return "reviewed"


@branching.node(after=[amount])
def reject():
    raise Fail("rejected")


@branching.node(after=[reject.failed()])
def compensate(ctx):
    return wait_for_approval(ctx)


@branching.node(join="any", after=[reject.always()])
def report(amount, compensate, review="not reviewed"):
    return [amount, compensate, review]


versioned = flows.flow("versioned")
versioned.node(get_stage, name="original")
if not IS_BEFORE_UPGRADE:
    versioned.node(get_stage, name="added", after=["original"])


# Waits


def wait_in_sequence(ctx):
    """Suspended at its fifth wait, with the outcomes of the first four stored."""
    ctx.sleep("10ms")
    first_value = ctx.wait_until(lambda: [STAGE, Decimal("1.50")], what="the first file")
    try:
        optional_payload = ctx.wait_for("optional", timeout="10ms")
    except WaitTimeout:
        optional_payload = "timed out"
    approval = ctx.wait_for("approved")
    second_value = ctx.wait_until(lambda: not IS_BEFORE_UPGRADE and STAGE, poll="1h", what="the second file")
    return [first_value, optional_payload, approval, second_value]


def wait_with_timeout(ctx):
    try:
        return ctx.wait_for("approved", timeout="1h")
    except WaitTimeout:
        return "timed out"


declare_chain("sleeping", lambda ctx: ctx.sleep(ctx.params["duration"]))
declare_chain("approval", wait_for_approval)
declare_chain("expiring", wait_with_timeout)
declare_chain("polling", wait_in_sequence)
declare_chain("late", wait_for_approval, deadline="2s")


# Capacity

declare_chain("limited", block_before_upgrade, node_options={"limit": "ledger"})
declare_chain("revoked", block_before_upgrade, node_options={"limit": "gateway"})
declare_chain("closed", node_options={"limit": "closed"})
declare_chain("contended", node_options={"limit": "contended"})
declare_chain("capped", node_options={"queue": "capped"})
declare_chain("placed", block_before_upgrade, node_options={"resources": {"gpu": 1}})
declare_chain("serial", block_before_upgrade, max_active_runs=1)
declare_chain("paused")
declare_chain("drained", node_options={"site": "south", "limit": "closed"})
declare_chain("configured", lambda ctx: ctx.params)


# Shards


def declare_split(name, process_item, **split_options):
    flow = flows.flow(name)

    @flow.split(parallelism=2, **split_options)
    def items():
        yield from map(Decimal, range(8))

    @items.shard
    def process(ctx, item):
        sleep(0.1)  # longer than a shard that is claimed in a batch
        return [item * 2, process_item(ctx)]

    @items.merge
    def merge(results):
        return list(results)


def process_in_every_state(ctx):
    if ctx.shard == 1:
        raise Skip
    return {2: fail_before_upgrade, 4: block_before_upgrade, 5: block_before_upgrade}.get(ctx.shard, get_stage)(ctx)


declare_split("sharded", process_in_every_state, max_retries=1, retry_delay="30m")
declare_split("failed_shard", lambda ctx: fail_before_upgrade(ctx) if ctx.shard == 3 else get_stage(ctx))
declare_split("queued_lanes", get_stage, site=lambda item: "west")


# Periods and needs


def read_upstream(flow_name):
    return lambda ctx: {run.key: run.result("work") for run in ctx.upstream(flow_name)}


def declare_consumer(name, upstream_name, **need_options):
    needs = [Needs(upstream_name, **need_options)]
    declare_chain(name, read_upstream(upstream_name), period="day", node_options={"needs": needs})


def count_days(ctx):
    return 1 + (ctx.previous.result("work") if ctx.previous else 0)


def read_after_approval(ctx):
    wait_for_approval(ctx)
    return read_upstream("redone")(ctx)


declare_chain("source", lambda ctx: f"generation {ctx.generation}", period="day")
declare_consumer("consumer", "source")
declare_consumer("node_consumer", "source", node="work")
declare_consumer("newest_consumer", "source", pick="newest", max_age="1d")
declare_chain("report", read_upstream("consumer"), period="day", needs=[Needs("consumer", state="ended")])
declare_chain("redone", lambda ctx: ctx.generation > 1 and wait_for_approval(ctx), period="day")
declare_chain("redo_consumer", read_after_approval, period="day", needs=[Needs("redone")])
declare_chain("marked", wait_for_approval, period="day")
declare_consumer("mark_consumer", "marked", state="ended")
declare_chain("lookback", count_days, period="day")
declare_chain("backfilled", period="day")
declare_chain("latest", period="day", schedule=True, covers="previous", catchup="latest", until="2024-01-05")
declare_chain(
    "scheduled",
    count_days,
    period="day",
    timezone="America/New_York",
    schedule="30 1 * * *",
    covers="previous",
    since="2024-01-05",
    until="2024-01-15",
    calendar=lambda day: day.weekday() < 5,
    sequential=True,
)
declare_chain(
    "holdings",
    count_days,
    period="day",
    since="2024-01-01",
    sequential=True,
    partitions={"fund": lambda period: ["A", 7]},
)
declare_consumer("valuation", "holdings")


# Values

VALUES = {
    "json": [None, True, 1, 1.5, "é\n'\\%s\0", {"nested": []}],
    "decimal": Decimal("12.50"),
    "date": date(2024, 2, 29),
    "naive datetime": datetime(2024, 1, 2, 3, 4, 5, 6),
    "utc datetime": datetime(2024, 1, 2, tzinfo=UTC),
    "zoned datetime": datetime(2024, 11, 3, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York")),
    "time": time(23, 59, 1),
    "timedelta": timedelta(days=-1, seconds=2, microseconds=3),
    "uuid": UUID(int=7),
    "bytes": b"\x00\xff",
    "path": Path("in/day.txt"),
    "big integer": 10**601,
    "floats": [float("nan"), float("inf"), float("-inf")],
    "surrogates": "\ud83d" + "\ude00",
    "set": {1, 2},
    "frozenset": frozenset({3}),
    "tuple key": {(1, "a"): 2, 3: 4},
    "tag key": {"$cf": ["decimal", "1"]},
    "storage keys": {"owed": 1, "handed back": 2, "until": 3},  # a migration must not rewrite users' values
}


class Status(Enum):
    BLOCKED = "blocked"


@dataclass
class Position:
    status: Status
    bounds: tuple[int, int]


class Payment(BaseModel):
    cents: int
    password: SecretStr
    certificate: SecretBytes

    @field_validator("cents")
    @classmethod
    def convert_to_cents(cls, amount):
        return amount * 100


typed = flows.flow("typed", params=Payment)


@typed.node
def tagged():
    return VALUES


@typed.node
def position() -> Position:
    return Position(Status.BLOCKED, (1, 2))


@typed.node
def payment(ctx) -> Payment:
    return ctx.params


@typed.node
def unannotated():
    return [(1, 2), Status.BLOCKED, Position(Status.BLOCKED, (1, 2))]


@typed.node
def received(ctx, tagged, position: Position, payment: Payment, unannotated):
    ctx.wait_for("approved")
    return {
        "tagged": ascii(tagged),
        "payload": ascii(ctx.wait_for("values")),
        "position": ascii(position),
        "unannotated": ascii(unannotated),
        "cents": [payment.cents, ctx.params.cents],
        "secrets": [payment.password.get_secret_value(), payment.certificate.get_secret_value()],
    }


# Events


@flows.on("run_failed")
@flows.on("run_cancelled")
@flows.on("deadline_missed")
def audit_event(event):
    log_call("audit_event", event.name, event.flow, event.key)


@flows.on("run_failed")
@flows.on("deadline_missed")
def send_alert(event):
    if IS_BEFORE_UPGRADE:
        raise ConnectionError("pager refused the connection")
    log_call("send_alert", event.name, event.flow, event.key, event.at.year, event.cause and event.cause.kind)
