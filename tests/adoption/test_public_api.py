"""One program that uses flows, edges, shards, needs, waits and repairs together, by their public names."""

from decimal import Decimal

import pytest
from celery import Celery

from celeryflow import CeleryFlow, Context, Needs, RunConflict
from celeryflow.testing import simulate


def test_daily_close_runs_and_is_repaired_through_public_api():
    flows = CeleryFlow(Celery("bank", broker="memory://", set_as_current=False), database="postgresql:///unused")
    ledger = flows.flow("ledger", period="5min", timezone="Asia/Shanghai")
    ledger.node(lambda: 1, name="balance")
    schedule_options = {"period": "day", "timezone": "Asia/Shanghai", "schedule": "30 1 * * *", "covers": "previous"}
    close = flows.flow(
        "close", **schedule_options, since="2027-01-01", sequential=True, needs=[Needs("ledger")], deadline="6h"
    )
    events = []
    flows.on("run_succeeded")(events.append)

    @close.node(max_retries=3, time_limit="10m")
    def totals(ctx: Context) -> dict:
        return {"difference": len(ctx.upstream("ledger")) - 288, "rate": Decimal("0.1")}

    @close.node(after=[totals.when(lambda t: t["difference"] != 0)])
    def investigate(totals): ...

    @close.node(join="any")
    async def report(ctx, totals, investigate):
        return ctx.wait_for("approved", timeout="2h"), investigate

    @close.split(parallelism=8, max_retries=2, limit="db")
    def interest(ctx, totals):
        yield from range(4)

    @interest.shard
    def accrue(item, ctx, totals):
        return ctx.shard * totals["rate"]

    @interest.merge
    def total(results):
        return sum(results)

    with simulate(flows, now="2027-01-02T10:00+08:00") as sim:
        flows.set_limit("db", 4)
        run = close.start(at="2027-01-01", params={"desk": 1})
        assert (run.key, run.is_new, run.state) == ("20270101", True, "waiting")
        assert "ledger" in str(run.why())
        with pytest.raises(RunConflict):
            close.start(at="2027-01-01", params={"desk": 2})
        assert len(ledger.backfill("2027-01-01", "2027-01-01", upstream=False, dry_run=False)) == 288
        close.notify("20270101", "approved", "yes")
        sim.drain()
        assert (run.wait(timeout=60).result("report"), run.result("interest")) == (("yes", None), Decimal("0.6"))
        assert (run.edges["totals", "report"], run.nodes["interest"].shards.total) == ("satisfied", 4)
        assert (close.get("20270101"), close.runs(state="failed"), events[-1].run) == (run, [], run)

        assert run.rerun(node="report", cascade=False, dry_run=False) == [run]
        sim.advance("3h", scheduler=False)
        assert "WaitTimeout" in run.nodes["report"].error
        run.mark("report", "succeeded", result="by hand", by="accounts")
        assert (run.wait().state, run.history()[-1].by) == ("succeeded", "accounts")
        assert [started_run.key for started_run in close.start_many([{"at": "2027-01-02"}])] == ["20270102"]
