"""Each fund's balance every five minutes, from the previous balance and the period's orders.

The runs go strictly in order. They stop for a missing file, or while the last close is unfinished, and then catch up.
"""

from decimal import Decimal

from celeryflow import Context, Needs
from workers.celery import flows
from workers.flows.orders import load, orders
from workers.settings import ANNUAL_RATES, LAST_DAY, SINCE

ledger = flows.flow(
    "ledger",
    period="5min",
    schedule=True,
    covers="previous",
    since=SINCE,
    until=LAST_DAY,
    sequential=True,
    needs=[Needs(orders), Needs("close", shift="previous", optional=True)],  # no close precedes the first day
    deadline="45m",
)


@ledger.node
def balances(ctx: Context) -> dict[str, Decimal]:
    previous_balances = ctx.previous.result(balances) if ctx.previous else {}
    (orders_run,) = ctx.upstream(orders)
    net_cents = orders_run.result(load).net_cents
    return {fund: previous_balances.get(fund, 0) + Decimal(net_cents.get(fund, 0)).scaleb(-2) for fund in ANNUAL_RATES}
