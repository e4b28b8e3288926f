"""The deployed module. No table has a unique key that would hide a duplicate posting."""

import os
import time

import sqlalchemy as sa
from celery import Celery

from celeryflow import CeleryFlow, Needs
from tests.chaos.amounts import ACCOUNT_COUNT, FEE_COUNT, HOP_COUNT, compute_cents

app = Celery("ledger")
flows = CeleryFlow(app, lease=os.environ["LEDGER_LEASE"], tick="1s", limits={"books": 2})

POST = sa.text("INSERT INTO postings (flow, key, entry, cents) VALUES (:flow, :key, :entry, :cents)")
CREDIT = sa.text("UPDATE balances SET cents = cents + :cents WHERE account = :account")


def post_entry(ctx, entry, amount):
    ctx.connection.execute(POST, {"flow": ctx.flow, "key": ctx.key, "entry": entry, "cents": amount})
    return amount


def declare_book(name, **options):
    book = flows.flow(name, **options)

    @book.node(transactional=True)
    def opening(ctx):
        return post_entry(ctx, "opening", compute_cents(ctx.flow, ctx.key, "opening"))

    @book.split(transactional=True, parallelism=3)
    def interest(opening):
        return range(ACCOUNT_COUNT)

    @interest.shard
    def accrue_interest(account, ctx):
        amount = post_entry(ctx, f"interest {account}", compute_cents(ctx.flow, ctx.key, account))
        ctx.connection.execute(CREDIT, {"cents": amount, "account": account})
        time.sleep(0.002)  # so that faults find transactions open
        return amount

    @interest.merge
    def sum_interest(results):
        return sum(results)

    @book.split(parallelism=2)
    def fees(opening):
        return range(FEE_COUNT)

    @fees.shard
    def compute_fee(number, ctx):
        return compute_cents(ctx.flow, ctx.key, "fee", number)

    @fees.merge
    def sum_fees(results):
        return sum(results)

    @book.node(max_retries=1, retry_delay="0.1s")
    def quoted(ctx, opening):
        if ctx.attempt == 1 and opening % 8 == 0:
            raise ConnectionError("The quote is not ready.")
        return opening

    @book.node
    def settled(ctx, quoted):
        if quoted % 8 == 1:
            ctx.sleep("0.2s")
        return quoted

    @book.node
    def summed(settled, interest, fees):
        return settled + interest + fees

    @book.node
    def checked(summed):
        return summed

    @book.node(transactional=True, limit="books")
    def closing(ctx, checked):
        return post_entry(ctx, "closing", checked)

    return book


broker_book = declare_book("broker_book", dispatch="broker")
local_book = declare_book("local_book", dispatch="local", needs=[Needs(broker_book)])

minute_balance = flows.flow(
    "minute_balance",
    period="minute",
    schedule=True,
    covers="current",
    since=os.environ["LEDGER_SINCE"],
    sequential=True,
)


@minute_balance.node(transactional=True)
def balance(ctx):
    before = ctx.previous.result("balance") if ctx.previous else 0
    return post_entry(ctx, "balance", before + compute_cents(ctx.key))


canary = flows.flow("canary")


@canary.node
def return_key(ctx):
    if ctx.key.startswith("lost-"):  # returns only after a failover has rolled its run back
        block_until_released(ctx.key)  # noqa: F821
    return ctx.key


@flows.on("run_succeeded", timeout="5s")
def record_success(event):
    record("succeeded", event.flow, event.key)  # noqa: F821


# The soak test measures latency on this chain of empty nodes.
latency_chain = flows.flow("latency_chain")
previous = latency_chain.node(name="step0")(lambda: None)
for number in range(1, HOP_COUNT):
    previous = latency_chain.node(name=f"step{number}", after=[previous])(lambda: None)
