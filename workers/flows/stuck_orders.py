"""Each minute, on the urgent queue: find the orders that are still unpaid, and request each payment once."""

from dataclasses import dataclass
from datetime import timedelta

from celeryflow import Context
from workers import account_store, partner
from workers.celery import flows
from workers.settings import LAST_DAY, SINCE

PAYMENT_TIMEOUT = timedelta(minutes=15)


@dataclass
class UnpaidOrderParams:
    database: int


watch = flows.flow(
    "watch",
    period="minute",
    schedule=True,
    covers="current",
    catchup="latest",
    since=SINCE,
    until=LAST_DAY,
    queue="urgent",
    keep="1d",
)
chase = flows.flow("chase", params=UnpaidOrderParams, queue="urgent")


@watch.node
def find_stuck(ctx: Context) -> int:
    """The order id is the run's key, so an order that is found again gets no second run."""
    before_key = f"{ctx.period.start - PAYMENT_TIMEOUT:%Y%m%d%H%M}"
    runs = chase.start_many(
        {"key": order_id, "params": UnpaidOrderParams(database)}
        for database in account_store.DATABASE_INDEXES
        for order_id in account_store.select_unpaid_orders(database, before_key)
    )
    return sum(run.is_new for run in runs)


@chase.node(max_retries=5)
def ask_partner(ctx: Context) -> str:
    return partner.request_payment(ctx.key, idempotency_key=ctx.idempotency_key)


@chase.node(after=[ask_partner], max_retries=5)
def settle(ctx: Context) -> None:
    account_store.mark_paid(ctx.params.database, ctx.key)
