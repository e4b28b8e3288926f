"""A ledger that is computed every five minutes from a partner's file and the previous balance."""

from celeryflow import Needs


def declare_ledger_flows(flows, read_amount, record_posting, since, *, until=None, poll="1m", deadline="10m"):
    """`read_amount` returns the amount for a run key, or None while its file is missing."""
    daily_options = {"period": "day", "since": since[:10], "until": until}
    ledger = flows.flow(
        "ledger",
        period="5min",
        schedule=True,
        covers="current",
        since=since,
        until=until,
        sequential=True,
        deadline=deadline,
        needs=[Needs("close", shift="-1d", optional=True), Needs("holidays", pick="newest")],
    )
    close = flows.flow(
        "close", **daily_options, schedule="30 1 * * *", covers="previous", needs=[Needs("ledger", optional=True)]
    )
    holidays = flows.flow(
        "holidays", period="hour", schedule=True, covers="current", catchup="latest", since=since, until=until
    )

    @ledger.node
    def amount(ctx):
        return ctx.wait_until(lambda: read_amount(ctx.key), poll=poll, what=f"the partner's file for {ctx.key}")

    @ledger.node
    def balance(ctx, amount):
        record_posting(ctx.key)
        return amount + (ctx.previous.result("balance") if ctx.previous else 0)

    @close.node
    def total(ctx):
        ctx.wait_for("signed")
        return ctx.upstream("ledger")[-1].result("balance")

    @holidays.node
    def copy(ctx):
        return ctx.key

    return ledger, close, holidays
